//! A block opened for reading. Only the IDs are decoded until more is asked for.

use std::cell::{Cell, OnceCell};
use std::ops::Range;
use std::sync::Arc;

use super::columns::Columns;
use super::memory::MemoryLimit;
use super::pages::Pages;
use super::part::Input;
use super::plain::Plain;
use super::{MAX_ENTRIES, OnDemand, PLAIN, Packed, SIZED_COLUMNS, ids, numbers};
use crate::engine::entry::fields::Fields;
use crate::engine::entry::id::Id;
use crate::engine::entry::rows::Rows;
use crate::engine::wire::{Corrupt, Reader, ensure};

/// Columns that take less than this are not worth giving up for an excerpt.
const LEAST_EXCERPTED_BYTES: usize = 24 << 10;
/// A reader who goes through a block by excerpts decodes it this many times.
const EXCERPTS_PER_BLOCK: usize = 6;

/// Some consecutive entries, spelt out.
#[derive(Default)]
struct Excerpt {
    first: usize,
    rows: Rows,
}

impl Excerpt {
    fn get(&self, index: usize) -> Option<Fields<'_>> {
        let row = index.wrapping_sub(self.first);
        (row < self.rows.len()).then(|| self.rows.fields(row))
    }
}

enum Body {
    Plain(Plain),
    Columns(Box<Columns>),
}

pub struct Unpacked {
    /// In one piece. It counts as held, since its stream may let go of it first.
    packed: Arc<Packed>,
    has_columns: bool,
    ids: Vec<Id>,
    /// Empty unless they are stored.
    sizes: Vec<u64>,
    body_at: usize,
    decoded: OnDemand<Body>,
    excerpt: Excerpt,
    entries_read: Cell<Option<(usize, usize)>>,
    memory: MemoryLimit,
}

impl Unpacked {
    pub fn open(packed: Arc<Packed>) -> Result<Unpacked, Corrupt> {
        /// What an open block takes beside what it decodes.
        const BOOKKEEPING_BYTES: usize = 1024;
        let (packed, memory) = (packed.joined(), MemoryLimit::new(MAX_ENTRIES * size_of::<(Id, u64)>()));
        let bytes = packed.bytes.first_piece();
        memory.hold(BOOKKEEPING_BYTES + bytes.len());
        let mut input = Input { bits: Reader::new(bytes), text: Reader::new(&[]), memory: &memory };
        let layout = input.bits.byte()?;
        ensure(layout <= SIZED_COLUMNS, "a block has an unknown layout")?;
        let ids = ids::read(&mut input)?;
        if layout < PLAIN {
            input.bits.number()?;
        }
        let sizes = match layout {
            SIZED_COLUMNS => numbers::read(&mut input, ids.len(), numbers::NO_KEYS)?,
            _ => Vec::new(),
        };
        let body_at = bytes.len() - input.bits.rest().len();
        Ok(Unpacked {
            packed,
            has_columns: !matches!(layout, 0 | PLAIN),
            ids,
            sizes,
            body_at,
            decoded: OnceCell::new(),
            excerpt: Excerpt::default(),
            entries_read: Cell::new(None),
            memory,
        })
    }

    #[expect(clippy::len_without_is_empty, reason = "a block is never empty")]
    pub fn len(&self) -> usize {
        self.ids.len()
    }

    pub fn id(&self, index: usize) -> Id {
        self.ids[index]
    }

    /// The index of the first entry at or above `id`.
    pub fn lower_bound(&self, id: Id) -> usize {
        self.ids.partition_point(|&other| other < id)
    }

    /// Bytes of an entry's names and values.
    pub fn size(&self, index: usize, buffer: &mut Vec<u8>) -> Result<u64, Corrupt> {
        if let Some(size) = self.sizes.get(index).copied().or_else(|| Some(self.excerpt.get(index)?.size())) {
            return Ok(size);
        }
        match self.decoded()? {
            Body::Plain(plain) => Ok(plain.fields(index).size()),
            Body::Columns(columns) => columns.size(self.body(), index, buffer),
        }
    }

