//! Giving back the room of a list or table that was once much larger.

use std::collections::{HashMap, VecDeque};
use std::hash::{BuildHasher, Hash};

use super::work;

pub trait ReleaseSpare {
    /// To be called after removals. Leaves room for twice the items, and acts only once most of them have gone again,
    /// so that each removal pays for moving about one. Room for `tolerated` items is never worth a move.
    fn release_spare(&mut self, tolerated: usize);
}

macro_rules! release_spare {
    ($most_room_per_item:literal) => {
        #[inline]
        fn release_spare(&mut self, tolerated: usize) {
            if self.capacity() > tolerated.max($most_room_per_item * self.len()) {
                work::count(0, self.len() * size_of::<usize>());
                self.shrink_to(2 * self.len());
            }
        }
    };
}

impl<T> ReleaseSpare for Vec<T> {
    release_spare!(4);
}

impl<T> ReleaseSpare for VecDeque<T> {
    release_spare!(4);
}

/// A table rounds its room up to a power of two, and must hash each item that it moves, so it waits longer.
impl<K: Eq + Hash, V, S: BuildHasher> ReleaseSpare for HashMap<K, V, S> {
    release_spare!(16);
}
