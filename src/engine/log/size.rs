//! How large a log is: as its entries were sent, and in memory.

use super::block::Block;
use super::cache::EntryBuffer;
use super::ranks::{Ranks, Totals};
use super::{Derived, Log, rewrite};

/// A log's share of the module-wide figures.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Footprint {
    pub entries: u64,
    pub raw_bytes: u64,
    pub stored_bytes: u64,
    /// Stored bytes that compression has yet to reach.
    pub backlog_bytes: u64,
}

/// A number of entries, and the bytes of their names and values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Load {
    pub count: u64,
    pub bytes: u64,
}

impl Load {
    pub fn covers(self, other: Load) -> bool {
        self.count >= other.count && self.bytes >= other.bytes
    }
}

impl std::ops::Add for Load {
    type Output = Load;

    fn add(self, other: Load) -> Load {
        Load { count: self.count.saturating_add(other.count), bytes: self.bytes.saturating_add(other.bytes) }
    }
}

impl Log {
    /// Bytes of names and values, as sent.
    pub fn bytes(&self) -> u64 {
        self.bytes - self.overcount()
    }

    /// The fewest of the oldest entries that cover `goal`, but no more than `most`. Needs settled bytes.
    pub fn weigh_oldest(&self, goal: Load, most: u64) -> Load {
        let is_done = |passed: Load| passed.count >= most || passed.covers(goal);
        let load = |totals: Totals| Load { count: totals.entries, bytes: totals.bytes };
        let whole = self.longest_prefix(|prefix| !is_done(load(prefix)));
        let mut passed = load(whole);
        if let Some(block) = self.blocks.get(whole.blocks).filter(|_| !is_done(passed)) {
            let (view, mut buffer, mut indexes) =
                (block.view(), EntryBuffer::default(), block.live_indexes());
            while !is_done(passed)
                && let Some(index) = indexes.next()
            {
                passed = passed + Load { count: 1, bytes: view.size(index, &mut buffer) };
            }
        }
        passed
    }

    /// Makes [`Log::bytes`] cheap until a trim that does not measure.
    pub fn settle_bytes(&mut self) {
        if self.is_overcounted() {
            let (old, overcount) = (self.blocks[0].totals(), self.overcount());
            self.blocks[0].bytes -= overcount;
            self.recount(0, old, self.blocks[0].totals());
            self.derived().overcounted = false;
        }
    }

    pub(super) fn is_overcounted(&self) -> bool {
        self.derived.as_ref().is_some_and(|derived| derived.overcounted)
    }

    fn overcount(&self) -> u64 {
        let first = self.blocks.front().filter(|_| self.is_overcounted());
        first.map_or(0, |block| block.bytes - block.view().measure(block.live_indexes()))
    }

    pub fn footprint(&self) -> Footprint {
        let (mut stored, mut backlog) =
            self.derived.as_ref().map_or((0, 0), |derived| (derived.sealed_bytes, derived.sealed_raw_bytes));
        if let Some(tail) = self.tail() {
            stored += tail.stored_bytes();
            backlog += if rewrite::is_worth_sealing(tail) { tail.stored_bytes() } else { 0 };
        }
        Footprint {
            entries: self.len,
            raw_bytes: self.bytes,
            stored_bytes: stored as u64,
            backlog_bytes: backlog as u64,
        }
    }

    pub fn heap_size(&self) -> usize {
        let derived = self
            .derived
            .as_ref()
            .map_or(0, |derived| size_of::<Derived>() + derived.ranks.get().map_or(0, Ranks::heap_size));
        self.footprint().stored_bytes as usize + self.blocks.heap_size() + derived
    }
}

impl Derived {
    pub(super) fn add_sealed(&mut self, block: &Block) {
        let (stored, raw) = Self::weigh(block);
        self.sealed_bytes += stored;
        self.sealed_raw_bytes += raw;
    }

    pub(super) fn subtract_sealed(&mut self, block: &Block) {
        let (stored, raw) = Self::weigh(block);
        self.sealed_bytes -= stored;
        self.sealed_raw_bytes -= raw;
    }

    fn weigh(block: &Block) -> (usize, usize) {
        let stored = block.sealed().map_or(0, |_| block.stored_bytes());
        (stored, if block.packed().is_some() { 0 } else { stored })
    }
}
