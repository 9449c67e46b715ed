//! Everything that can happen to a stream while the compressor's thread holds its blocks.

use std::collections::{BTreeMap, BTreeSet};

use rand::Rng;
use rand::rngs::StdRng;

use crate::load::{append, backlog, create, read_all, wait_for_compression};
use crate::support::{Client, Server, wait_until};
use crate::{scaled, seeded};

const KEYS: [&str; 6] = ["a", "b", "c", "d", "e", "f"];
const ENTRIES_PER_FILL: u64 = 12_000;

/// What one stream should hold.
#[derive(Clone, Default)]
struct Expected {
    numbers: BTreeSet<u64>,
    last: u64,
}

struct Race {
    server: Server,
    client: Client,
    streams: BTreeMap<&'static str, Expected>,
    rng: StdRng,
}

impl Race {
    /// Runs `finish` several times, each time amid changes to streams that are being compressed.
    fn run(series: u64, flags: &str, finish: impl Fn(&mut Race)) {
        let server = Server::with(&format!("--hz 100 {flags}"));
        let mut race =
            Race { client: server.client(), server, streams: BTreeMap::new(), rng: seeded(series) };
        for _ in 0..scaled(1, 10) {
            KEYS.iter().for_each(|key| race.append(key, ENTRIES_PER_FILL));
            let waiting = backlog(&mut race.client);
            wait_until("the compressor is at work", || backlog(&mut race.client) < waiting.max(1));
            race.churn(15);
            finish(&mut race);
            race.check();
        }
    }

    fn append(&mut self, key: &'static str, count: u64) {
        let stream = self.streams.entry(key).or_insert_with(|| {
            create(&mut self.client, key, 0);
            Expected::default()
        });
        let numbers = stream.last + 1..stream.last + 1 + count;
        append(&mut self.client, key, numbers.clone());
        stream.numbers.extend(numbers);
        stream.last += count;
    }

    fn churn(&mut self, changes: usize) {
        for _ in 0..changes {
            let [key, other] = [(); 2].map(|()| KEYS[self.rng.random_range(0..KEYS.len())]);
            match (self.rng.random_range(0..20), self.streams.get(key).cloned()) {
                (0..4, _) | (_, None) => self.append(key, 1500),
                (4, _) => {
                    self.client.check([if self.rng.random() { "UNLINK" } else { "DEL" }, key], ":1");
                    self.streams.remove(key);
                }
                (5..7, Some(stream)) if key != other => {
                    self.client.check(["COPY", key, other, "REPLACE"], ":1");
                    self.streams.insert(other, stream);
                }
                (7, Some(stream)) => {
                    self.client.ok(["RENAME", key, other]);
                    self.streams.remove(key);
                    self.streams.insert(other, stream);
                }
                (8, _) => {
                    let payload = self.client.ok(["DUMP", key]);
                    self.client.ok([b"RESTORE", key.as_bytes(), b"0", payload.bytes(), b"REPLACE"]);
                }
                (9..12, _) => self.trim(key),
                _ => self.delete(key),
            }
        }
    }

    fn trim(&mut self, key: &'static str) {
        let stream = self.streams.entry(key).or_default();
        let floor = stream.numbers.first().unwrap_or(&0) + self.rng.random_range(0..3000);
        let kept = stream.numbers.split_off(&floor);
        self.client.check(format!("XS.TRIM {key} MINID {floor}"), &format!(":{}", stream.numbers.len()));
        stream.numbers = kept;
    }

    /// Thins out a few neighbouring blocks, or empties them, so that they are rewritten and merged.
    fn delete(&mut self, key: &'static str) {
        let stream = self.streams.entry(key).or_default();
        let (first, share) =
            (self.rng.random_range(0..=stream.last), [0.01, 0.6, 0.95, 1.0][self.rng.random_range(0..4)]);
        let numbers: Vec<u64> =
            (first..first + 2000).filter(|&number| number == first || self.rng.random_bool(share)).collect();
        let deleted = numbers.iter().filter(|number| stream.numbers.remove(number)).count();
        let command = ["XS.DEL".into(), key.into()].into_iter().chain(numbers.iter().map(u64::to_string));
        self.client.check(command.collect::<Vec<String>>(), &format!(":{deleted}"));
    }

