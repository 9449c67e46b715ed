//! The module-wide figures, and `INFO xs`.

use std::ffi::c_int;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::api::{Context, OK, raw};
use super::waiters;
use crate::engine::log::{Footprint, cache};

static STREAMS: AtomicU64 = AtomicU64::new(0);
static ENTRIES: AtomicU64 = AtomicU64::new(0);
static RAW_BYTES: AtomicU64 = AtomicU64::new(0);
static STORED_BYTES: AtomicU64 = AtomicU64::new(0);
static BACKLOG_BYTES: AtomicU64 = AtomicU64::new(0);
static APPLY_FAILURES: AtomicU64 = AtomicU64::new(0);

pub fn count_stream(change: i64) {
    STREAMS.fetch_add(change as u64, Relaxed);
}

pub fn count_apply_failure() {
    APPLY_FAILURES.fetch_add(1, Relaxed);
}

#[inline]
pub fn account(before: Footprint, after: Footprint) {
    let shift = |total: &AtomicU64, before: u64, after: u64| {
        if before != after {
            total.fetch_add(after.wrapping_sub(before), Relaxed);
        }
    };
    shift(&ENTRIES, before.entries, after.entries);
    shift(&RAW_BYTES, before.raw_bytes, after.raw_bytes);
    shift(&STORED_BYTES, before.stored_bytes, after.stored_bytes);
    shift(&BACKLOG_BYTES, before.backlog_bytes, after.backlog_bytes);
}

/// What the compressor has yet to reach.
pub fn backlog_bytes() -> u64 {
    if super::settings::compresses() { BACKLOG_BYTES.load(Relaxed) } else { 0 }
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
        (c"streams", STREAMS.load(Relaxed)),
        (c"entries", ENTRIES.load(Relaxed)),
        (c"raw_bytes", RAW_BYTES.load(Relaxed)),
        (c"stored_bytes", STORED_BYTES.load(Relaxed)),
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
