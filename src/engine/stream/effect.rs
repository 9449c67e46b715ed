//! Every way in which a stream can change.

use crate::engine::entry::fields::{Batch, Fields};
use crate::engine::entry::format::Ids;
use crate::engine::entry::id::Id;
use crate::engine::group::Change;
use crate::engine::group::set::Span;
use crate::engine::log::{StoredBlock, StoredRows};
use crate::engine::stream::Marks;
use crate::engine::stream::dedup::{DedupSettings, Memo};
use crate::engine::stream::retention::Settings;
use crate::engine::wire::format::{format_enum, format_struct};

format_enum! {
    pub enum Effect<'a> {
        /// Makes the key. Only ever first.
        1 => Create,
        /// The entries get consecutive IDs from `first`.
        2 => Append { first: Id, batch: Batch<'a> },
        /// A deletion by ID, which moves `max-deleted-entry-id`.
        3 => Delete { ids: Ids<'a> },
        /// A trim or limit drops the oldest entries.
        4 => Trim { count: u64 },
        /// A trim or limit drops entries that no group needs.
        5 => Evict { ids: Ids<'a> },
        /// Every group drops its pending records up to this ID whose entries are gone.
        6 => ForgetThrough { id: Id },
        7 => SetMarks { marks: Marks },
        8 => CreateGroup { name: &'a [u8], cursor: Id, entries_read: Option<u64> },
        9 => DestroyGroup { name: &'a [u8] },
        10 => Group { name: &'a [u8], change: Change<'a> },
        /// Appends were refused for lack of room.
        12 => Reject { count: u64 },
        13 => Schedule { ticket: u64, due: u64, fields: Fields<'a> },
        14 => Unschedule { tickets: Vec<u64> },
        /// Appends the scheduled entry that is due first.
        15 => Fire { id: Id },
        16 => ConfigureDedup { settings: DedupSettings },
        17 => Remember { producer: &'a [u8], token: &'a [u8], memo: Memo },
        /// An append was recognised as a repeat.
        18 => Duplicate,
        /// Forgets the oldest `most` appends that were made before this time.
        19 => ExpireMemos { before: u64, most: u64 },
        20 => RestoreBlock { block: StoredBlock<'a> },
        21 => RestoreRows { rows: StoredRows<'a> },
        23 => Configure { settings: Settings },
        24 => RestoreTotals { totals: Box<Totals> },
        25 => RestoreVolume { earlier: Option<u64>, bytes: &'a [u8] },
        26 => RestoreSharingBlock { block: StoredBlock<'a>, volumes: Vec<u64> },
    }
}

format_struct! {
    /// What a snapshot holds that no other effect can set without side effects.
    pub struct Totals {
        pub settings: Settings,
        pub delivered: Vec<Span>,
        pub last_ticket: u64,
        pub remembered: u64,
        pub duplicates: u64,
    }
}
