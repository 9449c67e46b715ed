//! The module-wide figures, and `INFO xs`.

use std::ffi::c_int;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::api::{self, Context, OK, raw};
use super::waiters;
use crate::command::Error;
use crate::engine::log::{Footprint, cache};

static STREAMS: Total = Total::new();
static ENTRIES: Total = Total::new();
static RAW_BYTES: Total = Total::new();
static STORED_BYTES: Total = Total::new();
static BACKLOG_BYTES: Total = Total::new();
static APPLY_FAILURES: AtomicU64 = AtomicU64::new(0);

/// A sum over all streams, in two parts so that only freeing, which any thread may do, pays for a locked instruction.
struct Total {
    edited: AtomicU64,
    freed: AtomicU64,
}

impl Total {
    const fn new() -> Total {
        Total { edited: AtomicU64::new(0), freed: AtomicU64::new(0) }
    }

    /// Only under the server's lock.
    #[inline]
    fn shift(&self, before: u64, after: u64) {
        self.edited.store(self.edited.load(Relaxed).wrapping_sub(before).wrapping_add(after), Relaxed);
    }

    fn get(&self) -> u64 {
        self.edited.load(Relaxed).wrapping_sub(self.freed.load(Relaxed))
    }
}

#[inline]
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

#[inline]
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

/// Counts and logs a command from a primary or an AOF that did not do here what it did there.
pub fn report_divergence(command: &str, key: &[u8], cause: &Error) {
    APPLY_FAILURES.fetch_add(1, Relaxed);
    let (key, cause) = (key.escape_ascii(), cause.as_bytes().escape_ascii());
    api::warn(&format!("the stream '{key}' may differ from its source: {cause} (in {command})"));
}

/// What the compressor has yet to reach.
pub fn backlog_bytes() -> u64 {
    if super::settings::compresses() { BACKLOG_BYTES.get() } else { 0 }
}

pub fn register(context: Context) -> bool {
    // SAFETY: the context is that of the module's loading.
    unsafe { api!(RedisModule_RegisterInfoFunc)(context.raw(), Some(report)) == OK }
}

unsafe extern "C" fn report(info: *mut raw::RedisModuleInfoCtx, is_crash_report: c_int) {
    // After a crash any of the state may be half changed, and the calling thread may be any.
    if is_crash_report != 0 {
        return;
    }
    let cache = cache::stats();
    let fields = [
        (c"streams", STREAMS.get()),
        (c"entries", ENTRIES.get()),
        (c"raw_bytes", RAW_BYTES.get()),
        (c"stored_bytes", STORED_BYTES.get()),
        (c"compressor_backlog_bytes", backlog_bytes()),
        (c"cache_bytes", cache.bytes as u64),
        (c"cache_hits", cache.hits),
        (c"cache_misses", cache.misses),
        (c"blocked_readers", waiters::with(|waiters| waiters.count()) as u64),
        (c"apply_failures", APPLY_FAILURES.load(Relaxed)),
    ];
    // SAFETY: the server passes an INFO reply in progress, and copies the names.
    unsafe {
        api!(RedisModule_InfoAddSection)(info, c"".as_ptr());
        for (name, value) in fields {
            api!(RedisModule_InfoAddFieldULongLong)(info, name.as_ptr(), value);
        }
    }
}
