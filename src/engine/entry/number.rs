//! Numbers as programs print them, of any length and compared exactly.

use std::cell::OnceCell;
use std::cmp::Ordering;

/// `[+-]digits[.digits][e[+-]digits]`, with a digit on at least one side of the point.
pub struct Number<'a> {
    /// Never for zero.
    is_negative: bool,
    /// Without leading zeros.
    whole: &'a [u8],
    /// Without trailing zeros.
    fraction: &'a [u8],
    exponent: Exponent<'a>,
    /// Plain decimals never need it, and an operand needs it only once.
    significand: OnceCell<Significand<'a>>,
}

/// A number without its sign and exponent, as `0.digits × 10^point`.
struct Significand<'a> {
    /// From the first digit that is not 0 to the last, in the two pieces that the point may cut them into.
    digits: [&'a [u8]; 2],
    point: i64,
}

/// Kept as text, since it may be too large for any integer.
#[derive(Default)]
struct Exponent<'a> {
    is_negative: bool,
    /// Without leading zeros.
    digits: &'a [u8],
}

impl<'a> Number<'a> {
    #[inline(always)]
    pub fn parse(text: &'a [u8]) -> Option<Self> {
        let (is_negative, text) = split_sign(text);
        let (whole, rest) = split_digits(text);
        let (fraction, rest) = rest.strip_prefix(b".").map_or((&[][..], rest), split_digits);
        let exponent = match rest {
            _ if whole.is_empty() && fraction.is_empty() => return None,
            [] => Exponent::default(),
            [b'e' | b'E', exponent @ ..] => Exponent::parse(exponent)?,
            _ => return None,
        };
        let (whole, fraction) = (without_leading_zeros(whole), without_trailing_zeros(fraction));
        let is_negative = is_negative && !(whole.is_empty() && fraction.is_empty());
        Some(Number { is_negative, whole, fraction, exponent, significand: OnceCell::new() })
    }

    #[inline(always)]
    pub fn compare(&self, other: &Number) -> Ordering {
        let by_magnitude = if self.exponent.digits.is_empty() && other.exponent.digits.is_empty() {
            (self.whole.len(), self.whole, self.fraction).cmp(&(
                other.whole.len(),
                other.whole,
                other.fraction,
            ))
        } else {
            self.compare_scaled(other)
        };
        other.is_negative.cmp(&self.is_negative).then(if self.is_negative {
            by_magnitude.reverse()
        } else {
            by_magnitude
        })
    }

    /// Compares magnitudes, whatever their exponents.
    fn compare_scaled(&self, other: &Number) -> Ordering {
        let (ours, theirs) = (self.significand(), other.significand());
        let by_digits = ours.digits.into_iter().flatten().cmp(theirs.digits.into_iter().flatten());
        if ours.digits[0].is_empty() || theirs.digits[0].is_empty() {
            // Zero has no scale.
            return by_digits;
        }
        self.exponent.minus(&other.exponent).cmp(&(theirs.point - ours.point)).then(by_digits)
    }

    fn significand(&self) -> &Significand<'a> {
        self.significand.get_or_init(|| match (self.whole, self.fraction) {
            ([], fraction) => {
                let digits = without_leading_zeros(fraction);
                Significand { digits: [digits, &[]], point: digits.len() as i64 - fraction.len() as i64 }
            }
            (whole, []) => {
                Significand { digits: [without_trailing_zeros(whole), &[]], point: whole.len() as i64 }
            }
            (whole, fraction) => Significand { digits: [whole, fraction], point: whole.len() as i64 },
        })
    }
}

impl<'a> Exponent<'a> {
    fn parse(text: &'a [u8]) -> Option<Self> {
        let (is_negative, text) = split_sign(text);
        let (digits, rest) = split_digits(text);
        (!digits.is_empty() && rest.is_empty())
            .then(|| Exponent { is_negative, digits: without_leading_zeros(digits) })
    }

    /// The difference, which is exact unless it is more than the length of any text could make up for.
    fn minus(&self, other: &Exponent) -> i64 {
        const DECISIVE: i64 = 1 << 56;
        let mut difference: i64 = 0;
        for power in (0..self.digits.len().max(other.digits.len())).rev() {
            difference = 10 * difference + self.signed_digit(power) - other.signed_digit(power);
            if difference.abs() > DECISIVE {
                break;
            }
        }
        difference
    }

    fn signed_digit(&self, power: usize) -> i64 {
        let digit = self.digits.iter().nth_back(power).map_or(0, |digit| i64::from(digit - b'0'));
        if self.is_negative { -digit } else { digit }
    }
}

/// The value of the digits at the front of the text, if there are 1 to 19, and what follows them.
pub fn leading_digits(text: &[u8]) -> Option<(u64, &[u8])> {
    let (mut number, mut rest) = (0u64, text);
    if let Some((word, after)) = text.split_first_chunk() {
        // Eight at once, as the first part of an ID is mostly thirteen. That saves 50 instructions for each ID.
        const EACH: u64 = u64::from_le_bytes([1; 8]);
        let lanes = u64::from_le_bytes(*word) ^ (u64::from(b'0') * EACH);
        if (lanes | lanes.wrapping_add(0x76 * EACH)) & (0x80 * EACH) == 0 {
            let pairs = (lanes * 10 + (lanes >> 8)) & 0x00ff_00ff_00ff_00ff;
            let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
            (number, rest) = ((fours & 0xffff) * 10_000 + (fours >> 32), after);
        }
    }
    while let [digit @ b'0'..=b'9', after @ ..] = rest {
        (number, rest) = (number.wrapping_mul(10).wrapping_add(u64::from(digit - b'0')), after);
    }
    (1..20).contains(&(text.len() - rest.len())).then_some((number, rest))
}

/// Whether the text starts with a minus, and the text without its sign.
fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [sign @ (b'-' | b'+'), rest @ ..] => (*sign == b'-', rest),
        _ => (false, text),
    }
}

fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
}

fn without_leading_zeros(mut digits: &[u8]) -> &[u8] {
    while let [b'0', rest @ ..] = digits {
        digits = rest;
    }
    digits
}

fn without_trailing_zeros(mut digits: &[u8]) -> &[u8] {
    while let [rest @ .., b'0'] = digits {
        digits = rest;
    }
    digits
}
