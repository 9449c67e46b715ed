//! Room to spell out a compressed entry, handed from one reader to the next.

use std::cell::Cell;

thread_local! {
    static IDLE_BUFFER: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

pub fn release() {
    IDLE_BUFFER.take();
}

#[derive(Default)]
pub struct EntryBuffer(Vec<u8>);

impl EntryBuffer {
    const MOST_KEPT_BYTES: usize = 16 << 10;

    pub fn bytes(&mut self) -> &mut Vec<u8> {
        if self.0.capacity() == 0 {
            self.0 = IDLE_BUFFER.take();
        }
        &mut self.0
    }
}

impl Drop for EntryBuffer {
    fn drop(&mut self) {
        if (1..=Self::MOST_KEPT_BYTES).contains(&self.0.capacity()) {
            IDLE_BUFFER.set(std::mem::take(&mut self.0));
        }
    }
}
