//! Sums over all streams.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::engine::log::Footprint;
use crate::host::sys::settings;

pub static STREAMS: Total = Total::new();
pub static ENTRIES: Total = Total::new();
pub static RAW_BYTES: Total = Total::new();
pub static STORED_BYTES: Total = Total::new();
static BACKLOG_BYTES: Total = Total::new();

/// A sum over all streams, in two parts so that only freeing, which any thread may do, pays for a locked instruction.
pub struct Total {
    edited: AtomicU64,
    freed: AtomicU64,
}

impl Total {
    const fn new() -> Total {
        Total { edited: AtomicU64::new(0), freed: AtomicU64::new(0) }
    }

    /// Only under the server's lock.
    fn shift(&self, before: u64, after: u64) {
        self.edited.store(self.edited.load(Relaxed).wrapping_sub(before).wrapping_add(after), Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.edited.load(Relaxed).wrapping_sub(self.freed.load(Relaxed))
    }
}

fn shares(footprint: Footprint) -> [(&'static Total, u64); 4] {
    let Footprint { entries, raw_bytes, stored_bytes, backlog_bytes } = footprint;
    [
        (&ENTRIES, entries),
        (&RAW_BYTES, raw_bytes),
        (&STORED_BYTES, stored_bytes),
        (&BACKLOG_BYTES, backlog_bytes),
    ]
}

pub fn count_created(footprint: Footprint) {
    STREAMS.shift(0, 1);
    count_edited(Footprint::default(), footprint);
}

pub fn count_edited(before: Footprint, after: Footprint) {
    for ((total, before), (_, after)) in shares(before).into_iter().zip(shares(after)) {
        total.shift(before, after);
    }
}

pub fn count_freed(footprint: Footprint) {
    for (total, share) in shares(footprint).into_iter().chain([(&STREAMS, 1)]) {
        total.freed.fetch_add(share, Relaxed);
    }
}

/// What the compressor has yet to reach.
pub fn backlog_bytes() -> u64 {
    if settings::compresses() { BACKLOG_BYTES.get() } else { 0 }
}
