//! Data stored by every released format version opens whole.
//!
//! Each folder of `tests/fixtures` holds an RDB, an AOF, a `DUMP` payload and what the server said of the data when they
//! were written. A folder never changes once its version is released. For a new version, run `write_fixtures` on
//! Redis 7.0, whose files every supported server reads.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};

use xstreams::engine::record::FORMAT_VERSION;
use xxhash_rust::xxh3::xxh3_64;

use crate::fixture::{add_readings, add_recurring_text, connected, populate, wait_until_compressed};
use crate::support::{Client, Reply, Server, wait_until};

/// The first is in the AOF as a rewrite left it, the second as the commands that built it.
const KEYS: [&str; 2] = ["rewritten", "logged"];
const GROUPS: [&str; 3] = ["workers", "leased", "paused"];

fn folder(version: u8) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/fixtures/v{version}"))
}

/// Adds policies, dead letters, schedules and retention to the native state.
fn use_every_feature(client: &mut Client, key: &str) {
    populate(client, key);
    let run = |client: &mut Client, commands: &[&str]| {
        client.all_ok(commands.iter().map(|it| it.replace("KEY", key)))
    };
    run(
        client,
        &[
            "XS.GROUP CREATE KEY leased 200 LEASE 1 MAXDELIVER 1 ORDERBY sensor MAXHELD 50 CONSUMERTTL 9000000000000",
            "XS.READGROUP GROUP leased slow COUNT 3 STREAMS KEY >",
            "XS.SCHEDULE ADD KEY IN 1 fired yes",
        ],
    );
    wait_until("three leases end", || client.ok(format!("XS.DEAD LIST {key} leased - +")).items().len() == 3);
    client.wait_for(format!("XS.SCHEDULE LIST {key}"), "[]");
    run(
        client,
        &[
            "XS.GROUP CFGSET KEY leased LEASE 9000000000000 BACKOFF 9000000000000 9000000000001 MAXDELIVER 5 MAXPENDING 99",
            "XS.READGROUP GROUP leased a COUNT 20 STREAMS KEY >",
            "XS.NACK KEY leased FAIL IDS 1 204 REASON 'card declined'",
            "XS.NACK KEY leased FATAL IDS 3 205 206 207 REASON poison",
            "XS.EXTEND KEY leased a 9000000000005 IDS 1 209",
            "XS.DEAD RETRY KEY leased IDS 2 201 205",
            "XS.DEAD DROP KEY leased IDS 1 202",
            "XS.GROUP CREATE KEY paused 0 LEASE 9000000000000",
            "XS.READGROUP GROUP paused gone COUNT 5 STREAMS KEY >",
            "XS.NACK KEY paused FATAL IDS 1 10",
            "XS.DEAD RETRY KEY paused ALL",
            "XS.GROUP DELCONSUMER KEY paused gone",
            "XS.GROUP CFGSET KEY paused PAUSE YES",
            "XS.GROUP DESTROY KEY idle",
            "XS.SCHEDULE ADD KEY AT 9000000000000 later 1",
            "XS.SCHEDULE ADD KEY AT 8000000000000 sooner 2",
            "XS.SCHEDULE ADD KEY AT 8000000000000 cancelled 3",
            "XS.SCHEDULE CANCEL KEY 4",
            "XS.CFGSET KEY IDMP-DURATION 86400 IDMP-MAXSIZE 50",
            "XS.MADD KEY IDMP producer batch FIELDS 2 a b VALUES 1 2 3 4",
            "XS.MADD KEY IDMP producer batch FIELDS 2 a b VALUES 1 2 3 4",
            "XS.TRIM KEY MINID 12 DELREF",
            "XS.CFGSET KEY RETAIN UNACKED MAXLEN 100 MAXBYTES 100000000 IDS COUNTER FORCE",
        ],
    );
    client.check(format!("XS.ADD {key} * a 1"), "-FULL ...");
    client.ok(format!("XS.CFGSET {key} MAXLEN 9000 ONFULL EVICT"));
    wait_until_compressed(client);
    add_readings(client, key, 9_000_000_000_000..9_000_000_000_003);
}

/// What the commands say of a stream, less what depends on the present time, on storage or on the kind of server.
fn describe(client: &mut Client, key: &str) -> String {
    let pick = |map: &Reply, names: &[&str]| {
        format!("{:?}", names.iter().map(|name| map.get(name)).collect::<Vec<_>>())
    };
    let hash = |reply: &Reply| {
        format!("{} with hash {:x}", reply.items().len(), xxh3_64(format!("{reply}").as_bytes()))
    };
    let (full, stats) =
        (client.ok(format!("XS.INFO STREAM {key} FULL COUNT 0")), client.ok(format!("XS.STATS {key}")));
    let mut lines = vec![
        format!("entries {}", hash(&client.ok(format!("XS.RANGE {key} - +")))),
        format!("marks {}", pick(&full, &["last-generated-id", "max-deleted-entry-id", "entries-added"])),
        format!("stats {}", pick(&stats, &["length", "bytes", "scheduled", "rejected"])),
        format!("settings {}", client.ok(format!("XS.CFGGET {key}"))),
        format!("schedule {}", client.ok(format!("XS.SCHEDULE LIST {key}"))),
        format!("groups {}", client.ok(format!("XS.INFO GROUPS {key}"))),
        format!("digest {}", client.ok(format!("DEBUG DIGEST-VALUE {key}"))),
    ];
    let groups = |reply: &Reply| reply.get("groups").expect("the reply lists groups").items().to_vec();
    for (full, stats) in groups(&full).iter().zip(groups(&stats)) {
        lines.push(format!(
            "pending {}",
            hash(full.get("pending").expect("a group lists its pending entries"))
        ));
        lines.push(format!(
            "counters {}",
            pick(&stats, &["held", "dead", "lost", "delivered", "redelivered", "acked"])
        ));
    }
    for group in GROUPS {
        lines.push(format!("policy {}", client.ok(format!("XS.GROUP CFGGET {key} {group}"))));
        lines.push(format!("dead {}", client.ok(format!("XS.DEAD LIST {key} {group} - +"))));
    }
    lines.join("\n") + "\n"
}

