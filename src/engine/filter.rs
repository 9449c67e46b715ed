//! Conditions on a field's value.

use std::cmp::Ordering;

pub struct Condition<'a> {
    pub field: &'a [u8],
    pub test: Test<'a>,
}

pub enum Test<'a> {
    Equal(&'a [u8]),
    NotEqual(&'a [u8]),
    Prefix(&'a [u8]),
    /// Holds when the value is a decimal whose order against this one passes.
    Compare(Decimal<'a>, fn(Ordering) -> bool),
}

impl Condition<'_> {
    #[inline]
    pub fn holds(&self, value: &[u8]) -> bool {
        match &self.test {
            Test::Equal(other) => value == *other,
            Test::NotEqual(other) => value != *other,
            Test::Prefix(prefix) => value.starts_with(prefix),
            Test::Compare(other, passes) => {
                Decimal::parse(value).is_some_and(|value| passes(value.compare(other)))
            }
        }
    }
}

/// `-?digits[.digits]` of any length, without the zeros that do not change its value.
pub struct Decimal<'a> {
    is_negative: bool,
    whole: &'a [u8],
    fraction: &'a [u8],
}

impl<'a> Decimal<'a> {
    pub fn parse(text: &'a [u8]) -> Option<Self> {
        let digits = text.strip_prefix(b"-").unwrap_or(text);
        let (mut whole, rest) =
            digits.split_at(digits.iter().take_while(|byte| byte.is_ascii_digit()).count());
        let mut fraction = match rest {
            _ if whole.is_empty() => return None,
            [] => rest,
            [b'.', fraction @ ..] if !fraction.is_empty() && fraction.iter().all(u8::is_ascii_digit) => {
                fraction
            }
            _ => return None,
        };
        while let [b'0', rest @ ..] = whole {
            whole = rest;
        }
        while let [rest @ .., b'0'] = fraction {
            fraction = rest;
        }
        let is_negative = digits.len() < text.len() && !(whole.is_empty() && fraction.is_empty());
        Some(Decimal { is_negative, whole, fraction })
    }

    fn compare(&self, other: &Decimal) -> Ordering {
        let by_magnitude = (self.whole.len(), self.whole, self.fraction).cmp(&(
            other.whole.len(),
            other.whole,
            other.fraction,
        ));
        other.is_negative.cmp(&self.is_negative).then(if self.is_negative {
            by_magnitude.reverse()
        } else {
            by_magnitude
        })
    }
}
