//! Long work yields here. Each turn of the event loop wakes one searching client for one step, and they go round.
//!
//! A timer would sleep for a millisecond between steps, so a step books the next turn as a one-shot event. The timer only
//! picks up the turns that went unused, as they do in a pause.

use std::cell::{RefCell, RefMut};
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::c_void;
use std::sync::{Arc, Weak};
use std::{mem, ptr};

use super::waiters::{self, Ticket, Waiter};
use crate::command::Progress;
use crate::engine::base::time::NEVER;
use crate::host::sys::api::{self, Context, OK, OwnedStr, raw};
use crate::host::sys::locked::Locked;
use crate::host::sys::timer;
use crate::host::value::Value;
use crate::host::value::key::{Key, Purpose};

const RETRY_MS: u64 = 10;

struct Searcher {
    progress: Progress,
    /// What its keys held, of which alone the progress is true.
    streams: Vec<Weak<Value>>,
    has_turn: bool,
}

struct Searches {
    all: BTreeMap<Ticket, Searcher>,
    /// Those that wait for a turn, and who had the last.
    ready: BTreeSet<Ticket>,
    last: Ticket,
    /// A search that began since the last turn.
    newest: Option<Ticket>,
    is_turn_booked: bool,
    yields: u64,
}

static SEARCHES: Locked<RefCell<Searches>> = Locked::new(RefCell::new(Searches {
    all: BTreeMap::new(),
    ready: BTreeSet::new(),
    last: 0,
    newest: None,
    is_turn_booked: false,
    yields: 0,
}));

fn searches(context: Context<'_>) -> RefMut<'_, Searches> {
    SEARCHES.get(context).borrow_mut()
}

pub fn yields(context: Context) -> u64 {
    searches(context).yields
}

pub(super) fn exist(context: Context) -> bool {
    !searches(context).all.is_empty()
}

pub(super) fn includes(context: Context, ticket: Ticket) -> bool {
    searches(context).all.contains_key(&ticket)
}

/// Whether a search of one of the waiter's keys began since the last turn.
pub(super) fn has_just_begun(context: Context, waiter: &Waiter) -> bool {
    let newest = searches(context).newest.and_then(|ticket| waiters::copy_of(context, ticket));
    newest.is_some_and(|it| it.db == waiter.db && it.keys.iter().any(|key| waiter.keys.contains(key)))
}

/// Has a blocked client run its command again in its turn.
pub fn line_up(context: Context, ticket: Ticket, progress: Progress) {
    let streams = streams_of(context, ticket);
    let mut searches = searches(context);
    if searches.all.insert(ticket, Searcher { progress, streams, has_turn: false }).is_none() {
        searches.newest = Some(ticket);
    }
    searches.ready.insert(ticket);
    searches.yields += 1;
    searches.book_turn();
    timer::fire_by(context, api::wall_clock_ms() + RETRY_MS);
}

/// Whether a client that was woken may take a step. Nothing, if it is not searching.
pub(super) fn take_turn(context: Context, ticket: Ticket) -> Option<bool> {
    let mut searches = searches(context);
    let has_turn = mem::take(&mut searches.all.get_mut(&ticket)?.has_turn);
    searches.book_turn();
    Some(has_turn)
}

/// A search starts again if one of its streams was replaced.
pub fn take_progress(context: Context, ticket: Ticket) -> Progress {
    let taken = searches(context)
        .all
        .get_mut(&ticket)
        .map(|it| (mem::take(&mut it.progress), mem::take(&mut it.streams)));
    let is_same =
        |before: &[Weak<Value>]| streams_of(context, ticket).iter().zip(before).all(|(a, b)| a.ptr_eq(b));
    taken.filter(|taken| is_same(&taken.1)).map(|taken| taken.0).unwrap_or_default()
}

pub(super) fn end(context: Context, ticket: Ticket) {
    let mut searches = searches(context);
    if searches.all.remove(&ticket).is_some() {
        searches.ready.remove(&ticket);
        searches.book_turn();
    }
}

fn streams_of(context: Context, ticket: Ticket) -> Vec<Weak<Value>> {
    let keys = waiters::copy_of(context, ticket).map(|waiter| waiter.keys);
    let stream =
        |key: &[u8]| Key::open(context, OwnedStr::new(key).borrow(), Purpose::Inspect).value().ok()?;
    keys.iter().flatten().map(|key| stream(key).as_ref().map_or_else(Weak::new, Arc::downgrade)).collect()
}

/// Lines up again those whose turn went unused, and shows each to `check`. Returns when to do so next.
pub fn retry(context: Context, now: u64, check: fn(Context, Ticket)) -> u64 {
    let stalled: Vec<Ticket> = {
        let Searches { all, ready, .. } = &mut *searches(context);
        all.keys().copied().filter(|&ticket| ready.insert(ticket)).collect()
    };
    stalled.into_iter().for_each(|ticket| check(context, ticket));
    searches(context).book_turn();
    if exist(context) { now + RETRY_MS } else { NEVER }
}

impl Searches {
    fn book_turn(&mut self) {
        if !self.is_turn_booked && !self.ready.is_empty() {
            // SAFETY: the event carries no data, and the callback lasts as long as the module.
            self.is_turn_booked =
                unsafe { api!(RedisModule_EventLoopAddOneShot)(Some(give_turn), ptr::null_mut()) } == OK;
        }
    }

    fn choose(&mut self) -> Option<Ticket> {
        self.last = *self.ready.range(self.last + 1..).next().or(self.ready.first())?;
        self.ready.remove(&self.last);
        self.all.get_mut(&self.last)?.has_turn = true;
        Some(self.last)
    }
}

/// Only signals. It must not book the next turn, which the server would run straight away.
unsafe extern "C" fn give_turn(_: *mut c_void) {
    // A slow script and a load run the event loop from within, where no reader must be served.
    const IS_BUSY: u32 = raw::REDISMODULE_CTX_FLAGS_LUA
        | raw::REDISMODULE_CTX_FLAGS_LOADING
        | raw::REDISMODULE_CTX_FLAGS_ASYNC_LOADING;
    // SAFETY: the event loop runs under the server's lock.
    let context = unsafe { Context::detached() };
    searches(context).is_turn_booked = false;
    searches(context).newest = None;
    if !context.is(IS_BUSY)
        && let Some(ticket) = searches(context).choose()
        && let Some(waiter) = waiters::copy_of(context, ticket)
        && context.select(waiter.db)
    {
        context.signal_ready(OwnedStr::new(waiter.wake_key.as_ref().unwrap_or(&waiter.keys[0])).borrow());
    }
}
