//! Entries stored row by row: the form of a stream's tail and of blocks not yet compressed.
//!
//! ```text
//! rows  = first ms (8 bytes, little-endian), row…
//! row   = ms - first ms, seq, names, value…
//! names = 0, count, string of the names' list  |  offset of an earlier row's count
//! ```

use crate::engine::base::memory::allocated;
use crate::engine::entry::fields::{Fields, List};
use crate::engine::entry::id::Id;
use crate::engine::wire::{Reader, put_number, put_string};

#[derive(Clone, Debug, Default)]
pub struct Rows {
    bytes: Vec<u8>,
    starts: Vec<u32>,
}

const WELL_FORMED: &str = "rows hold only what push wrote";

impl Rows {
    pub fn len(&self) -> usize {
        self.starts.len()
    }

    pub fn is_empty(&self) -> bool {
        self.starts.is_empty()
    }

    /// The size of the encoded rows.
    pub fn byte_len(&self) -> usize {
        self.bytes.len()
    }

    pub fn heap_size(&self) -> usize {
        self.bytes.capacity() + self.starts.capacity() * size_of::<u32>()
    }

    pub fn shrink_to_fit(&mut self) {
        self.bytes.shrink_to_fit();
        self.starts.shrink_to_fit();
    }

    /// Makes room for an entry as doubling would, but leaves no more than about `most_spare` bytes over.
    #[inline]
    pub fn make_room(&mut self, fields: Fields, most_spare: usize) {
        const MOST_HEADER_BYTES: usize = 32;
        let len = self.bytes.len();
        if len > most_spare {
            let needed = MOST_HEADER_BYTES + fields.names.as_bytes().len() + fields.values.as_bytes().len();
            if needed > self.bytes.capacity() - len {
                self.bytes.reserve_exact(allocated(len + needed + most_spare) - len);
            }
        }
    }

    /// Appends an entry, whose ID must be above those before it.
    pub fn push(&mut self, id: Id, fields: Fields) {
        let names = fields.names.as_bytes();
        let values = fields.values.as_bytes();
        let shared = self.len().checked_sub(1).map(|last| self.locate(last).0);
        let shared = shared.filter(|&at| self.names_at(at).0.as_bytes() == names);
        if self.is_empty() {
            // Many streams never get a second entry.
            self.bytes.reserve_exact(16 + names.len() + values.len());
            self.starts.reserve_exact(2);
            self.bytes.extend_from_slice(&id.ms.to_le_bytes());
        }
        self.starts.push(self.bytes.len() as u32);
        let ms = id.ms - self.first_ms();
        put_number(&mut self.bytes, ms);
        put_number(&mut self.bytes, id.seq);
        put_number(&mut self.bytes, shared.unwrap_or(0) as u64);
        if shared.is_none() {
            put_number(&mut self.bytes, fields.names.len() as u64);
            put_string(&mut self.bytes, names);
        }
        self.bytes.extend_from_slice(values);
    }

    #[inline]
    pub fn id(&self, index: usize) -> Id {
        self.id_at(self.starts[index]).0
    }

    /// The index of the first entry at or above `id`.
    pub fn lower_bound(&self, id: Id) -> usize {
        self.starts.partition_point(|&start| self.id_at(start).0 < id)
    }

    pub fn fields(&self, index: usize) -> Fields<'_> {
        let (names_at, inline_or_values_at) = self.locate(index);
        let (names, names_end) = self.names_at(names_at);
        let end = self.starts.get(index + 1).map_or(self.bytes.len(), |&next| next as usize);
        let values = &self.bytes[inline_or_values_at.max(names_end)..end];
        Fields { names, values: List::new(names.len(), values) }
    }

    fn first_ms(&self) -> u64 {
        u64::from_le_bytes(*self.bytes.first_chunk().expect(WELL_FORMED))
    }

    // Inlining this, the next two and the moves of a cursor saves about 50 instructions for each entry read.
    #[inline(always)]
    fn id_at(&self, start: u32) -> (Id, Reader<'_>) {
        let mut row = Reader::new(&self.bytes[start as usize..]);
        let ms = self.first_ms() + row.number().expect(WELL_FORMED);
        (Id::new(ms, row.number().expect(WELL_FORMED)), row)
    }

    /// Where a row's names are, and where its own header ends.
    #[inline(always)]
    fn locate(&self, index: usize) -> (usize, usize) {
        let mut row = self.id_at(self.starts[index]).1;
        let shared = row.number().expect(WELL_FORMED) as usize;
        let header_end = self.bytes.len() - row.rest().len();
        (if shared == 0 { header_end } else { shared }, header_end)
    }

    #[inline(always)]
    fn names_at(&self, at: usize) -> (List<'_>, usize) {
        let mut input = Reader::new(&self.bytes[at..]);
        let count = input.number().expect(WELL_FORMED) as usize;
        let names = List::new(count, input.string().expect(WELL_FORMED));
        (names, self.bytes.len() - input.rest().len())
    }
}
