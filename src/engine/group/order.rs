//! `ORDERBY`: a lane per value, in which one entry at a time has the turn and the others are held.
//!
//! A long search also holds the entries that it is going to deliver, with or without a value.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::Arc;

use foldhash::HashMap;

use super::id_map::{IdMap, IdSet};
use crate::engine::base::slots::Slots;
use crate::engine::base::spare::ReleaseSpare;
use crate::engine::base::{memory, work};
use crate::engine::entry::id::Id;
use crate::engine::group::pending::Slot;
use crate::engine::wire::{Corrupt, ensure};

/// Workers that take and settle this many values at a time do not make the table grow and shrink.
const TOLERATED_VALUES: usize = 2000;

/// Exists only while it is taken or has entries waiting.
#[derive(Clone, Debug)]
struct Lane {
    value: Arc<[u8]>,
    is_taken: bool,
    waiting: IdSet,
}

#[derive(Clone, Debug, Default)]
pub struct Order {
    lanes: Slots<Lane>,
    by_value: HashMap<Arc<[u8]>, Slot>,
    held: IdMap<Option<Slot>>,
    /// The first waiting entry of each lane that is not taken, and every held entry without a lane.
    ready: BTreeSet<Id>,
    value_bytes: usize,
}

impl Order {
    pub fn held_count(&self) -> u64 {
        self.held.len() as u64
    }

    pub fn is_held(&self, id: Id) -> bool {
        self.held.contains(id)
    }

    pub fn first_held(&self) -> Option<Id> {
        self.held.first_id()
    }

    pub fn last_held(&self) -> Option<Id> {
        self.held.last().map(|held| held.0)
    }

    /// Held entries with their values.
    pub fn held(&self, range: RangeInclusive<Id>) -> impl Iterator<Item = (Id, Option<&[u8]>)> {
        self.held.range(range).map(|(id, &lane)| (id, lane.map(|lane| self.value(lane))))
    }

    pub fn held_ids(&self, range: RangeInclusive<Id>) -> impl Iterator<Item = Id> {
        self.held.range(range).map(|held| held.0)
    }

    pub fn ready(&self) -> impl Iterator<Item = Id> {
        self.ready.iter().copied()
    }

    pub fn value(&self, lane: Slot) -> &[u8] {
        &self.lanes[lane].value
    }

    /// Whether a new entry with this value would have to wait.
    pub fn is_in_use(&self, value: &[u8]) -> bool {
        self.by_value.contains_key(value)
    }

    pub fn heap_size(&self) -> usize {
        self.lanes.heap_size(|_| 0)
            + memory::table::<(Arc<[u8]>, Slot)>(self.by_value.capacity())
            + self.held.heap_size()
            + self.held.len() * size_of::<Id>()
            + memory::tree::<Id>(self.ready.len())
            + self.value_bytes
            + self.by_value.len() * 3 * size_of::<usize>()
    }

    /// Gives an entry the turn, unless it would have to wait.
    pub fn take(&mut self, value: &[u8]) -> Option<Slot> {
        (!self.is_in_use(value)).then(|| self.open(value, true))
    }

    /// Makes an entry that is not yet held wait for its turn.
    pub fn hold(&mut self, id: Id, value: Option<&[u8]>) {
        let lane =
            value.map(|value| self.by_value.get(value).copied().unwrap_or_else(|| self.open(value, false)));
        self.held.insert(id, lane);
        match lane {
            Some(lane) => self.change(lane, |lane| _ = lane.waiting.insert(id, ())),
            None => _ = self.ready.insert(id),
        }
    }

    /// Gives a held entry the turn if it may have it, and returns its lane.
    pub fn take_ready(&mut self, id: Id) -> Option<Option<Slot>> {
        self.ready.contains(&id).then(|| self.remove(id, true)).flatten()
    }

    pub fn end_turn(&mut self, lane: Slot) {
        self.change(lane, |lane| lane.is_taken = false);
    }

    pub fn unhold(&mut self, id: Id) {
        self.remove(id, false);
    }

    pub fn clear_held(&mut self) {
        self.ready.clear();
        for slot in std::mem::take(&mut self.held).into_items().filter_map(|held| held.1) {
            if self.lanes.get(slot).is_some_and(|lane| !lane.waiting.is_empty()) {
                self.change(slot, |lane| lane.waiting = IdSet::new());
            }
        }
    }

    /// `turns` are the lanes of the pending records.
    pub fn check(&self, turns: impl Iterator<Item = Slot>) -> Result<(), Corrupt> {
        let lanes = || self.lanes.iter();
        let mut turns: Vec<Slot> = turns.collect();
        turns.sort_unstable();
        let taken = lanes().filter(|(_, lane)| lane.is_taken).map(|(slot, _)| slot);
        ensure(taken.eq(turns), "the lanes that are taken are not those of the pending entries")?;
        let is_listed = |(slot, lane): (Slot, &Lane)| {
            (lane.is_taken || !lane.waiting.is_empty()) && self.by_value.get(&lane.value) == Some(&slot)
        };
        ensure(
            lanes().all(is_listed) && self.by_value.len() == lanes().count(),
            "a lane is unused or unlisted",
        )?;
        let loose = || self.held.iter().filter(|held| held.1.is_none()).map(|held| held.0);
        let waiting = lanes().flat_map(|(slot, lane)| lane.waiting.ids().map(move |id| (id, Some(slot))));
        let mut held: Vec<_> = waiting.chain(loose().map(|id| (id, None))).collect();
        held.sort_unstable();
        ensure(
            held.iter().map(|(id, slot)| (*id, slot)).eq(self.held.iter()),
            "the lanes and the held entries differ",
        )?;
        let firsts = lanes().filter_map(|(_, lane)| lane.waiting.first_id().filter(|_| !lane.is_taken));
        ensure(BTreeSet::from_iter(firsts.chain(loose())) == self.ready, "the ready entries are wrong")?;
        let value_bytes: usize = lanes().map(|(_, lane)| lane.value.len()).sum();
        ensure(value_bytes == self.value_bytes, "the size of the lanes' values is wrong")
    }

    fn remove(&mut self, id: Id, takes_turn: bool) -> Option<Option<Slot>> {
        self.held.remove(id).inspect(|&slot| match slot {
            Some(slot) => self.change(slot, |lane| {
                lane.waiting.remove(id);
                lane.is_taken |= takes_turn;
            }),
            None => _ = self.ready.remove(&id),
        })
    }

    fn open(&mut self, value: &[u8], is_taken: bool) -> Slot {
        self.value_bytes += value.len();
        let value = Arc::<[u8]>::from(value);
        let slot = self.lanes.add(Lane { value: value.clone(), is_taken, waiting: IdSet::new() });
        self.by_value.insert(value, slot);
        slot
    }

    /// Edits a lane, then brings `ready` up to date and closes the lane if it is unused.
    fn change(&mut self, slot: Slot, edit: impl FnOnce(&mut Lane)) {
        work::count(1, 0);
        let lane = &mut self.lanes[slot];
        if let Some(first) = lane.waiting.first_id().filter(|_| !lane.is_taken) {
            self.ready.remove(&first);
        }
        edit(lane);
        match lane.waiting.first_id() {
            _ if lane.is_taken => {}
            Some(first) => _ = self.ready.insert(first),
            None => {
                self.value_bytes -= lane.value.len();
                self.by_value.remove(&lane.value);
                self.by_value.release_spare(TOLERATED_VALUES);
                self.lanes.remove(slot);
            }
        }
    }
}
