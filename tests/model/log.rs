//! The log against a map, while its blocks are compressed and merged under it, and the work that its calls do.

use std::collections::BTreeMap;

use xstreams::engine::base::work::{self, Work};
use xstreams::engine::codec::Packer;
use xstreams::engine::entry::fields::{Fields, List};
use xstreams::engine::entry::filter::{Filter, Test};
use xstreams::engine::entry::id::Id;
use xstreams::engine::log::{Footprint, Job, Load, Log, Urgency};

use crate::deployment::{any_urgency, empty_cache};
use crate::dice::{Dice, for_seeds};

const NAME: &[u8] = b"\x01f";

struct Pair<'a> {
    dice: &'a Dice,
    log: Log,
    values: BTreeMap<Id, Vec<u8>>,
    jobs: Vec<Job>,
    packer: Packer,
}

#[test]
fn the_log_matches_a_map() {
    for_seeds(12, |dice| {
        let mut pair = Pair {
            dice,
            log: Log::default(),
            values: BTreeMap::new(),
            jobs: Vec::new(),
            packer: Packer::new(),
        };
        for _ in 0..300 {
            pair.change();
            assert_eq!(pair.log.check(), Ok(()));
            pair.compare_ends();
            pair.compare_around(pair.any_id());
            pair.compare_scan();
        }
        pair.compress_all();
        pair.compare_around(Id::MIN);
        pair.log.remove_oldest(pair.log.len(), false);
        assert_eq!(pair.log.footprint(), Footprint::default());
    });
}

fn push(log: &mut Log, id: Id, value: &[u8]) {
    let mut encoded = Vec::new();
    List::write(&mut encoded, [value]);
    log.push(id, Fields { names: List::new(1, NAME), values: List::new(1, &encoded) });
}

/// Every clause is tried on every entry, and the last decides.
fn prefix_filter(clauses: u64, prefix: &[u8]) -> Filter<'_> {
    let mut filter = Filter::default();
    (1..clauses).for_each(|_| filter.add_clause(b"f", Test::Prefix(b"")));
    filter.add_clause(b"f", Test::Prefix(prefix));
    filter
}

