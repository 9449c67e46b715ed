//! Which pending entries can be delivered again, and when.

use super::Group;
use super::change::Recount;
use crate::engine::base::time::{self, NEVER};
use crate::engine::base::work::Budget;
use crate::engine::entry::id::Id;
use crate::engine::group::pending::{Queue, Record};
use crate::engine::log::{Cursor, Log};

/// What is to become of a pending entry that someone asks for again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Deliver,
    /// Its entry was deleted.
    Gone,
    /// It is waiting out a backoff.
    NotYet,
    /// One more delivery would exceed `MAXDELIVER`.
    Spent,
}

impl Group {
    /// Up to `most` failed deliveries that are due again, longest due first. Nothing if the budget ran out.
    pub fn due_again(&self, now: u64, most: u64, budget: &mut Budget) -> Option<Vec<Record>> {
        if !self.policy().has_lease() || self.pending.floor(Queue::Waiting) > now {
            return Some(Vec::new());
        }
        self.pending.first_in(Queue::Waiting, now, most, budget, |_| true)
    }

    /// The same for `READGROUP … CLAIM`: released entries, then the longest idle.
    pub fn claimable(
        &self,
        log: &Log,
        idle_ms: u64,
        now: u64,
        most: u64,
        budget: &mut Budget,
    ) -> Option<Vec<Record>> {
        let Some(idle_since) = now.checked_sub(idle_ms) else { return Some(Vec::new()) };
        let (limit, mut entries) = (Queue::idle_key(idle_since), log.cursor());
        self.pending
            .first_in(Queue::Idle, limit, most, budget, |record| self.has_body(record.id, &mut entries))
    }

    /// The earliest time at which `>` may have something to do, given nothing else changes. A search that is too long
    /// for one step is something to do.
    pub fn ready_at(&self, log: &Log, claim_idle_ms: Option<u64>, now: u64) -> u64 {
        if self.policy().is_paused {
            return NEVER;
        }
        let (has_turns, mut budget) = (self.ready_ids().next().is_some(), Budget::STEP);
        let has_new =
            has_turns || (self.policy().may_advance(self.held_count()) && log.goes_past(self.cursor));
        let is_none = |found: Option<Vec<Record>>| found.is_some_and(|records| records.is_empty());
        if (has_new && self.room() > 0)
            || !is_none(self.due_again(now, 1, &mut budget))
            || claim_idle_ms
                .is_some_and(|idle_ms| !is_none(self.claimable(log, idle_ms, now, 1, &mut budget)))
        {
            return now;
        }
        let retry_at = if self.policy().has_lease() { self.pending.floor(Queue::Waiting) } else { NEVER };
        let claim_at = |idle_ms| match self.pending.floor(Queue::Idle) {
            Queue::ABSENT => NEVER,
            _ if idle_ms > now => NEVER,
            key => time::after(Queue::idle_since(key), idle_ms),
        };
        retry_at.min(claim_idle_ms.map_or(NEVER, claim_at))
    }

    /// Whether `FORCE` can make an entry pending that is not.
    pub fn may_force(&self, id: Id, entries: &mut Cursor) -> bool {
        !self.skips(id)
            && entries.find(id)
            && !self.order_value(entries).is_some_and(|value| self.is_in_use(value))
    }

    pub fn verdict(&self, record: &Record, recount: Recount, now: u64, log: &mut Cursor) -> Verdict {
        // Taking over a delivery that has already failed starts a new one, whether or not it is counted.
        let is_new_delivery =
            recount == Recount::Increment || (record.is_waiting && recount == Recount::Keep);
        if !self.has_body(record.id, log) {
            Verdict::Gone
        } else if record.is_in_backoff(now) {
            Verdict::NotYet
        } else if is_new_delivery && self.policy().is_spent(record.deliveries) {
            Verdict::Spent
        } else {
            Verdict::Deliver
        }
    }
}