/// Starts a server on a file. As the replica of a primary that never answers, it lets no time pass for its streams.
fn opening(file: Option<(PathBuf, &str)>, flags: &str, check: impl FnOnce(&mut Client)) {
    let primary = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut server = Server::start();
    server.stop();
    if let Some((file, name)) = file {
        fs::copy(file, server.dir().join(name)).unwrap();
    }
    let flags = format!(
        "{flags} --replica-read-only no --replicaof 127.0.0.1 {}",
        primary.local_addr().unwrap().port()
    );
    server.flags.extend(flags.split_whitespace().map(String::from));
    server.launch();
    check(&mut server.client());
}

#[test]
fn the_files_of_every_version_open_whole() {
    for folder in (1..=FORMAT_VERSION).map(folder) {
        let expected = |key| fs::read_to_string(folder.join(format!("{key}.txt"))).unwrap();
        let holds_both = |client: &mut Client| {
            KEYS.into_iter().for_each(|key| assert_eq!(describe(client, key), expected(key)))
        };
        opening(Some((folder.join("streams.rdb"), "dump.rdb")), "", holds_both);
        opening(Some((folder.join("streams.aof"), "appendonly.aof")), "--appendonly yes", holds_both);
        opening(None, "", |client| {
            client.ok([b"RESTORE", KEYS[0].as_bytes(), b"0", &fs::read(folder.join("stream.dump")).unwrap()]);
            assert_eq!(describe(client, KEYS[0]), expected(KEYS[0]));
        });
    }
}

/// Answers a replica's handshake as a primary would, and sends it an RDB.
fn give_full_sync(primary: &TcpListener, rdb: &[u8]) -> TcpStream {
    let (mut link, _) = primary.accept().unwrap();
    for line in BufReader::new(link.try_clone().unwrap()).lines() {
        match &*line.unwrap() {
            "PING" => link.write_all(b"+PONG\r\n").unwrap(),
            "REPLCONF" => link.write_all(b"+OK\r\n").unwrap(),
            "PSYNC" => break,
            _ => {}
        }
    }
    write!(link, "+FULLRESYNC {} 0\r\n${}\r\n", "a".repeat(40), rdb.len()).unwrap();
    link.write_all(rdb).unwrap();
    link
}

#[test]
fn a_replica_follows_a_primary_of_every_version() {
    let command = |words: &[&str]| {
        redis::pack_command(&words.iter().map(|word| word.as_bytes().to_vec()).collect::<Vec<_>>())
    };
    for folder in (1..=FORMAT_VERSION).map(folder) {
        let read = |name: &str| fs::read(folder.join(name)).unwrap();
        let primary = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = primary.local_addr().unwrap().port();
        let (_replica, mut client) = connected(&format!("--replicaof 127.0.0.1 {port}"));
        let mut link = give_full_sync(&primary, &read("streams.rdb"));
        // An AOF holds what its server sent to replicas.
        for (sent, mark) in
            [(Vec::new(), "copied"), ([command(&["FLUSHALL"]), read("streams.aof")].concat(), "followed")]
        {
            link.write_all(&sent).unwrap();
            link.write_all(&command(&["SET", mark, "yes"])).unwrap();
            client.wait_for(["GET", mark], "yes");
            for key in KEYS {
                assert_eq!(describe(&mut client, key).into_bytes(), read(&format!("{key}.txt")));
            }
        }
        assert_eq!(client.info("xs").number("xs_apply_failures"), 0);
    }
}

#[test]
#[ignore = "writes the fixtures of a new format version"]
fn write_fixtures() {
    let folder = folder(FORMAT_VERSION);
    fs::create_dir(&folder).expect("this version has no fixtures yet");
    let (server, mut client) = connected("--appendonly yes --appendfsync always --aof-use-rdb-preamble no");
    use_every_feature(&mut client, KEYS[0]);
    add_recurring_text(&mut client, KEYS[0]);
    client.rewrite_aof();
    use_every_feature(&mut client, KEYS[1]);
    client.ok("SAVE");
    let write = |name: &str, bytes: &[u8]| fs::write(folder.join(name), bytes).unwrap();
    KEYS.into_iter().for_each(|key| write(&format!("{key}.txt"), describe(&mut client, key).as_bytes()));
    write("stream.dump", client.ok(["DUMP", KEYS[0]]).bytes());
    write("streams.rdb", &fs::read(server.dir().join("dump.rdb")).unwrap());
    let files = server.dir().join("appendonlydir");
    let manifest = fs::read_to_string(files.join("appendonly.aof.manifest")).unwrap();
    let parts = manifest
        .lines()
        .filter_map(|line| line.split(' ').nth(1))
        .map(|name| fs::read(files.join(name)).unwrap());
    write("streams.aof", &parts.collect::<Vec<_>>().concat());
}
