//! Replies, written piece by piece as they are produced.

use crate::engine::entry::fields::Fields;
use crate::engine::entry::id::{Id, Speller};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Array,
    /// A flat array in RESP2.
    Map,
}

pub trait Reply {
    fn is_resp3(&self) -> bool;
    fn status(&self, line: &str);
    fn integer(&self, value: i64);
    fn bulk(&self, bytes: &[u8]);
    fn null(&self);
    fn null_array(&self);
    /// Starts a collection of `len` elements or pairs. Leaving `len` to [`Reply::close`] is much slower.
    fn open(&self, shape: Shape, len: Option<usize>);
    fn close(&self, shape: Shape, len: usize);

    /// Writes as many of the first names and values as it has a quicker way for, and gives the others.
    fn quick_pairs<'a>(&self, fields: Fields<'a>) -> Fields<'a> {
        fields
    }

    #[inline(always)]
    fn array(&self, len: usize) {
        self.open(Shape::Array, Some(len));
    }

    fn map(&self, len: usize) {
        self.open(Shape::Map, Some(len));
    }

    fn ok(&self) {
        self.status("OK");
    }

    fn count(&self, value: u64) {
        self.integer(value.try_into().unwrap_or(i64::MAX));
    }

    fn count_or_null(&self, value: Option<u64>) {
        match value {
            Some(value) => self.count(value),
            None => self.null(),
        }
    }

    fn text(&self, text: &str) {
        self.bulk(text.as_bytes());
    }

    /// One pair of a map.
    fn named_count(&self, name: &str, value: u64) {
        self.text(name);
        self.count(value);
    }

    fn id(&self, id: Id) {
        self.bulk(Speller::default().spell(id));
    }

    fn ids(&self, ids: &[Id]) {
        self.array(ids.len());
        let mut speller = Speller::default();
        ids.iter().for_each(|&id| self.bulk(speller.spell(id)));
    }

    #[inline(always)]
    fn fields(&self, fields: Fields) {
        self.array(2 * fields.names.len());
        let Fields { mut names, mut values } = self.quick_pairs(fields);
        while let (Some(name), Some(value)) = (names.next(), values.next()) {
            self.bulk(name);
            self.bulk(value);
        }
    }

    /// Starts an array of `len` elements with an ID and its fields, if the entry still exists.
    fn entry_in(&self, len: usize, id: &[u8], fields: Option<&Fields>) {
        self.array(len);
        self.bulk(id);
        match fields {
            Some(&fields) => self.fields(fields),
            None => self.null_array(),
        }
    }
}
