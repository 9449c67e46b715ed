//! What the server can tell about the module's commands and state.

use crate::blocking::{add, blocked, with_group, worker};
use crate::catalogue::{keyed_samples, samples};
use crate::fixture::{ENTRIES, add_readings, connected, wait_until_compressed};
use crate::support::{Command, Reply, wait_until};

#[test]
fn every_command_is_documented() {
    let (_server, mut client) = connected("");
    for sample in samples(&mut client) {
        let docs = &client.ok(["COMMAND", "DOCS", &sample.name])[1];
        assert!(!docs["summary"].bytes().is_empty(), "{docs}");
        docs["module"].is("xs");
        assert_eq!(docs.get("arguments").is_some_and(names_a_key), sample.key_count() > 0, "{docs}");
    }
}

fn names_a_key(arguments: &Reply) -> bool {
    let is_key = |argument: &Reply| argument["type"].text() == "key";
    arguments
        .items()
        .iter()
        .any(|argument| is_key(argument) || argument.get("arguments").is_some_and(names_a_key))
}

#[test]
fn getkeys_finds_exactly_the_keys() {
    let (_server, mut client) = connected("");
    for sample in keyed_samples(&mut client) {
        let expected = if sample.key_count() == 1 { "[first]" } else { "[first second]" };
        client.check(format!("COMMAND GETKEYS {}", sample.on("first", "second")), expected);
    }
    client.check("COMMAND GETKEYS XS.READ streams streams STREAMS 0 0", "[streams STREAMS]");
    client.check("COMMAND GETKEYS XS.READGROUP NOACK GROUP g STREAMS CLAIM 5 STREAMS s >", "[s]");
}

#[test]
fn a_command_cut_short_anywhere_gets_an_answer() {
    let (_server, mut client) = connected("");
    client.all_ok(["ACL SETUSER limited on nopass +@all ~s ~t", "AUTH limited any"]);
    for sample in samples(&mut client) {
        let arguments = sample.on("s", "t").arguments();
        for length in 1..arguments.len() {
            client.call([&"COMMAND GETKEYS".arguments(), &arguments[..length]].concat());
            client.call(&arguments[..length]);
        }
    }
    client.check("PING", "+PONG");
}

#[test]
fn flags_and_arity_are_the_native_ones() {
    let (_server, mut client) = connected("");
    for sample in samples(&mut client) {
        let ours = &client.ok(["COMMAND", "INFO", &sample.name])[0];
        let native = &client.ok(["COMMAND", "INFO", &sample.name.replacen("xs.", "x", 1)])[0];
        let has = |info: &Reply, flag: &str| info[2].items().iter().any(|item| item.text() == flag);
        assert_eq!(has(ours, "write"), sample.writes(), "{ours}");
        if !native.is_nil() {
            assert_eq!(ours[1], native[1], "the arity of {}", sample.name);
            for flag in ["write", "readonly", "denyoom", "fast", "loading", "stale"] {
                assert_eq!(has(ours, flag), has(native, flag), "{flag} of {}", sample.name);
            }
        }
    }
}

#[test]
fn help_lists_every_command() {
    let (_server, mut client) = connected("");
    let help = client.ok("XS.HELP").to_string().to_lowercase();
    let is_for_users = |name: &str| !["xs.type", "xs.streams", "xs.probe"].contains(&name);
    for sample in samples(&mut client).iter().filter(|sample| is_for_users(&sample.name)) {
        assert!(help.contains(&sample.name.replace('|', " ")), "XS.HELP lacks {}", sample.name);
        if let Some((container, subcommand)) = sample.name.split_once('|') {
            let help = client.ok([container, "HELP"]).to_string().to_lowercase();
            assert!(help.contains(subcommand), "{container} HELP lacks {subcommand}");
        }
    }
}

#[test]
fn info_counts_streams_and_entries() {
    let (_server, mut client) = connected("");
    for (change, streams, entries) in [
        ("PING", 0, 0),
        (&add(1), 1, 1),
        (&add(2), 1, 2),
        (&add(3), 1, 3),
        ("COPY s t", 2, 6),
        ("XS.DEL s 2", 2, 5),
        ("XS.TRIM t MAXLEN 1", 2, 3),
        ("DEBUG RELOAD", 2, 3),
        ("RENAME t s", 1, 1),
        ("FLUSHALL", 0, 0),
    ] {
        client.ok(change);
        wait_until(&format!("INFO shows {streams} streams and {entries} entries after {change}"), || {
            let info = client.info("xs");
            (info.number("xs_streams"), info.number("xs_entries")) == (streams, entries)
        });
    }
}

#[test]
fn info_counts_blocked_readers() {
    let (server, mut client) = with_group("");
    let _readers =
        [worker(&server, "a"), worker(&server, "b"), blocked(&server, "XS.READ BLOCK 0 STREAMS s t $ $")];
    assert_eq!(client.info("xs").number("xs_blocked_readers"), 3);
    client.ok(add(1));
    wait_until("one reader is left", || client.info("xs").number("xs_blocked_readers") == 1);
}

#[test]
fn info_shows_the_compressor_and_the_cache_at_work() {
    let (_server, mut client) = connected("");
    add_readings(&mut client, "s", 1..=ENTRIES);
    wait_until_compressed(&mut client);
    wait_until("the backlog is gone", || client.info("xs").number("xs_compressor_backlog_bytes") == 0);
    let mut read = || {
        client.check("XS.RANGE s 100 100", "[[100-0 [sensor s2 ...");
        let info = client.info("xs");
        (info.number("xs_cache_hits"), info.number("xs_cache_misses"))
    };
    let (first, second) = (read(), read());
    assert!(
        first.1 > 0 && second.1 == first.1 && second.0 > first.0,
        "hits and misses: {first:?}, {second:?}"
    );
}

#[test]
fn a_name_with_more_after_a_nul_is_no_command() {
    let (_server, mut client) = with_group("");
    let digest = client.digest();
    // The server takes one in a few hundred for the command, as its hash table happens to lie.
    for call in [
        "XS.READ~ BLOCK 1 STREAMS s $",
        "XS.ADD~ s 1 a 1",
        "XS.GROUP CREATE~ s h 0",
        "XS.GROUP~ CREATE s h 0",
    ] {
        let calls = (0..10_000)
            .map(|n| call.replace('~', &format!("\0{n}")).split(' ').map(String::from).collect::<Vec<_>>());
        for batch in calls.collect::<Vec<_>>().chunks(500) {
            client.pipeline(batch).iter().for_each(|reply| reply.is("-ERR unknown ..."));
        }
    }
    assert_eq!(client.digest(), digest);
}
