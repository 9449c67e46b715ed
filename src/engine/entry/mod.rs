//! One entry: its ID and fields, rows of them, and tests on their values.

pub mod fields;
pub mod filter;
pub mod format;
pub mod id;
pub mod marks;
pub mod number;
pub mod rows;
