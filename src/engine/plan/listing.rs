//! Listing pending entries, which changes nothing but may pass over any number of them.

use std::ops::RangeInclusive;

use super::Bookmark;
use crate::engine::base::work::Budget;
use crate::engine::entry::id::Id;
use crate::engine::group::Group;
use crate::engine::group::pending::{Record, Slot};

pub struct Listing<'a> {
    pub min_idle_ms: u64,
    pub range: RangeInclusive<Id>,
    pub most: usize,
    pub consumer: Option<&'a [u8]>,
    pub budget: Budget,
}

impl Listing<'_> {
    /// Takes one step, and gives the records if that was the last.
    pub fn search(&self, group: &Group, now: u64, bookmark: &mut Bookmark) -> Option<Vec<Record>> {
        let (pending, start, end) = (group.pending(), *self.range.start(), *self.range.end());
        let (found, next) = match self.consumer.map(|name| group.consumers().find(name)) {
            Some(None) => return Some(Vec::new()),
            Some(Some(owner)) => {
                let records = bookmark.records(pending, start, |from| pending.owned_from(owner, from));
                self.pick(records.take_while(|record| record.id <= end), Some(owner), now, bookmark)
            }
            None => {
                let idle_since =
                    if self.min_idle_ms == 0 { u64::MAX } else { now.saturating_sub(self.min_idle_ms) };
                let records =
                    bookmark.records(pending, start, |from| pending.idle_candidates(from, end, idle_since));
                self.pick(records, None, now, bookmark)
            }
        };
        next.inspect(|&next| bookmark.stop_at(next, &found)).is_none().then_some(found)
    }

    /// Also returns where to go on, if the budget ran out.
    fn pick(
        &self,
        mut records: impl Iterator<Item = Record>,
        owner: Option<Slot>,
        now: u64,
        bookmark: &Bookmark,
    ) -> (Vec<Record>, Option<Id>) {
        let (mut found, mut budget) = (Vec::new(), self.budget);
        while found.len() < self.most
            && let Some(record) = records.next()
        {
            if budget.is_spent() && bookmark.is_new(record.id) {
                return (found, Some(record.id));
            } else if record.has_idled(self.min_idle_ms, now) && (owner.is_none() || record.owner == owner) {
                budget.earn();
                found.push(record);
            } else {
                budget.glance(1);
            }
        }
        (found, None)
    }
}
