//! What a group has yet to be given.
//!
//! After its cursor was moved back, a group with a lease passes over the entries that it is already dealing with. It
//! keeps count of those, so that its lag takes no search. The count follows from the logical state, and is not stored.

use std::cell::Cell;
use std::ops::RangeInclusive;

use super::Group;
use crate::engine::base::work::Budget;
use crate::engine::entry::id::Id;
use crate::engine::log::{Cursor, Log};

#[derive(Clone, Debug, Default)]
pub(super) struct Ahead {
    /// The entries above the cursor that [`Group::skips`].
    pub skipped: u64,
    /// So is every entry from the cursor up to here.
    pub skipped_through: Cell<Id>,
}

impl Group {
    /// How many entries the group has yet to be given.
    pub fn lag(&self, log: &Log) -> u64 {
        self.unread_ahead(log) + self.held_count()
    }

    fn unread_ahead(&self, log: &Log) -> u64 {
        log.len() - log.count_through(self.cursor) - self.ahead.skipped
    }

    /// The oldest entry that the group has yet to be given. If the budget runs out, the outer result is nothing, and the
    /// next search goes on from there.
    pub fn first_unread(&self, log: &Log, budget: &mut Budget) -> Option<Option<Id>> {
        let (mut entries, through) = (log.cursor(), &self.ahead.skipped_through);
        let is_any = self.ahead.skipped == 0 || self.unread_ahead(log) > 0;
        let mut next = is_any.then(|| entries.seek_after(self.cursor.max(through.get()))).flatten();
        while let Some(id) = next.filter(|&id| self.skips(id)) {
            if budget.is_spent() {
                return None;
            }
            through.set(id);
            entries.charge(budget);
            next = entries.advance();
        }
        Some(self.held_ids().next().into_iter().chain(next).min())
    }

    pub(in crate::engine) fn skips_any_ahead(&self) -> bool {
        self.ahead.skipped > 0
    }

    /// Counts the entries of a range that are above the cursor, and that the group skips.
    pub(super) fn count_skipped(&self, range: RangeInclusive<Id>, entries: &mut Cursor) -> u64 {
        let (start, end) = range.into_inner();
        let start = self.cursor.next().map(|ahead| ahead.max(start));
        let Some(start) = start.filter(|&start| start <= end && self.policy().has_lease()) else { return 0 };
        let held = self.recovery.order.iter().flat_map(|order| order.held_ids(start..=end));
        // An entry that died before the group's lease was taken away can have been delivered again.
        let dead = self.dead().range(start..=end).map(|dead| dead.0);
        let dead = dead.filter(|&id| !self.pending.contains(id) && !self.is_held(id));
        self.pending.ids(start, end).chain(held).chain(dead).filter(|&id| entries.find(id)).count() as u64
    }

    /// After a change of the cursor or the lease.
    pub(super) fn recount_ahead(&mut self, entries: &mut Cursor) {
        self.ahead = Ahead { skipped: self.count_skipped(Id::MIN..=Id::MAX, entries), ..Ahead::default() };
    }

    /// Before an ID becomes pending, held or dead by other means than the cursor.
    pub(super) fn note_taken_up(&mut self, id: Id, entries: &mut Cursor) {
        let is_news = id > self.cursor && self.policy().has_lease() && !self.skips(id) && entries.find(id);
        self.ahead.skipped += u64::from(is_news);
    }

    /// Runs a change by which the group may be done with these IDs.
    pub(super) fn letting_go<T>(
        &mut self,
        ids: &[Id],
        entries: &mut Cursor,
        change: impl FnOnce(&mut Group) -> T,
    ) -> T {
        let skipped = if self.skips_any_ahead() { self.skipped_among(ids, entries) } else { Vec::new() };
        let result = change(self);
        for id in skipped {
            if !self.skips(id) {
                self.ahead.skipped -= 1;
                self.ahead.skipped_through.update(|through| through.min(id.previous().unwrap_or(Id::MIN)));
            }
        }
        result
    }

    /// Before entries leave the log.
    pub(in crate::engine) fn note_leaving(&mut self, ids: &[Id], entries: &mut Cursor) {
        self.ahead.skipped -= self.skipped_among(ids, entries).len() as u64;
    }

    /// Once the stream's last ID has changed, new entries can come anywhere above it.
    pub(in crate::engine) fn note_last_id(&self, last_id: Id) {
        self.ahead.skipped_through.update(|through| through.min(last_id));
    }

    fn skipped_among(&self, ids: &[Id], entries: &mut Cursor) -> Vec<Id> {
        let is_skipped = |&id: &Id| id > self.cursor && self.skips(id) && entries.find(id);
        let mut skipped: Vec<Id> = ids.iter().copied().filter(is_skipped).collect();
        skipped.sort_unstable();
        skipped.dedup();
        skipped
    }
}
