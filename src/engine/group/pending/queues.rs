//! Finding the records that are first in a [`Queue`], without looking at the others.
//!
//! Each page has a floor per queue, and each queue that is ever asked about has an index of the pages by floor.
//! Removing a record leaves the floor too low; the next search that opens the page corrects it.

use std::cell::{OnceCell, RefCell, RefMut};
use std::collections::BinaryHeap;

use super::Pending;
use super::page::Page;
use super::record::{Queue, Record};
use crate::engine::base::memory::allocated;
use crate::engine::base::thin_map::ThinSet;
use crate::engine::base::work::{self, Budget};
use crate::engine::entry::id::Id;

/// Floors, each with its page's fence.
type Index = ThinSet<(u64, Id)>;

#[derive(Clone, Debug, Default)]
pub(super) struct Indexes([OnceCell<Box<RefCell<Index>>>; Queue::ALL.len()]);

impl Indexes {
    pub fn enter(&mut self, fence: Id, page: &Page) {
        self.each(page, |index, floor| index.insert((floor, fence), ()));
    }

    pub fn leave(&mut self, fence: Id, page: &Page) {
        self.each(page, |index, floor| index.remove(&(floor, fence)));
    }

    fn each(&mut self, page: &Page, change: impl Fn(&mut Index, u64)) {
        for (index, floor) in self.0.iter_mut().zip(&page.floors) {
            if let Some(index) = index.get_mut().filter(|_| floor.get() != Queue::ABSENT) {
                change(index.get_mut(), floor.get());
            }
        }
    }

    /// Lowers the page's floors to a record that was just written to it.
    pub fn admit(&mut self, fence: Id, page: &Page, record: &Record) {
        for queue in Queue::ALL {
            if record.key(queue) < page.floors[queue as usize].get() {
                let index = self.0[queue as usize].get_mut().map(|index| index.get_mut());
                set_floor(index, fence, page, queue, record.key(queue));
            }
        }
    }

    pub fn heap_size(&self) -> usize {
        let built = self.0.iter().filter_map(OnceCell::get);
        built.map(|index| allocated(size_of::<RefCell<Index>>()) + index.borrow().heap_size()).sum()
    }
}

fn set_floor(index: Option<&mut Index>, fence: Id, page: &Page, queue: Queue, floor: u64) {
    let old = page.floors[queue as usize].replace(floor);
    if let Some(index) = index {
        index.remove(&(old, fence));
        if floor != Queue::ABSENT {
            index.insert((floor, fence), ());
        }
    }
}

impl Pending {
    /// A key that no record in the queue is below, or [`Queue::ABSENT`].
    pub fn floor(&self, queue: Queue) -> u64 {
        if self.pages.is_empty() {
            return Queue::ABSENT;
        }
        self.index(queue).first_key().map_or(Queue::ABSENT, |first| first.0)
    }

    /// The first `most` records of the queue that have a key up to `limit` and that `accept` takes, by key and then
    /// ID. If there are none, [`Pending::floor`] is above `limit` afterwards. A record that is refused may never be
    /// offered again.
    ///
    /// Gives nothing if correcting floors spends the budget. The next search then has that much less to do.
    pub fn first_in(
        &self,
        queue: Queue,
        limit: u64,
        most: u64,
        budget: &mut Budget,
        mut accept: impl FnMut(&Record) -> bool,
    ) -> Option<Vec<Record>> {
        if self.pages.is_empty() {
            return Some(Vec::new());
        }
        let mut index = self.index(queue);
        let (mut best, mut corrections) = (BinaryHeap::new(), Vec::new());
        let is_beaten = |best: &BinaryHeap<(u64, Id, usize, usize)>, candidate: (u64, Id)| {
            best.len() as u64 >= most && best.peek().is_none_or(|worst| (worst.0, worst.1) < candidate)
        };
        let mut is_cut_short = false;
        for (&(floor, fence), ()) in index.iter() {
            if floor > limit || is_beaten(&best, (floor, fence)) {
                break;
            } else if budget.is_spent() {
                is_cut_short = true;
                break;
            }
            let at = self.page_for(fence).expect("an indexed page exists");
            let (page, mut lowest) = (&self.pages[at].page, Queue::ABSENT);
            work::count(page.count(), 0);
            for place in page.live_from(0) {
                let record = page.record(place);
                let key = record.key(queue);
                if key <= limit && key != Queue::ABSENT && !is_beaten(&best, (key, record.id)) {
                    if !accept(&record) {
                        page.has_refused.set(true);
                        continue;
                    }
                    best.push((key, record.id, at, place));
                    if best.len() as u64 > most {
                        best.pop();
                    }
                }
                lowest = lowest.min(key);
            }
            if lowest > floor {
                corrections.push((fence, page, lowest));
                budget.glance(page.count());
            }
        }
        for (fence, page, lowest) in corrections {
            set_floor(Some(&mut index), fence, page, queue, lowest);
        }
        let record = |(.., at, place): (u64, Id, usize, usize)| self.pages[at].page.record(place);
        (!is_cut_short).then(|| best.into_sorted_vec().into_iter().map(record).collect())
    }

    /// For a record that [`Pending::first_in`] may have refused, and that has an entry again.
    pub fn offer_again(&mut self, id: Id) {
        self.get(id).into_iter().for_each(|record| _ = self.put(record));
    }

    /// Whether each index that has been built lists just the pages' floors.
    pub(super) fn are_indexes_true(&self) -> bool {
        let is_true = |queue: Queue| {
            self.indexes.0[queue as usize].get().is_none_or(|index| *index.borrow() == self.floors(queue))
        };
        Queue::ALL.into_iter().all(is_true)
    }

    fn index(&self, queue: Queue) -> RefMut<'_, Index> {
        self.indexes.0[queue as usize].get_or_init(|| Box::new(self.floors(queue).into())).borrow_mut()
    }

    fn floors(&self, queue: Queue) -> Index {
        work::count(self.pages.len(), 0);
        let floors = self.pages.iter().map(|fenced| (fenced.page.floors[queue as usize].get(), fenced.fence));
        floors.filter(|floor| floor.0 != Queue::ABSENT).collect()
    }
}
