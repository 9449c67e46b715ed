//! Two databases of one server with the same key names: native streams in one, ours in the other.

use std::collections::BTreeSet;
use std::thread;

use rand::prelude::*;

use super::grammar::{KEYS, STRING_KEY, Words};
use super::oracle::{self, has_additions, has_word, is_redis_7_0};
use super::state::{Id, Stream, id_of};
use super::times::Timeline;
use crate::support::{Client, Command, Reply, Server};

/// How many entries and pending records are compared after each step. The end of a run compares them all.
const WINDOW: &[u8] = b"40";
const ALL: &[u8] = b"0";
const SHOWN_STEPS: usize = 25;

struct Side {
    prefix: &'static str,
    database: u8,
    resp3: bool,
    client: Client,
    subscriber: Client,
}

#[derive(Debug, PartialEq)]
struct Outcome {
    reply: Reply,
    aborts_watch: bool,
    /// Channel and event.
    events: Vec<(Reply, Reply)>,
}

fn connect(server: &Server, database: u8, resp3: bool) -> Client {
    let mut client = if resp3 { server.client().resp3() } else { server.client() };
    client.ok(format!("SELECT {database}"));
    client
}

impl Side {
    fn new(server: &Server, prefix: &'static str, database: u8, resp3: bool) -> Side {
        let mut client = connect(server, database, resp3);
        client.all_ok(["FLUSHDB", "CONFIG SET notify-keyspace-events KA"]);
        client.ok([b"SET", STRING_KEY, b"text"]);
        let mut subscriber = server.client();
        subscriber.ok(format!("PSUBSCRIBE __keyspace@{database}__:*"));
        Side { prefix, database, resp3, client, subscriber }
    }

    fn prefixed(&self, words: &Words) -> Words {
        [&[[self.prefix.as_bytes(), &words[0]].concat()], &words[1..]].concat()
    }

    fn call(&mut self, words: &[&[u8]]) -> Reply {
        self.client.call(self.prefixed(&words.arguments()))
    }

    fn run(&mut self, words: &Words) -> Outcome {
        let watch = [b"WATCH", KEYS[0], KEYS[1], STRING_KEY].arguments();
        let commands = [watch, self.prefixed(words), "MULTI".arguments(), "EXEC".arguments()];
        let mut replies = self.client.pipeline(commands);
        Outcome { aborts_watch: replies[3].is_nil(), reply: replies.swap_remove(1), events: self.events() }
    }

    fn events(&mut self) -> Vec<(Reply, Reply)> {
        self.subscriber.send("PING");
        let messages = std::iter::repeat_with(|| self.subscriber.read());
        let key = |channel: &Reply| Reply::Bulk(channel.bytes()["__keyspace@0__:".len()..].to_vec());
        messages.take_while(|next| next[0].bytes() != b"pong").map(|m| (key(&m[2]), m[3].clone())).collect()
    }

    fn full_info(&mut self, key: &[u8], count: &[u8]) -> Reply {
        self.call(&full_info_query(key, count))
    }

    fn pending_ids(&mut self, key: &[u8]) -> BTreeSet<Id> {
        Stream::from_info(&self.full_info(key, ALL)).pending.into_iter().collect()
    }
}

fn full_info_query<'a>(key: &'a [u8], count: &'a [u8]) -> [&'a [u8]; 6] {
    [b"INFO", b"STREAM", key, b"FULL", b"COUNT", count]
}

pub struct Twins {
    native: Side,
    ours: Side,
    streams: [Stream; 2],
    timeline: Timeline,
    seed: u64,
    history: Vec<String>,
}

impl Twins {
    pub fn new(server: &Server, seed: u64, resp3: bool) -> Twins {
        Twins::beside(server, Side::new(server, "XS.", 1, resp3), seed, resp3)
    }

    /// Our streams are on a second server, which is in drop-in mode and is sent the native names.
    pub fn with_drop_in(server: &Server, drop_in: &Server, seed: u64, resp3: bool) -> Twins {
        Twins::beside(server, Side::new(drop_in, "X", 1, resp3), seed, resp3)
    }

    fn beside(server: &Server, ours: Side, seed: u64, resp3: bool) -> Twins {
        if has_additions() {
            server.client().ok("CONFIG SET stream-idmp-maxsize 10000");
        }
        Twins {
            native: Side::new(server, "X", 0, resp3),
            ours,
            streams: Default::default(),
            timeline: Timeline::default(),
            seed,
            history: Vec::new(),
        }
    }

