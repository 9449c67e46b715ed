//! `XS.IMPORT` and `XS.EXPORT`.

use crate::support::{Client, Cluster, Reply, Server, host};

/// Commands that build a stream `s` with all that a native one can hold on every server.
fn history(client: &mut Client, prefix: &str) {
    let adds = (1..=2500).map(|n| match n % 7 {
        0 => format!("ADD s {n}-{} other {n} kind ''", u64::MAX - n),
        _ => format!("ADD s {n}-{} sensor s{} temp -{n}.5 seq {}", n % 3, n % 5, n * n * n),
    });
    let rest = [
        "GROUP CREATE s g 0",
        "GROUP CREATE s idle $",
        "GROUP CREATE s 'far \u{100}' 9999999-0",
        "GROUP CREATECONSUMER s g lurker",
        "READGROUP GROUP g alice COUNT 1500 STREAMS s >",
        "READGROUP GROUP g '' COUNT 700 STREAMS s >",
        "ACK s g 4-1 1000-1",
        "CLAIM s g bob 0 5-2 6-0 TIME 12345 RETRYCOUNT 77",
        "DEL s 5-2 8-2 2500-1",
        "TRIM s MINID 3",
        "SETID s 3000-5",
    ];
    client.all_ok(adds.chain(rest.map(String::from)).map(|line| format!("{prefix}{line}")));
    if host().is_redis_from(8, 8) {
        let extras = ["NACK s g FAIL IDS 2 8-2 9-0", "CFGSET s IDMP-DURATION 600 IDMP-MAXSIZE 50"];
        client.all_ok(extras.map(|line| format!("{prefix}{line}")));
    }
}

/// All that `XINFO` tells of a key, less what depends on how it is stored.
fn state(client: &mut Client, prefix: &str, key: &str) -> Vec<String> {
    fn flatten(reply: &Reply, words: &mut Vec<String>) {
        match reply {
            Reply::Array(items) => items.iter().for_each(|item| flatten(item, words)),
            _ if words.last().is_some_and(|name| name.starts_with("radix-tree-") || name == "lag") => {
                words.push("?".into());
            }
            // Redis 7.0 tells a delivery's time only as an age, by a clock that runs on, so it comes out early.
            Reply::Int(1_000_000_000_000..) if !host().has_7_2_api() => words.push("recent".into()),
            Reply::Int(3_000..13_345) if !host().has_7_2_api() => words.push("early".into()),
            _ => words.push(reply.to_string()),
        }
    }
    let mut words = Vec::new();
    flatten(&client.ok(format!("{prefix}INFO STREAM {key} FULL COUNT 0")), &mut words);
    flatten(&client.ok(["PEXPIRETIME", key]), &mut words);
    words
}

#[track_caller]
fn assert_same(one: &[String], other: &[String]) {
    let at = one.iter().zip(other).take_while(|(one, other)| one == other).count();
    let near = |words: &[String]| words[at.saturating_sub(6)..words.len().min(at + 6)].join(" ");
    assert!(one == other, "at word {at}, `{}` is not `{}`", near(one), near(other));
}

fn fill(client: &mut Client, key: &str, thousands: usize) {
    let values = (0..1000).map(|n| format!(" sensor-{n} 21.5")).collect::<String>();
    client.all_ok((0..thousands).map(|_| format!("XS.MADD {key} FIELDS 2 sensor temp VALUES{values}")));
}

#[test]
fn a_round_trip_keeps_everything_here_on_a_replica_and_in_the_aof() {
    let mut server = Server::with("--appendonly yes");
    let replica = server.replica("");
    let mut client = server.client();
    history(&mut client, "X");
    client.ok("PEXPIRE s 10000000");
    let native = state(&mut client, "X", "s");

    client.check("XS.IMPORT s TO copy", ":2495");
    assert_same(&state(&mut client, "X", "s"), &native);
    client.check("xs.import s force", ":2495");
    client.check("TYPE s", "+xs-stream");
    client.check("XS.EXPORT s TO back", ":2495");
    client.check("XS.EXPORT copy", ":2495");
    replica.assert_mirrors(&server);
    let digest = client.digest();
    let agrees = |server: &Server| {
        let mut client = server.client();
        for (prefix, key) in [("XS.", "s"), ("X", "back"), ("X", "copy")] {
            assert_same(&state(&mut client, prefix, key), &native);
        }
        assert_eq!(client.digest(), digest);
    };
    agrees(&server);
    agrees(&replica);
    server.restart();
    agrees(&server);
}

