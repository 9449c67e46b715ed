//! Blocking clients and waking them one at a time.
//!
//! Signalling a key makes the server call back every client blocked on it. So each client also blocks on a name of its
//! own that never exists, its wake key, and we signal only that.

use std::ffi::{c_int, c_void};
use std::ptr;

use smallvec::SmallVec;

use super::api::{self, Context, ERR, OK, OwnedStr, Str, raw};
use super::key::{Key, Purpose};
use super::session::Session;
use super::timer::{self, Budget, SLOT_POLL_MS};
use super::waiters::{self, Name, Ticket, Waiter, Wish};
use super::{acl, drop_in, ended_waits, flavour, probe, route_hint, routing};
use crate::command::table::Command;
use crate::command::{Error, Origin, Outcome, Reply, Wait};
use crate::engine::stream::Stream;

/// A reader that was woken in vain is not woken again at once, so that no mistake of ours can spin.
const REWAKE_MS: u64 = 1;
/// Nothing signals a native key when a pending entry has been idle for long enough to claim.
const NATIVE_CLAIM_POLL_MS: u64 = 100;
/// The server adds a time-out to a later reading of the clock than ours. If that overflows it does not block the client,
/// and does not tell us.
const LONGEST_TIMEOUT_MS: u64 = 1 << 62;

/// A nil would make a loop round `BLOCK 0` spin.
const SUBSCRIBED: Error = Error::new(
    "ERR this server cannot block a connection that has Pub/Sub subscriptions: read on another connection",
);

/// A name in the same cluster slot as `key`, since the server picks any one of a client's keys to see whether its slot
/// has moved. There is none on Redis 7.0, or for the odd key whose slot no hash tag can name.
fn wake_key(key: &[u8], ticket: Ticket) -> Option<Name> {
    let tag = routing::tag(key).filter(|_| flavour::can_block_on_missing_keys())?;
    Some([&tag[..], b"\0xs-wake-", itoa::Buffer::new().format(ticket).as_bytes()].concat().into())
}

/// Blocks the client that is running a read with these arguments, and says whether its reply is taken care of. One that
/// is in a transaction, a script or a replay goes on at once.
pub fn block(context: Context, argv: &[Str], command: &'static Command, wait: &Wait) -> bool {
    enqueue(context, argv, command, wait, |keys, wish| {
        if let Some(group) = wish.group() {
            // It may be the first to wait for a retry or for an idle entry.
            keys.iter().for_each(|key| review(context, key, Some(group)));
        }
    })
}

/// As [`block`]. The server itself wakes every reader of a native stream when it changes.
pub fn block_on_native_keys(context: Context, argv: &[Str], command: &'static Command, wait: &Wait) -> bool {
    enqueue(context, argv, command, wait, |keys, wish| poll_for_native_claims(context.db(), keys, wish))
}

fn poll_for_native_claims(db: c_int, keys: &[Name], wish: &Wish) {
    if let Wish::Delivery { claim_idle_ms: Some(_), .. } = wish {
        keys.iter().for_each(|key| set_alarm(db, key, api::command_time_ms() + NATIVE_CLAIM_POLL_MS));
    }
}

/// A client that the server does not block must not join a queue: nothing would take it out, and it would keep the turn.
fn enqueue(
    context: Context,
    argv: &[Str],
    command: &'static Command,
    wait: &Wait,
    once_queued: impl FnOnce(&[Name], &Wish),
) -> bool {
    if !context.may_block() || flavour::get().origin(context) == Origin::Replication {
        return false;
    }
    let ticket = waiters::with(|waiters| waiters.next_ticket());
    let keys: SmallVec<[Name; 1]> = wait.keys.iter().map(|key| argv[key.0].bytes().into()).collect();
    let waiter = Waiter {
        command,
        db: context.db(),
        wake_key: wake_key(&keys[0], ticket),
        keys,
        wish: Wish::new(&wait.keys),
        is_waking: false,
    };
    let wake_key = waiter.wake_key.as_deref().map(OwnedStr::new);
    let names: SmallVec<[Str; 2]> =
        wait.keys.iter().map(|key| argv[key.0]).chain(wake_key.iter().map(OwnedStr::borrow)).collect();
    if suspend(context, &names, wait.timeout_ms, ticket) {
        let (keys, wish) = (waiter.keys.clone(), waiter.wish.clone());
        waiters::with(|waiters| waiters.add(ticket, waiter));
        once_queued(&keys, &wish);
    } else {
        context.error(&SUBSCRIBED);
    }
    true
}

