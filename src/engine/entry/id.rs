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

/// Spells IDs. Neighbouring entries mostly share their first part, which is then spelt once.
pub struct Speller {
    text: [u8; 41],
    ms: u64,
    /// Where the second part starts, or 0 before the first ID.
    seq_at: usize,
}

impl Default for Speller {
    fn default() -> Self {
        Speller { text: [0; _], ms: 0, seq_at: 0 }
    }
}

impl Speller {
    pub fn spell(&mut self, id: Id) -> &[u8] {
        if self.seq_at == 0 || id.ms != self.ms {
            let dash = self.put(0, id.ms);
            self.text[dash] = b'-';
            (self.ms, self.seq_at) = (id.ms, dash + 1);
        }
        let end = self.put(self.seq_at, id.seq);
        &self.text[..end]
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
