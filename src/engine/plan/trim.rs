//! Explicit trims, in `TRIM` and `ADD`.

use super::{Refusal, Txn};
use crate::engine::base::work::Budget;
use crate::engine::entry::id::Id;
use crate::engine::log::Load;
use crate::engine::stream::effect::Effect;
use crate::engine::stream::retention::{Droppable, Goal};

#[derive(Clone, Copy, Debug)]
pub enum Threshold {
    MaxLen(u64),
    MinId(Id),
}

/// What a deletion does about groups that still refer to an entry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum References {
    #[default]
    Keep,
    Delete,
    /// Such entries stay.
    Acked,
}

/// A `~` trim drops whole steps, and at most `limit` entries.
#[derive(Clone, Copy, Debug)]
pub struct Steps {
    pub size: u64,
    pub limit: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct Trim {
    pub threshold: Threshold,
    pub steps: Option<Steps>,
    pub references: References,
}

impl Trim {
    /// How many entries go out of `len`, when an exact trim would drop `exact`. As in native streams, the last step
    /// may be short.
    fn round(&self, exact: u64, len: u64) -> u64 {
        match self.steps {
            Some(Steps { size, limit }) if exact < len || exact > limit => exact.min(limit) / size * size,
            _ => exact,
        }
    }

    /// How many of the oldest entries go, needed or not, out of `len`.
    pub(super) fn oldest(&self, len: u64, count_below: impl FnOnce(Id) -> u64) -> u64 {
        let exact = match self.threshold {
            Threshold::MaxLen(most) => len.saturating_sub(most),
            Threshold::MinId(id) => count_below(id),
        };
        self.round(exact, len)
    }

    /// What an `ACKED` trim of up to `most` entries looks for.
    fn goal(&self, most: u64) -> Goal {
        match self.threshold {
            Threshold::MaxLen(_) => Goal { load: Load { count: most, bytes: 0 }, ..Goal::default() },
            Threshold::MinId(below) => Goal { below, ..Goal::default() },
        }
    }
}

impl Txn<'_> {
    /// Steps over the needed entries that a trim will meet once `incoming` more have been added.
    #[inline]
    pub fn search_for_trim(&mut self, trim: &Trim, incoming: u64, budget: Budget) -> Result<(), Refusal> {
        if trim.references != References::Acked || !budget.is_limited() {
            return Ok(());
        }
        let log = &self.stream.log;
        let most = trim.oldest(log.len() + incoming, |id| log.count_below(id));
        let mut picks = Budget::new(most, u64::MAX);
        let is_cut_short =
            most > 0 && self.stream.find_droppable(trim.goal(most), 0, &mut picks, budget).is_cut_short;
        if is_cut_short && !picks.is_spent() { Err(Refusal::Searching) } else { Ok(()) }
    }

    /// Returns how many entries went.
    pub fn trim(&mut self, trim: &Trim) -> u64 {
        let log = &self.stream.log;
        let count = trim.oldest(log.len(), |id| log.count_below(id));
        match trim.references {
            References::Keep => self.trim_oldest(count),
            References::Delete => self.trim_with_references(trim, count),
            References::Acked if count == 0 => 0,
            References::Acked => self.trim_finished(trim, count),
        }
    }

    pub(super) fn trim_oldest(&mut self, count: u64) -> u64 {
        if count > 0 { self.commit(Effect::Trim { count }) } else { 0 }
    }

    /// Also forgets the entries deleted earlier that this trim would have dropped.
    fn trim_with_references(&mut self, trim: &Trim, count: u64) -> u64 {
        self.trim_oldest(count);
        let log = &self.stream.log;
        let reach = match trim.threshold {
            Threshold::MaxLen(most) => (log.len() >= most).then_some(Id::MAX),
            Threshold::MinId(id) => id.previous(),
        };
        if self.stream.groups.count() > 0
            && let Some(id) = reach.min(log.first_id().map_or(reach, Id::previous))
        {
            self.commit(Effect::ForgetThrough { id });
        }
        count
    }

    /// Drops up to `most` entries that no group needs.
    fn trim_finished(&mut self, trim: &Trim, most: u64) -> u64 {
        let mut droppable = self.stream.find_droppable(
            trim.goal(most),
            0,
            &mut Budget::new(most, u64::MAX),
            Budget::UNLIMITED,
        );
        let count =
            trim.round(most.min(droppable.oldest + droppable.others.len() as u64), self.stream.log.len());
        droppable.oldest = droppable.oldest.min(count);
        droppable.others.truncate((count - droppable.oldest) as usize);
        self.drop_found(&droppable)
    }

    pub(super) fn drop_found(&mut self, droppable: &Droppable) -> u64 {
        let oldest = self.trim_oldest(droppable.oldest);
        oldest
            + if droppable.others.is_empty() {
                0
            } else {
                self.commit(Effect::Evict { ids: droppable.others[..].into() })
            }
    }
}
