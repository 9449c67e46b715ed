//! Module-wide state that the server's own lock protects.

use std::ops::Deref;

/// Is used only in callbacks that hold the server's lock: not in `free`, and not on a background thread.
pub struct Global<T>(T);

// SAFETY: by the rule above, one thread at a time uses the value, and the server's lock orders their uses.
unsafe impl<T> Sync for Global<T> {}

impl<T> Global<T> {
    pub const fn new(value: T) -> Self {
        Global(value)
    }
}

impl<T> Deref for Global<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}
