//! The threads, which see only sealed blocks.

pub mod compressor;
pub mod read_ahead;
pub mod worker;
