//! A block's fields column by column. Each column is decoded when it is first needed.
//!
//! ```text
//! columns = string (part holding the table), string (part holding a column)…
//! ```

use std::cell::OnceCell;
use std::ops::Range;

use super::choose::Encoder;
use super::column::{Column, code};
use super::numbers::{BAD_KEY, KEY_COLUMNS};
use super::part::{Input, MemoryLimit};
use super::strings::Strings;
use super::table::{Table, TableBuilder};
use super::{MAX_COLUMN_BYTES, OnDemand};
use crate::engine::entry::fields::{Fields, List};
use crate::engine::entry::rows::Rows;
use crate::engine::wire::{Corrupt, Reader, ensure, put_number, put_string};

/// The most memory that decoding a block's columns may take.
pub const MAX_BYTES: usize = 32 << 20;
const TOO_LONG: &str = "a block's values expand past the limit";

pub fn write(out: &mut Vec<u8>, rows: &Rows, encoder: &mut Encoder) {
    let mut table = TableBuilder::default();
    for index in 0..rows.len() {
        rows.fields(index).pairs().for_each(|(name, value)| _ = table.cell(name, 0, value));
        table.end_row(&[]);
    }
    let (head, columns) = table.finish(encoder, 0);
    for part in std::iter::once(head).chain(columns) {
        put_string(out, &part.into_part(&mut encoder.compressor));
    }
}

/// What has been decoded of a body, which every method is given again.
pub struct Columns {
    table: Table,
    /// The list of names of each shape.
    names: Strings,
    parts: Vec<(Range<usize>, OnDemand<Column>)>,
    memory: MemoryLimit,
}

impl Columns {
    pub fn read(body: &[u8], count: usize) -> Result<Columns, Corrupt> {
        let (mut input, memory) = (Reader::new(body), MemoryLimit::new(MAX_BYTES));
        let table = Input::part(input.string()?, &memory, |input| Table::read(input, count, 0))?;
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
        ensure(input.is_empty(), "a block has bytes left over")?;
        Ok(Columns { table, names, parts, memory })
    }

    fn column(&self, body: &[u8], index: usize) -> Result<&Column, Corrupt> {
        match self.parts[index].1.get() {
            Some(Ok(column)) => Ok(column),
            _ => self.decode(body, index),
        }
    }

    fn decode(&self, body: &[u8], index: usize) -> Result<&Column, Corrupt> {
        let (range, column) = &self.parts[index];
        let keys = |key| {
            ensure(key < index.min(KEY_COLUMNS), BAD_KEY.0)?;
            self.column(body, key)?.groups(&self.memory)
        };
        let read = |input: &mut Input| Column::read(input, self.table.counts[index], &keys, 0);
        let column = column.get_or_init(|| Input::part(&body[range.clone()], &self.memory, read));
        column.as_ref().map_err(|&fault| fault)
    }

    /// Decodes every column.
    pub fn load(&self, body: &[u8]) -> Result<(), Corrupt> {
        (0..self.parts.len()).try_for_each(|index| self.column(body, index).map(drop))
    }

    /// At least the memory held by what has been decoded.
    pub fn heap_size(&self) -> usize {
        MAX_BYTES - self.memory.left()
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
            let (column, start) = (self.column(body, cell.column)?, out.len());
            if let Column::Strings(values) = column {
                put_string(out, values.get(cell.index));
                continue;
            }
            out.push(0);
            column.append(cell.index, out);
            match out.len() - start - 1 {
                len @ ..0x80 => out[start] = len as u8,
                len => widen_prefix(out, start, len)?,
            }
        }
        ensure(out.len() <= MAX_COLUMN_BYTES, TOO_LONG)?;
        let names = self.names.get(self.table.shape_of(row));
        Ok(Fields { names: List::new(count, names), values: List::new(count, out) })
    }

    pub fn check(&self, body: &[u8], count: usize) -> Result<(), Corrupt> {
        let (mut buffer, mut total) = (Vec::new(), 0);
        (0..count).try_for_each(|row| {
            total += self.fields(body, row, &mut buffer)?.values.as_bytes().len();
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
            && let Column::Dictionary(values, codes) = self.column(body, table.cell(0, position).column)?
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
                Column::Strings(values) => test(values.get(cell.index)),
                Column::Dictionary(values, codes) => {
                    if std::mem::replace(&mut judged, cell.column) != cell.column {
                        verdicts = vec![None; values.len()];
                    }
                    let code = code(codes, cell.index);
                    *verdicts[code].get_or_insert_with(|| test(values.get(code)))
                }
                column => {
                    value.clear();
                    column.append(cell.index, &mut value);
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
