//! What a stream remembers of the IDs that it has given out.

use super::id::Id;
use crate::engine::wire::format::format_struct;

format_struct! {
    #[derive(Copy, Default)]
    pub struct Marks {
        /// No entry is above it.
        pub last_id: Id,
        pub max_deleted: Id,
        /// Entries ever appended.
        pub added: u64,
    }
}
