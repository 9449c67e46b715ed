//! How a wait ends without an answer.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};

use super::waiters::{self, Awaited, SharedName, Ticket, Waiter};
use super::wake::{self, REWAKE_MS};
use super::{ended_waits, searches};
use crate::command::{Error, Reply};
use crate::host::access::routing;
use crate::host::sys::api::{Context, OK, OwnedStr, raw};
use crate::host::sys::capabilities;
use crate::host::sys::locked::Locked;
use crate::host::sys::timer::TimeSlice;
use crate::host::value::key::{Key, Purpose};

/// A nil would say that there is nothing to find.
const INTERRUPTED: Error = Error::new("UNBLOCKED the search was cancelled, or its key no longer exists");

/// Writes the reply that ends a wait.
type FinalReply = fn(Context);

/// What [`timed_out`] is to reply to a client that we have let go.
static DISMISSED: Locked<RefCell<BTreeMap<Ticket, FinalReply>>> = Locked::new(RefCell::new(BTreeMap::new()));

/// Ends the waits whose time is up, but no search. Returns when the next one is.
pub fn time_out(context: Context, now: u64, slice: TimeSlice) -> u64 {
    while slice.remains()
        && let Some(ticket) = waiters::with(context, |waiters| waiters.pop_timeout(now))
    {
        if !searches::includes(context, ticket) {
            dismiss(context, ticket, |client| client.null_array());
        }
    }
    waiters::with(context, |waiters| waiters.next_timeout())
}

/// Redis 7.0 wakes nobody for a missing key, so a search whose key has gone would wait for ever.
pub fn end_if_unreachable(context: Context, ticket: Ticket) {
    let Some(waiter) = waiters::copy_of(context, ticket) else { return };
    let key = &waiter.keys[0];
    if waiter.wake_key.is_none()
        && context.select(waiter.db)
        && routing::timer_may_open(context, key)
        && Key::open(context, OwnedStr::new(key).borrow(), Purpose::Inspect).is_missing()
    {
        dismiss(context, ticket, |client| client.error(&INTERRUPTED));
    }
}

/// Each server gives the client exactly one reply in a different way. Redis 7.2 and later run [`timed_out`] when they let
/// it go. The others run it at once, and may yet redirect or unblock the client: they then drop the handle's buffer, and
/// Redis 7.0 gives nothing in its place after a plain `CLIENT UNBLOCK`.
fn dismiss(context: Context, ticket: Ticket, reply: FinalReply) {
    let Some(waiter) = leave(context, ticket) else { return };
    let is_direct = !capabilities::can_block_on_missing_keys() && !capabilities::get().is_cluster;
    let dismissed = DISMISSED.get(context);
    dismissed.borrow_mut().insert(ticket, if is_direct { reply } else { |_| {} });
    // SAFETY: `released` would have removed the waiter, and does not run before the event loop goes on.
    unsafe {
        waiter.handle.unblock(context);
        match dismissed.borrow_mut().get_mut(&ticket) {
            Some(later) => *later = reply,
            None if !is_direct => waiter.handle.buffer_reply(context, reply),
            None => {}
        }
    }
}

pub(super) fn ticket_of(context: Context) -> Ticket {
    // SAFETY: the context is that of a blocked client's callback.
    unsafe { api!(RedisModule_GetBlockedClientPrivateData)(context.raw()) }.addr() as Ticket
}

/// For `CLIENT UNBLOCK` and [`dismiss`]. A client that was served has its reply already.
pub(super) unsafe extern "C" fn timed_out(
    context: *mut raw::RedisModuleCtx,
    _: *mut *mut raw::RedisModuleString,
    _: c_int,
) -> c_int {
    // SAFETY: the context is this callback's.
    let context = unsafe { Context::new(context) };
    let ticket = ticket_of(context);
    let was_searching = searches::includes(context, ticket);
    match leave(context, ticket) {
        Some(_) if was_searching => context.error(&INTERRUPTED),
        Some(_) => context.null_array(),
        None => {
            DISMISSED.get(context).borrow_mut().remove(&ticket).into_iter().for_each(|reply| reply(context))
        }
    }
    OK
}

pub(super) unsafe extern "C" fn released(context: *mut raw::RedisModuleCtx, data: *mut c_void) {
    // SAFETY: the context is this callback's. It may have no client, and is not asked about one.
    let (context, ticket) = (unsafe { Context::new(context) }, data.addr() as Ticket);
    leave(context, ticket);
    DISMISSED.get(context).borrow_mut().remove(&ticket);
}

pub(super) fn remove(context: Context, ticket: Ticket) -> Option<Waiter> {
    searches::end(context, ticket);
    waiters::with(context, |waiters| waiters.remove(ticket))
}

/// Takes out a waiter that was not served, passing on its turn if it had one.
pub(super) fn leave(context: Context, ticket: Ticket) -> Option<Waiter> {
    let waiter = remove(context, ticket)?;
    if let Awaited::Delivery { group, consumer, .. } = &waiter.awaited {
        waiter.keys.iter().for_each(|key| {
            ended_waits::add(context, waiter.db, [key, group, consumer].map(SharedName::clone))
        });
    }
    if waiter.is_waking {
        wake::review_after(context, REWAKE_MS, waiter.db, &waiter.keys);
    }
    Some(waiter)
}
