//! A run of neighbouring entries, in one of three forms, and which of them are deleted.

use std::rc::Rc;
use std::sync::Arc;

use super::cache::{self, EntryBuffer};
use super::ranks::Totals;
use super::tombstones::Tombstones;
use crate::engine::base::work;
use crate::engine::codec::{Packed, Unpacked, Volume};
use crate::engine::entry::fields::Fields;
use crate::engine::entry::id::Id;
use crate::engine::entry::rows::Rows;

pub(super) const CHECKED: &str = "a compressed block is checked before it enters a log";

/// Entries that no longer change, and so can be shared with a copy of the stream or with the compressor.
#[derive(Clone, Debug)]
pub enum Sealed {
    Raw(Arc<Rows>),
    Packed(Arc<Packed>),
}

impl Sealed {
    pub fn is(&self, other: &Sealed) -> bool {
        match (self, other) {
            (Sealed::Raw(one), Sealed::Raw(other)) => Arc::ptr_eq(one, other),
            (Sealed::Packed(one), Sealed::Packed(other)) => Arc::ptr_eq(one, other),
            _ => false,
        }
    }

    /// Moves to new allocations, unless it is shared. Compressed bytes go through `relocate`, which may spare the copy.
    pub(super) fn relocate(&mut self, relocate: &mut dyn FnMut(Box<[u8]>) -> Box<[u8]>) {
        match self {
            Sealed::Raw(rows) if Arc::strong_count(rows) == 1 => *rows = Arc::new(Rows::clone(rows)),
            Sealed::Raw(_) => {}
            Sealed::Packed(shared) => {
                if let Some(packed) = Arc::get_mut(shared) {
                    *shared = Arc::new(std::mem::take(packed).relocated(relocate));
                }
            }
        }
    }
}

#[derive(Clone, Debug)]
pub enum Data {
    Tail(Rows),
    Sealed(Sealed),
}

#[derive(Clone, Debug)]
pub struct Block {
    pub data: Data,
    /// The lowest and highest IDs stored, deleted or not.
    pub first: Id,
    pub last: Id,
    pub len: u16,
    pub live: u16,
    /// The size of all stored entries as rows.
    pub row_bytes: u32,
    /// Names and values of the live entries. Too high in a log's first block while `Derived::overcounted`.
    pub bytes: u64,
    pub dead: Tombstones,
}

impl Block {
    pub fn new(first: Id) -> Block {
        let (data, dead) = (Data::Tail(Rows::default()), Tombstones::default());
        Block { data, first, last: first, len: 0, live: 0, row_bytes: 0, bytes: 0, dead }
    }

    pub fn push(&mut self, id: Id, fields: Fields, size: u64) {
        let Data::Tail(rows) = &mut self.data else { unreachable!("only a tail grows") };
        work::count(1, size as usize);
        rows.push(id, fields);
        self.row_bytes = rows.byte_len() as u32;
        self.last = id;
        self.len += 1;
        self.live += 1;
        self.bytes += size;
    }

