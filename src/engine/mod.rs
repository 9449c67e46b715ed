//! The stream itself. Knows no server, clock or setting: time and settings are arguments.
//!
//! Each module uses only those declared before it.
#![forbid(unsafe_code)]

pub mod base;

pub mod wire;

pub mod entry;

pub mod codec;

pub mod log;

pub mod report;

pub mod group;

pub mod stream;

pub mod record;

pub mod plan;