/// Says whether the client is now blocked. Valkey silently refuses one that has Pub/Sub subscriptions.
fn suspend(context: Context, names: &[Str], timeout_ms: u64, ticket: Ticket) -> bool {
    let timeout_ms = timeout_ms.min(LONGEST_TIMEOUT_MS) as i64;
    let data = ptr::without_provenance_mut(ticket as usize);
    let (context_raw, count, names) = (context.raw(), names.len() as c_int, names.as_ptr().cast_mut().cast());
    // SAFETY: the context is a command's that may block, the server takes its own references to the names, and the data
    // is only a number.
    let handle = unsafe {
        match raw::RedisModule_BlockClientOnKeysWithFlags {
            Some(block) => {
                let flags = raw::REDISMODULE_BLOCK_UNBLOCK_DELETED as c_int;
                block(
                    context_raw,
                    Some(woken),
                    Some(timed_out),
                    Some(released),
                    timeout_ms,
                    names,
                    count,
                    data,
                    flags,
                )
            }
            None => api!(RedisModule_BlockClientOnKeys)(
                context_raw,
                Some(woken),
                Some(timed_out),
                Some(released),
                timeout_ms,
                names,
                count,
                data,
            ),
        }
    };
    !handle.is_null()
}

/// Wakes the readers that a stream can now serve: of one group, or all.
#[inline]
pub fn wake(context: Context, key: &[u8], stream: &Stream, only: Option<&[u8]>) {
    let db = context.db();
    let (wake_keys, alarm) =
        waiters::with(|waiters| waiters.choose(db, key, stream, only, api::command_time_ms()));
    wake_keys.iter().for_each(|name| context.signal_ready(OwnedStr::new(name).borrow()));
    set_alarm(db, key, alarm);
}

fn set_alarm(db: c_int, key: &[u8], time: u64) {
    if waiters::with(|waiters| waiters.set_alarm(db, key, time)) {
        timer::fire_by(time);
    }
}

/// As [`wake`], for a key of the selected database that is not open.
fn review(context: Context, key: &[u8], only: Option<&[u8]>) {
    if !waiters::with(|waiters| waiters.has_any(context.db(), key)) {
        return;
    }
    let name = OwnedStr::new(key);
    match Key::open(context, name.borrow(), Purpose::Inspect).value() {
        Ok(Some(value)) => wake(context, key, &value.stream(), only),
        // Its group readers are owed an error, unless the slot is on its way to another node.
        _ if routing::serves(context, &[key]) => wake(context, key, &Stream::default(), only),
        // The move may yet be called off.
        _ => set_alarm(context.db(), key, api::command_time_ms() + SLOT_POLL_MS),
    }
}

fn review_after(delay_ms: u64, db: c_int, keys: &[Name]) {
    keys.iter().for_each(|key| set_alarm(db, key, api::command_time_ms() + delay_ms));
}

/// Returns when the next alarm is due.
pub fn ring_alarms(context: Context, now: u64, budget: Budget) -> u64 {
    while budget.remains()
        && let Some((db, key)) = waiters::with(|waiters| waiters.pop_alarm(now))
    {
        context.select(db);
        if routing::timer_may_open(context, &key) {
            review(context, &key, None);
        } else {
            set_alarm(db, &key, now + SLOT_POLL_MS);
        }
    }
    waiters::with(|waiters| waiters.next_alarm())
}

fn ticket_of(context: Context) -> Ticket {
    // SAFETY: the context is that of a blocked client's callback.
    unsafe { api!(RedisModule_GetBlockedClientPrivateData)(context.raw()) }.addr() as Ticket
}

