//! Conditions on a field's value.

use std::cmp::Ordering;

use crate::engine::entry::number::Number;

pub struct Condition<'a> {
    pub field: &'a [u8],
    pub test: Test<'a>,
}

pub enum Test<'a> {
    Equal(&'a [u8]),
    NotEqual(&'a [u8]),
    Prefix(&'a [u8]),
    /// Holds when the value is a number whose order against this one passes.
    Compare(Number<'a>, fn(Ordering) -> bool),
}

impl Condition<'_> {
    #[inline]
    pub fn holds(&self, value: &[u8]) -> bool {
        match &self.test {
            Test::Equal(other) => value == *other,
            Test::NotEqual(other) => value != *other,
            Test::Prefix(prefix) => value.starts_with(prefix),
            Test::Compare(other, passes) => {
                Number::parse(value).is_some_and(|value| passes(value.compare(other)))
            }
        }
    }
}
