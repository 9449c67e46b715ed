//! Valid inputs that use every feature, for damage to start from.

use std::ops::Range;

use xstreams::command::table::COMMANDS;
use xstreams::engine::codec::{History, Packed, Packer};
use xstreams::engine::entry::fields::{Fields, List};
use xstreams::engine::entry::id::Id;
use xstreams::engine::entry::rows::Rows;
use xstreams::engine::log::Urgency;
use xstreams::engine::stream::Stream;

use crate::sandbox::Sandbox;

pub const KEY: &[u8] = b"s";
pub const NOW: u64 = 100;
pub const RECORD_BREAK: &[u8] = b"\xffrecord\xff";

/// Every command that reads or changes a stream. It destroys things last.
pub const TOUR: &str = "\
XS.INFO STREAM s FULL COUNT 0
XS.INFO STREAM s
XS.INFO GROUPS s
XS.INFO CONSUMERS s g
XS.STATS s
XS.CFGGET s
XS.GROUP CFGGET s g
XS.LEN s
XS.COUNT s 1-0 2-0
XS.RANGE s 1-0 + COUNT 5
XS.REVRANGE s + - COUNT 5
XS.SCAN s - + WHERE n >= 2 WHERE user PREFIX u FIELDS 1 n COUNT 3
XS.READ COUNT 2 MAXCOUNT 3 MAXSIZE 99 BLOCK 1 STREAMS s s 1-0 +
XS.PENDING s g
XS.PENDING s g IDLE 1 - + 9 c
XS.DEAD LIST s g - + COUNT 9
XS.SCHEDULE LIST s AFTER 0 0 COUNT 9
XS.READGROUP GROUP g c COUNT 3 WITHMETA STREAMS s 0
XS.READGROUP GROUP g d COUNT 3 CLAIM 0 STREAMS s >
XS.EXTEND s g d 5 IDS 2 1-0 2-0
XS.CLAIM s g c 0 1-0 2-0 IDLE 3 RETRYCOUNT 1 FORCE LASTID 1-0
XS.NACK s g FAIL IDS 1 1-0 CONSUMER c DELAY 5 REASON why
XS.NACK s g SILENT IDS 1 2-0 RETRYCOUNT 1 FORCE
XS.ADD s IDMP p t * user u1 n 1
XS.ADD s NOMKSTREAM IDMPAUTO p ACKED MAXLEN ~ 90 LIMIT 5 * user u1 n 2
XS.MADD s DELREF MINID 1-0 FIELDS 2 user n VALUES u1 3 u2 4
XS.ADD s IFLAST 2-0 999-* n 5
XS.SCHEDULE ADD s IN 5 n 6
XS.SCHEDULE CANCEL s 1
wait 70
XS.AUTOCLAIM s g c 0 - COUNT 3 JUSTID
XS.NACK s g FATAL IDS 1 1-0
XS.DEAD RETRY s g ALL
XS.READGROUP GROUP g c COUNT 9 ACK 1 2-0 STREAMS s >
XS.DEL s 2-0
pack
XS.GROUP CFGSET s g LEASE 9 BACKOFF 1 4 MAXDELIVER 2 MAXPENDING 50 MAXHELD 9 CONSUMERTTL 90 PAUSE NO
wait 2000
XS.READGROUP GROUP g c COUNT 9 STREAMS s >
XS.ACK s g CONSUMER c 1-0 2-0
wait 50
XS.CFGSET t MKSTREAM IDS COUNTER
XS.DEAD MOVE s g t COUNT 1
XS.DEAD DROP s g IDS 1 1-0
XS.GROUP CREATE s new $ ENTRIESREAD 1 FORCE
XS.GROUP CREATECONSUMER s g e
XS.GROUP DELCONSUMER s g c
XS.GROUP SETID s g 0 FORCE
XS.READGROUP GROUP new c NOACK STREAMS s >
XS.READGROUP GROUP g c STREAMS s >
XS.ACKDEL s g DELREF IDS 1 1-0
XS.DELEX s ACKED IDS 2 1-0 2-0
XS.CFGSET s RETAIN UNACKED MAXLEN 8 MAXBYTES 900 ONFULL EVICT IDMP-MAXSIZE 1 FORCE
XS.ADD s * user u2 n 7
XS.SETID s 9999999 ENTRIESADDED 9999 MAXDELETEDID 1-0
XS.TRIM s MAXLEN 2 DELREF
XS.CFGSET s MAXAGE 1
wait 999999999
XS.GROUP DESTROY s g
XS.STATS s";

