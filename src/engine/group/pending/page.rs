//! Up to 128 pending records in ID order, each column as a distance from the page's base in as few bytes as
//! the page needs. A column that is the same throughout takes none.
//!
//! ```text
//! cells  = record…, 8 bytes of padding (so that every cell can be read as one word)
//! record = ms, seq, owner and waiting flag, delivery time, deliveries, due, lane    (0 to 8 bytes each)
//! ```

use std::cell::Cell;

use super::record::{COLUMNS, LANE, MS, Queue, Record, SEQ, STATE, Slot};
use crate::engine::base::memory::allocated;
use crate::engine::base::work;
use crate::engine::entry::id::Id;

pub const CAPACITY: usize = 128;
const PADDING: usize = 8;
const MASKS: [u64; 9] =
    [0, 0xff, 0xffff, 0xff_ffff, 0xffff_ffff, (1 << 40) - 1, (1 << 48) - 1, (1 << 56) - 1, u64::MAX];

#[derive(Clone, Debug)]
pub struct Page {
    /// A removed record keeps its place until the page is packed again.
    live: u128,
    count: u8,
    bases: [u64; COLUMNS],
    widths: [u8; COLUMNS],
    stride: u8,
    len: u8,
    cells: Vec<u8>,
    /// For each queue, a key that no record here is below, but for those that a search has refused.
    pub floors: [Cell<u64>; Queue::ALL.len()],
    pub has_refused: Cell<bool>,
}

