//! Rows of labelled cells, with the cells under one label gathered into a column.
//!
//! An entry is such a row, labelled by its field names. So is a line of a log or a JSON document,
//! labelled by the fixed text between its variable parts.
//!
//! ```text
//! table = label count, column (labels), column count, numbers (each label's column; the count if none),
//!         shape count, numbers (cells per shape), numbers (each cell's label),
//!         numbers (each row's shape, if there are several)
//! ```

use foldhash::fast::RandomState;
use smallvec::SmallVec;
use std::collections::HashMap;

use super::choose::Encoder;
use super::column::{Column, code};
use super::dictionary::Dictionary;
use super::numbers::{self, Grouping, KEY_COLUMNS, NO_KEYS};
use super::part::{Input, Output};
use super::strings::Strings;
use super::{MAX_COLUMN_BYTES, decimal};
use crate::engine::wire::{Corrupt, put_number};

const MAX_COLUMNS: usize = 1024;
/// Labels with fewer values than this share one column.
const RARE: usize = 4;
/// Each key costs every later column a trial.
const KEYS_TRIED: usize = 3;

/// Text, and a number that tells apart its uses.
type LabelName<'a> = (&'a [u8], u32);

struct Label<'a> {
    name: LabelName<'a>,
    uses: usize,
    /// The label that followed last time, and most likely will again.
    next: usize,
}

#[derive(Default)]
pub struct TableBuilder<'a> {
    labels: Vec<Label<'a>>,
    known: HashMap<LabelName<'a>, usize, RandomState>,
    cells: Vec<u32>,
    values: Vec<&'a [u8]>,
    row_ends: Vec<usize>,
}

/// A column that is being written.
#[derive(Default)]
pub struct Draft<'a> {
    /// The text of its first label.
    pub name: &'a [u8],
    labels: SmallVec<[usize; 2]>,
    pub values: Vec<&'a [u8]>,
    pub dictionary: Dictionary<&'a [u8]>,
    pub encoded: Option<Output>,
}

impl Draft<'_> {
    fn is_key(&self, rows: usize) -> bool {
        self.values.len() == rows && (2..=rows * 2 / 3).contains(&self.dictionary.distinct.len())
    }
}

/// Marks the name of a label without a value.
const BARE: u32 = u32::MAX;

impl<'a> TableBuilder<'a> {
    /// Adds a cell. Equal labels with another `context` get another column.
    pub fn cell(&mut self, label: &'a [u8], context: u32, value: &'a [u8]) -> u32 {
        let (name, last) = ((label, context), self.cells.last().map(|&last| last as usize));
        let guess = last.map(|last| self.labels[last].next).filter(|&next| self.labels[next].name == name);
        let index = guess.unwrap_or_else(|| {
            let index = *self.known.entry(name).or_insert(self.labels.len());
            if index == self.labels.len() {
                self.labels.push(Label { name, uses: 0, next: 0 });
            }
            self.labels[last.unwrap_or(0)].next = index;
            index
        });
        self.labels[index].uses += 1;
        self.cells.push(index as u32);
        self.values.push(value);
        index as u32
    }

    /// Ends a row, with the text after its last value.
    pub fn end_row(&mut self, text: &'a [u8]) {
        if !text.is_empty() || self.cells.len() == self.row_ends.last().copied().unwrap_or(0) {
            self.cell(text, BARE, &[]);
        }
        self.row_ends.push(self.cells.len());
    }

    pub fn cell_count(&self) -> usize {
        self.cells.len()
    }

