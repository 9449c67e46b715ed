//! Compressed blocks of entries.

use std::sync::Arc;

use super::fields::{Fields, List};
use super::id::Id;
use super::rows::Rows;
use super::wire::{Corrupt, Reader, ensure, put_number};

/// The most entries in a block.
pub const MAX_ENTRIES: usize = 1024;

/// Whether rows of this count and size make a whole block.
pub fn is_full(entries: usize, row_bytes: usize) -> bool {
    entries >= MAX_ENTRIES || row_bytes >= 64 << 10
}

/// Frees what this thread keeps for decompression.
pub fn release_thread_state() {}

/// Turns rows into blocks.
#[derive(Default)]
pub struct Packer(Vec<u8>);

impl Packer {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn pack(&mut self, rows: &Rows) -> Packed {
        let out = &mut self.0;
        out.clear();
        for index in 0..rows.len() {
            let (id, Fields { names, values }) = (rows.id(index), rows.fields(index));
            for number in [id.ms, id.seq, names.len() as u64] {
                put_number(out, number);
            }
            out.extend_from_slice(names.as_bytes());
            out.extend_from_slice(values.as_bytes());
        }
        Packed(out.as_slice().into())
    }
}

/// A block's bytes.
#[derive(Clone, Debug)]
pub struct Packed(Box<[u8]>);

impl Packed {
    pub fn from_bytes(bytes: Box<[u8]>) -> Packed {
        Packed(bytes)
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn into_bytes(self) -> Box<[u8]> {
        self.0
    }
}

/// A block opened for reading.
pub struct Unpacked(Rows);

impl Unpacked {
    pub fn open(packed: Arc<Packed>) -> Result<Unpacked, Corrupt> {
        let (mut input, mut rows, mut last) = (Reader::new(&packed.0), Rows::default(), None);
        while !input.is_empty() || rows.is_empty() {
            let (id, count) = (Id::new(input.number()?, input.number()?), input.number()? as usize);
            ensure(last.replace(id) < Some(id) && count > 0 && rows.len() < MAX_ENTRIES, "a bad entry")?;
            let names = List::read(count, &mut input)?;
            rows.push(id, Fields { names, values: List::read(count, &mut input)? });
        }
        Ok(Unpacked(rows))
    }

    #[expect(clippy::len_without_is_empty, reason = "a block is never empty")]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn id(&self, index: usize) -> Id {
        self.0.id(index)
    }

    pub fn lower_bound(&self, id: Id) -> usize {
        self.0.lower_bound(id)
    }

    pub fn load(&self) -> Result<(), Corrupt> {
        Ok(())
    }

    pub fn fields<'a>(&'a self, index: usize, scratch: &'a mut Vec<u8>) -> Result<Fields<'a>, Corrupt> {
        *scratch = Vec::new();
        Ok(self.0.fields(index))
    }

    pub fn size(&self, index: usize, scratch: &mut Vec<u8>) -> Result<u64, Corrupt> {
        self.fields(index, scratch).map(Fields::size)
    }

    pub fn retain(
        &self,
        name: &[u8],
        test: &mut dyn FnMut(&[u8]) -> bool,
        keep: &mut [bool],
    ) -> Result<(), Corrupt> {
        for (index, keep) in keep.iter_mut().enumerate() {
            *keep = *keep && self.0.fields(index).value(name).is_some_and(&mut *test);
        }
        Ok(())
    }

    pub fn check(&self) -> Result<(), Corrupt> {
        self.load()
    }

    pub fn heap_size(&self) -> usize {
        self.0.heap_size()
    }
}