impl Page {
    /// Packs 1 to [`CAPACITY`] records, given in ID order.
    pub fn of(records: &[Record]) -> Page {
        work::count(records.len(), 0);
        let (mut lows, mut highs) = ([u64::MAX; COLUMNS], [0; COLUMNS]);
        let mut floors = [Queue::ABSENT; Queue::ALL.len()];
        for record in records {
            for (column, value) in record.to_columns().into_iter().enumerate() {
                (lows[column], highs[column]) = (lows[column].min(value), highs[column].max(value));
            }
            floors = Queue::ALL.map(|queue| floors[queue as usize].min(record.key(queue)));
        }
        let mut widths: [u8; COLUMNS] =
            std::array::from_fn(|at| (u64::BITS - (highs[at] - lows[at]).leading_zeros()).div_ceil(8) as u8);
        // A page that is still filling would soon have to be packed again for want of room for its IDs.
        (widths[MS], widths[SEQ]) =
            (widths[MS].max(1), widths[SEQ].max(if highs[SEQ] >= 128 { 2 } else { 1 }));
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
            count: records.len() as u8,
            bases,
            widths,
            stride,
            len: records.len() as u8,
            cells,
            floors: floors.map(Cell::new),
            has_refused: Cell::new(false),
        };
        records.iter().enumerate().for_each(|(place, record)| page.write_last(place, record.to_columns()));
        page
    }

    pub fn count(&self) -> usize {
        self.count.into()
    }

    /// Places taken, by removed records too.
    pub fn places(&self) -> usize {
        self.len.into()
    }

    pub fn heap_size(&self) -> usize {
        allocated(size_of::<Page>()) + allocated(self.cells.capacity())
    }

    pub fn is_live(&self, place: usize) -> bool {
        self.live >> place & 1 == 1
    }

    /// The places of live records from `from` on.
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

    pub fn record(&self, place: usize) -> Record {
        let (mut at, mut columns) = (place * usize::from(self.stride), [0; COLUMNS]);
        for (column, value) in columns.iter_mut().enumerate() {
            *value = self.cell(at, column);
            at += usize::from(self.widths[column]);
        }
        Record::from_columns(columns)
    }

    /// Whether any record may have a lane.
    pub fn may_have_lanes(&self) -> bool {
        self.widths[LANE] > 0 || self.bases[LANE] > 0
    }

    /// How many of the IDs are those of the live records from `place` on, all in the state of the first.
    #[inline]
    pub fn run_of(&self, place: usize, ids: &[Id]) -> usize {
        let live = &ids[..ids.len().min((self.live >> place).trailing_ones() as usize)];
        let state = self.common_state().is_none().then(|| self.state(place));
        (place..)
            .zip(live)
            .take_while(|&(place, &id)| {
                self.id(place) == id && state.is_none_or(|state| self.state(place) == state)
            })
            .count()
    }

    /// The first place, live or not, whose ID is at or above `id`.
    pub fn lower_bound(&self, id: Id) -> usize {
        let (mut low, mut high) = (0, self.places());
        while low < high {
            let middle = (low + high) / 2;
            if self.id(middle) < id { low = middle + 1 } else { high = middle }
        }
        low
    }

    /// Removes `count` live records in a row.
    pub fn remove(&mut self, place: usize, count: usize) {
        self.live &= !Self::bits(place, count);
        self.count -= count as u8;
    }

    fn bits(place: usize, count: usize) -> u128 {
        u128::MAX >> (CAPACITY - count) << place
    }

    /// Appends copies of the last record under the given IDs, for as long as they fit. Returns how many did.
    pub fn repeat_last(&mut self, ids: &[Id]) -> usize {
        let start = self.places();
        let count = ids
            .iter()
            .take(CAPACITY - start)
            .take_while(|id| self.fits(MS, id.ms) && self.fits(SEQ, id.seq))
            .count();
        if count == 0 {
            return 0;
        }
        let (columns, id_bytes) = (self.record(start - 1).to_columns(), self.widths[MS] + self.widths[SEQ]);
        self.grow(count);
        for (place, id) in (start..).zip(&ids[..count]) {
            if self.stride == id_bytes {
                self.write_last(place, [id.ms, id.seq]);
            } else {
                let mut columns = columns;
                (columns[MS], columns[SEQ]) = (id.ms, id.seq);
                self.write_last(place, columns);
            }
        }
        count
    }

    fn fits(&self, column: usize, value: u64) -> bool {
        value.wrapping_sub(self.bases[column]) <= MASKS[usize::from(self.widths[column])]
    }

    /// Adds live places at the end.
    fn grow(&mut self, count: usize) {
        self.live |= Self::bits(self.places(), count);
        (self.len, self.count) = (self.len + count as u8, self.count + count as u8);
        let (stride, len) = (usize::from(self.stride), self.places() * usize::from(self.stride) + PADDING);
        if len > self.cells.capacity() {
            let places = if self.places() <= CAPACITY / 8 { CAPACITY / 8 } else { CAPACITY };
            self.cells.reserve_exact(places * stride + PADDING - self.cells.len());
        }
        self.cells.resize(len, 0);
    }

    /// Writes a record over the live one with its ID, or after the last. Fails if the layout has no room for a value.
    pub fn try_put(&mut self, place: usize, record: &Record) -> bool {
        let columns = record.to_columns();
        if place >= CAPACITY
            || !(0..COLUMNS).fold(true, |all, column| all & self.fits(column, columns[column]))
        {
            return false;
        }
        if place == self.places() {
            self.grow(1);
        }
        let end = (place + 1) * usize::from(self.stride);
        let next = *self.word(end);
        self.write_last(place, columns);
        *self.word_mut(end) = next;
        true
    }

    fn word(&self, at: usize) -> &[u8; PADDING] {
        self.cells[at..].first_chunk().expect("cells are padded")
    }

    fn word_mut(&mut self, at: usize) -> &mut [u8; PADDING] {
        self.cells[at..].first_chunk_mut().expect("cells are padded")
    }

    #[inline]
    fn cell(&self, at: usize, column: usize) -> u64 {
        self.bases[column]
            .wrapping_add(u64::from_le_bytes(*self.word(at)) & MASKS[usize::from(self.widths[column])])
    }

    /// Writes whole words, and so spoils up to one word after the record.
    #[inline(always)]
    fn write_last<const N: usize>(&mut self, place: usize, columns: [u64; N]) {
        let mut at = place * usize::from(self.stride);
        for (column, value) in columns.iter().enumerate() {
            *self.word_mut(at) = value.wrapping_sub(self.bases[column]).to_le_bytes();
            at += usize::from(self.widths[column]);
        }
    }
}
