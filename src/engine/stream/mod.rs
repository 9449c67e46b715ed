//! The value under a key, and what can be asked of it.

mod apply;
pub mod dedup;
pub mod effect;
pub mod retention;
pub mod schedule;

use crate::engine::base::lazy::Lazy;
use crate::engine::entry::id::Id;
pub use crate::engine::entry::marks::Marks;
use crate::engine::group::Group;
use crate::engine::group::set::Groups;
pub use crate::engine::group::set::Span;
use crate::engine::log::Log;
use crate::engine::stream::dedup::Dedup;
use crate::engine::stream::retention::{Retention, Settings};
use crate::engine::stream::schedule::Schedule;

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
    pub fn log_layout(&mut self) -> &mut Log {
        &mut self.log
    }

    pub fn marks(&self) -> &Marks {
        &self.marks
    }

    /// In order of name.
    pub fn groups(&self) -> impl ExactSizeIterator<Item = &Group> {
        self.groups.iter()
    }

    #[inline]
    pub fn group(&self, name: &[u8]) -> Option<&Group> {
        self.groups.get(name)
    }

    pub fn group_at(&self, position: usize) -> &Group {
        self.groups.at(position)
    }

    #[inline]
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

    /// The ID above which every entry is needed, leaving out one group.
    pub fn lowest_cursor_except(&self, name: Option<&[u8]>) -> Option<Id> {
        self.groups().filter(|group| Some(group.name()) != name).map(Group::cursor).min()
    }

    /// How many entries up to `through` no group was ever given.
    pub fn undelivered(&self, through: Id) -> u64 {
        self.groups.undelivered(through, &self.log)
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

    /// The `offset`-th ID of a batch that starts at `first`.
    #[inline]
    pub(in crate::engine) fn batch_id(&self, first: Id, offset: u64) -> Option<Id> {
        if self.settings().counts_ids && offset > 0 {
            Some(Id::new(first.ms.checked_add(offset)?, 0))
        } else {
            first.plus(offset)
        }
    }
}
