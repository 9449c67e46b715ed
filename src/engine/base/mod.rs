//! Small tools that know nothing of streams.

pub mod lazy;
pub mod memory;
pub mod slots;
pub mod spare;
pub mod thin_map;
pub mod time;
pub mod work;
