//! Claims, of named entries and of idle ones.

use std::collections::HashSet;

use super::Txn;
use crate::engine::base::work::Budget;
use crate::engine::entry::id::Id;
use crate::engine::group::pending::Record;
use crate::engine::group::{Assignment, Change, Group, Verdict};
use crate::engine::log::Cursor;

/// `AUTOCLAIM` looks at this many records for each one it may claim.
const ATTEMPTS_PER_CLAIM: u64 = 10;

#[derive(Clone, Copy)]
pub struct Claim<'a> {
    pub how: Assignment<'a>,
    pub min_idle_ms: u64,
    /// The claimer is not sent the entries.
    pub just_id: bool,
}

impl Claim<'_> {
    /// Whether it has anything to do about a pending entry: take it, bury it, or forget it because it is gone.
    fn concerns(&self, group: &Group, record: &Record, entries: &mut Cursor) -> bool {
        let is_free = record.has_idled(self.min_idle_ms, self.how.at) && !record.is_in_backoff(self.how.at);
        (!group.policy().stops_redelivery() || self.only_renews(group, record))
            && (is_free || !group.has_body(record.id, entries))
    }

    /// Whether it starts no delivery and brings the entry no closer to its death. As with `EXTEND`, the holder can
    /// renew a lease that has ended.
    fn only_renews(&self, group: &Group, record: &Record) -> bool {
        let is_holder =
            || record.owner.is_some() && record.owner == group.consumers().find(self.how.consumer);
        self.just_id
            && self.how.recount.after(record.deliveries) <= record.deliveries
            && (record.is_busy() || (is_holder() && !group.policy().is_spent(record.deliveries)))
    }

    fn comes_alone(&self, group: &Group, record: &Record) -> bool {
        !self.just_id && group.policy().comes_alone(self.how.recount.after(record.deliveries))
    }
}

/// Cuts IDs into runs that repeat none, each of which is planned and recorded as one batch.
pub fn ascending_runs(ids: &[Id]) -> impl Iterator<Item = &[Id]> {
    ids.chunk_by(|one, next| one < next)
}

impl Txn<'_> {
    /// Claims the named entries in order: see [`Txn::delivered`]. One on its last delivery is taken only as the first,
    /// and is then the only one.
    pub fn claim(&mut self, name: &[u8], claim: &Claim, ids: &[Id]) {
        // A repeat would use up a delivery that nobody has had, or bury an entry of this very reply.
        let may_repeat =
            self.group(name).policy().max_deliver == 0 || ids.is_sorted_by(|one, next| one < next);
        let (mut named, mut is_closed) = (HashSet::new(), false);
        for run in ascending_runs(ids) {
            let run = run.iter().copied().filter(|&id| may_repeat || named.insert(id));
            let mut records = self.deliverable_among(name, claim, run);
            let (group, mut is_first) = (self.group(name), self.delivered().is_empty());
            records.retain(|record| {
                let is_lone = claim.comes_alone(group, record);
                let is_taken = !is_closed && (std::mem::take(&mut is_first) || !is_lone);
                is_closed |= is_taken && is_lone;
                is_taken
            });
            self.assign(name, claim.how, &records);
        }
        self.change(name, Change::Seen { consumer: claim.how.consumer, at: self.now });
    }

    /// The records that a claim could take, with blank ones for what `FORCE` adds.
    fn deliverable_among(
        &mut self,
        name: &[u8],
        claim: &Claim,
        ids: impl Iterator<Item = Id>,
    ) -> Vec<Record> {
        let (group, mut entries) = (self.group(name), self.stream.log().cursor());
        let forces = claim.how.force && !group.policy().stops_redelivery();
        let candidate = |id| match group.pending().get(id) {
            Some(record) => claim.concerns(group, &record, &mut entries).then_some(record),
            None => forces.then_some(Record { id, ..Record::default() }),
        };
        let mut records: Vec<Record> = ids.filter_map(candidate).collect();
        drop(entries);
        self.keep_deliverable(name, &mut records, claim.how.recount, &mut { Budget::UNLIMITED });
        if forces {
            let (group, mut entries) = (self.group(name), self.stream.log().cursor());
            records.retain(|record| {
                group.pending().contains(record.id) || group.may_force(record.id, &mut entries)
            });
        }
        records
    }

    /// Claims up to `most` idle entries from `start` on: see [`Txn::delivered`]. Returns where to go on, and the IDs
    /// whose entries were gone.
    pub fn claim_idle(&mut self, name: &[u8], claim: &Claim, start: Id, most: u64) -> (Id, Vec<Id>) {
        let (mut records, next) = self.choose_idle(name, claim, start, most);
        let gone = self.keep_deliverable(name, &mut records, claim.how.recount, &mut { Budget::UNLIMITED });
        self.assign(name, claim.how, &records);
        self.change(name, Change::Seen { consumer: claim.how.consumer, at: self.now });
        (next, gone)
    }

    fn choose_idle(&self, name: &[u8], claim: &Claim, start: Id, most: u64) -> (Vec<Record>, Id) {
        let (group, mut entries, mut chosen) = (self.group(name), self.stream.log().cursor(), Vec::new());
        if group.policy().stops_redelivery() && !claim.just_id {
            return (chosen, Id::MIN);
        }
        let (mut records, mut has_company, mut budget) = (group.pending().from(start), false, Budget::STEP);
        for record in records.by_ref().take(most.saturating_mul(ATTEMPTS_PER_CLAIM) as usize) {
            if !claim.concerns(group, &record, &mut entries) {
                continue;
            }
            // Only under MAXDELIVER does it matter yet which of them will be delivered.
            let verdict = (group.policy().max_deliver > 0)
                .then(|| group.verdict(&record, claim.how.recount, self.now, &mut entries));
            let is_delivered = verdict == Some(Verdict::Deliver);
            let is_lone = is_delivered && claim.comes_alone(group, &record);
            if is_lone && has_company {
                return (chosen, record.id);
            }
            has_company |= is_delivered;
            chosen.push(record);
            // The entries that die are no part of the reply. Their sizes alone count, which a replica would agree on.
            if verdict == Some(Verdict::Spent) {
                budget.spend(0, group.body(record.id, &mut entries).map_or(0, |fields| fields.size()));
            }
            if is_lone || chosen.len() as u64 == most || budget.is_spent() {
                break;
            }
        }
        (chosen, records.next().map_or(Id::MIN, |record| record.id))
    }
}
