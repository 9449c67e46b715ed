//! Where the blocks that were evicted lately had been read last. A later block may take an earlier one's slot.

use crate::engine::codec::Packed;
use crate::engine::entry::id::Id;

/// A few times as many as the largest cache holds.
const SLOTS: usize = 16 << 10;

/// For each slot, some bits of a block's hash, and an entry's index.
#[derive(Default)]
pub struct LeftPlaces(Vec<(u16, u16)>);

/// The ID tells a block from a later one at the same address. No mark is 0, as an empty slot's is.
fn slot_and_mark(block: *const Packed, first: Id) -> (usize, u16) {
    let hash =
        (block.addr() as u64 ^ first.ms.rotate_left(20) ^ first.seq).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    ((hash >> 48) as usize % SLOTS, (hash >> 32) as u16 | 1)
}

impl LeftPlaces {
    pub fn note(&mut self, block: *const Packed, first: Id, index: usize) {
        let (slot, mark) = slot_and_mark(block, first);
        self.0.resize(SLOTS, (0, 0));
        self.0[slot] = (mark, index as u16);
    }

    pub fn find(&self, block: *const Packed, first: Id) -> Option<usize> {
        let (slot, mark) = slot_and_mark(block, first);
        self.0.get(slot).filter(|found| found.0 == mark).map(|found| found.1.into())
    }
}
