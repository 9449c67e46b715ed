//! A block's fields entry by entry, for blocks too small or too large for columns.
//!
//! ```text
//! plain = section of entry…
//! entry = field count, name…, value…  |  0, value…   (the names of the entry before)
//! ```

use std::ops::Range;

use super::memory::MemoryLimit;
use super::section::{self, Compressor};
use crate::engine::entry::fields::{Fields, List};
use crate::engine::entry::rows::Rows;
use crate::engine::wire::{Corrupt, Reader, ensure, put_number};

/// The largest entry with its length prefixes, after a full block.
const MAX_BYTES: usize = 2 << 30;

pub fn write(out: &mut Vec<u8>, rows: &Rows, compressor: &mut Compressor) {
    let (mut bytes, mut last) = (Vec::with_capacity(rows.byte_len()), None);
    for Fields { names, values } in (0..rows.len()).map(|index| rows.fields(index)) {
        if last.replace(names) == Some(names) {
            bytes.push(0);
        } else {
            put_number(&mut bytes, names.len() as u64);
            bytes.extend_from_slice(names.as_bytes());
        }
        bytes.extend_from_slice(values.as_bytes());
    }
    compressor.write(out, &bytes);
}

#[derive(Clone, Default)]
struct Entry {
    count: usize,
    names: Range<usize>,
    values: Range<usize>,
}

pub struct Plain {
    bytes: Vec<u8>,
    entries: Vec<Entry>,
    _memory: MemoryLimit,
}

impl Plain {
    pub fn read(body: &[u8], count: usize) -> Result<Plain, Corrupt> {
        let (mut body, memory) = (Reader::new(body), MemoryLimit::new(MAX_BYTES));
        let bytes = section::read(&mut body, &memory, &[])?;
        let list = |count, input: &mut Reader| {
            let start = bytes.len() - input.rest().len();
            List::read(count, input).map(|list| start..start + list.as_bytes().len())
        };
        let (mut input, mut entry, mut entries) =
            (Reader::new(&bytes), Entry::default(), Vec::with_capacity(count));
        for _ in 0..count {
            if let count @ 1.. = input.number()? as usize {
                (entry.count, entry.names) = (count, list(count, &mut input)?);
            }
            ensure(entry.count > 0, "a block holds an entry without fields")?;
            entry.values = list(entry.count, &mut input)?;
            entries.push(entry.clone());
        }
        ensure(body.is_empty() && input.is_empty(), "a block has bytes left over")?;
        memory.spend(count, size_of::<Entry>())?;
        Ok(Plain { bytes, entries, _memory: memory })
    }

    pub fn fields(&self, index: usize) -> Fields<'_> {
        let entry = &self.entries[index];
        let list = |range: &Range<usize>| List::new(entry.count, &self.bytes[range.clone()]);
        Fields { names: list(&entry.names), values: list(&entry.values) }
    }
}