/// What is done to the entries `1-0` to `24-0`, for each stream to start from.
const HISTORIES: [&str; 5] = [
    "XS.GROUP CREATE s g 0
     XS.READGROUP GROUP g c COUNT 4 STREAMS s >
     XS.READGROUP GROUP g d COUNT 2 STREAMS s >
     XS.NACK s g FAIL IDS 2 3 2
     XS.DEL s 4",
    "pack
     XS.GROUP CREATE s g 0 LEASE 50 BACKOFF 5 20 MAXDELIVER 3 ORDERBY user CONSUMERTTL 500
     XS.READGROUP GROUP g c STREAMS s >
     XS.NACK s g FATAL IDS 2 1 2 REASON bad
     XS.READGROUP GROUP g d COUNT 1 STREAMS s >
     XS.DEAD RETRY s g IDS 1 1
     XS.NACK s g FAIL IDS 1 3 REASON slow
     XS.TRIM s MINID 2
     XS.DEL s 9",
    "XS.GROUP CREATE s g 0 LEASE 50 MAXPENDING 9
     XS.GROUP CREATE s h 0
     XS.CFGSET s RETAIN UNACKED MAXLEN 24 MAXBYTES 5000 MAXAGE 1000 IDMP-DURATION 1
     XS.READGROUP GROUP g c STREAMS s >
     XS.READGROUP GROUP h c COUNT 6 NOACK STREAMS s >
     XS.NACK s g FATAL IDS 1 2
     XS.DEAD RETRY s g ALL
     XS.ACK s g 1 4
     XS.ADD s IDMP p t * n 1
     XS.SCHEDULE ADD s AT 150 n 2",
    "XS.TRIM s MAXLEN 1
     XS.CFGSET s IDS COUNTER",
    "documents
     pack",
];

pub fn words(line: &[u8]) -> Vec<&[u8]> {
    line.split(|&byte| byte == b' ').collect()
}

/// Runs a command, `wait ms`, `pack` or `documents` (enough text to share a volume), and then the timer. Says whether it succeeded.
pub fn step(sandbox: &mut Sandbox, words: &[&[u8]]) -> bool {
    match words {
        [b"wait", ms] => sandbox.now += String::from_utf8_lossy(ms).parse::<u32>().map_or(0, u64::from),
        [b"documents"] => {
            let add = |n| format!("XS.ADD s * user u1 body {}", format!("document-{n}").repeat(800));
            return (0..9).all(|n| step(sandbox, &self::words(add(n).as_bytes())));
        }
        [b"pack"] => {
            for stream in sandbox.keys().iter().filter_map(|key| sandbox.stream(key)) {
                for urgency in [Urgency::Visit, Urgency::Visit] {
                    let jobs = stream.edit().log_layout().jobs(urgency, true, usize::MAX);
                    for job in jobs {
                        stream.edit().log_layout().install(job.run(&mut Packer::new()));
                    }
                }
            }
        }
        _ if sandbox.call(words).is_error() => return false,
        _ => {}
    }
    const MOST_TICKS: usize = 10_000;
    for key in sandbox.keys() {
        assert!((0..MOST_TICKS).any(|_| !sandbox.tick(&key)), "the timer comes to rest");
    }
    true
}

/// One of the streams to start from, or none.
pub fn stream(choice: u8) -> Option<Stream> {
    thread_local!(static STREAMS: [Stream; HISTORIES.len()] = HISTORIES.map(build));
    STREAMS.with(|streams| streams.get(usize::from(choice) % (HISTORIES.len() + 1)).cloned())
}

fn build(history: &str) -> Stream {
    let mut sandbox = Sandbox::new(NOW);
    let adds = (1..=24).map(|n| format!("XS.ADD s {n} user u{} n {n} note a-reading-of-{}.5", n % 3, n * 7));
    for line in adds.chain(history.lines().map(|line| line.trim().into())) {
        assert!(step(&mut sandbox, &words(line.as_bytes())), "{line} failed");
    }
    sandbox.stream(KEY).expect("the key exists").get().clone()
}

fn saved(stream: &Stream) -> Vec<u8> {
    let mut records = Vec::new();
    stream.save(|record| records.push(record.to_vec()));
    records.join(RECORD_BREAK)
}

fn choices() -> Range<u8> {
    0..HISTORIES.len() as u8
}

pub fn snapshot() -> Vec<Vec<u8>> {
    choices().filter_map(stream).map(|stream| saved(&stream)).collect()
}

