//! Entries that are to be appended later.

use std::collections::BTreeMap;
use std::ops::Bound;

use crate::engine::base::lazy::Vacant;
use crate::engine::base::{memory, work};
use crate::engine::entry::fields::{Fields, OwnedFields};

/// A scheduled entry's place in line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Booking {
    pub due: u64,
    pub ticket: u64,
}

#[derive(Clone, Debug)]
pub struct Schedule {
    entries: BTreeMap<Booking, OwnedFields>,
    due_by_ticket: BTreeMap<u64, u64>,
    pub(in crate::engine) last_ticket: u64,
    bytes: u64,
    heap_bytes: usize,
}

impl Vacant for Schedule {
    fn vacant() -> &'static Self {
        static VACANT: Schedule = Schedule {
            entries: BTreeMap::new(),
            due_by_ticket: BTreeMap::new(),
            last_ticket: 0,
            bytes: 0,
            heap_bytes: 0,
        };
        &VACANT
    }
}

impl Schedule {
    pub fn count(&self) -> usize {
        self.entries.len()
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Soonest first.
    pub fn after(&self, booking: Option<Booking>) -> impl Iterator<Item = (Booking, Fields<'_>)> {
        let start = booking.map_or(Bound::Unbounded, Bound::Excluded);
        self.entries
            .range((start, Bound::Unbounded))
            .inspect(|_| work::count(1, 0))
            .map(|(&booking, fields)| (booking, fields.get()))
    }

    pub fn first(&self) -> Option<Booking> {
        self.entries.first_key_value().map(|first| *first.0)
    }

    pub(in crate::engine) fn heap_size(&self) -> usize {
        memory::tree::<(Booking, OwnedFields)>(self.count())
            + memory::tree::<(u64, u64)>(self.count())
            + self.heap_bytes
    }

    pub(super) fn is_sound(&self) -> bool {
        let is_listed = |booking: &Booking| {
            booking.ticket <= self.last_ticket
                && self.due_by_ticket.get(&booking.ticket) == Some(&booking.due)
        };
        self.entries.keys().all(is_listed)
            && self.due_by_ticket.len() == self.count()
            && self.entries.values().map(|fields| fields.get().size()).sum::<u64>() == self.bytes
            && self.entries.values().map(OwnedFields::heap_size).sum::<usize>() == self.heap_bytes
    }

    /// Says whether the ticket was free.
    pub(in crate::engine) fn add(&mut self, booking: Booking, fields: Fields) -> bool {
        if self.due_by_ticket.contains_key(&booking.ticket) {
            return false;
        }
        let copy = OwnedFields::from(fields);
        self.bytes += fields.size();
        self.heap_bytes += copy.heap_size();
        self.last_ticket = self.last_ticket.max(booking.ticket);
        self.due_by_ticket.insert(booking.ticket, booking.due);
        self.entries.insert(booking, copy);
        true
    }

    pub(in crate::engine) fn take(&mut self, ticket: u64) -> Option<OwnedFields> {
        let due = self.due_by_ticket.remove(&ticket)?;
        let fields = self.entries.remove(&Booking { due, ticket })?;
        work::count(1, fields.heap_size());
        self.bytes -= fields.get().size();
        self.heap_bytes -= fields.heap_size();
        Some(fields)
    }
}
