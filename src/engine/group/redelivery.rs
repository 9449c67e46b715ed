//! Which pending entries can be delivered again.

use super::Group;
use super::change::Recount;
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
    /// Up to `most` failed deliveries that are due again, longest due first.
    #[inline]
    pub fn due_again(&self, now: u64, most: u64) -> Vec<Record> {
        if !self.policy().has_lease() || self.pending.floor(Queue::Waiting) > now {
            return Vec::new();
        }
        self.pending.first_in(Queue::Waiting, now, most, |_| true)
    }

    /// Up to `most` entries for `READGROUP … CLAIM`: released ones, then the longest idle.
    pub fn claimable(&self, log: &Log, idle_ms: u64, now: u64, most: u64) -> Vec<Record> {
        let Some(idle_since) = now.checked_sub(idle_ms) else { return Vec::new() };
        let mut entries = log.cursor();
        self.pending.first_from(
            self.first_readable(log),
            Queue::Idle,
            Queue::idle_key(idle_since),
            most,
            |record| self.has_body(record.id, &mut entries),
        )
    }

    /// Whether `FORCE` can make an entry pending that is not.
    pub fn may_force(&self, id: Id, entries: &mut Cursor) -> bool {
        !self.skips(id)
            && entries.find(id)
            && !self.order_value(entries).is_some_and(|value| self.is_in_use(value))
    }

    #[inline]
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
