//! Items under small numbers that never change, in memory that follows how many are left, whichever those are.
//!
//! The numbers are the paths of a tree that branches 64 ways, and each node stores only the children that it has.

use std::collections::VecDeque;
use std::ops::{Index, IndexMut};

use super::memory::{allocated, sampled_among};
use super::spare::ReleaseSpare;

const DIGIT_BITS: u32 = 6;
const SIZE_SAMPLES: usize = 256;

/// Up to 64 items, each under a digit.
#[derive(Clone, Debug)]
struct Sparse<T> {
    digits: u64,
    /// In order of digit.
    items: VecDeque<T>,
}

impl<T> Sparse<T> {
    const EMPTY: Self = Sparse { digits: 0, items: VecDeque::new() };

    fn rank(&self, digit: u32) -> usize {
        let lower = (1 << digit) - 1;
        // Mostly no lower digit is missing, and the build assumes no instruction that counts bits.
        (if self.digits & lower == lower { digit } else { (self.digits & lower).count_ones() }) as usize
    }

    fn place(&self, digit: u32) -> Option<usize> {
        (self.digits >> digit & 1 == 1).then(|| self.rank(digit))
    }

    fn get(&self, digit: u32) -> Option<&T> {
        self.items.get(self.place(digit)?)
    }

    fn get_mut(&mut self, digit: u32) -> Option<&mut T> {
        self.items.get_mut(self.place(digit)?)
    }

    fn get_or_insert(&mut self, digit: u32, make: impl FnOnce() -> T) -> &mut T {
        let place = self.rank(digit);
        if self.place(digit).is_none() {
            self.digits |= 1 << digit;
            // Most tables never get a third item, and the first growth would make room for four.
            self.items.reserve_exact(usize::from(self.items.len() < 2));
            self.items.insert(place, make());
        }
        &mut self.items[place]
    }

    fn remove(&mut self, digit: u32) -> Option<T> {
        let item = self.items.remove(self.place(digit)?);
        self.digits &= !(1 << digit);
        self.items.release_spare(4);
        item
    }

    fn iter(&self) -> impl Iterator<Item = (u32, &T)> {
        (0..u64::BITS).filter(|digit| self.digits >> digit & 1 == 1).zip(&self.items)
    }

    /// `inner` gets an item and its share of the samples.
    fn heap_size(&self, samples: usize, inner: impl Fn(&T, usize) -> usize) -> usize {
        let share = (samples / self.items.len().max(1)).max(1);
        allocated(self.items.capacity() * size_of::<T>())
            + sampled_among(samples, self.items.len(), |place| inner(&self.items[place], share))
    }
}

/// Only the root may be empty.
#[derive(Clone, Debug)]
enum Node<T> {
    Leaf(Sparse<T>),
    Branch {
        children: Sparse<Node<T>>,
        /// The children that have no free number.
        full: u64,
        /// Where this node's digit lies in a number.
        shift: u32,
    },
}

fn digit(slot: u32, shift: u32) -> u32 {
    (slot >> shift) % u64::BITS
}

impl<T> Node<T> {
    fn empty(shift: u32) -> Self {
        match shift {
            0 => Node::Leaf(Sparse::EMPTY),
            _ => Node::Branch { children: Sparse::EMPTY, full: 0, shift },
        }
    }

    fn shift(&self) -> u32 {
        if let Node::Branch { shift, .. } = self { *shift } else { 0 }
    }

    fn covers(&self, slot: u32) -> bool {
        u64::from(slot) >> (self.shift() + DIGIT_BITS) == 0
    }

    fn is_empty(&self) -> bool {
        matches!(
            self,
            Node::Leaf(Sparse { digits: 0, .. }) | Node::Branch { children: Sparse { digits: 0, .. }, .. }
        )
    }

    fn is_full(&self) -> bool {
        matches!(self, Node::Leaf(Sparse { digits: u64::MAX, .. }) | Node::Branch { full: u64::MAX, .. })
    }

    /// Just past the node's numbers if it is full.
    fn lowest_free(&self) -> u32 {
        match self {
            Node::Leaf(items) => items.digits.trailing_ones(),
            Node::Branch { children, full, shift } => {
                let digit = full.trailing_ones();
                let child = (digit < u64::BITS).then(|| children.get(digit)).flatten();
                (digit << shift) + child.map_or(0, Node::lowest_free)
            }
        }
    }

    fn insert(&mut self, slot: u32, item: T) {
        match self {
            Node::Leaf(items) => _ = items.get_or_insert(digit(slot, 0), || item),
            Node::Branch { children, full, shift } => {
                let child = children.get_or_insert(digit(slot, *shift), || Node::empty(*shift - DIGIT_BITS));
                child.insert(slot, item);
                *full |= u64::from(child.is_full()) << digit(slot, *shift);
            }
        }
    }

    fn remove(&mut self, slot: u32) -> Option<T> {
        match self {
            Node::Leaf(items) => items.remove(digit(slot, 0)),
            Node::Branch { children, full, shift } => {
                let digit = digit(slot, *shift);
                let child = children.get_mut(digit)?;
                let item = child.remove(slot)?;
                *full &= !(1 << digit);
                if child.is_empty() {
                    children.remove(digit);
                }
                Some(item)
            }
        }
    }

    fn iter(&self, base: u32) -> Box<dyn Iterator<Item = (u32, &T)> + '_> {
        match self {
            Node::Leaf(items) => Box::new(items.iter().map(move |(digit, item)| (base + digit, item))),
            Node::Branch { children, shift, .. } => {
                Box::new(children.iter().flat_map(move |(digit, child)| child.iter(base + (digit << shift))))
            }
        }
    }

    fn heap_size(&self, samples: usize, inner: &impl Fn(&T) -> usize) -> usize {
        match self {
            Node::Leaf(items) => items.heap_size(samples, |item, _| inner(item)),
            Node::Branch { children, .. } => {
                children.heap_size(samples, |child, share| child.heap_size(share, inner))
            }
        }
    }
}

