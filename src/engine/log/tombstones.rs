//! Which of a block's entries are deleted.

use std::ops::Range;

/// One bit per entry, set once it is deleted. Entries past the last word are live.
#[derive(Clone, Debug, Default)]
pub struct Tombstones(Box<[u64]>);

impl Tombstones {
    pub fn from_words(words: &[u64]) -> Self {
        Tombstones(words.into())
    }

    pub fn words(&self) -> &[u64] {
        &self.0
    }

    pub fn is_dead(&self, index: usize) -> bool {
        self.0.get(index / 64).is_some_and(|word| word >> (index % 64) & 1 == 1)
    }

    /// Marks an entry of a block that holds `len`.
    pub fn set(&mut self, index: usize, len: usize) {
        self.cover(index, len);
        self.0[index / 64] |= 1 << (index % 64);
    }

    /// Marks every entry before `end`, which is below `len`.
    pub fn set_before(&mut self, end: usize, len: usize) {
        self.cover(end, len);
        self.0[..end / 64].fill(u64::MAX);
        self.0[end / 64] |= (1 << (end % 64)) - 1;
    }

    fn cover(&mut self, index: usize, len: usize) {
        if index / 64 >= self.0.len() {
            let mut words = std::mem::take(&mut self.0).into_vec();
            words.resize(len.div_ceil(64), 0);
            self.0 = words.into();
        }
    }

    /// The index of the live entry that has `before` others before it.
    pub fn nth_live(&self, mut before: usize) -> usize {
        let mut index = self.next_live(0);
        while before > 0 {
            let word = self.0.get(index / 64).map_or(0, |word| word >> (index % 64));
            let run = (word.trailing_zeros() as usize).min(64 - index % 64).min(before);
            (index, before) = (self.next_live(index + run), before - run);
        }
        index
    }

    /// The first live index at or after `from`, which may lie past the block's end.
    pub fn next_live(&self, mut from: usize) -> usize {
        while let Some(word) = self.0.get(from / 64) {
            let live = !word >> (from % 64);
            if live != 0 {
                return from + live.trailing_zeros() as usize;
            }
            from = (from / 64 + 1) * 64;
        }
        from
    }

    /// The last live index before `end`.
    pub fn previous_live(&self, end: usize) -> Option<usize> {
        (0..end).rev().find(|&index| !self.is_dead(index))
    }

    pub fn live_before(&self, end: usize) -> usize {
        let whole: u32 = self.0.iter().take(end / 64).map(|word| word.count_ones()).sum();
        let part = self.0.get(end / 64).map_or(0, |word| (word & ((1 << (end % 64)) - 1)).count_ones());
        end - (whole + part) as usize
    }

    pub fn live(&self, indexes: Range<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(self.next_live(indexes.start)), |index| Some(self.next_live(index + 1)))
            .take_while(move |&index| index < indexes.end)
    }

    /// Sets each flag at `indexes` to whether its entry is live.
    pub fn flag_live(&self, indexes: Range<usize>, flags: &mut [bool]) {
        flags[indexes.clone()].fill(true);
        (indexes.start..indexes.end.min(64 * self.0.len()))
            .for_each(|index| flags[index] = !self.is_dead(index));
    }
}
