//! Every way in which one group can change. Each leaves alone the IDs that it does not apply to.

use super::policy::Policy;
use super::stored::Stored;
use crate::engine::entry::format::Ids;
use crate::engine::entry::id::Id;
use crate::engine::wire::format::{format_enum, format_struct};

format_enum! {
    pub enum Change<'a> {
        /// Creates the consumer if need be, as do `Deliver` and `Assign`.
        1 => Seen { consumer: &'a [u8], at: u64 },
        /// Delivers the lowest `turns` held entries whose turn has come, then moves the cursor over up to `steps`
        /// entries, delivering those that need not be skipped or held.
        2 => Deliver { consumer: &'a [u8], at: u64, turns: u64, steps: u64, noack: bool },
        /// Delivers pending entries again.
        3 => Assign { how: Assignment<'a>, ids: Ids<'a> },
        4 => Ack { ids: Ids<'a> },
        /// Drops pending records without an acknowledgement.
        5 => Forget { ids: Ids<'a> },
        /// Fails deliveries at the end of their leases.
        6 => Expire { ids: Ids<'a> },
        7 => Nack { how: Nack<'a>, ids: Ids<'a> },
        8 => Extend { until: u64, ids: Ids<'a> },
        /// Makes dead letters of entries that may be delivered no more.
        9 => Bury { at: u64, ids: Ids<'a> },
        10 => Revive { at: u64, ids: Ids<'a> },
        11 => DropDead { ids: Ids<'a> },
        12 => SetCursor { cursor: Id, entries_read: Option<u64> },
        /// `CLAIM … LASTID`, which leaves everything else as it is.
        13 => RaiseCursor { cursor: Id },
        14 => SetPolicy { policy: Policy, at: u64 },
        15 => RemoveConsumer { consumer: &'a [u8], at: u64 },
        16 => Restore { part: Stored<'a> },
    }
}

format_struct! {
    #[derive(Copy)]
    pub struct Assignment<'a> {
        pub consumer: &'a [u8],
        pub at: u64,
        /// How long ago the delivery is to have been.
        pub idle_ms: u64,
        pub recount: Recount,
        /// A history read, which does not count as the consumer's activity.
        pub is_reread: bool,
        /// Also takes entries that exist but are not pending.
        pub force: bool,
    }
}

format_enum! {
    #[derive(Copy)]
    pub enum Recount {
        0 => Keep,
        1 => Increment,
        2 => Set { deliveries: u64 },
    }
}

impl Recount {
    /// The delivery count of an entry that had this one.
    #[inline]
    pub fn after(self, deliveries: u64) -> u64 {
        match self {
            Recount::Keep => deliveries,
            Recount::Increment => deliveries + 1,
            Recount::Set { deliveries } => deliveries,
        }
    }
}

format_struct! {
    #[derive(Copy)]
    pub struct Nack<'a> {
        pub mode: NackMode,
        pub at: u64,
        pub delay_ms: Option<u64>,
        pub deliveries: Option<u64>,
        pub reason: Option<&'a [u8]>,
        pub force: bool,
    }
}

format_enum! {
    #[derive(Copy)]
    pub enum NackMode {
        0 => Silent,
        1 => Fail,
        2 => Fatal,
    }
}
