//! The value under a key, and what can be asked of it.

use super::dedup::Dedup;
use super::format::format_struct;
use super::group::Group;
use super::id::Id;
use super::lazy::Lazy;
use super::log::Log;
use super::retention::{Retention, Settings};
use super::roster::Roster;
pub use super::roster::Span;
use super::schedule::Schedule;

format_struct! {
    #[derive(Copy, Default)]
    pub struct Marks {
        /// No entry is above it.
        pub last_id: Id,
        pub max_deleted: Id,
        /// Entries ever appended.
        pub added: u64,
    }
}

/// Its logical state changes only through [`Stream::apply`].
#[derive(Clone, Debug, Default)]
pub struct Stream {
    pub(super) log: Log,
    pub(super) marks: Marks,
    pub(super) roster: Roster,
    pub(super) retention: Lazy<Retention>,
    pub(super) schedule: Lazy<Schedule>,
    pub(super) dedup: Lazy<Dedup>,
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
        self.roster.iter()
    }

    #[inline]
    pub fn group(&self, name: &[u8]) -> Option<&Group> {
        self.roster.get(name)
    }

    pub fn group_at(&self, position: usize) -> &Group {
        self.roster.at(position)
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
        self.roster.needs(id)
    }

    /// The ID above which every entry is needed, leaving out one group.
    pub fn lowest_cursor_except(&self, name: Option<&[u8]>) -> Option<Id> {
        self.groups().filter(|group| Some(group.name()) != name).map(Group::cursor).min()
    }

    /// How many entries up to `through` no group was ever given.
    pub fn undelivered(&self, through: Id) -> u64 {
        self.roster.undelivered(through, &self.log)
    }

    /// What `MAXBYTES` limits: names and values of entries, dead letters and scheduled entries.
    pub fn bytes(&self) -> u64 {
        self.log.bytes().saturating_add(self.reserved_bytes())
    }

    /// The part of [`Stream::bytes`] that no limit can drop.
    pub fn reserved_bytes(&self) -> u64 {
        self.roster.copy_bytes() + self.schedule.bytes()
    }

    pub fn heap_size(&self) -> usize {
        self.log.heap_size()
            + self.roster.heap_size()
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
    pub(super) fn batch_id(&self, first: Id, offset: u64) -> Option<Id> {
        if self.settings().counts_ids && offset > 0 {
            Some(Id::new(first.ms.checked_add(offset)?, 0))
        } else {
            first.plus(offset)
        }
    }
}
