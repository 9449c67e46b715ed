//! Input at the limits works, and input past them is refused, on a server whose memory is capped.
//! The cap on time is the harness's patience.

use rand::RngCore;
use rlimit::Resource;

use crate::load::{create, deliver, for_each, used_memory, wait_for_compression};
use crate::support::{Client, Command, Server};
use crate::{is_long, scaled, seeded};

const MB: usize = 1 << 20;
const TOO_LARGE: &str = "-ERR Elements are too large to be stored";

/// An allocation that takes the server this much beyond its size at start-up aborts it.
fn capped_server(spare_mb: u64, flags: &str) -> Server {
    let server = Server::with(flags);
    let status =
        std::fs::read_to_string(format!("/proc/{}/status", server.pid())).expect("the server has a status");
    let data_kb = status
        .lines()
        .find_map(|line| line.strip_prefix("VmData:")?.trim().strip_suffix(" kB")?.parse::<u64>().ok());
    let cap = (data_kb.expect("the status has the data size") << 10) + (spare_mb << 20);
    rlimit::prlimit(server.pid() as i32, Resource::DATA, Some((cap, cap)), None)
        .expect("our child can be capped");
    server
}

fn command<'a>(head: &'a str, tail: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    head.split(' ').chain(tail).collect()
}

#[track_caller]
fn assert_refused(client: &mut Client, command: impl Command, error: &str) {
    let before = client.digest();
    client.check(command, error);
    assert_eq!(client.digest(), before);
}

#[track_caller]
fn assert_survives_reload(client: &mut Client) {
    let before = client.digest();
    wait_for_compression(client);
    assert_eq!(client.digest(), before);
    client.ok("DEBUG RELOAD");
    assert_eq!(client.digest(), before);
}

#[test]
fn a_batch_counts_its_names_once_for_each_entry() {
    let server = capped_server(100, "");
    let name = "n".repeat(MB);
    let batch =
        |entries| command("XS.MADD s FIELDS 1", [&name, "VALUES"].into_iter().chain(vec!["v"; entries]));
    assert_refused(&mut server.client(), batch(1024), TOO_LARGE);
    assert_refused(&mut server.client(), batch(100_000), TOO_LARGE);
    server.client().ok(batch(8));
}

#[test]
fn an_entry_above_a_gibibyte_is_refused_before_it_is_copied() {
    if is_long() {
        let server = capped_server(1800, "--client-query-buffer-limit 4gb");
        let value = "v".repeat(342 * MB);
        assert_refused(
            &mut server.client(),
            ["XS.ADD", "s", "*", "a", &value, "b", &value, "c", &value],
            TOO_LARGE,
        );
    }
}

#[test]
fn claimed_counts_reserve_nothing() {
    let server = capped_server(100, "");
    let mut client = server.client();
    create(&mut client, "s", 1);
    client.ok("XS.GROUP CREATE s g 0 LEASE 3600000");
    let huge = |template: &str| template.replace('#', &(i64::MAX / 16).to_string());
    for template in [
        "XS.MADD s FIELDS # f VALUES v",
        "XS.SCAN s - + FIELDS # f",
        "XS.DELEX s IDS # 1",
        "XS.ACKDEL s g IDS # 1",
        "XS.NACK s g FAIL IDS # 1",
        "XS.EXTEND s g c 1 IDS # 1",
        "XS.DEAD RETRY s g IDS # 1",
        "XS.READGROUP GROUP g c ACK # 1 STREAMS s >",
        "XS.CFGSET s IDMP-MAXSIZE #",
    ] {
        assert_refused(&mut client, huge(template), "-ERR ...");
    }
    for template in [
        "XS.READGROUP GROUP g c COUNT # MAXCOUNT # MAXSIZE # STREAMS s >",
        "XS.READGROUP GROUP g c COUNT # CLAIM 0 STREAMS s >",
        "XS.READGROUP GROUP g c COUNT # STREAMS s 0",
        "XS.READ COUNT # STREAMS s 0",
        "XS.RANGE s - + COUNT #",
        "XS.REVRANGE s + - COUNT #",
        "XS.SCAN s - + COUNT #",
        "XS.PENDING s g - + #",
        "XS.AUTOCLAIM s g c 0 0 COUNT #",
        "XS.INFO STREAM s FULL COUNT #",
    ] {
        assert!(client.ok(huge(template)).to_string().contains("[1-0 "), "{template} left out the entry");
    }
}

#[test]
fn a_scan_takes_only_so_many_clauses_and_fields() {
    let server = capped_server(100, "");
    let mut client = server.client();
    create(&mut client, "s", 1);
    let clauses = |count| command("XS.SCAN s - +", ["WHERE", "n", "=", "1"].repeat(count));
    assert_eq!(client.ok(clauses(256))[1].ids(), ["1-0"]);
    assert_refused(&mut client, clauses(257), "-ERR SCAN takes at most 256 WHERE clauses");
    client.check(command("XS.SCAN s - + FIELDS 4096", ["n"; 4096]), "[nil [[1-0 [n 1]]]]");
    assert_refused(
        &mut client,
        command("XS.SCAN s - + FIELDS 4097", ["n"; 4097]),
        "-ERR SCAN takes at most 4096 FIELDS",
    );
}

/// Every entry that it names keeps the reason, in a snapshot and in a replica's memory too.
#[test]
fn a_reason_is_short() {
    let server = capped_server(100, "");
    let mut client = server.client();
    create(&mut client, "s", 1);
    client.all_ok(["XS.GROUP CREATE s g 0 LEASE 3600000", "XS.READGROUP GROUP g c STREAMS s >"]);
    let nack = |length| format!("XS.NACK s g FATAL IDS 1 1 REASON {}", "r".repeat(length));
    assert_refused(&mut client, nack(4097), "-ERR REASON must be at most 4096 bytes");
    client.check(nack(4096), ":1");
    assert_eq!(client.ok("XS.DEAD LIST s g - +")[0][4].bytes().len(), 4096);
}

