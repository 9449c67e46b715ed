//! Private servers and an exact client, for the tests and the benchmark.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `XS_SERVER` | The server binary (required) |
//! | `XS_MODULE` | The module to load; by default the one built with the running binary |
//! | `XS_WRAPPER` | A command to run each server under, such as `valgrind --error-exitcode=1` |
//!
//! Declare this as `pub mod support;`, so that a binary need not use all of it.

mod client;
mod cluster;
mod host;
mod reply;
mod server;

use std::time::{Duration, Instant};

pub use client::{Client, Command, Info};
pub use cluster::{Cluster, ClusterClient};
pub use host::{Host, host, module_path};
pub use reply::Reply;
pub use server::Server;

/// How long anything may take before a test fails. Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Polls until `condition` holds. `what` completes the failure message "gave up waiting until …".
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    let mut pause = Duration::from_millis(1);
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(25));
    }
}
