//! One side's turn at a workload. IDs are explicit, so both sides must give the same replies.

use std::collections::VecDeque;
use std::thread::sleep;

use rand::rngs::SmallRng;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};

use super::CLIFF;
use super::workload::{Limit, Order, Reading, Recovery, Workload};
use crate::case::Goal::Ratio;
use crate::data::{Fields, bytes_sent};
use crate::pipe::{Batch, Expect, Id};
use crate::run::{GOING_COLD, Run};

/// A phase makes about as many calls as stay within all of these.
const MOST_CALLS: usize = 10_000;
const MOST_ENTRIES: usize = 100_000;
const MOST_BYTES: usize = 30_000_000;
/// Added to both sides' figures, so that one too small to measure cannot look like a cliff.
const NOISE_NS: u64 = 500_000;
const NOISE_BYTES: f64 = 250_000.0;

/// The IDs that one group of one stream works on.
struct Share {
    stream: usize,
    group: usize,
    ids: Vec<Id>,
}

struct Turn<'a, 'b> {
    run: &'a mut Run<'b>,
    workload: Workload,
    rng: SmallRng,
    /// For each stream, the sizes of the entries that the limit has left, and their sum.
    kept: Vec<(VecDeque<usize>, usize)>,
    digests: Vec<(&'static str, u64)>,
}

/// Records a reading for each phase, and returns the digest of each phase's replies.
pub fn play(run: &mut Run, workload: &Workload) -> Vec<(&'static str, u64)> {
    let Workload { seed, data, streams, length, .. } = *workload;
    let before = run.starting_memory();
    run.start_digest();
    let (rng, kept) = (SmallRng::seed_from_u64(seed), vec![Default::default(); streams]);
    let mut turn = Turn { run, workload: *workload, rng, kept, digests: Vec::new() };
    let (entries, most) = (&mut data.entries(), length * 3 / 4);
    turn.set_up();
    turn.add(entries, 0..most);
    turn.end_phase("add", workload.idles_after_adding);
    turn.add(entries, most..length);
    turn.end_phase("add more", false);
    let busy = turn.run.stage.used_memory();
    turn.record_memory("memory while busy", busy - before);
    turn.read();
    turn.end_phase("read", false);
    let delivered = turn.deliver();
    turn.end_phase("deliver", workload.idles_after_delivering);
    turn.recover(&delivered);
    turn.end_phase("recover", false);
    turn.acknowledge(delivered);
    turn.end_phase("acknowledge", false);
    turn.delete();
    turn.end_phase("delete", false);
    turn.run.prepare((0..streams).map(|stream| format!("XRANGE s{stream} - +")), Expect::Success);
    turn.digests.push(("what is left", turn.run.start_digest()));
    let settled = turn.run.settled_memory();
    turn.record_memory("memory at rest", settled - before);
    turn.digests
}

impl Turn<'_, '_> {
    /// An idle gap is on the clock, since the module's timer works in it.
    fn end_phase(&mut self, name: &'static str, idles: bool) {
        if idles {
            self.run.time_all(|_| sleep(GOING_COLD));
        }
        let spent = std::mem::take(&mut self.run.cost).main_thread + NOISE_NS;
        self.run.record(name, spent as f64, "ns", Ratio(CLIFF));
        self.digests.push((name, self.run.start_digest()));
    }

    fn record_memory(&mut self, name: &'static str, grown: f64) {
        self.run.record(name, (grown.max(0.0) + NOISE_BYTES) / 1000.0, "KB", Ratio(CLIFF));
    }

    /// Of a stream's entry of this number, counting from 0.
    fn id(&self, number: usize) -> Id {
        let per_ms = self.workload.ids_per_ms;
        Id((1 + number / per_ms) as u64, (number % per_ms) as u64)
    }

    fn kept_length(&self, percent: usize) -> usize {
        (self.workload.length * percent / 100).max(1)
    }

    /// Entries differ in size, and each must fit by itself.
    fn kept_bytes(&self, percent: usize) -> usize {
        self.kept_length(percent).max(3) * self.workload.entry_bytes
    }

    fn calls(&self) -> usize {
        let Workload { count, entry_bytes, .. } = self.workload;
        let count = count.min(self.kept[0].0.len());
        (MOST_ENTRIES.min(MOST_BYTES / entry_bytes) / count).clamp(1, MOST_CALLS)
    }

