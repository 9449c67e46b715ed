//! A stream's entries: sealed blocks in ID order, then at most one growing tail.
//!
//! Every block holds at least one live entry. Where blocks begin and what form they are in is invisible
//! to callers, sizes aside.

mod block;
pub mod cache;
mod check;
mod cursor;
mod edit;
mod layout;
mod paged;
mod ranks;
mod rewrite;
mod scan;
mod sharing;
mod size;
mod stored;
mod tail;
mod tombstones;

use std::cell::{Cell, OnceCell, RefCell};
use std::cmp::Ordering;

use self::block::{Block, Data, View};
pub use self::cursor::Cursor;
pub use self::layout::Layout;
use self::paged::PagedList;
use self::ranks::{Ranks, Totals};
use self::rewrite::RewriteQueue;
pub use self::rewrite::{Job, Rewritten, Urgency};
use self::sharing::Sharing;
use self::size::NextSizes;
pub use self::size::{Footprint, Load};
pub use self::stored::{StoredBlock, StoredPart, StoredRows, Trust};
pub use self::tail::Visit;
use crate::engine::base::work;
use crate::engine::entry::id::Id;

/// So few blocks are walked rather than ranked, and a log that is only used at its ends needs no ranks.
const NEAR_BLOCKS: usize = 4;

#[derive(Clone, Debug, Default)]
pub struct Log {
    blocks: PagedList<Block>,
    len: u64,
    /// The sum of the blocks' `bytes`.
    bytes: u64,
    derived: Option<Box<Derived>>,
}

/// What only a log with more than a small tail needs.
#[derive(Clone, Debug, Default)]
struct Derived {
    /// Built when a rank is first asked for.
    ranks: OnceCell<Ranks>,
    /// A trim does not decompress the first block just to learn the size of what it drops.
    overcounted: bool,
    /// The block and index last searched for. A reader mostly goes on where it stopped.
    last_search: Cell<(usize, usize)>,
    next_sizes: RefCell<Option<Box<NextSizes>>>,
    /// With the volumes that the blocks share.
    sealed_bytes: usize,
    sealed_raw_bytes: usize,
    rewrites: RewriteQueue,
    sharing: Option<Box<Sharing>>,
    /// A tail has been sealed because nothing more came.
    has_gone_idle: bool,
    /// A tail has been sealed early, because the oldest entries are going.
    is_shedding: bool,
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
    pub fn starts_by(&self, id: Id) -> bool {
        self.blocks
            .front()
            .is_some_and(|block| block.last <= id || (block.first <= id && self.first_id() <= Some(id)))
    }

    /// Whether some entry is above `id`.
    pub fn goes_past(&self, id: Id) -> bool {
        self.blocks.back().is_some_and(|block| block.last > id) && self.last_id() > Some(id)
    }

    /// The number of entries below `id`.
    pub fn count_below(&self, id: Id) -> u64 {
        let Some(at) = self.block_reaching(id) else { return self.len };
        let earlier = if at > 0 { self.ranks().before(at).entries } else { 0 };
        earlier + self.live_below(at, id)
    }

    /// The number of entries at or below `id`.
    pub fn count_through(&self, id: Id) -> u64 {
        id.next().map_or(self.len, |above| self.count_below(above))
    }

    /// The number of entries above `id`, if that is below `most`.
    pub fn count_above(&self, id: Id, most: u64) -> u64 {
        if most <= 1 {
            return most.min(self.goes_past(id).into());
        }
        let Some((start, at)) = id.next().and_then(|start| Some((start, self.block_reaching(start)?))) else {
            return 0;
        };
        let (mut count, mut next) = (u64::from(self.blocks[at].live) - self.live_below(at, start), at + 1);
        while count < most && next < self.blocks.len() {
            if next > at + NEAR_BLOCKS {
                return most.min(count + self.len - self.ranks().before(next).entries);
            }
            work::count(1, 0);
            (count, next) = (count + u64::from(self.blocks[next].live), next + 1);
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

    fn blocks_from(&self, at: usize) -> impl Iterator<Item = &Block> + Clone {
        self.blocks.range(at..self.blocks.len())
    }

    fn tail(&self) -> Option<&Block> {
        self.blocks.back().filter(|block| matches!(block.data, Data::Tail(_)))
    }

    fn derived(&mut self) -> &mut Derived {
        self.derived.get_or_insert_default()
    }

    /// The first block that stores an ID at or above `id`.
    fn block_reaching(&self, id: Id) -> Option<usize> {
        let last = self.blocks.back().filter(|last| last.last >= id)?;
        if last.first <= id {
            return Some(self.blocks.len() - 1);
        }
        let searched_at = self.last_search().0;
        Some(match self.blocks.get(searched_at) {
            Some(block) if block.first <= id && id <= block.last => searched_at,
            _ => self.blocks.partition_point(|block| block.last < id),
        })
    }

    /// The first index in the block at `at` whose ID is at or above `id`, which the block reaches.
    fn index_reaching(&self, at: usize, view: &View, id: Id) -> usize {
        let (block, (searched_at, near)) = (&self.blocks[at], self.last_search());
        let index = match (searched_at == at && near + 1 < block.len.into()).then(|| view.id(near).cmp(&id)) {
            _ if id <= block.first => 0,
            _ if id == block.last => usize::from(block.len) - 1,
            Some(Ordering::Equal) => near,
            Some(Ordering::Less) if view.id(near + 1) >= id => near + 1,
            _ => view.lower_bound(id),
        };
        self.derived.iter().for_each(|derived| derived.last_search.set((at, index)));
        index
    }

    fn last_search(&self) -> (usize, usize) {
        self.derived.as_ref().map_or((0, 0), |derived| derived.last_search.get())
    }

    /// The number of entries below `id` in the block at `at`, which reaches it.
    fn live_below(&self, at: usize, id: Id) -> u64 {
        let block = &self.blocks[at];
        if block.first < id {
            block.dead.live_before(self.index_reaching(at, &block.view(), id)) as u64
        } else {
            0
        }
    }

    /// The block, and which of its live entries that is, counting from 1.
    fn block_holding_nth(&self, count: u64) -> (&Block, u64) {
        let before = self.longest_prefix(|prefix| prefix.entries < count);
        (&self.blocks[before.blocks], count - before.entries)
    }

    /// The most blocks from the front that fit. What fits must also fit without its last block.
    fn longest_prefix(&self, fits: impl Fn(Totals) -> bool) -> Totals {
        let mut prefix = Totals::NONE;
        for block in self.blocks.iter() {
            work::count(1, 0);
            if !fits(prefix + block.totals()) {
                break;
            } else if prefix.blocks == NEAR_BLOCKS {
                return self.ranks().longest_prefix(fits);
            }
            prefix = prefix + block.totals();
        }
        prefix
    }

    fn ranks(&self) -> &Ranks {
        let derived = self.derived.as_ref().expect("a log of several blocks has sealed one");
        derived.ranks.get_or_init(|| Ranks::of(self.blocks.iter().map(Block::totals)))
    }
}
