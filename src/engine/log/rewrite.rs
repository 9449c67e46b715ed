//! Compressing, merging and rewriting blocks, in three steps so that the slow one can run on another thread:
//! [`Log::jobs`], [`Job::run`], [`Log::install`]. The log may change freely in between.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use super::Log;
use super::block::{Block, CHECKED, Data, Sealed, View};
use crate::engine::codec::{self, Packed, Packer, Unpacked};
use crate::engine::entry::id::Id;
use crate::engine::entry::rows::Rows;

/// A smaller tail gains less from compression than a sealed block's bookkeeping costs.
const SMALLEST_SEALED_BYTES: u32 = 512;
/// A block absorbs an earlier one up to this many times its size. That bounds how often a slow stream's entries
/// are compressed again.
const MERGE_RATIO: usize = 4;

pub(super) fn is_worth_sealing(tail: &Block) -> bool {
    tail.row_bytes >= SMALLEST_SEALED_BYTES
}

/// A short capped stream would otherwise carry a whole block of deleted entries.
#[inline]
pub(super) fn is_wasteful_tail(block: &Block) -> bool {
    block.len >= 32 && block.live <= block.len / 4 && block.sealed().is_none()
}

/// The blocks that want attention, by their last ID. They wait one full visit first, in case they are about to go.
#[derive(Clone, Debug, Default)]
pub(super) struct Chores {
    young: BTreeSet<Id>,
    ripe: BTreeSet<Id>,
    /// The tail's last ID at the previous visit.
    tail_seen: Id,
    /// Some blocks were passed over while compression was off.
    left_raw: bool,
}

impl Chores {
    pub fn note(&mut self, last: Id) {
        self.young.insert(last);
    }

    pub fn forget(&mut self, last: Id) {
        self.young.remove(&last);
        self.ripe.remove(&last);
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
    parts: Vec<Block>,
    compress: bool,
}

/// A finished [`Job`].
pub struct Rewritten {
    parts: Vec<Block>,
    block: Block,
}

impl Job {
    pub fn run(self, packer: &mut Packer) -> Rewritten {
        let mut block = match &self.parts[..] {
            [only] if only.live == only.len && only.packed().is_none() => only.clone(),
            parts => {
                let open = |packed: &Arc<Packed>| {
                    View::Columns(Rc::new(Unpacked::open(packed.clone()).expect(CHECKED)))
                };
                let parts = parts.iter().map(|part| (part.view_with(open), part));
                Block::gather(parts).expect("a block has a live entry")
            }
        };
        block.seal();
        if let (true, Some(Sealed::Raw(rows))) = (self.compress, block.sealed()) {
            let packed = Arc::new(packer.pack(rows));
            assert!(returns_whole(&packed, rows), "a compressed block differs from its entries");
            block.data = Data::Sealed(Sealed::Packed(packed));
        }
        Rewritten { parts: self.parts, block }
    }
}

/// The rows are the only copy of someone's data, so they are given up only for a block seen to hold the same.
fn returns_whole(packed: &Arc<Packed>, rows: &Rows) -> bool {
    let mut scratch = Vec::new();
    Unpacked::open(packed.clone()).is_ok_and(|columns| {
        columns.len() == rows.len()
            && (0..rows.len()).all(|index| {
                columns.id(index) == rows.id(index)
                    && columns.fields(index, &mut scratch) == Ok(rows.fields(index))
            })
    })
}

impl Log {
    /// Whether a visit, now or later, may find work.
    #[inline]
    pub fn wants_visit(&self) -> bool {
        self.tail().is_some_and(is_worth_sealing)
            || self
                .books
                .as_ref()
                .is_some_and(|books| !books.chores.young.is_empty() || !books.chores.ripe.is_empty())
    }

    /// Whether blocks were passed over while compression was off.
    pub fn has_raw_left(&self) -> bool {
        self.books.as_ref().is_some_and(|books| books.chores.left_raw)
    }

    /// For a copy of a log, which will not get the results of the jobs that were under way.
    pub fn recall_jobs(&mut self) {
        let Some(books) = &mut self.books else { return };
        let has_work =
            |block: &&Block| block.sealed().is_some() && (block.packed().is_none() || block.is_sparse());
        self.blocks.iter().filter(has_work).for_each(|block| books.chores.note(block.last));
    }

