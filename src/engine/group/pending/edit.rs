//! Storing and removing pending records, and keeping the pages and counts in step.

use std::collections::VecDeque;

use super::owner::Owner;
use super::page::{CAPACITY, Page};
use super::{Fenced, Pending, Record, Slot};
use crate::engine::base::spare::ReleaseSpare;
use crate::engine::entry::id::Id;

/// A consumer's records this many pages apart share a span.
const NEARBY_PAGES: usize = 3;

/// The lowest ID that counts as close to the page at `at`.
fn nearby(pages: &VecDeque<Fenced>, at: usize) -> Id {
    at.checked_sub(NEARBY_PAGES).map_or(Id::MIN, |earlier| pages[earlier].fence)
}

impl Pending {
    /// Stores a record, and returns the one it replaces.
    pub fn put(&mut self, record: Record) -> Option<Record> {
        let is_last = self.pages.back().is_none_or(|last| last.page.id(last.page.places() - 1) < record.id);
        let (at, old) = if is_last { (self.push(&record), None) } else { self.insert(&record) };
        let old_owner = old.and_then(|old| old.owner);
        self.count(at, &record, old_owner);
        if let Some(old) = old {
            self.uncount((old.owner, old.is_waiting), 1);
            self.disown(old_owner.filter(|_| old_owner != record.owner), 1);
        }
        old
    }

    /// Counts a record that was just written to the page at `at`.
    pub(super) fn count(&mut self, at: usize, record: &Record, old_owner: Option<Slot>) {
        if let Some(owner) = record.owner.filter(|&owner| old_owner != Some(owner)) {
            let gain = |owned: &mut Owner| owned.gain(record.id, || nearby(&self.pages, at));
            let owners = self.owners.edit();
            match owners.get_mut(owner) {
                Some(owned) => gain(owned),
                None => {
                    owners.insert(owner, Owner::default());
                    gain(&mut owners[owner]);
                }
            }
        }
        self.len += 1;
        self.busy += u64::from(record.is_busy());
        self.released += u64::from(record.owner.is_none());
    }

    /// Stores a copy of `record` under each of the IDs, which ascend, and tells `displaced` of any former owners.
    pub fn put_each(&mut self, mut ids: &[Id], record: Record, mut displaced: impl FnMut(Slot)) {
        while let Some(&id) = ids.split_off_first() {
            self.put(Record { id, ..record }).and_then(|old| old.owner).into_iter().for_each(&mut displaced);
            let page = &mut self.pages.back_mut().expect("a record was just stored").page;
            let Some(owner) = record.owner.filter(|_| !ids.is_empty() && page.id(page.places() - 1) == id)
            else {
                continue;
            };
            if let Some(run @ [.., last]) = ids.split_off(..page.repeat_last(ids)) {
                self.owners.edit()[owner].gain_last(run.len() as u64, id, *last);
                self.len += run.len() as u64;
                self.busy += if record.is_busy() { run.len() as u64 } else { 0 };
            }
        }
    }

