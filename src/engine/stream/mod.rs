//! The value under a key, and what can be asked of it.

mod apply;
pub mod dedup;
pub mod effect;
pub mod retention;
pub mod schedule;
mod sweep;

use crate::engine::base::lazy::Lazy;
use crate::engine::entry::id::Id;
pub use crate::engine::entry::marks::Marks;
use crate::engine::group::Group;
use crate::engine::group::set::Groups;
pub use crate::engine::group::set::Span;
use crate::engine::log::{Layout, Log};
use crate::engine::stream::dedup::Dedup;
use crate::engine::stream::retention::{Retention, Settings};
use crate::engine::stream::schedule::Schedule;
use crate::engine::wire::{Corrupt, ensure};

/// Its logical state changes only through [`Stream::apply`].
#[derive(Clone, Debug, Default)]
pub struct Stream {
    pub(in crate::engine) log: Log,
    pub(in crate::engine) marks: Marks,
    pub(in crate::engine) groups: Groups,
    pub(in crate::engine) retention: Lazy<Retention>,
    pub(in crate::engine) schedule: Lazy<Schedule>,
    pub(in crate::engine) dedup: Lazy<Dedup>,
}

impl Stream {
    pub fn log(&self) -> &Log {
        &self.log
    }

    /// For compression and defragmentation, which change nothing logical.
    pub fn log_layout(&mut self) -> Layout<'_> {
        Layout::of(&mut self.log)
    }

    pub fn marks(&self) -> &Marks {
        &self.marks
    }

    /// In order of name.
    pub fn groups(&self) -> impl ExactSizeIterator<Item = &Group> {
        self.groups.iter()
    }

    pub fn group(&self, name: &[u8]) -> Option<&Group> {
        self.groups.get(name)
    }

    pub fn group_at(&self, position: usize) -> &Group {
        self.groups.at(position)
    }

    pub fn settings(&self) -> &Settings {
        &self.retention.settings
    }

    /// Appends refused for lack of room.
    pub fn rejected(&self) -> u64 {
        self.retention.rejected
    }

    pub fn schedule(&self) -> &Schedule {
        &self.schedule
    }

    pub fn dedup(&self) -> &Dedup {
        &self.dedup
    }

    /// Whether some group has yet to finish with an entry.
    pub fn needs(&self, id: Id) -> bool {
        self.groups.needs(id)
    }

    /// What `MAXBYTES` limits: names and values of entries, dead letters and scheduled entries.
    pub fn bytes(&self) -> u64 {
        self.log.bytes().saturating_add(self.reserved_bytes())
    }

    /// The part of [`Stream::bytes`] that no limit can drop.
    pub fn reserved_bytes(&self) -> u64 {
        self.groups.copy_bytes() + self.schedule.bytes()
    }

    pub fn heap_size(&self) -> usize {
        self.log.heap_size()
            + self.groups.heap_size()
            + self.retention.heap_size(Retention::heap_size)
            + self.schedule.heap_size(Schedule::heap_size)
            + self.dedup.heap_size(Dedup::heap_size)
    }

    /// Roughly how many allocations it holds.
    pub fn allocations(&self) -> usize {
        let of_group = |group: &Group| {
            1 + group.pending().page_count()
                + group.consumers().count()
                + group.dead().len()
                + group.held_count() as usize
        };
        self.log.block_count()
            + self.groups().map(of_group).sum::<usize>()
            + self.schedule.count()
            + self.dedup.tracked() as usize
    }

    /// Checks every derived count and index against the logical state. It looks at everything, so it is for tests.
    pub fn check(&self) -> Result<(), Corrupt> {
        self.log.check()?;
        ensure(!self.log.goes_past(self.marks.last_id), "an entry is above the last ID")?;
        self.groups.check(&self.log, self.marks.last_id)?;
        ensure(self.is_sweep_true(), "the sweep has missed a finished entry")?;
        ensure(self.schedule.is_sound(), "the schedule's index or size is wrong")?;
        ensure(self.dedup.is_sound(), "the index or size of the remembered appends is wrong")
    }

    /// The `offset`-th ID of a batch that starts at `first`.
    // Inlining this and `append` saves a tenth of the instructions of a batch.
    #[inline]
    pub(in crate::engine) fn batch_id(&self, first: Id, offset: u64) -> Option<Id> {
        if self.settings().counts_ids && offset > 0 {
            Some(Id::new(first.ms.checked_add(offset)?, 0))
        } else {
            first.plus(offset)
        }
    }
}
