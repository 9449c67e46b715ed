//! Tests against real servers. `make test` runs them; to run them by hand, set `XS_SERVER`.

#[path = "../support/mod.rs"]
pub mod support;

mod harness;
