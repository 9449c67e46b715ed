//! Faults that other stream implementations have had. Native streams still have several of them, so the
//! differential test cannot stand in for these.

use std::time::{Duration, Instant};

use crate::support::{Client, Reply, Server, host};

const MAX_ID: &str = "18446744073709551615-18446744073709551615";

/// Appends `first-0` to `last-0` to `k`.
fn add(client: &mut Client, first: u32, last: u32) {
    client.all_ok((first..=last).map(|ms| format!("XS.ADD k {ms}-0 f v")));
}

/// Makes `k` anew with `length` entries and a group `g` whose consumer `a` holds the first `delivered`.
fn reset(client: &mut Client, length: u32, delivered: u32) {
    client.all_ok(["DEL k", "XS.GROUP CREATE k g 0 MKSTREAM"]);
    add(client, 1, length);
    if delivered > 0 {
        client.ok(format!("XS.READGROUP GROUP g a COUNT {delivered} STREAMS k >"));
    }
}

fn start(length: u32, delivered: u32) -> (Server, Client) {
    let server = Server::start();
    let mut client = server.client();
    reset(&mut client, length, delivered);
    (server, client)
}

fn group_field(client: &mut Client, field: &str) -> i64 {
    client.ok("XS.INFO GROUPS k")[0][field].int()
}

fn pending(client: &mut Client) -> Vec<String> {
    client.ok("XS.PENDING k g - + 100000").ids()
}

fn deliveries(client: &mut Client) -> Vec<i64> {
    client.ok("XS.PENDING k g - + 100").items().iter().map(|record| record[3].int()).collect()
}

/// The IDs in a RESP2 reply to a read of one stream.
fn read_ids(reply: &Reply) -> Vec<String> {
    if reply.is_nil() { Vec::new() } else { reply[0][1].ids() }
}

/// Asserts that the lag is `expected`, that a read then gives as many entries, and that no lag is left.
#[track_caller]
fn assert_true_lag(client: &mut Client, expected: usize) {
    assert_eq!(group_field(client, "lag"), expected as i64);
    assert_eq!(client.ok("XS.INFO STREAM k FULL")["groups"][0]["lag"].int(), expected as i64);
    assert_eq!(read_ids(&client.ok("XS.READGROUP GROUP g a STREAMS k >")).len(), expected);
    assert_eq!(group_field(client, "lag"), 0);
}

#[track_caller]
fn assert_survives_reload(client: &mut Client) {
    let before = client.digest();
    client.check("DEBUG RELOAD", "+OK");
    assert_eq!(client.digest(), before);
}

#[test]
fn lag_is_exact_whichever_entries_are_deleted() {
    let (_server, mut client) = start(2, 2);
    add(&mut client, 3, 4);
    client.ok("XS.DEL k 1-0 2-0 3-0");
    assert_true_lag(&mut client, 1);

    for delivered in 0..=4 {
        for deleted_set in 1..16 {
            reset(&mut client, 4, delivered);
            let is_deleted = |ms: &u32| deleted_set >> (ms - 1) & 1 == 1;
            client.all_ok((1..=4).filter(is_deleted).map(|ms| format!("XS.DEL k {ms}")));
            assert_true_lag(&mut client, (delivered + 1..=4).filter(|ms| !is_deleted(ms)).count());
        }
    }
}

#[test]
fn lag_is_exact_after_trims_and_cursor_moves_in_a_long_stream() {
    let (_server, mut client) = start(0, 0);
    for (change, lag) in [
        ("XS.TRIM k MAXLEN 1234", 1234),
        ("XS.TRIM k MINID 10", 15_000),
        ("XS.DELEX k IDS 3 1 5001 20000", 14_998),
        ("XS.GROUP SETID k g 17-5", 19_983),
        ("XS.GROUP SETID k g 0 ENTRIESREAD 999", 20_000),
        ("XS.GROUP SETID k g 99999", 0),
        ("XS.CLAIM k g a 0 1 LASTID 19000", 1000),
        ("XS.SETID k 30000 ENTRIESADDED 50000 MAXDELETEDID 25000", 15_000),
    ] {
        reset(&mut client, 20_000, 5000);
        client.ok(change);
        assert_true_lag(&mut client, lag);
    }
}

