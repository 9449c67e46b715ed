//! The two streams that columns are written to: text, which zstd may shrink, and bits, which it cannot.
//!
//! ```text
//! part = section of the text, bits
//! ```

use super::memory::MemoryLimit;
use super::section::{self, Compressor};
use super::volume::Series;
use crate::engine::wire::{Corrupt, Reader, ensure};

pub struct Input<'a> {
    pub bits: Reader<'a>,
    pub text: Reader<'a>,
    pub memory: &'a MemoryLimit,
}

impl Input<'_> {
    /// Decodes a whole part.
    pub fn part<T>(
        part: &[u8],
        memory: &MemoryLimit,
        series: &[Series],
        decode: impl FnOnce(&mut Input) -> Result<T, Corrupt>,
    ) -> Result<T, Corrupt> {
        let mut bits = Reader::new(part);
        let text = section::read(&mut bits, memory, series)?;
        let mut input = Input { bits, text: Reader::new(&text), memory };
        let decoded = decode(&mut input)?;
        ensure(input.bits.is_empty() && input.text.is_empty(), "a block has bytes left over")?;
        Ok(decoded)
    }

    /// Reads a number that must be at most `most`.
    pub fn count(&mut self, most: usize) -> Result<usize, Corrupt> {
        let count = self.bits.number()?;
        ensure(count <= most as u64, "a block holds a count out of range")?;
        Ok(count as usize)
    }
}

/// An encoding of something, to be weighed against others.
#[derive(Default)]
pub struct Output {
    pub bits: Vec<u8>,
    text: Vec<u8>,
    /// The text as a section, if it was compressed in one piece.
    section: Option<Vec<u8>>,
    /// Bytes beyond `bits`: the text once compressed, and a charge for slow decoding.
    pub weight: usize,
    /// The groups that a column offers as a key.
    pub groups: Option<Vec<u16>>,
}

impl Output {
    pub fn tagged(tag: u8) -> Self {
        Output { bits: vec![tag], ..Output::default() }
    }

    pub fn cost(&self) -> usize {
        self.bits.len() + self.weight
    }

    pub fn put_text(&mut self, text: Vec<u8>, compressor: &mut Compressor) {
        let mut section = Vec::new();
        compressor.write(&mut section, &text);
        self.append(Output { weight: section.len(), text, section: Some(section), ..Output::default() });
    }

    pub fn append(&mut self, other: Output) {
        self.bits.extend(other.bits);
        self.weight += other.weight;
        if self.text.is_empty() {
            (self.text, self.section) = (other.text, other.section);
        } else if !other.text.is_empty() {
            self.text.extend(other.text);
            self.section = None;
        }
    }

    /// The text, and the section that will stand for it.
    pub fn compress_text(&mut self, compressor: &mut Compressor) -> (&[u8], &mut Vec<u8>) {
        let section = self.section.get_or_insert_with(|| {
            let mut section = Vec::new();
            compressor.write(&mut section, &self.text);
            section
        });
        (&self.text, section)
    }

    pub fn into_part(mut self, compressor: &mut Compressor) -> Vec<u8> {
        let mut part = std::mem::take(self.compress_text(compressor).1);
        part.extend(self.bits);
        part
    }
}
