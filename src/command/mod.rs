//! The commands: parsing, planning calls and replies. Reaches the server only through [`Server`] and [`Reply`].
#![forbid(unsafe_code)]

mod ack;
mod add;
mod apply;
pub(crate) mod args;
mod call;
mod claim;
mod convert;
mod dead;
mod delete;
mod encoder;
mod error;
mod group;
mod help;
mod info;
pub(crate) mod payload;
mod pending;
mod policy;
mod primary_forms;
mod range;
pub(crate) mod read;
mod reply;
mod room;
mod schedule;
mod search;
mod server;
mod settings;
mod stats;
pub mod syntax;
pub mod table;

pub use self::call::{Call, CallBuffers};
pub use self::convert::{Conversion, Direction};
pub use self::encoder::Encoder;
pub use self::error::{Error, Outcome};
pub use self::primary_forms::needs_primary;
pub use self::reply::{Reply, Shape};
pub use self::search::Progress;
pub use self::server::{Dialect, Origin, Replication, Search, Server, Wait, Want, Writing};