#[test]
fn an_export_is_the_stream_that_native_commands_would_have_made() {
    let server = Server::with("--sanitize-dump-payload yes");
    let mut client = server.client();
    let numbers = (0..64).flat_map(|bit| [-1, 0, 1].map(|off| (1i128 << bit) + off)).flat_map(|n| [n, -n]);
    let texts = ["007", "+1", "-0", "1 ", "\0\r\n"].map(String::from);
    let lengths = [0, 63, 64, 125, 126, 4095, 4096, 16_377, 16_378, 16_379, 2_097_145, 2_097_146, 2_097_147];
    let values = numbers.map(|n| n.to_string()).chain(texts).chain(lengths.map(|len| "x".repeat(len)));
    let mut entries: Vec<_> = values.map(|value| vec![value.clone(), value]).collect();
    entries.push((0..80_000).map(|n| format!("f{n}")).collect());
    for (n, fields) in entries.iter().enumerate() {
        let id = format!("{}-0", (n as u64 + 1) * (u64::MAX / 500));
        for start in [["XADD", "native"], ["XS.ADD", "s"]] {
            client.ok([&start.map(String::from)[..], std::slice::from_ref(&id), fields].concat());
        }
    }
    client.ok("XS.EXPORT s");
    client.all_ok(["s", "native"].map(|key| format!("XADD {key} {}-1 last 1", u64::MAX)));
    for read in ["XRANGE {} - +", "XREVRANGE {} + -", "XTRIM {} MAXLEN 3", "XRANGE {} - +"] {
        assert!(client.ok(read.replace("{}", "s")) == client.ok(read.replace("{}", "native")), "{read}");
    }
}

#[test]
fn empty_streams_convert_and_go_on_working() {
    let server = Server::start();
    let mut client = server.client();
    client.all_ok([
        "XGROUP CREATE s g 0 MKSTREAM",
        "XADD s 5 a 1",
        "XREADGROUP GROUP g c STREAMS s >",
        "XDEL s 5",
    ]);
    let native = state(&mut client, "X", "s");
    client.check("XS.IMPORT s", ":0");
    client.check("XS.ADD s 5 a 1", "-ERR The ID specified in XADD is equal or smaller ...");
    client.check("XS.EXPORT s", ":0");
    assert_same(&state(&mut client, "X", "s"), &native);
    client.check("XACK s g 5", ":1");
}

#[test]
fn bad_requests_change_nothing() {
    let server = Server::start();
    let mut client = server.client();
    client.all_ok(["XADD native 1 a 1", "XS.ADD ours 1 a 1", "SET text 1"]);
    let digest = client.digest();
    for (command, source, converted) in [("XS.IMPORT", "native", "ours"), ("XS.EXPORT", "ours", "native")] {
        client.check(format!("{command} missing"), "-ERR no such key");
        client.check(format!("{command} text"), "-WRONGTYPE Operation against ...");
        client.check(format!("{command} {converted}"), "-WRONGTYPE the key already holds ...");
        client.check(format!("{command} {source} TO text FORCE"), "-BUSYKEY ...");
        client.check(format!("{command} {source} TO {source}"), "-BUSYKEY ...");
        client.check(format!("{command} {source} TO"), "-ERR syntax error at 'TO'...");
        client.check(format!("{command} {source} TO a TO b"), "-ERR syntax error at 'TO'...");
    }
    assert_eq!(client.digest(), digest);
}

#[test]
fn a_copy_shows_the_saving_at_once_and_is_compressed_later_if_compression_is_off() {
    let server = Server::start();
    let mut client = server.client();
    client.all_ok(
        (1..=20_000).map(|n| format!("XADD s {n} sensor kitchen-{} state 'all is well' seq {n}", n % 3)),
    );
    let most = client.ok("MEMORY USAGE s SAMPLES 0").int() / 5;
    let replies = client.all_ok(["MULTI", "XS.IMPORT s TO copy", "MEMORY USAGE copy", "EXEC"]);
    assert!(replies[3][1].int() < most, "{} is not below {most}", replies[3]);
    client.all_ok(["CONFIG SET xs.compression no", "XS.IMPORT s"]);
    assert!(client.ok("MEMORY USAGE s").int() > most);
    client.ok("CONFIG SET xs.compression yes");
    crate::support::wait_until("it is compressed", || client.ok("MEMORY USAGE s").int() < most);
}

