//! Numbering the values that recur from block to block, such as product names, with the fields that follow from them.

use std::sync::Arc;

use foldhash::HashMap;

use super::{Offer, Recalled, Sharer, Topic};
use crate::engine::codec::choose::{Encoder, total_len};
use crate::engine::codec::column::select;
use crate::engine::codec::lookup::{self, RowSource};
use crate::engine::codec::part::Output;
use crate::engine::codec::table::Draft;
use crate::engine::codec::volume::{MAX_FIELDS, Series, Volume};
use crate::engine::codec::{decimal, numbers};

const MOST_CATALOGUES: usize = 2;
/// Fewer distinct values than this cost a block little.
const LEAST_DISTINCT: usize = 48;
/// Fewer new values than this stay in the block.
const LEAST_NEW_ROWS: usize = 16;
/// A catalogue has this many volumes in which to prove itself.
const TRIAL_VOLUMES: usize = 4;
/// A catalogue is begun anew after this many blocks, so values that have stopped coming do not stay for ever.
const CATALOGUE_BLOCKS: u32 = 1024;

impl Sharer<'_> {
    /// Encodes those of the columns that gain from a catalogue. Each catalogue's key moves to the front.
    pub fn use_catalogues(&mut self, columns: &mut [Draft], rows: usize, encoder: &mut Encoder) {
        let mut place = 0;
        for key in 0..columns.len() {
            if place < MOST_CATALOGUES
                && may_be_key(&columns[key], rows)
                && self.use_catalogue(columns, key, place, encoder).is_some()
            {
                columns[place..=key].rotate_right(1);
                place += 1;
            }
        }
    }

    fn use_catalogue(
        &mut self,
        columns: &mut [Draft],
        key: usize,
        place: usize,
        encoder: &mut Encoder,
    ) -> Option<()> {
        let topic = Topic::catalogue(columns[key].name);
        let (earlier, followers) = match self.recall(topic) {
            Recalled::Resting => return None,
            Recalled::Offered(Offer { volume, followers }) => (Some(volume), followers),
            Recalled::Nothing => (None, find_followers(columns, key)?),
        };
        let is_free = |at: usize| at != key && is_open(&columns[at], columns[key].values.len());
        let find = |&follower: &Topic| {
            (0..columns.len()).find(|&at| is_free(at) && Topic::catalogue(columns[at].name) == follower)
        };
        let fields: Vec<_> = [Some(key)].into_iter().chain(followers.iter().map(find)).collect();
        let Some(plan) = Plan::make(columns, &fields, earlier, encoder) else {
            self.rest(topic);
            return None;
        };
        for (field, at) in fields.into_iter().enumerate() {
            let Some(column) = at.map(|at| &mut columns[at]) else { continue };
            let source = match field {
                0 => RowSource::Listed { rows: &plan.rows, first_new: plan.first_new },
                _ => RowSource::Column(place),
            };
            column.encoded = plan.lookup(self.next_series(), field, &source, &column.values, encoder);
        }
        self.offer(topic, plan.series.last(), followers, CATALOGUE_BLOCKS);
        self.used.push(plan.series.last().clone());
        Some(())
    }
}

/// Whether it has a value in each row, and is yet to be encoded.
fn is_open(column: &Draft, rows: usize) -> bool {
    column.values.len() == rows && column.encoded.is_none()
}

fn may_be_key(column: &Draft, rows: usize) -> bool {
    let distinct = &column.dictionary.distinct;
    is_open(column, rows)
        && distinct.len() >= LEAST_DISTINCT
        && (8..256).contains(&(total_len(distinct) / distinct.len()))
        && decimal::parse(distinct[0]).is_none()
}

/// The fields that mostly have the same value whenever the key comes back. None if the key seldom does.
fn find_followers(columns: &[Draft], key: usize) -> Option<Vec<Topic>> {
    let codes = &columns[key].dictionary.codes;
    let mut last_rows = vec![None; columns[key].dictionary.distinct.len()];
    let returns = codes.iter().enumerate().filter_map(|(row, &code)| {
        last_rows[code as usize].replace(row).filter(|last| last + 1 < row).map(|last| (last, row))
    });
    let returns: Vec<_> = returns.collect();
    let follows = |&(at, column): &(usize, &Draft)| {
        let same = |distance| {
            let agrees =
                |&&(last, row): &&(usize, usize)| column.values[last + distance] == column.values[row];
            returns.iter().filter(agrees).count()
        };
        // One that agrees as often with the next row is just a field that seldom changes.
        at != key && is_open(column, codes.len()) && same(0) >= same(1) + returns.len() / 2
    };
    let followers =
        columns.iter().enumerate().filter(follows).map(|(_, column)| Topic::catalogue(column.name));
    (returns.len() >= codes.len() / 32).then(|| followers.take(MAX_FIELDS - 1).collect())
}