    fn set_up(&mut self) {
        let Workload { streams, groups, policy, limit, .. } = self.workload;
        let policy = if self.run.ours { policy } else { "" };
        let create = |at| format!("XGROUP CREATE s{} g{} 0 MKSTREAM {policy}", at % streams, at / streams);
        self.run.prepare((0..streams * groups).map(create), Expect::Success);
        let settings = match limit {
            Limit::MaxBytes(percent) => format!("MAXBYTES {} ONFULL EVICT", self.kept_bytes(percent)),
            Limit::Unacked => "RETAIN UNACKED".to_owned(),
            _ => return,
        };
        if self.run.ours {
            self.run.prepare((0..streams).map(|at| format!("XS.CFGSET s{at} {settings}")), Expect::Success);
        }
    }

    /// The streams take turns.
    fn add(&mut self, entries: &mut impl Iterator<Item = Fields>, numbers: std::ops::Range<usize>) {
        let streams = self.workload.streams;
        let places = numbers.flat_map(|number| (0..streams).map(move |stream| (stream, number)));
        let add = |((stream, number), entry): (_, Fields)| {
            let trim = self.trim(stream, number, bytes_sent(&entry));
            (format!("XADD s{stream} {trim} {}", self.id(number)), entry)
        };
        let adds: Vec<_> = places.zip(entries).map(add).collect();
        self.run.play(&self.run.batch_with_entries(adds.into_iter()), true);
    }

    /// Notes a new entry, and returns the options with which this side keeps to the limit.
    fn trim(&mut self, stream: usize, number: usize, bytes: usize) -> String {
        let (most_entries, most_bytes) = match self.workload.limit {
            Limit::MaxLen(percent) | Limit::MinId(percent) => (self.kept_length(percent), usize::MAX),
            Limit::MaxBytes(percent) => (usize::MAX, self.kept_bytes(percent)),
            Limit::None | Limit::Unacked => (usize::MAX, usize::MAX),
        };
        let (sizes, total) = &mut self.kept[stream];
        sizes.push_back(bytes);
        *total += bytes;
        while sizes.len() > most_entries || *total > most_bytes {
            *total -= sizes.pop_front().expect("the excess is of entries");
        }
        let length = sizes.len();
        match self.workload.limit {
            Limit::MaxLen(_) => format!("MAXLEN {most_entries}"),
            Limit::MinId(_) => format!("MINID {}", self.id(number + 1 - length)),
            Limit::MaxBytes(_) if !self.run.ours => format!("MAXLEN {length}"),
            _ => String::new(),
        }
    }

    /// The readers start far apart and take turns. One that reaches an end of its stream starts again.
    fn read(&mut self) {
        let Workload { streams, length, readers, reading, count, .. } = self.workload;
        let starts: Vec<usize> = (0..readers).map(|_| self.rng.random_range(0..length)).collect();
        let mut reads = self.run.batch();
        for call in 0..self.calls() {
            let (reader, step) = (call % readers, call / readers);
            let stream = match reading {
                Reading::Forwards | Reading::Backwards => reader % streams,
                Reading::AtRandom | Reading::Newest => self.rng.random_range(0..streams),
            };
            let kept = self.kept[stream].0.len();
            let passed = match reading {
                Reading::Forwards | Reading::Backwards => (starts[reader] + step * count) % kept,
                Reading::AtRandom => self.rng.random_range(0..kept),
                Reading::Newest => 0,
            };
            let range = match reading {
                Reading::Forwards | Reading::AtRandom => {
                    format!("XRANGE s{stream} {} +", self.id(length - kept + passed))
                }
                Reading::Backwards | Reading::Newest => {
                    format!("XREVRANGE s{stream} {} -", self.id(length - 1 - passed))
                }
            };
            reads.push(&format!("{range} COUNT {count}"), Expect::Ids(count.min(kept - passed)));
        }
        self.run.play(&reads, true);
    }

