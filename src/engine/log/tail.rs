//! When a log's growing block is sealed or tidied.

use super::Log;
use super::block::Block;
use crate::engine::codec;

/// A smaller tail gains less from compression than a sealed block's bookkeeping costs.
const SMALLEST_SEALED_BYTES: u32 = 512;
/// Compressing a block has a fixed cost, which this many entries outweigh.
const BURST_ENTRIES: u16 = 128;
/// So do half of the log's bytes, within these bounds. Smaller blocks would be merged, and so compressed, many times.
const BURST_BYTES: (u64, u64) = (12 << 10, 64 << 10);
/// The least that a log which loses its oldest entries puts in a block.
const SMALLEST_SHEDDING_BYTES: usize = 4 << 10;

/// How soon a log wants the compressor's next visit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Visit {
    Soon,
    /// Entries trickle in, and compressing each as it came would cost many times what appending it does.
    Eventually,
}

/// A short capped stream would otherwise carry a whole block of deleted entries.
pub(super) fn is_wasteful_tail(block: &Block) -> bool {
    (block.live <= block.len / 4 && block.len >= 32 || block.live <= block.len / 2 && block.row_bytes >= 1024)
        && block.sealed().is_none()
}

impl Log {
    /// How soon the tail is worth compressing, should the log go idle.
    pub(super) fn tail_visit(&self) -> Option<Visit> {
        let tail = self.tail().filter(|tail| tail.row_bytes >= SMALLEST_SEALED_BYTES)?;
        let has_gone_idle = self.derived.as_ref().is_some_and(|derived| derived.has_gone_idle);
        let is_burst = tail.len >= BURST_ENTRIES
            || u64::from(tail.row_bytes) >= (self.bytes / 2).clamp(BURST_BYTES.0, BURST_BYTES.1)
            || (!has_gone_idle && (tail.len > 1 || tail.row_bytes >= 8 * SMALLEST_SEALED_BYTES));
        Some(if is_burst { Visit::Soon } else { Visit::Eventually })
    }

    /// Whether a tail of this size is complete.
    ///
    /// Memory comes back only a block at a time, so a log that loses entries at its front keeps its blocks to about an eighth
    /// of itself. They end just short of a power of two, which the allocator wastes nothing on.
    #[inline]
    pub(super) fn is_full_tail(&mut self, entries: usize, row_bytes: usize) -> bool {
        if codec::is_full(entries, row_bytes) {
            return true;
        }
        if 2 * row_bytes < SMALLEST_SHEDDING_BYTES || 32 * row_bytes < self.bytes as usize {
            return false;
        }
        let is_shedding = self.derived.as_ref().is_some_and(|derived| derived.is_shedding)
            || self.blocks.front().is_some_and(|front| front.dead.is_dead(0));
        let limit = || (self.bytes as usize / 12).next_power_of_two().max(SMALLEST_SHEDDING_BYTES);
        let is_full = is_shedding && row_bytes + row_bytes / entries > limit();
        if is_full {
            self.derived().is_shedding = true;
        }
        is_full
    }
}
