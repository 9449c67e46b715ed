//! Compressed blocks of entries. `docs/block-format.md` specifies the bytes.
//!
//! ```text
//! block = layout, ids, memory needed when decoded, (plain | columns)
//! ```

mod bits;
mod choose;
mod column;
mod columns;
mod decimal;
mod dictionary;
mod ids;
mod numbers;
mod part;
mod pattern;
mod plain;
mod section;
mod strings;
mod table;
mod tokens;

use std::cell::OnceCell;
use std::sync::Arc;

use self::choose::Encoder;
use self::columns::Columns;
use self::part::{Input, MemoryLimit};
use self::plain::Plain;
pub use self::section::release_thread_state;
use crate::engine::entry::fields::Fields;
use crate::engine::entry::id::Id;
use crate::engine::entry::rows::Rows;
use crate::engine::wire::{Corrupt, Reader, ensure, put_number};

/// The most entries in a block.
pub const MAX_ENTRIES: usize = 1024;
/// The most bytes of rows that are stored as columns.
const MAX_COLUMN_BYTES: usize = 512 << 10;

/// Something decoded on first use.
type OnDemand<T> = OnceCell<Result<T, Corrupt>>;

const PLAIN: u8 = 0;
const COLUMNS: u8 = 1;

/// Whether rows of this count and size make a whole block.
///
/// Larger blocks compress better and make reading one entry dearer, so small entries get about 500 to
/// a block and large ones 128 KiB. A block ends just short of one of the allocator's size classes, of
/// which there are four to each doubling, so that data that does not shrink still wastes little.
pub fn is_full(entries: usize, row_bytes: usize) -> bool {
    let average = (row_bytes / entries.max(1)).clamp(1, 128 << 10);
    let target = (560 * average).min((24 << 10) + 256 * average).min(128 << 10);
    let class_step = 1 << (target.ilog2() - 2);
    entries >= MAX_ENTRIES || row_bytes + average > target - target % class_step
}

/// Turns rows into blocks. Holds up to a megabyte for zstd, so drop it when idle.
#[derive(Default)]
pub struct Packer(Encoder);

impl Packer {
    pub fn new() -> Self {
        Self::default()
    }

    /// Packs between 1 and [`MAX_ENTRIES`] rows. Panics rather than return a block that differs from them.
    pub fn pack(&mut self, rows: &Rows) -> Packed {
        let mut body = Vec::new();
        if rows.len() >= 4 && rows.byte_len() <= MAX_COLUMN_BYTES {
            columns::write(&mut body, rows, &mut self.0);
            if let Ok(packed) = verified_block(COLUMNS, &body, rows) {
                return packed;
            }
            body.clear();
        }
        plain::write(&mut body, rows, &mut self.0.compressor);
        verified_block(PLAIN, &body, rows).expect("plain blocks hold any entries")
    }
}

/// Puts a head on a body. The rows are the only copy of someone's data, so the block must be seen to hold the same.
fn verified_block(layout: u8, body: &[u8], rows: &Rows) -> Result<Packed, Corrupt> {
    // The head states the memory that decoding takes, so the body is decoded first.
    let decoded = Body::read(layout, body, rows.len())?;
    decoded.load(body)?;
    let mut head = vec![layout];
    ids::write(&mut head, rows);
    put_number(&mut head, decoded.heap_size() as u64);
    let mut block = Unpacked::open(Arc::new(Packed([&head, body].concat().into())))?;
    block.decoded = OnceCell::from(Ok(decoded));
    let mut buffer = Vec::new();
    let is_same =
        |row| block.id(row) == rows.id(row) && block.fields(row, &mut buffer) == Ok(rows.fields(row));
    let is_whole = block.body() == body && block.len() == rows.len() && (0..rows.len()).all(is_same);
    ensure(is_whole, "a compressed block differs from its entries")?;
    Ok(Arc::unwrap_or_clone(block.packed))
}

impl Drop for Packer {
    fn drop(&mut self) {
        release_thread_state();
    }
}

/// A block's bytes.
#[derive(Clone, Debug)]
pub struct Packed(Box<[u8]>);

impl Packed {
    /// Takes any bytes. [`Unpacked::check`] tells whether they are a block.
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

enum Body {
    Plain(Plain),
    Columns(Box<Columns>),
}

impl Body {
    fn read(layout: u8, bytes: &[u8], count: usize) -> Result<Body, Corrupt> {
        match layout {
            PLAIN => Plain::read(bytes, count).map(Body::Plain),
            _ => Columns::read(bytes, count).map(Box::new).map(Body::Columns),
        }
    }

    fn load(&self, bytes: &[u8]) -> Result<(), Corrupt> {
        match self {
            Body::Plain(_) => Ok(()),
            Body::Columns(columns) => columns.load(bytes),
        }
    }

    fn heap_size(&self) -> usize {
        match self {
            Body::Plain(plain) => plain.heap_size(),
            Body::Columns(columns) => columns.heap_size(),
        }
    }
}

/// A block opened for reading. Only the IDs are decoded until more is asked for.
pub struct Unpacked {
    packed: Arc<Packed>,
    ids: Vec<Id>,
    body_at: usize,
    claimed_size: usize,
    decoded: OnDemand<Body>,
}

impl Unpacked {
    pub fn open(packed: Arc<Packed>) -> Result<Unpacked, Corrupt> {
        let memory = MemoryLimit::new(MAX_ENTRIES * size_of::<Id>());
        let mut input = Input { bits: Reader::new(&packed.0), text: Reader::new(&[]), memory: &memory };
        let layout = input.bits.byte()?;
        ensure(layout <= COLUMNS, "a block has an unknown layout")?;
        let ids = ids::read(&mut input)?;
        let claimed_size =
            input.count(if layout == PLAIN { plain::MAX_BYTES } else { columns::MAX_BYTES })?;
        let body_at = packed.0.len() - input.bits.rest().len();
        Ok(Unpacked { packed, ids, body_at, claimed_size, decoded: OnceCell::new() })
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

    /// Decodes now what reading the fields would.
    pub fn load(&self) -> Result<(), Corrupt> {
        self.decoded()?.load(self.body())
    }

    /// An entry's fields, formatted into `buffer` if they have to be.
    pub fn fields<'a>(&'a self, index: usize, buffer: &'a mut Vec<u8>) -> Result<Fields<'a>, Corrupt> {
        match self.decoded()? {
            Body::Plain(plain) => Ok(plain.fields(index)),
            Body::Columns(columns) => columns.fields(self.body(), index, buffer),
        }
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
        self.load()?;
        match self.decoded()? {
            Body::Plain(_) => Ok(()),
            Body::Columns(columns) => columns.check(self.body(), self.len()),
        }
    }

    /// At least the memory held once loaded, not counting the packed bytes.
    pub fn heap_size(&self) -> usize {
        let held = self.decoded.get().and_then(|body| body.as_ref().ok()).map_or(0, Body::heap_size);
        self.ids.len() * size_of::<Id>() + held.max(self.claimed_size)
    }

    fn body(&self) -> &[u8] {
        &self.packed.0[self.body_at..]
    }

    fn decoded(&self) -> Result<&Body, Corrupt> {
        let decode = || Body::read(self.packed.0[0], self.body(), self.len());
        self.decoded.get_or_init(decode).as_ref().map_err(|&fault| fault)
    }
}