#[test]
fn long_names_are_not_multiplied_by_unordered_ids() {
    let server = capped_server(200, "");
    let (mut client, name) = (server.client(), "n".repeat(MB));
    create(&mut client, "s", 5000);
    client.ok(["XS.GROUP", "CREATE", "s", &name, "0"]);
    deliver(&mut client, "s", &name, 5000);
    let ids: Vec<String> = (1..=5000).map(|number| number.to_string()).collect();
    let (ascending, descending) =
        (|| ids.iter().map(String::as_str), || ids.iter().rev().map(String::as_str));
    let (claim, ackdel) = (format!("XS.CLAIM s {name} {name} 0"), format!("XS.ACKDEL s {name} IDS 5000"));
    let error = "-ERR too many IDs are out of order for names this long: send them in ascending order";
    assert_refused(&mut client, command(&claim, descending()), error);
    assert_eq!(client.ok(command(&claim, ascending())).items().len(), 5000);
    client.ok("COPY s t");
    client.ok(command(&ackdel, descending()));
    client.ok(command("XS.DELEX t DELREF IDS 5000", descending()));
    client.check("XS.READ STREAMS s t 0 0", "nil-array");
}

#[test]
fn repeated_keys_and_ids_cost_one_step_each() {
    let server = capped_server(400, "");
    let (mut client, count) = (server.client(), scaled(20_000, 200_000));
    create(&mut client, "s", 2);
    client.all_ok(["XS.GROUP CREATE s g 0 LEASE 3600000", "XS.READGROUP GROUP g c STREAMS s >"]);
    let ids = || ["2", "1"].repeat(count / 2);
    assert_eq!(
        client.ok(command("XS.CLAIM s g c 0", ids().into_iter().chain(["JUSTID"]))).items().len(),
        count
    );
    assert_eq!(
        client.ok(command(&format!("XS.EXTEND s g c 3600000 IDS {count}"), ids())).items().len(),
        count
    );
    client.check(command("XS.ACK s g", ids()), ":2");
    client.check(command("XS.DEL s", ids()), ":2");

    let distinct: Vec<String> = (0..count).map(|number| format!("k{number}")).chain(["s".into()]).collect();
    for (head, keys, id) in [
        ("XS.READGROUP GROUP g c BLOCK 0 STREAMS", vec!["s"; count], ">"),
        ("XS.READ BLOCK 0 STREAMS", distinct.iter().map(String::as_str).collect(), "$"),
    ] {
        let mut reader = server.client();
        reader.block(command(head, [vec![id; keys.len()], keys].into_iter().rev().flatten()));
        let added = client.ok("XS.ADD s * f v");
        reader.read().is(&format!("[[s [[{added} [f v]]]]]"));
    }
}

#[test]
fn a_huge_value_comes_back_whole_and_spares_its_neighbours() {
    let server = capped_server(scaled(400, 2000), "");
    let replica = server.replica("");
    let (mut client, mut value) = (server.client(), vec![0; scaled(10, 100) * MB]);
    let half = value.len() / 2;
    seeded(0).fill_bytes(&mut value[..half]);
    client.all_ok(["XS.GROUP CREATE s g 0 MKSTREAM LEASE 3600000", "XS.ADD s 1 small before"]);
    client.ok([&b"XS.ADD"[..], b"s", b"2", b"huge", &value]);
    client.ok("XS.ADD s 3 small after");
    wait_for_compression(&mut client);
    client.check("XS.RANGE s 1 1", "[[1-0 [small before]]]");
    assert!(
        client.info("xs").number("xs_cache_bytes") < MB as i64,
        "a small entry shares the huge one's block"
    );
    assert!(client.ok("XS.READGROUP GROUP g c STREAMS s >")[0][1][1][1][1].bytes() == value);
    client.check("XS.NACK s g FATAL IDS 1 2", ":1");
    replica.assert_mirrors(&server);
    assert_survives_reload(&mut client);
    assert!(client.ok("XS.DEAD LIST s g - +")[0][1][1].bytes() == value);
}

#[test]
fn an_entry_takes_any_number_of_fields() {
    let server = capped_server(600, "");
    let mut client = server.client();
    let words: Vec<String> = (0..2 * scaled(50_000, 1_000_000)).map(|number| format!("w{number}")).collect();
    for _ in 0..2 {
        client.ok(command("XS.ADD s *", words.iter().map(String::as_str)));
    }
    assert_survives_reload(&mut client);
    assert!(client.ok("XS.REVRANGE s + - COUNT 1")[0][1].items().iter().map(|word| word.text()).eq(words));
}

#[test]
fn entries_that_share_no_field_name_take_no_more_than_native_ones() {
    let server = capped_server(600, "");
    let (mut client, count) = (server.client(), scaled(20_000, 1_000_000));
    let [native, ours] = ["XADD native", "XS.ADD s"].map(|add| {
        let before = used_memory(&mut client);
        for_each(&mut client, count, &[&format!("{add} # first-# a second-# b")]);
        wait_for_compression(&mut client);
        used_memory(&mut client) - before
    });
    assert!(ours < native, "{ours} bytes against {native}");
    assert_survives_reload(&mut client);
    for start in (1..count).step_by(5000) {
        let range = format!("{start} + COUNT 5000");
        assert!(client.ok(format!("XS.RANGE s {range}")) == client.ok(format!("XRANGE native {range}")));
    }
}
