//! Failed deliveries: whether each is retried and when, or dies and why.

use super::Txn;
use crate::engine::base::time;
use crate::engine::base::work::Budget;
use crate::engine::entry::id::Id;
use crate::engine::group::pending::Record;
use crate::engine::group::{Change, Fate, Group, Policy, Recount, Release, Verdict, fates};
use crate::engine::log::Cursor;

const LEASE_EXPIRED: &[u8] = b"lease-expired";
const NACKED: &[u8] = b"nack";
pub(super) const MAX_DELIVERIES: &[u8] = b"max-deliveries";
const CONSUMER_DELETED: &[u8] = b"consumer-deleted";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NackMode {
    Silent,
    Fail,
    Fatal,
}

pub struct Nack<'a> {
    pub mode: NackMode,
    pub delay_ms: Option<u64>,
    pub deliveries: Option<u64>,
    pub reason: Option<&'a [u8]>,
    pub force: bool,
}

/// The fate of an entry whose delivery failed at `at`, with the policy's wait unless another is given.
fn fate(
    policy: &Policy,
    deliveries: u64,
    at: u64,
    wait_ms: Option<u64>,
    reason: &'static [u8],
) -> Fate<'static> {
    match policy.is_spent(deliveries) {
        true => Fate::Die { at, reason },
        false => {
            Fate::Retry { due: time::after(at, wait_ms.unwrap_or_else(|| policy.backoff_ms(deliveries))) }
        }
    }
}

/// Spends what it takes to make an entry's dead letter.
pub(super) fn charge_burial(group: &Group, id: Id, entries: &mut Cursor, budget: &mut Budget) {
    budget.spend(0, group.body(id, entries).map_or(0, |fields| fields.size()));
    entries.charge(budget);
}

impl Txn<'_> {
    /// Returns how many entries were given back.
    pub fn nack(&mut self, name: &[u8], nack: &Nack, ids: &[Id]) -> u64 {
        let (at, group) = (self.now, self.group(name));
        let recount = match (nack.deliveries, nack.mode) {
            (Some(deliveries), _) => Recount::Set { deliveries },
            (None, NackMode::Silent) => Recount::Refund,
            (None, NackMode::Fatal) if !group.policy().has_lease() => {
                Recount::Set { deliveries: Record::MAX_DELIVERIES }
            }
            (None, _) => Recount::Keep,
        };
        let fate_of = |place: usize| {
            let deliveries =
                || group.deliveries_after(&group.pending().get(ids[place]).unwrap_or_default(), recount);
            match nack.mode {
                _ if !group.policy().has_lease() => Fate::Retry { due: 0 },
                NackMode::Silent => fate(group.policy(), deliveries(), at, nack.delay_ms.or(Some(0)), NACKED),
                NackMode::Fail => fate(group.policy(), deliveries(), at, nack.delay_ms, NACKED),
                NackMode::Fatal => Fate::Die { at, reason: NACKED },
            }
        };
        let (how, fates) =
            (Release { at, recount, reason: nack.reason, force: nack.force }, fates(ids, fate_of));
        self.change(name, Change::Release { how, fates })
    }

    /// Fails the deliveries whose leases have ended, as of their ends.
    pub(super) fn expire_leases(&mut self, name: &[u8], budget: &mut Budget) {
        let (group, mut entries) = (self.group(name), self.stream.log().cursor());
        let (ended, mut ids) = (group.expired(self.now, budget), Vec::new());
        for record in &ended {
            if budget.is_spent() && !ids.is_empty() {
                break;
            } else if group.policy().is_spent(record.deliveries) {
                charge_burial(group, record.id, &mut entries, budget);
            } else {
                // Failing looks for the entry too.
                group.has_body(record.id, &mut entries);
                entries.charge(budget);
            }
            ids.push(record.id);
        }
        drop(entries);
        let fates =
            fates(&ids, |at| fate(group.policy(), ended[at].deliveries, ended[at].due, None, LEASE_EXPIRED));
        self.change(name, Change::Fail { fates });
    }

    /// Keeps the records that can be delivered. Of the others, it forgets those whose entries are gone, whose IDs it
    /// returns, and buries those that are spent. If the budget runs out, it keeps none from there on.
    pub(super) fn keep_deliverable(
        &mut self,
        name: &[u8],
        records: &mut Vec<Record>,
        recount: Recount,
        budget: &mut Budget,
    ) -> Vec<Id> {
        let (mut gone, mut spent) = (Vec::new(), Vec::new());
        if records.is_empty() {
            return gone;
        }
        let (group, mut entries) = (self.group(name), self.stream.log().cursor());
        records.retain(|record| {
            let verdict =
                (!budget.is_spent()).then(|| group.verdict(record, recount, self.now, &mut entries));
            match verdict {
                Some(Verdict::Gone) => gone.push(record.id),
                Some(Verdict::Spent) => spent.push(*record),
                Some(Verdict::Deliver | Verdict::NotYet) | None => return verdict == Some(Verdict::Deliver),
            }
            charge_burial(group, record.id, &mut entries, budget);
            false
        });
        drop(entries);
        if !gone.is_empty() {
            self.change(name, Change::Forget { ids: gone[..].into() });
        }
        self.bury(name, &spent, MAX_DELIVERIES);
        gone
    }

    /// Makes dead letters. `cause` is the reason of those that were given none, and whose leases did not run out.
    pub(super) fn bury(&mut self, name: &[u8], records: &[Record], cause: &'static [u8]) {
        if records.is_empty() {
            return;
        }
        let (at, ids): (u64, Vec<Id>) = (self.now, records.iter().map(|record| record.id).collect());
        let reason = |place: usize| if records[place].has_lease_expired(at) { LEASE_EXPIRED } else { cause };
        self.change(
            name,
            Change::Fail { fates: fates(&ids, |place| Fate::Die { at, reason: reason(place) }) },
        );
    }

    /// Deletes a consumer, and returns how many entries it owned. Those on their last delivery die.
    pub fn delete_consumer(&mut self, name: &[u8], consumer: &[u8]) -> u64 {
        let group = self.group(name);
        let Some(slot) = group.consumers().find(consumer) else { return 0 };
        let (owned, policy) = (group.pending().owned_by(slot), group.policy());
        if policy.max_deliver > 0 {
            let records = group.pending().owned_from(slot, Id::MIN);
            let spent: Vec<Record> = records.filter(|record| policy.is_spent(record.deliveries)).collect();
            self.bury(name, &spent, CONSUMER_DELETED);
        }
        self.change(name, Change::RemoveConsumer { consumer, at: self.now });
        owned
    }
}
