//! Waking readers one at a time.
//!
//! Signalling a key makes the server call back every client blocked on it. So each client also blocks on a name of its
//! own that never exists, its wake key, and we signal only that.

use std::ffi::c_int;

use super::waiters::{self, SharedName, Ticket};
use crate::engine::stream::Stream;
use crate::host::access::routing::{self, SLOT_POLL_MS};
use crate::host::sys::api::{self, Context, OwnedStr};
use crate::host::sys::capabilities;
use crate::host::sys::timer::{self, TimeSlice};
use crate::host::value::key::{Key, Purpose};

/// A reader that was woken in vain is not woken again at once, so that no mistake of ours can spin.
pub(super) const REWAKE_MS: u64 = 1;

/// A name in the same cluster slot as `key`, since the server picks any one of a client's keys to see whether its slot
/// has moved. There is none on Redis 7.0, or for the odd key whose slot no hash tag can name.
pub(super) fn own_key(key: &[u8], ticket: Ticket) -> Option<SharedName> {
    let tag = routing::tag(key).filter(|_| capabilities::can_block_on_missing_keys())?;
    Some([&tag[..], b"\0xs-wake-", itoa::Buffer::new().format(ticket).as_bytes()].concat().into())
}

/// Wakes the readers that a stream can now serve: of one group, or all.
pub fn readers(context: Context, key: &[u8], stream: &Stream, only: Option<&[u8]>) {
    let db = context.db();
    let (wake_keys, alarm) =
        waiters::with(context, |waiters| waiters.choose(db, key, stream, only, api::command_time_ms()));
    wake_keys.iter().for_each(|name| context.signal_ready(OwnedStr::new(name).borrow()));
    set_alarm(context, db, key, alarm);
}

fn set_alarm(context: Context, db: c_int, key: &[u8], time: u64) {
    if waiters::with(context, |waiters| waiters.set_alarm(db, key, time)) {
        timer::fire_by(context, time);
    }
}

/// As [`readers`], for a key of the selected database that is not open.
pub(super) fn review(context: Context, key: &[u8], only: Option<&[u8]>) {
    if !waiters::with(context, |waiters| waiters.has_any(context.db(), key)) {
        return;
    }
    let name = OwnedStr::new(key);
    match Key::open(context, name.borrow(), Purpose::Inspect).value() {
        Ok(Some(value)) => readers(context, key, &value.stream(context), only),
        // Its group readers are owed an error, unless the slot is on its way to another node.
        _ if routing::serves(context, &[key]) => readers(context, key, &Stream::default(), only),
        // The move may yet be called off.
        _ => set_alarm(context, context.db(), key, api::command_time_ms() + SLOT_POLL_MS),
    }
}

pub(super) fn review_after(context: Context, delay_ms: u64, db: c_int, keys: &[SharedName]) {
    keys.iter().for_each(|key| set_alarm(context, db, key, api::command_time_ms() + delay_ms));
}

/// Returns when the next alarm is due.
pub fn ring_alarms(context: Context, now: u64, slice: TimeSlice) -> u64 {
    while slice.remains()
        && let Some((db, key)) = waiters::with(context, |waiters| waiters.pop_alarm(now))
    {
        context.select(db);
        if routing::timer_may_open(context, &key) {
            review(context, &key, None);
        } else {
            set_alarm(context, db, &key, now + SLOT_POLL_MS);
        }
    }
    waiters::with(context, |waiters| waiters.next_alarm())
}
