//! Appending entries to a log and removing them.

use std::ops::Range;

use smallvec::SmallVec;

use super::Log;
use super::block::{Block, Data};
use super::ranks::Totals;
use super::tail::is_wasteful_tail;
use crate::engine::entry::fields::Fields;
use crate::engine::entry::id::Id;

/// A larger entry gets a block to itself, so that reading its neighbours does not decompress it.
const LONE_ENTRY_BYTES: u64 = 128 << 10;

impl Log {
    /// Appends an entry, whose ID must be above every live one.
    pub fn push(&mut self, id: Id, fields: Fields) {
        if self.blocks.back().is_some_and(|last| last.last >= id || is_wasteful_tail(last)) {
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
        let old = tail.totals();
        if let Data::Tail(rows) = &mut tail.data {
            // The tail may be most of the log, and then twice its size is more than a native stream takes.
            rows.make_room(fields, (self.bytes as usize / 16).max(1024));
        }
        tail.push(id, fields, size);
        let (new, entries, row_bytes) = (tail.totals(), tail.len.into(), tail.row_bytes as usize);
        self.recount(at, old, new);
        if self.is_full_tail(entries, row_bytes) {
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
        let mut whole = 0;
        while let Some(block) = self.blocks.get(whole).filter(|block| u64::from(block.live) <= count) {
            (count, whole) = (count - u64::from(block.live), whole + 1);
        }
        if whole > 0 {
            self.drop_blocks(0..whole);
        }
        let Some(block) = self.blocks.front().filter(|_| count > 0) else { return };
        // Measuring one row costs less than remembering that it was not measured.
        let size = if measure || (count == 1 && block.packed().is_none()) {
            self.sizes(block).take(count as usize).sum()
        } else {
            self.derived().overcounted = true;
            0
        };
        self.kill(0, |block| {
            block.kill_oldest(count as usize);
            size
        });
    }

    /// Lets `kill` delete entries of one block and return their size.
    fn kill(&mut self, at: usize, kill: impl FnOnce(&mut Block) -> u64) {
        let block = &mut self.blocks[at];
        let (was_sparse, old) = (block.is_sparse(), block.totals());
        let size = kill(block);
        block.bytes -= size;
        let (new, last) = (block.totals(), block.last);
        let turned_sparse = !was_sparse && block.is_sparse() && block.sealed().is_some();
        self.recount(at, old, new);
        if new.entries == 0 {
            self.drop_blocks(at..at + 1);
        } else if turned_sparse {
            self.derived().rewrites.note(last);
        }
    }

    /// Takes note that the block at `at` went from `old` to `new`, which is nothing if it goes.
    // A call costs 30 instructions for each entry appended.
    #[inline(always)]
    pub(super) fn recount(&mut self, at: usize, old: Totals, new: Totals) {
        self.len = self.len - old.entries + new.entries;
        self.bytes = self.bytes - old.bytes + new.bytes;
        if let Some(derived) = &mut self.derived
            && let Some(ranks) = derived.ranks.get_mut()
        {
            ranks.update(at, old, new);
            if ranks.is_mostly_empty() {
                derived.ranks.take();
            }
        }
    }

    pub(super) fn push_block(&mut self, block: Block) {
        if let Some(ranks) = self.derived.as_mut().and_then(|derived| derived.ranks.get_mut()) {
            ranks.push(block.totals());
        }
        self.len += u64::from(block.live);
        self.bytes += block.bytes;
        self.blocks.push_back(block);
    }

    fn drop_blocks(&mut self, range: Range<usize>) {
        for at in range.clone().rev() {
            self.recount(at, self.blocks[at].totals(), Totals::NONE);
            if let Some(derived) = &mut self.derived {
                derived.subtract_sealed(&self.blocks[at]);
                derived.rewrites.forget(self.blocks[at].last);
                derived.overcounted &= at != 0;
            }
        }
        self.blocks.remove(range);
        if self.blocks.is_empty() {
            self.derived = None;
        }
    }

    pub(super) fn seal_tail(&mut self) {
        if let Some(tail) = self.blocks.back_mut().filter(|block| block.sealed().is_none()) {
            tail.seal();
            let derived = self.derived.get_or_insert_default();
            derived.add_sealed(tail);
            derived.rewrites.note(tail.last);
        }
    }

    /// Sheds the last block's deleted entries: they are most of it, or their IDs are about to be used again.
    fn rewrite_last_as_tail(&mut self) {
        self.settle_bytes();
        let Some(last) = self.blocks.back_mut() else { return };
        let tail = Block::gather([(last.view(), &*last)]).expect("a block has a live entry");
        let old = std::mem::replace(last, tail);
        if let Some(derived) = &mut self.derived {
            derived.subtract_sealed(&old);
            derived.rewrites.forget(old.last);
        }
    }
}
