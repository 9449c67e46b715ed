//! The stream itself. Knows no server, clock or setting: time and settings are arguments.
#![forbid(unsafe_code)]

mod apply;
pub mod codec;
pub mod dedup;
pub mod effect;
pub mod fields;
pub mod filter;
mod format;
pub mod group;
pub mod id;
mod lazy;
pub mod log;
pub mod memory;
pub mod number;
pub mod pending;
pub mod plan;
pub mod report;
pub mod retention;
mod roster;
pub mod rows;
pub mod schedule;
pub mod snapshot;
mod standings;
pub mod stream;
pub mod time;
pub mod wire;
