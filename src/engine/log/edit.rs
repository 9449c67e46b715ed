//! Appending entries to a log and removing them.

use smallvec::SmallVec;

use super::block::Block;
use super::cache::EntryBuffer;
use super::ranks::Ranks;
use super::{Log, rewrite};
use crate::engine::codec;
use crate::engine::entry::fields::Fields;
use crate::engine::entry::id::Id;

/// A larger entry gets a block to itself, so that reading its neighbours does not decompress it.
const LONE_ENTRY_BYTES: u64 = 128 << 10;

impl Log {
    /// Appends an entry, whose ID must be above every live one.
    #[inline]
    pub fn push(&mut self, id: Id, fields: Fields) {
        if self.blocks.back().is_some_and(|last| last.last >= id || rewrite::is_wasteful_tail(last)) {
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
            let (view, mut scratch) = (block.view(), EntryBuffer::default());
            block.live_indexes().take(count as usize).map(|index| view.size(index, &mut scratch)).sum()
        } else {
            self.books().overcounted = true;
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
            self.books().chores.note(last);
        }
    }

    #[inline]
    pub(super) fn recount(&mut self, at: usize, change: i64) {
        self.len = self.len.wrapping_add_signed(change);
        if let Some(ranks) = self.books.as_mut().and_then(|books| books.ranks.get_mut()) {
            ranks.add(at, change);
        }
    }

    /// Adds a block that counts for no entries yet.
    pub(super) fn push_block(&mut self, block: Block) {
        if self.blocks.len() == self.blocks.capacity() {
            self.blocks.reserve_exact(1 + self.blocks.len() / 4);
        }
        if let Some(ranks) = self.books.as_mut().and_then(|books| books.ranks.get_mut()) {
            ranks.push(0);
        }
        self.blocks.push_back(block);
    }

    /// Takes out a block that no longer counts for any entries.
    fn drop_block(&mut self, at: usize) {
        let block = self.blocks.remove(at).expect("the block exists");
        self.bytes -= block.bytes;
        if self.blocks.is_empty() {
            self.books = None;
        } else if let Some(books) = &mut self.books {
            books.discharge(&block);
            books.chores.forget(block.last);
            books.overcounted &= at != 0;
            if at != 0 || !books.ranks.get_mut().is_some_and(Ranks::pop_front) {
                books.ranks.take();
            }
        }
        self.release_spare_room();
    }

    pub(super) fn release_spare_room(&mut self) {
        if self.blocks.capacity() > 2 + self.blocks.len() * 3 / 2 {
            self.blocks.shrink_to(1 + self.blocks.len() * 9 / 8);
        }
    }

    pub(super) fn seal_tail(&mut self) {
        if let Some(tail) = self.blocks.back_mut().filter(|block| block.sealed().is_none()) {
            tail.seal();
            let books = self.books.get_or_insert_default();
            books.charge(tail);
            books.chores.note(tail.last);
        }
    }

    /// Sheds the last block's deleted entries: they are most of it, or their IDs are about to be used again.
    #[cold]
    fn rewrite_last_as_tail(&mut self) {
        self.settle_bytes();
        let Some(last) = self.blocks.back_mut() else { return };
        let tail = Block::gather([(last.view(), &*last)]).expect("a block has a live entry");
        let old = std::mem::replace(last, tail);
        if let Some(books) = &mut self.books {
            books.discharge(&old);
            books.chores.forget(old.last);
        }
    }
}