pub fn block() -> Vec<Vec<u8>> {
    let kinds: [fn(u64, u64) -> String; 12] = [
        |row, _| format!("{row} of many").repeat(25),
        |_, _| "same".into(),
        |row, _| (row * 3).to_string(),
        |_, noise| format!("-{}.{:02}", noise % 90, noise % 97),
        |_, noise| ["red", "green", "a longer colour"][noise as usize % 3].into(),
        |_, noise| format!("{noise:016x}-{:04X}", noise >> 50),
        |row, noise| format!("2024-02-29T10:{:02}:{:02}.{:03}Z", row / 60, row % 60, noise % 1000),
        |row, noise| format!(r#"{{"id":{row},"tags":["t{}"],"ok":{}}}"#, noise % 5, noise % 2 == 0),
        |row, noise| format!("GET /items/{}?page={row} took {}ms", noise % 999, noise % 50),
        |row, noise| if row % 9 == 0 { "none".into() } else { (noise % 5000).to_string() },
        |row, noise| (row % 3 * 100_000 + row + noise % 3).to_string(),
        |_, noise| "lorem ipsum dolor ".repeat(noise as usize % 6) + &"x".repeat(noise as usize % 7),
    ];
    let mut packer = Packer::new();
    let mut pack = |kind: fn(u64, u64) -> String, numbers: Range<u64>, history: Option<&History>| {
        let mut rows = Rows::default();
        for row in numbers {
            let noise = (row + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(29).wrapping_pow(3);
            let (key, value) = (format!("k{}", row % 3), kind(row, noise));
            let (mut names, mut values) = (Vec::new(), Vec::new());
            let is_odd = history.is_none() && row % 20 == 19;
            let count = List::write(&mut names, [&b"key"[..], if is_odd { b"odd" } else { b"v" }]);
            List::write(&mut values, [key.as_bytes(), value.as_bytes()]);
            let fields = Fields { names: List::new(count, &names), values: List::new(count, &values) };
            rows.push(Id::new(1000 + row / 2 * (1 + row / 16), row % 2), fields);
        }
        packer.pack(&rows, history)
    };
    let mut blocks: Vec<_> =
        kinds.into_iter().flat_map(|kind| [3, 12, 90].map(|count| pack(kind, 0..count, None))).collect();
    let recurring: [fn(u64, u64) -> String; 2] = [
        |row, noise| {
            format!("{:x} product", (noise % (60 + row / 3) + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15))
        },
        |row, _| "a long and often repeated line, ".repeat(9) + &row.to_string(),
    ];
    for kind in recurring {
        let history = History::default();
        blocks.extend([0..150, 150..300].map(|numbers| pack(kind, numbers, Some(&history))));
        assert!(blocks.last().is_some_and(|block| !block.volumes().is_empty()));
    }
    blocks.iter().map(with_volumes).collect()
}

fn with_volumes(block: &Packed) -> Vec<u8> {
    let volumes = block.volumes().iter().flat_map(|last| Vec::from_iter(last.series()).into_iter().rev());
    let marked = volumes.map(|volume| [&[volume.earlier().is_some().into()], &*volume.bytes()].concat());
    Vec::from_iter([block.bytes().into_owned()].into_iter().chain(marked)).join(RECORD_BREAK)
}

/// What each line of the tour replicates from each stream, and each stream's snapshot for a missing key.
pub fn apply() -> Vec<Vec<u8>> {
    let mut seeds: Vec<_> =
        snapshot().iter().map(|record| [&[choices().end], &record[..]].concat()).collect();
    for (choice, line) in choices().flat_map(|choice| TOUR.lines().map(move |line| (choice, line))) {
        let mut sandbox = Sandbox::new(NOW);
        sandbox.put(KEY, stream(choice).expect("the choice is a stream"));
        step(&mut sandbox, &words(line.as_bytes()));
        let shipment = sandbox.take_shipments().into_iter().next().filter(|shipment| shipment.key == KEY);
        seeds.extend(shipment.map(|shipment| [&[choice], &shipment.record[..]].concat()));
    }
    seeds
}

/// Stretches of the tour, the largest numbers, and every keyword of every command.
pub fn commands() -> Vec<Vec<u8>> {
    let lines: Vec<_> = TOUR.lines().collect();
    let stretches = lines.chunks(4).map(|lines| lines.join("\n"));
    let extremes = stretches.clone().map(|script| {
        let script = script.replace("2-0", &Id::MAX.to_string());
        script.replace(" 9 ", &format!(" {} ", i64::MAX)).replace(" 5 ", &format!(" {} ", i64::MAX))
    });
    let keywords = COMMANDS.iter().map(|command| {
        format!("{} {}", command.name, command.syntax)
            .replace('|', " ")
            .replace(['[', ']', '<', '>', '.'], "")
    });
    let scripts = stretches.chain(extremes).chain(keywords);
    choices().cycle().zip(scripts).map(|(choice, script)| [&[choice], script.as_bytes()].concat()).collect()
}
