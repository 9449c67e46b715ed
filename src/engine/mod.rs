//! The stream itself. Knows no server, clock or setting: time and settings are arguments.
#![forbid(unsafe_code)]

pub mod codec;
pub mod fields;
pub mod id;
pub mod rows;
pub mod wire;
