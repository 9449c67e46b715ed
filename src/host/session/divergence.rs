//! Commands from a primary or an AOF that did not do here what they did there.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::command::Error;
use crate::host::sys::api;

static COUNT: AtomicU64 = AtomicU64::new(0);

pub fn report(command: &str, key: &[u8], cause: &Error) {
    COUNT.fetch_add(1, Relaxed);
    let (key, cause) = (key.escape_ascii(), cause.as_bytes().escape_ascii());
    api::warn(&format!("the stream '{key}' may differ from its source: {cause} (in {command})"));
}

pub fn count() -> u64 {
    COUNT.load(Relaxed)
}
