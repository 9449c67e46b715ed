//! The native names, on both kinds of key.

use std::collections::BTreeSet;

use super::{ON, both_kinds, is_ours};
use crate::support::{Client, Server, host};

/// Every command that all servers have, with `KEY` for the key. No reply depends on the time.
const TOUR: [&str; 25] = [
    "XADD KEY 2 a 2",
    "xadd KEY 3-* a 3",
    "XADD KEY 1 a 1",
    "XADD KEY nonsense a 1",
    "XLEN KEY",
    "XRANGE KEY - +",
    "XRANGE KEY - + COUNT 0",
    "XRevRange KEY + - COUNT 1",
    "XREAD STREAMS KEY 2",
    "XREAD STREAMS KEY missing 9 0",
    "XGROUP CREATE KEY g 0",
    "XGROUP createconsumer KEY g idle",
    "XREADGROUP GROUP g c STREAMS KEY >",
    "XREADGROUP GROUP g c STREAMS KEY >",
    "XREADGROUP GROUP none c STREAMS KEY >",
    "XACK KEY g 2",
    "XPENDING KEY g",
    "XCLAIM KEY g d 0 3",
    "XAUTOCLAIM KEY g c 0 0 JUSTID",
    "XGROUP DELCONSUMER KEY g c",
    "XGROUP SETID KEY g 2",
    "XGROUP DESTROY KEY g",
    "XDEL KEY 2",
    "XTRIM KEY MAXLEN 1",
    "XSETID KEY 9",
];

#[test]
fn both_kinds_of_key_reply_as_a_server_without_the_module_does() {
    for protocol in ["HELLO 2", "HELLO 3"] {
        let (_server, mut client) = both_kinds();
        let plain = Server::without_module("");
        let mut reference = plain.client();
        client.ok(protocol);
        reference.ok(protocol);
        for key in ["native", "ours"] {
            reference.all_ok([format!("XADD {key} 1 a 1"), format!("XGROUP CREATE {key} g $")]);
            for command in TOUR.map(|command| command.replace("KEY", key)) {
                assert_eq!(client.call(&command), reference.call(&command), "{command}");
            }
            assert_eq!(client.ok(["XINFO", "STREAM", key])["last-generated-id"].text(), "9-0");
        }
        assert_eq!([is_ours(&mut client, "native"), is_ours(&mut client, "ours")], [false, true]);
    }
}

#[test]
fn malformed_calls_get_the_native_errors() {
    let (server, plain) = (Server::with(ON), Server::without_module(""));
    let (mut client, mut reference) = (server.client(), plain.client());
    let calls = "SET text 1; XADD; XADD s 1 a; XADD s 1 a 1 b; XLEN; XLEN s s; XREAD STREAMS s; XGROUP; \
        XGROUP nonsense s; XGROUP CREATE s; XGROUP DESTROY s g g; XGROUP HELP; XINFO; XINFO nonsense; XINFO GROUPS; \
        XINFO HELP; XNONSENSE s; XMADD s; XLEN text; XREAD STREAMS text 0; TYPE; TYPE a b; SCAN; \
        SCAN nonsense TYPE stream; SCAN 0 TYPE stream COUNT; SCAN 0 TYPE stream COUNT 0; ''; X; \
        MULTI; XADD s 1 a 1; XACK s g; EXEC; EXISTS s";
    for command in calls.split("; ") {
        assert_eq!(client.call(command), reference.call(command), "{command}");
    }
}

#[test]
fn the_mode_is_off_by_default_and_follows_the_setting() {
    let server = Server::start();
    let mut client = server.client();
    client.check("CONFIG GET xs.drop-in", "[xs.drop-in no]");
    for (key, modes, expected) in [("a", "no", false), ("b", "yes yes", true), ("c", "no no", false)] {
        client.all_ok(modes.split(' ').map(|mode| format!("CONFIG SET xs.drop-in {mode}")));
        client.ok(format!("XADD {key} * a 1"));
        assert_eq!(is_ours(&mut client, key), expected);
    }
    client.check("XLEN b", "-WRONGTYPE ...");
    client.check("TYPE b", "+xs-stream");
}

