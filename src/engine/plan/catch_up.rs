//! What the passing of time has made due: ended leases, quiet consumers, old entries, old memos and scheduled entries.

use super::{IdChoice, Refusal, Txn};
use crate::engine::base::time::NEVER;
use crate::engine::base::work::Budget;
use crate::engine::entry::id::Id;
use crate::engine::group::Change;
use crate::engine::log::Load;
use crate::engine::stream::Stream;
use crate::engine::stream::effect::Effect;

/// Whether a group's consumer is blocked in a read, by their names.
pub type IsBlocked<'a> = &'a dyn Fn(&[u8], &[u8]) -> bool;

impl Stream {
    /// A time before which [`Txn::catch_up`] has nothing to do, unless the stream changes.
    #[inline]
    pub fn deadline(&mut self, now: u64) -> u64 {
        let is_plain = self.retention.edited().is_none()
            && self.schedule.edited().is_none()
            && self.dedup.edited().is_none();
        self.groups.deadline().min(if is_plain { NEVER } else { self.own_deadline(now) })
    }

    fn own_deadline(&mut self, now: u64) -> u64 {
        let first_due = self.schedule.first().map_or(NEVER, |first| first.due);
        let is_stuck = first_due <= now && self.next_fired(now).is_err_and(|it| it != Refusal::Searching);
        self.dedup.deadline().min(self.limits_deadline(now)).min(if is_stuck { NEVER } else { first_due })
    }

    /// The ID for a scheduled entry, if there is room.
    fn next_fired(&mut self, now: u64) -> Result<Id, Refusal> {
        self.check_caught_up(now, Budget::STEP)?;
        self.check_room(Load { count: 1, bytes: 0 }, 0, Budget::STEP)?;
        self.next_id(IdChoice::Automatic, now)
    }
}

impl Txn<'_> {
    /// Takes one step towards the present, with a budget for each kind of work. More may be due afterwards.
    pub fn catch_up(&mut self, is_blocked: IsBlocked) {
        if self.stream.groups.deadline() <= self.now {
            self.catch_up_groups(is_blocked);
        }
        if self.stream.dedup.deadline() <= self.now {
            let before = self.stream.dedup.cutoff(self.now);
            self.commit(Effect::ExpireMemos { before, most: Budget::STEP.items() });
        }
        self.step_towards_limits(&mut { Budget::STEP });
        let (mut budget, mut evictions) = (Budget::STEP, Budget::STEP);
        while !budget.is_spent()
            && self.stream.schedule.first().is_some_and(|first| first.due <= self.now)
            && let Ok(id) = self.stream.next_fired(self.now)
        {
            let bytes_before = self.stream.schedule.bytes();
            self.commit(Effect::Fire { id });
            budget.spend(1, bytes_before - self.stream.schedule.bytes());
            self.step_towards_limits(&mut evictions);
        }
    }

    fn catch_up_groups(&mut self, is_blocked: IsBlocked) {
        let (now, mut budget, mut from) = (self.now, Budget::STEP, 0);
        while !budget.is_spent()
            && let Some(position) = self.stream.groups.find(from, |bounds| bounds.deadline <= now)
        {
            from = position + 1;
            let name = self.stream.groups.at(position).name().to_vec();
            self.expire_leases(&name, &mut budget);
            while !budget.is_spent()
                && let Some(verdict) =
                    self.stream.groups.edit(position, |group| group.review_consumer(now, is_blocked))
            {
                budget.spend(1, name.len() as u64);
                if let Some(consumer) = verdict {
                    self.change(&name, Change::RemoveConsumer { consumer: &consumer, at: now });
                }
            }
            // A deadline can be too early, and so can those of any number of groups.
            budget.spend(0, 1024);
        }
        self.stream.groups.refresh_deadline();
    }
}
