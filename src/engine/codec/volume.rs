//! Values that several blocks share. A volume never changes, and lives as long as a block or a later volume needs it.
//!
//! ```text
//! volume = rows, fields, memory needed when decoded, part holding a column for each field
//! ```

use std::borrow::Cow;
use std::cell::{OnceCell, RefCell};
use std::collections::VecDeque;
use std::ptr;
use std::rc::{Rc, Weak};
use std::sync::Arc;

use foldhash::HashMap;

use super::column::Column;
use super::memory::MemoryLimit;
use super::numbers::NO_KEYS;
use super::part::Input;
use super::snug::SnugBytes;
use super::{MAX_ENTRIES, OnDemand};
use crate::engine::base::memory::allocated;
use crate::engine::wire::{Corrupt, Reader, ensure, put_number};

/// With [`MAX_ENTRIES`] rows in each, a row's number then fits 16 bits.
const MAX_SERIES_LEN: usize = 64;
pub const MAX_FIELDS: usize = 8;
/// The most memory that a whole series takes once decoded.
const MAX_SERIES_BYTES: usize = 2 << 20;
/// The most series that one block uses.
pub const MAX_SERIES: usize = 16;
/// How much of the volumes that it decoded last a thread keeps, for the next blocks that need them.
const MOST_KEPT_BYTES: usize = 4 << 20;
const BAD_REFERENCE: Corrupt = Corrupt("a block refers to shared values that it lacks");

/// Rows of values. It carries on the numbering of the `earlier` volume, and the two are then of one series.
#[derive(Debug)]
pub struct Volume {
    earlier: Option<Arc<Volume>>,
    /// These three cover the series up to the end of this volume.
    series_len: u8,
    series_rows: u32,
    series_memory: u32,
    fields: u8,
    bytes: SnugBytes,
}

struct Head<'a> {
    rows: usize,
    fields: usize,
    memory: usize,
    part: &'a [u8],
}

impl Head<'_> {
    fn read(bytes: &[u8]) -> Result<Head<'_>, Corrupt> {
        let mut input = Reader::new(bytes);
        let mut count = |most: usize| match input.number()? {
            count if (1..=most as u64).contains(&count) => Ok(count as usize),
            _ => Err(Corrupt("shared values pass a limit")),
        };
        let (rows, fields, memory) = (count(MAX_ENTRIES)?, count(MAX_FIELDS)?, count(MAX_SERIES_BYTES)?);
        Ok(Head { rows, fields, memory, part: input.rest() })
    }

    fn decode(&self) -> Result<(Vec<Column>, MemoryLimit), Corrupt> {
        let memory = MemoryLimit::new(self.memory);
        let columns = Input::part(self.part, &memory, &[], |input| {
            (0..self.fields).map(|_| Column::read(input, self.rows, NO_KEYS, 0)).collect()
        })?;
        Ok((columns, memory))
    }
}

impl Volume {
    /// Reads only the head. [`Volume::check`] tells whether the rest is sound.
    pub fn new(earlier: Option<Arc<Volume>>, bytes: &[u8]) -> Result<Volume, Corrupt> {
        let head = Head::read(bytes)?;
        let (len, rows, memory, fields) = earlier.as_ref().map_or((0, 0, 0, head.fields), |earlier| {
            (
                earlier.series_len(),
                earlier.series_rows(),
                earlier.series_memory as usize,
                earlier.fields.into(),
            )
        });
        ensure(fields == head.fields, "shared values differ in their fields")?;
        ensure(
            len < MAX_SERIES_LEN && memory + head.memory <= MAX_SERIES_BYTES,
            "shared values pass a limit",
        )?;
        Ok(Volume {
            earlier,
            series_len: len as u8 + 1,
            series_rows: (rows + head.rows) as u32,
            series_memory: (memory + head.memory) as u32,
            fields: fields as u8,
            bytes: SnugBytes::new(bytes),
        })
    }

    /// Puts a head on a part that holds the columns. Fails if the series has no room for it.
    pub(super) fn of_part(
        earlier: Option<Arc<Volume>>,
        (rows, fields): (usize, usize),
        part: &[u8],
    ) -> Result<Arc<Volume>, Corrupt> {
        let (_, memory) = Head { rows, fields, memory: MAX_SERIES_BYTES, part }.decode()?;
        let mut head = Vec::new();
        for number in [rows, fields, MAX_SERIES_BYTES - memory.left()] {
            put_number(&mut head, number as u64);
        }
        Volume::new(earlier, &[&head, part].concat()).map(Arc::new)
    }

    pub fn check(&self) -> Result<(), Corrupt> {
        Head::read(&self.bytes())?.decode().map(drop)
    }

    pub fn earlier(&self) -> Option<&Arc<Volume>> {
        self.earlier.as_ref()
    }