#[test]
fn a_transaction_keeps_the_mode_that_each_command_was_queued_under() {
    let (server, mut client) = both_kinds();
    client.all_ok(["MULTI", "XADD first 1 a 1", "XLEN native"]);
    server.client().ok("CONFIG SET xs.drop-in no");
    client.all_ok(["CONFIG SET xs.drop-in yes", "XADD second 1 a 1", "XLEN native"]);
    client.check("EXEC", "[1-0 :1 +OK 1-0 :1]");
    assert_eq!([is_ours(&mut client, "first"), is_ours(&mut client, "second")], [true, false]);
}

#[test]
fn scripts_and_functions_use_both_kinds() {
    let (_server, mut client) = both_kinds();
    let body = "redis.call('xadd', KEYS[1], '*', 'a', 1) return {redis.call('XLEN', KEYS[1]), redis.call('type', KEYS[1])}";
    let library = format!("#!lua name=lib\nredis.register_function('add', function(KEYS) {body} end)");
    client.ok(["FUNCTION", "LOAD", &library]);
    for key in ["native", "ours"] {
        client.check(["EVAL", body, "1", key], "[:2 +stream]");
        client.check(["FCALL", "add", "1", key], "[:3 +stream]");
        client.check(["EVAL", "return redis.call('xread', 'streams', KEYS[1], '$')", "1", key], "nil");
        client.check(
            ["EVAL", "return redis.pcall('xadd', KEYS[1], 1, 'a', 1)", "1", key],
            "-ERR The ID spec...",
        );
        client.check(["EVAL_RO", body, "1", key], "-ERR Write commands are not allowed...");
    }
    client.check(["EVAL", body, "1", "new"], "[:1 +stream]");
    assert!(is_ours(&mut client, "new"));
}

#[test]
fn recent_commands_and_our_options_work_under_native_names() {
    let (_server, mut client) = both_kinds();
    client.check("XCFGSET ours MAXLEN 5", "+OK");
    client.check("XGROUP CFGSET ours g LEASE 60000", "+OK");
    client.ok("XGROUP cfgget ours g")["lease"].is(":60000");
    client.check("XADD ours IFLAST 0 2 a 2", "-CONFLICT ...");
    client.all_ok(["XADD ours IFLAST 1 2 a 2", "XADD ours 3 a 3"]);
    client.check("XREADGROUP GROUP g c MAXCOUNT 1 WITHMETA STREAMS ours >", "[[ours [[2-0 [a 2] :0 :0]]]]");
    client.check("XNACK ours g FAIL IDS 1 2", ":1");
    client.check("XACKDEL ours g IDS 1 2", "[:1]");
    client.check("XDELEX ours IDS 1 3", "[:1]");
    client.check("XDELEX ours", "-ERR wrong number of arguments for ...");

    let refusal = "for the native stream 'native': convert it with XS.IMPORT";
    client
        .check("XGROUP CFGSET native g LEASE 1", &format!("-ERR this server has no XGROUP CFGSET {refusal}"));
    let lacking = format!("-ERR this server has no XDELEX {refusal}");
    client.check("XDELEX native IDS 1 1", if host().is_redis_from(8, 2) { "[:1]" } else { &lacking });
}

#[test]
fn a_read_over_both_kinds_names_the_cure_and_delivers_nothing() {
    let (_server, mut client) = both_kinds();
    client.all_ok(["XADD native 2 a 2", "XADD ours 2 a 2"]);
    let error = "-ERR one read cannot span the native stream 'native' and the module's stream 'ours': \
        convert the first with XS.IMPORT";
    for keys in ["native ours", "ours native"] {
        client.check(format!("XREAD STREAMS {keys} 0 0"), error);
        client.check(format!("XREADGROUP GROUP g c BLOCK 0 STREAMS {keys} > >"), error);
    }
    for key in ["native", "ours"] {
        client.check(format!("XPENDING {key} g"), "[:0 ...");
    }
}

