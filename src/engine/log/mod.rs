//! A stream's entries: sealed blocks in ID order, then at most one growing tail.
//!
//! Every block holds at least one live entry. Where blocks begin and what form they are in is invisible
//! to callers, sizes aside.

mod block;
pub mod cache;
mod cursor;
mod ranks;
mod scan;
mod stored;
mod tidy;
mod tombstones;

use std::cell::{Cell, OnceCell};
use std::cmp::Ordering;
use std::collections::VecDeque;

use smallvec::SmallVec;

use self::block::{Block, Data, View};
use self::cache::Scratch;
pub use self::cursor::Cursor;
use self::ranks::Ranks;
pub use self::stored::{Part, StoredBlock, StoredRows, Trust};
use self::tidy::Chores;
pub use self::tidy::{Job, Pace, Rewritten};
use super::codec;
use super::fields::Fields;
use super::id::Id;
use super::memory::allocated;

/// A larger entry gets a block to itself, so that reading its neighbours does not decompress it.
const LONE_ENTRY_BYTES: u64 = 128 << 10;

#[derive(Clone, Debug, Default)]
pub struct Log {
    blocks: VecDeque<Block>,
    len: u64,
    /// The sum of the blocks' `bytes`.
    bytes: u64,
    shelf: Option<Box<Shelf>>,
}

/// What only a log with more than a small tail needs.
#[derive(Clone, Debug, Default)]
struct Shelf {
    /// Built when a rank is first asked for.
    ranks: OnceCell<Ranks>,
    /// A trim does not decompress the first block just to learn the size of what it drops.
    overcounted: bool,
    /// The block and index last searched for. A reader mostly goes on where it stopped.
    finger: Cell<(usize, usize)>,
    sealed_bytes: usize,
    sealed_raw_bytes: usize,
    chores: Chores,
}

/// A log's share of the module-wide figures.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Footprint {
    pub entries: u64,
    pub raw_bytes: u64,
    pub stored_bytes: u64,
    /// Stored bytes that compression has yet to reach.
    pub backlog_bytes: u64,
}

/// A number of entries, and the bytes of their names and values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Load {
    pub count: u64,
    pub bytes: u64,
}

impl Load {
    pub fn covers(self, other: Load) -> bool {
        self.count >= other.count && self.bytes >= other.bytes
    }
}

impl std::ops::Add for Load {
    type Output = Load;

    fn add(self, other: Load) -> Load {
        Load { count: self.count.saturating_add(other.count), bytes: self.bytes.saturating_add(other.bytes) }
    }
}

impl Log {
    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn block_count(&self) -> usize {
        self.blocks.len()
    }

