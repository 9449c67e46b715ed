//! `MAXLEN`, `MAXBYTES` and `MAXAGE`: whether there is room, and making it.

use super::{Refusal, Txn};
use crate::engine::base::time::{self, NEVER};
use crate::engine::base::work::Budget;
use crate::engine::log::Load;
use crate::engine::stream::Stream;
use crate::engine::stream::retention::{Droppable, Goal, Settings};

impl Stream {
    /// By how much the stream is over its limits, once `incoming` has been added.
    fn excess(&self, incoming: Load) -> Load {
        let Settings { max_len, max_bytes, .. } = *self.settings();
        Load {
            count: if max_len > 0 { (self.log.len() + incoming.count).saturating_sub(max_len) } else { 0 },
            bytes: if max_bytes > 0 {
                self.bytes().saturating_add(incoming.bytes).saturating_sub(max_bytes)
            } else {
                0
            },
        }
    }

    /// Whether a limit may drop any entry.
    pub(super) fn is_unprotected(&self) -> bool {
        self.settings().evicts || self.groups.count() == 0
    }

    /// Checks that the limits can be met once `incoming` is added and a trim has dropped the `trimmed` oldest entries.
    /// Only a limit that `incoming` adds to can refuse it. Returns the entries it found that would make room, if it had to look.
    pub(super) fn check_room(
        &mut self,
        incoming: Load,
        trimmed: u64,
        budget: Budget,
    ) -> Result<Droppable, Refusal> {
        let Settings { max_len, max_bytes, .. } = *self.settings();
        if max_bytes > 0 && incoming.bytes > 0 && self.reserved_bytes() + incoming.bytes > max_bytes {
            return Err(Refusal::FullOfCopies { max_bytes });
        }
        let Load { count, bytes } = self.excess(incoming);
        let load = Load {
            count: if incoming.count > 0 { count } else { 0 },
            bytes: if incoming.bytes > 0 { bytes } else { 0 },
        };
        let evicts = self.settings().evicts;
        // Finished entries go first even under `EVICT`, and a limited search for those must end before anything changes.
        if load == Load::default() || self.groups.count() == 0 || (evicts && !budget.is_limited()) {
            return Ok(Droppable::default());
        }
        let mut droppable_for =
            |load| self.search_droppable(Goal { load, ..Goal::default() }, trimmed, budget);
        let droppable = droppable_for(load)?;
        if droppable.meets_goal || evicts {
            return Ok(droppable);
        }
        let is_too_long = load.bytes == 0 || !droppable_for(Load { bytes: 0, ..load })?.meets_goal;
        let (limit, value) = if is_too_long { ("MAXLEN", max_len) } else { ("MAXBYTES", max_bytes) };
        Err(Refusal::Full {
            limit,
            value,
            slowest: self.groups.slowest().map(|group| group.name().into()).unwrap_or_default(),
        })
    }

    /// All the finished entries that it takes to meet a goal.
    pub(super) fn search_droppable(
        &mut self,
        goal: Goal,
        trimmed: u64,
        budget: Budget,
    ) -> Result<Droppable, Refusal> {
        let droppable = self.find_droppable(goal, trimmed, &mut { Budget::UNLIMITED }, budget);
        if droppable.is_cut_short { Err(Refusal::Searching) } else { Ok(droppable) }
    }

    /// Work that the limits still owe is left to [`Txn::catch_up`], which does it a step at a time.
    pub(super) fn check_caught_up(&mut self, now: u64, budget: Budget) -> Result<(), Refusal> {
        if budget.is_limited() && self.limits_deadline(now) <= now { Err(Refusal::Searching) } else { Ok(()) }
    }

    /// A time before which the limits drop nothing, unless the stream changes.
    pub(super) fn limits_deadline(&mut self, now: u64) -> u64 {
        let max_age_ms = self.settings().max_age_ms;
        let Some(floor) = self.log.floor().filter(|_| self.settings().has_limits()) else { return NEVER };
        let is_over = self.excess(Load::default()) != Load::default();
        let goes_at = |ms| match max_age_ms {
            _ if is_over => 0,
            0 => NEVER,
            _ => time::after(ms, max_age_ms.saturating_add(1)),
        };
        if goes_at(floor.ms) > now {
            return goes_at(floor.ms);
        }
        let next = match self.is_unprotected() {
            true if is_over => Some(floor),
            true => self.log.first_id(),
            false => self.first_finished(),
        };
        next.map_or(NEVER, |id| goes_at(id.max(floor).ms))
    }
}

impl Txn<'_> {
    /// Drops all that the limits say must go.
    #[inline]
    pub fn enforce_limits(&mut self) {
        self.step_towards_limits(&mut { Budget::UNLIMITED });
    }

    /// The oldest entries go by whole blocks, so only those from between needed ones draw on the budget.
    #[inline]
    pub(super) fn step_towards_limits(&mut self, budget: &mut Budget) {
        if self.stream.settings().has_limits() && self.stream.limits_deadline(self.now) <= self.now {
            self.drop_excess(budget);
        }
    }

    fn drop_excess(&mut self, budget: &mut Budget) {
        let settings = *self.stream.settings();
        let mut below = settings.age_cutoff(self.now);
        let excess = |txn: &Txn, below| Goal { load: txn.stream.excess(Load::default()), below };
        if self.stream.groups.count() == 0 {
            self.trim_oldest(self.stream.oldest_for(excess(self, below)));
            return;
        }
        if settings.evicts {
            self.trim_oldest(
                self.stream.oldest_for(Goal { below: std::mem::take(&mut below), ..Goal::default() }),
            );
        }
        let (goal, search) = (excess(self, below), *budget);
        let droppable = self.stream.find_droppable(goal, 0, budget, search);
        self.drop_found(&droppable);
        if settings.evicts && !droppable.meets_goal && !droppable.is_cut_short {
            self.trim_oldest(self.stream.oldest_for(excess(self, below)));
        }
    }
}
