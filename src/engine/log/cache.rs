//! Recently decoded blocks, shared by every stream of the calling thread. No result depends on what it holds.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;

use super::block::CHECKED;
use crate::engine::codec::{self, Packed, Unpacked};

const BUDGET_BYTES: usize = 8 << 20;

struct Slot {
    unpacked: Rc<Unpacked>,
    bytes: usize,
    used: bool,
}

/// A slot keeps its block alive, so the block's address cannot come to mean another.
#[derive(Default)]
struct Cache {
    slots: HashMap<*const Packed, Slot>,
    arrivals: VecDeque<*const Packed>,
    stats: Stats,
}

#[derive(Clone, Copy, Default)]
pub struct Stats {
    pub hits: u64,
    pub misses: u64,
    pub bytes: usize,
}

thread_local! {
    static CACHE: RefCell<Cache> = RefCell::default();
    static SPARE_BUFFER: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

/// Room to spell out a compressed entry, handed from one reader to the next.
#[derive(Default)]
pub(super) struct Scratch(Vec<u8>);

impl Scratch {
    const MOST_KEPT_BYTES: usize = 16 << 10;

    #[inline]
    pub fn buffer(&mut self) -> &mut Vec<u8> {
        if self.0.capacity() == 0 {
            self.0 = SPARE_BUFFER.take();
        }
        &mut self.0
    }
}

impl Drop for Scratch {
    #[inline]
    fn drop(&mut self) {
        if (1..=Self::MOST_KEPT_BYTES).contains(&self.0.capacity()) {
            SPARE_BUFFER.set(std::mem::take(&mut self.0));
        }
    }
}

impl Cache {
    fn insert(&mut self, key: *const Packed, unpacked: Unpacked) -> Rc<Unpacked> {
        let bytes = unpacked.heap_size();
        while self.stats.bytes + bytes > BUDGET_BYTES && self.inspect_oldest() {}
        let unpacked = Rc::new(unpacked);
        self.slots.insert(key, Slot { unpacked: unpacked.clone(), bytes, used: true });
        self.arrivals.push_back(key);
        self.stats.bytes += bytes;
        unpacked
    }

    /// Evicts the oldest slot, or gives it a second chance if it was used since its last inspection.
    fn inspect_oldest(&mut self) -> bool {
        let Some(key) = self.arrivals.pop_front() else { return false };
        let slot = self.slots.get_mut(&key).expect("every arrival has a slot");
        if std::mem::take(&mut slot.used) {
            self.arrivals.push_back(key);
        } else {
            self.stats.bytes -= slot.bytes;
            self.slots.remove(&key);
        }
        true
    }
}

pub(super) fn get(packed: &Arc<Packed>) -> Rc<Unpacked> {
    CACHE.with_borrow_mut(|cache| {
        if let Some(slot) = cache.slots.get_mut(&Arc::as_ptr(packed)) {
            slot.used = true;
            cache.stats.hits += 1;
            return slot.unpacked.clone();
        }
        cache.stats.misses += 1;
        cache.insert(Arc::as_ptr(packed), Unpacked::open(packed.clone()).expect(CHECKED))
    })
}

/// Drops the blocks that were not used since the last call.
pub fn age() {
    CACHE.with_borrow_mut(|cache| {
        for _ in 0..cache.arrivals.len() {
            cache.inspect_oldest();
        }
        if cache.arrivals.is_empty() {
            *cache = Cache { stats: cache.stats, ..Cache::default() };
            SPARE_BUFFER.take();
            codec::release_thread_state();
        }
    });
}

pub fn stats() -> Stats {
    CACHE.with_borrow(|cache| cache.stats)
}
