//! A block's fields column by column. Each column is decoded when it is first needed.
//!
//! ```text
//! columns = string (part holding the table), string (part holding a column)…
//! ```

use std::cell::OnceCell;
use std::ops::Range;
use std::sync::Arc;

use super::choose::{DOCUMENT_BYTES, Encoder, total_len};
use super::column::{Column, STRINGS, code};
use super::lookup::{LOOKUP, Lookup};
use super::memory::MemoryLimit;
use super::numbers::{BAD_KEY, KEY_COLUMNS, KeyGroups};
use super::pages::{PAGES, Pages};
use super::part::Input;
use super::share::{Sharer, primer};
use super::strings::Strings;
use super::table::{Cell, Draft, Table, TableBuilder};
use super::volume::{Series, Volume};
use super::{MAX_COLUMN_BYTES, OnDemand};
use crate::engine::entry::fields::{Fields, List};
use crate::engine::entry::rows::Rows;
use crate::engine::wire::{Corrupt, Reader, ensure, put_number, put_string};

/// The most memory that decoding a block's columns may take.
const MAX_BYTES: usize = 32 << 20;
const TOO_LONG: &str = "a block's values expand past the limit";
/// A column with this much plain text is stored in pages.
pub const PAGED_BYTES: usize = 12 << 10;

/// Returns how many bytes of values are in pages.
pub fn write(out: &mut Vec<u8>, rows: &Rows, sharer: &mut Sharer, encoder: &mut Encoder) -> usize {
    let mut table = TableBuilder::default();
    for index in 0..rows.len() {
        rows.fields(index).pairs().for_each(|(name, value)| _ = table.cell(name, 0, value));
        table.end_row(&[]);
    }
    let mut columns = table.columns();
    for column in &mut columns {
        column.encoded = documents_ratio(column, encoder)
            .map(|ratio| sharer.pages(column.name, &column.values, ratio, encoder));
    }
    sharer.use_catalogues(&mut columns, rows.len(), encoder);
    let (head, outputs) = table.encode(&mut columns, encoder, 0);
    put_string(out, &sharer.part(&[], head, encoder));
    let mut paged_bytes = 0;
    for (Draft { name, values, .. }, mut output) in columns.into_iter().zip(outputs) {
        if output.bits[0] == STRINGS && total_len(&values) >= PAGED_BYTES {
            output = sharer.pages(name, &values, (total_len(&values), output.cost()), encoder);
        }
        paged_bytes += if output.bits[0] == PAGES { total_len(&values) } else { 0 };
        put_string(out, &sharer.part(name, output, encoder));
    }
    paged_bytes
}

/// The size of a sample before and after zstd, if these are documents that need no further search.
fn documents_ratio(column: &Draft, encoder: &mut Encoder) -> Option<(usize, usize)> {
    let (count, bytes) = (column.values.len(), total_len(&column.values));
    if bytes < PAGED_BYTES.max(count * DOCUMENT_BYTES) || column.dictionary.distinct.len() * 2 <= count {
        return None;
    }
    let (sample, mut section) = (primer::sample(&column.values, PAGED_BYTES), Vec::new());
    encoder.compressor.write(&mut section, &sample);
    (section.len() * 3 <= sample.len()).then_some((sample.len(), section.len()))
}

/// A column of the block's own table. Only there can it be of a kind that needs more than its own decoded form.
enum Field {
    Whole(Column),
    Pages(Pages),
    Lookup(Box<Lookup>),
}

impl Field {
    fn read(input: &mut Input, count: usize, keys: KeyGroups) -> Result<Field, Corrupt> {
        let Some(&kind @ (PAGES | LOOKUP)) = input.bits.rest().first().filter(|_| count > 0) else {
            return Column::read(input, count, keys, 0).map(Field::Whole);
        };
        input.bits.byte()?;
        match kind {
            PAGES => Pages::read(input, count).map(Field::Pages),
            _ => Lookup::read(input, count, keys).map(Box::new).map(Field::Lookup),
        }
    }

    fn groups(&self, memory: &MemoryLimit) -> Result<Vec<u16>, Corrupt> {
        match self {
            Field::Whole(column) => column.groups(memory),
            Field::Lookup(lookup) => {
                memory.spend(lookup.rows.len(), size_of::<u16>()).map(|()| lookup.rows.clone())
            }
            Field::Pages(_) => Err(BAD_KEY),
        }
    }
}

