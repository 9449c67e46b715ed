//! Compressed streams with self-recovering consumer groups, as a module for Valkey and Redis.
//!
//! Three layers, with arrows one way: `host` → `command` → `engine`. See `docs/architecture.md`.

pub mod command;
pub mod engine;
mod host;
