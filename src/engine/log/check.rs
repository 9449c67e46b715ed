//! Verifying all that a log derives from its entries.

use std::rc::Rc;

use super::block::{Block, Data, Sealed, View};
use super::ranks::Totals;
use super::{Derived, Log};
use crate::engine::codec::Unpacked;
use crate::engine::wire::{Corrupt, ensure};

impl Log {
    /// Decodes every block, past the cache, so it is for tests and fuzzers.
    pub fn check(&self) -> Result<(), Corrupt> {
        let mut totals = Totals::NONE;
        for (at, block) in self.blocks.iter().enumerate() {
            check_block(block, at == 0 && self.is_overcounted())?;
            ensure(at == 0 || self.blocks[at - 1].last < block.first, "blocks are out of order")?;
            ensure(block.sealed().is_some() || at + 1 == self.blocks.len(), "a block follows the tail")?;
            totals = totals + block.totals();
        }
        ensure(self.len == totals.entries, "a log's length is wrong")?;
        ensure(self.bytes == totals.bytes, "a log's size is wrong")?;
        self.check_sealed_bytes()?;
        let Some(derived) = &self.derived else { return Ok(()) };
        let is_loading = derived.sharing.as_ref().is_some_and(|sharing| !sharing.restored.is_empty());
        ensure(!self.blocks.is_empty() || is_loading, "an empty log holds memory")?;
        self.check_ranks()?;
        let ends_sealed_block = |last| {
            let block = self.blocks.get(self.blocks.partition_point(|block| block.last < last));
            block.is_some_and(|block| block.last == last && block.sealed().is_some())
        };
        ensure(derived.rewrites.listed().all(ends_sealed_block), "a rewrite is queued for no block")
    }

    fn check_sealed_bytes(&self) -> Result<(), Corrupt> {
        let mut recounted = Derived::default();
        self.blocks.iter().for_each(|block| recounted.add_sealed(block));
        let sizes = |derived: &Derived| (derived.sealed_bytes, derived.sealed_raw_bytes);
        let kept = self.derived.as_deref().map_or((0, 0), sizes);
        ensure(kept == sizes(&recounted), "the size of a log's sealed blocks is wrong")
    }

    fn check_ranks(&self) -> Result<(), Corrupt> {
        const WRONG: &str = "a log's ranks are wrong";
        let Some(ranks) = self.derived.as_ref().and_then(|derived| derived.ranks.get()) else {
            return Ok(());
        };
        let mut before = Totals::NONE;
        for (at, block) in self.blocks.iter().enumerate() {
            ensure(ranks.before(at) == before, WRONG)?;
            before = before + block.totals();
        }
        ensure(ranks.longest_prefix(|_| true) == before && !ranks.is_mostly_empty(), WRONG)
    }
}

fn check_block(block: &Block, may_be_overcounted: bool) -> Result<(), Corrupt> {
    // A compressed block's `row_bytes` is an estimate once a snapshot has been loaded.
    let of_rows = |rows| (View::Rows(rows), rows.len(), rows.byte_len() == block.row_bytes as usize);
    let (view, len, has_its_row_bytes) = match &block.data {
        Data::Tail(rows) => of_rows(rows),
        Data::Sealed(Sealed::Raw(rows)) => of_rows(rows),
        Data::Sealed(Sealed::Packed(packed)) => {
            let columns = Rc::new(Unpacked::open(packed.clone())?);
            columns.check()?;
            (View::Columns(columns.clone()), columns.len(), block.row_bytes > 0)
        }
    };
    ensure(len == block.len.into() && has_its_row_bytes, "a block's length is wrong")?;
    ensure(
        block.live > 0 && block.dead.live_before(len) == block.live.into(),
        "a block's live count is wrong",
    )?;
    ensure((view.id(0), view.id(len - 1)) == (block.first, block.last), "a block's bounds are wrong")?;
    ensure((1..len).all(|index| view.id(index - 1) < view.id(index)), "a block's IDs are out of order")?;
    let bytes = view.measure(block.live_indexes());
    ensure(block.bytes == bytes || (may_be_overcounted && block.bytes > bytes), "a block's size is wrong")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::codec::Packer;
    use crate::engine::entry::fields::{Fields, List};
    use crate::engine::entry::id::Id;
    use crate::engine::log::Urgency;

    /// Compressed blocks, raw ones and a tail, with ranks.
    fn sound_log() -> Log {
        let (mut log, list) = (Log::default(), List::new(1, b"\x01a"));
        (1..=5000).for_each(|ms| log.push(Id::new(ms, 0), Fields { names: list, values: list }));
        for job in log.jobs(Urgency::Hurry, true, 2) {
            log.install(job.run(&mut Packer::new()));
        }
        log.remove(&[Id::new(7, 0)]);
        log.count_below(Id::new(4000, 0));
        log
    }

    #[test]
    fn each_kind_of_damage_is_found() {
        assert_eq!(sound_log().check(), Ok(()));
        let finds = |fault: &'static str, damage: fn(&mut Log)| {
            let mut log = sound_log();
            damage(&mut log);
            assert_eq!(log.check(), Err(Corrupt(fault)));
        };
        finds("a log's length is wrong", |log| log.len += 1);
        finds("a log's size is wrong", |log| log.bytes -= 1);
        finds("a block's length is wrong", |log| log.blocks[0].len -= 1);
        finds("a block's length is wrong", |log| log.blocks[3].row_bytes += 1);
        finds("a block's live count is wrong", |log| log.blocks[0].live += 1);
        finds("a block's bounds are wrong", |log| log.blocks[1].first.seq += 1);
        finds("a block's bounds are wrong", |log| log.blocks[3].last.seq += 1);
        finds("a block's size is wrong", |log| log.blocks[0].bytes += 1);
        finds("blocks are out of order", |log| log.blocks[1] = log.blocks[2].clone());
        finds("a block follows the tail", |log| log.blocks.push_back(log.blocks[0].clone()));
        finds("the size of a log's sealed blocks is wrong", |log| log.derived().sealed_raw_bytes += 1);
        finds("the size of a log's sealed blocks is wrong", |log| log.derived = None);
        finds("a rewrite is queued for no block", |log| log.derived().rewrites.note(Id::new(7, 0)));
        finds("a log's ranks are wrong", |log| {
            let ranks = log.derived().ranks.get_mut().expect("a rank was asked for");
            ranks.update(1, Totals::NONE, Totals { entries: 1, ..Totals::NONE });
        });
    }
}
