//! The server events that the module follows. It may have only one callback for each.

use std::ffi::c_void;

use super::api::{Context, raw};
use super::{audience, role, settings, timer};

const FOLLOWED: [u64; 7] = [
    raw::REDISMODULE_EVENT_CRON_LOOP,
    raw::REDISMODULE_EVENT_CONFIG,
    raw::REDISMODULE_EVENT_REPLICATION_ROLE_CHANGED,
    raw::REDISMODULE_EVENT_FORK_CHILD,
    raw::REDISMODULE_EVENT_PERSISTENCE,
    raw::REDISMODULE_EVENT_LOADING,
    raw::REDISMODULE_EVENT_REPLICA_CHANGE,
];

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
        audience::assume_present();
    }
    match event.id {
        raw::REDISMODULE_EVENT_CRON_LOOP => {
            audience::review(context);
            timer::cron();
        }
        raw::REDISMODULE_EVENT_CONFIG => settings::server_config_changed(),
        raw::REDISMODULE_EVENT_REPLICATION_ROLE_CHANGED => timer::fire_by(0),
        _ => {}
    }
}
