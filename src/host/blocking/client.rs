//! Blocking a client, and running its command again when it is woken.

use std::ffi::c_int;
use std::sync::OnceLock;

use smallvec::SmallVec;

use super::handle::{Callbacks, Handle};
use super::waiters::{self, Awaited, SharedName, Ticket, Waiter};
use super::wake::{self, REWAKE_MS};
use super::{ending, searches};
use crate::command::table::Command;
use crate::command::{Error, Origin, Outcome, Progress, Reply, Search, Wait};
use crate::engine::base::time::NEVER;
use crate::engine::entry::id::Id;
use crate::host::access::routing::{self, SLOT_POLL_MS};
use crate::host::sys::api::{self, Context, ERR, OK, OwnedStr, Str, raw};
use crate::host::sys::{capabilities, timer};

/// Nothing signals a native key when a pending entry has been idle for long enough to claim.
const NATIVE_CLAIM_POLL_MS: u64 = 100;

/// A nil would make a loop round `BLOCK 0` spin.
const SUBSCRIBED: Error = Error::new(
    "ERR this server cannot block a connection that has Pub/Sub subscriptions: read on another connection",
);

/// A blocked command that is to run again.
#[derive(Clone, Copy)]
pub struct Woken<'a> {
    pub ticket: Ticket,
    pub command: &'static Command,
    /// The IDs that a plain read was waiting after.
    pub after: &'a [Id],
}

/// How it fared. `is_native` says that the server's own command ran, on native keys.
pub enum Rerun {
    Replied {
        is_native: bool,
    },
    FoundNothing {
        is_native: bool,
    },
    GaveWay,
    /// It may not run just now.
    Postponed,
}

type Runner = fn(Context, &[Str], Woken) -> Outcome<Rerun>;

static RUNNER: OnceLock<Runner> = OnceLock::new();

pub fn register(runner: Runner) {
    RUNNER.get_or_init(|| runner);
}

/// A client in a transaction, a script or a replay must go on at once.
pub fn may_block(context: Context) -> bool {
    context.may_block() && capabilities::get().origin(context) == Origin::Client
}

/// Blocks the client that is running a read with these arguments, and says whether its reply is taken care of.
pub fn block(context: Context, argv: &[Str], command: &'static Command, wait: &Wait) -> bool {
    block_reader(context, argv, command, wait, |keys, awaited| {
        if let Some(group) = awaited.group() {
            // It may be the first to wait for a retry or for an idle entry.
            keys.iter().for_each(|key| wake::review(context, key, Some(group)));
        }
    })
}

/// As [`block`]. The server itself wakes every reader of a native stream when it changes.
pub fn block_on_native_keys(context: Context, argv: &[Str], command: &'static Command, wait: &Wait) -> bool {
    block_reader(context, argv, command, wait, |keys, awaited| poll_for_native_claims(context, keys, awaited))
}

/// Blocks a client whose command has more to search, if it can be. It takes its place among the readers at once.
pub fn block_for_search(
    context: Context,
    argv: &[Str],
    command: &'static Command,
    search: &Search,
) -> Option<Ticket> {
    may_block(context).then(|| enqueue(context, &argv[search.keys.clone()], command, search.wait.as_ref()))?
}

fn poll_for_native_claims(context: Context, keys: &[SharedName], awaited: &Awaited) {
    if let Awaited::Delivery { claim_idle_ms: Some(_), .. } = awaited {
        wake::review_after(context, NATIVE_CLAIM_POLL_MS, context.db(), keys);
    }
}

fn block_reader(
    context: Context,
    argv: &[Str],
    command: &'static Command,
    wait: &Wait,
    once_queued: impl FnOnce(&[SharedName], &Awaited),
) -> bool {
    if !may_block(context) {
        return false;
    }
    let keys: SmallVec<[Str; 1]> = wait.keys.iter().map(|key| argv[key.0]).collect();
    match enqueue(context, &keys, command, Some(wait)).and_then(|ticket| waiters::copy_of(context, ticket)) {
        Some(waiter) => once_queued(&waiter.keys, &waiter.awaited),
        None => context.error(&SUBSCRIBED),
    }
    true
}

