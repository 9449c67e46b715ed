//! The command filter, which sees every command. It is there only in drop-in mode and in a cluster.

use std::cell::Cell;
use std::ffi::c_int;
use std::ptr::NonNull;

use crate::host::access::route_hint;
use crate::host::drop_in;
use crate::host::sys::api::{Context, raw};
use crate::host::sys::incoming::Incoming;
use crate::host::sys::locked::Locked;
use crate::host::sys::{capabilities, settings};

// SAFETY: the handle is shared only with the server.
static FILTER: Locked<Cell<Option<NonNull<raw::RedisModuleCommandFilter>>>> =
    unsafe { Locked::sharing(Cell::new(None)) };

/// Adds or removes the filter, as the settings ask.
pub fn update(context: Context) {
    // SAFETY: the context is live, and a filter is removed once. With `NOSELF`, our own calls reach the native commands.
    unsafe {
        match (FILTER.get(context).get(), settings::drops_in() || capabilities::get().is_cluster) {
            (None, true) => {
                let flags = raw::REDISMODULE_CMDFILTER_NOSELF as c_int;
                let added = api!(RedisModule_RegisterCommandFilter)(context.raw(), Some(filter), flags);
                FILTER.get(context).set(NonNull::new(added));
            }
            (Some(filter), false) => {
                api!(RedisModule_UnregisterCommandFilter)(context.raw(), filter.as_ptr());
                FILTER.get(context).set(None);
            }
            _ => {}
        }
    }
}

unsafe extern "C" fn filter(command: *mut raw::RedisModuleCommandFilterCtx) {
    // SAFETY: a filter runs under the server's lock, and the command is this call's.
    let (context, command) = unsafe { (Context::detached(), &mut Incoming::new(command)) };
    if settings::drops_in() {
        drop_in::reroute(context, command);
    }
    if capabilities::get().is_cluster {
        route_hint::add(command);
    }
}
