//! Conditions on fields' values.

use std::cmp::Ordering;

use crate::engine::base::work;
use crate::engine::entry::number::Number;

/// Clauses that must all hold. They are gathered by field, so that a value is found and parsed once.
#[derive(Default)]
pub struct Filter<'a> {
    conditions: Vec<Condition<'a>>,
    clause_count: usize,
}

/// All that is asked of one field.
pub struct Condition<'a> {
    pub field: &'a [u8],
    tests: Vec<Test<'a>>,
}

pub enum Test<'a> {
    Equal(&'a [u8]),
    NotEqual(&'a [u8]),
    Prefix(&'a [u8]),
    /// Holds when the value is a number whose order against this one passes.
    Compare(Number<'a>, fn(Ordering) -> bool),
}

impl<'a> Filter<'a> {
    pub fn add_clause(&mut self, field: &'a [u8], test: Test<'a>) {
        self.clause_count += 1;
        match self.conditions.iter_mut().find(|condition| condition.field == field) {
            Some(condition) => condition.tests.push(test),
            None => self.conditions.push(Condition { field, tests: vec![test] }),
        }
    }

    pub fn clause_count(&self) -> usize {
        self.clause_count
    }

    pub fn conditions(&self) -> &[Condition<'a>] {
        &self.conditions
    }
}

impl Condition<'_> {
    // Inlining this, `Number::parse`, `Number::compare` and `Table::cell` takes 15% off a numeric scan.
    #[inline(always)]
    pub fn holds(&self, value: &[u8]) -> bool {
        work::count(self.tests.len(), value.len());
        let mut parsed = None;
        self.tests.iter().all(|test| match test {
            Test::Equal(other) => value == *other,
            Test::NotEqual(other) => value != *other,
            Test::Prefix(prefix) => value.starts_with(prefix),
            Test::Compare(other, passes) => {
                let number = parsed.get_or_insert_with(|| Number::parse(value));
                number.as_ref().is_some_and(|number| passes(number.compare(other)))
            }
        })
    }
}
