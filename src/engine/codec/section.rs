//! Bytes, compressed with zstd where that pays.
//!
//! ```text
//! section = length, chunk…      a chunk for every 256 KiB begun
//! chunk   = 0, the bytes  |  string of a zstd frame, ballast
//! ```

use std::cell::RefCell;

use xxhash_rust::xxh3::xxh3_64;
use zstd::zstd_safe::{CCtx, CParameter, DCtx};

use super::part::MemoryLimit;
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
pub fn release_thread_state() {
    DECOMPRESSOR.take();
}

pub struct Compressor {
    context: CCtx<'static>,
    frame: Vec<u8>,
}

impl Default for Compressor {
    fn default() -> Self {
        let mut context = CCtx::create();
        let (level, shortest_match) = (CParameter::CompressionLevel(5), CParameter::MinMatch(6));
        for parameter in [level, shortest_match, CParameter::HashLog(14), CParameter::ChainLog(14)] {
            context.set_parameter(parameter).expect("the parameter is in range");
        }
        Compressor { context, frame: Vec::new() }
    }
}

impl Compressor {
    pub fn write(&mut self, out: &mut Vec<u8>, bytes: &[u8]) {
        put_number(out, bytes.len() as u64);
        for (start, chunk) in (0..).step_by(CHUNK).zip(bytes.chunks(CHUNK)) {
            if let Some(frame) = self.shrink(chunk) {
                put_string(out, frame);
                out.extend(ballast(start, chunk.len(), frame));
            } else {
                out.push(0);
                out.extend_from_slice(chunk);
            }
        }
    }

    fn shrink(&mut self, chunk: &[u8]) -> Option<&[u8]> {
        let most = (chunk.len() - chunk.len() / 16).checked_sub(LEAST_SAVING).filter(|&most| most > 32)?;
        self.frame.clear();
        self.frame.reserve(zstd::zstd_safe::compress_bound(chunk.len()));
        let len = self.context.compress2(&mut self.frame, chunk).ok()?;
        (len <= most).then_some(&self.frame)
    }
}

/// What follows a frame that is too small for its chunk. It is noise, or the server's own compression would undo it.
fn ballast(start: usize, size: usize, frame: &[u8]) -> impl ExactSizeIterator<Item = u8> + use<> {
    let len = if start == 0 { 0 } else { (size / MOST_EXPANSION).saturating_sub(frame.len()) };
    (start..start + len).map(|at| xxh3_64(&(at as u64).to_le_bytes()) as u8)
}

pub fn read(input: &mut Reader, memory: &MemoryLimit) -> Result<Vec<u8>, Corrupt> {
    let len = input.number()? as usize;
    memory.spend(len, 1)?;
    let mut bytes = Vec::new();
    while bytes.len() < len {
        let start = bytes.len();
        let size = CHUNK.min(len - start);
        if bytes.capacity() < start + size {
            bytes.reserve_exact(start.clamp(size, len - start));
        }
        match input.string()? {
            [] => bytes.extend_from_slice(input.take(size)?),
            frame => {
                let ballast = ballast(start, size, frame);
                let is_weighted = input.take(ballast.len())?.iter().copied().eq(ballast);
                ensure(is_weighted, "a block expands past the limit")?;
                bytes.resize(start + size, 0);
                let made = DECOMPRESSOR.with_borrow_mut(|context| {
                    context.get_or_insert_with(DCtx::create).decompress(&mut bytes[start..], frame)
                });
                ensure(made == Ok(size), "a block holds a bad zstd frame")?;
            }
        }
    }
    Ok(bytes)
}