#[test]
fn lowering_entries_added_leaves_lag_right_and_the_stream_loadable() {
    let (_server, mut client) = start(6, 6);
    client.ok("XS.TRIM k MAXLEN 2");
    client.check("XS.SETID k 6-0 ENTRIESADDED 2", "+OK");
    assert_true_lag(&mut client, 0);
    assert_survives_reload(&mut client);
    add(&mut client, 7, 9);
    assert_true_lag(&mut client, 3);
    assert_survives_reload(&mut client);
}

#[test]
fn an_oversized_entries_read_is_capped() {
    let (_server, mut client) = start(3, 0);
    for oversized in [4, 500, i64::MAX] {
        for subcommand in ["CREATE", "SETID"] {
            reset(&mut client, 3, 0);
            if subcommand == "CREATE" {
                client.ok("XS.GROUP DESTROY k g");
            }
            client.check(format!("XS.GROUP {subcommand} k g 0 ENTRIESREAD {oversized}"), "+OK");
            assert_eq!(["entries-read", "lag"].map(|field| group_field(&mut client, field)), [3, 3]);
            client.ok("XS.READGROUP GROUP g a COUNT 2 STREAMS k >");
            assert_eq!(["entries-read", "lag"].map(|field| group_field(&mut client, field)), [2, 1]);
        }
    }
}

#[test]
fn a_stream_emptied_in_any_way_keeps_no_block() {
    let (_server, mut client) = start(0, 0);
    for length in [3, 20_000] {
        for trim in [format!("MINID {length}-0"), "MAXLEN 0".into(), "MAXLEN ~ 0 LIMIT 0".into()] {
            reset(&mut client, length, 0);
            client.ok(format!("XS.DEL k {length}-0"));
            client.check(format!("XS.TRIM k {trim}"), &format!(":{}", length - 1));
            client.check("XS.LEN k", ":0");
            client.ok("XS.INFO STREAM k")["radix-tree-keys"].is(":0");
            assert_survives_reload(&mut client);
        }
        reset(&mut client, length, 0);
        client.all_ok((1..=length).rev().map(|ms| format!("XS.DEL k {ms}")));
        client.ok("XS.INFO STREAM k")["radix-tree-keys"].is(":0");
        assert_survives_reload(&mut client);
    }
}

#[test]
fn approximate_trims_remove_acknowledged_entries() {
    let (_server, mut client) = start(0, 0);
    for (trim, reply) in [
        ("XS.TRIM k MAXLEN ~ 100 ACKED", ":200"),
        ("XS.TRIM k ACKED MINID ~ 201", ":200"),
        ("XS.TRIM k MAXLEN ~ 100 DELREF", ":200"),
        ("XS.ADD k ACKED MAXLEN ~ 100 301 f v", "301-0"),
    ] {
        reset(&mut client, 300, 0);
        client.ok("XS.READGROUP GROUP g a NOACK STREAMS k >");
        client.check(trim, reply);
        client.check("XS.COUNT k - 300", ":100");
    }
}

#[test]
fn without_groups_every_entry_counts_as_acknowledged() {
    let (_server, mut client) = start(0, 0);
    for (removal, reply) in [
        ("XS.TRIM k MINID ~ 9 LIMIT 3 ACKED", ":3"),
        ("XS.TRIM k MAXLEN 0 ACKED", ":3"),
        ("XS.ADD k MAXLEN 0 ACKED 4 f v", "4-0"),
        ("XS.DELEX k ACKED IDS 3 1 2 3", "[:1 :1 :1]"),
    ] {
        for had_a_group in [false, true] {
            client.ok("DEL k");
            add(&mut client, 1, 3);
            if had_a_group {
                client.all_ok(["XS.GROUP CREATE k g 0", "XS.GROUP DESTROY k g"]);
            }
            client.check(removal, reply);
            client.check("XS.LEN k", ":0");
        }
    }
}

