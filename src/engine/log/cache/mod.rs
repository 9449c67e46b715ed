//! Recently decoded blocks, shared by every stream of the calling thread. No result depends on what it holds.

mod cached;
mod capacity;
mod entry_buffer;
mod places;

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;

use self::cached::CachedBlock;
use self::capacity::{Capacity, USUAL_BYTES};
pub use self::entry_buffer::EntryBuffer;
use self::places::LeftPlaces;
use super::block::{Block, CHECKED, View};
use crate::engine::base::work;
use crate::engine::codec::{self, Packed, Unpacked};
use crate::engine::entry::rows::Rows;

/// Once the block after next is missing, this many are asked for, so that the other thread is woken only now and then.
const READ_AHEAD_BLOCKS: usize = 5;
/// If more than this is read while a reader goes through one block, there are too many readers to decode ahead of each.
const MOST_BYTES_BETWEEN_BLOCKS: u64 = (USUAL_BYTES / READ_AHEAD_BLOCKS / 2) as u64;
/// Freeing this much takes about a millisecond.
const MOST_FREED_BYTES: usize = 4 << 20;
const MOST_REQUESTS_OUT: usize = 4 * READ_AHEAD_BLOCKS;
/// A larger block holds one huge entry, and would flush the cache.
const MOST_READ_AHEAD_BYTES: u32 = 256 << 10;

/// Runs requests somewhere else, each once, and hands back the results in order: `None` for one that failed.
pub trait ReadAhead {
    fn request(&self, request: Request);
    fn collect(&self) -> Option<Option<Decoded>>;
}

pub struct Request(Arc<Packed>);
pub struct Decoded(Arc<Packed>, Rows);

impl Request {
    pub fn run(self) -> Decoded {
        let columns = Unpacked::open(self.0.clone()).expect(CHECKED);
        Decoded(self.0, columns.rows(0..columns.len()).expect(CHECKED))
    }
}

#[derive(Default)]
struct Cache {
    blocks: HashMap<*const Packed, CachedBlock>,
    arrivals: VecDeque<*const Packed>,
    capacity: Capacity,
    /// What the last use left. When the capacity falls, the cache follows a step at a time.
    bytes_left_last: usize,
    /// How many blocks the sweep that is under way has yet to inspect.
    unswept: usize,
    left_places: LeftPlaces,
    /// The block that was asked for last, which may have grown since.
    latest: Option<*const Packed>,
    read_ahead: Option<Box<dyn ReadAhead>>,
    requested: VecDeque<*const Packed>,
    /// The size of the blocks whose middles have been passed.
    bytes_passed: u64,
    /// The codec keeps count of the other views.
    read_ahead_bytes: usize,
    hits: u64,
    misses: u64,
}

pub struct Stats {
    pub hits: u64,
    pub misses: u64,
    pub bytes: usize,
}

thread_local! {
    static CACHE: RefCell<Cache> = RefCell::default();
}

impl Cache {
    fn bytes(&self) -> usize {
        self.read_ahead_bytes + codec::decoded_bytes()
    }

    fn insert(&mut self, block: &Arc<Packed>, view: View<'static>, left_at: Option<usize>) {
        self.arrivals.push_back(Arc::as_ptr(block));
        self.blocks.insert(Arc::as_ptr(block), CachedBlock::new(block, view, left_at));
    }

    /// Blocks grow as more of them is decoded, so any use can find the cache too full.
    fn make_room(&mut self, spared: *const Packed) {
        if let Some(latest) = self.latest.replace(spared).filter(|&latest| latest != spared)
            && self.bytes() > USUAL_BYTES
            && let Some(cached) = self.blocks.get_mut(&latest)
        {
            cached.narrow();
        }
        let limit = self.bytes_left_last.saturating_sub(MOST_FREED_BYTES);
        while self.bytes() > self.capacity.bytes().max(limit) && self.arrivals.len() > 1 {
            if self.arrivals.front() == Some(&spared) {
                self.arrivals.rotate_left(1);
            }
            let before = self.bytes();
            if let Some((key, evicted)) = self.inspect_oldest() {
                if let Some((columns, index)) = evicted.columns().zip(evicted.place()) {
                    self.left_places.note(key, columns.id(0), index);
                }
                let is_wanted = evicted.is_wanted();
                drop(evicted);
                self.capacity.note_eviction(before.saturating_sub(self.bytes()), is_wanted);
            }
        }
        self.bytes_left_last = self.bytes();
    }

    fn collect(&mut self) {
        while !self.requested.is_empty()
            && let Some(result) = self.read_ahead.as_ref().and_then(|it| it.collect())
        {
            self.requested.pop_front();
            if let Some(Decoded(block, rows)) = result
                && !self.blocks.contains_key(&Arc::as_ptr(&block))
            {
                self.read_ahead_bytes += rows.heap_size();
                self.insert(&block, View::ReadAhead(Rc::new(rows)), None);
            }
        }
    }

