//! Entry IDs.

use std::fmt;

/// An entry's ID, written `ms-seq`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id {
    pub ms: u64,
    pub seq: u64,
}

impl Id {
    pub const MIN: Id = Id::new(0, 0);
    pub const MAX: Id = Id::new(u64::MAX, u64::MAX);

    pub const fn new(ms: u64, seq: u64) -> Id {
        Id { ms, seq }
    }

    /// The ID `steps` places further on, if there is one.
    pub fn plus(self, steps: u64) -> Option<Id> {
        self.ordinal().checked_add(steps.into()).map(Id::from_ordinal)
    }

    pub fn next(self) -> Option<Id> {
        self.plus(1)
    }

    pub fn previous(self) -> Option<Id> {
        self.ordinal().checked_sub(1).map(Id::from_ordinal)
    }

    fn ordinal(self) -> u128 {
        u128::from(self.ms) << 64 | u128::from(self.seq)
    }

    fn from_ordinal(ordinal: u128) -> Id {
        Id::new((ordinal >> 64) as u64, ordinal as u64)
    }
}

/// Spells IDs. Neighbouring entries mostly differ only in their last digit, or at least share their first part.
pub struct Speller {
    text: [u8; 41],
    last: Id,
    /// Where the second part starts and ends, or 0 before the first ID.
    seq_at: usize,
    end: usize,
}

impl Default for Speller {
    fn default() -> Self {
        Speller { text: [0; _], last: Id::MIN, seq_at: 0, end: 0 }
    }
}

impl Speller {
    #[inline]
    pub fn spell(&mut self, id: Id) -> &[u8] {
        let is_next = id.ms == self.last.ms && self.last.seq.checked_add(1) == Some(id.seq);
        match self.text[..self.end].last_mut() {
            Some(digit @ ..b'9') if is_next => *digit += 1,
            _ => self.respell(id),
        }
        self.last = id;
        &self.text[..self.end]
    }

    fn respell(&mut self, id: Id) {
        if self.seq_at == 0 || id.ms != self.last.ms {
            let dash = self.put(0, id.ms);
            self.text[dash] = b'-';
            self.seq_at = dash + 1;
        }
        self.end = self.put(self.seq_at, id.seq);
    }

    fn put(&mut self, at: usize, number: u64) -> usize {
        let mut buffer = itoa::Buffer::new();
        let digits = buffer.format(number).as_bytes();
        self.text[at..at + digits.len()].copy_from_slice(digits);
        at + digits.len()
    }
}

impl fmt::Display for Id {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}-{}", self.ms, self.seq)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_is_spelt_the_same_whatever_came_before() {
        let parts = || (0..12).chain(98..102).chain([u64::MAX - 1, u64::MAX]);
        let ids = || [0, 1, u64::MAX].into_iter().flat_map(|ms| parts().map(move |seq| Id::new(ms, seq)));
        for (first, second) in ids().flat_map(|first| ids().map(move |second| (first, second))) {
            let mut speller = Speller::default();
            for id in [first, second, second.next().unwrap_or(first)] {
                assert_eq!(speller.spell(id), id.to_string().as_bytes(), "after {first}");
            }
        }
    }
}
