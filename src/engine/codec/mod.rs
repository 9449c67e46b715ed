//! Compressed blocks of entries. `docs/block-format.md` specifies the bytes.
//!
//! ```text
//! block = layout, ids, (plain | columns)
//! ```

mod bits;
mod choose;
mod column;
mod columns;
mod decimal;
mod dictionary;
mod ids;
mod lookup;
mod memory;
mod numbers;
mod packed;
mod pages;
mod part;
mod pattern;
mod plain;
mod section;
mod share;
mod snug;
mod strings;
mod table;
mod tokens;
mod volume;

use std::borrow::Cow;
use std::cell::OnceCell;
use std::sync::Arc;

use self::choose::Encoder;
use self::columns::Columns;
use self::memory::MemoryLimit;
pub use self::memory::decoded_bytes;
pub use self::packed::Packed;
use self::part::Input;
use self::plain::Plain;
pub use self::section::release_thread_state;
pub use self::share::History;
use self::share::Sharer;
pub use self::volume::Volume;
use crate::engine::base::memory::size_class_below;
use crate::engine::entry::fields::Fields;
use crate::engine::entry::id::Id;
use crate::engine::entry::rows::Rows;
use crate::engine::wire::{Corrupt, Reader, ensure};

/// The most entries in a block.
pub const MAX_ENTRIES: usize = 1024;
/// The most bytes of rows that are stored as columns.
const MAX_COLUMN_BYTES: usize = 512 << 10;

/// Something decoded on first use.
type OnDemand<T> = OnceCell<Result<T, Corrupt>>;

/// The layouts of format 1 are these less two, and have a number after the IDs that means nothing now.
const PLAIN: u8 = 2;
const COLUMNS: u8 = 3;

/// Whether rows of this count and size make a whole block.
///
/// Larger blocks compress better and make reading one entry dearer, so small entries get about 500 to
/// a block and large ones 128 KiB. A block ends just short of one of the allocator's size classes, of
/// which there are four to each doubling, so that data that does not shrink still wastes little.
pub fn is_full(entries: usize, row_bytes: usize) -> bool {
    let average = (row_bytes / entries.max(1)).clamp(1, 128 << 10);
    let target = (560 * average).min((24 << 10) + 256 * average).min(128 << 10);
    entries >= MAX_ENTRIES || row_bytes + average > size_class_below(target)
}

/// Whether such a block should be packed with its stream's history. A few survivors must not keep a catalogue in memory.
pub fn is_worth_sharing(entries: usize, row_bytes: usize) -> bool {
    is_full(4 * entries, 4 * row_bytes)
}

/// Turns rows into blocks. Holds up to a megabyte for zstd, so drop it when idle.
#[derive(Default)]
pub struct Packer(Encoder);

impl Packer {
    pub fn new() -> Self {
        Self::default()
    }

    /// Packs between 1 and [`MAX_ENTRIES`] rows. Panics rather than return a block that differs from them.
    ///
    /// With its stream's `history`, the block may share values with the others.
    pub fn pack(&mut self, rows: &Rows, history: Option<&History>) -> Packed {
        let mut head = vec![COLUMNS];
        ids::write(&mut head, rows);
        let (count, bytes) = (rows.len(), rows.byte_len());
        if (count >= 4 || (count >= 2 && bytes >= columns::PAGED_BYTES)) && bytes <= MAX_COLUMN_BYTES {
            let _still_decoded = std::mem::take(&mut self.0.open_series);
            let mut sharer = Sharer::new(history);
            let mut block = head.clone();
            columns::write(&mut block, rows, &mut sharer, &mut self.0);
            if let Ok(packed) = verified(&block, sharer.finish(), rows) {
                return packed;
            }
        }
        head[0] = PLAIN;
        plain::write(&mut head, rows, &mut self.0.compressor);
        verified(&head, Box::default(), rows).expect("plain blocks hold any entries")
    }
}

/// The rows are the only copy of someone's data, so the block must be seen to hold the same.
fn verified(bytes: &[u8], volumes: Box<[Arc<Volume>]>, rows: &Rows) -> Result<Packed, Corrupt> {
    let (block, mut buffer) = (Unpacked::open(Arc::new(Packed::new(bytes, volumes)?))?, Vec::new());
    let is_same =
        |row| block.id(row) == rows.id(row) && block.fields(row, &mut buffer) == Ok(rows.fields(row));
    let is_whole = block.len() == rows.len() && (0..rows.len()).all(is_same);
    ensure(is_whole, "a compressed block differs from its entries")?;
    Ok(Arc::unwrap_or_clone(block.packed))
}

impl Drop for Packer {
    fn drop(&mut self) {
        release_thread_state();
    }
}

enum Body {
    Plain(Plain),
    Columns(Box<Columns>),
}

/// A block opened for reading. Only the IDs are decoded until more is asked for.
pub struct Unpacked {
    packed: Arc<Packed>,
    /// The bytes, if the block is in pieces.
    joined: Option<Vec<u8>>,
    has_columns: bool,
    ids: Vec<Id>,
    body_at: usize,
    decoded: OnDemand<Body>,
    _memory: MemoryLimit,
}

impl Unpacked {
    pub fn open(packed: Arc<Packed>) -> Result<Unpacked, Corrupt> {
        /// What an open block takes beside what it decodes.
        const BOOKKEEPING_BYTES: usize = 1024;
        let bytes = packed.bytes();
        let held = BOOKKEEPING_BYTES + if let Cow::Owned(joined) = &bytes { joined.len() } else { 0 };
        let memory = MemoryLimit::new(MAX_ENTRIES * size_of::<Id>() + held);
        memory.spend(1, held)?;
        let mut input = Input { bits: Reader::new(&bytes), text: Reader::new(&[]), memory: &memory };
        let layout = input.bits.byte()?;
        ensure(layout <= COLUMNS, "a block has an unknown layout")?;
        let ids = ids::read(&mut input)?;
        if layout < PLAIN {
            input.bits.number()?;
        }
        let body_at = bytes.len() - input.bits.rest().len();
        let joined = if let Cow::Owned(joined) = bytes { Some(joined) } else { None };
        Ok(Unpacked {
            packed,
            joined,
            has_columns: layout | PLAIN == COLUMNS,
            ids,
            body_at,
            decoded: OnceCell::new(),
            _memory: memory,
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
        match self.decoded()? {
            Body::Plain(plain) => Ok(plain.fields(index).size()),
            Body::Columns(columns) => columns.size(self.body(), index, buffer),
        }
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
        match self.decoded()? {
            Body::Plain(_) => Ok(()),
            Body::Columns(columns) => columns.check(self.body(), self.len()),
        }
    }

    /// Gives back the memory that is least likely to be needed again.
    pub fn shed(&self) {
        if let Some(Ok(Body::Columns(columns))) = self.decoded.get() {
            columns.shed();
        }
    }

    fn body(&self) -> &[u8] {
        &self.joined.as_deref().unwrap_or(self.packed.bytes.first_piece())[self.body_at..]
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