#[test]
fn delref_removes_the_records_of_entries_already_deleted() {
    let (_server, mut client) = start(0, 0);
    for deleted in ["1-0", "2-0"] {
        for (trim, reply) in [
            ("XS.TRIM k MINID 3-0 DELREF", ":1"),
            ("XS.TRIM k MAXLEN 1 DELREF", ":1"),
            ("XS.ADD k DELREF MINID 3 4 f v", "4-0"),
        ] {
            reset(&mut client, 3, 3);
            client.all_ok(["XS.GROUP CREATE k h 0", "XS.READGROUP GROUP h b STREAMS k >"]);
            client.ok(["XS.DEL", "k", deleted]);
            client.check(trim, reply);
            assert_eq!(pending(&mut client), ["3-0"], "{trim} after deleting {deleted}");
            client.check("XS.PENDING k h", "[:1 3-0 3-0 [[b 1]]]");
        }
    }
}

#[test]
fn delref_reaches_only_the_deleted_entries_that_the_trim_would_have_dropped() {
    let (_server, mut client) = start(5, 5);
    client.ok("XS.DEL k 1 2 4");
    client.check("XS.TRIM k MINID 2 DELREF", ":0");
    assert_eq!(pending(&mut client), ["2-0", "3-0", "4-0", "5-0"]);
    client.check("XS.TRIM k MAXLEN 3 DELREF", ":0");
    assert_eq!(pending(&mut client), ["2-0", "3-0", "4-0", "5-0"]);
    client.check("XS.TRIM k MAXLEN 2 DELREF", ":0");
    assert_eq!(pending(&mut client), ["3-0", "4-0", "5-0"]);
    client.ok("XS.DEL k 5");
    client.check("XS.TRIM k MAXLEN 0 DELREF", ":1");
    assert!(pending(&mut client).is_empty());
}

#[test]
fn plus_reads_the_newest_entry_that_is_left() {
    let (_server, mut client) = start(0, 0);
    for (length, left) in [(2, 1), (20_000, 7)] {
        reset(&mut client, length, 0);
        client.all_ok((left + 1..=length).map(|ms| format!("XS.DEL k {ms}")));
        for options in ["", "COUNT 5", "BLOCK 0"] {
            client.check(format!("XS.READ {options} STREAMS k +"), &format!("[[k [[{left}-0 [f v]]]]]"));
        }
    }
}

#[test]
fn plus_finds_nothing_in_an_empty_stream_and_can_wait() {
    let (server, mut client) = start(0, 0);
    client.check("XS.READ STREAMS k +", "nil-array");
    client.check("XS.READ STREAMS missing +", "nil-array");
    client.all_ok(["XS.ADD k 1 f v", "XS.DEL k 1"]);
    client.check("XS.READ STREAMS k +", "nil-array");
    client.block("XS.READ BLOCK 0 STREAMS k +");
    add(&mut server.client(), 2, 2);
    client.read().is("[[k [[2-0 [f v]]]]]");
}

#[test]
fn the_largest_id_is_a_history_read() {
    let (_server, mut client) = start(0, 0);
    add(&mut client, 5, 5);
    for options in ["", "BLOCK 0", "NOACK", "CLAIM 0"] {
        client.check(format!("XS.READGROUP GROUP g a {options} STREAMS k {MAX_ID}"), "[[k []]]");
    }
    assert!(pending(&mut client).is_empty());
    assert_true_lag(&mut client, 1);
    client.check(format!("XS.READGROUP GROUP g a STREAMS k {MAX_ID}"), "[[k []]]");
}

#[test]
fn reads_are_maps_in_resp3() {
    let (server, client) = start(1, 0);
    let mut client = client.resp3();
    for read in
        ["XS.READ STREAMS k 0", "XS.READGROUP GROUP g a STREAMS k >", "XS.READGROUP GROUP g a STREAMS k 0"]
    {
        client.check(read, "{k [[1-0 [f v]]]}");
    }
    for (ms, read) in [(2, "XS.READGROUP GROUP g a BLOCK 0 STREAMS k >"), (3, "XS.READ BLOCK 0 STREAMS k $")]
    {
        client.block(read);
        add(&mut server.client(), ms, ms);
        client.read().is(&format!("{{k [[{ms}-0 [f v]]]}}"));
    }
    client.check("XS.READ BLOCK 1 STREAMS k $", "null");
}

