//! What a group knows about one delivered entry.

use crate::engine::entry::id::Id;

/// A consumer's or a lane's place in its group's table. Never leaves the process.
pub type Slot = u32;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Record {
    pub id: Id,
    /// None once the entry is released.
    pub owner: Option<Slot>,
    /// The last delivery failed, and the entry waits for `due`. Only under a lease.
    pub is_waiting: bool,
    pub delivered_at: u64,
    pub deliveries: u64,
    /// Under a lease, when it or the wait ends. Otherwise 0, or a released entry's place in line.
    pub due: u64,
    /// The `ORDERBY` value whose turn the entry has.
    pub lane: Option<Slot>,
}

/// The orders in which records are looked for.
#[derive(Clone, Copy, Debug)]
pub enum Queue {
    /// Running leases, by their end.
    Leased,
    /// Failed deliveries, by the time they are due again.
    Waiting,
    /// The rest by longest idle, released entries first.
    Idle,
}

impl Queue {
    pub const ALL: [Queue; 3] = [Queue::Leased, Queue::Waiting, Queue::Idle];
    /// The key of a record that is not in the queue.
    pub const ABSENT: u64 = u64::MAX;
    /// Puts held entries behind released ones in the idle queue. Times are below it.
    const HELD: u64 = 1 << 63;

    /// The idle queue's key for an entry delivered at `time`.
    pub fn idle_key(time: u64) -> u64 {
        Self::HELD.saturating_add(time).min(Self::ABSENT - 1)
    }

    /// The reverse of [`Queue::idle_key`]; 0 for a released entry.
    pub fn idle_since(key: u64) -> u64 {
        key.saturating_sub(Self::HELD)
    }
}

pub(super) const COLUMNS: usize = 7;
pub(super) const MS: usize = 0;
pub(super) const SEQ: usize = 1;
pub(super) const STATE: usize = 2;
pub(super) const LANE: usize = 6;

impl Record {
    /// The most deliveries counted, so that the count fits a reply.
    pub const MAX_DELIVERIES: u64 = i64::MAX as u64;

    pub fn key(&self, queue: Queue) -> u64 {
        match queue {
            Queue::Leased if self.is_busy() && self.due != 0 => self.due,
            Queue::Waiting if self.is_waiting => self.due,
            Queue::Idle if self.is_busy() => Queue::idle_key(self.delivered_at),
            Queue::Idle if !self.is_waiting => self.due,
            _ => Queue::ABSENT,
        }
    }

    /// Whether a consumer is at work on it.
    pub fn is_busy(&self) -> bool {
        self.owner.is_some() && !self.is_waiting
    }

    /// Under a lease, whether its last delivery ran out of time. Every other failure takes the owner away.
    pub fn has_lease_expired(&self, now: u64) -> bool {
        self.owner.is_some() && (self.is_waiting || self.due <= now)
    }

    pub fn is_in_backoff(&self, now: u64) -> bool {
        self.is_waiting && self.due > now
    }

    /// Whether it passes an idle filter, as a released entry always does.
    pub fn has_idled(&self, min_idle: u64, now: u64) -> bool {
        self.owner.is_none() || now.saturating_sub(self.delivered_at) >= min_idle
    }

    pub(in crate::engine) fn to_columns(self) -> [u64; COLUMNS] {
        let state = slot_number(self.owner) << 1 | u64::from(self.is_waiting);
        [self.id.ms, self.id.seq, state, self.delivered_at, self.deliveries, self.due, slot_number(self.lane)]
    }

    pub(in crate::engine) fn from_columns(
        [ms, seq, state, delivered_at, deliveries, due, lane]: [u64; COLUMNS],
    ) -> Record {
        let (owner, is_waiting) = Self::split_state(state);
        Record {
            id: Id::new(ms, seq),
            owner,
            is_waiting,
            delivered_at,
            deliveries,
            due,
            lane: number_slot(lane),
        }
    }

    pub(super) fn split_state(state: u64) -> (Option<Slot>, bool) {
        (number_slot(state >> 1), state & 1 == 1)
    }
}

fn slot_number(slot: Option<Slot>) -> u64 {
    slot.map_or(0, |slot| u64::from(slot) + 1)
}

fn number_slot(number: u64) -> Option<Slot> {
    number.checked_sub(1).map(|slot| slot as Slot)
}
