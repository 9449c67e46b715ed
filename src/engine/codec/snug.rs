//! Bytes that are kept for long and seldom read. In one allocation they would lose 9% on average to its size class.

use std::borrow::Cow;

use crate::engine::base::memory::{allocated, size_class_below};

/// Joining more than this would slow every read.
const MOST_SPLIT_BYTES: usize = 64 << 10;

/// A piece that fills a size class, and the rest. Or the whole, if that wastes little.
#[derive(Clone, Debug, Default)]
pub struct SnugBytes([Box<[u8]>; 2]);

impl SnugBytes {
    pub fn new(bytes: &[u8]) -> Self {
        let len = bytes.len();
        let is_wasteful = len <= MOST_SPLIT_BYTES && allocated(len) - len >= 32.max(len / 64);
        let (first, rest) = bytes.split_at(if is_wasteful { size_class_below(len) } else { len });
        SnugBytes([first.into(), rest.into()])
    }

    pub fn whole(bytes: Vec<u8>) -> Self {
        SnugBytes([bytes.into(), Box::default()])
    }

    pub fn get(&self) -> Cow<'_, [u8]> {
        match &self.0 {
            [whole, rest] if rest.is_empty() => Cow::Borrowed(whole),
            pieces => Cow::Owned(pieces.concat()),
        }
    }

    /// All of it, if [`SnugBytes::get`] borrows.
    pub fn first_piece(&self) -> &[u8] {
        &self.0[0]
    }

    pub fn heap_size(&self) -> usize {
        self.0.iter().map(|piece| allocated(piece.len())).sum()
    }

    pub fn relocated(self, relocate: &mut dyn FnMut(Box<[u8]>) -> Box<[u8]>) -> Self {
        SnugBytes(self.0.map(|piece| if piece.is_empty() { piece } else { relocate(piece) }))
    }
}
