//! Explicit trims, in `TRIM` and `ADD`.

use super::Txn;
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
}

impl Txn<'_> {
    /// Returns how many entries went.
    #[inline]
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

    #[inline]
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
        let goal = match trim.threshold {
            Threshold::MaxLen(_) => Goal { load: Load { count: most, bytes: 0 }, ..Goal::default() },
            Threshold::MinId(below) => Goal { below, ..Goal::default() },
        };
        let mut droppable = self.stream.find_droppable(goal, 0, most);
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
