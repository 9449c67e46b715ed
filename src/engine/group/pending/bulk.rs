//! Changing many pending records at once, a page at a time.

use std::ops::Range;

use super::page::CAPACITY;
use super::{Pending, Record, Slot};
use crate::engine::base::work;
use crate::engine::entry::id::Id;

impl Pending {
    /// Adds records that ascend from above every other, in pages of their own.
    pub fn extend(&mut self, records: &[Record]) {
        if let Some(last) = self.pages.len().checked_sub(1) {
            // Places of removed records may reach above the new ones.
            self.replace_page(last, &self.pages[last].page.records().collect::<Vec<_>>());
        }
        for records in records.chunks(CAPACITY) {
            self.add_page(self.pages.len(), records);
            records.iter().for_each(|record| self.count(self.pages.len() - 1, record, None));
        }
    }

    /// Adds records without owners, under ascending IDs that have none yet.
    pub fn add_released(&mut self, records: impl Iterator<Item = Record>) {
        let mut records = records.peekable();
        let Some(first) = records.peek() else { return };
        let mut later = self.pages.split_off(self.page_for(first.id).unwrap_or(0));
        let mut merged = Vec::with_capacity(CAPACITY);
        while let Some(next) = records.peek() {
            if later.get(1).is_some_and(|following| following.fence <= next.id) {
                self.flush(&mut merged);
                self.pages.extend(later.pop_front());
                continue;
            }
            let old = later.pop_front().inspect(|old| self.indexes.leave(old.fence, &old.page));
            let (mut old, end) = (old.iter().flat_map(|old| old.page.records()).peekable(), later.front());
            while let Some(record) = records.next_if(|record| end.is_none_or(|end| record.id < end.fence)) {
                while let Some(earlier) = old.next_if(|old| old.id < record.id) {
                    self.gather(&mut merged, earlier);
                }
                self.gather(&mut merged, record);
                self.count(0, &record, None);
            }
            old.for_each(|record| self.gather(&mut merged, record));
        }
        self.flush(&mut merged);
        self.pages.append(&mut later);
    }

    fn gather(&mut self, last_page: &mut Vec<Record>, record: Record) {
        last_page.push(record);
        if last_page.len() == CAPACITY {
            self.flush(last_page);
        }
    }

    fn flush(&mut self, last_page: &mut Vec<Record>) {
        if !last_page.is_empty() {
            self.add_page(self.pages.len(), last_page);
            last_page.clear();
        }
    }

    /// Lets `edit` change anything of each record but its ID and its owner.
    pub fn edit_all(&mut self, mut edit: impl FnMut(&mut Record)) {
        let mut records = Vec::new();
        (0..self.pages.len()).for_each(|at| self.edit_page(at, &mut records, |_| true, &mut edit));
    }

    /// Takes all of a consumer's records from it, and then lets `edit` change them as [`Pending::edit_all`] does.
    pub fn release_owned(&mut self, owner: Slot, mut edit: impl FnMut(&mut Record)) {
        let Some(owned) = self.owners.edited_mut().and_then(|owners| owners.remove(owner)) else { return };
        let mut records = Vec::new();
        for span in owned.spans {
            for at in self.pages_within(span) {
                let release = |record: &mut Record| {
                    record.owner = None;
                    edit(record);
                };
                if self.pages[at].page.common_state().is_none_or(|state| state.0 == Some(owner)) {
                    self.edit_page(at, &mut records, |record| record.owner == Some(owner), release);
                }
            }
        }
    }

    fn edit_page(
        &mut self,
        at: usize,
        records: &mut Vec<Record>,
        is_meant: impl Fn(&Record) -> bool,
        mut edit: impl FnMut(&mut Record),
    ) {
        records.clear();
        records.extend(self.pages[at].page.records());
        let mut has_changed = false;
        for record in records.iter_mut().filter(|record| is_meant(record)) {
            self.uncount((record.owner, record.is_waiting), 1);
            edit(record);
            self.count(at, record, record.owner);
            has_changed = true;
        }
        if has_changed {
            self.replace_page(at, records);
        }
    }

    fn pages_within(&self, (start, end): (Id, Id)) -> Range<usize> {
        self.page_for(start).unwrap_or(0)..self.page_for(end).map_or(0, |last| last + 1)
    }

    /// Removes all of a consumer's records, whole pages at a time where it can.
    pub fn remove_owned(&mut self, owner: Slot) {
        let Some(owned) = self.owners.edited_mut().and_then(|owners| owners.remove(owner)) else { return };
        for span in owned.spans {
            let Range { start: first, end: past } = self.pages_within(span);
            // Later pages step aside, so that those that go need not be removed one by one.
            let mut kept = first;
            for at in first..past {
                if self.strip_owned(at, owner) {
                    self.pages.swap(kept, at);
                    kept += 1;
                } else {
                    self.indexes.leave(self.pages[at].fence, &self.pages[at].page);
                }
            }
            self.pages.drain(kept..past.max(kept));
        }
        self.release_spare_room();
    }

    /// Says whether the page still holds any records.
    fn strip_owned(&mut self, at: usize, owner: Slot) -> bool {
        let page = &self.pages[at].page;
        work::count(page.count(), 0);
        if let Some(state) = page.common_state() {
            if state.0 == Some(owner) {
                self.uncount(state, page.count() as u64);
            }
            return state.0 != Some(owner);
        }
        for place in page.live_from(0) {
            let state = self.pages[at].page.state(place);
            if state.0 == Some(owner) {
                self.pages[at].page.remove(place, 1);
                self.uncount(state, 1);
            }
        }
        self.pages[at].page.count() > 0
    }
}
