//! Streams in order of when they next need attention.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use crate::engine::base::time::NEVER;

/// Has a lock of its own, because a value takes itself off when it is freed, on whichever thread that happens.
pub struct Timetable<T>(Mutex<BTreeMap<(u64, usize), Weak<T>>>);

/// When a value is listed, which the value keeps for each timetable.
pub type ListedAt = Option<u64>;

impl<T> Timetable<T> {
    pub const fn new() -> Self {
        Timetable(Mutex::new(BTreeMap::new()))
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<(u64, usize), Weak<T>>> {
        self.0.lock().expect("nothing panics under the lock")
    }

    /// Lists the value at `time`, unless it is listed as early already. Says whether it did.
    pub fn list_by(&self, value: &Arc<T>, listing: &mut ListedAt, time: u64) -> bool {
        let is_earlier = listing.is_none_or(|listed| time < listed);
        if is_earlier {
            self.remove(value, listing.replace(time));
            self.lock().insert((time, Arc::as_ptr(value).addr()), Arc::downgrade(value));
        }
        is_earlier
    }

    pub fn remove(&self, value: &T, listing: ListedAt) {
        if let Some(time) = listing {
            self.lock().remove(&(time, std::ptr::from_ref(value).addr()));
        }
    }

    pub fn next_time(&self) -> u64 {
        self.lock().first_key_value().map_or(NEVER, |first| first.0.0)
    }

    /// Takes off the first value listed by `now`, whose listing the caller must clear.
    pub fn pop_due(&self, now: u64) -> Option<Arc<T>> {
        loop {
            let value = self.lock().first_entry().filter(|first| first.key().0 <= now)?.remove();
            if let Some(value) = value.upgrade() {
                return Some(value);
            }
        }
    }
}
