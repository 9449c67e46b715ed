//! Seeded choices.

use std::cell::RefCell;
use std::env;
use std::ops::RangeInclusive;
use std::panic::{AssertUnwindSafe, catch_unwind};

use rand::prelude::*;

pub struct Dice(RefCell<StdRng>);

/// Runs a test on its first `seeds` seeds, or on those that the environment asks for.
pub fn for_seeds(seeds: u64, test: impl Fn(&Dice)) {
    let number = |name| env::var(name).ok().map(|text| text.parse::<u64>().expect("a number"));
    let all = 0..seeds * number("XS_ROUNDS").unwrap_or(1);
    for seed in number("XS_SEED").map_or(all, |seed| seed..seed + 1) {
        let dice = Dice(RefCell::new(StdRng::seed_from_u64(seed)));
        assert!(catch_unwind(AssertUnwindSafe(|| test(&dice))).is_ok(), "failed with XS_SEED={seed}");
    }
}

impl Dice {
    pub fn roll(&self, range: RangeInclusive<u64>) -> u64 {
        self.0.borrow_mut().random_range(range)
    }

    /// From 1 to `most`, and mostly small.
    pub fn size(&self, most: u64) -> u64 {
        self.roll(1..=self.roll(1..=most))
    }

    pub fn one_in(&self, odds: u64) -> bool {
        self.roll(1..=odds) == 1
    }

    pub fn maybe<T>(&self, odds: u64, make: impl FnOnce() -> T) -> Option<T> {
        self.one_in(odds).then(make)
    }

    pub fn pick<T>(&self, items: impl IntoIterator<Item = T>) -> Option<T> {
        let mut items: Vec<T> = items.into_iter().collect();
        let last = items.len().checked_sub(1)?;
        Some(items.swap_remove(self.roll(0..=last as u64) as usize))
    }

    pub fn among<T, const N: usize>(&self, items: [T; N]) -> T {
        self.pick(items).expect("there is a choice")
    }

    /// Up to `most` of the items: neighbours or scattered, in order or shuffled.
    pub fn some<T>(&self, items: impl IntoIterator<Item = T>, most: u64) -> Vec<T> {
        let (items, count) = (items.into_iter().collect::<Vec<T>>(), self.size(most));
        let skipped =
            if self.one_in(3) { 0 } else { self.roll(0..=(items.len() as u64).saturating_sub(count)) };
        let odds = self.among([1, 1, 2, 1 + items.len() as u64 / count]);
        let rest = items.into_iter().skip(skipped as usize);
        let mut some: Vec<T> = rest.filter(|_| self.one_in(odds)).take(count as usize).collect();
        if self.one_in(2) {
            some.shuffle(&mut self.0.borrow_mut());
        }
        some
    }
}