    /// Removes the first ID's record, if it has one, with as many of the next IDs' as lie right after it and are
    /// alike. Takes those IDs off the list, and returns them with the first record.
    #[inline]
    pub fn remove_run<'a>(&mut self, ids: &mut &'a [Id]) -> Option<(&'a [Id], Record)> {
        let Some((at, place)) = self.find(*ids.first()?) else {
            ids.split_off_first();
            return None;
        };
        let page = &mut self.pages[at].page;
        let record = page.record(place);
        let count = if ids.len() == 1 || page.may_have_lanes() { 1 } else { page.run_of(place, ids) };
        page.remove(place, count);
        self.point_at(at, place + count - 1);
        self.uncount((record.owner, record.is_waiting), count as u64);
        self.settle(at);
        self.disown(record.owner, count as u64);
        ids.split_off(..count).map(|run| (run, record))
    }

    pub(super) fn uncount(&mut self, (owner, is_waiting): (Option<Slot>, bool), count: u64) {
        self.len -= count;
        match owner {
            None => self.released -= count,
            Some(_) if !is_waiting => self.busy -= count,
            Some(_) => {}
        }
    }

    fn disown(&mut self, owner: Option<Slot>, count: u64) {
        let Some(owner) = owner else { return };
        let owned = &mut self.owners.edit()[owner];
        owned.lose(count);
        if owned.is_stale(self.len) {
            self.recover_spans(owner);
        }
    }

    /// Makes a consumer's spans as tight as if it had only ever held its present records.
    #[cold]
    fn recover_spans(&mut self, owner: Slot) {
        let mut owned = Owner::default();
        for Record { id, .. } in self.owned_from(owner, Id::MIN) {
            owned.gain(id, || nearby(&self.pages, self.page_for(id).unwrap_or(0)));
        }
        self.owners.edit()[owner] = owned;
    }

    /// Adds a record above all others, and returns its page.
    fn push(&mut self, record: &Record) -> usize {
        match self.pages.back_mut() {
            Some(last) if last.page.places() < CAPACITY => {
                if last.page.try_put(last.page.places(), record) {
                    self.indexes.admit(last.fence, &last.page, record);
                } else {
                    self.repack_with(self.pages.len() - 1, record);
                }
            }
            _ => {
                self.add_page(self.pages.len(), &[*record]);
                if self.pages.len() > 1 {
                    self.settle(self.pages.len() - 2);
                }
            }
        }
        self.pages.len() - 1
    }

    fn insert(&mut self, record: &Record) -> (usize, Option<Record>) {
        let Some((at, place)) = self.find(record.id) else {
            let at = self.page_for(record.id).unwrap_or(0);
            self.repack_with(at, record);
            return (at, None);
        };
        let Fenced { fence, page } = &mut self.pages[at];
        let old = page.record(place);
        if page.try_put(place, record) {
            self.indexes.admit(*fence, page, record);
        } else {
            self.repack_with(at, record);
        }
        (at, Some(old))
    }

    /// Packs a page again with one record added or replaced, in two halves if it overflows.
    fn repack_with(&mut self, at: usize, record: &Record) {
        let page = &self.pages[at].page;
        let mut records = Vec::with_capacity(page.count() + 1);
        records.extend(page.records());
        match records.binary_search_by_key(&record.id, |other| other.id) {
            Ok(place) => records[place] = *record,
            Err(place) => records.insert(place, *record),
        }
        if records.len() > CAPACITY {
            self.add_page(at + 1, &records.split_off(CAPACITY / 2));
        }
        self.replace_page(at, &records);
    }

    /// After a removal: drops the page if it is empty, or joins it to a neighbour if both are thin.
    fn settle(&mut self, at: usize) {
        let count = |at: usize| self.pages[at].page.count();
        if count(at) == 0 {
            self.drop_page(at);
        } else if at > 0 && at + 1 < self.pages.len() && count(at) < CAPACITY / 2 {
            // The first page is being drained and the last one filled, so neither starts a merge.
            let is_thin =
                |&left: &usize| left + 2 < self.pages.len() && count(left) + count(left + 1) <= CAPACITY / 2;
            if let Some(left) = [at - 1, at].into_iter().find(is_thin) {
                let records: Vec<_> =
                    self.pages.range(left..=left + 1).flat_map(|fenced| fenced.page.records()).collect();
                self.drop_page(left + 1);
                self.replace_page(left, &records);
            }
        }
    }

    pub(super) fn add_page(&mut self, at: usize, records: &[Record]) {
        let (fence, page) = (records[0].id, Box::new(Page::of(records)));
        self.indexes.enter(fence, &page);
        self.pages.reserve_exact(usize::from(self.pages.is_empty()));
        self.pages.insert(at, Fenced { fence, page });
    }

    pub(super) fn replace_page(&mut self, at: usize, records: &[Record]) {
        let Fenced { fence, page } = &mut self.pages[at];
        self.indexes.leave(*fence, page);
        (*fence, **page) = (records[0].id, Page::of(records));
        self.indexes.enter(*fence, page);
    }

    fn drop_page(&mut self, at: usize) {
        let Fenced { fence, page } = self.pages.remove(at).expect("the page exists");
        self.indexes.leave(fence, &page);
        self.release_spare_room();
    }

    pub(super) fn release_spare_room(&mut self) {
        self.pages.release_spare(4);
    }
}
