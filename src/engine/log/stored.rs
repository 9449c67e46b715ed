//! A log's blocks as a snapshot holds them: compressed ones as they are, others entry by entry.

use std::borrow::Cow;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;

use super::Log;
use super::block::{Block, Data, Sealed, View};
use super::cache::EntryBuffer;
use super::tombstones::Tombstones;
use crate::engine::base::work;
use crate::engine::codec::{self, Packed, Unpacked, Volume};
use crate::engine::entry::fields::{Fields, List};
use crate::engine::entry::format::IdDeltas;
use crate::engine::entry::id::Id;
use crate::engine::wire::format::{Format, format_struct};
use crate::engine::wire::{Corrupt, Reader, ensure, put_number};

/// Whether a snapshot's compressed blocks must be decoded before they are believed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Trust {
    /// It came from a client, or over the network.
    None,
    /// It is the server's own file, and its checksums hold.
    Checksummed,
}

pub enum StoredPart<'a> {
    /// A snapshot numbers its volumes from 0, and has each before the first that refers to it.
    Volume {
        earlier: Option<u64>,
        bytes: &'a [u8],
    },
    Block {
        block: StoredBlock<'a>,
        volumes: Vec<u64>,
    },
    Rows(StoredRows<'a>),
}

format_struct! {
    pub struct StoredBlock<'a> {
        first: Id,
        last: Id,
        len: u16,
        row_bytes: u32,
        bytes: u64,
        dead: Vec<u64>,
        packed: &'a [u8],
    }
}

format_struct! {
    /// ```text
    /// entries = entry…
    /// entry   = ID delta, count of names or 0 for those of the entry before, name…, value…
    /// ```
    pub struct StoredRows<'a> {
        entries: Cow<'a, [u8]>,
    }
}

impl StoredRows<'_> {
    fn of(block: &Block) -> Self {
        let (view, mut buffer) = (block.view(), EntryBuffer::default());
        let mut out = Vec::with_capacity(block.row_bytes as usize);
        work::count(block.live.into(), block.row_bytes as usize);
        let (mut ids, mut names) = (IdDeltas::default(), Vec::new());
        for index in block.live_indexes() {
            let fields = view.fields(index, &mut buffer);
            ids.put(view.id(index), &mut out);
            if fields.names.as_bytes() == names {
                put_number(&mut out, 0);
            } else {
                fields.names.put(&mut out);
                fields.names.as_bytes().clone_into(&mut names);
            }
            out.extend_from_slice(fields.values.as_bytes());
        }
        StoredRows { entries: out.into() }
    }

    fn entries(&self) -> Result<Vec<(Id, Fields<'_>)>, Corrupt> {
        let mut input = Reader::new(&self.entries);
        let (mut ids, mut names, mut entries) = (IdDeltas::default(), List::default(), Vec::new());
        while !input.is_empty() {
            let id = ids.get(&mut input)?;
            match List::get(&mut input)? {
                own if own.len() > 0 => names = own,
                _ => ensure(!codec::is_full(1, names.as_bytes().len()), TOO_LARGE)?,
            }
            let fields = Fields { names, values: List::read(names.len(), &mut input)? };
            ensure(entries.len() < codec::MAX_ENTRIES, TOO_LARGE)?;
            ensure(fields.fits(), "an entry has no fields, or is too large")?;
            entries.push((id, fields));
        }
        Ok(entries)
    }
}

impl Log {
    pub fn store(&self, mut emit: impl FnMut(StoredPart)) {
        let mut numbers = HashMap::default();
        for block in self.blocks.iter() {
            work::count(1, 0);
            let Some(packed) = block.packed() else {
                emit(StoredPart::Rows(StoredRows::of(block)));
                continue;
            };
            let volumes =
                packed.volumes().iter().map(|last| store_volume(last, &mut numbers, &mut emit)).collect();
            let &Block { first, last, len, row_bytes, bytes, .. } = block;
            let (dead, packed) = (block.dead.words().to_vec(), &*packed.bytes());
            emit(StoredPart::Block {
                block: StoredBlock { first, last, len, row_bytes, bytes, dead, packed },
                volumes,
            });
        }
    }

    pub fn restore_volume(
        &mut self,
        earlier: Option<u64>,
        bytes: &[u8],
        trust: Trust,
    ) -> Result<(), Corrupt> {
        let volume = Volume::new(earlier.map(|number| self.restored_volume(number)).transpose()?, bytes)?;
        if trust == Trust::None {
            volume.check()?;
        }
        self.derived().sharing.get_or_insert_default().restored.push(Arc::new(volume));
        Ok(())
    }

    fn restored_volume(&self, number: u64) -> Result<Arc<Volume>, Corrupt> {
        let volume = || self.derived.as_ref()?.sharing.as_ref()?.restored.get(number as usize).cloned();
        volume().ok_or(Corrupt("shared values are missing"))
    }

