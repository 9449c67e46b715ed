//! The primitives of every byte format: LEB128 numbers and length-prefixed strings.

/// Stored or replicated bytes that do not follow their format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Corrupt(pub &'static str);

pub fn ensure(holds: bool, otherwise: &'static str) -> Result<(), Corrupt> {
    if holds { Ok(()) } else { Err(Corrupt(otherwise)) }
}

#[inline]
pub fn put_number(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

#[inline]
pub fn put_string(out: &mut Vec<u8>, string: &[u8]) {
    put_number(out, string.len() as u64);
    out.extend_from_slice(string);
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

    #[inline]
    pub fn byte(&mut self) -> Result<u8, Corrupt> {
        self.0.split_off_first().copied().ok_or(TRUNCATED)
    }

    #[inline]
    pub fn take(&mut self, len: usize) -> Result<&'a [u8], Corrupt> {
        self.0.split_off(..len).ok_or(TRUNCATED)
    }

    #[inline]
    pub fn number(&mut self) -> Result<u64, Corrupt> {
        let first = self.byte()?;
        if first < 0x80 {
            return Ok(first.into());
        }
        let mut number = u64::from(first & 0x7f);
        for shift in (7..64).step_by(7) {
            let byte = self.byte()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
        }
        Err(Corrupt("a number is too long"))
    }

    #[inline]
    pub fn string(&mut self) -> Result<&'a [u8], Corrupt> {
        let len = self.number()?;
        self.take(usize::try_from(len).map_err(|_| TRUNCATED)?)
    }
}
