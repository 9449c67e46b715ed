//! Everything that touches the server, a clock or a thread. All of the crate's `unsafe` is here.
#![deny(clippy::undocumented_unsafe_blocks)]

#[macro_use]
mod api;

mod acl;
mod agenda;
mod allocator;
mod answer;
mod audience;
mod blocking;
mod compressor;
mod convert;
mod data_type;
mod deadlines;
mod defrag;
mod drop_in;
mod events;
mod flavour;
mod global;
mod info;
mod key;
mod load;
mod read_ahead;
mod register;
mod reply;
mod session;
mod settings;
mod timer;
mod value;
mod waiters;
mod worker;
