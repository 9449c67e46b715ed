//! The server's API, made safe. Knows nothing of our streams or commands.

#[macro_use]
pub mod functions;

pub mod allocator;
pub mod api;
pub mod call;
pub mod capabilities;
pub mod incoming;
pub mod locked;
pub mod raw_call;
pub mod raw_reply;
mod reply;
pub mod role;
pub mod settings;
pub mod timer;
