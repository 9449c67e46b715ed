//! The log against a map, while its blocks are compressed and merged under it.

use std::collections::BTreeMap;

use xstreams::engine::codec::Packer;
use xstreams::engine::entry::fields::{Fields, List};
use xstreams::engine::entry::id::Id;
use xstreams::engine::log::{Footprint, Job, Load, Log, Urgency};

use crate::deployment::any_urgency;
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
            pair.compare_ends();
            pair.compare_around(pair.any_id());
        }
        pair.compress_all();
        pair.compare_around(Id::MIN);
        pair.log.remove_oldest(pair.log.len(), false);
        assert_eq!(pair.log.footprint(), Footprint::default());
    });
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
            let mut encoded = Vec::new();
            List::write(&mut encoded, [&value[..]]);
            self.log.push(id, Fields { names: List::new(1, NAME), values: List::new(1, &encoded) });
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
        assert!(self.jobs.is_empty() && !self.log.wants_visit());
        assert_eq!(self.log.footprint().backlog_bytes, 0);
    }
}
