//! Compressed blocks of entries. `docs/block-format.md` specifies the bytes.
//!
//! ```text
//! block = layout, ids, (plain | columns | numbers (sizes), columns)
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
mod unpacked;
mod volume;

use std::cell::OnceCell;
use std::sync::Arc;

use self::choose::Encoder;
pub use self::memory::decoded_bytes;
pub use self::packed::Packed;
pub use self::share::History;
use self::share::Sharer;
pub use self::unpacked::Unpacked;
pub use self::volume::{Volume, release_volumes};
use crate::engine::base::memory::size_class_below;
use crate::engine::entry::rows::Rows;
use crate::engine::wire::{Corrupt, ensure};

/// The most entries in a block.
pub const MAX_ENTRIES: usize = 1024;
/// The most bytes of rows that are stored as columns.
const MAX_COLUMN_BYTES: usize = 512 << 10;

/// Something decoded on first use.
type OnDemand<T> = OnceCell<Result<T, Corrupt>>;

/// The layouts of format 1 are these two less two, and have a number after the IDs that means nothing now.
const PLAIN: u8 = 2;
const COLUMNS: u8 = 3;
const SIZED_COLUMNS: u8 = 4;
/// If learning an entry's size would decode this much of it, the size is stored.
const SIZED_ENTRY_BYTES: usize = 200;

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

/// Frees what this thread keeps in order to decode the next block faster.
pub fn release_thread_state() {
    release_volumes();
    section::release_decompressor();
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
        let head = |layout| {
            let mut head = vec![layout];
            ids::write(&mut head, rows);
            head
        };
        let (count, bytes) = (rows.len(), rows.byte_len());
        if (count >= 4 || (count >= 2 && bytes >= columns::PAGED_BYTES)) && bytes <= MAX_COLUMN_BYTES {
            let mut sharer = Sharer::new(history);
            let mut body = Vec::new();
            let paged_bytes = columns::write(&mut body, rows, &mut sharer, &mut self.0);
            let is_sized = bytes - paged_bytes >= count * SIZED_ENTRY_BYTES;
            let mut block = head(if is_sized { SIZED_COLUMNS } else { COLUMNS });
            if is_sized {
                numbers::write(
                    &mut block,
                    &Vec::from_iter((0..count).map(|row| rows.fields(row).size())),
                    &[],
                );
            }
            block.extend(body);
            if let Ok(packed) = verified(&block, sharer.finish(), rows) {
                return packed;
            }
        }
        let mut block = head(PLAIN);
        plain::write(&mut block, rows, &mut self.0.compressor);
        verified(&block, Box::default(), rows).expect("plain blocks hold any entries")
    }
}

/// The rows are the only copy of someone's data, so the block must be seen to hold the same.
fn verified(bytes: &[u8], volumes: Box<[Arc<Volume>]>, rows: &Rows) -> Result<Packed, Corrupt> {
    let packed = Arc::new(Packed::new(bytes, volumes)?);
    ensure(Unpacked::open(packed.clone())?.holds(rows), "a compressed block differs from its entries")?;
    Ok(Arc::unwrap_or_clone(packed))
}

impl Drop for Packer {
    fn drop(&mut self) {
        release_thread_state();
    }
}
