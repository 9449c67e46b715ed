//! A consumer group: its cursor, consumers and pending list, and what can be asked of them.

mod ahead;
mod apply;
pub(in crate::engine) mod bounds;
mod change;
mod check;
mod consumers;
mod delivery;
mod failure;
mod id_map;
mod letters;
mod order;
pub mod pending;
mod policy;
mod recovery;
mod redelivery;
mod removal;
mod room;
pub(in crate::engine) mod set;
mod spared;
mod stored;

use smallvec::SmallVec;

use self::ahead::Ahead;
pub(in crate::engine) use self::apply::StreamView;
pub use self::change::{
    Assignment, Change, Fate, Fated, Fates, Passage, Recount, Release, Run, Runs, extend_runs, fates,
};
pub use self::consumers::{Consumer, Consumers};
pub use self::id_map::IdMap;
pub use self::letters::DeadLetter;
pub use self::policy::{BadPolicy, Policy};
use self::recovery::Recovery;
pub use self::redelivery::Verdict;
use self::spared::Spared;
pub use self::stored::{RECORDS_PER_PART, Stored, StoredConsumer, StoredRecord};
use crate::engine::base::lazy::Lazy;
use crate::engine::base::memory::allocated;
use crate::engine::base::time::{self, NEVER};
use crate::engine::entry::fields::Fields;
use crate::engine::entry::id::Id;
use crate::engine::group::pending::{Pending, Queue};
use crate::engine::log::Cursor;
use crate::engine::wire::format::format_struct;

format_struct! {
    #[derive(Copy, Default)]
    pub struct Counters {
        /// First deliveries.
        pub delivered: u64,
        pub redelivered: u64,
        pub acked: u64,
        /// Entries that a trim or a limit dropped while the group needed them.
        pub lost: u64,
    }
}

#[derive(Clone, Debug)]
pub struct Group {
    name: Box<[u8]>,
    /// The last ID that `>` has passed.
    cursor: Id,
    entries_read: Option<u64>,
    counters: Counters,
    /// How many entries were released without a lease, which numbers their places in line.
    releases: u64,
    consumers: Lazy<Consumers>,
    pending: Pending,
    policy: Lazy<Policy>,
    recovery: Lazy<Recovery>,
    ahead: Ahead,
    spared: Spared,
}

impl Group {
    pub(in crate::engine) fn new(name: &[u8], cursor: Id, entries_read: Option<u64>) -> Group {
        let (counters, consumers, pending, policy, recovery, ahead, spared) = Default::default();
        Group {
            name: name.into(),
            cursor,
            entries_read,
            counters,
            releases: 0,
            consumers,
            pending,
            policy,
            recovery,
            ahead,
            spared,
        }
    }

    pub fn name(&self) -> &[u8] {
        &self.name
    }

    pub fn cursor(&self) -> Id {
        self.cursor
    }

    pub fn entries_read(&self) -> Option<u64> {
        self.entries_read
    }

    pub fn counters(&self) -> Counters {
        Counters { lost: self.counters.lost.saturating_add(self.spared.lost()), ..self.counters }
    }

    pub fn consumers(&self) -> &Consumers {
        &self.consumers
    }

    pub fn pending(&self) -> &Pending {
        &self.pending
    }

    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    pub fn dead(&self) -> &IdMap<DeadLetter> {
        &self.recovery.dead
    }

    pub fn held_count(&self) -> u64 {
        self.recovery.order.as_ref().map_or(0, |order| order.held_count())
    }

    /// Held entries that have never been delivered, in order.
    pub fn held_ids(&self) -> impl Iterator<Item = Id> {
        let held = self.recovery.order.iter().flat_map(|order| order.held_ids(Id::MIN..=Id::MAX));
        held.filter(|&id| !self.is_revived(id))
    }

    /// The held entries that can be delivered now, in order.
    pub(in crate::engine) fn ready_ids(&self) -> impl Iterator<Item = Id> {
        self.recovery.order.iter().flat_map(|order| order.ready())
    }

