//! The commands and the engine against naive models, in memory and on virtual time.
//!
//! `XS_ROUNDS=50` runs fifty times as many seeds. A failure names its seed, and `XS_SEED` runs that one alone.

pub mod sandbox;

mod cliffs;
mod deployment;
mod dice;
mod guarantees;
mod log;
mod many_groups;
mod naive;
mod pending;
mod shrinking;
mod simulation;
mod stories;
mod work;
