//! How large a log is: as its entries were sent, and in memory.

use std::sync::{Arc, Weak};

use super::block::Block;
use super::cache::EntryBuffer;
use super::ranks::{Ranks, Totals};
use super::tail::Visit;
use super::{Derived, Log};
use crate::engine::codec::Packed;

const SIZES_AHEAD: usize = 64;

/// The sizes of a few compressed entries that are about to be trimmed. Under `MAXBYTES` each append asks for one, and
/// the cache cannot keep a block open for each of thousands of streams.
#[derive(Clone, Debug)]
pub(super) struct NextSizes {
    block: Weak<Packed>,
    first_index: usize,
    sizes: [u32; SIZES_AHEAD],
}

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
            let mut sizes = self.sizes(block);
            while !is_done(passed)
                && let Some(bytes) = sizes.next()
            {
                passed = passed + Load { count: 1, bytes };
            }
        }
        passed
    }

    /// The sizes of a block's live entries, from the oldest on.
    pub(super) fn sizes<'a>(&'a self, block: &'a Block) -> impl Iterator<Item = u64> {
        block.live_indexes().map(move |index| match (block.packed(), &self.derived) {
            _ if block.len == 1 => block.bytes,
            (Some(packed), Some(derived)) => {
                let mut next = derived.next_sizes.borrow_mut();
                next.take_if(|next| {
                    next.block.as_ptr() != Arc::as_ptr(packed)
                        || index.wrapping_sub(next.first_index) >= SIZES_AHEAD
                });
                let next = next.get_or_insert_with(|| NextSizes::read(block, packed, index));
                next.sizes[index - next.first_index].into()
            }
            _ => block.view().size(index, &mut EntryBuffer::default()),
        })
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
            backlog += if self.tail_visit() == Some(Visit::Soon) { tail.stored_bytes() } else { 0 };
        }
        Footprint {
            entries: self.len,
            raw_bytes: self.bytes,
            stored_bytes: stored as u64,
            backlog_bytes: backlog as u64,
        }
    }

    pub fn heap_size(&self) -> usize {
        let derived = self.derived.as_deref().map_or(0, Derived::heap_size);
        self.footprint().stored_bytes as usize + self.blocks.heap_size() + derived
    }
}

impl NextSizes {
    fn read(block: &Block, packed: &Arc<Packed>, first_index: usize) -> Box<NextSizes> {
        let (view, mut buffer, mut sizes) = (block.view(), EntryBuffer::default(), [0; SIZES_AHEAD]);
        for (size, index) in sizes.iter_mut().zip(first_index..block.len.into()) {
            *size = view.size(index, &mut buffer) as u32;
        }
        Box::new(NextSizes { block: Arc::downgrade(packed), first_index, sizes })
    }
}

impl Derived {
    fn heap_size(&self) -> usize {
        size_of::<Derived>()
            + self.ranks.get().map_or(0, Ranks::heap_size)
            + self.next_sizes.borrow().as_deref().map_or(0, size_of_val)
            + self.sharing.as_ref().map_or(0, |sharing| sharing.heap_size())
    }

    pub(super) fn add_sealed(&mut self, block: &Block) {
        let (stored, raw) = Self::weigh(block);
        self.sealed_bytes += stored;
        self.sealed_raw_bytes += raw;
        for volume in block.volumes() {
            self.sealed_bytes += self.sharing.get_or_insert_default().hold(volume);
        }
    }

    pub(super) fn subtract_sealed(&mut self, block: &Block) {
        let (stored, raw) = Self::weigh(block);
        self.sealed_bytes -= stored;
        self.sealed_raw_bytes -= raw;
        for volume in block.volumes() {
            self.sealed_bytes -= self.sharing.get_or_insert_default().release(volume);
        }
    }

    fn weigh(block: &Block) -> (usize, usize) {
        let stored = block.sealed().map_or(0, |_| block.stored_bytes());
        (stored, if block.packed().is_some() { 0 } else { stored })
    }
}
