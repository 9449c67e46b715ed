//! A list that grows at the back and can lose items anywhere, without ever moving more than a page of them.

use std::ops::{Index, IndexMut, Range};

use crate::engine::base::{memory, work};

const PAGE_ITEMS: usize = 256;

#[derive(Clone, Debug)]
pub struct PagedList<T> {
    /// The last page, and in most lists the only one. Empty only if the list is.
    newest: Vec<T>,
    older: Option<Box<OlderPages<T>>>,
}

#[derive(Clone, Debug)]
struct OlderPages<T> {
    /// At least one, and none is empty.
    pages: Vec<Page<T>>,
    len: usize,
}

#[derive(Clone, Debug)]
struct Page<T> {
    /// Its first item's index, plus the first page's `start`. So a loss at the front renumbers no other page.
    start: usize,
    items: Vec<T>,
}

impl<T> Default for PagedList<T> {
    fn default() -> Self {
        PagedList { newest: Vec::new(), older: None }
    }
}

impl<T> PagedList<T> {
    pub fn len(&self) -> usize {
        self.older_len() + self.newest.len()
    }

    pub fn is_empty(&self) -> bool {
        self.newest.is_empty()
    }

    // Inlined with `index`, less the search of pages, since a call costs 45 instructions for each entry read.
    #[inline(always)]
    pub fn get(&self, at: usize) -> Option<&T> {
        match &self.older {
            Some(older) if at < older.len => {
                let (page, offset) = older.locate(at);
                older.pages[page].items.get(offset)
            }
            _ => self.newest.get(at - self.older_len()),
        }
    }

    pub fn front(&self) -> Option<&T> {
        self.older.as_ref().map_or(&self.newest, |older| &older.pages[0].items).first()
    }

    pub fn back(&self) -> Option<&T> {
        self.newest.last()
    }

    pub fn back_mut(&mut self) -> Option<&mut T> {
        self.newest.last_mut()
    }

    pub fn range(
        &self,
        range: Range<usize>,
    ) -> impl DoubleEndedIterator<Item = &T> + ExactSizeIterator + Clone {
        range.map(|at| &self[at])
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &T> {
        self.range(0..self.len())
    }

    /// How many items pass the test, which all come before those that fail it.
    pub fn partition_point(&self, passes: impl Fn(&T) -> bool) -> usize {
        let Some(older) = self.older.as_ref().filter(|_| !passes(&self.newest[0])) else {
            return self.older_len() + self.newest.partition_point(passes);
        };
        let page = &older.pages[older.pages.partition_point(|page| passes(&page.items[0])).saturating_sub(1)];
        page.start - older.pages[0].start + page.items.partition_point(passes)
    }

    pub fn push_back(&mut self, item: T) {
        if self.newest.len() == PAGE_ITEMS {
            let older = self.older.get_or_insert_with(|| Box::new(OlderPages { pages: Vec::new(), len: 0 }));
            let start = older.pages.first().map_or(0, |first| first.start) + older.len;
            older.pages.push(Page { start, items: std::mem::take(&mut self.newest) });
            older.len += PAGE_ITEMS;
        }
        let len = self.newest.len();
        if len == self.newest.capacity() {
            self.newest.reserve_exact((1 + len / 4).min(PAGE_ITEMS - len));
        }
        self.newest.push(item);
    }

    pub fn remove(&mut self, Range { start, mut end }: Range<usize>) {
        if let Some(older) = &mut self.older {
            while start < end.min(older.len) {
                end -= older.remove_within_page(start..end);
            }
        }
        if start < end {
            let older_len = self.older_len();
            cut(&mut self.newest, start - older_len..end - older_len);
        }
        if let Some(older) = self.older.as_mut().filter(|_| self.newest.is_empty())
            && let Some(page) = older.pages.pop()
        {
            older.len -= page.items.len();
            self.newest = page.items;
        }
        self.older.take_if(|older| older.pages.is_empty());
    }

    /// Samples the older pages, since there may be many.
    pub fn heap_size(&self) -> usize {
        let of_items = |items: &Vec<T>| memory::allocated(items.capacity() * size_of::<T>());
        let of_older = |older: &OlderPages<T>| {
            memory::sampled(older.pages.len(), |page| {
                size_of::<Page<T>>() + of_items(&older.pages[page].items)
            })
        };
        of_items(&self.newest) + self.older.as_deref().map_or(0, of_older)
    }

    fn older_len(&self) -> usize {
        self.older.as_ref().map_or(0, |older| older.len)
    }
}

impl<T> OlderPages<T> {
    /// The page that has an item, and its place there.
    #[inline(never)]
    fn locate(&self, at: usize) -> (usize, usize) {
        let position = self.pages[0].start + at;
        let page = self.pages.partition_point(|page| page.start <= position) - 1;
        (page, position - self.pages[page].start)
    }

