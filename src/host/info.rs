//! `INFO xs`.

use std::ffi::c_int;

use super::background::strays;
use super::blocking::{searches, waiters};
use super::session::divergence;
use super::sys::api::{Context, OK, raw};
use super::sys::raw_reply;
use super::value::totals;
use crate::engine::log::cache;

pub fn register(context: Context) -> bool {
    // SAFETY: the context is that of the module's loading.
    unsafe { api!(RedisModule_RegisterInfoFunc)(context.raw(), Some(report)) == OK }
}

unsafe extern "C" fn report(info: *mut raw::RedisModuleInfoCtx, is_crash_report: c_int) {
    // After a crash any of the state may be half changed, and the calling thread may be any.
    if is_crash_report != 0 {
        return;
    }
    // SAFETY: but for a crash report, the server's lock is held.
    let context = unsafe { Context::detached() };
    let cache = cache::stats();
    let fields = [
        (c"streams", totals::STREAMS.get()),
        (c"entries", totals::ENTRIES.get()),
        (c"raw_bytes", totals::RAW_BYTES.get()),
        (c"stored_bytes", totals::STORED_BYTES.get()),
        (c"compressor_backlog_bytes", totals::backlog_bytes()),
        (c"cache_bytes", cache.bytes as u64),
        (c"cache_hits", cache.hits),
        (c"cache_misses", cache.misses),
        (c"blocked_readers", waiters::with(context, |waiters| waiters.count()) as u64),
        (c"yields", searches::yields(context)),
        (c"keys_scanned", strays::keys_scanned(context)),
        (c"apply_failures", divergence::count()),
    ];
    let reply_path = match raw_reply::call_in_use(context) {
        Some(call) if call.is_public => c"raw-api",
        Some(_) => c"raw-symbol",
        None => c"elements",
    };
    // SAFETY: the server passes an INFO reply in progress, and copies the texts.
    unsafe {
        api!(RedisModule_InfoAddSection)(info, c"".as_ptr());
        for (name, value) in fields {
            api!(RedisModule_InfoAddFieldULongLong)(info, name.as_ptr(), value);
        }
        api!(RedisModule_InfoAddFieldCString)(info, c"reply_path".as_ptr(), reply_path.as_ptr());
    }
}