    fn check(&mut self) {
        wait_for_compression(&mut self.client);
        for key in KEYS {
            let mut found = BTreeSet::new();
            read_all(&mut self.client, key, |number| _ = found.insert(number));
            assert!(
                found == self.streams.get(key).cloned().unwrap_or_default().numbers,
                "{key} holds other entries"
            );
        }
        let entries: usize = self.streams.values().map(|stream| stream.numbers.len()).sum();
        wait_until("only live streams are counted", || {
            self.client.info("xs").number("xs_entries") == entries as i64
        });
    }

    fn restart(&mut self) {
        self.server.restart();
        self.client = self.server.client();
    }
}

#[test]
fn trims_deletes_and_copies() {
    Race::run(1, "", |race| race.churn(scaled(100, 400)));
}

#[test]
fn a_copy_is_compressed_without_the_jobs_of_its_source() {
    let server = Server::start();
    let mut client = server.client();
    // The thread takes a stream's blocks 64 at a time, so some are with it for as long as the backlog falls.
    create(&mut client, "source", 200_000);
    let waiting = backlog(&mut client);
    wait_until("the compressor is at work", || backlog(&mut client) < waiting.max(1));
    client.ok("COPY source copy");
    wait_for_compression(&mut client);
    assert_eq!(client.ok("DEBUG DIGEST-VALUE copy"), client.ok("DEBUG DIGEST-VALUE source"));
}

/// A writer that outruns the thread has its blocks taken as soon as they are sealed.
#[test]
fn changes_under_a_large_backlog() {
    Race::run(2, "", |race| {
        let value = "0123456789abcdef".repeat(4096);
        race.client.ok("CONFIG SET xs.compression no");
        race.client.all_ok((0..640).map(|_| ["XS.ADD", "ballast", "*", "v", &value]));
        race.client.ok("CONFIG SET xs.compression yes");
        race.churn(60);
        race.client.ok("UNLINK ballast");
    });
}

#[test]
fn flushing_in_the_background() {
    Race::run(3, "", |race| {
        race.client.ok("FLUSHALL ASYNC");
        race.streams.clear();
        race.churn(30);
    });
}

#[test]
fn a_fork_saves_the_streams_as_they_were() {
    Race::run(4, "", |race| {
        race.client.ok("BGSAVE");
        let saved = race.streams.clone();
        race.churn(30);
        wait_until("the save ends", || race.client.info("persistence").number("rdb_bgsave_in_progress") == 0);
        race.restart();
        race.streams = saved;
    });
}

#[test]
fn shutting_down_after_a_rewrite() {
    Race::run(5, "--appendonly yes --aof-use-rdb-preamble no --auto-aof-rewrite-percentage 0", |race| {
        race.client.rewrite_aof();
        race.churn(15);
        race.restart();
    });
}

#[test]
fn defragmentation() {
    let flags = "--active-defrag-ignore-bytes 1 --active-defrag-threshold-lower 0 --active-defrag-cycle-min 25 \
                 --active-defrag-cycle-max 25 --active-defrag-max-scan-fields 10";
    Race::run(6, flags, |race| {
        // Only servers built with their own jemalloc have it.
        let is_on = !race.client.call("CONFIG SET activedefrag yes").matches("-ERR CONFIG SET failed...");
        race.churn(60);
        wait_until("the server has offered to move memory", || {
            let stats = race.client.info("stats");
            !is_on || stats.number("active_defrag_key_hits") + stats.number("active_defrag_key_misses") > 0
        });
    });
}
