//! The module's one timer, which is set only while something waits for it.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr;
use std::sync::{LazyLock, OnceLock};
use std::time::{Duration, Instant};

use super::api::{self, Context, raw};
use super::locked::Locked;
use crate::engine::base::time::NEVER;

/// The server sleeps by a steady clock, so this is how late a jump of the wall clock can make us.
const LONGEST_SLEEP_MS: u64 = 1000;

/// Does what is due, and returns when to be called again.
type Tick = fn(Context) -> u64;

static TICK: OnceLock<Tick> = OnceLock::new();
/// The timer that is set, and when it fires.
static ARMED: Locked<Cell<Option<(raw::RedisModuleTimerID, u64)>>> = Locked::new(Cell::new(None));

/// The part of a tick that one kind of work may take.
#[derive(Clone, Copy)]
pub struct TimeSlice(Instant);

impl TimeSlice {
    pub fn start() -> TimeSlice {
        TimeSlice(Instant::now() + Duration::from_millis(1))
    }

    pub fn remains(self) -> bool {
        Instant::now() < self.0
    }
}

/// A clock that nobody can set.
pub fn steady_ms() -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_millis() as u64
}

pub fn register(tick: Tick) {
    TICK.get_or_init(|| tick);
}

/// Makes the timer fire no later than `time`.
pub fn fire_by(context: Context, time: u64) {
    let armed = ARMED.get(context);
    if time == NEVER || armed.get().is_some_and(|armed| armed.1 <= time) {
        return;
    }
    let now = api::wall_clock_ms();
    let sleep_ms = time.saturating_sub(now).min(LONGEST_SLEEP_MS);
    if armed.get().is_some_and(|armed| armed.1 <= now + sleep_ms) {
        return;
    }
    // SAFETY: the server's lock is held, and the timer carries no data. The detached context is never freed.
    unsafe {
        let own = Context::detached().raw();
        if let Some((timer, _)) = armed.get() {
            api!(RedisModule_StopTimer)(own, timer, ptr::null_mut());
        }
        let timer = api!(RedisModule_CreateTimer)(own, sleep_ms as i64, Some(fired), ptr::null_mut());
        armed.set(Some((timer, now + sleep_ms)));
    }
}

unsafe extern "C" fn fired(context: *mut raw::RedisModuleCtx, _data: *mut c_void) {
    // SAFETY: the context is this callback's.
    let context = unsafe { Context::new(context) };
    // While it counts as set for the dawn of time, nothing sets it again.
    ARMED.get(context).set(Some((0, 0)));
    let next = TICK.get().expect("the tick is registered while loading")(context);
    ARMED.get(context).set(None);
    fire_by(context, next);
}

/// The server's timers go by the wall clock, so one that was set before it stepped back is far too late.
pub fn follow_clock(context: Context) {
    if ARMED.get(context).get().is_some_and(|armed| armed.1 > api::wall_clock_ms() + LONGEST_SLEEP_MS) {
        fire_by(context, 0);
    }
}
