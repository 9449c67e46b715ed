//! Finds a stream with a deadline that was renamed, and that no command has touched since.
//!
//! Subscribing to keyspace events would be the easy way, but on Valkey 9.0 and 9.1 any subscriber makes `MOVE` and `COPY`
//! switch the caller's database. So the keyspace is scanned.

use std::cell::{Cell, RefCell};
use std::ffi::{c_int, c_void};
use std::ptr::{self, NonNull};
use std::sync::{Arc, Weak};

use crate::host::sys::api::{Context, Str, raw};
use crate::host::sys::locked::Locked;
use crate::host::sys::timer::TimeSlice;
use crate::host::value::{Value, key};

/// How soon to look again for a stream that a whole scan did not find.
const RETRY_MS: u64 = 50;

static STRAYS: Locked<RefCell<Vec<Weak<Value>>>> = Locked::new(RefCell::new(Vec::new()));
static SCAN: Locked<RefCell<Option<KeyScan>>> = Locked::new(RefCell::new(None));
static KEYS_SCANNED: Locked<Cell<u64>> = Locked::new(Cell::new(0));

/// A scan of every database in progress.
struct KeyScan {
    db: c_int,
    cursor: NonNull<raw::RedisModuleScanCursor>,
}

// SAFETY: the cursor is plain memory that nothing else points to.
unsafe impl Send for KeyScan {}

pub fn keys_scanned(context: Context) -> u64 {
    KEYS_SCANNED.get(context).get()
}

pub(super) fn look_for(context: Context, value: &Arc<Value>) {
    value.bookings(context, |bookings| bookings.is_stray = true);
    STRAYS.get(context).borrow_mut().push(Arc::downgrade(value));
}

/// Says whether there is more to scan, which there is only while a stream is still missing.
pub(super) fn scan(context: Context, now: u64, slice: TimeSlice) -> bool {
    let (mut strays, mut scan) = (STRAYS.get(context).borrow_mut(), SCAN.get(context).borrow_mut());
    let missing = |stray: &Weak<Value>| stray.upgrade().filter(|value| value.is_stray(context));
    loop {
        while strays.pop_if(|stray| missing(stray).is_none()).is_some() {}
        if strays.is_empty() || !scan.get_or_insert_with(KeyScan::start).step(context) {
            break;
        } else if !slice.remains() {
            return true;
        }
    }
    *scan = None;
    // Any that are left are being freed in the background, or moved behind the cursor.
    std::mem::take(&mut *strays)
        .iter()
        .filter_map(missing)
        .for_each(|value| value.look_by(context, now + RETRY_MS));
    false
}

impl KeyScan {
    fn start() -> KeyScan {
        // SAFETY: takes no arguments.
        let cursor = unsafe { api!(RedisModule_ScanCursorCreate)() };
        KeyScan { db: 0, cursor: NonNull::new(cursor).expect("allocation does not return on failure") }
    }

    /// Says whether any database was left.
    fn step(&mut self, context: Context) -> bool {
        if !context.select(self.db) {
            return false;
        }
        // SAFETY: the context is live and the cursor is ours.
        unsafe {
            if api!(RedisModule_Scan)(context.raw(), self.cursor.as_ptr(), Some(inspect), ptr::null_mut())
                == 0
            {
                api!(RedisModule_ScanCursorRestart)(self.cursor.as_ptr());
                self.db += 1;
            }
        }
        true
    }
}

impl Drop for KeyScan {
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
    KEYS_SCANNED.get(context).update(|count| count + 1);
    if let (Some(name), Some(Ok(Some(value)))) = (name, value)
        && value.is_stray(context)
    {
        value.book_deadline(context, 0, (context.db(), name.bytes()));
    }
}
