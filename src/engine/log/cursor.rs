//! A position among a log's live entries.

use super::Log;
use super::block::{Block, View};
use super::cache::{self, EntryBuffer};
use crate::engine::base::work::{self, Budget};
use crate::engine::entry::fields::Fields;
use crate::engine::entry::id::Id;

/// Each move returns the ID it arrived at. After a move that returned none, only a seek may follow.
pub struct Cursor<'a> {
    log: &'a Log,
    pub(super) block: usize,
    pub(super) index: usize,
    /// Kept, since finding a block by its number takes a search.
    entered: Option<(&'a Block, View<'a>)>,
    buffer: EntryBuffer,
    is_retreating: bool,
    /// The size of the compressed blocks entered since [`Cursor::charge`], whether or not the cache had them.
    decoded_bytes: u64,
}

const PLACED: &str = "the cursor is on an entry";

impl<'a> Cursor<'a> {
    pub(super) fn new(log: &'a Log) -> Self {
        Cursor {
            log,
            block: 0,
            index: 0,
            entered: None,
            buffer: EntryBuffer::default(),
            is_retreating: false,
            decoded_bytes: 0,
        }
    }

    /// Moves to the first entry at or above `id`.
    pub fn seek(&mut self, id: Id) -> Option<Id> {
        let index = self.lower_bound(id)?;
        self.forward_from(index)
    }

    /// Moves to the first entry above `id`.
    pub fn seek_after(&mut self, id: Id) -> Option<Id> {
        self.seek(id.next()?)
    }

    /// Moves to the last entry at or below `id`.
    pub fn seek_back(&mut self, id: Id) -> Option<Id> {
        let block = self.log.blocks.partition_point(|block| block.first <= id).checked_sub(1)?;
        let (block, view) = self.enter(block);
        let end = id.next().map_or(block.len.into(), |above| view.lower_bound(above));
        self.back_from(end)
    }

    /// Moves to the entry `id`, if it exists. Ascending neighbours are found without a search.
    #[inline]
    pub fn find(&mut self, id: Id) -> bool {
        work::count(1, 0);
        if let Some((block, view)) = &self.entered {
            let next = self.index + 1;
            if next < block.len.into() && view.id(next) == id {
                self.index = next;
                return !block.dead.is_dead(next);
            }
        }
        self.search(id)
    }

    fn search(&mut self, id: Id) -> bool {
        let Some(at) = self.log.block_reaching(id).filter(|&at| self.log.blocks[at].first <= id) else {
            return false;
        };
        let (log, (block, view)) = (self.log, self.enter(at));
        let index = log.index_reaching(at, view, id);
        let found = view.id(index) == id && !block.dead.is_dead(index);
        self.index = index;
        found
    }

    pub fn advance(&mut self) -> Option<Id> {
        self.forward_from(self.index + 1)
    }

    pub fn retreat(&mut self) -> Option<Id> {
        self.is_retreating = true;
        self.back_from(self.index)
    }

    // This, `enter` and `forward_from` run for each entry read, and a call to one costs 20 to 40 instructions.
    #[inline(always)]
    pub fn fields(&mut self) -> Fields<'_> {
        let (block, view) = self.entered.as_ref().expect(PLACED);
        // Whoever reads a whole block passes its middle once, and few others do.
        if !matches!(view, View::Rows(_)) && self.index == usize::from(block.len / 2) {
            self.read_ahead();
        }
        view.fields(self.index, &mut self.buffer)
    }

    fn read_ahead(&self) {
        let here = &self.log.blocks[self.block];
        let (earlier, later) =
            (self.log.blocks.range(0..self.block).rev(), self.log.blocks_from(self.block + 1));
        if self.is_retreating {
            cache::read_ahead(later.clone().next(), here, earlier);
        } else {
            cache::read_ahead(earlier.clone().next(), here, later);
        }
    }

    /// Bytes of the entry's names and values.
    pub fn size(&mut self) -> u64 {
        let (block, view) = self.entered.as_ref().expect(PLACED);
        if block.len == 1 { block.bytes } else { view.size(self.index, &mut self.buffer) }
    }

    /// Spends one item, and what the cursor has decoded since the last call.
    pub fn charge(&mut self, budget: &mut Budget) {
        budget.spend(1, std::mem::take(&mut self.decoded_bytes));
    }

    fn lower_bound(&mut self, id: Id) -> Option<usize> {
        let block = self.log.block_reaching(id)?;
        let log = self.log;
        Some(log.index_reaching(block, &self.enter(block).1, id))
    }

    #[inline(always)]
    fn enter(&mut self, at: usize) -> &(&'a Block, View<'a>) {
        if at != self.block || self.entered.is_none() {
            let block = &self.log.blocks[at];
            self.decoded_bytes += block.packed().map_or(0, |_| block.row_bytes.into());
            (self.block, self.index, self.entered) = (at, 0, Some((block, block.view())));
        }
        self.entered.as_ref().expect(PLACED)
    }

    #[inline(always)]
    fn forward_from(&mut self, from: usize) -> Option<Id> {
        work::count(1, 0);
        let (block, _) = self.entered.as_ref().expect(PLACED);
        let mut index = block.dead.next_live(from);
        if index >= block.len.into() {
            index = self.log.blocks.get(self.block + 1)?.dead.next_live(0);
            self.enter(self.block + 1);
        }
        self.index = index;
        Some(self.entered.as_ref().expect(PLACED).1.id(index))
    }

    fn back_from(&mut self, end: usize) -> Option<Id> {
        work::count(1, 0);
        self.index = match self.entered.as_ref().expect(PLACED).0.dead.previous_live(end) {
            Some(index) => index,
            None => {
                let earlier = &self.log.blocks[self.block.checked_sub(1)?];
                self.enter(self.block - 1);
                earlier.dead.previous_live(earlier.len.into())?
            }
        };
        Some(self.entered.as_ref().expect(PLACED).1.id(self.index))
    }
}
