//! Clients that wait, for entries or for the next step of a search. Knows nothing of how a command runs.

pub mod client;
pub mod ended_waits;
pub mod ending;
mod handle;
pub mod searches;
pub mod waiters;
pub mod wake;