    /// Every group of a stream is given the same entries, so that they can all finish with them.
    fn deliver(&mut self) -> Vec<Share> {
        let Workload { streams, length, count, groups, consumers, .. } = self.workload;
        let streams = streams.min(self.calls().div_ceil(groups));
        let group_at = |at| Share { stream: at % streams, group: at / streams, ids: Vec::new() };
        let mut all: Vec<_> = (0..streams * groups).map(group_at).collect();
        let mut reads = self.run.batch();
        for step in 0..self.calls().div_ceil(all.len()) {
            for Share { stream, group, ids } in &mut all {
                let unread = length - self.kept[*stream].0.len() + ids.len()..length;
                let expect = Expect::Ids(unread.len().min(count));
                ids.extend(unread.take(count).map(|number| self.id(number)));
                let consumer = step % consumers;
                reads.push(
                    &format!("XREADGROUP GROUP g{group} c{consumer} COUNT {count} STREAMS s{stream} >"),
                    expect,
                );
            }
        }
        self.run.play(&reads, true);
        all
    }

    fn recover(&mut self, delivered: &[Share]) {
        let Workload { count, consumers, recovery, .. } = self.workload;
        let mut calls = self.run.batch();
        for Share { stream, group, ids } in delivered.iter().cycle().take(self.calls()) {
            let place = self.rng.random_range(0..ids.len());
            let (id, run) = (ids[place], Id::join(&ids[place..ids.len().min(place + count)]));
            let (key, consumer) =
                (format!("s{stream} g{group}"), self.rng.random_range(0..ids.len()) / count % consumers);
            let command = match recovery {
                Recovery::History => {
                    format!("XREADGROUP GROUP g{group} c{consumer} COUNT {count} STREAMS s{stream} {id}")
                }
                Recovery::Claim => format!("XCLAIM {key} c{consumer} 0 {run}"),
                Recovery::AutoClaim => format!("XAUTOCLAIM {key} c{consumer} 0 {id} COUNT {count}"),
                Recovery::ListOwn => format!("XPENDING {key} - + {count} c{consumer}"),
                Recovery::ListIdle => format!("XPENDING {key} IDLE 0 {id} + {count}"),
            };
            calls.push(&command, Expect::Success);
        }
        self.run.play(&calls, true);
    }

    fn arrange(&mut self, ids: &mut [Id]) {
        match self.workload.order {
            Order::Oldest => {}
            Order::Newest => ids.reverse(),
            Order::Shuffled => ids.shuffle(&mut self.rng),
        }
    }

    /// Plays the lists' commands in rotation, as workers on all of them would send them.
    fn take_turns(&mut self, lists: &[Share], push: impl Fn(&mut Batch, &Share, &[Id])) {
        let (mut batch, count) = (self.run.batch(), self.workload.count);
        let longest = lists.iter().map(|list| list.ids.len()).max().unwrap_or(0);
        for step in 0..longest.div_ceil(count) {
            for list in lists {
                list.ids.chunks(count).nth(step).into_iter().for_each(|ids| push(&mut batch, list, ids));
            }
        }
        self.run.play(&batch, true);
    }

    /// The same entries are stuck in every group of a stream, and all groups take them in the same order.
    fn acknowledge(&mut self, mut delivered: Vec<Share>) {
        let Workload { groups, stuck, limit, .. } = self.workload;
        let streams = delivered.len() / groups;
        for list in &mut delivered[..streams] {
            list.ids.retain(|_| !self.rng.random_ratio(stuck, 100));
            self.arrange(&mut list.ids);
        }
        for at in streams..delivered.len() {
            delivered[at].ids = delivered[at % streams].ids.clone();
        }
        let deletes = limit == Limit::Unacked && !self.run.ours;
        self.take_turns(&delivered, |batch, Share { stream, group, .. }, ids| {
            batch.push(&format!("XACK s{stream} g{group} {}", Id::join(ids)), Expect::Sum(ids.len()));
            if deletes && *group == groups - 1 {
                batch.push(&format!("XDEL s{stream} {}", Id::join(ids)), Expect::Sum(ids.len()));
            }
        });
    }

    /// Up to half of each stream.
    fn delete(&mut self) {
        let Workload { streams, length, count, .. } = self.workload;
        let most = (self.calls() * count).div_ceil(streams);
        let doomed = |stream: usize| {
            let kept = self.kept[stream].0.len();
            let mut ids: Vec<Id> = (length - kept..length).map(|number| self.id(number)).collect();
            self.arrange(&mut ids);
            ids.truncate(most.min(kept / 2));
            Share { stream, group: 0, ids }
        };
        let lists: Vec<_> = (0..streams).map(doomed).collect();
        self.take_turns(&lists, |batch, list, ids| {
            batch.push(&format!("XDEL s{} {}", list.stream, Id::join(ids)), Expect::Success);
        });
    }
}