    /// A tail holding the live entries of the given blocks, if they have any.
    pub fn gather<'a>(sources: impl IntoIterator<Item = (View<'a>, &'a Block)>) -> Option<Block> {
        let (mut gathered, mut buffer) = (None, EntryBuffer::default());
        for (view, source) in sources {
            for index in source.live_indexes() {
                let (id, fields) = (view.id(index), view.fields(index, &mut buffer));
                gathered.get_or_insert_with(|| Block::new(id)).push(id, fields, fields.size());
            }
        }
        gathered
    }

    pub fn seal(&mut self) {
        if let Data::Tail(rows) = &mut self.data {
            rows.shrink_to_fit();
            self.data = Data::Sealed(Sealed::Raw(Arc::new(std::mem::take(rows))));
        }
    }

    pub fn sealed(&self) -> Option<&Sealed> {
        match &self.data {
            Data::Sealed(sealed) => Some(sealed),
            Data::Tail(_) => None,
        }
    }

    pub fn packed(&self) -> Option<&Arc<Packed>> {
        match &self.data {
            Data::Sealed(Sealed::Packed(packed)) => Some(packed),
            _ => None,
        }
    }

    pub fn volumes(&self) -> &[Arc<Volume>] {
        self.packed().map_or(&[], |packed| packed.volumes())
    }

    #[inline]
    pub fn view(&self) -> View<'_> {
        self.view_with(cache::get)
    }

    pub fn view_with(&self, unpack: impl FnOnce(&Arc<Packed>) -> View<'static>) -> View<'_> {
        match &self.data {
            Data::Tail(rows) => View::Rows(rows),
            Data::Sealed(Sealed::Raw(rows)) => View::Rows(rows),
            Data::Sealed(Sealed::Packed(packed)) => unpack(packed),
        }
    }

    pub fn live_indexes(&self) -> impl Iterator<Item = usize> {
        self.dead.live(0..self.len.into())
    }

    pub fn totals(&self) -> Totals {
        Totals { blocks: 1, entries: self.live.into(), bytes: self.bytes }
    }

    /// Says whether the entry was live.
    pub fn kill(&mut self, index: usize) -> bool {
        let was_live = !self.dead.is_dead(index);
        self.dead.set(index, self.len.into());
        self.live -= u16::from(was_live);
        was_live
    }

    /// Deletes the `count` oldest live entries, of which there must be more.
    pub fn kill_oldest(&mut self, count: usize) {
        self.dead.set_before(self.dead.nth_live(count), self.len.into());
        self.live -= count as u16;
    }

    /// Whether enough is deleted, by count or by size, to pay for a rewrite.
    pub fn is_sparse(&self) -> bool {
        self.live <= self.len / 2 || self.live_row_bytes() <= self.row_bytes as usize / 2
    }

    /// An upper estimate of the live entries' size as rows.
    pub fn live_row_bytes(&self) -> usize {
        if self.live == self.len {
            return self.row_bytes as usize;
        }
        (self.bytes + 16 * u64::from(self.live)).min(self.row_bytes.into()) as usize
    }

    /// Memory taken by the entries, without what they share with other blocks.
    pub fn stored_bytes(&self) -> usize {
        const ARC_COUNTS: usize = 2 * size_of::<usize>();
        match &self.data {
            Data::Tail(rows) => rows.heap_size(),
            Data::Sealed(Sealed::Raw(rows)) => ARC_COUNTS + size_of::<Rows>() + rows.heap_size(),
            Data::Sealed(Sealed::Packed(packed)) => ARC_COUNTS + size_of::<Packed>() + packed.heap_size(),
        }
    }
}

/// A block's entries, ready to read by index.
#[derive(Clone)]
pub enum View<'a> {
    Rows(&'a Rows),
    ReadAhead(Rc<Rows>),
    Columns(Rc<Unpacked>),
}

/// The two ways in which a view holds its entries.
enum Form<'a> {
    Rows(&'a Rows),
    Columns(&'a Unpacked),
}

impl View<'_> {
    fn form(&self) -> Form<'_> {
        match self {
            View::Rows(rows) => Form::Rows(rows),
            View::ReadAhead(rows) => Form::Rows(rows),
            View::Columns(columns) => Form::Columns(columns),
        }
    }

    #[inline]
    pub fn id(&self, index: usize) -> Id {
        match self.form() {
            Form::Rows(rows) => rows.id(index),
            Form::Columns(columns) => columns.id(index),
        }
    }

    pub fn lower_bound(&self, id: Id) -> usize {
        match self.form() {
            Form::Rows(rows) => rows.lower_bound(id),
            Form::Columns(columns) => columns.lower_bound(id),
        }
    }

    pub fn fields<'a>(&'a self, index: usize, buffer: &'a mut EntryBuffer) -> Fields<'a> {
        match self.form() {
            Form::Rows(rows) => rows.fields(index),
            Form::Columns(columns) => columns.fields(index, buffer.bytes()).expect(CHECKED),
        }
    }

    pub fn size(&self, index: usize, buffer: &mut EntryBuffer) -> u64 {
        work::count(1, 0);
        match self.form() {
            Form::Rows(rows) => rows.fields(index).size(),
            Form::Columns(columns) => columns.size(index, buffer.bytes()).expect(CHECKED),
        }
    }

    /// Adds up the entries' names and values.
    pub fn measure(&self, indexes: impl Iterator<Item = usize>) -> u64 {
        let mut buffer = EntryBuffer::default();
        indexes.map(|index| self.size(index, &mut buffer)).sum()
    }

    /// Clears `keep` for each entry whose first value under `name` is missing or fails the test.
    pub fn retain(&self, name: &[u8], test: &mut dyn FnMut(&[u8]) -> bool, keep: &mut [bool]) {
        match self.form() {
            Form::Rows(rows) => {
                for (index, keep) in keep.iter_mut().enumerate() {
                    *keep = *keep && rows.fields(index).value(name).is_some_and(&mut *test);
                }
            }
            Form::Columns(columns) => columns.retain(name, test, keep).expect(CHECKED),
        }
    }
}
