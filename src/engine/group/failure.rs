//! What happens when a delivery fails, an entry is deleted from under a group, or a consumer goes quiet.

use std::sync::{Arc, LazyLock};

use super::change::{Nack, NackMode};
use super::{DeadLetter, Group};
use crate::engine::base::time;
use crate::engine::entry::id::Id;
use crate::engine::group::pending::{Queue, Record, Slot};
use crate::engine::log::{Cursor, Log};
use crate::engine::report::{Event, Report};

type Reason = LazyLock<Arc<[u8]>>;
static LEASE_EXPIRED: Reason = LazyLock::new(|| Arc::from(&b"lease-expired"[..]));
static NACKED: Reason = LazyLock::new(|| Arc::from(&b"nack"[..]));

/// A delivery's failure.
struct Failure {
    at: u64,
    /// When the entry is due again; none if it is to die.
    retry_at: Option<u64>,
    reason: &'static Reason,
}

impl Group {
    /// Up to `most` entries whose leases have ended.
    pub(in crate::engine) fn expired(&self, now: u64, most: u64) -> Vec<Id> {
        if !self.policy().has_lease() {
            return Vec::new();
        }
        self.pending.first_in(Queue::Leased, now, most, |_| true).iter().map(|record| record.id).collect()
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

    /// The failure of a record's delivery, with the policy's wait unless another is given.
    fn failure(&self, record: &Record, at: u64, wait_ms: Option<u64>, reason: &'static Reason) -> Failure {
        let wait_ms = wait_ms.unwrap_or_else(|| self.policy().backoff_ms(record.deliveries));
        Failure {
            at,
            retry_at: (!self.policy().is_spent(record.deliveries)).then(|| time::after(at, wait_ms)),
            reason,
        }
    }

    fn fail(&mut self, record: Record, failure: Failure, entries: &mut Cursor, report: &mut Report) {
        let Record { id, deliveries, .. } = record;
        if let Some(due) = failure.retry_at.filter(|_| self.has_body(id, entries)) {
            return self.put(Record { is_waiting: true, due, ..record });
        }
        if let Some(fields) = self.body(id, entries).map(Into::into) {
            let reason = self.recovery.reasons.get(&id).unwrap_or(failure.reason).clone();
            self.recovery.edit().add_dead(id, DeadLetter { fields, deliveries, died_at: failure.at, reason });
            report.events.insert(Event::Died);
        }
        self.settle(&[id], report);
    }

    pub(super) fn expire(&mut self, id: Id, entries: &mut Cursor, report: &mut Report) -> bool {
        let Some(record) = self.leased(id).filter(Record::is_busy) else { return false };
        self.fail(record, self.failure(&record, record.due, None, &LEASE_EXPIRED), entries, report);
        true
    }

    pub(super) fn bury_spent(&mut self, id: Id, at: u64, entries: &mut Cursor, report: &mut Report) -> bool {
        let Some(record) = self.leased(id) else { return false };
        self.fail(record, Failure { at, retry_at: None, reason: &LEASE_EXPIRED }, entries, report);
        true
    }

    pub(super) fn extend(&mut self, id: Id, until: u64) -> bool {
        let record = self.leased(id).filter(|record| record.owner.is_some());
        record
            .map(|record| self.put(Record { is_waiting: false, due: time::after(until.max(1), 0), ..record }))
            .is_some()
    }

    fn leased(&self, id: Id) -> Option<Record> {
        self.pending.get(id).filter(|_| self.policy().has_lease())
    }

    pub(super) fn nack(&mut self, how: &Nack, ids: &[Id], entries: &mut Cursor, report: &mut Report) -> u64 {
        let (has_lease, reason) = (self.policy().has_lease(), how.reason.map(Arc::<[u8]>::from));
        let mut released = 0;
        for &id in ids {
            let Some(old) = self.record_or_forced(id, how.force, 0, entries) else { continue };
            let deliveries = how.deliveries.unwrap_or(match how.mode {
                // One delivery can be taken back only once, or MAXDELIVER would not hold.
                NackMode::Silent if !has_lease || old.owner.is_some() => old.deliveries.saturating_sub(1),
                NackMode::Fatal if !has_lease => Record::MAX_DELIVERIES,
                _ => old.deliveries,
            });
            let delivered_at = if old.delivered_at == 0 { how.at } else { old.delivered_at };
            let mut record = Record {
                owner: None,
                delivered_at,
                deliveries: deliveries.min(Record::MAX_DELIVERIES),
                ..old
            };
            released += 1;
            if !has_lease {
                self.releases = time::after(self.releases, 1);
                record.due = self.releases;
                self.put(record);
                continue;
            }
            if let Some(reason) = &reason {
                self.recovery.edit().reasons.insert(id, reason.clone());
            }
            let failure = match how.mode {
                NackMode::Silent => self.failure(&record, how.at, how.delay_ms.or(Some(0)), &NACKED),
                NackMode::Fail => self.failure(&record, how.at, how.delay_ms, &NACKED),
                NackMode::Fatal => Failure { at: how.at, retry_at: None, reason: &NACKED },
            };
            // A forced record has to be on the list, to give back its turn if it dies.
            self.put(Record { is_waiting: true, ..record });
            self.fail(record, failure, entries, report);
        }
        released
    }

    /// Hands a departing consumer's entries to the others. Those already waiting keep their backoff.
    pub(super) fn release_all(&mut self, slot: Slot, at: u64, entries: &mut Cursor, report: &mut Report) {
        let records: Vec<Record> = self.pending.owned_from(slot, Id::MIN).collect();
        for record in records {
            let wait_ms = if record.is_waiting { record.due.saturating_sub(at) } else { 0 };
            let failure = self.failure(&record, at, Some(wait_ms), &LEASE_EXPIRED);
            self.fail(Record { owner: None, ..record }, failure, entries, report);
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
                order.hold(id, value);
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
