//! NATS JetStream as a peer: a private server, a client for it, and a leased work queue on both.

mod connection;
mod queue;
mod server;

pub use queue::Queue;
pub use server::{Program, Server};