/// A client that the server does not block must not join a queue: nothing would take it out, and it would keep the turn.
fn enqueue(context: Context, keys: &[Str], command: &'static Command, wait: Option<&Wait>) -> Option<Ticket> {
    let ticket = waiters::with(context, |waiters| waiters.next_ticket());
    let wake_key = wake::own_key(keys[0].bytes(), ticket);
    let own = wake_key.as_deref().map(OwnedStr::new);
    let names: SmallVec<[Str; 2]> = keys.iter().copied().chain(own.iter().map(OwnedStr::borrow)).collect();
    let callbacks = Callbacks {
        woken: Some(woken),
        timed_out: Some(ending::timed_out),
        released: Some(ending::released),
    };
    let handle = Handle::block(context, &names, callbacks, ticket)?;
    // The clock's reading is rounded down, and a wait must not end early.
    let timeout_at = wait
        .filter(|wait| wait.timeout_ms > 0)
        .map_or(NEVER, |wait| wait.timeout_ms.saturating_add(api::command_time_ms() + 1));
    let waiter = Waiter {
        command,
        db: context.db(),
        keys: keys.iter().map(|key| key.bytes().into()).collect(),
        awaited: wait.map_or(Awaited::Nothing, |wait| Awaited::new(&wait.keys)),
        wake_key,
        is_waking: false,
        timeout_at,
        handle,
    };
    waiters::with(context, |waiters| waiters.add(ticket, waiter));
    timer::fire_by(context, timeout_at);
    Some(ticket)
}

/// The server does not say why, so the command runs again from the start. `ERR` leaves the client blocked in its place.
unsafe extern "C" fn woken(
    context: *mut raw::RedisModuleCtx,
    argv: *mut *mut raw::RedisModuleString,
    argc: c_int,
) -> c_int {
    // SAFETY: the context and the blocked command's arguments last for this callback.
    let (context, argv) = unsafe { (Context::new(context), Str::arguments(argv, argc)) };
    let ticket = ending::ticket_of(context);
    let Some(waiter) =
        waiters::copy_of(context, ticket).filter(|waiter| is_its_turn(context, ticket, waiter))
    else {
        return ERR;
    };
    // A migrated key looks deleted, and one whose slot was handed over may linger. The server redirects their readers.
    if !waiter.keys.iter().all(|key| routing::serves(context, &[key])) {
        wait_on(context, ticket);
        wake::review_after(context, SLOT_POLL_MS, waiter.db, &waiter.keys);
        return ERR;
    }
    let after = if let Awaited::Entries(after) = &waiter.awaited { &after[..] } else { &[] };
    let run = RUNNER.get().expect("the runner is registered while loading");
    let rerun =
        run(context, argv, Woken { ticket, command: waiter.command, after }).unwrap_or_else(|error| {
            context.error(&error);
            ending::leave(context, ticket);
            Rerun::Replied { is_native: false }
        });
    if settle(context, ticket, &waiter, rerun) { OK } else { ERR }
}

/// Keeps the readers that are woken together from each taking a step of a long search, with nobody served in between.
fn is_its_turn(context: Context, ticket: Ticket, waiter: &Waiter) -> bool {
    if let Some(has_turn) = searches::take_turn(context, ticket) {
        return has_turn;
    } else if waiter.awaited.group().is_none() || !searches::exist(context) {
        return true;
    }
    if waiter.wake_key.is_none() && !waiter.is_waking {
        // Without wake keys, a searcher's turn wakes all the stream's readers.
        wake::review_after(context, REWAKE_MS, waiter.db, &waiter.keys);
    } else if searches::has_just_begun(context, waiter) {
        searches::line_up(context, ticket, Progress::default());
    } else {
        return true;
    }
    false
}

/// Says whether the wait is over.
fn settle(context: Context, ticket: Ticket, waiter: &Waiter, rerun: Rerun) -> bool {
    let Waiter { keys, awaited, .. } = waiter;
    let is_native = match rerun {
        Rerun::GaveWay => return false,
        Rerun::Postponed => false,
        Rerun::FoundNothing { is_native } => {
            searches::end(context, ticket);
            if matches!(awaited, Awaited::Nothing) || waiter.timeout_at <= api::command_time_ms() {
                context.null_array();
                return settle(context, ticket, waiter, Rerun::Replied { is_native });
            }
            is_native
        }
        Rerun::Replied { is_native } => {
            ending::remove(context, ticket);
            if let Some(group) = awaited.group().filter(|_| !is_native) {
                keys.iter().for_each(|key| wake::review(context, key, Some(group)));
            }
            return true;
        }
    };
    wait_on(context, ticket);
    if is_native {
        poll_for_native_claims(context, keys, awaited);
    } else if awaited.group().is_some() {
        wake::review_after(context, REWAKE_MS, waiter.db, keys);
    }
    false
}

/// The client can be chosen again.
fn wait_on(context: Context, ticket: Ticket) {
    waiters::with(context, |waiters| {
        waiters.get_mut(ticket).into_iter().for_each(|waiter| waiter.is_waking = false)
    });
}
