//! Compressing, merging and rewriting blocks, in three steps so that the slow one can run on another thread:
//! [`Log::jobs`], [`Job::run`], [`Log::install`]. The log may change freely in between.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use super::block::{Block, CHECKED, Data, Sealed, View};
use super::ranks::Totals;
use super::tail::Visit;
use super::{Derived, Log};
use crate::engine::base::work;
use crate::engine::codec::{self, History, Packed, Packer, Unpacked};
use crate::engine::entry::id::Id;

/// A block absorbs an earlier one up to this many times its size. That bounds how often a slow stream's entries
/// are compressed again.
const MERGE_RATIO: usize = 4;

/// The blocks that want attention, by their last ID. They wait one full visit first, in case they are about to go.
#[derive(Clone, Debug, Default)]
pub(super) struct RewriteQueue {
    waiting: BTreeSet<Id>,
    cold: BTreeSet<Id>,
    /// The tail's last ID at the previous visit.
    tail_seen: Id,
    /// Some blocks were passed over while compression was off.
    left_raw: bool,
}

impl RewriteQueue {
    pub fn note(&mut self, last: Id) {
        self.waiting.insert(last);
    }

    pub fn forget(&mut self, last: Id) {
        self.waiting.remove(&last);
        self.cold.remove(&last);
    }

    pub fn listed(&self) -> impl Iterator<Item = Id> {
        self.waiting.iter().chain(&self.cold).copied()
    }

    fn end_wait(&mut self) {
        work::count(self.waiting.len(), 0);
        self.cold.extend(std::mem::take(&mut self.waiting));
    }
}

/// How much a call to [`Log::jobs`] takes on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Urgency {
    /// A periodic visit: what was already waiting at the last one is now cold.
    Visit,
    /// More of what is already cold.
    Resume,
    /// Every sealed block, cold or not.
    Hurry,
}

/// Neighbouring blocks to be rewritten as one.
pub struct Job {
    sources: Vec<Block>,
    compress: bool,
    history: Option<Arc<History>>,
}

/// A finished [`Job`].
pub struct Rewritten {
    sources: Vec<Block>,
    block: Block,
}

impl Job {
    pub fn run(self, packer: &mut Packer) -> Rewritten {
        let mut block = match &self.sources[..] {
            [only] if only.live == only.len && only.packed().is_none() => only.clone(),
            sources => {
                let open = |packed: &Arc<Packed>| {
                    View::Columns(Rc::new(Unpacked::open(packed.clone()).expect(CHECKED)))
                };
                let sources = sources.iter().map(|source| (source.view_with(open), source));
                Block::gather(sources).expect("a block has a live entry")
            }
        };
        block.seal();
        if let (true, Some(Sealed::Raw(rows))) = (self.compress, block.sealed()) {
            block.data = Data::Sealed(Sealed::Packed(Arc::new(packer.pack(rows, self.history.as_deref()))));
        }
        Rewritten { sources: self.sources, block }
    }
}

impl Log {
    /// None if no visit would find work.
    pub fn next_visit(&self) -> Option<Visit> {
        let is_queued =
            |derived: &Derived| !derived.rewrites.waiting.is_empty() || !derived.rewrites.cold.is_empty();
        if self.derived.as_deref().is_some_and(is_queued) { Some(Visit::Soon) } else { self.tail_visit() }
    }

    /// Whether blocks were passed over while compression was off.
    pub fn has_raw_left(&self) -> bool {
        self.derived.as_ref().is_some_and(|derived| derived.rewrites.left_raw)
    }

    /// For a copy of a log, which will not get the results of the jobs that were under way.
    pub fn recall_jobs(&mut self) {
        let Some(derived) = &mut self.derived else { return };
        let has_work =
            |block: &&Block| block.sealed().is_some() && (block.packed().is_none() || block.is_sparse());
        work::count(self.blocks.len(), 0);
        self.blocks.iter().filter(has_work).for_each(|block| derived.rewrites.note(block.last));
    }

    /// Plans up to `most` jobs, which do not overlap.
    pub fn jobs(&mut self, urgency: Urgency, compress: bool, most: usize) -> Vec<Job> {
        if self.blocks.is_empty() {
            return Vec::new();
        }
        if urgency == Urgency::Visit {
            self.seal_idle_tail();
        }
        let rewrites = &mut self.derived.get_or_insert_default().rewrites;
        if compress && std::mem::take(&mut rewrites.left_raw) {
            work::count(self.blocks.len(), 0);
            let raw = self.blocks.iter().filter(|block| matches!(block.sealed(), Some(Sealed::Raw(_))));
            rewrites.cold.extend(raw.map(|block| block.last));
        }
        if urgency == Urgency::Hurry {
            rewrites.end_wait();
        }
        let (mut jobs, mut free_from) = (Vec::new(), 0);
        while jobs.len() < most
            && let Some(last) = self.derived().rewrites.cold.pop_first()
        {
            work::count(1, 0);
            if let Some(at) = self.block_reaching(last).filter(|&at| at >= free_from) {
                jobs.extend(self.job_around(at, &mut free_from, compress));
            }
        }
        if urgency == Urgency::Visit {
            self.derived().rewrites.end_wait();
        }
        jobs
    }