    fn hit(&mut self, packed: &Arc<Packed>) -> Option<View<'static>> {
        let cached = self.blocks.get_mut(&Arc::as_ptr(packed))?;
        cached.used = true;
        self.hits += 1;
        Some(cached.view.clone())
    }

    fn fetch(&mut self, packed: &Arc<Packed>) -> View<'static> {
        self.collect();
        self.hit(packed).unwrap_or_else(|| {
            self.misses += 1;
            let columns = Rc::new(Unpacked::open(packed.clone()).expect(CHECKED));
            work::count(1, 0);
            let left_at = self.left_places.find(Arc::as_ptr(packed), columns.id(0));
            self.insert(packed, View::Columns(columns.clone()), left_at);
            View::Columns(columns)
        })
    }

    /// A block that is neither cached nor on its way.
    fn missing<'a>(&self, block: &'a Block) -> Option<&'a Arc<Packed>> {
        block.packed().filter(|&packed| {
            !self.blocks.contains_key(&Arc::as_ptr(packed)) && !self.requested.contains(&Arc::as_ptr(packed))
        })
    }

    /// Evicts the oldest block and returns it, unless it was used since its last inspection.
    fn inspect_oldest(&mut self) -> Option<(*const Packed, CachedBlock)> {
        let key = self.arrivals.pop_front()?;
        let cached = self.blocks.get_mut(&key).expect("every arrival is cached");
        if std::mem::take(&mut cached.used) {
            cached.columns().into_iter().for_each(Unpacked::shed);
            self.arrivals.push_back(key);
            return None;
        }
        let evicted = self.blocks.remove(&key)?;
        if let View::ReadAhead(rows) = &evicted.view {
            self.read_ahead_bytes -= rows.heap_size();
        }
        Some((key, evicted))
    }

    /// Notes that a reader is halfway through a block, and says whether it came quickly from the one behind.
    fn pass(&mut self, behind: Option<&Block>, here: &Block) -> bool {
        let address = |block: &Block| block.packed().map(Arc::as_ptr);
        let is_recent = |block: &CachedBlock, now: u64| {
            block.passed_at.is_some_and(|at| now - at <= MOST_BYTES_BETWEEN_BLOCKS)
        };
        if let Some(cached) = address(here).and_then(|address| self.blocks.get_mut(&address))
            && !is_recent(cached, self.bytes_passed)
        {
            self.bytes_passed += u64::from(here.row_bytes);
            cached.passed_at = Some(self.bytes_passed);
        }
        let behind = behind.and_then(address).and_then(|address| self.blocks.get(&address));
        behind.is_some_and(|behind| is_recent(behind, self.bytes_passed))
    }
}

pub fn read_ahead_with(read_ahead: Box<dyn ReadAhead>) {
    CACHE.with_borrow_mut(|cache| cache.read_ahead = Some(read_ahead));
}

pub(super) fn get(packed: &Arc<Packed>) -> View<'static> {
    CACHE.with_borrow_mut(|cache| {
        let view = cache.hit(packed).unwrap_or_else(|| cache.fetch(packed));
        cache.make_room(Arc::as_ptr(packed));
        view
    })
}

/// Asks for the blocks that lie `ahead` of a reader who is halfway through the one `here`.
pub(super) fn read_ahead<'a>(
    behind: Option<&Block>,
    here: &Block,
    ahead: impl Iterator<Item = &'a Block> + Clone,
) {
    CACHE.with_borrow_mut(|cache| {
        let ahead = ahead.take(READ_AHEAD_BLOCKS).filter(|block| block.row_bytes <= MOST_READ_AHEAD_BYTES);
        if !cache.pass(behind, here) || ahead.clone().take(2).all(|block| cache.missing(block).is_none()) {
            return;
        }
        cache.collect();
        for block in ahead {
            if let Some((read_ahead, packed)) = cache.read_ahead.as_ref().zip(cache.missing(block))
                && cache.requested.len() < MOST_REQUESTS_OUT
            {
                read_ahead.request(Request(packed.clone()));
                cache.requested.push_back(Arc::as_ptr(packed));
            }
        }
    });
}

/// Drops the blocks that were not used since the last sweep. The server has `spare_bytes` left below its limit.
///
/// It frees only so much at a time, and says whether it has finished.
pub fn age(spare_bytes: usize) -> bool {
    CACHE.with_borrow_mut(|cache| {
        cache.collect();
        let limit = cache.bytes().saturating_sub(MOST_FREED_BYTES);
        if cache.unswept == 0 {
            cache.unswept = cache.arrivals.len();
            codec::release_volumes();
        }
        while cache.unswept > 0 {
            if cache.bytes() < limit {
                return false;
            }
            cache.unswept -= 1;
            cache.inspect_oldest();
        }
        cache.capacity.review(cache.bytes(), spare_bytes);
        if cache.arrivals.is_empty() {
            cache.blocks.shrink_to_fit();
            cache.arrivals.shrink_to_fit();
            cache.requested.shrink_to_fit();
            cache.left_places = LeftPlaces::default();
            entry_buffer::release();
            codec::release_thread_state();
        }
        true
    })
}

pub fn stats() -> Stats {
    CACHE.with_borrow(|cache| Stats { hits: cache.hits, misses: cache.misses, bytes: cache.bytes() })
}
