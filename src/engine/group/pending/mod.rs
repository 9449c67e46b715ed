//! A group's pending list: one record per delivered entry, in packed pages.

mod bulk;
mod check;
mod edit;
mod owner;
mod page;
mod queues;
mod record;

use std::cell::Cell;
use std::collections::VecDeque;

use self::owner::Owner;
use self::page::Page;
use self::queues::Indexes;
pub use self::record::{Queue, Record, Slot};
use crate::engine::base::lazy::Lazy;
use crate::engine::base::memory::{allocated, sampled};
use crate::engine::base::slots::Slots;
use crate::engine::base::work;
use crate::engine::entry::id::Id;

#[derive(Clone, Debug)]
struct Fenced {
    /// No ID in this page is below it, and every ID in earlier pages is.
    fence: Id,
    page: Box<Page>,
}

#[derive(Clone, Debug, Default)]
pub struct Pending {
    /// Each holds at least one record.
    pages: VecDeque<Fenced>,
    /// From a consumer's first record until the consumer goes.
    owners: Lazy<Slots<Owner>>,
    len: u64,
    busy: u64,
    released: u64,
    indexes: Indexes,
    /// The page and place last found. Requests mostly go through IDs in order.
    finger: Cell<(u32, u8)>,
}

impl Pending {
    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Records that a consumer is at work on.
    pub fn busy(&self) -> u64 {
        self.busy
    }

    /// Records without an owner.
    pub fn released(&self) -> u64 {
        self.released
    }

    pub fn owned_by(&self, owner: Slot) -> u64 {
        self.owners.get(owner).map_or(0, |owned| owned.count)
    }

    pub fn page_count(&self) -> usize {
        self.pages.len()
    }

    pub fn heap_size(&self) -> usize {
        sampled(self.pages.len(), |at| self.pages[at].page.heap_size())
            + self.owners.heap_size(|owners| owners.heap_size(Owner::heap_size))
            + allocated(self.pages.capacity() * size_of::<Fenced>())
            + self.indexes.heap_size()
    }

    pub fn first_id(&self) -> Option<Id> {
        let page = &self.pages.front()?.page;
        Some(page.id(page.live_from(0).next()?))
    }

    pub fn last_id(&self) -> Option<Id> {
        self.pages.back().map(|last| last.page.id(last.page.last_live()))
    }

    pub fn contains(&self, id: Id) -> bool {
        self.find(id).is_some()
    }

    pub fn get(&self, id: Id) -> Option<Record> {
        self.find(id).map(|(at, place)| self.pages[at].page.record(place))
    }

    /// The records from `start` on.
    pub fn from(&self, start: Id) -> impl Iterator<Item = Record> {
        self.places(start, Id::MAX, |_| true).map(|(page, place)| page.record(place))
    }

    pub fn ids(&self, start: Id, end: Id) -> impl Iterator<Item = Id> {
        self.places(start, end, |_| true).map(|(page, place)| page.id(place))
    }

    /// With each ID, its owner and whether it is waiting.
    pub fn states(&self, start: Id, end: Id) -> impl Iterator<Item = (Id, (Option<Slot>, bool))> {
        self.places(start, end, |_| true).map(|(page, place)| (page.id(place), page.state(place)))
    }

    /// The records from `start` to `end`, less whole pages in which none has been idle since `time`.
    pub fn idle_candidates(&self, start: Id, end: Id, time: u64) -> impl Iterator<Item = Record> {
        let may_match = move |page: &Page| {
            let floor = |queue: Queue| page.floors[queue as usize].get();
            floor(Queue::Idle) <= Queue::idle_key(time)
                || floor(Queue::Waiting) != Queue::ABSENT
                || page.has_refused.get()
        };
        self.places(start, end, may_match).map(|(page, place)| page.record(place))
    }

    /// One consumer's records from `start` on.
    pub fn owned_from(&self, owner: Slot, start: Id) -> impl Iterator<Item = Record> {
        let spans = self.owners.get(owner).map_or(&[][..], |owned| &owned.spans);
        let spans = &spans[spans.partition_point(|span| span.1 < start)..];
        spans.iter().flat_map(move |span| self.owned_within(owner, span.0.max(start), span.1))
    }

    fn owned_within(&self, owner: Slot, start: Id, end: Id) -> impl Iterator<Item = Record> {
        self.places(start, end, move |page| page.common_state().is_none_or(|state| state.0 == Some(owner)))
            .filter(move |(page, place)| page.state(*place).0 == Some(owner))
            .map(|(page, place)| page.record(place))
    }

    fn places(
        &self,
        start: Id,
        end: Id,
        wanted: impl Fn(&Page) -> bool,
    ) -> impl Iterator<Item = (&Page, usize)> {
        let pages = self
            .pages
            .range(self.page_for(start).unwrap_or(0)..)
            .take_while(move |fenced| fenced.fence <= end);
        let pages = pages.inspect(|_| work::count(1, 0));
        pages.filter(move |fenced| wanted(&fenced.page)).flat_map(move |Fenced { fence, page }| {
            let from = if *fence < start { page.lower_bound(start) } else { 0 };
            let ends_within = page.id(page.places() - 1) > end;
            page.live_from(from)
                .take_while(move |&place| !ends_within || page.id(place) <= end)
                .inspect(|_| work::count(1, 0))
                .map(move |place| (&**page, place))
        })
    }

    /// The last page whose fence is at or below `id`.
    fn page_for(&self, id: Id) -> Option<usize> {
        self.pages.partition_point(|fenced| fenced.fence <= id).checked_sub(1)
    }

    fn point_at(&self, at: usize, place: usize) {
        self.finger.set((at as u32, place as u8));
    }

    fn find(&self, id: Id) -> Option<(usize, usize)> {
        work::count(1, 0);
        let (at, place) = self.finger.get();
        let (at, place) = (at as usize, usize::from(place));
        let near = self.pages.get(at).and_then(|Fenced { page, .. }| {
            let holds = |place| (place < page.places() && page.id(place) == id).then_some(place);
            holds(place + 1).or_else(|| holds(place))
        });
        let (at, place) = match near {
            Some(place) => (at, place),
            None => {
                // Retention asks about many entries that lie beyond everything pending.
                self.pages.back().filter(|last| id <= last.page.id(last.page.places() - 1))?;
                let at = self.page_for(id)?;
                let page = &self.pages[at].page;
                (
                    at,
                    Some(page.lower_bound(id))
                        .filter(|&place| place < page.places() && page.id(place) == id)?,
                )
            }
        };
        self.point_at(at, place);
        self.pages[at].page.is_live(place).then_some((at, place))
    }
}
