//! Everything a group has beyond a native one: its policy, lanes, dead letters and failure reasons.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::order::Order;
use super::policy::Policy;
use crate::engine::base::lazy::Vacant;
use crate::engine::base::memory;
use crate::engine::entry::fields::OwnedFields;
use crate::engine::entry::id::Id;
use crate::engine::group::pending::Slot;

#[derive(Clone, Debug)]
pub struct DeadLetter {
    pub fields: OwnedFields,
    pub deliveries: u64,
    pub died_at: u64,
    pub reason: Arc<[u8]>,
}

#[derive(Clone, Debug)]
pub(super) struct Recovery {
    pub policy: Policy,
    /// Present under `ORDERBY`, and once an entry has been held.
    pub order: Option<Order>,
    pub dead: BTreeMap<Id, DeadLetter>,
    /// The group's copies of dead letters that are being retried. Each is pending or held.
    pub revived: BTreeMap<Id, OwnedFields>,
    /// The last `REASON` given for each pending entry that has one.
    pub reasons: BTreeMap<Id, Arc<[u8]>>,
    /// Under `MAXPENDING`, the running deliveries whose entries are gone.
    pub bodiless: BTreeSet<Id>,
    /// Names and values in `dead` and `revived`.
    pub copy_bytes: u64,
}

impl Vacant for Recovery {
    fn vacant() -> &'static Self {
        static VACANT: Recovery = Recovery {
            policy: Policy::NONE,
            order: None,
            dead: BTreeMap::new(),
            revived: BTreeMap::new(),
            reasons: BTreeMap::new(),
            bodiless: BTreeSet::new(),
            copy_bytes: 0,
        };
        &VACANT
    }
}

impl Recovery {
    /// The last `REASON` given for an entry, or else `cause`, which it shares with the newest dead letter if it can.
    pub fn reason_for(&self, id: Id, cause: &[u8]) -> Arc<[u8]> {
        let newest = self.dead.values().next_back().map(|letter| &letter.reason).filter(|it| ***it == *cause);
        self.reasons.get(&id).or(newest).cloned().unwrap_or_else(|| cause.into())
    }

    pub fn add_dead(&mut self, id: Id, letter: DeadLetter) {
        self.take_dead(id);
        self.copy_bytes += letter.fields.get().size();
        self.dead.insert(id, letter);
    }

    pub fn take_dead(&mut self, id: Id) -> Option<DeadLetter> {
        self.dead.remove(&id).inspect(|letter| self.copy_bytes -= letter.fields.get().size())
    }

    pub fn add_revived(&mut self, id: Id, fields: OwnedFields) {
        self.take_revived(id);
        self.bodiless.remove(&id);
        self.copy_bytes += fields.get().size();
        self.revived.insert(id, fields);
    }

    #[inline]
    pub fn take_revived(&mut self, id: Id) -> Option<OwnedFields> {
        self.revived.remove(&id).inspect(|fields| self.copy_bytes -= fields.get().size())
    }

    /// Lets go of entries that are no longer pending. With a lane, there is only one.
    #[inline]
    pub fn settle(&mut self, ids: &[Id], lane: Option<Slot>) {
        if !self.revived.is_empty() || !self.reasons.is_empty() || !self.bodiless.is_empty() {
            for id in ids {
                self.take_revived(*id);
                self.reasons.remove(id);
                self.bodiless.remove(id);
            }
        }
        if let Some((order, lane)) = self.order.as_mut().zip(lane) {
            order.end_turn(lane);
        }
    }

    pub fn heap_size(&self) -> usize {
        const PREFIXES_AND_REASON: usize = 48;
        self.order.as_ref().map_or(0, Order::heap_size)
            + memory::tree::<(Id, DeadLetter)>(self.dead.len())
            + memory::tree::<(Id, OwnedFields)>(self.revived.len())
            + memory::tree::<(Id, Arc<[u8]>)>(self.reasons.len())
            + memory::tree::<Id>(self.bodiless.len())
            + (self.dead.len() + self.revived.len() + self.reasons.len()) * PREFIXES_AND_REASON
            + self.copy_bytes as usize
    }
}
