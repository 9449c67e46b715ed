//! Choosing a column's encoding: the kinds that look likely are tried, and the smallest wins.

use super::column::{self, MAX_DEPTH, MAX_PARTS, select};
use super::decimal::{self, Spelling};
use super::dictionary::Dictionary;
use super::numbers::{self, Grouping};
use super::part::Output;
use super::section::Compressor;
use super::{pattern, strings, tokens};
use crate::engine::wire::put_number;

/// What a template's cell must save, in bits, to be worth the time that it takes to format.
const CELL_BITS: usize = 3;
/// How many times over the search may look at a field's values.
const PASSES: usize = 10;
/// Fewer values than this are not worth a search.
const FEW: usize = 8;
/// Values this long on average are left to zstd if it does well on them.
pub const DOCUMENT_BYTES: usize = 600;

pub type Values<'a> = &'a [&'a [u8]];

#[derive(Default)]
pub struct Encoder {
    pub compressor: Compressor,
    /// Bytes that the search may still look at, which keeps its time linear in the block.
    effort: usize,
}

fn smaller(first: Output, other: Option<Output>) -> Output {
    other.filter(|other| other.cost() < first.cost()).unwrap_or(first)
}

pub fn total_len(values: Values) -> usize {
    values.iter().map(|value| value.len()).sum()
}

fn sample<'a>(values: Values<'a>) -> [&'a [u8]; 8] {
    // The odd offsets keep the sample from falling in step with interleaved sources.
    std::array::from_fn(|index| values[(index * (values.len() / 8) + index * index / 3) % values.len()])
}

/// A value that three quarters of a sample is `alike`.
fn model<'a>(values: Values<'a>, alike: fn(&[u8], &[u8]) -> bool) -> Option<&'a [u8]> {
    let sample = sample(values);
    let is_typical = |model| sample.iter().filter(|value| alike(model, value)).count() >= 6;
    sample.into_iter().find(|model| (1..=pattern::MAX_LEN).contains(&model.len()) && is_typical(model))
}

impl Encoder {
    pub fn column(&mut self, values: Values, keys: &[Grouping], depth: usize) -> Output {
        self.choose(values, Dictionary::of(values), keys, depth)
    }

    /// Encodes the values that a field's catalogue lacks.
    pub fn exceptions(&mut self, values: Values) -> Output {
        self.allow_effort(values);
        self.column(values, &[], 1)
    }

    fn allow_effort(&mut self, values: Values) {
        self.effort = PASSES * (values.len() + total_len(values));
    }

    /// Encodes a table's labels, which are worth a search only when they are data themselves.
    pub fn labels(&mut self, labels: Values, depth: usize) -> Output {
        if labels.len() > 256 {
            self.column(labels, &[], depth.max(MAX_DEPTH - 2))
        } else {
            self.strings(labels)
        }
    }

    pub fn choose(
        &mut self,
        values: Values,
        dictionary: Dictionary<&[u8]>,
        keys: &[Grouping],
        depth: usize,
    ) -> Output {
        let (count, distinct) = (values.len(), dictionary.distinct.len());
        if depth == 0 {
            self.allow_effort(values);
        }
        if !self.may_search(values, depth) {
            return self.strings(values);
        }
        // A code takes a few bits, so the repeats must hold more than that.
        let (direct, code_bits) = match distinct {
            _ if distinct * 2 > count => (Some(self.direct(values, keys, depth)), 10),
            3.. => (self.numeric(values, keys, depth), 1 + distinct.ilog2() as usize / 2),
            _ => (None, 0),
        };
        match direct {
            Some(direct) if direct.cost() * 8 * (count - distinct) / count <= count * code_bits => direct,
            direct => smaller(self.dictionary(dictionary, keys, depth), direct),
        }
    }

    fn may_search(&mut self, values: Values, depth: usize) -> bool {
        self.effort = self.effort.saturating_sub(values.len() + total_len(values));
        depth < MAX_DEPTH && self.effort > 0
    }

    /// The best encoding without a dictionary.
    fn direct(&mut self, values: Values, keys: &[Grouping], depth: usize) -> Output {
        let (count, bytes) = (values.len(), total_len(values));
        if count < FEW {
            return self.strings(values);
        }
        if bytes >= count * DOCUMENT_BYTES {
            // Templates would be smaller still, but take three times as long to read.
            let text = self.strings(values);
            return if text.cost() * 5 <= bytes {
                text
            } else {
                smaller(text, self.templates(values, depth))
            };
        }
        let numeric = match self.numeric(values, keys, depth) {
            Some(numeric) if settles(&numeric, values) => return numeric,
            numeric => numeric,
        };
        let typed = [numeric, self.symbols(values, keys, depth), self.templates(values, depth)];
        match typed.into_iter().flatten().min_by_key(Output::cost) {
            Some(typed) if typed.cost() * 6 <= bytes => typed,
            typed => smaller(self.strings(values), typed),
        }
    }

    fn strings(&mut self, values: Values) -> Output {
        let mut out = Output::tagged(column::STRINGS);
        strings::write(&mut out, values, &mut self.compressor);
        out
    }

    fn dictionary(&mut self, dictionary: Dictionary<&[u8]>, keys: &[Grouping], depth: usize) -> Output {
        let (Dictionary { distinct, codes }, encoded) = dictionary.ranked(keys);
        let mut out = Output::tagged(column::DICTIONARY);
        put_number(&mut out.bits, distinct.len() as u64);
        let searched = self.may_search(&distinct, depth + 1);
        out.append(if searched { self.direct(&distinct, &[], depth + 1) } else { self.strings(&distinct) });
        if distinct.len() > 1 {
            out.bits.extend(encoded);
            out.groups = Some(numbers::groups(&codes));
        }
        out
    }

