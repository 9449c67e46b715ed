//! Everything that touches the server, a clock or a thread. All of the crate's `unsafe` is here.
#![deny(clippy::undocumented_unsafe_blocks)]

#[macro_use]
mod functions;

mod acl;
mod agenda;
mod allocator;
mod answer;
mod api;
mod audience;
mod blocking;
mod compressor;
mod convert;
mod data_type;
mod deadlines;
mod defrag;
mod dispatch;
mod drop_in;
mod ended_waits;
mod events;
mod filter;
mod flavour;
mod global;
mod info;
mod key;
mod key_specs;
mod load;
mod native_rights;
mod probe;
mod read_ahead;
mod register;
mod reply;
mod role;
mod route_hint;
mod routing;
mod session;
mod settings;
mod timer;
mod value;
mod waiters;
mod worker;