fn scan(client: &mut Client, options: &str) -> BTreeSet<String> {
    let (mut cursor, mut keys) = ("0".to_owned(), BTreeSet::new());
    loop {
        let page = client.ok(format!("SCAN {cursor} {options}"));
        keys.extend(page[1].items().iter().map(|key| key.text()));
        cursor = page[0].text();
        if cursor == "0" {
            return keys;
        }
    }
}

#[test]
fn type_and_scan_count_our_keys_as_streams() {
    let (server, mut client) = both_kinds();
    client.all_ok((0..200).map(|number| format!("SET text{number} 1")));
    for (key, expected) in [("ours", "+stream"), ("native", "+stream"), ("text1", "+string"), ("no", "+none")]
    {
        client.check(["type", key], expected);
    }
    for client in [&mut client, &mut server.client().resp3()] {
        assert_eq!(scan(client, "TYPE stream"), ["native".into(), "ours".into()].into());
        assert_eq!(scan(client, "count 3 type STREAM match o*"), ["ours".into()].into());
        assert_eq!(scan(client, "TYPE xs-stream"), ["ours".into()].into());
        assert_eq!(scan(client, "TYPE stream TYPE string").len(), 200);
        assert_eq!(scan(client, "MATCH type").len(), 0);
    }
}

#[test]
fn a_scan_finds_every_stream_among_keys_that_expire_under_it() {
    let server = Server::with(ON);
    let mut client = server.client();
    client.ok("DEBUG SET-ACTIVE-EXPIRE 0");
    client.all_ok((0..50).map(|number| format!("XADD ours{number} 1 a 1")));
    client.ok("CONFIG SET xs.drop-in no");
    client.all_ok((0..2000).flat_map(|n| [format!("XADD gone{n} 1 a 1"), format!("PEXPIRE gone{n} 1")]));
    client.all_ok(["XADD native 1 a 1", "CONFIG SET xs.drop-in yes"]);
    client.wait_for("EXISTS gone1999", ":0");
    assert_eq!(scan(&mut client, "TYPE stream").len(), 51);
}

#[test]
fn a_full_server_refuses_growth_and_can_be_drained() {
    let (_server, mut client) = both_kinds();
    client.ok("CONFIG SET maxmemory 1");
    for key in ["native", "ours"] {
        client.check(format!("XADD {key} * a 1"), "-OOM ...");
        client.check(format!("XGROUP CREATE {key} h 0"), "-OOM ...");
        client.check(format!("XREADGROUP GROUP g c STREAMS {key} >"), "nil-array");
        client.check(format!("XDEL {key} 1"), ":1");
    }
}

#[test]
fn watch_and_notifications_see_each_change_once() {
    let (server, mut client) = both_kinds();
    client.ok("CONFIG SET notify-keyspace-events Et");
    let mut listener = server.client();
    listener.ok("SUBSCRIBE __keyevent@0__:xadd");
    for key in ["native", "ours"] {
        client.ok(["WATCH", key]);
        server.client().ok(format!("XADD {key} * a 1"));
        client.ok("MULTI");
        client.check("EXEC", "nil-array");
        listener.read()[2].is(key);
    }
}

#[test]
fn a_command_that_the_configuration_removed_stays_removed() {
    let server = Server::with(&format!("{ON} --rename-command XDEL gone --rename-command TYPE away"));
    let mut client = server.client();
    client.ok("XADD s 1 a 1");
    client.check("XDEL s 1", "-ERR unknown command ...");
    client.check("TYPE s", "-ERR unknown command ...");
}

#[test]
fn long_transactions_of_many_clients_are_served_with_io_threads() {
    const CALLS: usize = 20_000;
    let server = Server::with(&format!("{ON} --io-threads 2"));
    std::thread::scope(|scope| {
        for mut client in [(); 4].map(|()| server.client()) {
            scope.spawn(move || {
                client.ok("MULTI");
                client.all_ok(["XADD s * a 1"; CALLS]);
                client.ok("EXEC");
            });
        }
    });
    server.client().check("XS.LEN s", &format!(":{}", 4 * CALLS));
}
