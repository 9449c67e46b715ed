//! Small unsigned numbers in few bits. Bits fill each byte from its low end.
//!
//! ```text
//! code   = dense | 255, count of non-zeros, dense (zeros before each), dense (each less one)
//! dense  = width (0 to 64), `width` bits per number
//!        | 128 + k, string of classes in unary, string of mantissas
//! ```
//!
//! Class 0 holds a number of up to `k` bits. Class `c` holds one of exactly `k + c`, less its top bit.

use crate::engine::wire::{Corrupt, Reader, ensure, put_number, put_string};

const CLASSES: u8 = 128;
const SPARSE: u8 = 255;
const BAD: Corrupt = Corrupt("a block holds badly packed numbers");

pub fn bit_length(number: u64) -> usize {
    (u64::BITS - number.leading_zeros()) as usize
}

#[derive(Default)]
pub struct BitWriter {
    bytes: Vec<u8>,
    pending: u64,
    used: usize,
}

impl BitWriter {
    /// Appends a number that fits `width` bits.
    pub fn put(&mut self, number: u64, width: usize) {
        self.pending |= number << self.used;
        self.used += width;
        if self.used >= 64 {
            self.bytes.extend_from_slice(&self.pending.to_le_bytes());
            self.used -= 64;
            self.pending = number.unbounded_shr((width - self.used) as u32);
        }
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.bytes.extend_from_slice(&self.pending.to_le_bytes()[..self.used.div_ceil(8)]);
        self.bytes
    }
}

/// At least 57 bits from bit `at` on, with zeros past the end.
pub fn window(bytes: &[u8], at: usize) -> u64 {
    fn last_word(bytes: &[u8], start: usize) -> u64 {
        bytes.iter().skip(start).rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
    }
    let word = bytes.get(at / 8..at / 8 + 8).and_then(<[u8]>::first_chunk);
    word.map_or_else(|| last_word(bytes, at / 8), |word| u64::from_le_bytes(*word)) >> (at % 8)
}

fn bits_at(bytes: &[u8], at: usize, width: usize) -> u64 {
    if width <= 56 {
        return window(bytes, at) & ((1 << width) - 1);
    }
    window(bytes, at) & 0xffff_ffff | (window(bytes, at + 32) & ((1 << (width - 32)) - 1)) << 32
}

/// How many numbers there are of each bit length, which is all that a code's size depends on.
pub struct Lengths([u32; 65]);

impl Lengths {
    pub fn of(numbers: impl Iterator<Item = u64>) -> Self {
        let mut counts = [0; 65];
        numbers.for_each(|number| counts[bit_length(number)] += 1);
        Lengths(counts)
    }

    /// The size in bits of the best code, and its first byte.
    pub fn best(mut self) -> (usize, u8) {
        let (dense, all) = (self.best_dense(), self.count());
        self.0[0] = 0;
        let set = self.count();
        if set == 0 || set * 2 > all {
            return dense;
        }
        dense.min((self.best_dense().0 + set * (bit_length((all / set) as u64) + 1) + 40, SPARSE))
    }

    fn count(&self) -> usize {
        self.0.iter().sum::<u32>() as usize
    }

    fn best_dense(&self) -> (usize, u8) {
        let (count, width) = (self.count(), self.0.iter().rposition(|&count| count > 0).unwrap_or(0));
        let mut best = (count * width, width as u8);
        let (mut longer, mut excess) = (0, 0);
        for k in (0..width).rev() {
            longer += self.0[k + 1] as usize;
            excess += longer;
            // The extra eighth of a bit stands for the slower decoding.
            best = best.min((count * (k + 1) + 2 * excess - longer + 24 + count / 8, CLASSES + k as u8));
        }
        best
    }
}

/// Writes `numbers` in the code that [`Lengths::best`] named.
pub fn write(out: &mut Vec<u8>, numbers: &[u64], code: u8) {
    out.push(code);
    match code {
        SPARSE => write_sparse(out, numbers),
        CLASSES.. => write_classes(out, numbers, (code - CLASSES).into()),
        width => {
            let mut bits = BitWriter::default();
            numbers.iter().for_each(|&number| bits.put(number, width.into()));
            out.extend(bits.finish());
        }
    }
}

