//! The primitives of every byte format: LEB128 numbers and length-prefixed strings.

pub mod format;

/// Stored or replicated bytes that do not follow their format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Corrupt(pub &'static str);

pub fn ensure(holds: bool, otherwise: &'static str) -> Result<(), Corrupt> {
    if holds { Ok(()) } else { Err(Corrupt(otherwise)) }
}

pub fn put_number(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

pub fn put_string(out: &mut Vec<u8>, string: &[u8]) {
    put_number(out, string.len() as u64);
    out.extend_from_slice(string);
}

/// Takes a number as signed, and makes it small if it is near zero: 0, -1, 1, -2 become 0, 1, 2, 3.
pub fn zigzag(number: u64) -> u64 {
    number << 1 ^ (number as i64 >> 63) as u64
}

pub fn unzigzag(number: u64) -> u64 {
    number >> 1 ^ (number & 1).wrapping_neg()
}

/// Reads from the front of a byte slice, and fails rather than run past its end.
#[derive(Clone, Copy, Debug)]
pub struct Reader<'a>(&'a [u8]);

const TRUNCATED: Corrupt = Corrupt("the data ends early");

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Reader(bytes)
    }

    pub fn rest(&self) -> &'a [u8] {
        self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn byte(&mut self) -> Result<u8, Corrupt> {
        self.0.split_off_first().copied().ok_or(TRUNCATED)
    }

    pub fn take(&mut self, len: usize) -> Result<&'a [u8], Corrupt> {
        self.0.split_off(..len).ok_or(TRUNCATED)
    }

    // A row's header mostly has two-byte numbers. Their own arm and the inlining save 50 instructions for each entry read.
    #[inline(always)]
    pub fn number(&mut self) -> Result<u64, Corrupt> {
        let (number, rest) = match self.0 {
            [byte @ ..0x80, rest @ ..] => (u64::from(*byte), rest),
            [low, high @ ..0x80, rest @ ..] => (u64::from(low & 0x7f) | u64::from(*high) << 7, rest),
            bytes => long_number(bytes)?,
        };
        self.0 = rest;
        Ok(number)
    }

    #[inline(always)]
    pub fn string(&mut self) -> Result<&'a [u8], Corrupt> {
        let len = self.number()?;
        self.take(usize::try_from(len).map_err(|_| TRUNCATED)?)
    }
}

fn long_number(bytes: &[u8]) -> Result<(u64, &[u8]), Corrupt> {
    let mut number = 0;
    for (at, &byte) in bytes.iter().take(10).enumerate() {
        number |= u64::from(byte & 0x7f) << (7 * at);
        if byte < 0x80 {
            return Ok((number, &bytes[at + 1..]));
        }
    }
    Err(if bytes.len() < 10 { TRUNCATED } else { Corrupt("a number is too long") })
}
