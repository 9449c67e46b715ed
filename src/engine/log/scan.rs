//! Filtering a block at a time, on the stored columns.

use std::ops::{Range, RangeInclusive};

use super::Log;
use super::block::{Block, View};
use super::cache::EntryBuffer;
use crate::engine::base::work::{self, Budget};
use crate::engine::entry::filter::Filter;
use crate::engine::entry::id::Id;

/// What one call examines. Testing an entry takes far less than the change that [`Budget::STEP`] allows for.
const MOST_ENTRIES: u64 = 10_000;
const MOST_BYTES: u64 = 1 << 20;
/// With more clauses than this, a call examines that much less.
const CLAUSES_AT_FULL_BUDGET: usize = 4;

impl Log {
    /// Adds to `found` up to `most` entries of the range that pass the filter. Returns where to go on, unless the
    /// range is done.
    pub fn scan(
        &self,
        range: RangeInclusive<Id>,
        filter: &Filter,
        most: u64,
        found: &mut Vec<Id>,
    ) -> Option<Id> {
        let (start, end) = range.into_inner();
        let first_block = self.block_reaching(start).filter(|_| start <= end)?;
        let (mut meter, mut keep) = (Meter::new(filter.clause_count()), Vec::new());
        for block in self.blocks_from(first_block).take_while(|block| block.first <= end) {
            let (view, len) = (block.view(), usize::from(block.len));
            let from = if block.first < start { view.lower_bound(start) } else { 0 };
            let to = end.next().filter(|_| block.last > end).map_or(len, |above| view.lower_bound(above));
            let stop = if found.len() as u64 == most { from } else { meter.admit(block, &view, from..to) };
            work::count(1 + stop - from, 0);
            keep.clear();
            keep.resize(len, false);
            block.dead.flag_live(from..stop, &mut keep);
            for condition in filter.conditions() {
                if keep[from..stop].contains(&true) {
                    view.retain(condition.field, &mut |value| condition.holds(value), &mut keep);
                }
            }
            let mut next = stop;
            for index in (from..stop).filter(|&index| keep[index]) {
                found.push(view.id(index));
                if found.len() as u64 == most {
                    next = index + 1;
                    break;
                }
            }
            if let Some(index) = block.dead.live(next..to).next() {
                return Some(view.id(index));
            }
        }
        None
    }
}

/// Charges each entry one item and its size as sent, so that a replica with other blocks stops at the same entry.
///
/// An entry's size takes decoding all its columns. So a block's total stands in for its entries, for as long as that
/// shows that the bytes do not run out.
struct Meter<'a> {
    budget: Budget,
    has_begun: bool,
    /// Entries whose bytes are yet to be charged. They are in the first block, whose total may cover others too.
    unweighed: Option<(&'a Block, Range<usize>)>,
}

impl<'a> Meter<'a> {
    fn new(clauses: usize) -> Self {
        let shares = clauses.div_ceil(CLAUSES_AT_FULL_BUDGET).max(1) as u64;
        let budget = Budget::new(MOST_ENTRIES.div_ceil(shares), MOST_BYTES.div_ceil(shares));
        Meter { budget, has_begun: false, unweighed: None }
    }

    /// Charges for the live entries at `indexes` while the budget lasts, and returns the index at which it stopped.
    fn admit(&mut self, block: &'a Block, view: &View, indexes: Range<usize>) -> usize {
        if self.budget.is_spent() {
            return indexes.start;
        }
        let is_first = !std::mem::replace(&mut self.has_begun, true);
        if !self.outlasts(block)
            && let Some((first, indexes)) = self.unweighed.take()
        {
            self.budget.spend(0, first.view().measure(first.dead.live(indexes)));
        }
        if !self.outlasts(block) {
            return self.admit_singly(block, view, indexes);
        }
        let skipped = block.dead.live_before(indexes.start);
        let (live, items) = ((block.dead.live_before(indexes.end) - skipped) as u64, self.budget.items());
        self.budget.spend(live, if is_first { 0 } else { block.bytes });
        if is_first {
            self.unweighed = Some((block, indexes.clone()));
        }
        if live <= items { indexes.end } else { block.dead.nth_live(skipped + items as usize) }
    }

    fn admit_singly(&mut self, block: &Block, view: &View, indexes: Range<usize>) -> usize {
        let mut buffer = EntryBuffer::default();
        for index in block.dead.live(indexes.clone()) {
            if self.budget.is_spent() {
                return index;
            }
            self.budget.spend(1, view.size(index, &mut buffer));
        }
        indexes.end
    }

    /// Whether bytes are sure to be left after all of this block.
    fn outlasts(&self, block: &Block) -> bool {
        let mut left = self.budget;
        left.spend(0, self.unweighed.as_ref().map_or(0, |(first, _)| first.bytes) + block.bytes);
        !left.is_spent()
    }
}
