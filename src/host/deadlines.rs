//! Serves the deadlines of streams that no command touches, following each stream from key to key.
//!
//! Subscribing to keyspace events would be the easy way to follow them, but on Valkey 9.0 and 9.1 any subscriber makes
//! `MOVE` and `COPY` switch the caller's database. So a stream that is not where it was last seen is searched for.

use std::cell::RefCell;
use std::ffi::{c_int, c_void};
use std::ptr::{self, NonNull};
use std::sync::{Arc, Weak};

use super::agenda::Agenda;
use super::api::{self, Context, OwnedStr, Str, raw};
use super::global::Global;
use super::key::{self, Key, Purpose};
use super::routing;
use super::session::Session;
use super::timer::{self, Budget, SLOT_POLL_MS};
use super::value::Value;
use crate::engine::base::time::NEVER;

/// How soon to look again at a stream that a whole search did not find.
const RETRY_MS: u64 = 50;

pub static AGENDA: Agenda = Agenda::new();
static SEARCH: Global<RefCell<Search>> = Global::new(RefCell::new(Search { strays: Vec::new(), pass: None }));

struct Search {
    strays: Vec<Weak<Value>>,
    pass: Option<Pass>,
}

/// A scan of every database in progress.
struct Pass {
    db: c_int,
    cursor: NonNull<raw::RedisModuleScanCursor>,
}

/// Notes where a stream is and when its next deadline falls.
#[inline]
pub fn track<'k>(value: &Arc<Value>, deadline: u64, home: impl FnOnce() -> (c_int, &'k [u8])) {
    if deadline == NEVER {
        return;
    }
    let (db, name) = home();
    value.plan(|plans| {
        if plans.home.as_ref().is_none_or(|home| (home.0, &*home.1) != (db, name)) {
            plans.home = Some((db, name.into()));
        }
        plans.is_stray = false;
    });
    list(value, deadline);
}

#[inline]
fn list(value: &Arc<Value>, time: u64) {
    if value.plan(|plans| AGENDA.list_by(value, &mut plans.deadline, time)) {
        timer::fire_by(time);
    }
}

/// The stream is leaving its key. If it survives that, it is looked for now rather than at its deadline.
pub fn follow(value: &Arc<Value>) {
    if value.plan(|plans| plans.deadline.is_some()) {
        list(value, api::command_time_ms());
    }
}

/// Only on a primary that may write. Returns when there is next something to do.
pub fn serve(context: Context, now: u64, budget: Budget) -> u64 {
    while budget.remains()
        && let Some(value) = AGENDA.pop_due(now)
    {
        let Some((db, name)) = value.plan(|plans| plans.deadline.take().and(plans.home.take())) else {
            continue;
        };
        if !(context.select(db) && routing::timer_may_open(context, &name)) {
            track(&value, now + SLOT_POLL_MS, || (db, &name));
        } else if select_holder(context, db, &name, &value) {
            Session::for_timer(context, &[&name], now, |call| call.catch_up(0));
        } else {
            value.plan(|plans| (plans.home, plans.is_stray) = (Some((db, name)), true));
            SEARCH.borrow_mut().strays.push(Arc::downgrade(&value));
        }
    }
    let is_searching = SEARCH.borrow_mut().go_on(context, now, budget);
    if is_searching { now } else { AGENDA.next_time() }
}

/// Selects the database in which the key of this name holds the stream, trying `db` first. Says whether there is one.
fn select_holder(context: Context, db: c_int, name: &[u8], value: &Arc<Value>) -> bool {
    let name = OwnedStr::new(name);
    std::iter::once(db).chain(0..).take_while(|&db| context.select(db)).any(|_| {
        let held = Key::open(context, name.borrow(), Purpose::Inspect).value();
        matches!(held, Ok(Some(held)) if Arc::ptr_eq(&held, value))
    })
}

impl Search {
    /// Says whether there is more to search.
    fn go_on(&mut self, context: Context, now: u64, budget: Budget) -> bool {
        let is_stray =
            |stray: &Weak<Value>| stray.upgrade().filter(|value| value.plan(|plans| plans.is_stray));
        while self.strays.pop_if(|stray| is_stray(stray).is_none()).is_some() {}
        if self.strays.is_empty() {
            *self = Search { strays: Vec::new(), pass: None };
            return false;
        }
        let pass = self.pass.get_or_insert_with(Pass::start);
        while context.select(pass.db) {
            pass.step(context);
            if !budget.remains() {
                return true;
            }
        }
        // They are being freed in the background, or they moved behind the cursor.
        self.strays
            .drain(..)
            .filter_map(|stray| is_stray(&stray))
            .for_each(|value| list(&value, now + RETRY_MS));
        self.pass = None;
        false
    }
}

impl Pass {
    fn start() -> Pass {
        // SAFETY: takes no arguments.
        let cursor = unsafe { api!(RedisModule_ScanCursorCreate)() };
        Pass { db: 0, cursor: NonNull::new(cursor).expect("allocation does not return on failure") }
    }

    fn step(&mut self, context: Context) {
        // SAFETY: the context is live and the cursor is ours.
        unsafe {
            if api!(RedisModule_Scan)(context.raw(), self.cursor.as_ptr(), Some(inspect), ptr::null_mut())
                == 0
            {
                api!(RedisModule_ScanCursorRestart)(self.cursor.as_ptr());
                self.db += 1;
            }
        }
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        // SAFETY: the cursor is ours, and is not used again.
        unsafe { api!(RedisModule_ScanCursorDestroy)(self.cursor.as_ptr()) }
    }
}

unsafe extern "C" fn inspect(
    context: *mut raw::RedisModuleCtx,
    name: *mut raw::RedisModuleString,
    key: *mut raw::RedisModuleKey,
    _: *mut c_void,
) {
    // SAFETY: the context, the name and the open key last for this callback.
    let (context, name, value) =
        unsafe { (Context::new(context), Str::from_raw(name), key.as_mut().map(|key| key::value_of(key))) };
    if let (Some(name), Some(Ok(Some(value)))) = (name, value)
        && value.plan(|plans| plans.is_stray)
    {
        track(&value, 0, || (context.db(), name.bytes()));
    }
}
