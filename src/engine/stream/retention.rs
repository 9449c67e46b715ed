//! A stream's settings, and finding the entries that every group has finished with.

use std::collections::BTreeSet;

use smallvec::SmallVec;

use crate::engine::base::lazy::Vacant;
use crate::engine::base::memory;
use crate::engine::entry::id::Id;
use crate::engine::log::{Cursor, Load};
use crate::engine::stream::Stream;
use crate::engine::wire::format::format_tagged;

format_tagged! {
    /// Every number is off at 0.
    #[derive(Copy)]
    pub struct Settings {
        /// `RETAIN UNACKED`.
        1 => drops_finished: bool,
        2 => max_len: u64,
        3 => max_bytes: u64,
        4 => max_age_ms: u64,
        /// `ONFULL EVICT`.
        5 => evicts: bool,
        /// `IDS COUNTER`.
        6 => counts_ids: bool,
    }
}

impl Settings {
    pub const DEFAULT: Settings = Settings {
        drops_finished: false,
        max_len: 0,
        max_bytes: 0,
        max_age_ms: 0,
        evicts: false,
        counts_ids: false,
    };

    #[inline]
    pub fn has_limits(&self) -> bool {
        self.max_len > 0 || self.max_bytes > 0 || self.max_age_ms > 0
    }

    /// Whether entries can go because groups have passed them, so that no cursor may stand above the last ID.
    pub fn follows_groups(&self) -> bool {
        self.drops_finished || self.has_limits()
    }

    /// Entries below it are too old.
    pub fn age_cutoff(&self, now: u64) -> Id {
        if self.max_age_ms > 0 { Id::new(now.saturating_sub(self.max_age_ms), 0) } else { Id::MIN }
    }
}

#[derive(Clone, Debug)]
pub(in crate::engine) struct Retention {
    pub settings: Settings,
    pub rejected: u64,
    pub sweep: Sweep,
}

impl Vacant for Retention {
    fn vacant() -> &'static Self {
        static VACANT: Retention = Retention { settings: Settings::DEFAULT, rejected: 0, sweep: Sweep::NEW };
        &VACANT
    }
}

impl Retention {
    pub fn heap_size(&self) -> usize {
        memory::tree::<Id>(self.sweep.freed.len())
    }
}

/// Remembers how far entries were found to be needed, so that a backlog is stepped over once and not on every append.
/// No result depends on it.
#[derive(Clone, Debug)]
pub(in crate::engine) struct Sweep {
    /// Every entry up to here is needed, unless it is in `freed`.
    through: Id,
    freed: BTreeSet<Id>,
    stepped: u64,
}

impl Sweep {
    pub const NEW: Sweep = Sweep { through: Id::MIN, freed: BTreeSet::new(), stepped: 0 };

    #[inline]
    pub fn has_begun(&self) -> bool {
        self.through > Id::MIN
    }

    /// Takes note that a group has finished with these entries.
    pub fn note(&mut self, ids: &[Id]) {
        self.freed.extend(ids.iter().filter(|&&id| id <= self.through));
        // If nobody comes for them, starting over costs at most a few steps for each.
        if self.freed.len() as u64 > 1024 + self.stepped / 8 {
            *self = Sweep::NEW;
        }
    }
}

/// How much is to go: until both `load` is reached and every entry below `below` has gone.
#[derive(Clone, Copy, Debug, Default)]
pub(in crate::engine) struct Goal {
    pub load: Load,
    pub below: Id,
}

/// Entries that can go: the `oldest`, and `others` that lie between needed ones.
#[derive(Debug, Default)]
pub(in crate::engine) struct Droppable {
    pub oldest: u64,
    pub others: SmallVec<[Id; 4]>,
    pub meets_goal: bool,
}