    /// The `ORDERBY` value of the entry under the cursor, if it has one.
    pub(in crate::engine) fn order_value<'a>(&self, entries: &'a mut Cursor) -> Option<&'a [u8]> {
        self.policy().order_by.as_ref().and_then(|field| entries.fields().value(field))
    }

    /// Whether a new entry with this `ORDERBY` value would have to wait.
    pub(in crate::engine) fn is_in_use(&self, value: &[u8]) -> bool {
        self.recovery.order.as_ref().is_some_and(|order| order.is_in_use(value))
    }

    /// Dead letters that are being retried from the group's own copy.
    pub fn revived_count(&self) -> usize {
        self.recovery.revived.len()
    }

    pub(in crate::engine) fn copy_bytes(&self) -> u64 {
        self.recovery.edited().map_or(0, |it| it.dead.bytes() + it.revived.bytes())
    }

    pub(in crate::engine) fn heap_size(&self) -> usize {
        let own = allocated(size_of::<Group>()) + allocated(self.name.len());
        own + self.consumers.heap_size(Consumers::heap_size)
            + self.policy.heap_size(|_| 0)
            + self.pending.heap_size()
            + self.recovery.heap_size(Recovery::heap_size)
    }

    pub fn is_owned_by(&self, consumer: &[u8]) -> impl Fn(Id) -> bool + use<'_> {
        let slot = self.consumers.find(consumer);
        move |id| slot.is_some() && self.pending.get(id).is_some_and(|record| record.owner == slot)
    }

    pub fn keep_owned_by(&self, consumer: &[u8], ids: &mut SmallVec<[Id; 4]>) {
        let is_held = self.is_owned_by(consumer);
        ids.retain(|id| is_held(*id));
    }

    /// Whether the group has yet to finish with an entry.
    pub fn needs(&self, id: Id) -> bool {
        id > self.cursor || self.pending.contains(id) || self.is_held(id)
    }

    /// The lowest ID that is pending or held.
    pub(in crate::engine) fn first_unsettled(&self) -> Option<Id> {
        let held = self.recovery.order.as_ref().and_then(|order| order.first_held());
        self.pending.first_id().into_iter().chain(held).min()
    }

    /// Whether a pending or held entry can still be read: from the group's own copy, or from the log.
    #[inline]
    pub fn has_body(&self, id: Id, log: &mut Cursor) -> bool {
        self.is_revived(id) || log.find(id)
    }

    #[inline]
    pub fn body<'a>(&'a self, id: Id, log: &'a mut Cursor) -> Option<Fields<'a>> {
        match self.recovery.edited().and_then(|recovery| recovery.revived.get(id)) {
            Some(copy) => Some(copy.fields.get()),
            None => log.find(id).then(|| log.fields()),
        }
    }

    /// A time before which no lease ends and no consumer expires.
    #[inline]
    pub(in crate::engine) fn deadline(&self) -> u64 {
        let Some(policy) = self.policy.edited() else { return NEVER };
        let lease_end = if policy.has_lease() { self.pending.floor(Queue::Leased) } else { NEVER };
        let watched = self.consumers.longest_watched().filter(|_| policy.consumer_ttl_ms > 0);
        lease_end.min(watched.map_or(NEVER, |(since, _)| time::after(since, policy.consumer_ttl_ms)))
    }

    /// Checks that the group can change to `policy` as it stands.
    pub fn check_policy(&self, policy: &Policy) -> Result<(), BadPolicy> {
        policy.check()?;
        let is_in_use = !self.pending.is_empty() || self.held_count() > 0;
        if is_in_use && self.policy().has_lease() && !policy.has_lease() {
            return Err(BadPolicy::InUse("LEASE cannot be removed"));
        }
        if is_in_use && self.policy().order_by != policy.order_by {
            return Err(BadPolicy::InUse("ORDERBY cannot change"));
        }
        Ok(())
    }

    fn is_held(&self, id: Id) -> bool {
        self.recovery.order.as_ref().is_some_and(|order| order.is_held(id))
    }

    fn is_revived(&self, id: Id) -> bool {
        self.recovery.revived.contains(id)
    }

    /// Whether `>` passes over an entry because the group is already dealing with it.
    pub(in crate::engine) fn skips(&self, id: Id) -> bool {
        self.policy().has_lease()
            && (self.is_held(id) || self.dead().contains(id) || self.pending.contains(id))
    }

    /// The highest ID that [`Group::skips`] may hold for.
    pub(in crate::engine) fn skips_through(&self) -> Id {
        if self.policy().has_lease() { self.last_known() } else { Id::MIN }
    }

    /// No new entry may have an ID up to this one, or the group would take it for an entry that it is dealing with.
    /// Dead letters outlast the lease, which can be set again.
    pub(in crate::engine) fn reserved_through(&self) -> Id {
        self.skips_through().max(self.dead().last().map_or(Id::MIN, |dead| dead.0))
    }

    /// The highest ID that the group can remember without an entry in the log.
    pub(in crate::engine) fn last_known(&self) -> Id {
        let copies = [self.dead().last(), self.recovery.revived.last()];
        copies.into_iter().flatten().map(|copy| copy.0).chain(self.pending.last_id()).max().unwrap_or(Id::MIN)
    }
}