#[derive(Clone, Debug)]
pub struct Slots<T>(Node<T>);

impl<T> Default for Slots<T> {
    fn default() -> Self {
        Slots::EMPTY
    }
}

impl<T> Slots<T> {
    pub const EMPTY: Self = Slots(Node::Leaf(Sparse::EMPTY));

    #[inline]
    pub fn get(&self, slot: u32) -> Option<&T> {
        let mut node = Some(&self.0).filter(|root| root.covers(slot))?;
        loop {
            match node {
                Node::Leaf(items) => return items.get(digit(slot, 0)),
                Node::Branch { children, shift, .. } => node = children.get(digit(slot, *shift))?,
            }
        }
    }

    #[inline]
    pub fn get_mut(&mut self, slot: u32) -> Option<&mut T> {
        let mut node = Some(&mut self.0).filter(|root| root.covers(slot))?;
        loop {
            match node {
                Node::Leaf(items) => return items.get_mut(digit(slot, 0)),
                Node::Branch { children, shift, .. } => node = children.get_mut(digit(slot, *shift))?,
            }
        }
    }

    /// In order of number.
    pub fn iter(&self) -> impl Iterator<Item = (u32, &T)> {
        self.0.iter(0)
    }

    /// With what `inner` says that the items hold, from a sample if they are many.
    pub fn heap_size(&self, inner: impl Fn(&T) -> usize) -> usize {
        self.0.heap_size(SIZE_SAMPLES, &inner)
    }

    /// Stores an item under the lowest free number, which keeps numbers short and close together.
    pub fn add(&mut self, item: T) -> u32 {
        let slot = self.0.lowest_free();
        self.insert(slot, item);
        slot
    }

    /// Stores an item under a number that is free.
    pub fn insert(&mut self, slot: u32, item: T) {
        while !self.0.covers(slot) {
            let (mut children, shift) = (Sparse::EMPTY, self.0.shift() + DIGIT_BITS);
            let full = u64::from(self.0.is_full());
            if !self.0.is_empty() {
                children.get_or_insert(0, || std::mem::take(self).0);
            }
            self.0 = Node::Branch { children, full, shift };
        }
        self.0.insert(slot, item);
    }

    pub fn remove(&mut self, slot: u32) -> Option<T> {
        let item = self.0.covers(slot).then(|| self.0.remove(slot)).flatten();
        while let Node::Branch { children: Sparse { digits: 0 | 1, items }, .. } = &mut self.0 {
            self.0 = items.pop_front().unwrap_or(Node::empty(0));
        }
        item
    }
}

impl<T> Index<u32> for Slots<T> {
    type Output = T;

    #[inline]
    fn index(&self, slot: u32) -> &T {
        self.get(slot).expect("the slot is in use")
    }
}

impl<T> IndexMut<u32> for Slots<T> {
    #[inline]
    fn index_mut(&mut self, slot: u32) -> &mut T {
        self.get_mut(slot).expect("the slot is in use")
    }
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet};

    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn it_matches_a_tree_and_gives_out_the_lowest_free_number() {
        const NUMBERS: u32 = 10_000;
        let (mut rng, mut slots, mut tree) = (StdRng::seed_from_u64(1), Slots::default(), BTreeMap::new());
        let mut free = BTreeSet::from_iter(0..=NUMBERS);
        for step in 0..400_000 {
            let (slot, is_growing) = (rng.random_range(0..NUMBERS), step / 50_000 % 2 == 0);
            if !rng.random_bool(if is_growing { 0.7 } else { 0.002 }) || tree.len() == NUMBERS as usize {
                assert_eq!(slots.remove(slot), tree.remove(&slot));
                free.insert(slot);
            } else if rng.random_bool(0.1) && free.remove(&slot) {
                slots.insert(slot, step);
                tree.insert(slot, step);
            } else {
                let slot = slots.add(step);
                assert_eq!(Some(slot), free.pop_first());
                tree.insert(slot, step);
            }
            let asked = rng.random_range(0..40 * NUMBERS) >> rng.random_range(0..16);
            assert_eq!(slots.get(asked), tree.get(&asked));
            assert_eq!(slots.get_mut(asked), tree.get_mut(&asked));
            assert!(step % 5000 != 0 || slots.iter().eq(tree.iter().map(|(&slot, item)| (slot, item))));
        }
    }

    #[test]
    fn the_root_rises_to_any_number_and_comes_down_again() {
        let mut slots = Slots::default();
        let numbers = [3, 64, 1 << 20, u32::MAX];
        numbers.into_iter().rev().for_each(|slot| slots.insert(slot, slot));
        assert!(slots.iter().map(|(slot, &item)| (slot, item)).eq(numbers.map(|slot| (slot, slot))));
        numbers[1..].iter().for_each(|&slot| assert_eq!(slots.remove(slot), Some(slot)));
        assert!(matches!(slots.0, Node::Leaf(_)));
        assert_eq!((slots[3], slots.add(0)), (3, 0));
    }

    #[test]
    fn memory_follows_scattered_survivors() {
        let mut slots = Slots::default();
        (0..300_000u64).for_each(|item| _ = slots.add([item; 8]));
        assert!(slots.heap_size(|_| 0).abs_diff(300_000 * 64) < 300_000 * 4);
        (0..300_000).filter(|slot| slot % 100 != 99).for_each(|slot| _ = slots.remove(slot));
        assert!(slots.heap_size(|_| 0) < 3000 * 10 * 64);
    }
}