    fn numeric(&mut self, values: Values, keys: &[Grouping], depth: usize) -> Option<Output> {
        if sample(values).iter().filter_map(|value| decimal::parse(value)).count() >= 4 {
            return self.decimals(values, keys, depth);
        }
        let model = model(values, pattern::same_but_for_digits)
            .filter(|model| model.iter().any(u8::is_ascii_digit))?;
        let fits = values.iter().map(|value| pattern::same_but_for_digits(model, value));
        self.with_exceptions(values, fits, keys, depth, |values, keys| {
            pattern::write_digits(Output::tagged(column::DIGITS), values, keys)
        })
    }

    fn decimals(&mut self, values: Values, keys: &[Grouping], depth: usize) -> Option<Output> {
        let parsed: Vec<_> = values.iter().map(|value| decimal::parse(value)).collect();
        let format = Spelling::choose(&parsed);
        let fitted: Vec<_> = parsed.into_iter().map(|number| format.fit(number?)).collect();
        // Several series in one column, each with its own precision, do better apart.
        let series = keys.iter().find(|key| key.groups.iter().all(|&group| usize::from(group) < MAX_PARTS));
        let apart = series.filter(|_| format.is_ragged() || fitted.contains(&None)).and_then(|key| {
            let parts = Dictionary::of(&key.groups);
            self.split(values, &parts.codes, keys, |this, _, values, _| {
                Some(this.column(values, &[], depth + 1))
            })
        });
        let together =
            self.with_exceptions(values, fitted.iter().map(Option::is_some), keys, depth, |_, keys| {
                let mut out = Output::tagged(column::DECIMALS);
                format.write(&mut out, fitted.iter().flatten().copied(), keys);
                Some(out)
            });
        together.into_iter().chain(apart).min_by_key(Output::cost)
    }

    fn symbols(&mut self, values: Values, keys: &[Grouping], depth: usize) -> Option<Output> {
        let len = model(values, |model, value| model.len() == value.len())?.len();
        self.with_exceptions(
            values,
            values.iter().map(|value| value.len() == len),
            keys,
            depth,
            |values, _| pattern::write_symbols(Output::tagged(column::SYMBOLS), values),
        )
    }

    fn templates(&mut self, values: Values, depth: usize) -> Option<Output> {
        let sample = sample(values);
        if sample.iter().flat_map(|value| value.iter().take(64)).filter(|&&byte| byte < b'\t').count() > 1 {
            return None;
        }
        let suits = |&(find, most_parts): &(tokens::Finder, usize)| {
            let is_cut = |value: &&[u8]| (1..=most_parts).contains(&tokens::count_parts(find, value));
            sample.into_iter().filter(is_cut).take(3).count() == 3
        };
        // A word with many numbers in it is base64 or the like, whose digits mean nothing.
        let (find, _) =
            [(tokens::words as _, usize::MAX), (tokens::numbers as _, 8)].into_iter().find(suits)?;
        let table = tokens::tabulate(find, values);
        let mut out = Output::tagged(column::TEMPLATES);
        out.weight += table.cell_count() * CELL_BITS / 8;
        let (head, columns) = table.encode(&mut table.columns(), self, depth + 1);
        std::iter::once(head).chain(columns).for_each(|part| out.append(part));
        Some(out)
    }

    /// Gives the values that fit to `encode`, and makes a column of the rest.
    fn with_exceptions(
        &mut self,
        values: Values,
        fits: impl Iterator<Item = bool>,
        keys: &[Grouping],
        depth: usize,
        encode: impl Fn(Values, &[Grouping]) -> Option<Output>,
    ) -> Option<Output> {
        let parts: Vec<u64> = fits.map(|fits| u64::from(!fits)).collect();
        match parts.iter().sum::<u64>() as usize {
            0 => encode(values, keys),
            exceptions if exceptions * 4 > values.len() * 3 => None,
            _ => self.split(values, &parts, keys, |this, part, values, keys| match part {
                0 => encode(values, keys),
                _ => Some(this.column(values, keys, depth + 1)),
            }),
        }
    }

    /// Encodes each part's values apart. Parts are numbered from 0, without gaps.
    fn split(
        &mut self,
        values: Values,
        parts: &[u64],
        keys: &[Grouping],
        encode: impl Fn(&mut Self, u64, Values, &[Grouping]) -> Option<Output>,
    ) -> Option<Output> {
        let (mut out, last) = (Output::tagged(column::SPLIT), *parts.iter().max()?);
        put_number(&mut out.bits, last + 1);
        numbers::write(&mut out.bits, parts, keys);
        for part in 0..=last {
            let flags = || parts.iter().map(|&other| other == part);
            let keys =
                keys.iter().map(|key| Grouping { column: key.column, groups: select(&key.groups, flags()) });
            out.append(encode(self, part, &select(values, flags()), &keys.collect::<Vec<_>>())?);
        }
        Some(out)
    }
}

/// Whether a numeric encoding is good enough to end the search.
fn settles(numeric: &Output, values: Values) -> bool {
    let is_short = sample(values).iter().all(|value| value.len() <= 40);
    let is_whole = numeric.bits[0] != column::SPLIT;
    (is_short && is_whole) || numeric.cost() <= 2 * values.len() || decimal::parse(values[0]).is_some()
}
