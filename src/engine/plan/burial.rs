//! Giving up on pending entries that can be delivered no more, with the true reason.

use super::Txn;
use crate::engine::entry::id::Id;
use crate::engine::group::pending::Record;
use crate::engine::group::{Change, Nack, NackMode, Recount, Verdict};

pub(super) const MAX_DELIVERIES: &[u8] = b"max-deliveries";
const CONSUMER_DELETED: &[u8] = b"consumer-deleted";

impl Txn<'_> {
    /// Keeps the records that can be delivered. Of the others, it forgets those whose entries are gone, whose IDs it
    /// returns, and buries those that are spent.
    pub(super) fn keep_deliverable(
        &mut self,
        name: &[u8],
        records: &mut Vec<Record>,
        recount: Recount,
    ) -> Vec<Id> {
        let (mut gone, mut spent) = (Vec::new(), Vec::new());
        if records.is_empty() {
            return gone;
        }
        let (group, mut entries) = (self.group(name), self.stream.log().cursor());
        records.retain(|record| {
            let verdict = group.verdict(record, recount, self.now, &mut entries);
            match verdict {
                Verdict::Gone => gone.push(record.id),
                Verdict::Spent => spent.push(*record),
                Verdict::Deliver | Verdict::NotYet => {}
            }
            verdict == Verdict::Deliver
        });
        drop(entries);
        if !gone.is_empty() {
            self.change(name, Change::Forget { ids: gone[..].into() });
        }
        self.bury(name, &spent, MAX_DELIVERIES);
        gone
    }

    /// Makes dead letters. `cause` is the reason of those that were given none, and whose leases did not run out.
    pub(super) fn bury(&mut self, name: &[u8], records: &[Record], cause: &[u8]) {
        if records.is_empty() {
            return;
        }
        let (at, group) = (self.now, self.group(name));
        // `Bury` says `lease-expired` unless a reason was given, and `Nack` would replace one that was.
        let (explained, unexplained): (Vec<&Record>, _) =
            records.iter().partition(|record| record.has_lease_expired(at) || group.has_reason(record.id));
        let ids = |records: Vec<&Record>| records.iter().map(|record| record.id).collect();
        let how = Nack {
            mode: NackMode::Fatal,
            at,
            delay_ms: None,
            deliveries: None,
            reason: Some(cause),
            force: false,
        };
        self.change(name, Change::Bury { at, ids: ids(explained) });
        self.change(name, Change::Nack { how, ids: ids(unexplained) });
    }

    /// Deletes a consumer, and returns how many entries it held. Those on their last delivery die.
    pub fn delete_consumer(&mut self, name: &[u8], consumer: &[u8]) -> u64 {
        let group = self.group(name);
        let Some(slot) = group.consumers().find(consumer) else { return 0 };
        let (held, policy) = (group.pending().owned_by(slot), group.policy());
        if policy.max_deliver > 0 {
            let records = group.pending().owned_from(slot, Id::MIN);
            let spent: Vec<Record> = records.filter(|record| policy.is_spent(record.deliveries)).collect();
            self.bury(name, &spent, CONSUMER_DELETED);
        }
        self.change(name, Change::RemoveConsumer { consumer, at: self.now });
        held
    }
}
