//! Decimal numbers, spelled as they came: `-12`, `007`, `1.50`.
//!
//! ```text
//! bits = width, scale, numbers (value * 10^scale), numbers (zeros that may be dropped)
//! ```
//!
//! A value is written with at least `width` digits before the point and `scale` after it. Then
//! trailing zeros go, as many as may, and the point too if nothing follows it.

use super::bits::bit_length;
use super::numbers::{self, Grouping, KeyGroups, NO_KEYS};
use super::part::{Input, Output};
use crate::engine::entry::number::leading_digits;
use crate::engine::wire::{Corrupt, ensure};

const MAX_DIGITS: usize = 19;
const POWERS: [u64; MAX_DIGITS + 1] = {
    let (mut powers, mut index) = ([1; MAX_DIGITS + 1], 0);
    while index < MAX_DIGITS {
        powers[index + 1] = powers[index] * 10;
        index += 1;
    }
    powers
};

#[derive(Clone, Copy)]
pub struct Parsed {
    digits: i64,
    whole: u8,
    fraction: u8,
    padded: bool,
}

pub fn parse(value: &[u8]) -> Option<Parsed> {
    let unsigned = value.strip_prefix(b"-").unwrap_or(value);
    let (before_point, rest) = leading_digits(unsigned)?;
    let (after_point, fraction) = match rest {
        [] => (0, 0),
        [b'.', text @ ..] => (leading_digits(text).filter(|(_, rest)| rest.is_empty())?.0, text.len()),
        _ => return None,
    };
    let whole = unsigned.len() - rest.len();
    let digits = (whole + fraction <= MAX_DIGITS).then(|| before_point * POWERS[fraction] + after_point)?;
    let (digits, negative) = (i64::try_from(digits).ok()?, unsigned.len() < value.len());
    (!negative || digits > 0).then(|| Parsed {
        digits: if negative { -digits } else { digits },
        whole: whole as u8,
        fraction: fraction as u8,
        padded: whole > 1 && unsigned[0] == b'0',
    })
}

/// The spelling that a column's numbers share.
#[derive(Clone, Copy)]
pub struct Spelling {
    width: u8,
    scale: u8,
    /// The fewest digits seen after the point.
    shortest: u8,
}

impl Spelling {
    /// The format that suits most values. A few long fractions are better left out than matched.
    pub fn choose(parsed: &[Option<Parsed>]) -> Spelling {
        let (mut counts, mut width) = ([0; MAX_DIGITS], 1);
        for number in parsed.iter().flatten() {
            counts[usize::from(number.fraction)] += 1;
            width = if number.padded { number.whole } else { width };
        }
        // In digits: a value left out pays about three to be told apart.
        let digits = |scale: usize, fraction: usize| if fraction <= scale { scale } else { fraction + 3 };
        let cost = |&scale: &usize| (0..MAX_DIGITS).map(|at| counts[at] * digits(scale, at)).sum::<usize>();
        let seen = || (0..MAX_DIGITS).filter(|&fraction| counts[fraction] > 0);
        let scale = seen().min_by_key(cost).unwrap_or(0);
        Spelling {
            width: width.min((MAX_DIGITS - scale) as u8),
            scale: scale as u8,
            shortest: seen().next().unwrap_or(0) as u8,
        }
    }

    pub fn is_ragged(self) -> bool {
        self.shortest < self.scale
    }

    /// The scaled value and how many zeros it may drop, if this format can spell it.
    pub fn fit(self, number: Parsed) -> Option<(u64, u64)> {
        let missing = self.scale.checked_sub(number.fraction)?;
        let scaled = number.digits.checked_mul(POWERS[usize::from(missing)] as i64)?;
        let droppable = if number.digits % 10 == 0 { missing } else { self.scale - self.shortest };
        let spelled = if number.padded { number.whole == self.width } else { number.whole >= self.width };
        spelled.then_some((scaled as u64, droppable.into()))
    }