#[test]
fn a_group_read_waits_on_an_empty_stream_but_not_on_a_missing_one() {
    let (_server, mut client) = start(0, 0);
    for missing in
        ["g a BLOCK 0 STREAMS none >", "none a BLOCK 0 STREAMS k >", "g a BLOCK 0 STREAMS k none > >"]
    {
        client.check(format!("XS.READGROUP GROUP {missing}"), "-NOGROUP ...");
    }
    let began = Instant::now();
    client.check("XS.READGROUP GROUP g a BLOCK 100 STREAMS k >", "nil-array");
    assert!(began.elapsed() >= Duration::from_millis(90), "the read did not wait");
}

#[test]
fn blocked_readers_of_a_group_never_share_an_entry() {
    let (server, mut client) = start(0, 0);
    let mut readers = ["a", "b", "c", "d"].map(|consumer| {
        let mut reader = server.client();
        let id = reader.block(format!("XS.READGROUP GROUP g {consumer} COUNT 1 BLOCK 0 STREAMS k >"));
        (reader, id)
    });
    add(&mut client, 1, 1);
    client.all_ok(["MULTI", "XS.ADD k 2 f v", "XS.ADD k 3 f v", "EXEC"]);
    for (ms, (reader, _)) in (1..=3).zip(&mut readers) {
        assert_eq!(read_ids(&reader.read()), [format!("{ms}-0")]);
    }
    let (last, id) = &mut readers[3];
    client.check(format!("CLIENT UNBLOCK {id}"), ":1");
    last.read().is("nil-array");
    assert_eq!(deliveries(&mut client), [1, 1, 1]);
}

#[test]
fn a_blocked_group_reader_learns_that_its_stream_is_gone() {
    let server = Server::start();
    let (mut client, mut list_waiter) = (server.client(), server.client());
    list_waiter.block("BLPOP k 0");
    for (removal, error) in [
        ("XS.GROUP DESTROY k g", "-NOGROUP ..."),
        ("DEL k", "-NOGROUP ..."),
        ("SET k text", "-WRONGTYPE ..."),
        ("UNLINK k", "-NOGROUP ..."),
        ("RENAME k elsewhere", "-NOGROUP ..."),
        ("PEXPIRE k 1", "-NOGROUP ..."),
        ("FLUSHALL", "-NOGROUP ..."),
    ] {
        reset(&mut client, 0, 0);
        let mut reader = server.client();
        reader.block("XS.READGROUP GROUP g a BLOCK 0 STREAMS k >");
        client.ok(removal);
        if host().has_7_2_api() {
            reader.read().is(error);
        } else {
            // Redis 7.0 tells a module nothing until a stream of that name appears again.
            client.all_ok(["DEL k", "XS.ADD k 1 f v"]);
            reader.read().is("-NOGROUP ...");
        }
    }
}

#[test]
fn claims_drop_deleted_entries_and_count_them() {
    let (_server, mut client) = start(0, 0);
    for removal in ["XS.DEL k 1-0 2-0 3-0 4-0", "XS.TRIM k MAXLEN 1"] {
        for option in ["", "JUSTID"] {
            reset(&mut client, 5, 5);
            client.ok(removal);
            client.check(format!("XS.CLAIM k g b 0 1-0 {option}"), "[]");
            client.check(format!("XS.AUTOCLAIM k g b 0 0 COUNT 2 {option}"), "[4-0 [] [2-0 3-0]]");
            assert_eq!(pending(&mut client), ["4-0", "5-0"]);
        }
    }
    reset(&mut client, 5000, 5000);
    client.ok("XS.TRIM k MAXLEN 0");
    client.check("XS.AUTOCLAIM k g b 0 0 COUNT 1", "[2-0 [] [1-0]]");
    assert_eq!(client.ok("XS.AUTOCLAIM k g b 0 0 COUNT 100000")[2].items().len(), 4999);
}