    /// The columns, in the order in which they are best stored.
    pub fn columns(&self) -> Vec<Draft<'a>> {
        let (mut columns, rows) = (self.gather(), self.row_ends.len());
        // Keys go first: names before numbers, and a city before the country that follows from it.
        columns.sort_by_key(|column| match decimal::parse(column.values[0]) {
            _ if !column.is_key(rows) => (2, 0),
            Some(_) => (1, column.dictionary.distinct.len()),
            None => (0, rows - column.dictionary.distinct.len()),
        });
        columns
    }

    /// Encodes the table, and those of its columns that are not encoded yet.
    pub fn encode(
        &self,
        columns: &mut [Draft],
        encoder: &mut Encoder,
        depth: usize,
    ) -> (Output, Vec<Output>) {
        let mut places = vec![columns.len() as u64; self.labels.len()];
        let (mut keys, mut outputs, rows) = (Vec::new(), Vec::new(), self.row_ends.len());
        for (place, column) in columns.iter_mut().enumerate() {
            column.labels.iter().for_each(|&label| places[label] = place as u64);
            let offered = column.is_key(rows) && keys.len() < KEYS_TRIED && place < KEY_COLUMNS;
            let mut output = column.encoded.take().unwrap_or_else(|| {
                let keys = if column.values.len() == rows { &keys[..] } else { &[] };
                encoder.choose(&column.values, std::mem::take(&mut column.dictionary), keys, depth)
            });
            let groups = output.groups.take().filter(|_| offered);
            keys.extend(groups.map(|groups| Grouping { column: place as u8, groups }));
            outputs.push(output);
        }
        (self.write(encoder, depth, outputs.len(), &places), outputs)
    }

    fn gather(&self) -> Vec<Draft<'a>> {
        let (mut columns, mut shared) = (Vec::new(), None);
        let homes = self.labels.iter().enumerate().map(|(number, label)| {
            let own = label.uses >= RARE.min(self.row_ends.len()) && columns.len() + 1 < MAX_COLUMNS;
            let mut add = || {
                columns.push(Draft {
                    name: label.name.0,
                    values: Vec::with_capacity(label.uses),
                    ..Draft::default()
                });
                columns.len() - 1
            };
            let home = match label.name.1 {
                BARE => return usize::MAX,
                _ if own => add(),
                _ => *shared.get_or_insert_with(add),
            };
            columns[home].labels.push(number);
            home
        });
        let homes: Vec<usize> = homes.collect();
        for (&label, &value) in self.cells.iter().zip(&self.values) {
            if let Some(column) = columns.get_mut(homes[label as usize]) {
                column.values.push(value);
            }
        }
        columns.iter_mut().for_each(|column| column.dictionary = Dictionary::of(&column.values));
        columns
    }

    fn write(&self, encoder: &mut Encoder, depth: usize, columns: usize, places: &[u64]) -> Output {
        let mut start = 0;
        let rows: Vec<_> =
            self.row_ends.iter().map(|&end| &self.cells[std::mem::replace(&mut start, end)..end]).collect();
        let (Dictionary { distinct: shapes, .. }, codes) = Dictionary::of(&rows).ranked(&[]);
        let labels: Vec<_> = self.labels.iter().map(|label| label.name.0).collect();
        let mut out = Output::default();
        put_number(&mut out.bits, labels.len() as u64);
        out.append(encoder.labels(&labels, depth));
        put_number(&mut out.bits, columns as u64);
        numbers::write(&mut out.bits, places, &[]);
        put_number(&mut out.bits, shapes.len() as u64);
        numbers::write(&mut out.bits, &Vec::from_iter(shapes.iter().map(|shape| shape.len() as u64)), &[]);
        numbers::write(&mut out.bits, &Vec::from_iter(shapes.concat().into_iter().map(u64::from)), &[]);
        if shapes.len() > 1 {
            out.bits.extend(codes);
        }
        out
    }
}

/// Where one of a row's values is.
#[derive(Clone, Copy)]
pub struct Cell {
    pub label: usize,
    /// Past the last column if the label has no value.
    pub column: usize,
    pub index: usize,
}

impl Cell {
    fn new((label, column): (u32, u32), index: Option<&u32>, row: usize) -> Cell {
        Cell {
            label: label as usize,
            column: column as usize,
            index: index.map_or(row, |&index| index as usize),
        }
    }
}

