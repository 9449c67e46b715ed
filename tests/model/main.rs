//! The commands and the engine against naive models, in memory and on virtual time.

pub mod sandbox;

mod stories;