    /// Removes as much of the range as lies in the page where it starts, and returns how much that is.
    fn remove_within_page(&mut self, range: Range<usize>) -> usize {
        let (page, offset) = self.locate(range.start);
        let count = range.len().min(self.pages[page].items.len() - offset);
        cut(&mut self.pages[page].items, offset..offset + count);
        self.len -= count;
        if page == 0 {
            self.pages[0].start += count;
        } else {
            work::count(self.pages.len() - page, 0);
            self.pages[page + 1..].iter_mut().for_each(|later| later.start -= count);
        }
        if self.pages[page].items.is_empty() {
            cut(&mut self.pages, page..page + 1);
        }
        count
    }
}

/// Removes items, and gives back room that is no longer needed.
fn cut<T>(items: &mut Vec<T>, range: Range<usize>) {
    work::count(range.len(), (items.len() - range.end) * size_of::<T>());
    items.drain(range);
    if items.capacity() > 2 + items.len() * 3 / 2 {
        items.shrink_to(1 + items.len() * 9 / 8);
    }
}

const IN_RANGE: &str = "the index is within the list";

impl<T> Index<usize> for PagedList<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, at: usize) -> &T {
        self.get(at).expect(IN_RANGE)
    }
}

impl<T> IndexMut<usize> for PagedList<T> {
    fn index_mut(&mut self, at: usize) -> &mut T {
        let older_len = self.older_len();
        match &mut self.older {
            Some(older) if at < older_len => {
                let (page, offset) = older.locate(at);
                &mut older.pages[page].items[offset]
            }
            _ => self.newest.get_mut(at - older_len).expect(IN_RANGE),
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn it_matches_a_vector() {
        let rng = &mut StdRng::seed_from_u64(1);
        let (mut list, mut model, mut next) = (PagedList::default(), Vec::new(), 0);
        for _ in 0..5000 {
            let count = [1, 2, PAGE_ITEMS, rng.random_range(0..5 * PAGE_ITEMS)][rng.random_range(0..4)];
            if rng.random_bool(0.45) {
                (next..next + count).for_each(|item| list.push_back(item));
                model.extend(next..next + count);
                next += count;
            } else {
                let room = model.len().saturating_sub(count);
                let start = [0, room, rng.random_range(0..=room)][rng.random_range(0..3)];
                let range = start..model.len().min(start + count);
                list.remove(range.clone());
                model.drain(range);
            }
            assert!(list.iter().eq(&model) && list.get(model.len()).is_none());
            assert_eq!((list.front(), list.back()), (model.first(), model.last()));
            assert_eq!((list.is_empty(), list.partition_point(|_| true)), (model.is_empty(), model.len()));
            for (at, &item) in model.iter().enumerate().step_by(rng.random_range(1..100)) {
                assert_eq!((list.partition_point(|&other| other < item), *list.index_mut(at)), (at, item));
            }
        }
    }

    #[test]
    fn a_removal_moves_less_than_a_page() {
        for len in [10_000, 100_000] {
            let mut list = PagedList::default();
            (0..len).for_each(|item| list.push_back(item));
            work::take();
            list.remove(len / 2..len / 2 + 1);
            let work = work::take();
            assert!(work.items as usize <= len / PAGE_ITEMS, "{work:?}");
            assert!((1..PAGE_ITEMS * size_of::<usize>()).contains(&(work.bytes as usize)), "{work:?}");
        }
    }
}