    /// This volume and those before it, from the last back.
    pub fn series(self: &Arc<Self>) -> impl Iterator<Item = &Arc<Volume>> {
        std::iter::successors(Some(self), |volume| volume.earlier())
    }

    pub fn bytes(&self) -> Cow<'_, [u8]> {
        self.bytes.get()
    }

    pub fn heap_size(&self) -> usize {
        allocated(2 * size_of::<usize>() + size_of::<Volume>()) + self.content_size()
    }

    pub(super) fn content_size(&self) -> usize {
        self.bytes.heap_size()
    }

    pub(super) fn series_len(&self) -> usize {
        self.series_len.into()
    }

    pub(super) fn series_rows(&self) -> usize {
        self.series_rows as usize
    }
}

thread_local! {
    /// Open blocks share one decoded copy of each volume.
    static DECODED: RefCell<HashMap<*const Volume, Weak<DecodedVolume>>> = RefCell::default();
    /// With the sum of their sizes.
    static KEPT: RefCell<(VecDeque<Rc<DecodedVolume>>, usize)> = RefCell::default();
}

/// Frees this thread's decoded volumes, but for those of open blocks.
pub fn release_volumes() {
    KEPT.take();
}

struct DecodedVolume {
    /// Keeps its address from coming to mean another.
    volume: Arc<Volume>,
    columns: Vec<Column>,
    memory: MemoryLimit,
}

impl DecodedVolume {
    fn of(volume: &Arc<Volume>) -> Result<Rc<DecodedVolume>, Corrupt> {
        let address = Arc::as_ptr(volume);
        if let Some(decoded) = DECODED.with_borrow(|all| all.get(&address)?.upgrade()) {
            return Ok(decoded);
        }
        let (columns, memory) = Head::read(&volume.bytes())?.decode()?;
        memory.hold(volume.heap_size());
        let decoded = Rc::new(DecodedVolume { volume: volume.clone(), columns, memory });
        KEPT.with_borrow_mut(|(kept, bytes)| {
            kept.push_back(decoded.clone());
            *bytes += decoded.memory.held();
            while *bytes > MOST_KEPT_BYTES {
                *bytes -= kept.pop_front().expect("the bytes are of volumes").memory.held();
            }
        });
        DECODED.with_borrow_mut(|all| all.insert(address, Rc::downgrade(&decoded)));
        Ok(decoded)
    }
}

impl Drop for DecodedVolume {
    fn drop(&mut self) {
        // The list may have gone first, as the thread ends.
        _ = DECODED.try_with(|all| {
            let all = &mut *all.borrow_mut();
            all.remove(&ptr::from_ref(&*self.volume));
            if all.len() <= all.capacity() / 8 {
                all.shrink_to_fit();
            }
        });
    }
}

/// A series opened for reading. Each volume is decoded when one of its rows is first needed.
pub struct Series {
    last: Arc<Volume>,
    volumes: OnceCell<Vec<OpenVolume>>,
}

struct OpenVolume {
    first_row: usize,
    volume: Arc<Volume>,
    decoded: OnDemand<Rc<DecodedVolume>>,
}

impl Series {
    pub fn open(last: &Arc<Volume>) -> Series {
        Series { last: last.clone(), volumes: OnceCell::new() }
    }

    /// The one that a block calls by this number.
    pub fn pick(all: &[Series], number: u64) -> Result<&Series, Corrupt> {
        all.get(number as usize).ok_or(BAD_REFERENCE)
    }

    pub fn last(&self) -> &Arc<Volume> {
        &self.last
    }

    /// The column that holds one of a row's values, and the value's index in it.
    pub fn locate(&self, row: usize, field: usize) -> Result<(&Column, usize), Corrupt> {
        ensure(row < self.last.series_rows(), BAD_REFERENCE.0)?;
        let volumes = self.volumes.get_or_init(|| {
            let open = |volume: &Arc<Volume>| OpenVolume {
                first_row: volume.earlier().map_or(0, |earlier| earlier.series_rows()),
                volume: volume.clone(),
                decoded: OnceCell::new(),
            };
            self.last.series().map(open).collect()
        });
        let open = &volumes[volumes.partition_point(|open| open.first_row > row)];
        let decoded = open.decoded.get_or_init(|| DecodedVolume::of(&open.volume));
        let column = decoded.as_ref().map_err(|&fault| fault)?.columns.get(field).ok_or(BAD_REFERENCE)?;
        Ok((column, row - open.first_row))
    }

    /// The first value, as text for zstd to copy from. It starts with a zero, so zstd never takes it for tables of its own.
    pub fn primer(&self) -> Result<&[u8], Corrupt> {
        match self.locate(0, 0)? {
            (Column::Strings(values), _) if values.get(0).starts_with(&[0]) => Ok(values.get(0)),
            _ => Err(BAD_REFERENCE),
        }
    }
}