    /// From here on only blocks keep volumes alive.
    pub fn finish_restoring(&mut self) {
        self.derived.take_if(|_| self.blocks.is_empty());
        if let Some(sharing) = self.derived.as_mut().and_then(|derived| derived.sharing.as_mut()) {
            sharing.restored = Vec::new();
        }
    }

    /// Appends stored entries, none of which may be above `ceiling`.
    pub fn restore_rows(&mut self, rows: &StoredRows, ceiling: Id) -> Result<(), Corrupt> {
        let entries = rows.entries()?;
        let ids =
            std::iter::once(self.last_id().unwrap_or(Id::MIN)).chain(entries.iter().map(|entry| entry.0));
        ensure(ids.is_sorted_by(|one, next| one < next && *next <= ceiling), OUT_OF_ORDER)?;
        entries.into_iter().for_each(|(id, fields)| self.push(id, fields));
        Ok(())
    }

    /// Appends a stored block, none of whose live entries may be above `ceiling`.
    pub fn restore_block(
        &mut self,
        stored: &StoredBlock,
        volumes: &[u64],
        ceiling: Id,
        trust: Trust,
    ) -> Result<(), Corrupt> {
        let &StoredBlock { first, last, len, row_bytes, bytes, .. } = stored;
        ensure(
            self.blocks.back().map_or(Id::MIN, |block| block.last) < first && first <= last,
            OUT_OF_ORDER,
        )?;
        let dead = Tombstones::from_words(&stored.dead);
        let live = dead.live_before(len.into()) as u16;
        ensure(
            live > 0 && usize::from(len) <= codec::MAX_ENTRIES,
            "a block has no live entries, or too many",
        )?;
        let volumes = volumes.iter().map(|&number| self.restored_volume(number)).collect::<Result<_, _>>()?;
        let packed = Arc::new(Packed::new(stored.packed, volumes)?);
        let data = Data::Sealed(Sealed::Packed(packed.clone()));
        let mut block = Block { data, first, last, len, live, row_bytes, bytes, dead };
        // The first block's size may have been saved too high, after a trim that did not measure.
        let needs_measuring = self.blocks.is_empty() && live < len;
        if trust == Trust::None || needs_measuring || last > ceiling {
            examine(&mut block, Unpacked::open(packed)?, ceiling)?;
        }
        ensure(self.bytes.checked_add(block.bytes).is_some(), TOO_LARGE)?;
        self.seal_tail();
        self.derived().add_sealed(&block);
        if block.is_sparse() {
            self.derived().rewrites.note(last);
        }
        self.push_block(block);
        Ok(())
    }
}

/// Emits those of a series' volumes that have no number yet, and returns the last one's.
fn store_volume(
    last: &Arc<Volume>,
    numbers: &mut HashMap<*const Volume, u64>,
    emit: &mut impl FnMut(StoredPart),
) -> u64 {
    numbers.get(&Arc::as_ptr(last)).copied().unwrap_or_else(|| {
        let earlier = last.earlier().map(|earlier| store_volume(earlier, numbers, emit));
        emit(StoredPart::Volume { earlier, bytes: &last.bytes() });
        let number = numbers.len() as u64;
        numbers.insert(Arc::as_ptr(last), number);
        number
    })
}

const OUT_OF_ORDER: &str = "entries are out of order";
const TOO_LARGE: &str = "a block is too large";
/// Far above what makes a block full, which only its last entry may do.
const MOST_BYTES_BEFORE_LAST: u32 = 16 << 20;
const ROW_HEADER_BYTES: u32 = 4;

/// Decodes the whole block, checks its description against it, and sets its sizes.
fn examine(block: &mut Block, columns: Unpacked, ceiling: Id) -> Result<(), Corrupt> {
    columns.check()?;
    let len = columns.len();
    let is_described =
        len == block.len.into() && columns.id(0) == block.first && columns.id(len - 1) == block.last;
    ensure(is_described, "a block differs from its description")?;
    ensure(block.dead.previous_live(len).is_some_and(|top| columns.id(top) <= ceiling), OUT_OF_ORDER)?;
    work::count(len, 0);
    let view = View::Columns(Rc::new(columns));
    let (mut buffer, mut names) = (EntryBuffer::default(), Vec::new());
    (block.bytes, block.row_bytes) = (0, 0);
    for index in 0..len {
        ensure(block.row_bytes <= MOST_BYTES_BEFORE_LAST, TOO_LARGE)?;
        let fields = view.fields(index, &mut buffer);
        ensure(fields.fits(), TOO_LARGE)?;
        block.row_bytes += ROW_HEADER_BYTES + fields.values.as_bytes().len() as u32;
        if fields.names.as_bytes() != names {
            fields.names.as_bytes().clone_into(&mut names);
            block.row_bytes += names.len() as u32;
        }
        block.bytes += if block.dead.is_dead(index) { 0 } else { fields.size() };
    }
    Ok(())
}
