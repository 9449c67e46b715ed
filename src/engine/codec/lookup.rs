//! A column whose values are mostly one field of a catalogue: a series of volumes with a row for each product or user.
//!
//! ```text
//! lookup = series, field, rows, numbers (1 for each value that is not its row's), column (those values, if any)
//! rows   = 0, first new row, numbers (the row plus one, or 0 for the next new row)  |  1 + a key column, whose groups they are
//! ```

use super::column::Column;
use super::numbers::{self, BAD_KEY, KeyGroups, NO_KEYS};
use super::part::{Input, Output};
use super::volume::{MAX_FIELDS, MAX_SERIES, Series};
use crate::engine::wire::{Corrupt, ensure, put_number};

pub const LOOKUP: u8 = 8;
const ROW_LIMIT: usize = 1 << 16;

pub enum RowSource<'a> {
    /// Rows from `first_new` on are first used in order.
    Listed {
        rows: &'a [u16],
        first_new: usize,
    },
    Column(usize),
}

/// All but the column of exceptions.
pub fn write(series: usize, field: usize, source: &RowSource, is_exception: &[u64]) -> Output {
    let mut out = Output::tagged(LOOKUP);
    [series, field].into_iter().for_each(|number| put_number(&mut out.bits, number as u64));
    match *source {
        RowSource::Column(key) => put_number(&mut out.bits, 1 + key as u64),
        RowSource::Listed { rows, first_new } => {
            [0, first_new].into_iter().for_each(|number| put_number(&mut out.bits, number as u64));
            let mut next_new = first_new;
            let codes = rows.iter().map(|&row| {
                let is_new = usize::from(row) == next_new;
                next_new += usize::from(is_new);
                if is_new { 0 } else { 1 + u64::from(row) }
            });
            numbers::write(&mut out.bits, &codes.collect::<Vec<_>>(), &[]);
            out.groups = Some(rows.to_vec());
        }
    }
    numbers::write(&mut out.bits, is_exception, &[]);
    out
}

pub struct Lookup {
    series: u64,
    field: usize,
    pub rows: Vec<u16>,
    /// With each value's index among them, plus one.
    exceptions: Option<(Column, Vec<u64>)>,
}

impl Lookup {
    pub fn read(input: &mut Input, count: usize, keys: KeyGroups) -> Result<Lookup, Corrupt> {
        let (series, field) = (input.count(MAX_SERIES)? as u64, input.count(MAX_FIELDS)?);
        let rows = match input.bits.number()?.checked_sub(1) {
            Some(key) => keys(key as usize)?,
            None => {
                let mut next_new = input.count(ROW_LIMIT)? as u64;
                let row = |code: u64| {
                    next_new += u64::from(code == 0);
                    (if code == 0 { next_new } else { code } - 1) as u16
                };
                numbers::read_below(input, count, NO_KEYS, ROW_LIMIT + 1)?.into_iter().map(row).collect()
            }
        };
        ensure(rows.len() == count, BAD_KEY.0)?;
        let (mut places, mut exceptions) = (numbers::read_below(input, count, NO_KEYS, 2)?, 0);
        for place in &mut places {
            exceptions += *place;
            *place *= exceptions;
        }
        let column =
            (exceptions > 0).then(|| Column::read(input, exceptions as usize, NO_KEYS, 1)).transpose()?;
        Ok(Lookup { series, field, rows, exceptions: column.map(|column| (column, places)) })
    }

    pub fn append(&self, index: usize, series: &[Series], out: &mut Vec<u8>) -> Result<(), Corrupt> {
        let (column, index) = match &self.exceptions {
            Some((column, places)) if places[index] > 0 => (column, places[index] as usize - 1),
            _ => Series::pick(series, self.series)?.locate(self.rows[index].into(), self.field)?,
        };
        column.append(index, out);
        Ok(())
    }
}
