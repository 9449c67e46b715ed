//! A client cannot tell whether its replies were encoded by the module or by the server.

mod listener;
mod tour;
mod transcript;

use self::tour::Words;
use self::transcript::{Wire, fastest_path, on_both_paths, same_on_both_paths};
use crate::fixture::{add_readings, connected};
use crate::support::{Client, Cluster, Command, Server, module_path, wait_until};

/// Takes the tour in both protocols, sending what `wrap` makes of each command.
fn tour_with(flags: &str, wrap: impl Fn(Words) -> Vec<Words>, check: impl Fn(&tour::Stop, &str)) {
    let server = Server::with(&format!("--xs.drop-in yes {flags}"));
    for protocol in [2, 3] {
        same_on_both_paths(&server, || {
            let (mut wire, mut client) = (Wire::open(&server, protocol), server.client());
            client.ok("CONFIG RESETSTAT");
            let mut replies: Vec<_> = tour::stops()
                .map(|stop| {
                    let reply = wire.exchange(wrap(stop.words.clone()));
                    check(&stop, &reply);
                    stop.steady(reply)
                })
                .collect();
            assert!(client.info("errorstats").0.contains_key("errorstat_NOGROUP"));
            replies.extend(["INFO errorstats", "XS.RANGE copy - +"].map(|it| client.ok(it).to_string()));
            replies
        });
    }
}

/// Checks that a command failed if and only if it was meant to. Its reply follows `lead`.
fn fails_as_meant(lead: &str) -> impl Fn(&tour::Stop, &str) {
    move |stop, reply| {
        let own = reply.strip_prefix(lead).expect("the reply starts as expected");
        assert_eq!(own.starts_with('-'), stop.fails, "{}: {own:.200}", stop.words.describe());
    }
}

#[test]
fn commands_reply_alike() {
    tour_with("", |words| vec![words], fails_as_meant(""));
}

#[test]
fn commands_reply_alike_through_io_threads() {
    tour_with("--io-threads 8", |words| vec![words], fails_as_meant(""));
}

#[test]
fn commands_reply_alike_in_a_transaction() {
    let wrap = |words| vec!["MULTI".arguments(), words, "XS.LEN s".arguments(), "EXEC".arguments()];
    tour_with("", wrap, fails_as_meant(r"+OK\r\n+QUEUED\r\n+QUEUED\r\n*2\r\n"));
}

#[test]
fn commands_reply_alike_in_a_script() {
    for protocol in [2, 3] {
        let script = format!("EVAL 'redis.setresp({protocol}) return redis.pcall(unpack(ARGV))' 0");
        tour_with("", |words| vec![[script.arguments(), words].concat()], fails_as_meant(""));
    }
}

#[test]
fn replies_that_are_turned_off_leave_no_bytes() {
    let wrap = |words| vec!["CLIENT REPLY OFF".arguments(), words, "CLIENT REPLY ON".arguments()];
    tour_with("", wrap, |_, reply| assert_eq!(reply, r"+OK\r\n"));
    tour_with("", |words| vec!["CLIENT REPLY SKIP".arguments(), words], |_, reply| assert_eq!(reply, ""));
}

#[test]
fn woken_readers_reply_alike() {
    let (server, _) = connected("--xs.drop-in yes");
    let values: String = (0..1000).map(|n| format!(" value-{n}")).collect();
    let append = format!("XS.MADD s FIELDS 1 f VALUES {values}");
    let stories = [
        ("XS.READ BLOCK 0 STREAMS s $", &append[..], "value-999"),
        ("XS.READ BLOCK 0 STREAMS t s $ $", &append, "value-999"),
        ("XS.READGROUP GROUP g c BLOCK 0 STREAMS s >", &append, "value-999"),
        ("XS.READGROUP GROUP g c BLOCK 0 WITHMETA STREAMS s t > >", &append, "value-999"),
        ("XS.READGROUP GROUP g c BLOCK 0 STREAMS s >", "XS.GROUP DESTROY s g", "-NOGROUP"),
        ("XREAD BLOCK 0 STREAMS native $", "XADD native 9 f passed-on", "passed-on"),
    ];
    for (protocol, (read, cause, sign)) in [2, 3].into_iter().flat_map(|it| stories.map(|story| (it, story)))
    {
        let replies = same_on_both_paths(&server, || {
            let (mut wire, mut client) = (Wire::open(&server, protocol), server.client());
            client.all_ok([
                "XS.CFGSET s MKSTREAM IDS COUNTER",
                "XS.GROUP CREATE s g 0",
                "XS.GROUP CREATE t g 0 MKSTREAM",
                "XS.EXPORT t TO native",
            ]);
            wire.send([read]);
            wait_until("the reader blocks", || client.info("clients").number("blocked_clients") == 1);
            client.ok(cause);
            vec![wire.receive()]
        });
        assert!(replies[0].contains(sign), "{read}");
    }
}