impl Stream {
    /// How many of the oldest entries must go to meet a goal, needed or not.
    pub(in crate::engine) fn oldest_for(&self, goal: Goal) -> u64 {
        let by_bytes = match goal.load.bytes {
            0 => 0,
            bytes => self.log.weigh_oldest(Load { count: 0, bytes }, u64::MAX).count,
        };
        let by_age = if self.log.floor().is_some_and(|floor| floor < goal.below) {
            self.log.count_below(goal.below)
        } else {
            0
        };
        by_bytes.max(goal.load.count).max(by_age).min(self.log.len())
    }

    /// Picks the oldest finished entries that meet a goal, given that the `forced` oldest go anyway. Picks at most
    /// `most_others` from between needed entries.
    pub(in crate::engine) fn find_droppable(
        &mut self,
        goal: Goal,
        forced: u64,
        most_others: u64,
    ) -> Droppable {
        let wanted = self.oldest_for(goal);
        let finished_through = self.groups.least().finished_through();
        let oldest = match wanted {
            _ if wanted <= forced || finished_through == Id::MAX => wanted,
            _ if self.log.floor().is_some_and(|floor| floor > finished_through) => forced,
            // Finding the ceiling walks the blocks, which for a few entries is quicker than a rank.
            ..=1024 if self.log.nth_ceiling(wanted) <= finished_through => wanted,
            _ => self.log.count_through(finished_through).clamp(forced, wanted),
        };
        let weighs = goal.load.bytes > 0;
        let mut freed = Load { count: oldest, bytes: 0 };
        if weighs {
            freed = self.log.weigh_oldest(Load { count: u64::MAX, bytes: 0 }, oldest);
        }
        let mut others = SmallVec::new();
        if oldest < wanted {
            let after = if forced > 0 { self.log.nth_id(oldest) } else { finished_through };
            self.each_finished(after, |id, entry| {
                let is_wanted = |freed: Load, count: usize, id| {
                    (id < goal.below || !freed.covers(goal.load)) && (count as u64) < most_others
                };
                if !is_wanted(freed, others.len(), id) {
                    return false;
                }
                others.push(id);
                freed = freed + Load { count: 1, bytes: if weighs { entry.size() } else { 0 } };
                is_wanted(freed, others.len(), id)
            });
        }
        Droppable { oldest, others, meets_goal: freed.covers(goal.load) }
    }

    /// The oldest entry that no group needs.
    pub(in crate::engine) fn first_finished(&mut self) -> Option<Id> {
        let mut first = None;
        self.each_finished(Id::MIN, |id, _| {
            first = Some(id);
            false
        });
        first
    }

    /// Offers the finished entries above `after` in order, while `visit` asks for more.
    fn each_finished(&mut self, after: Id, mut visit: impl FnMut(Id, &mut Cursor) -> bool) {
        let (groups, mut entries) = (&self.groups, self.log.cursor());
        let sweep = &mut self.retention.edit().sweep;
        let mut from = after.next();
        while let Some(&id) = from.and_then(|from| sweep.freed.range(from..).next()) {
            if !entries.find(id) || groups.needs(id) {
                sweep.freed.remove(&id);
            } else if !visit(id, &mut entries) {
                return;
            }
            from = id.next();
        }
        let horizon = groups.least().cursor;
        if sweep.through >= horizon {
            return;
        }
        // Finished entries are mostly about to go, so they are listed only once the sweep moves past them.
        let (mut unlisted, mut next) = (SmallVec::<[Id; 4]>::new(), entries.seek_after(sweep.through));
        // The next search then starts beside this entry, and not before all that were dropped since.
        sweep.through =
            next.and_then(Id::previous).filter(|&before| before < horizon).unwrap_or(sweep.through);
        while let Some(id) = next.filter(|&id| id <= horizon) {
            if groups.needs(id) {
                sweep.freed.extend(unlisted.drain(..));
                (sweep.through, sweep.stepped) = (id, sweep.stepped + 1);
            } else if id <= after || visit(id, &mut entries) {
                unlisted.push(id);
            } else {
                return;
            }
            next = entries.advance();
        }
    }
}
