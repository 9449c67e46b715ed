//! Serves the deadlines of streams that no command touches.

use std::ffi::c_int;
use std::sync::Arc;

use super::strays;
use crate::host::access::routing::{self, SLOT_POLL_MS};
use crate::host::session::Session;
use crate::host::sys::api::{Context, OwnedStr};
use crate::host::sys::timer::TimeSlice;
use crate::host::value::key::{Key, Purpose};
use crate::host::value::{DEADLINES, Value};

/// Only on a primary that may write. Returns when there is next something to do.
pub fn serve(context: Context, now: u64, slice: TimeSlice) -> u64 {
    while slice.remains()
        && let Some(value) = DEADLINES.pop_due(now)
    {
        let Some((db, name)) = value.bookings(context, |it| it.deadline.take().and(it.home.clone())) else {
            continue;
        };
        if !(context.select(db) && routing::timer_may_open(context, &name)) {
            value.look_by(context, now + SLOT_POLL_MS);
        } else if select_holder(context, db, &name, &value) {
            value.bookings(context, |it| (it.home, it.is_stray) = (None, false));
            Session::for_timer(context, &[&name], now, |call| call.catch_up(0));
        } else {
            strays::look_for(context, &value);
        }
    }
    // The scan gets only what the deadlines leave of the slice.
    if strays::scan(context, now, slice) { now } else { DEADLINES.next_time() }
}

/// Selects the database in which the key of this name holds the stream, trying `db` first. Says whether there is one.
/// That is all it takes to follow `MOVE` and `SWAPDB`.
fn select_holder(context: Context, db: c_int, name: &[u8], value: &Arc<Value>) -> bool {
    let name = OwnedStr::new(name);
    std::iter::once(db).chain(0..).take_while(|&db| context.select(db)).any(|_| {
        let held = Key::open(context, name.borrow(), Purpose::Inspect).value();
        matches!(held, Ok(Some(held)) if Arc::ptr_eq(&held, value))
    })
}
