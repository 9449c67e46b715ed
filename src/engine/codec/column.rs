//! A decoded column: values that are formatted one at a time, on demand.
//!
//! ```text
//! column = 0, strings | 1, decimals | 2, digits | 3, symbols
//!        | 4, size, column (the distinct values), numbers (a code per value, if size > 1)
//!        | 5, parts, numbers (a part per value), column…
//!        | 6, table, column…
//! ```
//!
//! Reading checks everything that formatting relies on, so formatting cannot fail.

use super::MAX_COLUMN_BYTES;
use super::decimal::Decimals;
use super::memory::MemoryLimit;
use super::numbers::{self, BAD_KEY, KEY_COLUMNS, KeyGroups, NO_KEYS};
use super::part::Input;
use super::pattern::{Digits, Symbols};
use super::strings::Strings;
use super::table::Table;
use crate::engine::wire::{Corrupt, ensure};

pub const STRINGS: u8 = 0;
pub const DECIMALS: u8 = 1;
pub const DIGITS: u8 = 2;
pub const SYMBOLS: u8 = 3;
pub const DICTIONARY: u8 = 4;
pub const SPLIT: u8 = 5;
pub const TEMPLATES: u8 = 6;

/// How deep columns may nest.
pub const MAX_DEPTH: usize = 8;
pub const MAX_PARTS: usize = 8;

pub enum Column {
    Strings(Strings),
    Decimals(Decimals),
    Digits(Digits),
    Symbols(Symbols),
    /// Without codes, every value is the first.
    Dictionary(Strings, Vec<u64>),
    /// For each value, its index in its part times `MAX_PARTS`, plus the part.
    Split(Vec<Column>, Vec<u64>),
    Templates(Box<Table>, Vec<Column>),
}

impl Column {
    pub fn read(input: &mut Input, count: usize, keys: KeyGroups, depth: usize) -> Result<Column, Corrupt> {
        ensure(depth <= MAX_DEPTH && (1..=MAX_COLUMN_BYTES).contains(&count), "a block holds a bad column")?;
        input.memory.spend(1, 192)?;
        Ok(match input.bits.byte()? {
            STRINGS => Column::Strings(Strings::read(input, count)?),
            DECIMALS => Column::Decimals(Decimals::read(input, count, keys)?),
            DIGITS => Column::Digits(Digits::read(input, count, keys)?),
            SYMBOLS => Column::Symbols(Symbols::read(input, count)?),
            DICTIONARY => {
                let size = input.count(count)?;
                let values = Column::read_strings(input, size, depth + 1)?;
                let codes = if size > 1 { numbers::read_below(input, count, keys, size)? } else { vec![] };
                Column::Dictionary(values, codes)
            }
            SPLIT => Column::read_split(input, count, keys, depth + 1)?,
            TEMPLATES => Column::read_templates(input, count, depth + 1)?,
            _ => return Err(Corrupt("a block holds a column of an unknown kind")),
        })
    }

    /// Reads a column and formats all of it.
    pub fn read_strings(input: &mut Input, count: usize, depth: usize) -> Result<Strings, Corrupt> {
        match Column::read(input, count, NO_KEYS, depth)? {
            Column::Strings(strings) => Ok(strings),
            column => Strings::collect(count, input.memory, |index, out| column.append(index, out)),
        }
    }

    fn read_split(input: &mut Input, count: usize, keys: KeyGroups, depth: usize) -> Result<Column, Corrupt> {
        let parts = input.count(MAX_PARTS)?;
        let mut places = numbers::read_below(input, count, keys, parts)?;
        let mut counts = [0; MAX_PARTS];
        for place in &mut places {
            let count = &mut counts[*place as usize];
            *place += (*count * MAX_PARTS) as u64;
            *count += 1;
        }
        let columns = (0..parts).map(|part| {
            let keys = |column| {
                let groups = keys(column)?;
                ensure(groups.len() == count, BAD_KEY.0)?;
                Ok(select(&groups, places.iter().map(|&place| place as usize % MAX_PARTS == part)))
            };
            Column::read(input, counts[part], &keys, depth)
        });
        Ok(Column::Split(columns.collect::<Result<_, _>>()?, places))
    }

    fn read_templates(input: &mut Input, count: usize, depth: usize) -> Result<Column, Corrupt> {
        let (table, memory) = (Table::read(input, count, depth)?, input.memory);
        let mut columns: Vec<Column> = Vec::with_capacity(table.counts.len());
        for &count in &table.counts {
            let keys =
                |key: usize| columns.get(key).filter(|_| key < KEY_COLUMNS).ok_or(BAD_KEY)?.groups(memory);
            columns.push(Column::read(input, count, &keys, depth)?);
        }
        Ok(Column::Templates(Box::new(table), columns))
    }

    /// The groups of this column as a key.
    pub fn groups(&self, memory: &MemoryLimit) -> Result<Vec<u16>, Corrupt> {
        let (Column::Dictionary(_, numbers)
        | Column::Decimals(Decimals { scaled: numbers, .. })
        | Column::Digits(Digits { numbers, .. })) = self
        else {
            return Err(BAD_KEY);
        };
        memory.spend(numbers.len(), size_of::<u16>())?;
        Ok(numbers::groups(numbers))
    }

    /// Appends a value. Stops short once `out` is longer than any column, which callers refuse.
    // Inlining this and `Table::row` saves over 400 instructions for each cold entry of three fields.
    #[inline(always)]
    pub fn append(&self, index: usize, out: &mut Vec<u8>) {
        match self {
            Column::Dictionary(values, codes) => values.append(code(codes, index), out),
            Column::Decimals(decimals) => decimals.append(index, out),
            other => other.append_rest(index, out),
        }
    }

    fn append_rest(&self, index: usize, out: &mut Vec<u8>) {
        match self {
            Column::Strings(strings) => strings.append(index, out),
            Column::Digits(digits) => digits.append(index, out),
            Column::Symbols(symbols) => symbols.append(index, out),
            Column::Split(parts, places) => {
                let place = places[index] as usize;
                parts[place % MAX_PARTS].append(place / MAX_PARTS, out);
            }
            Column::Templates(table, columns) => {
                for cell in table.row(index) {
                    if out.len() > MAX_COLUMN_BYTES {
                        return;
                    }
                    table.labels.append(cell.label, out);
                    if let Some(column) = columns.get(cell.column) {
                        column.append(cell.index, out);
                    }
                }
            }
            Column::Dictionary(..) | Column::Decimals(_) => self.append(index, out),
        }
    }
}

pub fn code(codes: &[u64], index: usize) -> usize {
    codes.get(index).map_or(0, |&code| code as usize)
}

/// The items whose flag is set.
pub fn select<T: Copy>(items: &[T], flags: impl Iterator<Item = bool>) -> Vec<T> {
    items.iter().zip(flags).filter_map(|(&item, flag)| flag.then_some(item)).collect()
}
