//! The ways in to a command: a client's call, the filter before it, and a blocked client's next run.

pub mod filter;
mod handlers;
pub mod register;
pub mod reply_path;
pub mod rerun;
