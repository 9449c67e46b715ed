//! Sequences of 64-bit numbers, stored as what a predictor gets wrong. All arithmetic wraps.
//!
//! ```text
//! numbers = first (zigzag), 0                                    all are equal
//!         | first (zigzag), scale, mode, centre (zigzag), code   a residual for each but the first
//! mode    = predictor * 2 + 1 if the residuals are zigzag
//! number  = first + scale * (prediction + centre + residual)
//! ```

use std::hint::select_unpredictable;

use super::bits::{self, Lengths};
use super::part::Input;
use crate::engine::wire::{Corrupt, ensure, put_number, unzigzag, zigzag};

const NOTHING: u8 = 0;
const PREVIOUS: u8 = 1;
/// The highest so far: suits dictionary codes given out in order of first use.
const HIGHEST: u8 = 2;
/// Plus a column's index: the last number whose row has the same key in that column. For a
/// new key, the first number of the newest key before it.
const KEYED: u8 = 3;

/// Only a table's first columns can be keys, which bounds the chain that decoding one column follows.
pub const KEY_COLUMNS: usize = 8;
const KEY_VALUES: usize = 1024;
/// Predictors are compared on a few runs of numbers, spread over the sequence.
const TRIAL_RUNS: usize = 8;
const TRIAL_RUN: usize = 16;
const TRIAL: usize = TRIAL_RUNS * TRIAL_RUN;

/// A column that sorts rows into groups, such as the symbol beside a price.
pub struct Grouping {
    pub column: u8,
    pub groups: Vec<u16>,
}

/// Gives the decoder the groups of a key column.
pub type KeyGroups<'a> = &'a dyn Fn(usize) -> Result<Vec<u16>, Corrupt>;

pub const BAD_KEY: Corrupt = Corrupt("a block refers to a key that it lacks");
pub const NO_KEYS: KeyGroups = &|_| Err(BAD_KEY);

pub fn groups(numbers: &[u64]) -> Vec<u16> {
    numbers.iter().map(|&number| number as u16 % KEY_VALUES as u16).collect()
}

/// Calls `step` with each slot and its prediction; `step` returns the true number.
fn predict(predictor: u8, groups: &[u16], slots: &mut [u64], step: impl Fn(&mut u64, u64) -> u64) {
    let slots = slots.iter_mut();
    match predictor {
        NOTHING => slots.for_each(|slot| _ = step(slot, 0)),
        PREVIOUS => _ = slots.fold(0, |previous, slot| step(slot, previous)),
        HIGHEST => _ = slots.fold(0, |highest, slot| step(slot, highest).max(highest)),
        _ => {
            let (mut last, mut seen, mut newest) = ([0; KEY_VALUES], [false; KEY_VALUES], 0);
            seen[usize::from(groups[0]) % KEY_VALUES] = true;
            for (slot, group) in slots.zip(groups[1..].iter().map(|&group| usize::from(group) % KEY_VALUES)) {
                // Branches here would add a third to the mispredictions of reading one cold price tick.
                let known = std::mem::replace(&mut seen[group], true);
                last[group] = step(slot, select_unpredictable(known, last[group], newest));
                newest = select_unpredictable(known, newest, last[group]);
            }
        }
    }
}

/// The greatest common divisor of the offsets, taken as signed.
fn common_scale(offsets: &[u64]) -> u64 {
    let mut scale = 0;
    for &offset in offsets {
        let mut other = (offset as i64).unsigned_abs();
        while scale != 0 {
            (scale, other) = (other % scale, scale);
        }
        scale = other;
        if scale == 1 {
            break;
        }
    }
    scale
}

/// One way to store a sequence. The least is the best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Encoding {
    bits: usize,
    mode: u8,
    code: u8,
    centre: u64,
}

impl Encoding {
    fn trial(predictor: u8, errors: &[u64]) -> Encoding {
        if errors.len() <= TRIAL {
            return Encoding::best(predictor, errors);
        }
        let run = |run| &errors[..(run + 1) * errors.len() / TRIAL_RUNS];
        let runs: [[u64; TRIAL_RUN]; TRIAL_RUNS] =
            std::array::from_fn(|at| *run(at).last_chunk().expect("it is long enough"));
        Encoding::best(predictor, runs.as_flattened())
    }

