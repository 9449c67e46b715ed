//! What happens when a delivery fails, a dead letter is retried, or a consumer goes.

use std::sync::Arc;

use super::change::{Fate, Recount, Release};
use super::letters::Letters;
use super::recovery::Recovery;
use super::{Consumer, DeadLetter, Group};
use crate::engine::base::time;
use crate::engine::base::work::{self, Budget};
use crate::engine::entry::fields::OwnedFields;
use crate::engine::entry::id::Id;
use crate::engine::group::pending::{Queue, Record, Slot};
use crate::engine::log::Cursor;
use crate::engine::report::{Event, Report};

/// Up to this many are quicker to store one by one than to merge into the pending list.
const FEW_LETTERS: usize = 4;

impl Group {
    /// As many deliveries whose leases have ended as the budget has items, the earliest first. It may run out before
    /// any is found.
    pub(in crate::engine) fn expired(&self, now: u64, budget: &mut Budget) -> Vec<Record> {
        if !self.policy().has_lease() {
            return Vec::new();
        }
        self.pending.first_in(Queue::Leased, now, budget.items(), budget, |_| true).unwrap_or_default()
    }

    /// Looks at the consumer that has been quiet longest. Returns nothing if its time is not up, or else its name if
    /// it is to be removed.
    pub(in crate::engine) fn review_consumer(
        &mut self,
        now: u64,
        is_blocked: &dyn Fn(&[u8], &[u8]) -> bool,
    ) -> Option<Option<Arc<[u8]>>> {
        let ttl_ms = self.policy().consumer_ttl_ms;
        let is_up = |since| ttl_ms > 0 && time::after(since, ttl_ms) <= now;
        let (_, slot) = self.consumers.longest_watched().filter(|watched| is_up(watched.0))?;
        let &Consumer { ref name, seen_at, .. } = self.consumers.get(slot);
        if self.pending.owned_by(slot) > 0 {
            self.consumers.edit().unwatch(slot);
        } else if !is_up(seen_at) {
            self.consumers.edit().watch_from(slot, seen_at);
        } else if is_blocked(&self.name, name) {
            self.consumers.edit().watch_from(slot, now);
        } else {
            return Some(Some(name.clone()));
        }
        Some(None)
    }

    pub(super) fn fail(&mut self, record: Record, fate: Fate, entries: &mut Cursor, report: &mut Report) {
        let Record { id, deliveries, .. } = record;
        match fate {
            Fate::Retry { due } if self.has_body(id, entries) => {
                return self.put(Record { is_waiting: true, due: time::after(due, 0), ..record });
            }
            Fate::Retry { .. } => {}
            Fate::Die { at, reason } => {
                if let Some(fields) = self.body(id, entries).map(OwnedFields::from) {
                    work::count(0, fields.heap_size());
                    let reason = self.recovery.reason_for(id, reason);
                    self.recovery
                        .edit()
                        .dead
                        .insert(id, DeadLetter { fields, deliveries, died_at: at, reason });
                    report.events.insert(Event::Died);
                }
            }
        }
        self.settle(&[id], report);
    }

    pub(super) fn extend(&mut self, id: Id, until: u64) -> bool {
        let record = self.leased(id).filter(|record| record.owner.is_some());
        record
            .map(|record| self.put(Record { is_waiting: false, due: time::after(until.max(1), 0), ..record }))
            .is_some()
    }

    pub(super) fn leased(&self, id: Id) -> Option<Record> {
        self.pending.get(id).filter(|_| self.policy().has_lease())
    }

    /// A record's delivery count once it is released. Under a lease a delivery can be taken back only once, or
    /// `MAXDELIVER` would not hold.
    pub(in crate::engine) fn deliveries_after(&self, record: &Record, recount: Recount) -> u64 {
        let is_refunded = recount == Recount::Refund && record.owner.is_none() && self.policy().has_lease();
        (if is_refunded { record.deliveries } else { recount.after(record.deliveries) })
            .min(Record::MAX_DELIVERIES)
    }

    /// Says whether the entry was pending, or could be forced to be. `reason` is that of `how`, to be shared.
    pub(super) fn release(
        &mut self,
        id: Id,
        how: &Release,
        reason: Option<&Arc<[u8]>>,
        fate: Fate,
        entries: &mut Cursor,
        report: &mut Report,
    ) -> bool {
        let Some(old) = self.record_or_forced(id, how.force, 0, entries) else { return false };
        let delivered_at = if old.delivered_at == 0 { how.at } else { old.delivered_at };
        let record =
            Record { owner: None, delivered_at, deliveries: self.deliveries_after(&old, how.recount), ..old };
        if !self.policy().has_lease() {
            self.releases = time::after(self.releases, 1);
            self.put(Record { due: self.releases, ..record });
            return true;
        }
        if let Some(reason) = reason {
            self.recovery.edit().reasons.insert(id, reason.clone());
        }
        // A forced record has to be on the list, to give back its turn if it dies.
        if how.force {
            self.put(Record { is_waiting: true, ..record });
        }
        self.fail(record, fate, entries, report);
        true
    }

    /// Hands a departing consumer's entries to the others. Those already waiting keep their backoff.
    pub(super) fn release_all(&mut self, slot: Slot, at: u64, entries: &mut Cursor, report: &mut Report) {
        let (revived, mut gone) = (&self.recovery.revived, Vec::new());
        self.pending.release_owned(slot, |record| {
            record.due = time::after(if record.is_waiting { record.due.max(at) } else { at }, 0);
            record.is_waiting = true;
            if !entries.find(record.id) && !revived.contains(record.id) {
                gone.push(record.id);
            }
        });
        self.settle(&gone, report);
    }

    /// Returns how many dead letters `take` took.
    pub(super) fn revive(&mut self, take: impl FnOnce(&mut Letters) -> Letters, at: u64) -> u64 {
        if !self.policy().has_lease() {
            return 0;
        }
        let mut letters = take(&mut self.recovery.edit().dead);
        let count = letters.len() as u64;
        // Without a lease in between, `>` or FORCE may have handed out the same entry again.
        let is_in_flight = |&id: &Id| self.pending.contains(id) || self.is_held(id);
        if self.first_unsettled().is_some() {
            letters.take(&letters.ids().filter(is_in_flight).collect::<Vec<_>>());
        }
        let (Recovery { order, revived, .. }, policy) = (self.recovery.edit(), &*self.policy);
        let fresh =
            Record { is_waiting: true, delivered_at: at, due: time::after(at, 0), ..Record::default() };
        let records = letters.iter().filter_map(|(id, letter)| {
            let value = policy.order_by.as_ref().and_then(|field| letter.fields.get().value(field));
            let Some((order, value)) = order.as_mut().zip(value) else { return Some(Record { id, ..fresh }) };
            let lane = order.take(value);
            if lane.is_none() {
                order.hold(id, Some(value));
            }
            lane.map(|_| Record { id, lane, ..fresh })
        });
        match letters.len() {
            ..=FEW_LETTERS => records.for_each(|record| _ = self.pending.put(record)),
            _ => self.pending.add_released(records),
        }
        revived.absorb(letters);
        count
    }
}
