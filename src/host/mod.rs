//! Everything that touches the server, a clock or a thread. All of the crate's `unsafe` is here.
//!
//! Each module uses only those declared before it. Where a lower one must call a higher one, [`load`] hands it the function.
#![deny(clippy::undocumented_unsafe_blocks)]

#[macro_use]
mod sys;

mod access;

mod value;

mod threads;

mod blocking;

mod convert;

mod session;

mod drop_in;

mod dispatch;

mod background;

mod info;

mod load;
