//! The body of an entry: field names and values, as two lists of length-prefixed strings.

use crate::engine::wire::{Corrupt, Reader, put_string};

/// Length-prefixed strings, back to back. Iterating yields them in order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct List<'a> {
    count: usize,
    bytes: &'a [u8],
}

impl<'a> List<'a> {
    /// Wraps bytes known to hold exactly `count` strings.
    pub fn new(count: usize, bytes: &'a [u8]) -> Self {
        List { count, bytes }
    }

    /// Reads `count` strings from input that may be damaged.
    pub fn read(count: usize, input: &mut Reader<'a>) -> Result<Self, Corrupt> {
        let start = input.rest();
        for _ in 0..count {
            input.string()?;
        }
        Ok(List::new(count, &start[..start.len() - input.rest().len()]))
    }

    /// Appends the strings to `out` and returns their count.
    pub fn write<'s>(out: &mut Vec<u8>, strings: impl IntoIterator<Item = &'s [u8]>) -> usize {
        let mut count = 0;
        for string in strings {
            put_string(out, string);
            count += 1;
        }
        count
    }

    pub fn as_bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// The strings' total length, without their prefixes.
    pub fn size(self) -> u64 {
        if self.bytes.len() <= 0x80 {
            // No string is long enough for a second byte of prefix. Not walking them saves an append 100 instructions.
            return (self.bytes.len() - self.count) as u64;
        }
        self.map(|string| string.len() as u64).sum()
    }

    /// The first string and the list of the others, if there is one of at most `longest` bytes.
    #[inline(always)]
    pub fn split_short(self, longest: u8) -> Option<(&'a [u8], List<'a>)> {
        let (&len, rest) = self.bytes.split_first().filter(|split| *split.0 <= longest.min(0x7f))?;
        let (first, rest) = rest.split_at_checked(len.into())?;
        Some((first, List::new(self.count.wrapping_sub(1), rest)))
    }

    /// Takes the first `count` strings off the list, if it has that many.
    pub fn split_off(&mut self, count: usize) -> Option<List<'a>> {
        if count >= self.count {
            return Some(std::mem::take(self)).filter(|all| all.count == count);
        }
        let mut input = Reader::new(self.bytes);
        let front = List::read(count, &mut input).ok()?;
        *self = List::new(self.count - count, input.rest());
        Some(front)
    }
}

impl<'a> Iterator for List<'a> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<&'a [u8]> {
        let mut input = Reader::new(self.bytes);
        let string = input.string().ok()?;
        *self = List::new(self.count.wrapping_sub(1), input.rest());
        Some(string)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.count, Some(self.count))
    }
}

impl ExactSizeIterator for List<'_> {}

/// An entry's fields: as many names as values, in the order they were sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fields<'a> {
    pub names: List<'a>,
    pub values: List<'a>,
}

impl<'a> Fields<'a> {
    /// The most that one entry or one batch may hold, as in native streams.
    pub const MAX_BYTES: usize = 1 << 30;

    pub fn fits(self) -> bool {
        self.names.count > 0 && self.names.bytes.len() + self.values.bytes.len() <= Self::MAX_BYTES
    }

    /// Bytes of names and values, as sent.
    pub fn size(self) -> u64 {
        self.names.size() + self.values.size()
    }

    pub fn pairs(self) -> impl Iterator<Item = (&'a [u8], &'a [u8])> {
        self.names.zip(self.values)
    }

    /// The first value under `name`.
    pub fn value(self, name: &[u8]) -> Option<&'a [u8]> {
        self.pairs().find(|pair| pair.0 == name).map(|pair| pair.1)
    }
}

/// A copy of an entry's fields that lives outside the log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OwnedFields {
    count: u32,
    names_len: u32,
    bytes: Box<[u8]>,
}

impl OwnedFields {
    pub fn heap_size(&self) -> usize {
        crate::engine::base::memory::allocated(self.bytes.len())
    }

    pub fn get(&self) -> Fields<'_> {
        let (names, values) = self.bytes.split_at(self.names_len as usize);
        let count = self.count as usize;
        Fields { names: List::new(count, names), values: List::new(count, values) }
    }
}

impl From<Fields<'_>> for OwnedFields {
    fn from(Fields { names, values }: Fields) -> Self {
        let bytes = [names.bytes, values.bytes].concat().into();
        OwnedFields { count: names.count as u32, names_len: names.bytes.len() as u32, bytes }
    }
}

/// One or more entries with the same field names: the values of each, one entry after another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Batch<'a> {
    names: List<'a>,
    values: List<'a>,
}

impl<'a> Batch<'a> {
    /// Fails unless the values make whole entries, within [`Fields::MAX_BYTES`] in all.
    pub fn new(names: List<'a>, values: List<'a>) -> Option<Self> {
        let batch = Batch { names, values };
        let is_whole =
            names.count > 0 && values.count > 0 && batch.count() as usize * names.count == values.count;
        let bytes =
            || names.bytes.len().saturating_mul(batch.count() as usize).saturating_add(values.bytes.len());
        (is_whole && bytes() <= Fields::MAX_BYTES).then_some(batch)
    }

    pub fn lists(self) -> (List<'a>, List<'a>) {
        (self.names, self.values)
    }

    pub fn count(self) -> u64 {
        (self.values.count / self.names.count) as u64
    }

    pub fn entries(self) -> impl Iterator<Item = Fields<'a>> {
        let Batch { names, mut values } = self;
        std::iter::from_fn(move || Some(Fields { names, values: values.split_off(names.count)? }))
    }
}

impl<'a> From<Fields<'a>> for Batch<'a> {
    fn from(Fields { names, values }: Fields<'a>) -> Self {
        Batch { names, values }
    }
}