    pub fn write(self, out: &mut Output, fitted: impl Iterator<Item = (u64, u64)>, keys: &[Grouping]) {
        let (scaled, droppable): (Vec<_>, Vec<_>) = fitted.unzip();
        out.bits.extend([self.width, self.scale]);
        numbers::write(&mut out.bits, &scaled, keys);
        if self.scale > 0 {
            numbers::write(&mut out.bits, &droppable, &[]);
        }
        out.groups = (self.scale == 0).then(|| numbers::groups(&scaled));
    }
}

pub struct Decimals {
    width: usize,
    scale: usize,
    pub scaled: Vec<u64>,
    droppable: Vec<u64>,
}

impl Decimals {
    pub fn read(input: &mut Input, count: usize, keys: KeyGroups) -> Result<Self, Corrupt> {
        let (width, scale) = (input.count(MAX_DIGITS)?, input.count(MAX_DIGITS)?);
        ensure(width > 0 && width + scale <= MAX_DIGITS, "a block holds a bad decimal format")?;
        let scaled = numbers::read(input, count, keys)?;
        let droppable =
            if scale > 0 { numbers::read_below(input, count, NO_KEYS, scale + 1)? } else { vec![] };
        Ok(Decimals { width, scale, scaled, droppable })
    }

    /// Spells whole words at a time. For two numbers, that saves 60 instructions and 3 mispredictions over `itoa`.
    pub fn append(&self, index: usize, out: &mut Vec<u8>) {
        let value = self.scaled[index] as i64;
        let (mut digits, mut fraction) = (value.unsigned_abs(), self.scale);
        for _ in 0..self.droppable.get(index).copied().unwrap_or(0) {
            if !digits.is_multiple_of(10) {
                break;
            }
            (digits, fraction) = (digits / 10, fraction - 1);
        }
        // 1233 / 4096 is about log10(2).
        let estimate = (bit_length(digits | 1) * 1233) >> 12;
        let count = (estimate + usize::from(digits >= POWERS[estimate])).max(self.width + fraction);
        let (start, whole) = (out.len() + usize::from(value < 0), count - fraction);
        // Room for the longest value and the excess of whole words, with the sign already in place.
        out.extend_from_slice(&[b'-'; 48]);
        let text = &mut out[start..];
        if count <= 8 {
            let word = eight_digits(digits);
            text[..8].copy_from_slice(&(word >> (8 * (8 - count))).to_le_bytes());
            text[whole + 1..][..8]
                .copy_from_slice(&word.wrapping_shr(8 * (8 - fraction) as u32).to_le_bytes());
        } else if count <= 16 {
            let word = sixteen_digits(digits);
            text[..16].copy_from_slice(&(word >> (8 * (16 - count))).to_le_bytes());
            text[whole + 1..][..16]
                .copy_from_slice(&word.wrapping_shr(8 * (16 - fraction) as u32).to_le_bytes());
        } else {
            text[..8]
                .copy_from_slice(&(eight_digits(digits / POWERS[16]) >> (8 * (24 - count))).to_le_bytes());
            text[count - 16..count].copy_from_slice(&sixteen_digits(digits % POWERS[16]).to_le_bytes());
            text.copy_within(whole..count, whole + 1);
        }
        text[whole] = b'.';
        out.truncate(start + count + usize::from(fraction > 0));
    }
}

fn sixteen_digits(number: u64) -> u128 {
    u128::from(eight_digits(number / POWERS[8])) | u128::from(eight_digits(number % POWERS[8])) << 64
}

/// The text of a number below 10^8, with its first digit in the lowest byte.
///
/// Each step halves all lanes at once, dividing by way of a reciprocal.
fn eight_digits(number: u64) -> u64 {
    let fours = (number / 10_000) | (number % 10_000) << 32;
    let hundreds = ((fours * 5243) >> 19) & 0x7f_0000_007f;
    let twos = hundreds | (fours - hundreds * 100) << 16;
    let tens = ((twos * 103) >> 10) & 0x000f_000f_000f_000f;
    tens | (twos - tens * 10) << 8 | u64::from_le_bytes([b'0'; 8])
}