/// The catalogue as this block will know it, and the row of each of the block's entries.
struct Plan {
    series: Series,
    rows: Vec<u16>,
    first_new: usize,
}

impl Plan {
    /// None if the catalogue does not pay. `fields` has the place in `columns` of each of its fields, the key's first.
    fn make(
        columns: &[Draft],
        fields: &[Option<usize>],
        earlier: Option<Arc<Volume>>,
        encoder: &mut Encoder,
    ) -> Option<Plan> {
        let key = &columns[fields[0]?];
        let mut row_of = match &earlier {
            Some(earlier) => find_rows(&Series::open(earlier), &key.dictionary.distinct)?,
            None => vec![None; key.dictionary.distinct.len()],
        };
        let found = row_of.iter().flatten().count();
        if earlier.as_ref().is_some_and(|earlier| !pays(earlier, key, found)) {
            return None;
        }
        let first_new = earlier.as_ref().map_or(0, |earlier| earlier.series_rows());
        let mut newcomers = Vec::new();
        for (entry, &code) in key.dictionary.codes.iter().enumerate() {
            row_of[code as usize].get_or_insert_with(|| {
                newcomers.push(entry);
                first_new + newcomers.len() - 1
            });
        }
        let new = (newcomers.len() >= LEAST_NEW_ROWS).then(|| {
            let mut part = Output::default();
            for at in fields {
                let value = |&entry: &usize| at.map_or(&[][..], |at| columns[at].values[entry]);
                part.append(encoder.column(&Vec::from_iter(newcomers.iter().map(value)), &[], 0));
            }
            let part = part.into_part(&mut encoder.compressor);
            Volume::of_part(earlier.clone(), (newcomers.len(), fields.len()), &part).ok()
        });
        let last = new.flatten().or(earlier)?;
        // A value that got no row takes any, and is an exception.
        let row =
            |&code: &u64| row_of[code as usize].filter(|&row| row < last.series_rows()).unwrap_or(0) as u16;
        Some(Plan {
            series: Series::open(&last),
            rows: key.dictionary.codes.iter().map(row).collect(),
            first_new,
        })
    }

    /// None for a field that has stopped following its key.
    fn lookup(
        &self,
        series: usize,
        field: usize,
        source: &RowSource,
        values: &[&[u8]],
        encoder: &mut Encoder,
    ) -> Option<Output> {
        let mut listed = Vec::new();
        let differs = |(&row, &value): (&u16, &&[u8])| {
            listed.clear();
            self.series
                .locate(row.into(), field)
                .into_iter()
                .for_each(|(column, at)| column.append(at, &mut listed));
            u64::from(listed != value)
        };
        let is_exception: Vec<u64> = self.rows.iter().zip(values).map(differs).collect();
        let exceptions = select(values, is_exception.iter().map(|&flag| flag == 1));
        if field > 0 && exceptions.len() * 3 > values.len() * 2 {
            return None;
        }
        let mut out = lookup::write(series, field, source, &is_exception);
        if !exceptions.is_empty() {
            out.append(encoder.exceptions(&exceptions));
        }
        Some(out)
    }
}

/// The catalogue's row for each of the values.
fn find_rows(known: &Series, distinct: &[&[u8]]) -> Option<Vec<Option<usize>>> {
    let places: HashMap<&[u8], usize> = distinct.iter().copied().zip(0..).collect();
    let (mut rows, mut value) = (vec![None; distinct.len()], Vec::new());
    for row in 0..known.last().series_rows() {
        let (column, at) = known.locate(row, 0).ok()?;
        value.clear();
        column.append(at, &mut value);
        places.get(&value[..]).into_iter().for_each(|&place| rows[place] = Some(row));
    }
    Some(rows)
}

/// Whether the `found` values that a block need not store outweigh its longer codes.
fn pays(earlier: &Arc<Volume>, key: &Draft, found: usize) -> bool {
    let (volumes, rows, distinct) =
        (earlier.series_len(), earlier.series_rows(), key.dictionary.distinct.len());
    // Every volume that a read touches has to be decoded, so a catalogue must come to hold most values.
    if found * 10 < distinct * volumes.min(5) {
        return false;
    }
    let bytes: usize = earlier.series().map(|volume| volume.content_size()).sum();
    let mut own_codes = Vec::new();
    numbers::write(&mut own_codes, &key.dictionary.codes, &[]);
    let shared_codes = key.values.len() * (1 + rows.ilog2() as usize) / 8;
    (volumes < TRIAL_VOLUMES && bytes >= 4 * rows)
        || found * bytes / rows + own_codes.len() >= shared_codes + 64
}