#[test]
fn retention_knows_what_imported_groups_were_given() {
    let server = Server::start();
    let mut client = server.client();
    client.all_ok(["XADD s 1 a 1", "XADD s 2 a 1", "XGROUP CREATE s late $", "XS.IMPORT s TO unread"]);
    client.check("XS.CFGSET unread RETAIN UNACKED", "-ERR ...");
    client.all_ok(["XGROUP CREATE s g 0", "XREADGROUP GROUP g c STREAMS s >", "XACK s g 1", "XS.IMPORT s"]);
    client.check("XS.CFGSET s RETAIN UNACKED", "+OK");
    client.check("XS.RANGE s - +", "[[2-0 [a 1]]]");
}

#[test]
fn an_export_names_what_it_would_lose_and_rewinds_over_held_entries() {
    let server = Server::start();
    let mut client = server.client();
    client.all_ok([
        "XS.CFGSET s MKSTREAM MAXLEN 100 IDMP-MAXSIZE 20000",
        "XS.GROUP CREATE s g 0 LEASE 1000000 ORDERBY user",
        "XS.ADD s 1 user a",
        "XS.ADD s 2 user dies",
        "XS.ADD s 3 user a",
        "XS.ADD s 4 user b",
        "XS.SCHEDULE ADD s IN 1000000 user c",
        "XS.READGROUP GROUP g c STREAMS s >",
        "XS.NACK s g FATAL IDS 1 2",
    ]);
    client.check(
        "XS.EXPORT s",
        "-ERR a native stream cannot hold this, so an export needs FORCE: the settings of XS.CFGSET, the IDMP \
         settings, scheduled entries (1); in group 'g': the policy, held entries (1), dead letters (1)",
    );
    client.check("XS.EXPORT s FORCE", ":4");
    client.check("XPENDING s g", "[:2 1-0 4-0 [[c 2]]]");
    client.check("XREADGROUP GROUP g c STREAMS s >", "[[s [[3-0 [user a]] [4-0 [user b]]]]]");
}

#[test]
fn released_entries_stay_pending_and_in_line() {
    let server = Server::start();
    let mut client = server.client();
    client.all_ok(["XS.ADD s 1 a 1", "XS.ADD s 2 a 2", "XS.GROUP CREATE s g 0"]);
    client.all_ok(["XS.READGROUP GROUP g xs-released STREAMS s >", "XS.NACK s g FAIL IDS 2 2 1"]);
    if host().is_redis_from(8, 8) {
        let ours = state(&mut client, "XS.", "s");
        client.ok("XS.EXPORT s");
        assert_same(&state(&mut client, "X", "s"), &ours);
        assert_eq!(client.ok("XREADGROUP GROUP g c CLAIM 1000000 STREAMS s >")[0][1].ids(), ["2-0", "1-0"]);
    } else {
        assert!(client.call("XS.EXPORT s").to_string().ends_with("in group 'g': released entries (2)"));
        client.ok("XS.EXPORT s FORCE");
        client.check("XPENDING s g", "[:2 1-0 2-0 [[xs-released+ 2]]]");
        client.check("XAUTOCLAIM s g c 1000000 0 JUSTID", "[0-0 [1-0 2-0] []]");
    }
}

#[test]
fn idmp_tokens_are_carried_or_named() {
    let server = Server::start();
    let mut client = server.client();
    let id = client.ok("XS.ADD s IDMP p t * a 1");
    client.all_ok(["XS.ADD auto IDMPAUTO p * a 1", "XS.MADD auto IDMP p t FIELDS 1 a VALUES 1 2"]);
    assert!(client.call("XS.EXPORT auto").to_string().ends_with("FORCE: IDMP tokens (2)"));
    if host().is_redis_from(8, 8) {
        client.ok("XS.EXPORT s");
        assert_eq!(client.ok("XADD s IDMP p t * a 1"), id);
        client.check("XS.IMPORT s", "-ERR an import would lose IDMP tokens (1)...");
        client.check("XS.IMPORT s FORCE", ":1");
    } else {
        assert!(client.call("XS.EXPORT s").to_string().ends_with("FORCE: IDMP tokens (1)"));
    }
}