    fn best(predictor: u8, errors: &[u64]) -> Encoding {
        let encoding = |signed, centre, lengths: Lengths| {
            let (bits, code) = lengths.best();
            Encoding { bits, mode: predictor * 2 + signed, code, centre }
        };
        let around = |centre| errors.iter().map(move |error| error.wrapping_sub(centre));
        let mut sample: [i64; 15] = std::array::from_fn(|index| errors[index * errors.len() / 15] as i64);
        let median = *sample.select_nth_unstable(7).1 as u64;
        let signed = encoding(1, median, Lengths::of(around(median).map(zigzag)));
        let least = errors.iter().map(|&error| error as i64).min().unwrap_or(0) as u64;
        signed.min(encoding(0, least, Lengths::of(around(least))))
    }
}

/// Writes one number or more. Each key has a group for each number.
pub fn write(out: &mut Vec<u8>, numbers: &[u64], keys: &[Grouping]) {
    let first = numbers[0];
    let mut steps: Vec<u64> = numbers[1..].iter().map(|number| number.wrapping_sub(first)).collect();
    let scale = common_scale(&steps);
    put_number(out, zigzag(first));
    put_number(out, scale);
    match scale {
        0 => return,
        1 => {}
        _ => steps.iter_mut().for_each(|step| *step = (*step as i64).wrapping_div(scale as i64) as u64),
    }
    let unkeyed =
        (NOTHING..=if first == 0 { HIGHEST } else { PREVIOUS }).map(|predictor| (predictor, &[][..]));
    let predictors = unkeyed.chain(keys.iter().map(|key| (KEYED + key.column, &key.groups[..])));
    let encodings = predictors.map(|(predictor, groups)| {
        let mut errors = steps.clone();
        predict(predictor, groups, &mut errors, |slot, guess| {
            std::mem::replace(slot, slot.wrapping_sub(guess))
        });
        (Encoding::trial(predictor, &errors), errors)
    });
    let (mut encoding, mut errors) =
        encodings.min_by_key(|(encoding, _)| *encoding).expect("some predictors need no key");
    if errors.len() > TRIAL {
        encoding = Encoding::best(encoding.mode / 2, &errors);
    }
    for error in &mut errors {
        let residual = error.wrapping_sub(encoding.centre);
        *error = if encoding.mode & 1 == 1 { zigzag(residual) } else { residual };
    }
    out.push(encoding.mode);
    put_number(out, zigzag(encoding.centre));
    bits::write(out, &errors, encoding.code);
}

pub fn read(input: &mut Input, count: usize, keys: KeyGroups) -> Result<Vec<u64>, Corrupt> {
    ensure(count > 0, "a block holds an empty sequence")?;
    input.memory.spend(count, size_of::<u64>())?;
    let (first, scale) = (unzigzag(input.bits.number()?), input.bits.number()?);
    if scale == 0 {
        return Ok(vec![first; count]);
    }
    let (mode, centre) = (input.bits.byte()?, unzigzag(input.bits.number()?));
    let groups = (mode / 2).checked_sub(KEYED).map(|column| keys(column.into())).transpose()?;
    ensure(groups.as_ref().is_none_or(|groups| groups.len() == count), BAD_KEY.0)?;
    let mut numbers = vec![0; count];
    numbers[0] = first;
    let rest = &mut numbers[1..];
    bits::read(&mut input.bits, rest)?;
    if mode & 1 == 1 {
        rest.iter_mut().for_each(|residual| *residual = unzigzag(*residual));
    }
    predict(mode / 2, &groups.unwrap_or_default(), rest, |slot, guess| {
        let step = guess.wrapping_add(centre.wrapping_add(*slot));
        *slot = first.wrapping_add(step.wrapping_mul(scale));
        step
    });
    Ok(numbers)
}

/// Reads numbers that must all be below `limit`.
pub fn read_below(
    input: &mut Input,
    count: usize,
    keys: KeyGroups,
    limit: usize,
) -> Result<Vec<u64>, Corrupt> {
    let numbers = read(input, count, keys)?;
    ensure(numbers.iter().all(|&number| number < limit as u64), "a block holds a number out of range")?;
    Ok(numbers)
}
