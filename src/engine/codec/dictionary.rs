//! Numbering distinct things in order of first use.

use std::cmp::Reverse;
use std::hash::Hash;

use foldhash::fast::RandomState;
use std::collections::HashMap;

use super::numbers::{self, Grouping};

#[derive(Default)]
pub struct Dictionary<T> {
    pub distinct: Vec<T>,
    pub codes: Vec<u64>,
}

impl<T: Copy + Eq + Hash> Dictionary<T> {
    pub fn of(items: &[T]) -> Self {
        let mut known = HashMap::with_capacity_and_hasher(items.len().min(512), RandomState::default());
        let (mut distinct, mut code, mut repeating) = (Vec::new(), 0, false);
        let codes = items.iter().map(|&item| {
            if !(repeating && distinct[code] == item) {
                let found = *known.entry(item).or_insert(distinct.len());
                if found == distinct.len() {
                    distinct.push(item);
                }
                (repeating, code) = (found == code, found);
            }
            code as u64
        });
        Dictionary { codes: codes.collect(), distinct }
    }

    /// Renumbers from the commonest down if that shortens the codes, and returns their encoding too.
    pub fn ranked(self, keys: &[Grouping]) -> (Self, Vec<u8>) {
        let mut counts = vec![0; self.distinct.len()];
        self.codes.iter().for_each(|&code| counts[code as usize] += 1);
        let mut order: Vec<usize> = (0..counts.len()).collect();
        order.sort_by_key(|&code| Reverse(counts[code]));
        let mut as_used = Vec::new();
        numbers::write(&mut as_used, &self.codes, keys);
        if order.is_sorted() || as_used.len() * 8 < self.codes.len() {
            return (self, as_used);
        }
        let (mut ranks, mut by_rank) = (vec![0; order.len()], Vec::new());
        order.iter().zip(0..).for_each(|(&code, rank)| ranks[code] = rank);
        let codes: Vec<u64> = self.codes.iter().map(|&code| ranks[code as usize]).collect();
        numbers::write(&mut by_rank, &codes, keys);
        // Values in order of first use often climb, which is worth about two bits each.
        if as_used.len() <= by_rank.len() + order.len() / 4 {
            return (self, as_used);
        }
        (Dictionary { distinct: order.iter().map(|&code| self.distinct[code]).collect(), codes }, by_rank)
    }
}
