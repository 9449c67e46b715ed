//! A map sorted by ID, in pages. IDs mostly come at its end and go from its front, and some commands go through millions.
//! A B-tree leaves its nodes half empty then, and misses the cache at every few items.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use crate::engine::base::memory::{allocated, sampled};
use crate::engine::base::spare::ReleaseSpare;
use crate::engine::base::work;
use crate::engine::entry::id::Id;

const PAGE_LEN: usize = 128;

type Items<V> = VecDeque<(Id, V)>;

/// No page is empty.
#[derive(Clone, Debug)]
pub struct IdMap<V> {
    pages: VecDeque<Items<V>>,
    len: usize,
}

pub type IdSet = IdMap<()>;

impl<V> Default for IdMap<V> {
    fn default() -> Self {
        IdMap::new()
    }
}

impl<V> IdMap<V> {
    pub const fn new() -> Self {
        IdMap { pages: VecDeque::new(), len: 0 }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn heap_size(&self) -> usize {
        allocated(self.pages.capacity() * size_of::<Items<V>>())
            + sampled(self.pages.len(), |at| allocated(self.pages[at].capacity() * size_of::<(Id, V)>()))
    }

    pub fn first_id(&self) -> Option<Id> {
        Some(self.pages.front()?.front()?.0)
    }

    pub fn last(&self) -> Option<&(Id, V)> {
        self.pages.back()?.back()
    }

    pub fn contains(&self, id: Id) -> bool {
        self.get(id).is_some()
    }

    /// Most maps are empty, and are asked about every entry that is read.
    #[inline(always)]
    pub fn get(&self, id: Id) -> Option<&V> {
        let (at, place) = if self.is_empty() { None } else { self.place_of(id) }?;
        Some(&self.pages[at][place]).filter(|item| item.0 == id).map(|item| &item.1)
    }

    pub fn iter(&self) -> impl Iterator<Item = (Id, &V)> {
        self.pages.iter().flatten().inspect(|_| work::count(1, 0)).map(|(id, value)| (*id, value))
    }

    pub fn ids(&self) -> impl Iterator<Item = Id> {
        self.iter().map(|item| item.0)
    }

    pub fn range(&self, range: RangeInclusive<Id>) -> impl Iterator<Item = (Id, &V)> {
        let (start, end) = range.into_inner();
        let (at, place) = self.place_of(start).unwrap_or((self.pages.len(), 0));
        let items = self.pages.range(at..).flatten().skip(place).take_while(move |item| item.0 <= end);
        items.inspect(|_| work::count(1, 0)).map(|(id, value)| (*id, value))
    }

    pub fn insert(&mut self, id: Id, value: V) -> Option<V> {
        work::count(1, 0);
        match self.place_of(id) {
            Some((at, place)) if self.pages[at][place].0 == id => {
                return Some(std::mem::replace(&mut self.pages[at][place].1, value));
            }
            Some((at, _)) if self.pages[at].len() == PAGE_LEN => {
                let upper = self.pages[at].split_off(PAGE_LEN / 2);
                self.pages.insert(at + 1, upper);
                return self.insert(id, value);
            }
            Some((at, place)) => self.pages[at].insert(place, (id, value)),
            None => match self.pages.back_mut() {
                Some(page) if page.len() < PAGE_LEN => page.push_back((id, value)),
                _ => {
                    let mut page = Items::with_capacity(if self.len < PAGE_LEN { 1 } else { PAGE_LEN });
                    page.push_back((id, value));
                    self.pages.push_back(page);
                }
            },
        }
        self.len += 1;
        None
    }

    pub fn remove(&mut self, id: Id) -> Option<V> {
        work::count(1, 0);
        let (at, place) = self.place_of(id).filter(|&(at, place)| self.pages[at][place].0 == id)?;
        let page = &mut self.pages[at];
        let (_, value) = page.remove(place)?;
        self.len -= 1;
        if page.is_empty() {
            self.pages.remove(at);
            self.pages.release_spare(0);
        } else if at > 0 {
            // The first page is left alone, as it is mostly about to go.
            page.release_spare(0);
        }
        Some(value)
    }

    pub fn into_items(self) -> impl Iterator<Item = (Id, V)> {
        self.pages.into_iter().flatten()
    }

    /// The page and the place of the first item at or above `id`.
    fn place_of(&self, id: Id) -> Option<(usize, usize)> {
        if id > self.last()?.0 {
            return None;
        } else if Some(id) <= self.first_id() {
            return Some((0, 0));
        }
        let at = self.pages.partition_point(|page| page.back().is_some_and(|last| last.0 < id));
        Some((at, self.pages[at].partition_point(|item| item.0 < id)))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn it_matches_a_tree_and_gives_its_memory_back() {
        let (mut rng, mut map, mut tree) = (StdRng::seed_from_u64(1), IdMap::new(), BTreeMap::new());
        for step in 0..40_000 {
            let id = Id::new(if step < 1000 { 3 * step } else { rng.random_range(0..4000) }, 0);
            if step < 1000 || rng.random_range(0..30_000) > step {
                assert_eq!(map.insert(id, step), tree.insert(id, step));
            } else {
                assert_eq!(map.remove(id), tree.remove(&id));
            }
            let (start, end) = (Id::new(rng.random_range(0..4000), 0), Id::new(4000, 0));
            assert_eq!((map.len(), map.get(start)), (tree.len(), tree.get(&start)));
            assert!(map.range(start..=end).take(5).eq(tree.range(start..).take(5).map(|it| (*it.0, it.1))));
        }
        assert!(map.ids().eq(tree.keys().copied()));
        tree.keys().for_each(|&id| _ = map.remove(id));
        assert_eq!(map.heap_size(), IdSet::new().heap_size());
    }
}
