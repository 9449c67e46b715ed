//! The add, read and acknowledge cycle, in all its variations.

use rand::seq::SliceRandom;

use crate::case::{Case, Goal};
use crate::data::{Data, Fields, seeded, words};
use crate::pipe::{Batch, Expect, Id};
use crate::run::Run;

/// In a whole cycle, workers catch up after this many entries.
pub const WINDOW: usize = 10_000;

/// The part of the cycle that is on the clock.
#[derive(Clone, Copy, PartialEq)]
pub enum Timed {
    Add,
    Read,
    Ack,
    ReadAndAck,
    Cycle,
}

#[derive(Clone, Copy)]
pub struct Load {
    pub data: Data,
    /// Entries in each read and acknowledgement, and in each of the module's appends if `madd` is set.
    pub count: usize,
    pub madd: bool,
    pub streams: usize,
    pub groups: usize,
    pub shuffled: bool,
    pub resp3: bool,
    pub lua: bool,
    /// Options of every append, and how many entries each stream gets beforehand.
    pub trim: (&'static str, usize),
    /// Group policy and stream settings, on our side only.
    pub policy: &'static str,
    pub settings: &'static str,
}

pub const SINGLY: Load = Load {
    data: Data::Small,
    count: 1,
    madd: false,
    streams: 1,
    groups: 1,
    shuffled: false,
    resp3: false,
    lua: false,
    trim: ("", 0),
    policy: "",
    settings: "",
};
pub const BATCHED: Load = Load { count: 100, madd: true, ..SINGLY };
pub const LEASED: Load = Load { policy: "LEASE 30000 BACKOFF 1000 60000 MAXDELIVER 5", ..BATCHED };
pub const WORK_QUEUE: Load = Load { settings: "RETAIN UNACKED", ..LEASED };

impl Load {
    pub fn case(self, name: impl Into<String>, timed: Timed, size: usize, goal: Goal) -> Case {
        Case::cpu(name, size, goal, move |run, size| self.play(run, timed, size))
    }

    /// Returns the number of entries added or, if they are read, delivered.
    pub fn play(mut self, run: &mut Run, timed: Timed, size: usize) -> usize {
        if timed == Timed::Add {
            self.groups = 0;
        }
        self.set_up(run);
        let window = if matches!(timed, Timed::Cycle | Timed::ReadAndAck) { WINDOW } else { size };
        let mut entries = self.data.entries();
        for start in (0..size).step_by(window) {
            let length = window.min(size - start);
            let adds = self.adds(run, &mut entries, length);
            run.play(&adds, matches!(timed, Timed::Add | Timed::Cycle));
            (0..self.groups).for_each(|group| self.consume(run, timed, group, length));
        }
        size * self.groups.max(1)
    }

    pub fn set_up(&self, run: &mut Run) {
        if self.resp3 {
            run.ok("HELLO 3");
        }
        let policy = if run.ours { self.policy } else { "" };
        let groups = (0..self.groups).flat_map(|group| (0..self.streams).map(move |stream| (group, stream)));
        let create = |(group, stream)| format!("XGROUP CREATE s{stream} g{group} 0 MKSTREAM {policy}");
        run.prepare(groups.map(create), Expect::Success);
        if run.ours && !self.settings.is_empty() {
            let configure = |stream| format!("XS.CFGSET s{stream} MKSTREAM {}", self.settings);
            run.prepare((0..self.streams).map(configure), Expect::Success);
        }
        let earlier = self.adds(run, &mut self.data.entries(), self.trim.1 * self.streams);
        run.play(&earlier, false);
        if self.lua {
            let hash = run.ask("SCRIPT LOAD 'return redis.call(unpack(ARGV))'").text();
            run.lead = vec!["EVALSHA".into(), hash, "0".into()];
        }
    }

    /// Each stream in turn gets `count` entries, until there are `length` in all.
    pub fn adds(&self, run: &Run, entries: &mut impl Iterator<Item = Fields>, length: usize) -> Batch {
        let mut batch = run.batch();
        for call in 0..length / self.count {
            let target = format!("s{} {}", call % self.streams, self.trim.0);
            let entries: Vec<_> = entries.take(self.count).collect();
            if self.madd && run.renames {
                let names = entries[0].iter().map(|(name, _)| &name[..]);
                let values = entries.iter().flatten().map(|(_, value)| &value[..]);
                let tail: Vec<_> = names.chain([&b"VALUES"[..]]).chain(values).collect();
                batch.push_with(
                    &format!("XS.MADD {target} FIELDS {}", entries[0].len()),
                    &tail,
                    Expect::Ids(2),
                );
            } else {
                let command = format!("XADD {target} *");
                entries.iter().for_each(|entry| batch.push_with(&command, &words(entry), Expect::Ids(1)));
            }
        }
        batch
    }

    /// Reads what [`Load::adds`] added and, unless only the reads matter, acknowledges it.
    pub fn consume(&self, run: &mut Run, timed: Timed, group: usize, length: usize) {
        let Load { count, streams, .. } = *self;
        let read = |call| format!("XREADGROUP GROUP g{group} c COUNT {count} STREAMS s{} >", call % streams);
        let reads = run.batch_of((0..length / count).map(read), Expect::Ids(count));
        let mut ids = run.play(&reads, timed != Timed::Ack);
        if timed == Timed::Read {
            return;
        }
        if self.shuffled {
            ids.shuffle(&mut seeded());
        }
        let ack = |(call, ids)| format!("XACK s{} g{group} {}", call % streams, Id::join(ids));
        run.time(ids.chunks(count).enumerate().map(ack), Expect::Sum(count));
    }
}
