//! A stream's entries: sealed blocks in ID order, then at most one growing tail.
//!
//! Every block holds at least one live entry. Where blocks begin and what form they are in is invisible
//! to callers, sizes aside.

mod block;
pub mod cache;
mod cursor;
mod edit;
mod ranks;
mod rewrite;
mod scan;
mod size;
mod stored;
mod tombstones;

use std::cell::{Cell, OnceCell};
use std::cmp::Ordering;
use std::collections::VecDeque;

use self::block::{Block, Data, View};
pub use self::cursor::Cursor;
use self::ranks::Ranks;
use self::rewrite::Chores;
pub use self::rewrite::{Job, Rewritten, Urgency};
pub use self::size::{Footprint, Load};
pub use self::stored::{StoredBlock, StoredPart, StoredRows, Trust};
use crate::engine::entry::id::Id;

#[derive(Clone, Debug, Default)]
pub struct Log {
    blocks: VecDeque<Block>,
    len: u64,
    /// The sum of the blocks' `bytes`.
    bytes: u64,
    books: Option<Box<Bookkeeping>>,
}

/// What only a log with more than a small tail needs.
#[derive(Clone, Debug, Default)]
struct Bookkeeping {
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
        let earlier = match &self.books {
            Some(books) if at > 0 => books.ranks.get_or_init(|| self.build_ranks()).before(at),
            _ => 0,
        };
        earlier + within as u64
    }

    /// The number of entries at or below `id`.
    pub fn count_through(&self, id: Id) -> u64 {
        id.next().map_or(self.len, |above| self.count_below(above))
    }

    /// The number of entries above `id`, if that is below `most`. It takes no rank, so its time follows its result.
    #[inline]
    pub fn count_above(&self, id: Id, most: u64) -> u64 {
        if most <= 1 {
            return most.min(self.goes_past(id).into());
        }
        let Some((start, at)) = id.next().and_then(|start| Some((start, self.block_reaching(start)?))) else {
            return 0;
        };
        let block = &self.blocks[at];
        let behind = if block.first < start {
            block.dead.live_before(self.index_reaching(at, &block.view(), start))
        } else {
            0
        };
        let (mut count, mut later) = (u64::from(block.live) - behind as u64, self.blocks.range(at + 1..));
        while count < most
            && let Some(block) = later.next()
        {
            count += u64::from(block.live);
        }
        count.min(most)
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

    fn tail(&self) -> Option<&Block> {
        self.blocks.back().filter(|block| matches!(block.data, Data::Tail(_)))
    }

    fn books(&mut self) -> &mut Bookkeeping {
        self.books.get_or_insert_default()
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
        self.books.iter().for_each(|books| books.finger.set((at, index)));
        index
    }

    #[inline]
    fn finger(&self) -> (usize, usize) {
        self.books.as_ref().map_or((0, 0), |books| books.finger.get())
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
}
