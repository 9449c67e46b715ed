//! Values of one length that differ from a model only in certain places.
//!
//! ```text
//! digits  = string (model), string (place * 2 + 1 if its base is 6 rather than 10), numbers
//! symbols = string (model), string (place), string (alphabet), an alphabet index per value and place
//! ```
//!
//! *Digits* reads the places as one number. The tens of minutes and seconds get base 6, so a
//! timestamp in any fixed spelling counts evenly without a calendar. *Symbols* suits UUIDs, hex and tokens.

use super::bits::{BitWriter, bit_length, window};
use super::numbers::{self, Grouping, KeyGroups};
use super::part::{Input, Output};
use crate::engine::wire::{Corrupt, ensure, put_string};

pub const MAX_LEN: usize = 128;
const MAX_DIGITS: usize = 19;

pub fn same_but_for_digits(model: &[u8], value: &[u8]) -> bool {
    let alike = |(a, b): (&u8, &u8)| (a == b) | (a.is_ascii_digit() & b.is_ascii_digit());
    model.len() == value.len() && model.iter().zip(value).fold(true, |all, pair| all & alike(pair))
}

/// The places where the values differ, with the highest byte at each.
fn varying(values: &[&[u8]]) -> Vec<(usize, u8)> {
    let (mut low, mut high) = (values[0].to_vec(), values[0].to_vec());
    for value in values {
        for ((low, high), &byte) in low.iter_mut().zip(&mut high).zip(*value) {
            (*low, *high) = (byte.min(*low), byte.max(*high));
        }
    }
    (0..low.len()).filter(|&place| low[place] != high[place]).map(|place| (place, high[place])).collect()
}

/// Writes values that are the same but for digits, unless too many digits differ.
pub fn write_digits(mut out: Output, values: &[&[u8]], keys: &[Grouping]) -> Option<Output> {
    let places: Vec<u8> =
        varying(values).iter().map(|&(at, high)| at as u8 * 2 + u8::from(high < b'6')).collect();
    if places.len() > MAX_DIGITS {
        return None;
    }
    let number = |value: &&[u8]| {
        let digit = |place: u8| u64::from(value[usize::from(place / 2)] - b'0');
        places.iter().fold(0, |number, &place| number * if place & 1 == 1 { 6 } else { 10 } + digit(place))
    };
    let numbers: Vec<u64> = values.iter().map(number).collect();
    put_string(&mut out.bits, values[0]);
    put_string(&mut out.bits, &places);
    numbers::write(&mut out.bits, &numbers, keys);
    out.groups = Some(numbers::groups(&numbers));
    Some(out)
}

/// Writes values of one length, unless they use so many different bytes that nothing is saved.
pub fn write_symbols(mut out: Output, values: &[&[u8]]) -> Option<Output> {
    let places: Vec<u8> = varying(values).iter().map(|&(place, _)| place as u8).collect();
    let mut used = [false; 256];
    for value in values {
        places.iter().for_each(|&place| used[usize::from(value[usize::from(place)])] = true);
    }
    let alphabet: Vec<u8> = (0..=u8::MAX).filter(|&byte| used[usize::from(byte)]).collect();
    if !(2..=128).contains(&alphabet.len()) {
        return None;
    }
    let mut indexes = [0; 256];
    alphabet.iter().zip(0..).for_each(|(&byte, index)| indexes[usize::from(byte)] = index);
    let (mut bits, width) = (BitWriter::default(), bit_length(alphabet.len() as u64 - 1));
    for value in values {
        for group in places.chunks(8) {
            let indexes = group.iter().rev().map(|&place| indexes[usize::from(value[usize::from(place)])]);
            bits.put(indexes.fold(0, |word, index| word << width | index), group.len() * width);
        }
    }
    [values[0], &places, &alphabet].iter().for_each(|string| put_string(&mut out.bits, string));
    out.bits.extend(bits.finish());
    Some(out)
}

struct Model {
    bytes: [u8; MAX_LEN],
    len: usize,
    places: Vec<u8>,
}

impl Model {
    fn read(input: &mut Input) -> Result<Box<Self>, Corrupt> {
        input.memory.spend(4, MAX_LEN)?;
        let (model, places) = (input.bits.string()?, input.bits.string()?);
        ensure(model.len() <= MAX_LEN && places.len() <= model.len(), "a block holds a bad pattern")?;
        let mut bytes = [0; MAX_LEN];
        bytes[..model.len()].copy_from_slice(model);
        Ok(Box::new(Model { bytes, len: model.len(), places: places.to_vec() }))
    }

    fn append(&self, out: &mut Vec<u8>, fill: impl FnOnce(&mut [u8; MAX_LEN])) {
        let end = out.len() + self.len;
        out.extend_from_slice(&self.bytes);
        out.last_chunk_mut().map(fill);
        out.truncate(end);
    }
}

pub struct Digits {
    model: Box<Model>,
    pub numbers: Vec<u64>,
}

impl Digits {
    pub fn read(input: &mut Input, count: usize, keys: KeyGroups) -> Result<Self, Corrupt> {
        Ok(Digits { model: Model::read(input)?, numbers: numbers::read(input, count, keys)? })
    }

    pub fn append(&self, index: usize, out: &mut Vec<u8>) {
        let mut rest = self.numbers[index];
        self.model.append(out, |value| {
            for &place in self.model.places.iter().rev() {
                let digit;
                (rest, digit) = if place & 1 == 1 { (rest / 6, rest % 6) } else { (rest / 10, rest % 10) };
                value[usize::from(place / 2)] = b'0' + digit as u8;
            }
        });
    }
}

pub struct Symbols {
    model: Box<Model>,
    alphabet: Box<[u8; 128]>,
    width: usize,
    indexes: Vec<u8>,
}

impl Symbols {
    pub fn read(input: &mut Input, count: usize) -> Result<Self, Corrupt> {
        let (model, letters) = (Model::read(input)?, input.bits.string()?);
        ensure((2..=128).contains(&letters.len()), "a block holds a bad alphabet")?;
        let width = bit_length(letters.len() as u64 - 1);
        let indexes = input.bits.take((count * model.places.len() * width).div_ceil(8))?;
        input.memory.spend(indexes.len(), 1)?;
        let alphabet = Box::new(std::array::from_fn(|index| letters[index.min(letters.len() - 1)]));
        Ok(Symbols { model, alphabet, width, indexes: indexes.to_vec() })
    }

    pub fn append(&self, index: usize, out: &mut Vec<u8>) {
        let (places, width) = (&self.model.places[..], self.width);
        let (mut at, mask) = (index * places.len() * width, ((1 << width) - 1) & 127);
        self.model.append(out, |value| {
            for group in places.chunks(8) {
                let mut word = window(&self.indexes, at) as usize;
                for &place in group {
                    value[usize::from(place) % MAX_LEN] = self.alphabet[word & mask];
                    word >>= width;
                }
                at += 8 * width;
            }
        });
    }
}
