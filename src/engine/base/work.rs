//! Bounding the work of one step, and counting it for the tests.

use std::cell::Cell;

/// What one step of a loop over entries, records or keys may still do. A whole one lasts about a millisecond.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    items: u64,
    /// Decoded or copied.
    bytes: u64,
}

impl Budget {
    pub const STEP: Budget = Budget::new(512, 512 << 10);
    /// For work that cannot stop halfway.
    pub const UNLIMITED: Budget = Budget::new(u64::MAX, u64::MAX);

    pub const fn new(items: u64, bytes: u64) -> Budget {
        Budget { items, bytes }
    }

    pub fn items(self) -> u64 {
        self.items
    }

    pub fn is_limited(self) -> bool {
        self.items < u64::MAX / 2
    }

    /// A loop checks this before each item, so it always does one, however large.
    pub fn is_spent(self) -> bool {
        self.items == 0 || self.bytes == 0
    }

    /// For records or IDs that are only looked at, which takes far less than changing them.
    pub fn glance(&mut self, count: usize) {
        self.spend(0, 32 * count as u64);
    }

    /// For an item of the reply. A command's time may follow its reply, so its search may go that much further.
    pub fn earn(&mut self) {
        *self = Budget::new(self.items.saturating_add(4), self.bytes.saturating_add(1024));
    }

    pub fn spend(&mut self, items: u64, bytes: u64) {
        *self = Budget::new(self.items.saturating_sub(items), self.bytes.saturating_sub(bytes));
    }
}

/// Work that was done, wherever it was done. Only a build with debug assertions counts it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Work {
    /// Entries, pending records, blocks, pages, groups and consumers that were looked at or changed.
    pub items: u64,
    /// Decoded or copied.
    pub bytes: u64,
}

thread_local! {
    static DONE: Cell<Work> = const { Cell::new(Work { items: 0, bytes: 0 }) };
}

pub fn count(items: usize, bytes: usize) {
    if cfg!(debug_assertions) {
        let done = DONE.get();
        DONE.set(Work { items: done.items + items as u64, bytes: done.bytes + bytes as u64 });
    }
}

/// What this thread has done since the last call.
pub fn take() -> Work {
    DONE.take()
}
