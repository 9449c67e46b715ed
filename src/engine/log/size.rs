//! How large a log is: as its entries were sent, and in memory.

use super::block::Block;
use super::cache::EntryBuffer;
use super::ranks::Ranks;
use super::{Bookkeeping, Log, rewrite};
use crate::engine::base::memory::allocated;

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

    /// Walks from the oldest entry until it has passed both `goal.count` entries and `goal.bytes` bytes, but no more
    /// than `most` entries, and returns what it passed. Needs settled bytes.
    #[inline(never)]
    pub fn weigh_oldest(&self, goal: Load, most: u64) -> Load {
        let mut passed = Load::default();
        let is_done = |passed: Load| passed.count >= most || passed.covers(goal);
        for block in &self.blocks {
            let with_block = passed + Load { count: block.live.into(), bytes: block.bytes };
            if is_done(passed) {
                break;
            } else if is_done(with_block) {
                let (view, mut scratch) = (block.view(), EntryBuffer::default());
                for index in block.live_indexes() {
                    passed = passed + Load { count: 1, bytes: view.size(index, &mut scratch) };
                    if is_done(passed) {
                        return passed;
                    }
                }
            }
            passed = with_block;
        }
        passed
    }

    /// Makes [`Log::bytes`] cheap until a trim that does not measure.
    pub fn settle_bytes(&mut self) {
        let overcount = self.overcount();
        if let (Some(books), Some(block)) = (&mut self.books, self.blocks.front_mut()) {
            books.overcounted = false;
            block.bytes -= overcount;
            self.bytes -= overcount;
        }
    }

    fn overcount(&self) -> u64 {
        let Some(block) =
            self.blocks.front().filter(|_| self.books.as_ref().is_some_and(|books| books.overcounted))
        else {
            return 0;
        };
        block.bytes - block.measure(&block.view())
    }

    #[inline]
    pub fn footprint(&self) -> Footprint {
        let (mut stored, mut backlog) =
            self.books.as_ref().map_or((0, 0), |books| (books.sealed_bytes, books.sealed_raw_bytes));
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
        let books = self
            .books
            .as_ref()
            .map_or(0, |books| size_of::<Bookkeeping>() + books.ranks.get().map_or(0, Ranks::heap_size));
        self.footprint().stored_bytes as usize
            + allocated(self.blocks.capacity() * size_of::<Block>())
            + books
    }
}

impl Bookkeeping {
    pub(super) fn charge(&mut self, block: &Block) {
        let (stored, raw) = Self::weigh(block);
        self.sealed_bytes += stored;
        self.sealed_raw_bytes += raw;
    }

    pub(super) fn discharge(&mut self, block: &Block) {
        let (stored, raw) = Self::weigh(block);
        self.sealed_bytes -= stored;
        self.sealed_raw_bytes -= raw;
    }

    fn weigh(block: &Block) -> (usize, usize) {
        let stored = block.sealed().map_or(0, |_| block.stored_bytes());
        (stored, if block.packed().is_some() { 0 } else { stored })
    }
}
