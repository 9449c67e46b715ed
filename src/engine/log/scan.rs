//! Filtering a block at a time, on the stored columns.

use std::ops::RangeInclusive;

use super::Log;
use crate::engine::entry::filter::Condition;
use crate::engine::entry::id::Id;

/// One call looks at about this many entries, however they are stored.
const MOST_EXAMINED: u64 = 10_000;
/// …or fewer, when they are large.
const BYTES_PER_EXAMINED: u64 = 400;

impl Log {
    /// Adds to `found` up to `most` entries of the range that meet every condition. Returns where to go on, unless
    /// the range is done.
    pub fn scan(
        &self,
        range: RangeInclusive<Id>,
        conditions: &[Condition],
        most: u64,
        found: &mut Vec<Id>,
    ) -> Option<Id> {
        let (start, end) = range.into_inner();
        let first_block = self.block_reaching(start)?;
        // The budget follows from the logical state alone, so that a replica stops at the same entry.
        let mean_bytes = self.bytes() / self.len * conditions.len().div_ceil(4).max(1) as u64;
        let mut budget = (MOST_EXAMINED * BYTES_PER_EXAMINED / mean_bytes.max(BYTES_PER_EXAMINED)).max(1);
        let mut keep = Vec::new();
        for block in self.blocks.range(first_block..).take_while(|block| block.first <= end) {
            let view = block.view();
            keep.clear();
            keep.resize(block.len.into(), true);
            for condition in conditions {
                view.retain(condition.field, &mut |value| condition.holds(value), &mut keep);
            }
            let from = if block.first < start { view.lower_bound(start) } else { 0 };
            let to =
                end.next().filter(|_| block.last > end).map_or(keep.len(), |above| view.lower_bound(above));
            for index in (from..to).filter(|&index| !block.dead.is_dead(index)) {
                if found.len() as u64 == most || budget == 0 {
                    return Some(view.id(index));
                }
                budget -= 1;
                if keep[index] {
                    found.push(view.id(index));
                }
            }
        }
        None
    }
}
