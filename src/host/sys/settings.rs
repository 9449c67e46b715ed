//! The module's settings, and the one of the server's that it follows.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use super::api::{Context, OK, raw};
use super::call::ReplyPart;

struct Switch {
    name: &'static CStr,
    is_on: AtomicBool,
    /// Runs after `CONFIG SET`.
    on_change: OnceLock<fn(Context)>,
}

static COMPRESSION: Switch =
    Switch { name: c"compression", is_on: AtomicBool::new(true), on_change: OnceLock::new() };
static DROP_IN: Switch =
    Switch { name: c"drop-in", is_on: AtomicBool::new(false), on_change: OnceLock::new() };
static RAW_REPLIES: Switch =
    Switch { name: c"raw-replies", is_on: AtomicBool::new(true), on_change: OnceLock::new() };

/// The server's `stream-node-max-entries`, or 0 until it is next needed.
static TRIM_STEP: AtomicU64 = AtomicU64::new(0);
/// For a server whose nodes have no limit on entries, or whose `CONFIG` command was renamed.
const DEFAULT_TRIM_STEP: u64 = 100;

pub fn compresses() -> bool {
    COMPRESSION.is_on.load(Relaxed)
}

pub fn drops_in() -> bool {
    DROP_IN.is_on.load(Relaxed)
}

pub fn allows_raw_replies() -> bool {
    RAW_REPLIES.is_on.load(Relaxed)
}

pub fn trim_step(context: Context) -> u64 {
    if TRIM_STEP.load(Relaxed) == 0 {
        let reply = context.call_words(c"CONFIG", &[], &[b"GET", b"stream-node-max-entries"]);
        let step = reply.and_then(|reply| {
            str::from_utf8(ReplyPart::of(&reply).items().nth(1)?.text().ok()?).ok()?.parse().ok()
        });
        TRIM_STEP.store(step.filter(|&step| step > 0).unwrap_or(DEFAULT_TRIM_STEP), Relaxed);
    }
    TRIM_STEP.load(Relaxed)
}

pub fn register(
    context: Context,
    on_compression: fn(Context),
    on_drop_in: fn(Context),
    on_raw_replies: fn(Context),
) -> bool {
    let register = |switch: &'static Switch, on_change: fn(Context)| {
        switch.on_change.get_or_init(|| on_change);
        let (default, data) =
            (switch.is_on.load(Relaxed).into(), std::ptr::from_ref(switch).cast_mut().cast());
        // SAFETY: the context is that of the module's loading, and the callbacks get the static switch as their data.
        unsafe {
            api!(RedisModule_RegisterBoolConfig)(
                context.raw(),
                switch.name.as_ptr(),
                default,
                0,
                Some(get),
                Some(set),
                Some(apply),
                data,
            ) == OK
        }
    };
    register(&COMPRESSION, on_compression)
        && register(&DROP_IN, on_drop_in)
        && register(&RAW_REPLIES, on_raw_replies)
        // SAFETY: the context is that of the module's loading.
        && unsafe { api!(RedisModule_LoadConfigs)(context.raw()) } == OK
}

unsafe extern "C" fn get(_name: *const c_char, switch: *mut c_void) -> c_int {
    // SAFETY: the data is a static switch.
    unsafe { &*switch.cast::<Switch>() }.is_on.load(Relaxed).into()
}

unsafe extern "C" fn set(
    _name: *const c_char,
    value: c_int,
    switch: *mut c_void,
    _error: *mut *mut raw::RedisModuleString,
) -> c_int {
    // SAFETY: the data is a static switch.
    unsafe { &*switch.cast::<Switch>() }.is_on.store(value != 0, Relaxed);
    OK
}

unsafe extern "C" fn apply(
    context: *mut raw::RedisModuleCtx,
    switch: *mut c_void,
    _error: *mut *mut raw::RedisModuleString,
) -> c_int {
    // SAFETY: the data is a static switch, and the context is this callback's.
    let (switch, context) = unsafe { (&*switch.cast::<Switch>(), Context::new(context)) };
    switch.on_change.get().into_iter().for_each(|on_change| on_change(context));
    OK
}

pub fn server_config_changed() {
    TRIM_STEP.store(0, Relaxed);
}