/// What has been decoded of a body, which every method is given again.
pub struct Columns {
    table: Table,
    /// The list of names of each shape.
    names: Strings,
    parts: Vec<(Range<usize>, OnDemand<Field>)>,
    series: Vec<Series>,
    memory: MemoryLimit,
}

impl Columns {
    pub fn read(body: &[u8], count: usize, volumes: &[Arc<Volume>]) -> Result<Columns, Corrupt> {
        let (mut input, memory) = (Reader::new(body), MemoryLimit::new(MAX_BYTES));
        let series: Vec<_> = volumes.iter().map(Series::open).collect();
        let table = Input::part(input.string()?, &memory, &series, |input| Table::read(input, count, 0))?;
        for cells in (0..table.shape_count()).map(|shape| table.shape(shape)) {
            let has_values = cells.iter().all(|cell| (cell.1 as usize) < table.counts.len());
            ensure(has_values && !cells.is_empty(), "a block holds an entry without fields")?;
            let names = cells.iter().map(|cell| table.labels.get(cell.0 as usize).len());
            ensure(names.sum::<usize>() <= MAX_COLUMN_BYTES, TOO_LONG)?;
        }
        let names = Strings::collect(table.shape_count(), &memory, |shape, out| {
            List::write(out, table.shape(shape).iter().map(|cell| table.labels.get(cell.0 as usize)));
        })?;
        let mut parts = Vec::with_capacity(table.counts.len());
        for _ in &table.counts {
            let (len, end) = (input.string()?.len(), body.len() - input.rest().len());
            parts.push((end - len..end, OnceCell::new()));
        }
        memory.hold(size_of_val(&parts[..]));
        ensure(input.is_empty(), "a block has bytes left over")?;
        Ok(Columns { table, names, parts, series, memory })
    }

    fn column(&self, body: &[u8], index: usize) -> Result<&Field, Corrupt> {
        match self.parts[index].1.get() {
            Some(Ok(column)) => Ok(column),
            _ => self.decode(body, index),
        }
    }

    fn decode(&self, body: &[u8], index: usize) -> Result<&Field, Corrupt> {
        let (range, column) = &self.parts[index];
        let keys = |key| {
            ensure(key < index.min(KEY_COLUMNS), BAD_KEY.0)?;
            self.column(body, key)?.groups(&self.memory)
        };
        let read = |input: &mut Input| Field::read(input, self.table.counts[index], &keys);
        let column =
            column.get_or_init(|| Input::part(&body[range.clone()], &self.memory, &self.series, read));
        column.as_ref().map_err(|&fault| fault)
    }

    /// Appends the value of a cell, which is in `field`.
    #[inline(always)]
    fn append(&self, body: &[u8], field: &Field, cell: Cell, out: &mut Vec<u8>) -> Result<(), Corrupt> {
        match field {
            Field::Whole(column) => column.append(cell.index, out),
            Field::Lookup(lookup) => lookup.append(cell.index, &self.series, out)?,
            Field::Pages(pages) => {
                pages.append(cell.index, &body[self.parts[cell.column].0.clone()], &self.series, out)?;
            }
        }
        Ok(())
    }

    /// Without pages and volumes.
    pub fn held_bytes(&self) -> usize {
        self.memory.held()
    }

    pub fn open_pages(&self) -> impl Iterator<Item = &Pages> {
        self.parts.iter().filter_map(|(_, field)| match field.get() {
            Some(Ok(Field::Pages(pages))) => Some(pages),
            _ => None,
        })
    }

    /// Bytes of a row's names and values. It decodes no page.
    pub fn size(&self, body: &[u8], row: usize, buffer: &mut Vec<u8>) -> Result<u64, Corrupt> {
        let mut size = 0;
        buffer.clear();
        for cell in self.table.row(row) {
            size += self.table.labels.get(cell.label).len();
            match self.column(body, cell.column)? {
                Field::Pages(pages) => size += pages.len_of(cell.index),
                field => self.append(body, field, cell, buffer)?,
            }
            ensure(buffer.len() <= MAX_COLUMN_BYTES, TOO_LONG)?;
        }
        Ok((size + buffer.len()) as u64)
    }

