//! Finding the finished entries that lie between needed ones.

use std::collections::BTreeSet;

use smallvec::SmallVec;

use crate::engine::base::memory;
use crate::engine::base::work::Budget;
use crate::engine::entry::id::Id;
use crate::engine::log::Cursor;
use crate::engine::stream::Stream;

/// Remembers how far entries were found to be needed, so that a backlog is stepped over once and not on every append.
/// No result depends on it.
#[derive(Clone, Debug)]
pub(in crate::engine) struct Sweep {
    /// Every entry above `after` and up to `through` is needed, unless it is in `freed`.
    after: Id,
    through: Id,
    freed: BTreeSet<Id>,
    /// The work that starting over would repeat, by which `freed` may grow before that.
    credit: u64,
}

impl Sweep {
    pub const NEW: Sweep = Sweep { after: Id::MIN, through: Id::MIN, freed: BTreeSet::new(), credit: 0 };

    pub fn has_begun(&self) -> bool {
        self.through > self.after
    }

    pub fn heap_size(&self) -> usize {
        memory::tree::<Id>(self.freed.len())
    }

    /// Takes note that a group has finished with these entries.
    pub fn note(&mut self, ids: &[Id]) {
        let swept = ids.iter().filter(|&&id| self.after < id && id <= self.through);
        // If nobody comes for them, starting over costs at most a few steps for each.
        if (self.freed.len() + swept.clone().count()) as u64 > 1024 + self.credit / 8 {
            *self = Sweep::NEW;
        } else {
            self.freed.extend(swept);
        }
    }

    /// Takes note that any entry above `id` may be finished, or new.
    pub fn rewind(&mut self, id: Id) {
        if let Some(above) = id.next().filter(|_| id < self.through) {
            self.through = id.max(self.after);
            self.freed.split_off(&above);
        }
    }

    /// Leaves out the entries up to `id`, all of which are finished.
    fn start_after(&mut self, id: Id) {
        if id < self.after || id > self.through {
            *self = Sweep { after: id, through: id, ..Sweep::NEW };
        }
        self.after = id;
        while self.freed.first().is_some_and(|&first| first <= id) {
            self.freed.pop_first();
        }
    }
}

impl Stream {
    /// Offers in order the finished entries that lie above both `after` and the oldest needed ID, while `visit` asks for
    /// more. Says whether it got that far within the budget; if not, the next search goes on from where this one stopped.
    pub(super) fn each_finished(
        &mut self,
        after: Id,
        mut budget: Budget,
        mut visit: impl FnMut(Id, &mut Cursor) -> bool,
    ) -> bool {
        let (groups, mut entries, least) = (&self.groups, self.log.cursor(), self.groups.least());
        let sweep = &mut self.retention.edit().sweep;
        sweep.start_after(least.finished_through());
        let mut from = after.next();
        while let Some(&id) = from.and_then(|from| sweep.freed.range(from..).next()) {
            if budget.is_spent() {
                return false;
            } else if !entries.find(id) || groups.needs(id) {
                sweep.freed.remove(&id);
                entries.charge(&mut budget);
            } else if visit(id, &mut entries) {
                // The next step would visit it again, so each goes further than the last.
                budget.earn();
            } else {
                return true;
            }
            from = id.next();
        }
        if sweep.through >= least.cursor {
            return true;
        }
        // Finished entries are mostly about to go, so they are listed only once the sweep moves past them.
        let (mut unlisted, mut next) = (SmallVec::<[Id; 4]>::new(), entries.seek_after(sweep.through));
        // The next search then starts beside this entry, and not before all that were dropped since.
        sweep.through =
            next.and_then(Id::previous).filter(|&before| before < least.cursor).unwrap_or(sweep.through);
        while let Some(id) = next.filter(|&id| id <= least.cursor) {
            if budget.is_spent() {
                return false;
            } else if groups.needs(id) {
                // What a search has found is not what nobody comes for.
                (sweep.through, sweep.credit) = (id, sweep.credit + 1 + 16 * unlisted.len() as u64);
                sweep.freed.extend(unlisted.drain(..));
                entries.charge(&mut budget);
            } else if id <= after || visit(id, &mut entries) {
                unlisted.push(id);
                budget.earn();
            } else {
                break;
            }
            next = entries.advance();
        }
        true
    }

    /// The finished entries above `after`, up to `through`, found without the sweep's help.
    pub(super) fn finished_within(&self, after: Id, through: Id) -> Vec<Id> {
        let mut entries = self.log.cursor();
        let first = (after < through).then(|| entries.seek_after(after)).flatten();
        let ids = std::iter::successors(first, |_| entries.advance()).take_while(|&id| id <= through);
        ids.filter(|&id| !self.groups.needs(id)).collect()
    }

    pub(super) fn is_sweep_true(&self) -> bool {
        let Sweep { after, through, freed, .. } = &self.retention.sweep;
        self.finished_within(*after, *through).iter().all(|id| freed.contains(id))
            && freed.last().is_none_or(|last| last <= through)
    }
}
