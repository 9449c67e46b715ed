//! What decoding may allocate, and what it holds now.

use std::cell::Cell;

use crate::engine::base::work;
use crate::engine::wire::Corrupt;

thread_local! {
    static HELD: Cell<usize> = const { Cell::new(0) };
}

/// About the memory that this thread's decoded blocks and volumes hold.
pub fn decoded_bytes() -> usize {
    HELD.get()
}

/// What decoding one thing may still allocate. Every claimed count passes through it first. What it has granted counts in
/// [`decoded_bytes`] until it is dropped, so it lives with what was decoded.
pub struct MemoryLimit {
    left: Cell<usize>,
    held: Cell<usize>,
}

impl MemoryLimit {
    pub fn new(bytes: usize) -> Self {
        MemoryLimit { left: bytes.into(), held: 0.into() }
    }

    pub fn left(&self) -> usize {
        self.left.get()
    }

    pub fn held(&self) -> usize {
        self.held.get()
    }

    /// For what is decoded later, under a limit of its own.
    pub fn set_aside(&self, bytes: usize) -> Result<(), Corrupt> {
        self.left.set(self.left().checked_sub(bytes).ok_or(Corrupt("a block expands past the limit"))?);
        Ok(())
    }

    pub fn spend(&self, count: usize, size: usize) -> Result<(), Corrupt> {
        let bytes = count.saturating_mul(size);
        self.set_aside(bytes)?;
        self.hold(bytes);
        work::count(0, bytes);
        Ok(())
    }

    /// For memory that no claimed count governs, such as the stored bytes that are kept alive.
    pub fn hold(&self, bytes: usize) {
        self.held.update(|held| held + bytes);
        HELD.with(|all| all.update(|held| held + bytes));
    }
}

impl Drop for MemoryLimit {
    fn drop(&mut self) {
        HELD.with(|all| all.update(|held| held - self.held.get()));
    }
}
