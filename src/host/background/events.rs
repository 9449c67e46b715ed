//! The server events that the module follows. It may have only one callback for each.

use std::cell::Cell;
use std::ffi::c_void;

use crate::engine::log::cache;
use crate::host::session::recording;
use crate::host::sys::api::{Context, raw};
use crate::host::sys::locked::Locked;
use crate::host::sys::{role, settings, timer};

const FOLLOWED: [u64; 7] = [
    raw::REDISMODULE_EVENT_CRON_LOOP,
    raw::REDISMODULE_EVENT_CONFIG,
    raw::REDISMODULE_EVENT_REPLICATION_ROLE_CHANGED,
    raw::REDISMODULE_EVENT_FORK_CHILD,
    raw::REDISMODULE_EVENT_PERSISTENCE,
    raw::REDISMODULE_EVENT_LOADING,
    raw::REDISMODULE_EVENT_REPLICA_CHANGE,
];

/// A cached block that goes unused between two sweeps is dropped.
const CACHE_SWEEP_MS: u64 = 750;

static NEXT_SWEEP: Locked<Cell<u64>> = Locked::new(Cell::new(0));

pub fn subscribe(context: Context) -> bool {
    FOLLOWED.into_iter().all(|event| context.subscribe(event, Some(happened)))
}

unsafe extern "C" fn happened(
    context: *mut raw::RedisModuleCtx,
    event: raw::RedisModuleEvent,
    _subevent: u64,
    _data: *mut c_void,
) {
    // SAFETY: the context is this callback's.
    let context = unsafe { Context::new(context) };
    role::refresh(context);
    if event.id != raw::REDISMODULE_EVENT_CRON_LOOP {
        recording::assume_needed(context);
    }
    match event.id {
        raw::REDISMODULE_EVENT_CRON_LOOP => {
            recording::review(context);
            timer::follow_clock(context);
            age_cache(context);
        }
        raw::REDISMODULE_EVENT_CONFIG => settings::server_config_changed(),
        raw::REDISMODULE_EVENT_REPLICATION_ROLE_CHANGED => timer::fire_by(context, 0),
        _ => {}
    }
}

fn age_cache(context: Context) {
    let (now, next) = (timer::steady_ms(), NEXT_SWEEP.get(context));
    if now >= next.get()
        && cache::age(context.room_below_maxmemory().map_or(usize::MAX, |room| room as usize))
    {
        next.set(now + CACHE_SWEEP_MS);
    }
}
