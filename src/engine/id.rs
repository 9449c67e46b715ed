//! Entry IDs.

use std::fmt;

/// An entry's ID, written `ms-seq`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id {
    pub ms: u64,
    pub seq: u64,
}

/// Room for the longest ID as text.
pub type IdText = [u8; 41];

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

    pub fn text(self, buffer: &mut IdText) -> &[u8] {
        let mut digits = itoa::Buffer::new();
        let ms = digits.format(self.ms).as_bytes();
        let dash = ms.len();
        buffer[..dash].copy_from_slice(ms);
        buffer[dash] = b'-';
        let seq = digits.format(self.seq).as_bytes();
        let end = dash + 1 + seq.len();
        buffer[dash + 1..end].copy_from_slice(seq);
        &buffer[..end]
    }
}

impl fmt::Display for Id {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}-{}", self.ms, self.seq)
    }
}
