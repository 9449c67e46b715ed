//! A stream's groups, and what holds for them together.

use std::cell::{Cell, OnceCell};
use std::ops::{Range, RangeInclusive};

use smallvec::SmallVec;

use crate::engine::base::memory::allocated;
use crate::engine::base::spare::ReleaseSpare;
use crate::engine::base::time::NEVER;
use crate::engine::base::work;
use crate::engine::entry::id::Id;
use crate::engine::group::Group;
use crate::engine::group::bounds::{Bounds, BoundsTree};
use crate::engine::log::Log;
use crate::engine::report::Report;
use crate::engine::wire::format::format_struct;
use crate::engine::wire::{Corrupt, ensure};

/// Up to this many groups are simply looked at one by one.
const FEW_GROUPS: usize = 4;
const FEW_SPANS: usize = 8;

format_struct! {
    /// The IDs above `after`, up to and including `through`.
    #[derive(Copy)]
    pub struct Span {
        pub after: Id,
        pub through: Id,
    }
}

#[derive(Clone, Debug, Default)]
pub struct Groups(Option<Box<Members>>);

#[derive(Clone, Debug, Default)]
struct Members {
    /// In order of name. Boxed, so that making room for a new one moves little.
    #[expect(clippy::vec_box)]
    groups: Vec<Box<Group>>,
    /// The group last found, which a command asks for several times.
    finger: Cell<usize>,
    /// The group last found to need an entry. While the groups finish with it one by one, that is the best guess.
    last_needer: Cell<usize>,
    /// Where some group's cursor has passed by delivering, in order and apart from each other.
    delivered: Vec<Span>,
    /// No group's deadline is before it.
    deadline: u64,
    copy_bytes: u64,
    /// A running total of the entries that were trimmed, from which an overrun group learns what it has lost.
    trimmed: u64,
    /// How many groups skip entries above their cursors.
    skipping: usize,
    /// No group knows an ID that is above both this and the stream's last, so most appends need not ask them.
    known_through: Id,
    /// Built when first asked for, and dropped when a group comes or goes.
    bounds_tree: OnceCell<BoundsTree>,
}

impl Groups {
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Group> {
        (0..self.count()).inspect(|_| work::count(1, 0)).map(|position| self.at(position))
    }

    pub fn count(&self) -> usize {
        self.0.as_ref().map_or(0, |members| members.groups.len())
    }

    #[inline]
    pub fn position(&self, name: &[u8]) -> Result<usize, usize> {
        let Members { groups, finger, .. } = self.0.as_deref().ok_or(0usize)?;
        if groups.get(finger.get()).is_some_and(|group| group.name() == name) {
            return Ok(finger.get());
        }
        groups.binary_search_by(|group| group.name().cmp(name)).inspect(|&position| finger.set(position))
    }

    pub fn at(&self, position: usize) -> &Group {
        let Members { groups, trimmed, .. } = self.0.as_deref().expect("the group exists");
        groups[position].spared.catch_up(*trimmed);
        &groups[position]
    }

    pub fn get(&self, name: &[u8]) -> Option<&Group> {
        self.position(name).ok().map(|position| self.at(position))
    }

    fn bounds_tree(&self) -> Option<&BoundsTree> {
        let members = self.0.as_ref().filter(|members| members.groups.len() > FEW_GROUPS)?;
        Some(members.bounds_tree.get_or_init(|| BoundsTree::new(self.iter().map(Bounds::of))))
    }

    /// The least of all groups' bounds.
    #[inline]
    pub fn least(&self) -> Bounds {
        match self.bounds_tree() {
            Some(bounds_tree) => bounds_tree.least(),
            None => self.iter().map(Bounds::of).fold(Bounds::NOBODY, Bounds::least),
        }
    }

    /// The position of the first group from `from` on whose bounds are low enough for `test`.
    pub fn find(&self, from: usize, test: impl Fn(&Bounds) -> bool) -> Option<usize> {
        match self.bounds_tree() {
            Some(bounds_tree) => bounds_tree.find(from, test).filter(|&position| position < self.count()),
            None => (from..self.count()).find(|&position| test(&Bounds::of(self.at(position)))),
        }
    }

    /// The groups whose bounds are low enough for `test`.
    pub fn each(&self, test: impl Fn(&Bounds) -> bool) -> impl Iterator<Item = &Group> {
        self.positions(0, test).map(|position| self.at(position))
    }

    fn positions(&self, mut from: usize, test: impl Fn(&Bounds) -> bool) -> impl Iterator<Item = usize> {
        std::iter::from_fn(move || self.find(from, &test).inspect(|position| from = position + 1))
            .inspect(|_| work::count(1, 0))
    }

