//! The module's one timer. It is set only while something waits for it, and each tick does bounded work.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr;
use std::time::{Duration, Instant};

use super::api::{self, Context, raw};
use super::global::Global;
use super::{blocking, compressor, deadlines, ended_waits, probe};
use crate::engine::base::time::NEVER;
use crate::engine::log::cache;

const TICK_BUDGET: Duration = Duration::from_millis(1);
/// The server sleeps by a steady clock, so this is how late a jump of the wall clock can make us.
const LONGEST_SLEEP_MS: u64 = 1000;
/// Nothing tells a module that a pause has ended.
const PAUSE_POLL_MS: u64 = 5;
/// Nor that a slot has stopped moving.
pub const SLOT_POLL_MS: u64 = 50;
/// Nor that the server takes writes again.
const REFUSAL_POLL_MS: u64 = 50;
/// A cached block that goes unused between two sweeps is dropped.
const CACHE_SWEEP: Duration = Duration::from_millis(750);

/// A context that outlives every callback, since a value can need the timer while it is being loaded or copied.
static CONTEXT: Global<Cell<*mut raw::RedisModuleCtx>> = Global::new(Cell::new(ptr::null_mut()));
/// The timer that is set, and when it fires.
static ARMED: Global<Cell<Option<(raw::RedisModuleTimerID, u64)>>> = Global::new(Cell::new(None));
static CACHE_SWEPT: Global<Cell<Option<Instant>>> = Global::new(Cell::new(None));

/// How much of a tick is left for one kind of work.
#[derive(Clone, Copy)]
pub struct Budget(Instant);

impl Budget {
    fn start() -> Budget {
        Budget(Instant::now() + TICK_BUDGET)
    }

    pub fn remains(self) -> bool {
        Instant::now() < self.0
    }
}

pub fn register(context: Context) {
    // SAFETY: the context is live; a detached one belongs to the module and is never freed.
    CONTEXT.set(unsafe { api!(RedisModule_GetDetachedThreadSafeContext)(context.raw()) });
}

/// Makes the timer fire no later than `time`.
pub fn fire_by(time: u64) {
    if time == NEVER || ARMED.get().is_some_and(|armed| armed.1 <= time) {
        return;
    }
    let now = api::wall_clock_ms();
    let sleep_ms = time.saturating_sub(now).min(LONGEST_SLEEP_MS);
    if ARMED.get().is_some_and(|armed| armed.1 <= now + sleep_ms) {
        return;
    }
    // SAFETY: the context is never freed, the server's lock is held, and the timer carries no data.
    unsafe {
        if let Some((timer, _)) = ARMED.get() {
            api!(RedisModule_StopTimer)(CONTEXT.get(), timer, ptr::null_mut());
        }
        let timer =
            api!(RedisModule_CreateTimer)(CONTEXT.get(), sleep_ms as i64, Some(tick), ptr::null_mut());
        ARMED.set(Some((timer, now + sleep_ms)));
    }
}

unsafe extern "C" fn tick(context: *mut raw::RedisModuleCtx, _data: *mut c_void) {
    // SAFETY: the context is this callback's.
    let context = unsafe { Context::new(context) };
    // While it counts as set for the dawn of time, nothing below sets it again.
    ARMED.set(Some((0, 0)));
    let now = api::command_time_ms();
    let next_write = if context.is(raw::REDISMODULE_CTX_FLAGS_SLAVE) {
        // Promotion restarts it.
        ended_waits::clear();
        blocking::ring_alarms(context, now, Budget::start())
    } else if api::is_write_paused() || context.is(raw::REDISMODULE_CTX_FLAGS_LOADING) {
        now + PAUSE_POLL_MS
    } else {
        write(context, now).min(blocking::ring_alarms(context, now, Budget::start()))
    };
    let next_visit = now.saturating_add(compressor::serve(Budget::start()));
    ARMED.set(None);
    fire_by(next_write.min(next_visit));
}

/// Returns when there is next something to write.
fn write(context: Context, now: u64) -> u64 {
    let has_work = deadlines::AGENDA.next_time() <= now || !ended_waits::is_empty();
    if has_work && probe::check_writable(context).is_err() {
        return now + REFUSAL_POLL_MS;
    }
    ended_waits::record(context, now, Budget::start()).min(deadlines::serve(context, now, Budget::start()))
}

/// Runs with the server's periodic tasks.
pub fn cron() {
    // The server's timers go by the wall clock, so one that was set before it stepped back is far too late.
    if ARMED.get().is_some_and(|armed| armed.1 > api::wall_clock_ms() + LONGEST_SLEEP_MS) {
        fire_by(0);
    }
    if CACHE_SWEPT.get().is_none_or(|swept| swept.elapsed() >= CACHE_SWEEP) {
        CACHE_SWEPT.set(Some(Instant::now()));
        cache::age();
    }
}