/// `s` and `t`, each with a group `g` that has read nothing.
fn add_two_streams(client: &mut Client, entries: i64) {
    for key in ["s", "t"] {
        add_readings(client, key, 1..=entries);
        client.ok(format!("XS.GROUP CREATE {key} g 0"));
    }
}

#[test]
fn pushes_to_the_same_client_keep_their_places() {
    let server = Server::with("--notify-keyspace-events KEAm");
    let replies = same_on_both_paths(&server, || {
        let mut wire = Wire::open(&server, 3);
        add_two_streams(&mut server.client(), 300);
        wire.exchange(["CLIENT TRACKING ON", "PSUBSCRIBE __keyevent@0__:*"]);
        let commands = [
            "XS.READ STREAMS s missing t 0 0 0",
            "XS.READGROUP GROUP g new STREAMS s t > >",
            "XS.ACKDEL s g IDS 2 1 2",
            "XS.AUTOCLAIM t g newer 0 0",
        ];
        commands.map(|command| wire.exchange([command])).into()
    });
    for (reply, push) in replies.iter().zip(["keymiss", "createconsumer", "invalidate", "createconsumer"]) {
        assert!(reply.contains(push), "no {push}");
    }
}

#[test]
fn another_module_can_run_a_command_in_the_middle_of_a_reply() {
    let server = Server::start();
    let library = server.dir().join("listener.so");
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/server/raw_replies/listener.rs");
    let mut rustc = std::process::Command::new("rustc");
    rustc.args(["--edition=2024", "--crate-type=cdylib", source, "-o"]).arg(&library);
    assert!(rustc.status().expect("rustc runs").success());
    server.client().ok(["MODULE", "LOAD", library.to_str().unwrap()]);
    for read in ["XS.READ STREAMS s missing t 0 0 0", "XS.READGROUP GROUP g new STREAMS s t > >"] {
        let replies = same_on_both_paths(&server, || {
            let (mut wire, mut client) = (Wire::open(&server, 2), server.client());
            add_two_streams(&mut client, 20);
            client.all_ok(["XS.ADD unheard 1 inner 1", "RENAME unheard inner"]);
            [read, "LISTENER.HEARD", "XS.RANGE inner - +"].map(|command| wire.exchange([command])).into()
        });
        assert!(!replies[0].contains("inner") && replies[0].matches("celsius").count() == 40);
        assert_eq!(replies[1], replies[2]);
    }
}

#[test]
fn a_huge_reply_stops_at_the_output_buffer_limit() {
    const ENTRIES: usize = 20_000;
    const NAME_BYTES: usize = 2000;
    let server = Server::with("--client-output-buffer-limit 'normal 1mb 0 0'");
    on_both_paths(&server, || {
        // The name is stored once for each block, and sent once for each entry.
        let (mut client, mut reader) = (server.client(), server.client());
        client.ok(format!("XS.MADD s FIELDS 1 {} VALUES {}", "n".repeat(NAME_BYTES), "v ".repeat(ENTRIES)));
        let peak = client.info("memory").number("used_memory_peak");
        reader.ok("CONFIG RESETSTAT");
        reader.send("XS.RANGE s - +");
        assert!(reader.try_read().is_err());
        assert!(client.info("memory").number("used_memory_peak") - peak < (ENTRIES * NAME_BYTES / 10) as i64);
        client.check("XS.LEN s", &format!(":{ENTRIES}"));
    });
    assert_eq!(server.log().matches("overcoming of output buffer limits").count(), 2);
}

#[test]
fn the_path_is_chosen_however_the_module_is_loaded() {
    let path = |server: &Server| server.client().info("xs").text("xs_reply_path").to_owned();
    let (primary, late) = (Server::with("--maxmemory 1"), Server::without_module(""));
    late.client().ok(["MODULE", "LOAD", module_path().to_str().unwrap()]);
    let replica = Server::with(&format!("--replicaof 127.0.0.1 {}", primary.port()));
    for server in [&primary, &late, &replica, &Cluster::start(1, "").nodes[0]] {
        assert_eq!(path(server), fastest_path());
    }
    let off = Server::with("--xs.raw-replies no");
    assert_eq!(path(&off), "elements");
    assert!(!off.client().info("commandstats").0.contains_key("cmdstat_xs.help"), "the call was tried");
}
