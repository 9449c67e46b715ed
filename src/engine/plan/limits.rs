//! `MAXLEN`, `MAXBYTES` and `MAXAGE`: whether there is room, and making it.

use super::{Refusal, Txn};
use crate::engine::base::time::{self, NEVER};
use crate::engine::log::Load;
use crate::engine::stream::Stream;
use crate::engine::stream::retention::{Droppable, Goal, Settings};

impl Stream {
    /// By how much the stream is over its limits, once `incoming` has been added.
    #[inline]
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
    #[inline]
    pub(super) fn check_room(&mut self, incoming: Load, trimmed: u64) -> Result<Droppable, Refusal> {
        let Settings { max_len, max_bytes, .. } = *self.settings();
        if max_bytes > 0 && incoming.bytes > 0 && self.reserved_bytes() + incoming.bytes > max_bytes {
            return Err(Refusal::FullOfCopies { max_bytes });
        }
        let Load { count, bytes } = self.excess(incoming);
        let load = Load {
            count: if incoming.count > 0 { count } else { 0 },
            bytes: if incoming.bytes > 0 { bytes } else { 0 },
        };
        if load == Load::default() || self.is_unprotected() {
            return Ok(Droppable::default());
        }
        let mut droppable_for =
            |load| self.find_droppable(Goal { load, ..Goal::default() }, trimmed, u64::MAX);
        let droppable = droppable_for(load);
        if droppable.meets_goal {
            return Ok(droppable);
        }
        let is_too_long = load.bytes == 0 || !droppable_for(Load { bytes: 0, ..load }).meets_goal;
        let (limit, value) = if is_too_long { ("MAXLEN", max_len) } else { ("MAXBYTES", max_bytes) };
        Err(Refusal::Full {
            limit,
            value,
            slowest: self.groups.slowest().map(|group| group.name().into()).unwrap_or_default(),
        })
    }

    /// A time before which the limits drop nothing, unless the stream changes.
    #[inline]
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
        next.map_or(NEVER, |id| goes_at(id.ms))
    }
}

impl Txn<'_> {
    /// Drops what the limits say must go, but at most `most_others` entries from between needed ones.
    #[inline]
    pub fn enforce_limits(&mut self, most_others: u64) {
        if self.stream.settings().has_limits() && self.stream.limits_deadline(self.now) <= self.now {
            self.drop_excess(most_others);
        }
    }

    fn drop_excess(&mut self, most_others: u64) {
        let settings = *self.stream.settings();
        let mut below = settings.age_cutoff(self.now);
        if self.stream.groups.count() == 0 {
            self.trim_oldest(
                self.stream.oldest_for(Goal { load: self.stream.excess(Load::default()), below }),
            );
            return;
        }
        if settings.evicts {
            self.trim_oldest(
                self.stream.oldest_for(Goal { below: std::mem::take(&mut below), ..Goal::default() }),
            );
        }
        let droppable = self.stream.find_droppable(
            Goal { load: self.stream.excess(Load::default()), below },
            0,
            most_others,
        );
        self.drop_found(&droppable);
        if settings.evicts && !droppable.meets_goal && (droppable.others.len() as u64) < most_others {
            self.trim_oldest(
                self.stream.oldest_for(Goal { load: self.stream.excess(Load::default()), below }),
            );
        }
    }
}