    pub fn needs(&self, id: Id) -> bool {
        let Some(bounds_tree) = self.bounds_tree() else { return self.iter().any(|group| group.needs(id)) };
        let last_needer = &self.0.as_ref().expect("there are groups").last_needer;
        let needer_among = |positions: Range<usize>| {
            self.positions(positions.start, |bounds| bounds.settled_through < id)
                .take_while(|&position| position < positions.end)
                .find(|&position| self.at(position).needs(id))
                .inspect(|&position| last_needer.set(position))
        };
        id > bounds_tree.least().cursor
            || needer_among(last_needer.get()..self.count()).is_some()
            || needer_among(0..last_needer.get()).is_some()
    }

    /// The group that needs the oldest ID.
    pub fn slowest(&self) -> Option<&Group> {
        let least = self.least().finished_through();
        self.find(0, |bounds| bounds.finished_through() <= least).map(|position| self.at(position))
    }

    pub fn copy_bytes(&self) -> u64 {
        self.0.as_ref().map_or(0, |members| members.copy_bytes)
    }

    pub fn deadline(&self) -> u64 {
        self.0.as_ref().map_or(NEVER, |members| members.deadline)
    }

    pub fn refresh_deadline(&mut self) {
        let deadline = self.least().deadline;
        self.0.iter_mut().for_each(|members| members.deadline = deadline);
    }

    pub fn heap_size(&self) -> usize {
        self.0.as_ref().map_or(0, |members| {
            let lists = members.groups.capacity() * size_of::<usize>()
                + members.delivered.capacity() * size_of::<Span>()
                + members.bounds_tree.get().map_or(0, BoundsTree::heap_size);
            allocated(size_of::<Members>()) + lists + self.iter().map(Group::heap_size).sum::<usize>()
        })
    }

    fn members(&mut self) -> &mut Members {
        self.0.get_or_insert_with(|| Box::new(Members { deadline: NEVER, ..Members::default() }))
    }

    pub fn insert(&mut self, position: usize, group: Group) {
        self.members().bounds_tree.take();
        self.members().groups.insert(position, Box::new(group));
    }

    pub fn remove(&mut self, position: usize) {
        let members = self.members();
        members.bounds_tree.take();
        let group = members.groups.remove(position);
        members.groups.release_spare(FEW_GROUPS);
        members.copy_bytes -= group.copy_bytes();
        members.skipping -= usize::from(group.skips_any_ahead());
    }

    pub fn edit<T>(&mut self, position: usize, edit: impl FnOnce(&mut Group) -> T) -> T {
        let members = self.members();
        let group = &mut members.groups[position];
        members.copy_bytes -= group.copy_bytes();
        members.skipping -= usize::from(group.skips_any_ahead());
        work::count(1, 0);
        group.stop_sparing(members.trimmed);
        let result = edit(group);
        members.copy_bytes += group.copy_bytes();
        members.skipping += usize::from(group.skips_any_ahead());
        members.deadline = members.deadline.min(group.deadline());
        if let Some(bounds_tree) = members.bounds_tree.get_mut() {
            bounds_tree.set(position, Bounds::of(group));
        }
        result
    }

    /// Edits the groups whose bounds are low enough for `test`.
    pub fn edit_each(&mut self, test: impl Fn(&Bounds) -> bool, mut edit: impl FnMut(&mut Group)) {
        let mut from = 0;
        while let Some(position) = self.find(from, &test) {
            self.edit(position, &mut edit);
            from = position + 1;
        }
    }

    pub fn delivered(&self) -> &[Span] {
        self.0.as_ref().map_or(&[], |members| &members.delivered)
    }

    pub fn set_delivered(&mut self, spans: &[Span]) {
        if spans != self.delivered() {
            self.members().delivered = spans.to_vec();
        }
    }

    #[inline]
    pub fn note_delivered(&mut self, mut span: Span, log: &Log) {
        let spans = &mut self.members().delivered;
        if let Some(last) =
            spans.last_mut().filter(|last| last.after <= span.after && span.after <= last.through)
        {
            last.through = last.through.max(span.through);
            return;
        }
        let start = spans.partition_point(|other| other.through < span.after);
        let end = spans.partition_point(|other| other.after <= span.through);
        if start == end {
            spans.insert(start, span);
            let gone = spans.partition_point(|other| !log.starts_by(other.through));
            spans.drain(..gone);
        } else {
            (span.after, span.through) =
                (span.after.min(spans[start].after), span.through.max(spans[end - 1].through));
            spans[start] = span;
            spans.drain(start + 1..end);
        }
        spans.release_spare(FEW_SPANS);
    }