/// The server does not say why, so the command runs again from the start. `ERR` leaves the client blocked in its place.
unsafe extern "C" fn woken(
    context: *mut raw::RedisModuleCtx,
    argv: *mut *mut raw::RedisModuleString,
    argc: c_int,
) -> c_int {
    // SAFETY: the context and the blocked command's arguments last for this callback.
    let (context, argv) = unsafe { (Context::new(context), Str::arguments(argv, argc)) };
    let ticket = ticket_of(context);
    let Some((command, keys, wish)) = waiters::with(|waiters| {
        waiters.get_mut(ticket).map(|it| (it.command, it.keys.clone(), it.wish.clone()))
    }) else {
        return ERR;
    };
    // A migrated key looks deleted, and one whose slot was handed over may linger. The server redirects their readers.
    let is_served_here = keys.iter().all(|key| routing::serves(context, &[key]));
    let retry = if is_served_here {
        route_hint::without(argv, command, |argv| resume(context, argv, command, &wish))
    } else {
        Ok(Retry::default())
    };
    let Retry { has_replied, is_native } = retry.unwrap_or_else(|error| {
        context.error(&error);
        leave(ticket);
        Retry { has_replied: true, is_native: false }
    });
    if has_replied {
        waiters::with(|waiters| waiters.remove(ticket));
        if let Some(group) = wish.group().filter(|_| !is_native) {
            keys.iter().for_each(|key| review(context, key, Some(group)));
        }
        return OK;
    }
    waiters::with(|waiters| waiters.get_mut(ticket).into_iter().for_each(|waiter| waiter.is_waking = false));
    if is_native {
        poll_for_native_claims(context.db(), &keys, &wish);
    } else if wish.group().is_some() || !is_served_here {
        review_after(if is_served_here { REWAKE_MS } else { SLOT_POLL_MS }, context.db(), &keys);
    }
    ERR
}

/// How a blocked read fared when it was run again.
#[derive(Default)]
struct Retry {
    has_replied: bool,
    /// The server's own command ran, on native keys.
    is_native: bool,
}

/// The server checks none of what it would for a new command.
fn resume(context: Context, argv: &[Str], command: &'static Command, wish: &Wish) -> Outcome<Retry> {
    let after = match wish {
        Wish::Entries(after) => &after[..],
        Wish::Delivery { .. } if api::is_write_paused() => return Ok(Retry::default()),
        Wish::Delivery { .. } => probe::check_writable(context).map(|()| &[][..])?,
    };
    acl::check(context, argv)?;
    api::with_words(argv, |words| acl::check_rest(context, words, command))?;
    Ok(match drop_in::resume(context, argv, command, after)? {
        Some(has_replied) => Retry { has_replied, is_native: true },
        None => Retry { has_replied: Session::resume(context, argv, command, after)?, is_native: false },
    })
}

unsafe extern "C" fn timed_out(
    context: *mut raw::RedisModuleCtx,
    _: *mut *mut raw::RedisModuleString,
    _: c_int,
) -> c_int {
    // SAFETY: the context is this callback's.
    let context = unsafe { Context::new(context) };
    // Redis 7.2 also times out a reader that was served earlier in the same turn of its event loop.
    if leave(ticket_of(context)) {
        context.null_array();
    }
    OK
}

/// Runs once for every blocked client, however its wait ended.
extern "C" fn released(_: *mut raw::RedisModuleCtx, data: *mut c_void) {
    leave(data.addr() as Ticket);
}

/// Takes out a waiter that was not served, passing on its turn if it had one. Says whether it was still waiting.
fn leave(ticket: Ticket) -> bool {
    let Some(waiter) = waiters::with(|waiters| waiters.remove(ticket)) else { return false };
    if let Wish::Delivery { group, consumer, .. } = &waiter.wish {
        waiter
            .keys
            .iter()
            .for_each(|key| ended_waits::add(waiter.db, [key, group, consumer].map(Name::clone)));
    }
    if waiter.is_waking {
        review_after(REWAKE_MS, waiter.db, &waiter.keys);
    }
    true
}