#[test]
fn a_large_stream_needs_force() {
    let server = Server::start();
    let mut client = server.client();
    // The first entry is wide, and stands for all in the estimate.
    client.ok(format!("XS.ADD s 1{}", " field value".repeat(2000)));
    fill(&mut client, "s", 20);
    for command in ["XS.EXPORT s", "XS.IMPORT s"] {
        client.check(command, "-ERR the stream is too large to convert within about a second...");
        client.check(format!("{command} FORCE"), ":20001");
    }
}

#[test]
fn maxmemory_refuses_growth_but_not_an_import_in_place() {
    let server = Server::start();
    let mut client = server.client();
    fill(&mut client, "s", 200);
    client.all_ok(["XS.EXPORT s TO native", "XS.IMPORT native TO small", "DEL s"]);
    let (digest, used) = (client.digest(), client.info("memory").number("used_memory"));
    client.ok(format!("CONFIG SET maxmemory {}", used + 1_000_000));
    client.check("XS.EXPORT small FORCE", "-OOM the conversion needs more than ...");
    client.ok("CONFIG SET maxmemory 1");
    client.check("XS.EXPORT small", "-OOM ...");
    client.check("XS.IMPORT native TO copy FORCE", "-OOM ...");
    assert_eq!(client.digest(), digest);
    client.check("XS.IMPORT native", ":200000");
    assert_eq!(client.ok("DEBUG DIGEST-VALUE native"), client.ok("DEBUG DIGEST-VALUE small"));
}