fn write_sparse(out: &mut Vec<u8>, numbers: &[u64]) {
    let runs = numbers.split_inclusive(|&number| number != 0);
    let (gaps, set): (Vec<_>, Vec<_>) =
        runs.filter_map(|run| Some((run.len() as u64 - 1, run.last()?.checked_sub(1)?))).unzip();
    put_number(out, set.len() as u64);
    for part in [gaps, set] {
        write(out, &part, Lengths::of(part.iter().copied()).best_dense().1);
    }
}

fn write_classes(out: &mut Vec<u8>, numbers: &[u64], k: usize) {
    let (mut classes, mut mantissas) = (BitWriter::default(), BitWriter::default());
    for &number in numbers {
        let class = bit_length(number).saturating_sub(k);
        let width = k + class.saturating_sub(1);
        classes.put(0, class);
        classes.put(1, 1);
        mantissas.put(number & ((1 << width) - 1), width);
    }
    put_string(out, &classes.finish());
    put_string(out, &mantissas.finish());
}

/// Fills `out`, which must hold zeros.
pub fn read(input: &mut Reader, out: &mut [u64]) -> Result<(), Corrupt> {
    if input.rest().first() != Some(&SPARSE) {
        return read_dense(input, out);
    }
    input.byte()?;
    let count = input.number()?;
    ensure(count <= out.len() as u64, BAD.0)?;
    let mut parts = vec![0; 2 * count as usize];
    let (gaps, set) = parts.split_at_mut(count as usize);
    read_dense(input, gaps)?;
    read_dense(input, set)?;
    let mut slots = out.iter_mut();
    for (&gap, &number) in gaps.iter().zip(&*set) {
        *slots.nth(gap as usize).ok_or(BAD)? = number.wrapping_add(1);
    }
    Ok(())
}

fn read_dense(input: &mut Reader, out: &mut [u64]) -> Result<(), Corrupt> {
    match input.byte()? {
        0 => Ok(()),
        width @ 1..=64 => {
            let (bytes, width) = (input.rest(), usize::from(width));
            input.take((out.len() * width).div_ceil(8))?;
            match width {
                ..=7 => unpack::<8>(bytes, width, out),
                8..=14 => unpack::<4>(bytes, width, out),
                15..=28 => unpack::<2>(bytes, width, out),
                _ => (0..).zip(out).for_each(|(index, slot)| *slot = bits_at(bytes, index * width, width)),
            }
            Ok(())
        }
        code @ CLASSES..192 => read_classes(input.string()?, input.string()?, (code - CLASSES).into(), out),
        _ => Err(BAD),
    }
}

/// Takes `N` numbers from each window, which halves the instructions that unpacking takes.
fn unpack<const N: usize>(bytes: &[u8], width: usize, out: &mut [u64]) {
    let (mask, mut at) = ((1 << width) - 1, 0);
    let mut fill = |group: &mut [u64]| {
        let mut word = window(bytes, at);
        group.iter_mut().for_each(|slot| (*slot, word) = (word & mask, word >> width));
        at += N * width;
    };
    let (groups, rest) = out.as_chunks_mut::<N>();
    groups.iter_mut().for_each(|group| fill(group));
    fill(rest);
}

fn read_classes(classes: &[u8], mantissas: &[u8], k: usize, out: &mut [u64]) -> Result<(), Corrupt> {
    let mut shapes = [(0, 0, 0); 65];
    let shapes = &mut shapes[..=64 - k];
    for (class, shape) in shapes.iter_mut().enumerate() {
        let width = k + class.saturating_sub(1);
        *shape = (width, (1 << width) - 1, u64::from(class > 0) << width);
    }
    let (mut word, mut word_at, mut class_at, mut at) = (window(classes, 0), 0, 0, 0);
    for slot in out {
        while word == 0 {
            word_at += 64;
            ensure(word_at < classes.len() * 8, BAD.0)?;
            word = window(classes, word_at);
        }
        let stop = word_at + word.trailing_zeros() as usize;
        word &= word - 1;
        let &(width, mask, top) = shapes.get(stop - class_at).ok_or(BAD)?;
        *slot = top | if width <= 56 { window(mantissas, at) & mask } else { bits_at(mantissas, at, width) };
        (class_at, at) = (stop + 1, at + width);
    }
    Ok(())
}