    #[inline]
    pub fn cursor(&self) -> Cursor<'_> {
        Cursor::new(self)
    }

    pub fn contains(&self, id: Id) -> bool {
        self.cursor().find(id)
    }

    pub fn first_id(&self) -> Option<Id> {
        let block = self.blocks.front()?;
        if block.dead.is_dead(0) { self.cursor().seek(Id::MIN) } else { Some(block.first) }
    }

    pub fn last_id(&self) -> Option<Id> {
        let block = self.blocks.back()?;
        if block.dead.is_dead(usize::from(block.len) - 1) {
            self.cursor().seek_back(Id::MAX)
        } else {
            Some(block.last)
        }
    }

    /// An ID that no entry is below, known without decompressing.
    pub fn floor(&self) -> Option<Id> {
        self.blocks.front().map(|block| block.first)
    }

    /// Whether some entry is at or below `id`.
    #[inline]
    pub fn starts_by(&self, id: Id) -> bool {
        self.blocks
            .front()
            .is_some_and(|block| block.last <= id || (block.first <= id && self.first_id() <= Some(id)))
    }

    /// Whether some entry is above `id`.
    #[inline]
    pub fn goes_past(&self, id: Id) -> bool {
        self.blocks.back().is_some_and(|block| block.last > id) && self.last_id() > Some(id)
    }

    /// The number of entries below `id`.
    pub fn count_below(&self, id: Id) -> u64 {
        let Some(at) = self.block_reaching(id) else { return self.len };
        let block = &self.blocks[at];
        let within = if block.first < id {
            block.dead.live_before(self.index_reaching(at, &block.view(), id))
        } else {
            0
        };
        let earlier = match &self.shelf {
            Some(shelf) if at > 0 => shelf.ranks.get_or_init(|| self.build_ranks()).before(at),
            _ => 0,
        };
        earlier + within as u64
    }

    /// The number of entries at or below `id`.
    pub fn count_through(&self, id: Id) -> u64 {
        id.next().map_or(self.len, |above| self.count_below(above))
    }

    /// The ID of the `count`-th entry, for `count` from 1 to the length.
    pub fn nth_id(&self, count: u64) -> Id {
        let (block, count) = self.block_holding_nth(count);
        block.view().id(block.dead.nth_live(count as usize - 1))
    }

    /// An ID that the `count`-th entry is not above, known without decompressing.
    pub fn nth_ceiling(&self, count: u64) -> Id {
        self.block_holding_nth(count).0.last
    }

    /// Bytes of names and values, as sent.
    pub fn bytes(&self) -> u64 {
        self.bytes - self.overcount()
    }

    /// Walks from the oldest entry until it has passed both `goal.count` entries and `goal.bytes` bytes, but no more
    /// than `most` entries, and returns what it passed. Needs settled bytes.
    pub fn weigh_oldest(&self, goal: Load, most: u64) -> Load {
        let mut passed = Load::default();
        let is_done = |passed: Load| passed.count >= most || passed.covers(goal);
        for block in &self.blocks {
            let with_block = passed + Load { count: block.live.into(), bytes: block.bytes };
            if is_done(passed) {
                break;
            } else if is_done(with_block) {
                let (view, mut scratch) = (block.view(), Scratch::default());
                for index in block.live_indexes() {
                    passed = passed + Load { count: 1, bytes: view.size(index, &mut scratch) };
                    if is_done(passed) {
                        return passed;
                    }
                }
            }
            passed = with_block;
        }
        passed
    }

    /// Makes [`Log::bytes`] cheap until a trim that does not measure.
    pub fn settle_bytes(&mut self) {
        let overcount = self.overcount();
        if let (Some(shelf), Some(block)) = (&mut self.shelf, self.blocks.front_mut()) {
            shelf.overcounted = false;
            block.bytes -= overcount;
            self.bytes -= overcount;
        }
    }

    fn overcount(&self) -> u64 {
        let Some(block) =
            self.blocks.front().filter(|_| self.shelf.as_ref().is_some_and(|shelf| shelf.overcounted))
        else {
            return 0;
        };
        block.bytes - block.measure(&block.view())
    }

    #[inline]
    pub fn footprint(&self) -> Footprint {
        let (mut stored, mut backlog) =
            self.shelf.as_ref().map_or((0, 0), |shelf| (shelf.sealed_bytes, shelf.sealed_raw_bytes));
        if let Some(tail) = self.tail() {
            stored += tail.stored_bytes();
            backlog += if tidy::is_worth_sealing(tail) { tail.stored_bytes() } else { 0 };
        }
        Footprint {
            entries: self.len,
            raw_bytes: self.bytes,
            stored_bytes: stored as u64,
            backlog_bytes: backlog as u64,
        }
    }

    pub fn heap_size(&self) -> usize {
        let shelf = self
            .shelf
            .as_ref()
            .map_or(0, |shelf| size_of::<Shelf>() + shelf.ranks.get().map_or(0, Ranks::heap_size));
        self.footprint().stored_bytes as usize
            + allocated(self.blocks.capacity() * size_of::<Block>())
            + shelf
    }

    /// Appends an entry, whose ID must be above every live one.
    #[inline]
    pub fn push(&mut self, id: Id, fields: Fields) {
        if self.blocks.back().is_some_and(|last| last.last >= id || tidy::is_wasteful_tail(last)) {
            self.rewrite_last_as_tail();
        }
        let size = fields.size();
        if size > LONE_ENTRY_BYTES {
            self.seal_tail();
        }
        if self.tail().is_none() {
            self.push_block(Block::new(id));
        }
        let at = self.blocks.len() - 1;
        let tail = &mut self.blocks[at];
        tail.push(id, fields, size);
        let is_full = codec::is_full(tail.len.into(), tail.row_bytes as usize);
        self.bytes += size;
        self.recount(at, 1);
        if is_full {
            self.seal_tail();
        }
    }

    /// Removes those of the IDs that exist, and counts them. Fastest when they ascend.
    pub fn remove(&mut self, mut ids: &[Id]) -> u64 {
        let before = self.len;
        while !ids.is_empty() {
            let (mut cursor, mut block) = (self.cursor(), None);
            let mut found = SmallVec::<[(usize, u64); 16]>::new();
            while let Some((&id, rest)) = ids.split_first() {
                if cursor.find(id) {
                    if *block.get_or_insert(cursor.block) != cursor.block {
                        break;
                    }
                    found.push((cursor.index, cursor.size()));
                }
                ids = rest;
            }
            drop(cursor);
            if let Some(block) = block {
                self.kill(block, |block| {
                    found.iter().filter(|entry| block.kill(entry.0)).map(|entry| entry.1).sum()
                });
            }
        }
        before - self.len
    }

    /// Removes the `count` oldest entries, of which there must be that many. Decompresses nothing unless
    /// `measure` says that the caller will soon ask for [`Log::bytes`].
    pub fn remove_oldest(&mut self, mut count: u64, measure: bool) {
        while let Some(block) = self.blocks.front().filter(|block| u64::from(block.live) <= count) {
            count -= u64::from(block.live);
            self.recount(0, -i64::from(block.live));
            self.drop_block(0);
        }
        let Some(block) = self.blocks.front().filter(|_| count > 0) else { return };
        // Measuring one row costs less than remembering that it was not measured.
        let size = if measure || (count == 1 && block.packed().is_none()) {
            let (view, mut scratch) = (block.view(), Scratch::default());
            block.live_indexes().take(count as usize).map(|index| view.size(index, &mut scratch)).sum()
        } else {
            self.shelf().overcounted = true;
            0
        };
        self.kill(0, |block| {
            block.kill_oldest(count as usize);
            size
        });
    }

    /// Lets `kill` delete entries of one block and return their size.
    #[inline]
    fn kill(&mut self, at: usize, kill: impl FnOnce(&mut Block) -> u64) {
        let block = &mut self.blocks[at];
        let (was_sparse, was_live) = (block.is_sparse(), block.live);
        let size = kill(block);
        block.bytes -= size;
        self.bytes -= size;
        let (live, last) = (block.live, block.last);
        let turned_sparse = !was_sparse && block.is_sparse() && block.sealed().is_some();
        self.recount(at, i64::from(live) - i64::from(was_live));
        if live == 0 {
            self.drop_block(at);
        } else if turned_sparse {
            self.shelf().chores.note(last);
        }
    }

    fn tail(&self) -> Option<&Block> {
        self.blocks.back().filter(|block| matches!(block.data, Data::Tail(_)))
    }

    fn shelf(&mut self) -> &mut Shelf {
        self.shelf.get_or_insert_default()
    }

    /// The first block that stores an ID at or above `id`.
    #[inline]
    fn block_reaching(&self, id: Id) -> Option<usize> {
        let last = self.blocks.back().filter(|last| last.last >= id)?;
        if last.first <= id {
            return Some(self.blocks.len() - 1);
        }
        let finger = self.finger().0;
        Some(match self.blocks.get(finger) {
            Some(block) if block.first <= id && id <= block.last => finger,
            _ => self.blocks.partition_point(|block| block.last < id),
        })
    }

    /// The first index in the block at `at` whose ID is at or above `id`, which the block reaches.
    #[inline]
    fn index_reaching(&self, at: usize, view: &View, id: Id) -> usize {
        let (block, (finger_at, near)) = (&self.blocks[at], self.finger());
        let index = match (finger_at == at && near + 1 < block.len.into()).then(|| view.id(near).cmp(&id)) {
            _ if id <= block.first => 0,
            _ if id == block.last => usize::from(block.len) - 1,
            Some(Ordering::Equal) => near,
            Some(Ordering::Less) if view.id(near + 1) >= id => near + 1,
            _ => view.lower_bound(id),
        };
        self.shelf.iter().for_each(|shelf| shelf.finger.set((at, index)));
        index
    }

    #[inline]
    fn finger(&self) -> (usize, usize) {
        self.shelf.as_ref().map_or((0, 0), |shelf| shelf.finger.get())
    }

    fn block_holding_nth(&self, mut count: u64) -> (&Block, u64) {
        for block in &self.blocks {
            if count <= block.live.into() {
                return (block, count);
            }
            count -= u64::from(block.live);
        }
        unreachable!("the count is within the log's length")
    }

    fn build_ranks(&self) -> Ranks {
        let mut ranks = Ranks::default();
        self.blocks.iter().for_each(|block| ranks.push(block.live.into()));
        ranks
    }

    #[inline]
    fn recount(&mut self, at: usize, change: i64) {
        self.len = self.len.wrapping_add_signed(change);
        if let Some(ranks) = self.shelf.as_mut().and_then(|shelf| shelf.ranks.get_mut()) {
            ranks.add(at, change);
        }
    }

    /// Adds a block that counts for no entries yet.
    fn push_block(&mut self, block: Block) {
        if self.blocks.len() == self.blocks.capacity() {
            self.blocks.reserve_exact(1 + self.blocks.len() / 4);
        }
        if let Some(ranks) = self.shelf.as_mut().and_then(|shelf| shelf.ranks.get_mut()) {
            ranks.push(0);
        }
        self.blocks.push_back(block);
    }

    /// Takes out a block that no longer counts for any entries.
    fn drop_block(&mut self, at: usize) {
        let block = self.blocks.remove(at).expect("the block exists");
        self.bytes -= block.bytes;
        if self.blocks.is_empty() {
            self.shelf = None;
        } else if let Some(shelf) = &mut self.shelf {
            shelf.discharge(&block);
            shelf.chores.forget(block.last);
            shelf.overcounted &= at != 0;
            if at != 0 || !shelf.ranks.get_mut().is_some_and(Ranks::pop_front) {
                shelf.ranks.take();
            }
        }
        self.release_spare_room();
    }

    fn release_spare_room(&mut self) {
        if self.blocks.capacity() > 2 + self.blocks.len() * 3 / 2 {
            self.blocks.shrink_to(1 + self.blocks.len() * 9 / 8);
        }
    }

    fn seal_tail(&mut self) {
        if let Some(tail) = self.blocks.back_mut().filter(|block| block.sealed().is_none()) {
            tail.seal();
            let shelf = self.shelf.get_or_insert_default();
            shelf.charge(tail);
            shelf.chores.note(tail.last);
        }
    }

    /// Sheds the last block's deleted entries: they are most of it, or their IDs are about to be used again.
    #[cold]
    fn rewrite_last_as_tail(&mut self) {
        self.settle_bytes();
        let Some(last) = self.blocks.back_mut() else { return };
        let tail = Block::gather([(last.view(), &*last)]).expect("a block has a live entry");
        let old = std::mem::replace(last, tail);
        if let Some(shelf) = &mut self.shelf {
            shelf.discharge(&old);
            shelf.chores.forget(old.last);
        }
    }
}

impl Shelf {
    fn charge(&mut self, block: &Block) {
        let (stored, raw) = Self::weigh(block);
        self.sealed_bytes += stored;
        self.sealed_raw_bytes += raw;
    }

    fn discharge(&mut self, block: &Block) {
        let (stored, raw) = Self::weigh(block);
        self.sealed_bytes -= stored;
        self.sealed_raw_bytes -= raw;
    }

    fn weigh(block: &Block) -> (usize, usize) {
        let stored = block.sealed().map_or(0, |_| block.stored_bytes());
        (stored, if block.packed().is_some() { 0 } else { stored })
    }
}