    pub fn streams(&self) -> &[Stream] {
        &self.streams
    }

    /// Runs a command on both sides, and compares its outcome and the state it leaves.
    pub fn step(&mut self, words: &Words) {
        if oracle::name(words) == "READGROUP" && has_word(words, "CLAIM") && has_additions() {
            self.order_ties_by_id();
        }
        self.timeline.begin_step();
        self.history.push(words.describe());
        let mut expected = self.native.run(&oracle::for_native(words, &self.streams));
        let mut got = self.ours.run(words);
        if !expected.reply.is_error() {
            self.finish_natively(words, &mut expected, &mut got);
        }
        self.compare(words, expected.reply, got.reply);
        assert_eq!(got.events, expected.events, "our events (left) differ");
        assert_eq!(got.aborts_watch, expected.aborts_watch, "our effect on WATCH (left) differs");
        self.compare_streams(WINDOW, |key| words.iter().any(|word| word == key));
    }

    /// Blocks `read` on both sides, runs `wakers`, and compares what the two readers get.
    pub fn wake(&mut self, server: &Server, read: &str, wakers: &[&str]) {
        let words = read.arguments();
        self.timeline.begin_step();
        let mut readers = [&self.native, &self.ours].map(|side| {
            let mut reader = connect(server, side.database, side.resp3);
            reader.block(side.prefixed(&words));
            reader
        });
        self.prepare(read, &[]);
        self.script(wakers);
        let [expected, got] = readers.each_mut().map(Client::read);
        self.compare(&words, expected, got);
    }

    pub fn script(&mut self, commands: &[&str]) {
        for words in commands.iter().map(Command::arguments) {
            if !oracle::is_wrong_on_this_host(&words, &self.streams) {
                self.step(&words);
            }
        }
    }

    /// Of entries delivered in one millisecond, `CLAIM` takes the lowest ID first here, and natively the one
    /// delivered first. Claiming them again in ID order, with no change of owner or time, makes the two agree.
    fn order_ties_by_id(&mut self) {
        let mut claims = Vec::new();
        for key in KEYS {
            let info = self.native.full_info(key, ALL);
            for group in if info.is_error() { &[] } else { info["groups"].items() } {
                let is_held = |record: &&Reply| record[2].int() > 0 || !record[1].bytes().is_empty();
                let mut records: Vec<_> = group["pending"].items().iter().filter(is_held).collect();
                records.sort_by_key(|record| record[2].int());
                for record in records.chunk_by(|a, b| a[2] == b[2]).filter(|tie| tie.len() > 1).flatten() {
                    let head = [b"CLAIM", key, group["name"].bytes(), record[1].bytes()].arguments();
                    let tail = format!("0 {} JUSTID TIME {}", record[0].text(), record[2].int());
                    claims.push([head, tail.arguments()].concat());
                }
            }
        }
        self.prepare("ties are put in ID order", &claims);
    }

    /// Does the work that a native command leaves out.
    fn finish_natively(&mut self, words: &Words, expected: &mut Outcome, got: &mut Outcome) {
        match &oracle::name(words)[..] {
            "ADD" | "TRIM" if has_word(words, "DELREF") => self.drop_dangling_records(&words[1]),
            "READGROUP" | "CLAIM" | "AUTOCLAIM" if is_redis_7_0() => {
                self.create_consumers(words);
                expected.events.extend(self.native.events());
                expected.events.sort();
                got.events.sort();
            }
            _ => {}
        }
    }

    /// Our `DELREF` trims also drop the records of deleted entries that they pass.
    fn drop_dangling_records(&mut self, key: &[u8]) {
        let kept = self.ours.pending_ids(key);
        for (ms, seq) in self.native.pending_ids(key).difference(&kept) {
            let id = format!("{ms}-{seq}");
            self.native.call(&[b"DELEX", key, b"DELREF", b"IDS", b"1", id.as_bytes()]).is("[:-1]");
        }
    }

    /// Redis 7.0 creates a consumer only when it has something to give it.
    fn create_consumers(&mut self, words: &Words) {
        let mut create = |key: &[u8], group: &[u8], consumer: &[u8]| {
            self.native.call(&[b"GROUP", b"CREATECONSUMER", key, group, consumer]).int();
        };
        if oracle::name(words) != "READGROUP" {
            return create(&words[1], &words[2], &words[3]);
        }
        let (mut at, mut names) = (1, 0);
        loop {
            match &words[at].to_ascii_uppercase()[..] {
                b"STREAMS" => break,
                b"GROUP" => (names, at) = (at + 1, at + 3),
                b"NOACK" => at += 1,
                _ => at += 2,
            }
        }
        let keys_and_ids = &words[at + 1..];
        for key in &keys_and_ids[..keys_and_ids.len() / 2] {
            create(key, &words[names], &words[names + 1]);
        }
    }

