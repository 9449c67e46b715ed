//! Running totals over a log's blocks, in O(log n): a Fenwick tree with a slot for each block.
//!
//! A block that goes leaves an empty slot behind. The tree counts blocks too, and so finds a block's slot.

use std::ops::{Add, Sub};

use crate::engine::base::work;

/// Some blocks, their live entries, and the sum of their `bytes`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    pub blocks: usize,
    pub entries: u64,
    pub bytes: u64,
}

impl Totals {
    pub const NONE: Totals = Totals { blocks: 0, entries: 0, bytes: 0 };
}

impl Add for Totals {
    type Output = Totals;

    fn add(self, Totals { blocks, entries, bytes }: Totals) -> Totals {
        Totals { blocks: self.blocks + blocks, entries: self.entries + entries, bytes: self.bytes + bytes }
    }
}

impl Sub for Totals {
    type Output = Totals;

    fn sub(self, Totals { blocks, entries, bytes }: Totals) -> Totals {
        Totals { blocks: self.blocks - blocks, entries: self.entries - entries, bytes: self.bytes - bytes }
    }
}

/// The last slot is never empty, so an append changes one sum and searches for nothing.
#[derive(Clone, Debug, Default)]
pub struct Ranks {
    sums: Vec<Totals>,
    blocks: usize,
}

impl Ranks {
    pub fn of(blocks: impl ExactSizeIterator<Item = Totals>) -> Ranks {
        let mut ranks = Ranks { sums: Vec::with_capacity(blocks.len()), blocks: 0 };
        blocks.for_each(|block| ranks.push(block));
        ranks
    }

    pub fn push(&mut self, block: Totals) {
        let slot = self.sums.len();
        let children = (0..slot.trailing_ones()).map(|level| self.sums[slot - (1 << level)]);
        work::count(1, 0);
        self.sums.push(children.fold(block, Totals::add));
        self.blocks += 1;
    }

    /// Takes note that the block at `at` went from `old` to `new`, which is nothing if it is gone.
    pub fn update(&mut self, at: usize, old: Totals, new: Totals) {
        let mut slot = if at + 1 == self.blocks { self.sums.len() - 1 } else { self.slot_of(at) };
        while let Some(sum) = self.sums.get_mut(slot) {
            work::count(1, 0);
            *sum = *sum - old + new;
            slot |= slot + 1;
        }
        self.blocks = self.blocks - old.blocks + new.blocks;
        if at == self.blocks {
            self.sums.truncate(at.checked_sub(1).map_or(0, |last| self.slot_of(last) + 1));
        }
    }

    /// Whether so many blocks have gone that they have paid for a new tree.
    pub fn is_mostly_empty(&self) -> bool {
        self.blocks * 2 < self.sums.len()
    }

    pub fn before(&self, at: usize) -> Totals {
        self.longest_prefix(|prefix| prefix.blocks <= at)
    }

    /// The most blocks from the front that fit. What fits must also fit without its last block.
    pub fn longest_prefix(&self, fits: impl Fn(Totals) -> bool) -> Totals {
        self.descend(fits).1
    }

    pub fn heap_size(&self) -> usize {
        self.sums.capacity() * size_of::<Totals>()
    }

    fn slot_of(&self, at: usize) -> usize {
        self.descend(|prefix| prefix.blocks <= at).0
    }

    /// The most slots from the front that fit, and their totals.
    fn descend(&self, fits: impl Fn(Totals) -> bool) -> (usize, Totals) {
        let (mut slots, mut prefix) = (0, Totals::NONE);
        for level in (0..usize::BITS - self.sums.len().leading_zeros()).rev() {
            work::count(1, 0);
            let end = slots + (1 << level);
            if let Some(longer) = self.sums.get(end - 1).map(|&sum| prefix + sum).filter(|&it| fits(it)) {
                (slots, prefix) = (end, longer);
            }
        }
        (slots, prefix)
    }
}