#[test]
fn claiming_from_oneself_resets_idle_time_and_adds_no_record() {
    let (_server, mut client) = start(1, 1);
    client.ok("XS.CLAIM k g a 0 1-0 1-0 IDLE 900000 JUSTID");
    client.ok("XS.INFO CONSUMERS k g")[0]["pending"].is(":1");
    client.check("XS.AUTOCLAIM k g a 600000 0 JUSTID", "[0-0 [1-0] []]");
    client.check("XS.AUTOCLAIM k g a 600000 0 JUSTID", "[0-0 [] []]");
    client.check("XS.PENDING k g", "[:1 1-0 1-0 [[a 1]]]");
}

#[test]
fn a_repeated_id_is_removed_once() {
    let (_server, mut client) = start(0, 0);
    for (removal, reply, left_pending) in [
        ("XS.ACK k g 1-0 1-0", ":1", 1),
        ("XS.ACKDEL k g IDS 2 1 1", "[:1 :-1]", 1),
        ("XS.DELEX k DELREF IDS 2 1 1", "[:1 :-1]", 1),
        ("XS.DEL k 1 1", ":1", 2),
    ] {
        reset(&mut client, 2, 2);
        client.check(removal, reply);
        assert_eq!(group_field(&mut client, "pending"), left_pending);
        assert_eq!(client.ok("XS.INFO CONSUMERS k g")[0]["pending"].int(), left_pending);
    }
}

#[test]
fn claims_count_deliveries_as_their_options_say() {
    let (_server, mut client) = start(3, 1);
    for (claim, counts) in [
        ("XS.CLAIM k g b 0 1-0 JUSTID", &[1][..]),
        ("XS.CLAIM k g b 0 1-0", &[2]),
        ("XS.CLAIM k g b 0 1-0 RETRYCOUNT 0", &[0]),
        ("XS.CLAIM k g b 0 2-0 FORCE", &[0, 2]),
        ("XS.CLAIM k g b 0 3-0 FORCE JUSTID", &[0, 2, 1]),
        ("XS.CLAIM k g b 0 3-0 JUSTID RETRYCOUNT 7", &[0, 2, 7]),
        ("XS.AUTOCLAIM k g c 0 0 JUSTID", &[0, 2, 7]),
        ("XS.AUTOCLAIM k g c 0 0", &[1, 3, 8]),
    ] {
        client.ok(claim);
        assert_eq!(deliveries(&mut client), counts, "after {claim}");
    }
}

#[test]
fn a_history_read_shows_the_consumers_own_records_even_of_deleted_entries() {
    let (_server, mut client) = start(0, 0);
    for removal in ["XS.DEL k 1-0", "XS.TRIM k MINID 2", "XS.DELEX k KEEPREF IDS 1 1"] {
        reset(&mut client, 3, 2);
        client.ok(removal);
        client.check("XS.READGROUP GROUP g a STREAMS k 0", "[[k [[1-0 nil-array] [2-0 [f v]]]]]");
        client.check("XS.READGROUP GROUP g a COUNT 1 STREAMS k 0", "[[k [[1-0 nil-array]]]]");
        client.check("XS.READGROUP GROUP g b STREAMS k 0", "[[k []]]");
    }
}

#[test]
fn an_aof_rewrite_keeps_the_records_of_deleted_entries() {
    for preamble in ["no", "yes"] {
        let server = Server::with(&format!("--appendonly yes --aof-use-rdb-preamble {preamble}"));
        let mut client = server.client();
        for removal in ["XS.DEL k 1-0", "XS.DEL k 2-0", "XS.TRIM k MAXLEN 0"] {
            reset(&mut client, 2, 2);
            client.all_ok([removal, "XS.GROUP CREATECONSUMER k g idle"]);
            let before = client.digest();
            client.rewrite_aof();
            client.ok("DEBUG LOADAOF");
            assert_eq!(pending(&mut client), ["1-0", "2-0"]);
            assert_eq!(client.digest(), before);
        }
    }
}
