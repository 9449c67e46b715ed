//! Times are Unix milliseconds.

/// The deadline of something that will not happen by itself.
pub const NEVER: u64 = u64::MAX;

/// `delay` after `time`, at most the largest time that fits a reply.
pub fn after(time: u64, delay: u64) -> u64 {
    time.saturating_add(delay).min(i64::MAX as u64)
}
