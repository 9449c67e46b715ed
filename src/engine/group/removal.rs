//! What a group does when entries are deleted or trimmed from under it, or their IDs are used again.

use std::ops::RangeInclusive;

use super::pending::Slot;
use super::{Group, Policy};
use crate::engine::entry::id::Id;
use crate::engine::log::{Cursor, Log};
use crate::engine::report::Report;

/// The entries that are leaving the log, by what they are to the group.
#[derive(Default)]
struct Leaving {
    held: Vec<Id>,
    waiting: Vec<Id>,
    /// Listed only under `MAXPENDING`.
    running: Vec<Id>,
}

impl Leaving {
    fn add(&mut self, id: Id, (owner, is_waiting): (Option<Slot>, bool), policy: &Policy) {
        if is_waiting {
            self.waiting.push(id);
        } else if owner.is_some() && policy.has_pending_limit() {
            self.running.push(id);
        }
    }
}

impl Group {
    pub(super) fn entries_deleted(&mut self, ids: &[Id], report: &mut Report) {
        if !self.policy().has_lease() && !self.policy().has_pending_limit() {
            return;
        }
        let mut leaving = Leaving::default();
        for &id in ids.iter().filter(|&&id| !self.is_revived(id)) {
            match self.pending.get(id) {
                Some(record) => leaving.add(id, (record.owner, record.is_waiting), self.policy()),
                None => leaving.held.extend(self.is_held(id).then_some(id)),
            }
        }
        self.let_go(leaving, report);
    }

    /// Accounts for a trim of the log's oldest `count` entries, the last of which is `through`, before it happens.
    pub(super) fn entries_trimmed(&mut self, log: &Log, count: u64, through: Id, report: &mut Report) {
        let (Some(floor), mut entries) = (log.first_id(), log.cursor()) else { return };
        if self.skips_any_ahead() {
            self.ahead.skipped -= self.count_skipped(floor..=through, &mut entries);
        }
        let held = self.recovery.order.iter().flat_map(|order| order.held_ids(floor..=through));
        let mut leaving =
            Leaving { held: held.filter(|&id| !self.is_revived(id)).collect(), ..Leaving::default() };
        let mut lost = leaving.held.len() as u64;
        self.pending.states(floor, through).for_each(|(id, state)| {
            if !self.is_revived(id) && entries.find(id) {
                lost += u64::from(id <= self.cursor);
                leaving.add(id, state, self.policy());
            }
        });
        lost += if self.cursor < through { count - log.count_through(self.cursor) } else { 0 };
        self.counters.lost = self.counters.lost.saturating_add(lost);
        self.let_go(leaving, report);
    }

    /// Nothing but a later delivery was to come of a held or a waiting entry. A running delivery keeps its record, and
    /// gives up its room.
    fn let_go(&mut self, Leaving { held, waiting, running }: Leaving, report: &mut Report) {
        self.unhold_all(held);
        self.settle(&waiting, report);
        running.into_iter().for_each(|id| _ = self.recovery.edit().bodiless.insert(id, ()));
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
        let (ids, mut entries, mut gone) = (self.pending.ids(Id::MIN, through), log.cursor(), Vec::new());
        ids.filter(|&id| !self.has_body(id, &mut entries)).for_each(|id| gone.push(id));
        self.settle(&gone, report) > 0
    }
}
