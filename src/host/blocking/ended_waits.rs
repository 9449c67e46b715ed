//! Group readers that have stopped waiting without a delivery. `CONSUMERTTL` runs from that moment, but the server's
//! callbacks for it are no place to write, so the timer records it. Until then they count as blocked.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::c_int;

use super::waiters::SharedName;
use crate::host::sys::api::{self, Context};
use crate::host::sys::locked::Locked;
use crate::host::sys::timer;

/// One tick then serves many.
const DELAY_MS: u64 = 10;

/// A database, and in it a key, a group and a consumer.
type GroupReader = (c_int, [SharedName; 3]);

/// When each stopped waiting.
static ENDED: Locked<RefCell<BTreeMap<GroupReader, u64>>> = Locked::new(RefCell::new(BTreeMap::new()));

pub fn add(context: Context, db: c_int, names: [SharedName; 3]) {
    let now = api::wall_clock_ms();
    ENDED.get(context).borrow_mut().insert((db, names), now);
    timer::fire_by(context, now + DELAY_MS);
}

pub fn contains(context: Context, db: c_int, names: [&[u8]; 3]) -> bool {
    ENDED.get(context).borrow().contains_key(&(db, names.map(SharedName::from)))
}

pub fn is_empty(context: Context) -> bool {
    ENDED.get(context).borrow().is_empty()
}

pub fn clear(context: Context) {
    ENDED.get(context).borrow_mut().clear();
}

/// Has `record` take note of one and of when it stopped waiting. Says whether there was one.
pub fn record_one(context: Context, record: impl FnOnce(c_int, &[&[u8]], u64)) -> bool {
    let ended = ENDED.get(context);
    let Some((reader, at)) = ended.borrow().first_key_value().map(|(reader, &at)| (reader.clone(), at))
    else {
        return false;
    };
    record(reader.0, &reader.1.each_ref().map(|name| &**name), at);
    ended.borrow_mut().remove(&reader).is_some()
}
