//! One tick of the timer, which gives each kind of work a slice of time.

use super::deadlines;
use crate::engine::base::time::NEVER;
use crate::host::access::{probe, routing};
use crate::host::blocking::{ended_waits, ending, searches, wake};
use crate::host::session::Session;
use crate::host::sys::api::{self, Context, raw};
use crate::host::sys::timer::TimeSlice;
use crate::host::threads::compressor;
use crate::host::value::DEADLINES;

/// Nothing tells a module that a pause has ended.
const PAUSE_POLL_MS: u64 = 5;
/// Nor that the server takes writes again.
const REFUSAL_POLL_MS: u64 = 50;

/// Returns when there is next something to do.
pub fn run(context: Context) -> u64 {
    let now = api::command_time_ms();
    // These go first, since a wait that ends leaves work for the others.
    let next_for_clients = ending::time_out(context, now, TimeSlice::start()).min(searches::retry(
        context,
        now,
        ending::end_if_unreachable,
    ));
    let next_write = if context.is(raw::REDISMODULE_CTX_FLAGS_SLAVE) {
        // Promotion restarts it.
        ended_waits::clear(context);
        wake::ring_alarms(context, now, TimeSlice::start())
    } else if api::is_write_paused() || context.is(raw::REDISMODULE_CTX_FLAGS_LOADING) {
        now + PAUSE_POLL_MS
    } else {
        write(context, now).min(wake::ring_alarms(context, now, TimeSlice::start()))
    };
    let next_visit = now.saturating_add(compressor::serve(context, TimeSlice::start()));
    next_for_clients.min(next_write).min(next_visit)
}

/// Returns when there is next something to write.
fn write(context: Context, now: u64) -> u64 {
    let has_work = DEADLINES.next_time() <= now || !ended_waits::is_empty(context);
    if has_work && probe::check_writable(context).is_err() {
        return now + REFUSAL_POLL_MS;
    }
    record_ended_waits(context, now, TimeSlice::start()).min(deadlines::serve(
        context,
        now,
        TimeSlice::start(),
    ))
}

fn record_ended_waits(context: Context, now: u64, slice: TimeSlice) -> u64 {
    let record = |db, names: &[&[u8]], at| {
        if context.select(db) && routing::timer_may_open(context, names[0]) {
            Session::for_timer(context, names, now, |call| call.end_wait(at));
        }
    };
    while slice.remains() {
        if !ended_waits::record_one(context, record) {
            return NEVER;
        }
    }
    now
}
