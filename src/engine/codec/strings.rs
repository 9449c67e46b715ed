//! Values kept as they are, back to back.
//!
//! ```text
//! bits = numbers (lengths)      text = the values
//! ```

use super::MAX_COLUMN_BYTES;
use super::memory::MemoryLimit;
use super::numbers::{self, NO_KEYS};
use super::part::{Input, Output};
use super::section::Compressor;
use crate::engine::wire::Corrupt;

pub struct Strings {
    bytes: Vec<u8>,
    bounds: Vec<u32>,
}

pub fn write(out: &mut Output, values: &[&[u8]], compressor: &mut Compressor) {
    let lengths: Vec<u64> = values.iter().map(|value| value.len() as u64).collect();
    numbers::write(&mut out.bits, &lengths, &[]);
    out.put_text(values.concat(), compressor);
}

/// Where each value starts, and where the last ends.
pub fn bounds(lengths: &[u64]) -> Vec<u32> {
    let mut end = 0;
    let ends = lengths.iter().map(|&length| {
        end += length as u32;
        end
    });
    std::iter::once(0).chain(ends).collect()
}

impl Strings {
    pub fn read(input: &mut Input, count: usize) -> Result<Self, Corrupt> {
        let lengths = numbers::read_below(input, count, NO_KEYS, MAX_COLUMN_BYTES + 1)?;
        let text = input.text.take(lengths.iter().sum::<u64>() as usize)?;
        Ok(Strings { bytes: text.to_vec(), bounds: bounds(&lengths) })
    }

    /// Gathers the `count` values that `append` makes.
    pub fn collect(
        count: usize,
        memory: &MemoryLimit,
        mut append: impl FnMut(usize, &mut Vec<u8>),
    ) -> Result<Self, Corrupt> {
        memory.spend(count, size_of::<u32>())?;
        let (mut bytes, mut bounds) = (Vec::new(), Vec::with_capacity(count + 1));
        bounds.push(0);
        for index in 0..count {
            append(index, &mut bytes);
            if bytes.len() > memory.left() {
                break;
            }
            bounds.push(bytes.len() as u32);
        }
        memory.spend(bytes.len(), 1)?;
        bytes.shrink_to_fit();
        Ok(Strings { bytes, bounds })
    }

    pub fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    pub fn get(&self, index: usize) -> &[u8] {
        &self.bytes[self.bounds[index] as usize..self.bounds[index + 1] as usize]
    }

    pub fn append(&self, index: usize, out: &mut Vec<u8>) {
        out.extend_from_slice(self.get(index));
    }
}
