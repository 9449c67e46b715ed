//! A stream's settings, and finding the entries that every group has finished with.

use smallvec::SmallVec;

use crate::engine::base::lazy::Vacant;
use crate::engine::base::work::Budget;
use crate::engine::entry::id::Id;
use crate::engine::log::Load;
use crate::engine::stream::Stream;
use crate::engine::stream::sweep::Sweep;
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
        self.sweep.heap_size()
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
    /// A budget ran out, so there may be more.
    pub is_cut_short: bool,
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

    /// Picks the oldest finished entries that meet a goal, given that the `forced` oldest go anyway. Those from
    /// between needed entries draw on `picks`, and stepping over needed ones on `search`.
    pub(in crate::engine) fn find_droppable(
        &mut self,
        goal: Goal,
        forced: u64,
        picks: &mut Budget,
        search: Budget,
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
        let (mut others, mut is_cut_short) = (SmallVec::new(), false);
        if oldest < wanted {
            let after = if forced > 0 { self.log.nth_id(oldest) } else { finished_through };
            let is_wanted = |freed: Load, id| id < goal.below || !freed.covers(goal.load);
            let has_ended = self.each_finished(after, search, |id, entry| {
                if !is_wanted(freed, id) || picks.is_spent() {
                    is_cut_short = is_wanted(freed, id);
                    return false;
                }
                others.push(id);
                freed = freed + Load { count: 1, bytes: if weighs { entry.size() } else { 0 } };
                entry.charge(picks);
                is_wanted(freed, id)
            });
            is_cut_short |= !has_ended;
        }
        Droppable { oldest, others, meets_goal: freed.covers(goal.load), is_cut_short }
    }

    /// An ID that no finished entry is below, which is the oldest such entry's unless that takes a long search.
    pub(in crate::engine) fn first_finished(&mut self) -> Option<Id> {
        let finished_through = self.groups.least().finished_through();
        if self.log.starts_by(finished_through) {
            return self.log.first_id();
        }
        let mut first = None;
        let has_ended = self.each_finished(finished_through, Budget::STEP, |id, _| {
            first = Some(id);
            false
        });
        if has_ended { first } else { Some(Id::MIN) }
    }
}
