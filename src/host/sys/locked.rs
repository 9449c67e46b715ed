//! State that the server's own lock protects.

use super::api::Context;

/// Like a mutex that the server has locked already. A [`Context`] is the proof, and cannot leave its thread or callback.
pub struct Locked<T>(T);

// SAFETY: only the thread that holds the server's lock has a context, so one thread at a time reaches the value, and the
// lock orders their uses. The constructors see to it that the value may pass between those threads.
unsafe impl<T> Sync for Locked<T> {}

impl<T: Send> Locked<T> {
    pub const fn new(value: T) -> Self {
        Locked(value)
    }
}

impl<T> Locked<T> {
    /// For a value that is not `Send` because it shares something, such as a string of the server's.
    ///
    /// # Safety
    /// Whatever shares with the value is used only under the server's lock too.
    pub const unsafe fn sharing(value: T) -> Self {
        Locked(value)
    }

    pub fn get<'a>(&'a self, _: Context<'a>) -> &'a T {
        &self.0
    }

    pub fn get_mut(&mut self) -> &mut T {
        &mut self.0
    }
}