#[test]
#[cfg(target_os = "linux")]
fn an_export_that_the_system_has_no_memory_for_fails() {
    let server = Server::start();
    let mut client = server.client();
    client.ok(r#"EVAL "for i = 1, 300 do redis.call('XS.ADD', 's', '*', 'v', string.rep('x', 1e6)) end" 0"#);
    crate::fixture::wait_until_compressed(&mut client);
    let sizes = std::fs::read_to_string(format!("/proc/{}/status", server.pid())).unwrap();
    let kib = sizes.split_once("VmSize:").unwrap().1.split_whitespace().next().unwrap();
    let most = kib.parse::<u64>().unwrap() * 1024 + (100 << 20);
    rlimit::prlimit(server.pid() as _, rlimit::Resource::AS, Some((most, most)), None).unwrap();
    client.check("XS.EXPORT s FORCE", "-OOM the system cannot give ...");
    client.check("XS.LEN s", ":300");
}

#[test]
fn a_renamed_command_fails_the_conversion_before_it_changes_anything() {
    let server = Server::with("--rename-command RESTORE '' --rename-command XPENDING ''");
    let mut client = server.client();
    client.all_ok([
        "XS.ADD ours 1 a 1",
        "XADD s 1 a 1",
        "XGROUP CREATE s g 0",
        "XREADGROUP GROUP g c STREAMS s >",
    ]);
    let digest = client.digest();
    client.check("XS.EXPORT ours", "-ERR converting this stream needs the server's RESTORE command");
    client.check("XS.IMPORT s", "-ERR the server refused XPENDING: ...");
    assert_eq!(client.digest(), digest);
}

#[test]
fn blocked_readers_are_answered() {
    let server = Server::start();
    let replica = server.replica("");
    let (mut client, mut elsewhere) = (server.client(), server.client());
    client.ok("XGROUP CREATE s g $ MKSTREAM");
    elsewhere.ok("SELECT 1");
    let bystander = elsewhere.block("XREAD BLOCK 0 STREAMS s $");
    for (prefix, command) in [("X", "XS.IMPORT s"), ("XS.", "XS.EXPORT s")] {
        replica.catch_up(&server);
        let (mut readers, mut worker) = ([server.client(), replica.client()], server.client());
        readers.iter_mut().for_each(|reader| _ = reader.block(format!("{prefix}READ BLOCK 0 STREAMS s $")));
        worker.block(format!("{prefix}READGROUP GROUP g c BLOCK 0 STREAMS s >"));
        client.ok(command);
        readers.iter_mut().for_each(|reader| reader.read().is("nil-array"));
        assert!(worker.read().is_error());
    }
    assert!(client.sees_blocked(bystander));

    let mut reader = server.client();
    reader.block("XS.READ BLOCK 0 STREAMS copy 0");
    client.all_ok(["XADD s 1 a 1", "XS.IMPORT s TO copy"]);
    reader.read().is("[[copy [[1-0 [a 1]]]]]");
}

#[test]
fn in_drop_in_mode_readers_carry_on() {
    let server = Server::start();
    let (mut client, mut reader, mut worker) = (server.client(), server.client(), server.client());
    client.all_ok(["XGROUP CREATE s g $ MKSTREAM", "CONFIG SET xs.drop-in yes"]);
    for (id, command) in [(1, "XS.IMPORT s"), (2, "XS.EXPORT s")] {
        reader.block("XREAD BLOCK 0 STREAMS s $");
        worker.block("XREADGROUP GROUP g c BLOCK 0 STREAMS s >");
        client.all_ok([command, &format!("XADD s {id} a 1")]);
        [&mut reader, &mut worker]
            .into_iter()
            .for_each(|it| it.read().is(&format!("[[s [[{id}-0 [a 1]]]]]")));
    }
    client.check("XPENDING s g", "[:2 1-0 2-0 [[c 2]]]");
}

#[test]
fn only_the_key_that_changes_aborts_a_watch_and_sends_an_event() {
    let server = Server::with("--notify-keyspace-events Kt");
    let (mut client, mut listener) = (server.client(), server.client());
    client.ok("XADD s 1 a 1");
    listener.ok("SUBSCRIBE __keyspace@0__:s");
    for (command, outcome) in
        [("XS.IMPORT s TO t", "[]"), ("XS.IMPORT s", "nil-array"), ("XS.EXPORT s", "nil-array")]
    {
        client.all_ok(["WATCH s", command, "MULTI"]);
        client.check("EXEC", outcome);
    }
    listener.read()[2].is("ximport");
    listener.read()[2].is("xexport");
}

#[test]
fn both_keys_are_declared() {
    let cluster = Cluster::start(2, "");
    let mut client = cluster.client();
    client.call("XADD {a}s 1 a 1").is("1-0");
    client.call("XS.IMPORT {a}s TO {b}t").is("-CROSSSLOT ...");
    client.call("XS.IMPORT {a}s FORCE TO {a}t").is(":1");
    let mut stranger = cluster.nodes[1 - cluster.owner("{a}")].client();
    stranger.check("XS.EXPORT {a}t", "-MOVED ...");
    stranger.check("COMMAND GETKEYS XS.EXPORT to TO force FORCE", "[to force]");

    let mut user = cluster.nodes[cluster.owner("{a}")].client();
    user.all_ok(["ACL SETUSER u on nopass +@all %R~{a}t %W~{a}mine", "AUTH u x"]);
    user.check("XS.EXPORT {a}t", "-NOPERM ...");
    user.check("XS.EXPORT {a}t TO {a}other", "-NOPERM ...");
    user.check("XS.EXPORT {a}s TO {a}mine", "-NOPERM ...");
    user.check("XS.EXPORT {a}t TO {a}mine", ":1");
}

#[test]
fn an_import_leaves_the_readers_of_other_keys_waiting_where_the_server_can_tell() {
    let server = Server::start();
    let replica = server.replica("");
    let mut client = server.client();
    client.all_ok(["XADD s 1 a 1", "XADD t 1 a 1"]);
    replica.catch_up(&server);
    let mut readers = [server.client(), replica.client()];
    readers.iter_mut().for_each(|reader| _ = reader.block("XREAD BLOCK 0 STREAMS other $"));
    client.all_ok(["XS.IMPORT s", "MULTI", "XS.IMPORT t", "EXEC", "XADD other 1 a 1"]);
    let expected = if host().has_7_2_api() { "[[other [[1-0 [a 1]]]]]" } else { "nil-array" };
    readers.iter_mut().for_each(|reader| reader.read().is(expected));
    assert_eq!(client.info("clients").number("blocked_clients"), 0);
}

#[test]
fn the_script_debuggers_fork_needs_no_thread() {
    let server = Server::start();
    let mut client = server.client();
    fill(&mut client, "s", 30);
    client.all_ok(["XS.EXPORT s", "XS.IMPORT s TO t"]);
    client.ok("SCRIPT DEBUG YES");
    let script = "redis.call('xs.import', KEYS[1]); return #redis.call('xs.range', KEYS[1], '-', '+')";
    client.ok(["EVAL", script, "1", "s"]);
    client.ok("continue");
    client.read().is(":30000");
    server.client().check("XLEN s", ":30000");
}
