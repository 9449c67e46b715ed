//! Numbers as programs print them, of any length and compared exactly.

use std::cmp::Ordering;

/// `[+-]digits[.digits][e[+-]digits]`, with a digit on at least one side of the point. It stands for
/// `0.digits × 10^(point + exponent)`.
pub struct Number<'a> {
    /// How it compares with zero.
    sign: Ordering,
    /// From the first digit that is not 0 to the last, in the two pieces that the point may cut them into.
    digits: [&'a [u8]; 2],
    point: i64,
    exponent: Exponent<'a>,
}

/// Kept as text, since it may be too large for any integer.
#[derive(Default)]
struct Exponent<'a> {
    is_negative: bool,
    /// Without leading zeros.
    digits: &'a [u8],
}

impl<'a> Number<'a> {
    #[inline]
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
        let (digits, point) = match (without_leading_zeros(whole), without_trailing_zeros(fraction)) {
            ([], fraction) => {
                let digits = without_leading_zeros(fraction);
                ([digits, &[]], digits.len() as i64 - fraction.len() as i64)
            }
            (whole, []) => ([without_trailing_zeros(whole), &[]], whole.len() as i64),
            (whole, fraction) => ([whole, fraction], whole.len() as i64),
        };
        let sign = match digits[0] {
            [] => Ordering::Equal,
            _ if is_negative => Ordering::Less,
            _ => Ordering::Greater,
        };
        Some(Number { sign, digits, point, exponent })
    }

    /// Takes time in proportion to the shorter of the two.
    #[inline]
    pub fn compare(&self, other: &Number) -> Ordering {
        self.sign.cmp(&other.sign).then_with(|| match self.sign {
            Ordering::Less => other.compare_magnitude(self),
            Ordering::Equal => Ordering::Equal,
            Ordering::Greater => self.compare_magnitude(other),
        })
    }

    #[inline]
    fn compare_magnitude(&self, other: &Number) -> Ordering {
        let by_scale = self.exponent.minus(&other.exponent).cmp(&(other.point - self.point));
        by_scale.then_with(|| self.each_digit().cmp(other.each_digit()))
    }

    #[inline]
    fn each_digit(&self) -> impl Iterator<Item = &u8> {
        self.digits[0].iter().chain(self.digits[1])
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
    #[inline]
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

/// Whether the text starts with a minus, and the text without its sign.
#[inline]
fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [sign @ (b'-' | b'+'), rest @ ..] => (*sign == b'-', rest),
        _ => (false, text),
    }
}

#[inline]
fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
}

#[inline]
fn without_leading_zeros(mut digits: &[u8]) -> &[u8] {
    while let [b'0', rest @ ..] = digits {
        digits = rest;
    }
    digits
}

#[inline]
fn without_trailing_zeros(mut digits: &[u8]) -> &[u8] {
    while let [rest @ .., b'0'] = digits {
        digits = rest;
    }
    digits
}