    /// An entry's fields, formatted into `buffer` if they have to be.
    pub fn fields<'a>(&'a self, index: usize, buffer: &'a mut Vec<u8>) -> Result<Fields<'a>, Corrupt> {
        self.entries_read.update(|read| Some((read.map_or(index, |read| read.0), index)));
        if let Some(fields) = self.excerpt.get(index) {
            return Ok(fields);
        }
        match self.decoded()? {
            Body::Plain(plain) => Ok(plain.fields(index)),
            Body::Columns(columns) => columns.fields(self.body(), index, buffer),
        }
    }

    /// These entries, spelt out.
    pub fn rows(&self, indexes: Range<usize>) -> Result<Rows, Corrupt> {
        let (mut rows, mut buffer) = (Rows::default(), Vec::new());
        for index in indexes {
            rows.push(self.id(index), self.fields(index, &mut buffer)?);
        }
        Ok(rows)
    }

    /// Clears the flag of each entry whose first value under `name` is missing or fails `test`.
    pub fn retain(
        &self,
        name: &[u8],
        test: &mut dyn FnMut(&[u8]) -> bool,
        keep: &mut [bool],
    ) -> Result<(), Corrupt> {
        match self.decoded()? {
            Body::Columns(columns) => return columns.retain(self.body(), name, test, keep),
            Body::Plain(plain) => keep.iter_mut().enumerate().for_each(|(index, keep)| {
                *keep = *keep && plain.fields(index).value(name).is_some_and(&mut *test);
            }),
        }
        Ok(())
    }

    /// Checks the whole block. After `Ok` no other method fails, and every entry has a field.
    pub fn check(&self) -> Result<(), Corrupt> {
        match self.decoded()? {
            Body::Plain(_) => Ok(()),
            Body::Columns(columns) => columns.check(self.body(), self.len(), &self.sizes),
        }
    }

    pub(super) fn holds(&self, rows: &Rows) -> bool {
        let mut buffer = Vec::new();
        let is_same = |row| {
            self.id(row) == rows.id(row)
                && self.fields(row, &mut buffer) == Ok(rows.fields(row))
                && self.sizes.get(row).is_none_or(|&size| size == rows.fields(row).size())
        };
        self.len() == rows.len() && (0..rows.len()).all(is_same)
    }

    /// The indexes of the first and the latest entry whose fields were asked for.
    pub fn entries_read(&self) -> Option<(usize, usize)> {
        self.entries_read.get()
    }

    /// The same block with its columns given up, but for the entries that come after `index` or before it. None if that
    /// would save little.
    pub fn narrowed(&self, index: usize, is_backward: bool) -> Option<Unpacked> {
        let Some(Ok(Body::Columns(columns))) = self.decoded.get() else { return None };
        if columns.held_bytes() < LEAST_EXCERPTED_BYTES || columns.open_pages().next().is_some() {
            return None;
        }
        let count = self.len().div_ceil(EXCERPTS_PER_BLOCK);
        let range = match is_backward {
            true => index.saturating_sub(count)..index,
            false => index + 1..self.len().min(index + 1 + count),
        };
        let mut excerpt = Excerpt { first: range.start, rows: self.rows(range).ok()? };
        excerpt.rows.shrink_to_fit();
        let narrowed = Unpacked { excerpt, ..Unpacked::open(self.packed.clone()).ok()? };
        narrowed.memory.hold(narrowed.excerpt.rows.heap_size());
        Some(narrowed)
    }

    pub fn is_narrowed(&self) -> bool {
        !self.excerpt.rows.is_empty()
    }

    /// Drops the pages that no reader seems to be in.
    pub fn shed(&self) {
        if let Some(Ok(Body::Columns(columns))) = self.decoded.get() {
            columns.open_pages().for_each(Pages::shed);
        }
    }

    fn body(&self) -> &[u8] {
        &self.packed.bytes.first_piece()[self.body_at..]
    }

    fn decoded(&self) -> Result<&Body, Corrupt> {
        let decode = || match self.has_columns {
            false => Plain::read(self.body(), self.len()).map(Body::Plain),
            true => {
                Columns::read(self.body(), self.len(), self.packed.volumes()).map(Box::new).map(Body::Columns)
            }
        };
        self.decoded.get_or_init(decode).as_ref().map_err(|&fault| fault)
    }
}