    pub fn fields<'a>(
        &'a self,
        body: &[u8],
        row: usize,
        out: &'a mut Vec<u8>,
    ) -> Result<Fields<'a>, Corrupt> {
        out.clear();
        let cells = self.table.row(row);
        let count = cells.len();
        for cell in cells {
            match self.column(body, cell.column)? {
                Field::Whole(Column::Strings(values)) => put_string(out, values.get(cell.index)),
                field @ Field::Pages(pages) => {
                    put_number(out, pages.len_of(cell.index) as u64);
                    self.append(body, field, cell, out)?;
                }
                field => {
                    let start = out.len();
                    out.push(0);
                    self.append(body, field, cell, out)?;
                    match out.len() - start - 1 {
                        len @ ..0x80 => out[start] = len as u8,
                        len => widen_prefix(out, start, len)?,
                    }
                }
            }
        }
        ensure(out.len() <= MAX_COLUMN_BYTES, TOO_LONG)?;
        let names = self.names.get(self.table.shape_of(row));
        Ok(Fields { names: List::new(count, names), values: List::new(count, out) })
    }

    /// `sizes` are those that the block states, if any.
    pub fn check(&self, body: &[u8], count: usize, sizes: &[u64]) -> Result<(), Corrupt> {
        (0..self.parts.len()).try_for_each(|index| self.column(body, index).map(drop))?;
        let (mut buffer, mut total) = (Vec::new(), 0);
        (0..count).try_for_each(|row| {
            let fields = self.fields(body, row, &mut buffer)?;
            ensure(sizes.get(row).is_none_or(|&size| size == fields.size()), "a block's sizes are wrong")?;
            total += fields.values.as_bytes().len();
            ensure(total <= MAX_COLUMN_BYTES, TOO_LONG)
        })
    }

    pub fn retain(
        &self,
        body: &[u8],
        name: &[u8],
        test: &mut dyn FnMut(&[u8]) -> bool,
        keep: &mut [bool],
    ) -> Result<(), Corrupt> {
        let table = &self.table;
        let is_named: Vec<bool> =
            (0..table.labels.len()).map(|label| table.labels.get(label) == name).collect();
        let position = |shape| table.shape(shape).iter().position(|cell| is_named[cell.0 as usize]);
        let positions: Vec<_> = (0..table.shape_count()).map(position).collect();
        if let [Some(position)] = positions[..]
            && table.is_rectangular()
            && let Field::Whole(Column::Dictionary(values, codes)) =
                self.column(body, table.cell(0, position).column)?
            && values.len() <= keep.iter().map(|&keep| u16::from(keep)).sum::<u16>().into()
        {
            let verdicts: Vec<bool> = (0..values.len()).map(|code| test(values.get(code))).collect();
            keep.iter_mut().enumerate().for_each(|(row, keep)| *keep &= verdicts[code(codes, row)]);
            return Ok(());
        }
        let (mut value, mut verdicts, mut judged) = (Vec::new(), Vec::new(), usize::MAX);
        for (row, keep) in keep.iter_mut().enumerate().filter(|(_, keep)| **keep) {
            let Some(cell) = positions[table.shape_of(row)].map(|position| table.cell(row, position)) else {
                *keep = false;
                continue;
            };
            *keep = match self.column(body, cell.column)? {
                Field::Whole(Column::Strings(values)) => test(values.get(cell.index)),
                Field::Whole(Column::Dictionary(values, codes)) => {
                    if std::mem::replace(&mut judged, cell.column) != cell.column {
                        verdicts = vec![None; values.len()];
                    }
                    let code = code(codes, cell.index);
                    *verdicts[code].get_or_insert_with(|| test(values.get(code)))
                }
                field => {
                    value.clear();
                    self.append(body, field, cell, &mut value)?;
                    ensure(value.len() <= MAX_COLUMN_BYTES, TOO_LONG)?;
                    test(&value)
                }
            };
        }
        Ok(())
    }
}

/// Puts a length of several bytes where one was left for it.
fn widen_prefix(out: &mut Vec<u8>, at: usize, len: usize) -> Result<(), Corrupt> {
    ensure(out.len() <= MAX_COLUMN_BYTES, TOO_LONG)?;
    let end = out.len();
    put_number(out, len as u64);
    let (mut prefix, width) = ([0; 3], out.len() - end);
    prefix[..width].copy_from_slice(&out[end..]);
    out.copy_within(at + 1..end, at + width);
    out[at..at + width].copy_from_slice(&prefix[..width]);
    out.pop();
    Ok(())
}