    /// Takes back the entries that a group's cursor only held, before the group lets go of them. Another group may
    /// have been given them; to err this way costs a `FORCE`, and the other way an entry.
    pub fn note_unheld(&mut self, position: usize, log: &Log) {
        if self.at(position).held_count() == 0 {
            return;
        }
        let (mut held, mut spans) = (self.at(position).held_ids().peekable(), Vec::new());
        let mut entries = log.cursor();
        for &Span { mut after, through } in self.delivered() {
            let mut first = entries.seek_after(after);
            while let Some(id) = held.next_if(|&id| id <= through) {
                if first == Some(id) {
                    first = entries.advance();
                } else if id > after {
                    spans.extend(id.previous().map(|through| Span { after, through }));
                    first = entries.seek_after(id);
                }
                after = after.max(id);
            }
            spans.extend(first.filter(|&first| first <= through).map(|_| Span { after, through }));
        }
        drop(held);
        self.members().delivered = spans;
    }

    /// Before entries leave the log.
    pub fn note_leaving(&mut self, ids: &[Id], log: &Log) {
        if self.0.as_ref().is_some_and(|members| members.skipping > 0) {
            let mut entries = log.cursor();
            self.edit_each(|_| true, |group| group.note_leaving(ids, &mut entries));
        }
    }

    /// After entries were deleted from the log.
    pub fn note_deleted(&mut self, ids: &[Id], report: &mut Report) {
        if self.count() == 0 {
            return;
        }
        let least = self.least();
        let mut ids: SmallVec<[Id; 4]> = ids.iter().copied().filter(|&id| least.minds_deletion(id)).collect();
        if !ids.is_empty() {
            ids.sort_unstable();
            self.edit_each(
                |bounds| !bounds.minded_among(&ids).is_empty(),
                |group| group.entries_deleted(Bounds::of(group).minded_among(&ids), report),
            );
        }
    }

    /// Before the log's oldest `count` entries are trimmed.
    pub fn note_trimming(&mut self, count: u64, log: &Log, report: &mut Report) {
        if self.count() == 0 {
            return;
        }
        let trimmed = self.members().trimmed + count;
        if self.least().minds_trim(log.nth_ceiling(count)) {
            let through = log.nth_id(count);
            self.edit_each(
                |bounds| bounds.minds_trim(through),
                |group| {
                    group.entries_trimmed(log, count, through, report);
                    group.spare_after(through, trimmed);
                },
            );
        }
        self.members().trimmed = trimmed;
    }

    /// The IDs above the stream's last are free for new entries, which nobody has been given.
    pub fn note_last_id(&mut self, last_id: Id) {
        if let Some(members) = &mut self.0 {
            members.delivered.retain(|span| span.after < last_id);
            members.delivered.release_spare(FEW_SPANS);
            members.delivered.iter_mut().for_each(|span| span.through = span.through.min(last_id));
        }
        // As an edit, since a new entry may now fall below a cursor that was overrun.
        self.edit_each(|_| true, |group| group.note_last_id(last_id));
        self.refresh_known();
    }

    pub fn known_through(&self) -> Id {
        self.0.as_ref().map_or(Id::MIN, |members| members.known_through)
    }

    fn refresh_known(&mut self) {
        let known = self.iter().map(Group::last_known).max().unwrap_or(Id::MIN);
        self.0.iter_mut().for_each(|members| members.known_through = known);
    }

    /// A stored group may know IDs that no entry of the stream has had.
    pub fn note_restored(&mut self, position: usize) {
        self.members().known_through = self.known_through().max(self.at(position).last_known());
    }

    /// Tells the groups of new entries under IDs that they may know.
    #[cold]
    pub fn note_reused(&mut self, ids: RangeInclusive<Id>, log: &Log) {
        let mut entries = log.cursor();
        self.edit_each(|_| true, |group| group.ids_reused(ids.clone(), &mut entries));
        self.refresh_known();
    }

    pub fn check(&self, log: &Log, last_id: Id) -> Result<(), Corrupt> {
        let Some(members) = &self.0 else { return Ok(()) };
        self.iter().try_for_each(|group| group.check(log))?;
        ensure(self.iter().is_sorted_by(|one, next| one.name() < next.name()), "groups are out of order")?;
        let copy_bytes: u64 = self.iter().map(Group::copy_bytes).sum();
        let skipping = self.iter().filter(|group| group.skips_any_ahead()).count();
        ensure(
            (copy_bytes, skipping) == (members.copy_bytes, members.skipping),
            "a total of the groups is wrong",
        )?;
        ensure(self.iter().all(|group| group.deadline() >= members.deadline), "a deadline would be missed")?;
        let is_covered = |group: &Group| group.last_known() <= members.known_through.max(last_id);
        ensure(self.iter().all(is_covered), "a group knows an ID that could be given out")?;
        let bounds = self.iter().map(Bounds::of);
        ensure(
            members.bounds_tree.get().is_none_or(|tree| tree.holds(bounds)),
            "the groups' bounds are wrong",
        )
    }

    /// How many entries up to `through` no group was ever given.
    pub fn undelivered(&self, through: Id, log: &Log) -> u64 {
        let up_to = |id: Id| log.count_through(id.min(through));
        up_to(through)
            - self.delivered().iter().map(|span| up_to(span.through) - up_to(span.after)).sum::<u64>()
    }
}
