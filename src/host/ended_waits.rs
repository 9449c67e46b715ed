//! Group readers that have stopped waiting without a delivery. `CONSUMERTTL` runs from that moment, but the server's
//! callbacks for it are no place to write, so the timer records it. Until then they count as blocked.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::c_int;

use super::api::{self, Context};
use super::global::Global;
use super::routing;
use super::session::Session;
use super::timer::{self, Budget};
use super::waiters::Name;
use crate::engine::base::time::NEVER;

/// One tick then serves many.
const DELAY_MS: u64 = 10;

/// A database, and in it a key, a group and a consumer.
type Reader = (c_int, [Name; 3]);

/// When each stopped waiting.
static ENDED: Global<RefCell<BTreeMap<Reader, u64>>> = Global::new(RefCell::new(BTreeMap::new()));

pub fn add(db: c_int, names: [Name; 3]) {
    let now = api::wall_clock_ms();
    ENDED.borrow_mut().insert((db, names), now);
    timer::fire_by(now + DELAY_MS);
}

pub fn contains(db: c_int, names: [&[u8]; 3]) -> bool {
    ENDED.borrow().contains_key(&(db, names.map(Name::from)))
}

pub fn is_empty() -> bool {
    ENDED.borrow().is_empty()
}

pub fn clear() {
    ENDED.borrow_mut().clear();
}

/// Only on a primary that may write. Returns when there is next something to do.
pub fn record(context: Context, now: u64, budget: Budget) -> u64 {
    while budget.remains() {
        let Some((wait, at)) = ENDED.borrow().first_key_value().map(|(wait, &at)| (wait.clone(), at)) else {
            return NEVER;
        };
        let names = wait.1.each_ref().map(|name| &**name);
        if context.select(wait.0) && routing::timer_may_open(context, names[0]) {
            Session::for_timer(context, &names, now, |call| call.end_wait(at));
        }
        ENDED.borrow_mut().remove(&wait);
    }
    now
}
