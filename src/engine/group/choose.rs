//! Planning deliveries: which entries a read or a claim is to get. Nothing here changes the group.

use std::collections::HashSet;

use super::Group;
use super::change::Recount;
use crate::engine::entry::fields::Fields;
use crate::engine::entry::id::Id;
use crate::engine::group::pending::{Queue, Record};
use crate::engine::log::{Cursor, Log};

/// How far a read of new entries goes; see [`super::Change::Deliver`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Advance {
    pub turns: u64,
    pub steps: u64,
}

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

/// Takes an entry, which may be gone or have been delivered before, into a reply, or says that the reply is full.
pub type Admit<'a> = &'a mut dyn FnMut(&Group, Id, Option<Fields>, Option<&Record>) -> bool;

impl Group {
    /// Plans the delivery of up to `most` new entries.
    #[inline]
    pub fn choose_new(&self, log: &Log, most: u64, admit: Option<Admit>) -> Advance {
        let policy = self.policy();
        if policy.order_by.is_none() && admit.is_none() && self.skips_through() <= self.cursor {
            return Advance {
                turns: 0,
                steps: if log.goes_past(self.cursor) { most.min(log.len()) } else { 0 },
            };
        }
        self.walk_new(log, most, admit)
    }

    #[inline(never)]
    fn walk_new(&self, log: &Log, most: u64, mut admit: Option<Admit>) -> Advance {
        let policy = self.policy();
        let mut admits =
            |id, fields: Fields| admit.as_mut().is_none_or(|admit| admit(self, id, Some(fields), None));
        let (mut advance, mut entries) = (Advance::default(), log.cursor());
        let order = self.recovery.order.as_ref();
        for id in order.iter().flat_map(|order| order.ready()) {
            if advance.turns == most || self.body(id, &mut entries).is_some_and(|fields| !admits(id, fields))
            {
                return advance;
            }
            advance.turns += 1;
        }
        let (mut given, mut held, mut taken) =
            (advance.turns, self.held_count() - advance.turns, HashSet::new());
        let mut next = entries.seek_after(self.cursor);
        while let Some(id) = next.filter(|_| given < most && policy.may_advance(held)) {
            if !self.skips(id) {
                let fields = entries.fields();
                let lane = order.zip(policy.order_by.as_ref().and_then(|field| fields.value(field)));
                if lane.is_some_and(|(order, value)| {
                    order.is_in_use(value) || !taken.insert(Box::<[u8]>::from(value))
                }) {
                    held += 1;
                } else if admits(id, fields) {
                    given += 1;
                } else {
                    break;
                }
            }
            advance.steps += 1;
            next = entries.advance();
        }
        advance
    }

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
        let is_out_of_turn = |entries: &mut Cursor| {
            let ordering = self.recovery.order.as_ref().zip(self.policy().order_by.as_ref());
            ordering.is_some_and(|(order, field)| {
                entries.fields().value(field).is_some_and(|value| order.is_in_use(value))
            })
        };
        !self.skips(id) && entries.find(id) && !is_out_of_turn(entries)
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
