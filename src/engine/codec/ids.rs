//! A block's IDs.
//!
//! ```text
//! ids = count, numbers (ms), numbers (seq; after the same ms, how many were skipped)
//! ```

use super::MAX_ENTRIES;
use super::numbers::{self, NO_KEYS};
use super::part::Input;
use crate::engine::entry::id::Id;
use crate::engine::entry::rows::Rows;
use crate::engine::wire::{Corrupt, ensure, put_number};

pub fn write(out: &mut Vec<u8>, rows: &Rows) {
    let mut last: Option<Id> = None;
    let ids = (0..rows.len()).map(|index| {
        let id = rows.id(index);
        (id.ms, id.seq - last.replace(id).filter(|last| last.ms == id.ms).map_or(0, |last| last.seq + 1))
    });
    let (ms, skipped): (Vec<_>, Vec<_>) = ids.unzip();
    put_number(out, ms.len() as u64);
    numbers::write(out, &ms, &[]);
    numbers::write(out, &skipped, &[]);
}

pub fn read(input: &mut Input) -> Result<Vec<Id>, Corrupt> {
    let count = input.count(MAX_ENTRIES)?;
    let (ms, skipped) = (numbers::read(input, count, NO_KEYS)?, numbers::read(input, count, NO_KEYS)?);
    // Checking in the same pass, without branches, halves the instructions that opening a block takes.
    let (mut last, mut faults) = (Id::new(!ms[0], 0), 0);
    let sorted = ms.is_sorted();
    let ids = ms.into_iter().zip(skipped).map(|(ms, skipped)| {
        let same = ms == last.ms;
        let seq = skipped.wrapping_add(last.seq.wrapping_add(1) & u64::from(same).wrapping_neg());
        faults += usize::from(same & (seq <= last.seq));
        last = Id::new(ms, seq);
        last
    });
    let ids = ids.collect();
    ensure(sorted && faults == 0, "a block's IDs are out of order")?;
    Ok(ids)
}