impl Pair<'_> {
    fn any_id(&self) -> Id {
        let id = self.dice.pick(self.values.keys().copied()).unwrap_or_default();
        self.dice.among([id, Id::new(id.ms, id.seq + 1), Id::new(id.ms.saturating_sub(3), 0)])
    }

    fn change(&mut self) {
        let (dice, len) = (self.dice, self.log.len());
        match dice.roll(0..=19) {
            0..=4 => self.push(dice.size(1200), dice.among([4, 30, 600])),
            5..=8 => {
                let mut ids = dice.some(self.values.keys().copied(), dice.among([3, 2000]));
                ids.push(self.any_id());
                let existing = ids.iter().filter(|id| self.values.remove(id).is_some()).count();
                assert_eq!(self.log.remove(&ids), existing as u64);
            }
            9 => {
                let newest: Vec<Id> =
                    (0..dice.size(700)).filter_map(|_| self.values.pop_last()).map(|it| it.0).collect();
                assert_eq!(self.log.remove(&newest), newest.len() as u64);
            }
            10..=11 => {
                let count = dice.size(900).min(len);
                self.log.remove_oldest(count, dice.one_in(2));
                (0..count).for_each(|_| _ = self.values.pop_first());
            }
            12..=15 => {
                self.jobs.extend(self.log.jobs(any_urgency(dice), !dice.one_in(5), dice.size(9) as usize))
            }
            16 => self.compare_weight(),
            _ => {
                for job in self.jobs.extract_if(.., |_| !dice.one_in(4)) {
                    self.log.install(job.run(&mut self.packer));
                }
            }
        }
    }

    /// The IDs follow the last live one, and so may repeat those of deleted entries.
    fn push(&mut self, count: u64, longest: u64) {
        let mut id = self.values.keys().next_back().copied().unwrap_or_default();
        for _ in 0..count {
            id = if self.dice.one_in(3) {
                Id::new(id.ms + self.dice.size(9), 0)
            } else {
                Id::new(id.ms, id.seq + 1)
            };
            let value = self
                .dice
                .roll(0..=999)
                .to_string()
                .repeat(self.dice.roll(0..=longest / 3) as usize)
                .into_bytes();
            push(&mut self.log, id, &value);
            self.values.insert(id, value);
        }
    }

    fn sizes(&self) -> impl Iterator<Item = u64> {
        self.values.values().map(|value| 1 + value.len() as u64)
    }

    fn compare_ends(&self) {
        let (log, mut ids) = (&self.log, self.values.keys().copied());
        assert_eq!((log.len(), log.bytes()), (ids.len() as u64, self.sizes().sum()));
        assert_eq!((log.first_id(), log.last_id()), (ids.clone().next(), ids.clone().next_back()));
        assert!(log.floor() <= log.first_id());
        if !log.is_empty() {
            let nth = self.dice.roll(1..=log.len());
            assert_eq!(Some(log.nth_id(nth)), ids.nth(nth as usize - 1));
            assert!(log.nth_ceiling(nth) >= log.nth_id(nth));
        }
    }

    fn compare_around(&self, id: Id) {
        let (log, through) = (&self.log, self.values.range(..=id).count() as u64);
        assert_eq!(
            (log.count_below(id), log.count_through(id)),
            (self.values.range(..id).count() as u64, through)
        );
        assert_eq!((log.starts_by(id), log.goes_past(id)), (through > 0, through < log.len()));
        let most = self.dice.among([1, 2, 900, u64::MAX]);
        assert_eq!(log.count_above(id, most), most.min(log.len() - through));
        assert_eq!(log.cursor().find(id), self.values.contains_key(&id));
        let (mut cursor, most) = (log.cursor(), if id == Id::MIN { usize::MAX } else { 700 });
        let mut at = cursor.seek(id);
        for (&id, value) in self.values.range(id..).take(most) {
            assert_eq!((at, cursor.fields().value(b"f")), (Some(id), Some(&value[..])));
            at = cursor.advance();
        }
        assert_eq!(at.as_ref(), self.values.range(id..).nth(most).map(|it| it.0));
        let backwards = std::iter::successors(cursor.seek_back(id), |_| cursor.retreat());
        assert!(backwards.take(most).eq(self.values.range(..=id).rev().take(most).map(|it| *it.0)));
    }

    /// The map has no blocks, so where a scan stops cannot depend on them.
    fn compare_scan(&self) {
        let dice = self.dice;
        let range = dice.among([Id::MIN, self.any_id()])..=dice.among([Id::MAX, Id::MAX, self.any_id()]);
        let (clauses, most) = (dice.among([1, 5, 20, 60, 256]), dice.among([1, 40, u64::MAX, u64::MAX]));
        let shares = u64::div_ceil(clauses, 4);
        let (mut examined, mut bytes, mut expected, mut next) = (0, 0, Vec::new(), None);
        for (&id, value) in self.values.range(range.start()..).take_while(|it| it.0 <= range.end()) {
            if examined * shares >= 10_000 || bytes * shares >= 1 << 20 || expected.len() as u64 == most {
                next = Some(id);
                break;
            }
            (examined, bytes) = (examined + 1, bytes + 1 + value.len() as u64);
            expected.extend(value.starts_with(b"7").then_some(id));
        }
        let mut found = Vec::new();
        assert_eq!(self.log.scan(range, &prefix_filter(clauses, b"7"), most, &mut found), next);
        assert_eq!(found, expected);
    }

    fn compare_weight(&mut self) {
        self.log.settle_bytes();
        assert_eq!(self.log.footprint().raw_bytes, self.sizes().sum::<u64>());
        let goal = Load { count: self.dice.roll(0..=900), bytes: self.dice.roll(0..=60_000) };
        let add = |passed: Load, bytes| {
            if passed.covers(goal) { passed } else { passed + Load { count: 1, bytes } }
        };
        assert_eq!(self.log.weigh_oldest(goal, u64::MAX), self.sizes().fold(Load::default(), add));
    }

    /// An idle log comes to rest, with nothing left to compress.
    fn compress_all(&mut self) {
        for _ in 0..20 {
            self.jobs.drain(..).for_each(|job| self.log.install(job.run(&mut self.packer)));
            self.jobs = self.log.jobs(Urgency::Visit, true, usize::MAX);
        }
        assert!(self.jobs.is_empty() && self.log.next_visit().is_none());
        assert_eq!(self.log.footprint().backlog_bytes, 0);
    }
}

const SMALL: usize = 20;
const LARGE: usize = 100_000;

fn nth(count: u64) -> Id {
    Id::new(count, 0)
}

