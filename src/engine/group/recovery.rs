//! What a group's policy makes it remember: lanes, dead letters and failure reasons.

use std::sync::Arc;

use super::id_map::{IdMap, IdSet};
use super::letters::Letters;
use super::order::Order;
use crate::engine::base::lazy::Vacant;
use crate::engine::entry::id::Id;
use crate::engine::group::pending::Slot;

#[derive(Clone, Debug)]
pub(super) struct Recovery {
    /// Present under `ORDERBY`, and once an entry has been held.
    pub order: Option<Order>,
    pub dead: Letters,
    /// Dead letters that are being retried, of which only the fields count. Each is pending or held.
    pub revived: Letters,
    /// The last `REASON` given for each pending entry that has one.
    pub reasons: IdMap<Arc<[u8]>>,
    /// Under `MAXPENDING`, the running deliveries whose entries are gone.
    pub bodiless: IdSet,
}

impl Vacant for Recovery {
    fn vacant() -> &'static Self {
        static VACANT: Recovery = Recovery {
            order: None,
            dead: Letters::NONE,
            revived: Letters::NONE,
            reasons: IdMap::new(),
            bodiless: IdSet::new(),
        };
        &VACANT
    }
}

impl Recovery {
    /// The last `REASON` given for an entry, or else `cause`.
    pub fn reason_for(&self, id: Id, cause: &[u8]) -> Arc<[u8]> {
        self.reasons.get(id).cloned().unwrap_or_else(|| self.shared_reason(cause))
    }

    /// That of the newest dead letter, if it is the same.
    pub fn shared_reason(&self, reason: &[u8]) -> Arc<[u8]> {
        let newest = self.dead.last().map(|(_, letter)| &letter.reason);
        newest.filter(|newest| ***newest == *reason).cloned().unwrap_or_else(|| reason.into())
    }

    /// Lets go of entries that are no longer pending. With a lane, there is only one.
    pub fn settle(&mut self, ids: &[Id], lane: Option<Slot>) {
        if !self.revived.is_empty() || !self.reasons.is_empty() || !self.bodiless.is_empty() {
            for &id in ids {
                self.revived.remove(id);
                self.reasons.remove(id);
                self.bodiless.remove(id);
            }
        }
        if let Some((order, lane)) = self.order.as_mut().zip(lane) {
            order.end_turn(lane);
        }
    }

    pub fn heap_size(&self) -> usize {
        const REASON_BYTES: usize = 48;
        self.order.as_ref().map_or(0, Order::heap_size)
            + self.dead.heap_size()
            + self.revived.heap_size()
            + self.reasons.heap_size()
            + self.reasons.len() * REASON_BYTES
            + self.bodiless.heap_size()
    }
}