    fn seal_idle_tail(&mut self) {
        let Some(last) = self.tail().filter(|_| self.tail_visit().is_some()).map(|tail| tail.last) else {
            return;
        };
        if std::mem::replace(&mut self.derived().rewrites.tail_seen, last) == last {
            self.seal_tail();
            self.derived().has_gone_idle = true;
            let rewrites = &mut self.derived().rewrites;
            rewrites.forget(last);
            rewrites.cold.insert(last);
        }
    }

    /// The block at `at` with whichever neighbours, from `free_from` on, fit in one block with it.
    fn job_around(&mut self, at: usize, free_from: &mut usize, compress: bool) -> Option<Job> {
        let block = &self.blocks[at];
        block.sealed()?;
        let (mut entries, mut bytes) = (usize::from(block.live), block.live_row_bytes());
        let mut absorbs = |other: &Block| {
            let fits = other.sealed().is_some()
                && (other.is_sparse() || other.live_row_bytes() <= MERGE_RATIO * bytes)
                && !codec::is_full(entries + usize::from(other.live), bytes + other.live_row_bytes());
            if fits {
                (entries, bytes) = (entries + usize::from(other.live), bytes + other.live_row_bytes());
            }
            fits
        };
        let end = at + 1 + self.blocks_from(at + 1).take_while(|later| absorbs(later)).count();
        let start =
            at - self.blocks.range(*free_from..at).rev().take_while(|earlier| absorbs(earlier)).count();
        let sources: Vec<Block> = self.blocks.range(start..end).cloned().collect();
        work::count(sources.len(), 0);
        let is_raw = sources.iter().all(|source| source.packed().is_none());
        let has_work = sources.len() > 1 || block.is_sparse() || (is_raw && compress);
        self.derived().rewrites.left_raw |= is_raw && !compress;
        // A block that holds nearly the whole log has nothing to share with, unless it has pages to prime.
        let shares =
            codec::is_worth_sharing(entries, bytes) && (bytes >= 64 << 10 || self.len >= 2 * entries as u64);
        has_work.then(|| {
            *free_from = end;
            let history = shares.then(|| self.derived().sharing.get_or_insert_default().history.clone());
            Job { sources, compress: compress || !is_raw, history }
        })
    }

    /// Puts a job's result in place of its sources, less the entries deleted since it was planned.
    pub fn install(&mut self, Rewritten { sources, mut block }: Rewritten) {
        let Some(start) = self.block_reaching(sources[0].first) else { return };
        if start == 0 {
            // A snapshot's reader measures the first block only if it has deleted entries, and the new one may have none.
            self.settle_bytes();
        }
        let (mut end, mut index) = (start, 0);
        block.bytes = 0;
        for source in &sources {
            let is_source = |current: &&Block| {
                current.sealed().zip(source.sealed()).is_some_and(|(one, other)| one.is(other))
            };
            let current = self.blocks.get(end).filter(is_source);
            work::count(1, 0);
            if current.is_none_or(|current| current.live != source.live) {
                work::count(source.live.into(), 0);
                for (offset, old_index) in source.live_indexes().enumerate() {
                    if current.is_none_or(|current| current.dead.is_dead(old_index)) {
                        block.kill(index + offset);
                    }
                }
            }
            index += usize::from(source.live);
            block.bytes += current.map_or(0, |current| current.bytes);
            end += usize::from(current.is_some());
        }
        let was_rewritten_meanwhile =
            self.blocks.get(end).is_some_and(|next| next.first <= sources[sources.len() - 1].last);
        if end == start || was_rewritten_meanwhile {
            return sources.iter().for_each(|source| self.queue_again(source.last));
        }
        let derived = self.derived.get_or_insert_default();
        for old in self.blocks.range(start..end) {
            derived.subtract_sealed(old);
            derived.rewrites.forget(old.last);
        }
        derived.add_sealed(&block);
        // Compression may have been switched on since the job was planned.
        derived.rewrites.left_raw |= block.packed().is_none();
        if block.is_sparse() {
            derived.rewrites.note(block.last);
        }
        for at in (start + 1..end).rev() {
            self.recount(at, self.blocks[at].totals(), Totals::NONE);
        }
        self.recount(start, self.blocks[start].totals(), block.totals());
        self.blocks[start] = block;
        self.blocks.remove(start + 1..end);
    }

    /// Queues whichever sealed block has taken the place of the one that ended at `last`.
    fn queue_again(&mut self, last: Id) {
        let block = self.block_reaching(last).map(|at| &self.blocks[at]);
        if let Some(last) = block.filter(|block| block.sealed().is_some()).map(|block| block.last) {
            self.derived().rewrites.note(last);
        }
    }

    /// Moves the sealed blocks from the `from`-th on, one at a time, until `stop` says so.
    /// Returns where to go on.
    pub fn relocate(
        &mut self,
        from: usize,
        relocate: &mut dyn FnMut(Box<[u8]>) -> Box<[u8]>,
        stop: &mut dyn FnMut() -> bool,
    ) -> Option<usize> {
        for at in from..self.blocks.len() {
            work::count(1, 0);
            if let Data::Sealed(sealed) = &mut self.blocks[at].data {
                sealed.relocate(relocate);
            }
            if stop() {
                return Some(at + 1);
            }
        }
        None
    }
}
