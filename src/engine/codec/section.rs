//! Bytes, compressed with zstd where that pays.
//!
//! ```text
//! section = length, chunk…      a chunk for every 256 KiB begun
//! chunk   = 0, the bytes  |  string of a zstd frame, ballast  |  1, series, string of a primed frame, ballast
//! ```

use std::cell::RefCell;

use xxhash_rust::xxh3::xxh3_64;
use zstd::zstd_safe::CParameter::{self, ChainLog, CompressionLevel, HashLog, MinMatch};
use zstd::zstd_safe::{CCtx, DCtx, Strategy};

use super::memory::MemoryLimit;
use super::volume::Series;
use crate::engine::wire::{Corrupt, Reader, ensure, put_number, put_string};

/// Bounds the compression context, and how far memory runs ahead of what has really been decoded.
const CHUNK: usize = 256 << 10;
/// A frame takes microseconds to set up when read, so it must save this much and a sixteenth.
const LEAST_SAVING: usize = 64;

/// No chunk after the first is smaller than this share of its bytes, so a small block cannot decode to a huge one.
const MOST_EXPANSION: usize = 128;

thread_local! {
    static DECOMPRESSOR: RefCell<Option<DCtx<'static>>> = const { RefCell::new(None) };
}

/// Frees this thread's decompression context.
pub fn release_decompressor() {
    DECOMPRESSOR.take();
}

/// Too short for the length of a frame.
const PRIMED: u8 = 1;

pub struct Compressor {
    plain: CCtx<'static>,
    primed: CCtx<'static>,
    frame: Vec<u8>,
}

impl Default for Compressor {
    fn default() -> Self {
        let context = |own: &[CParameter]| {
            let mut context = CCtx::create();
            let common = [CompressionLevel(5), MinMatch(6), HashLog(14), ChainLog(14)];
            for &parameter in common.iter().chain(own) {
                context.set_parameter(parameter).expect("the parameter is in range");
            }
            context
        };
        // The slower search wins back most of what cutting a column into pages costs.
        let primed = context(&[CParameter::Strategy(Strategy::ZSTD_lazy)]);
        Compressor { plain: context(&[]), primed, frame: Vec::new() }
    }
}

impl Compressor {
    pub fn write(&mut self, out: &mut Vec<u8>, bytes: &[u8]) {
        write(out, bytes, &mut self.plain, &mut self.frame, None);
    }

    /// `series` is what the block calls the primer.
    pub fn prime(&mut self, series: usize, primer: &[u8]) -> Primed<'_> {
        self.primed.load_dictionary(primer).expect("any text is a dictionary");
        Primed { compressor: self, series }
    }
}

pub struct Primed<'a> {
    compressor: &'a mut Compressor,
    series: usize,
}

impl Primed<'_> {
    pub fn write(&mut self, out: &mut Vec<u8>, bytes: &[u8]) {
        write(out, bytes, &mut self.compressor.primed, &mut self.compressor.frame, Some(self.series));
    }
}

fn write(out: &mut Vec<u8>, bytes: &[u8], context: &mut CCtx, frame: &mut Vec<u8>, series: Option<usize>) {
    // A frame that only copies from its primer has no tables to set up.
    let least_saving = if series.is_some() { 16 } else { LEAST_SAVING };
    put_number(out, bytes.len() as u64);
    for (start, chunk) in (0..).step_by(CHUNK).zip(bytes.chunks(CHUNK)) {
        let most = (chunk.len() - chunk.len() / 16).saturating_sub(least_saving);
        frame.clear();
        frame.reserve(zstd::zstd_safe::compress_bound(chunk.len()));
        if most > 32 && context.compress2(frame, chunk).is_ok_and(|len| len <= most) {
            series.into_iter().for_each(|series| out.extend([PRIMED, series as u8]));
            put_string(out, frame);
            out.extend(ballast(start, chunk.len(), frame));
        } else {
            out.push(0);
            out.extend_from_slice(chunk);
        }
    }
}

/// What follows a frame that is too small for its chunk. It is noise, or the server's own compression would undo it.
fn ballast(start: usize, size: usize, frame: &[u8]) -> impl ExactSizeIterator<Item = u8> + use<> {
    let len = if start == 0 { 0 } else { (size / MOST_EXPANSION).saturating_sub(frame.len()) };
    (start..start + len).map(|at| xxh3_64(&(at as u64).to_le_bytes()) as u8)
}

pub fn read(input: &mut Reader, memory: &MemoryLimit, series: &[Series]) -> Result<Vec<u8>, Corrupt> {
    let len = input.number()? as usize;
    memory.spend(len, 1)?;
    let mut bytes = Vec::new();
    while bytes.len() < len {
        let start = bytes.len();
        let size = CHUNK.min(len - start);
        if bytes.capacity() < start + size {
            bytes.reserve_exact(start.clamp(size, len - start));
        }
        let mut primer = &[][..];
        if input.rest().first() == Some(&PRIMED) {
            input.byte()?;
            primer = Series::pick(series, input.number()?)?.primer()?;
        }
        match input.string()? {
            [] => bytes.extend_from_slice(input.take(size)?),
            frame => {
                let ballast = ballast(start, size, frame);
                let is_weighted = input.take(ballast.len())?.iter().copied().eq(ballast);
                ensure(is_weighted, "a block expands past the limit")?;
                bytes.resize(start + size, 0);
                let made = DECOMPRESSOR.with_borrow_mut(|context| {
                    context.get_or_insert_with(DCtx::create).decompress_using_dict(
                        &mut bytes[start..],
                        frame,
                        primer,
                    )
                });
                ensure(made == Ok(size), "a block holds a bad zstd frame")?;
            }
        }
    }
    Ok(bytes)
}
