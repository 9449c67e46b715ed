//! A group's consumers, each with a small number that pending records use in place of its name.

use std::sync::Arc;

use crate::engine::base::lazy::Vacant;
use crate::engine::base::slots::Slots;
use crate::engine::base::thin_map::{ThinMap, ThinSet};
use crate::engine::base::{memory, work};
use crate::engine::group::pending::Slot;
use crate::engine::wire::{Corrupt, ensure};

#[derive(Clone, Debug)]
pub struct Consumer {
    pub name: Arc<[u8]>,
    pub seen_at: u64,
    /// When it was last given an entry.
    pub active_at: Option<u64>,
    /// Its key in [`Consumers::watched`].
    watched_from: Option<u64>,
}

#[derive(Clone, Debug)]
pub struct Consumers {
    slots: Slots<Consumer>,
    by_name: ThinMap<Arc<[u8]>, Slot>,
    /// Those that `CONSUMERTTL` may remove, by a time at or before they were last seen.
    watched: ThinSet<(u64, Slot)>,
    name_bytes: usize,
}

impl Vacant for Consumers {
    fn vacant() -> &'static Self {
        static VACANT: Consumers = Consumers {
            slots: Slots::EMPTY,
            by_name: ThinMap::EMPTY,
            watched: ThinSet::EMPTY,
            name_bytes: 0,
        };
        &VACANT
    }
}

impl Consumers {
    pub fn count(&self) -> usize {
        self.by_name.len()
    }

    pub fn find(&self, name: &[u8]) -> Option<Slot> {
        self.by_name.get(name).copied()
    }

    pub fn get(&self, slot: Slot) -> &Consumer {
        &self.slots[slot]
    }

    /// In order of name.
    pub fn iter(&self) -> impl Iterator<Item = (Slot, &Consumer)> {
        self.by_name.iter().inspect(|_| work::count(1, 0)).map(|(_, &slot)| (slot, self.get(slot)))
    }

    pub fn heap_size(&self) -> usize {
        self.slots.heap_size(|_| 0) + self.by_name.heap_size() + self.watched.heap_size() + self.name_bytes
    }

    pub(super) fn get_mut(&mut self, slot: Slot) -> &mut Consumer {
        &mut self.slots[slot]
    }

    /// Adds a consumer that does not exist yet.
    pub(super) fn add(&mut self, name: &[u8], seen_at: u64) -> Slot {
        let name = Arc::<[u8]>::from(name);
        self.name_bytes += Self::name_size(&name);
        let slot =
            self.slots.add(Consumer { name: name.clone(), seen_at, active_at: None, watched_from: None });
        self.by_name.insert(name, slot);
        slot
    }

    pub(super) fn remove(&mut self, slot: Slot) {
        self.unwatch(slot);
        let consumer = self.slots.remove(slot).expect("the consumer exists");
        self.name_bytes -= Self::name_size(&consumer.name);
        self.by_name.remove(&consumer.name);
    }

    pub(super) fn watch(&mut self, slot: Slot) {
        let consumer = self.get(slot);
        if consumer.watched_from.is_none_or(|from| from > consumer.seen_at) {
            self.watch_from(slot, consumer.seen_at);
        }
    }

    pub(super) fn watch_from(&mut self, slot: Slot, time: u64) {
        work::count(1, 0);
        self.unwatch(slot);
        self.get_mut(slot).watched_from = Some(time);
        self.watched.insert((time, slot), ());
    }

    pub(super) fn watch_all(&mut self) {
        let slots: Vec<Slot> = self.by_name.iter().map(|(_, &slot)| slot).collect();
        slots.into_iter().for_each(|slot| self.watch(slot));
    }

    pub(super) fn unwatch(&mut self, slot: Slot) {
        if let Some(time) = self.get_mut(slot).watched_from.take() {
            self.watched.remove(&(time, slot));
        }
    }

    pub(super) fn longest_watched(&self) -> Option<(u64, Slot)> {
        self.watched.first_key().copied()
    }

    pub(super) fn check(&self, must_be_watched: impl Fn(Slot) -> bool) -> Result<(), Corrupt> {
        let all = || self.slots.iter();
        let is_listed = all().all(|(slot, consumer)| self.find(&consumer.name) == Some(slot));
        ensure(is_listed && all().count() == self.count(), "the consumers' names are wrong")?;
        let watched = all().filter_map(|(slot, consumer)| Some((consumer.watched_from?, slot)));
        ensure(ThinSet::from_iter(watched) == self.watched, "the watched consumers are wrong")?;
        let is_missed = |(slot, it): (Slot, &Consumer)| it.watched_from.is_none() && must_be_watched(slot);
        ensure(!all().any(is_missed), "an idle consumer would never expire")?;
        let name_bytes: usize = all().map(|(_, consumer)| Self::name_size(&consumer.name)).sum();
        ensure(name_bytes == self.name_bytes, "the size of the consumers' names is wrong")
    }

    fn name_size(name: &[u8]) -> usize {
        memory::allocated(2 * size_of::<usize>() + name.len())
    }
}
