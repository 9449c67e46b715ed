//! What a group does when entries are deleted or trimmed from under it, or their IDs are used again.

use std::ops::RangeInclusive;

use super::Group;
use crate::engine::entry::id::Id;
use crate::engine::log::{Cursor, Log};
use crate::engine::report::Report;

impl Group {
    /// Lets go of entries that are leaving the log, if nothing but a later delivery was to come of them. A running
    /// delivery keeps its record, and gives up its room.
    pub(in crate::engine) fn entries_deleted(&mut self, ids: &[Id], report: &mut Report) {
        let limits_pending = self.policy().has_pending_limit();
        if !self.policy().has_lease() && !limits_pending {
            return;
        }
        let (mut held, mut waiting, mut running) = (Vec::new(), Vec::new(), Vec::new());
        for &id in ids.iter().filter(|&&id| !self.is_revived(id)) {
            match self.pending.get(id) {
                Some(record) if record.is_waiting => waiting.push(id),
                Some(record) if record.is_busy() && limits_pending => running.push(id),
                None if self.is_held(id) => held.push(id),
                _ => {}
            }
        }
        held.sort_unstable();
        held.dedup();
        self.unhold_all(&held);
        self.settle(&waiting, report);
        self.note_bodiless(running);
    }

    /// Accounts for a trim of the log's oldest `count` entries, the last of which is `through`, before it happens.
    pub(in crate::engine) fn entries_trimmed(
        &mut self,
        log: &Log,
        count: u64,
        through: Id,
        report: &mut Report,
    ) {
        let (Some(floor), mut entries) = (log.first_id(), log.cursor()) else { return };
        if self.skips_any_ahead() {
            self.ahead.skipped -= self.count_skipped(floor..=through, &mut entries);
        }
        let held =
            self.recovery.order.iter().flat_map(|order| order.held(floor..=through)).map(|held| held.0);
        let unsettled = self.pending.ids(floor, through).chain(held);
        let unsettled: Vec<Id> = unsettled.filter(|&id| !self.is_revived(id) && entries.find(id)).collect();
        let unread = if self.cursor < through { count - log.count_through(self.cursor) } else { 0 };
        let lost = unread + unsettled.iter().filter(|&&id| id <= self.cursor).count() as u64;
        self.counters.lost = self.counters.lost.saturating_add(lost);
        self.entries_deleted(&unsettled, report);
    }

    /// Takes note of new entries under IDs that the group may still know.
    pub(in crate::engine) fn ids_reused(&mut self, ids: RangeInclusive<Id>, entries: &mut Cursor) {
        let pending: Vec<Id> = self.pending.ids(*ids.start(), *ids.end()).collect();
        pending.iter().for_each(|&id| self.pending.offer_again(id));
        self.review_bodies(pending, entries);
        self.ahead.skipped += self.count_skipped(ids, entries);
    }

    /// Drops the pending records up to `through` whose entries are not in the log. Says whether there were any.
    pub(in crate::engine) fn forget_through(&mut self, through: Id, log: &Log, report: &mut Report) -> bool {
        let (ids, mut entries) = (self.pending.ids(Id::MIN, through), log.cursor());
        let gone: Vec<Id> = ids.filter(|&id| !self.has_body(id, &mut entries)).collect();
        self.settle(&gone, report) > 0
    }
}
