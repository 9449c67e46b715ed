//! Up to 128 pending records in ID order, each column as a distance from the page's base in as few bytes as
//! the page needs. A column that is the same throughout takes none.
//!
//! ```text
//! cells  = record…, 8 bytes of padding (so that every cell can be read as one word)
//! record = ms, seq, owner and waiting flag, delivery time, deliveries, due, lane    (0 to 8 bytes each)
//! ```

use std::cell::Cell;

use super::record::{COLUMNS, MS, Queue, Record, SEQ, STATE, Slot};
use crate::engine::id::Id;
use crate::engine::memory::allocated;

pub const CAPACITY: usize = 128;
const PADDING: usize = 8;
const MASKS: [u64; 9] =
    [0, 0xff, 0xffff, 0xff_ffff, 0xffff_ffff, (1 << 40) - 1, (1 << 48) - 1, (1 << 56) - 1, u64::MAX];

#[derive(Clone, Debug)]
pub struct Page {
    /// A removed record keeps its place until the page is packed again.
    live: u128,
    bases: [u64; COLUMNS],
    widths: [u8; COLUMNS],
    stride: u8,
    len: u8,
    cells: Vec<u8>,
    /// For each queue, a key that no record here is below.
    pub floors: [Cell<u64>; Queue::ALL.len()],
}

impl Page {
    /// Packs 1 to [`CAPACITY`] records, given in ID order.
    pub fn of(records: &[Record]) -> Page {
        let (mut lows, mut highs) = ([u64::MAX; COLUMNS], [0; COLUMNS]);
        let mut floors = [Queue::ABSENT; Queue::ALL.len()];
        for record in records {
            for (column, value) in record.to_columns().into_iter().enumerate() {
                (lows[column], highs[column]) = (lows[column].min(value), highs[column].max(value));
            }
            floors = Queue::ALL.map(|queue| floors[queue as usize].min(record.key(queue)));
        }
        let widths: [u8; COLUMNS] =
            std::array::from_fn(|at| (u64::BITS - (highs[at] - lows[at]).leading_zeros()).div_ceil(8) as u8);
        // Values mostly rise, but some room below spares a repack for each one that falls.
        let bases = std::array::from_fn(|at| {
            let mask = MASKS[usize::from(widths[at])];
            if highs[at] <= mask { 0 } else { lows[at].saturating_sub((mask - (highs[at] - lows[at])) / 4) }
        });
        let stride: u8 = widths.iter().sum();
        let cells = vec![0; records.len() * usize::from(stride) + PADDING];
        let live = u128::MAX >> (CAPACITY - records.len());
        let mut page = Page {
            live,
            bases,
            widths,
            stride,
            len: records.len() as u8,
            cells,
            floors: floors.map(Cell::new),
        };
        records.iter().enumerate().for_each(|(place, record)| page.write(place, record.to_columns()));
        page
    }

    pub fn count(&self) -> usize {
        self.live.count_ones() as usize
    }

    /// Places taken, by removed records too.
    pub fn places(&self) -> usize {
        self.len.into()
    }

    pub fn heap_size(&self) -> usize {
        allocated(size_of::<Page>()) + allocated(self.cells.capacity())
    }

    #[inline]
    pub fn is_live(&self, place: usize) -> bool {
        self.live >> place & 1 == 1
    }

    /// The places of live records from `from` on.
    #[inline]
    pub fn live_from(&self, from: usize) -> impl Iterator<Item = usize> + use<> {
        let mut live = self.live & u128::MAX.checked_shl(from as u32).unwrap_or(0);
        std::iter::from_fn(move || {
            let place = (live != 0).then(|| live.trailing_zeros() as usize)?;
            live &= live - 1;
            Some(place)
        })
    }

    pub fn last_live(&self) -> usize {
        self.live.ilog2() as usize
    }

    pub fn records(&self) -> impl Iterator<Item = Record> {
        self.live_from(0).map(|place| self.record(place))
    }

    #[inline]
    pub fn id(&self, place: usize) -> Id {
        let at = place * usize::from(self.stride);
        Id::new(self.cell(at, MS), self.cell(at + usize::from(self.widths[MS]), SEQ))
    }

    /// A record's owner and whether it is waiting.
    #[inline]
    pub fn state(&self, place: usize) -> (Option<Slot>, bool) {
        let at = place * usize::from(self.stride) + usize::from(self.widths[MS] + self.widths[SEQ]);
        Record::split_state(self.cell(at, STATE))
    }

    /// The state that all records share, if the layout shows that they do.
    pub fn common_state(&self) -> Option<(Option<Slot>, bool)> {
        (self.widths[STATE] == 0).then(|| self.state(0))
    }

    #[inline]
    pub fn record(&self, place: usize) -> Record {
        let mut at = place * usize::from(self.stride);
        Record::from_columns(std::array::from_fn(|column| {
            let value = self.cell(at, column);
            at += usize::from(self.widths[column]);
            value
        }))
    }

    /// The first place, live or not, whose ID is at or above `id`.
    #[inline]
    pub fn lower_bound(&self, id: Id) -> usize {
        let (mut low, mut high) = (0, self.places());
        while low < high {
            let middle = (low + high) / 2;
            if self.id(middle) < id { low = middle + 1 } else { high = middle }
        }
        low
    }

    #[inline]
    pub fn remove(&mut self, place: usize) {
        self.live &= !(1 << place);
    }

    /// Writes a record over the one with its ID, or after the last. Fails if the layout has no room for a value.
    #[inline]
    pub fn try_put(&mut self, place: usize, record: &Record) -> bool {
        let columns = record.to_columns();
        let fits = |column: usize| {
            columns[column].wrapping_sub(self.bases[column]) <= MASKS[usize::from(self.widths[column])]
        };
        if place >= CAPACITY || !(0..COLUMNS).fold(true, |all, column| all & fits(column)) {
            return false;
        }
        if place == self.places() {
            self.len += 1;
            self.cells.resize(self.cells.len() + usize::from(self.stride), 0);
            if self.places() == CAPACITY {
                self.cells.shrink_to_fit();
            }
        }
        self.write(place, columns);
        self.live |= 1 << place;
        true
    }

    #[inline]
    fn cell(&self, at: usize, column: usize) -> u64 {
        let word = u64::from_le_bytes(*self.cells[at..].first_chunk().expect("cells are padded"));
        self.bases[column].wrapping_add(word & MASKS[usize::from(self.widths[column])])
    }

    #[inline]
    fn write(&mut self, place: usize, columns: [u64; COLUMNS]) {
        let mut at = place * usize::from(self.stride);
        for (column, value) in columns.into_iter().enumerate() {
            let distance = value.wrapping_sub(self.bases[column]);
            for byte in 0..self.widths[column] {
                self.cells[at] = (distance >> (8 * byte)) as u8;
                at += 1;
            }
        }
    }
}