    fn compare(&mut self, words: &Words, mut expected: Reply, mut got: Reply) {
        oracle::correct(words, &mut expected, &mut |cursor| {
            let count = b"return #redis.call('XRANGE', KEYS[1], '(' .. ARGV[1], '+')";
            let is_largest = id_of(cursor) == (u64::MAX, u64::MAX);
            let query = [&b"EVAL"[..], count, b"1", &words[2], cursor.bytes()];
            if is_largest { 0 } else { self.native.client.ok(query).int() }
        });
        oracle::blur(words, &mut expected, &self.timeline);
        oracle::blur(words, &mut got, &self.timeline);
        if got != expected {
            let (got, expected) = (got.to_string(), expected.to_string());
            let same = got.chars().zip(expected.chars()).take_while(|(a, b)| a == b).count();
            let excerpt =
                |text: &str| text.chars().skip(same.saturating_sub(150)).take(300).collect::<String>();
            panic!("{}\n     got: {}\nexpected: {}", words.describe(), excerpt(&got), excerpt(&expected));
        }
    }

    fn compare_streams(&mut self, count: &[u8], is_wanted: impl Fn(&[u8]) -> bool) {
        for (index, key) in KEYS.into_iter().enumerate().filter(|(_, key)| is_wanted(key)) {
            let query = full_info_query(key, count);
            let (expected, got) = (self.native.call(&query), self.ours.call(&query));
            self.streams[index] = Stream::from_info(&expected);
            self.compare(&query.arguments(), expected, got);
        }
    }

    pub fn compare_everything(&mut self) {
        self.compare_streams(ALL, |_| true);
    }

    /// Sends stream commands whose replies are not under test.
    fn prepare(&mut self, description: &str, commands: &[Words]) {
        self.timeline.begin_step();
        self.history.push(description.to_owned());
        for side in [&mut self.native, &mut self.ours] {
            let commands: Vec<Words> = commands.iter().map(|words| side.prefixed(words)).collect();
            side.client.all_ok(commands);
            side.events();
        }
        self.compare_streams(WINDOW, |_| true);
    }

    pub fn delete(&mut self, key: &[u8]) {
        for side in [&mut self.native, &mut self.ours] {
            side.client.ok([b"DEL", key]);
        }
        self.prepare(&format!("{} is deleted", key.escape_ascii()), &[]);
    }

    /// Appends entries one millisecond apart, of the kinds that the column codecs tell apart.
    pub fn fill(&mut self, key: &[u8], first_ms: u64, count: u64, rng: &mut StdRng) {
        let entry = |ms: u64| {
            let (level, reading) =
                (["low", "high", "''"][rng.random_range(0..3)], rng.random_range(-999..999));
            let extra = if rng.random_bool(0.1) {
                format!("trace {:x}", rng.random::<u128>())
            } else {
                String::new()
            };
            let fields = format!(
                "{ms} level {level} reading {reading}.50 at 2026-01-01T00:00:{:02}Z {extra}",
                ms % 60
            );
            [vec![b"ADD".to_vec(), key.to_vec()], fields.arguments()].concat()
        };
        let entries: Vec<Words> = (first_ms..first_ms + count).map(entry).collect();
        self.prepare(&format!("{count} entries from {first_ms} in {}", key.escape_ascii()), &entries);
    }

    /// Sends our streams through the RDB format, which must change nothing.
    pub fn restore_ours(&mut self) {
        for key in KEYS {
            if let Reply::Bulk(payload) = self.ours.client.ok([b"DUMP", key]) {
                self.ours.client.ok([&b"RESTORE"[..], key, b"0", &payload, b"REPLACE"]);
            }
        }
        self.prepare("DUMP and RESTORE", &[]);
    }

    pub fn is_compressed(&mut self) -> bool {
        let info = self.ours.client.info("xs");
        info.number("xs_stored_bytes") * 2 < info.number("xs_raw_bytes")
    }
}

impl Drop for Twins {
    fn drop(&mut self) {
        if thread::panicking() {
            let shown = &self.history[self.history.len().saturating_sub(SHOWN_STEPS)..];
            eprintln!("--- the last steps of XS_SEED={} ---\n{}", self.seed, shown.join("\n"));
        }
    }
}