/// A compressed log with values of these lengths, whose IDs count from 1.
fn cold_log(lengths: impl Iterator<Item = usize>) -> Log {
    let mut log = Log::default();
    for (count, length) in (1..).zip(lengths) {
        let mut value = vec![b'x'; length];
        value.splice(..8, format!("{count:08}").into_bytes());
        push(&mut log, nth(count), &value);
        if count % 64 == 0 {
            rewrite(&mut log);
        }
    }
    log
}

fn rewrite(log: &mut Log) {
    for job in log.jobs(Urgency::Hurry, true, usize::MAX) {
        log.install(job.run(&mut Packer::new()));
    }
}

/// With nothing cached.
fn work_of<T>(call: impl FnOnce() -> T) -> Work {
    empty_cache(usize::MAX);
    work::take();
    call();
    work::take()
}

#[test]
fn each_call_of_a_scan_does_bounded_work() {
    for (small, large) in [(15_000, 30), (60_000, 120)] {
        let run = |length, count| std::iter::repeat_n(length, count);
        let log = cold_log(run(SMALL, small).chain(run(LARGE, large)).chain(run(SMALL, small)));
        for clauses in [1, 4, 256] {
            let (filter, mut next) = (prefix_filter(clauses, b"none"), Some(Id::MIN));
            while let Some(start) = next {
                let work = work_of(|| next = log.scan(start..=Id::MAX, &filter, u64::MAX, &mut Vec::new()));
                // A large value counts twice: decoded, then tested.
                assert!(
                    work.items < 55_000 && work.bytes < 5 << 19,
                    "{clauses} clauses from {start}: {work:?}"
                );
            }
        }
    }
}

#[test]
fn a_scan_of_small_entries_weighs_none_of_them() {
    let log = cold_log(std::iter::repeat_n(SMALL, 30_000));
    let work = work_of(|| log.scan(nth(100)..=Id::MAX, &Filter::default(), u64::MAX, &mut Vec::new()));
    assert!((10_000..10_100).contains(&work.items), "{work:?}");
}

/// Each call that could walk the blocks. Its answers lie in the last fifth of the log.
fn far_queries(log: &Log, last: u64) -> [Work; 5] {
    let (count, bytes) = (log.len() * 9 / 10, log.bytes() * 9 / 10);
    [
        work_of(|| log.count_below(nth(last * 9 / 10))),
        work_of(|| log.count_above(nth(1), count)),
        work_of(|| log.nth_id(count)),
        work_of(|| log.nth_ceiling(count)),
        work_of(|| log.weigh_oldest(Load { count: 0, bytes }, u64::MAX)),
    ]
}

#[test]
fn ranks_take_a_few_steps_however_blocks_come_and_go() {
    for (length, per_block) in [(SMALL, 560), (LARGE, 1)] {
        for blocks in [100, 800] {
            let last = blocks * per_block;
            let mut log = cold_log(std::iter::repeat_n(length, last as usize));
            far_queries(&log, last);
            let steps = 4 * u64::from(blocks.ilog2());
            let assert_bounded = |log: &Log, after: &str| {
                assert_eq!(log.check(), Ok(()));
                let [ranks @ .., weighing] = far_queries(log, last);
                let is_bounded = ranks.iter().all(|work| work.items <= steps && work.bytes < 256 << 10)
                    && weighing.items <= steps + per_block
                    && weighing.bytes < 256 << 10;
                assert!(is_bounded, "{blocks} blocks of {length} B, after {after}: {ranks:?}, {weighing:?}");
            };
            let ids = |from: u64| (from..from + 4 * per_block).map(nth);

            let before = log.block_count();
            let work = work_of(|| log.remove(&Vec::from_iter(ids(last / 2))));
            assert!(log.block_count() < before && work.items <= 12 * per_block + 8 * steps, "{work:?}");
            assert_bounded(&log, "a drop");

            log.remove(&Vec::from_iter(ids(last / 3).filter(|id| id.ms % 8 > 0)));
            let before = log.block_count();
            rewrite(&mut log);
            assert!(log.block_count() < before || per_block == 1);
            assert_bounded(&log, "a merge");

            log.remove_oldest(4 * per_block, true);
            assert_bounded(&log, "a trim");

            log.remove(&Vec::from_iter(ids(last + 1 - 4 * per_block)));
            push(&mut log, nth(last), b"again");
            assert_bounded(&log, "the last blocks went");
        }
    }
}
