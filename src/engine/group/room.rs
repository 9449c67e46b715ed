//! `MAXPENDING`: the room that running deliveries leave for new ones.
//!
//! A delivery whose entry has gone takes no room. The group lists those as they come about, so that a read need not
//! look for them. The list follows from the logical state, and is neither stored nor replicated.

use super::Group;
use super::id_map::IdSet;
use crate::engine::entry::id::Id;
use crate::engine::log::Cursor;

impl Group {
    /// How many more new entries `MAXPENDING` allows.
    pub fn room(&self) -> u64 {
        self.room_after(0)
    }

    /// The same once this many more deliveries are running.
    pub fn room_after(&self, started: u64) -> u64 {
        match self.policy().max_pending {
            0 => u64::MAX,
            most => most.saturating_sub(self.pending.busy() + started - self.recovery.bodiless.len() as u64),
        }
    }

    /// Brings the list up to date for IDs whose records or entries have just appeared.
    pub(super) fn review_bodies(&mut self, ids: impl IntoIterator<Item = Id>, entries: &mut Cursor) {
        if !self.policy().has_pending_limit() {
            return;
        }
        for id in ids {
            if !self.has_body(id, entries) && self.pending.get(id).is_some_and(|record| record.is_busy()) {
                self.recovery.edit().bodiless.insert(id, ());
            } else if let Some(recovery) = self.recovery.edited_mut() {
                recovery.bodiless.remove(id);
            }
        }
    }

    /// Builds or drops the list, as `MAXPENDING` is turned on or off.
    pub(super) fn relist_bodiless(&mut self, entries: &mut Cursor) {
        let mut bodiless = IdSet::new();
        self.find_bodiless(entries).for_each(|id| _ = bodiless.insert(id, ()));
        if bodiless.len() + self.recovery.bodiless.len() > 0 {
            self.recovery.edit().bodiless = bodiless;
        }
    }

    pub(super) fn find_bodiless(&self, entries: &mut Cursor) -> impl Iterator<Item = Id> {
        let records =
            self.policy().has_pending_limit().then(|| self.pending.from(Id::MIN)).into_iter().flatten();
        let bodiless = records.filter(|record| record.is_busy() && !self.has_body(record.id, entries));
        bodiless.map(|record| record.id)
    }
}