pub struct Table {
    pub labels: Strings,
    /// The number of values in each column.
    pub counts: Vec<usize>,
    /// The label and column of each cell of each shape.
    cells: Vec<(u32, u32)>,
    shape_bounds: Vec<usize>,
    shapes: Vec<u64>,
    /// Each row's cells' indexes in their columns, and where each row starts among them. Both are
    /// empty if every row has one value in every column.
    indexes: Vec<u32>,
    row_starts: Vec<u64>,
}

impl Table {
    pub fn read(input: &mut Input, rows: usize, depth: usize) -> Result<Table, Corrupt> {
        let label_count = input.count(MAX_COLUMN_BYTES)?;
        let labels = Column::read_strings(input, label_count, depth)?;
        let columns = input.count(MAX_COLUMNS)?;
        input.memory.spend(columns + 32, size_of::<u64>())?;
        let homes = numbers::read_below(input, label_count, NO_KEYS, columns + 1)?;
        let shape_count = input.count(rows)?;
        let mut shape_bounds = vec![0];
        for len in numbers::read_below(input, shape_count, NO_KEYS, MAX_COLUMN_BYTES + 1)? {
            shape_bounds.push(shape_bounds[shape_bounds.len() - 1] + len as usize);
        }
        let cells = numbers::read_below(input, shape_bounds[shape_count], NO_KEYS, label_count)?;
        let cells = cells.into_iter().map(|label| (label as u32, homes[label as usize] as u32)).collect();
        let shapes =
            if shape_count > 1 { numbers::read_below(input, rows, NO_KEYS, shape_count)? } else { vec![] };
        let (counts, indexes, row_starts) = (vec![0; columns + 1], vec![], vec![]);
        let mut table = Table { labels, counts, cells, shape_bounds, shapes, indexes, row_starts };
        table.count_cells(input, rows)?;
        table.counts.pop();
        Ok(table)
    }

    fn count_cells(&mut self, input: &Input, rows: usize) -> Result<(), Corrupt> {
        if self.shapes.is_empty() {
            self.cells.iter().for_each(|&(_, column)| self.counts[column as usize] += rows);
            if self.counts.iter().all(|&count| count <= rows) {
                // Nothing is allocated, but formatting takes time for each cell.
                return input.memory.spend(rows, self.cells.len());
            }
            self.counts.fill(0);
        }
        let total = (0..rows).map(|row| self.shape(self.shape_of(row)).len()).sum();
        input.memory.spend(total + 2 * rows, size_of::<u32>())?;
        let (mut counts, mut indexes) = (std::mem::take(&mut self.counts), Vec::with_capacity(total));
        let starts = (0..rows).map(|row| {
            let start = indexes.len() as u64;
            indexes.extend(self.shape(self.shape_of(row)).iter().map(|&(_, column)| {
                counts[column as usize] += 1;
                counts[column as usize] as u32 - 1
            }));
            start
        });
        (self.row_starts, self.counts, self.indexes) = (starts.collect(), counts, indexes);
        Ok(())
    }

    pub fn shape_count(&self) -> usize {
        self.shape_bounds.len() - 1
    }

    pub fn shape_of(&self, row: usize) -> usize {
        code(&self.shapes, row)
    }

    /// The label and column of each of a shape's cells.
    pub fn shape(&self, shape: usize) -> &[(u32, u32)] {
        &self.cells[self.shape_bounds[shape]..self.shape_bounds[shape + 1]]
    }

    /// Whether each row's values are at its own index in their columns.
    pub fn is_rectangular(&self) -> bool {
        self.indexes.is_empty()
    }

    #[inline]
    pub fn row(&self, row: usize) -> impl ExactSizeIterator<Item = Cell> {
        let indexes = &self.indexes[code(&self.row_starts, row)..];
        let cells = self.shape(self.shape_of(row)).iter().enumerate();
        cells.map(move |(at, &cell)| Cell::new(cell, indexes.get(at), row))
    }

    #[inline(always)]
    pub fn cell(&self, row: usize, at: usize) -> Cell {
        Cell::new(self.shape(self.shape_of(row))[at], self.indexes.get(code(&self.row_starts, row) + at), row)
    }
}