    /// Plans up to `most` jobs, which do not overlap.
    pub fn jobs(&mut self, urgency: Urgency, compress: bool, most: usize) -> Vec<Job> {
        if self.blocks.is_empty() {
            return Vec::new();
        }
        if urgency == Urgency::Visit {
            self.seal_idle_tail();
        }
        let chores = &mut self.books.get_or_insert_default().chores;
        if compress && std::mem::take(&mut chores.left_raw) {
            let raw = self.blocks.iter().filter(|block| matches!(block.sealed(), Some(Sealed::Raw(_))));
            chores.ripe.extend(raw.map(|block| block.last));
        }
        if urgency == Urgency::Hurry {
            chores.ripe.extend(std::mem::take(&mut chores.young));
        }
        let (mut jobs, mut free_from) = (Vec::new(), 0);
        while jobs.len() < most
            && let Some(last) = self.books().chores.ripe.pop_first()
        {
            if let Some(at) = self.block_reaching(last).filter(|&at| at >= free_from) {
                jobs.extend(self.job_around(at, &mut free_from, compress));
            }
        }
        if urgency == Urgency::Visit {
            let chores = &mut self.books().chores;
            chores.ripe.extend(std::mem::take(&mut chores.young));
        }
        jobs
    }

    fn seal_idle_tail(&mut self) {
        let Some(last) = self.tail().filter(|tail| is_worth_sealing(tail)).map(|tail| tail.last) else {
            return;
        };
        if std::mem::replace(&mut self.books().chores.tail_seen, last) == last {
            self.seal_tail();
            let chores = &mut self.books().chores;
            chores.forget(last);
            chores.ripe.insert(last);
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
        let end = at + 1 + self.blocks.range(at + 1..).take_while(|later| absorbs(later)).count();
        let start =
            at - self.blocks.range(*free_from..at).rev().take_while(|earlier| absorbs(earlier)).count();
        let parts: Vec<Block> = self.blocks.range(start..end).cloned().collect();
        let is_raw = parts.iter().all(|part| part.packed().is_none());
        let has_work = parts.len() > 1 || block.is_sparse() || (is_raw && compress);
        self.books().chores.left_raw |= is_raw && !compress;
        has_work.then(|| {
            *free_from = end;
            Job { parts, compress: compress || !is_raw }
        })
    }

    /// Puts a job's result in place of its parts, less the entries deleted since it was planned.
    pub fn install(&mut self, Rewritten { parts, mut block }: Rewritten) {
        let Some(start) = self.block_reaching(parts[0].first) else { return };
        if start == 0 {
            // A snapshot's reader measures the first block only if it has deleted entries, and the new one may have none.
            self.settle_bytes();
        }
        let (mut end, mut index) = (start, 0);
        block.bytes = 0;
        for part in &parts {
            let is_part = |current: &&Block| {
                current.sealed().zip(part.sealed()).is_some_and(|(one, other)| one.is(other))
            };
            let current = self.blocks.get(end).filter(is_part);
            if current.is_none_or(|current| current.live != part.live) {
                for (offset, old_index) in part.live_indexes().enumerate() {
                    if current.is_none_or(|current| current.dead.is_dead(old_index)) {
                        block.kill(index + offset);
                    }
                }
            }
            index += usize::from(part.live);
            block.bytes += current.map_or(0, |current| current.bytes);
            end += usize::from(current.is_some());
        }
        let was_rewritten_meanwhile =
            self.blocks.get(end).is_some_and(|next| next.first <= parts[parts.len() - 1].last);
        if end == start || was_rewritten_meanwhile {
            return parts.iter().for_each(|part| self.books().chores.note(part.last));
        }
        let books = self.books.get_or_insert_default();
        for old in self.blocks.range(start..end) {
            books.discharge(old);
            books.chores.forget(old.last);
        }
        books.charge(&block);
        // Compression may have been switched on since the job was planned.
        books.chores.left_raw |= block.packed().is_none();
        if block.is_sparse() {
            books.chores.note(block.last);
        }
        self.blocks[start] = block;
        if end > start + 1 {
            books.ranks.take();
            self.blocks.drain(start + 1..end);
            self.release_spare_room();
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
        for (at, block) in self.blocks.iter_mut().enumerate().skip(from) {
            if let Data::Sealed(sealed) = &mut block.data {
                sealed.relocate(relocate);
            }
            if stop() {
                return Some(at + 1);
            }
        }
        None
    }
}
