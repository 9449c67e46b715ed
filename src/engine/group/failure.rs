//! What happens when a delivery fails, an entry is deleted from under a group, or a consumer goes quiet.

use std::sync::Arc;

use super::change::{Fate, Recount, Release};
use super::{DeadLetter, Group};
use crate::engine::base::time;
use crate::engine::entry::id::Id;
use crate::engine::group::pending::{Queue, Record, Slot};
use crate::engine::log::{Cursor, Log};
use crate::engine::report::{Event, Report};

impl Group {
    /// Up to `most` deliveries whose leases have ended, the earliest first.
    pub(in crate::engine) fn expired(&self, now: u64, most: u64) -> Vec<Record> {
        if !self.policy().has_lease() {
            return Vec::new();
        }
        self.pending.first_in(Queue::Leased, now, most, |_| true)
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
        let consumer = self.consumers.get(slot);
        if self.pending.owned_by(slot) > 0 {
            self.consumers.unwatch(slot);
        } else if !is_up(consumer.seen_at) {
            self.consumers.watch_from(slot, consumer.seen_at);
        } else if is_blocked(&self.name, &consumer.name) {
            self.consumers.watch_from(slot, now);
        } else {
            return Some(Some(consumer.name.clone()));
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
                if let Some(fields) = self.body(id, entries).map(Into::into) {
                    let reason = self.recovery.reason_for(id, reason);
                    self.recovery.edit().add_dead(id, DeadLetter { fields, deliveries, died_at: at, reason });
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
        let records: Vec<Record> = self.pending.owned_from(slot, Id::MIN).collect();
        for record in records {
            let due = if record.is_waiting { record.due.max(at) } else { at };
            self.fail(Record { owner: None, ..record }, Fate::Retry { due }, entries, report);
        }
    }

    pub(super) fn revive(&mut self, id: Id, at: u64) -> bool {
        if !self.policy().has_lease() || !self.dead().contains_key(&id) {
            return false;
        }
        // Without a lease in between, `>` or FORCE may have handed out the same entry again.
        let is_in_flight = self.pending.contains(id) || self.is_held(id);
        let recovery = self.recovery.edit();
        let Some(DeadLetter { fields, .. }) = recovery.take_dead(id).filter(|_| !is_in_flight) else {
            return true;
        };
        let mut lane = None;
        let value = recovery.policy.order_by.as_ref().and_then(|field| fields.get().value(field));
        if let Some((order, value)) = recovery.order.as_mut().zip(value) {
            lane = order.take(value);
            if lane.is_none() {
                order.hold(id, Some(value));
            }
        }
        recovery.add_revived(id, fields);
        if !self.is_held(id) {
            self.put(Record {
                id,
                is_waiting: true,
                delivered_at: at,
                due: time::after(at, 0),
                lane,
                ..Record::default()
            });
        }
        true
    }

    /// Lets go of entries that are leaving the log, if nothing but a later delivery was to come of them. A running
    /// delivery keeps its record, and gives up its room.
    pub(in crate::engine) fn entries_deleted(&mut self, ids: &[Id], report: &mut Report) {
        if !self.policy().has_lease() && !self.policy().has_pending_limit() {
            return;
        }
        for &id in ids {
            if self.is_revived(id) || self.unhold(id) {
                continue;
            }
            match self.pending.get(id) {
                Some(record) if record.is_waiting => _ = self.settle(&[id], report),
                Some(record) if record.is_busy() => self.note_bodiless(id),
                _ => {}
            }
        }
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
        let pending = self.pending.from(floor).map(|record| record.id).take_while(|&id| id <= through);
        let held = self.recovery.order.iter().flat_map(|order| order.held(..=through)).map(|held| held.0);
        let unsettled: Vec<Id> =
            pending.chain(held).filter(|&id| !self.is_revived(id) && entries.find(id)).collect();
        let unread = if self.cursor < through { count - log.count_through(self.cursor) } else { 0 };
        let lost = unread + unsettled.iter().filter(|&&id| id <= self.cursor).count() as u64;
        self.counters.lost = self.counters.lost.saturating_add(lost);
        self.entries_deleted(&unsettled, report);
    }

    /// Drops the pending records up to `through` whose entries are not in the log. Says whether there were any.
    pub(in crate::engine) fn forget_through(&mut self, through: Id, log: &Log, report: &mut Report) -> bool {
        let (ids, mut entries) = (self.pending.from(Id::MIN).map(|record| record.id), log.cursor());
        let gone: Vec<Id> =
            ids.take_while(|&id| id <= through).filter(|&id| !self.has_body(id, &mut entries)).collect();
        self.settle(&gone, report) > 0
    }
}
