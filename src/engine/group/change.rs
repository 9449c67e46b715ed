//! Every way in which one group can change. Each names its outcome, so that applying it consults no policy
//! but the length of a lease, and leaves alone the IDs that it does not apply to.

use smallvec::SmallVec;

use super::policy::Policy;
use super::stored::Stored;
use crate::engine::entry::format::Ids;
use crate::engine::entry::id::Id;
use crate::engine::wire::format::{format_enum, format_struct};

format_enum! {
    pub enum Change<'a> {
        /// Creates the consumer if need be, as do `Deliver` and `Assign`.
        1 => Seen { consumer: &'a [u8], at: u64 },
        /// Delivers pending entries again.
        3 => Assign { how: Assignment<'a>, ids: Ids<'a> },
        4 => Ack { ids: Ids<'a> },
        /// Drops pending records without an acknowledgement.
        5 => Forget { ids: Ids<'a> },
        8 => Extend { until: u64, ids: Ids<'a> },
        /// Dead letters become due again. Under `ORDERBY` each takes its value's turn, or queues for it.
        10 => Revive { at: u64, ids: Ids<'a> },
        11 => DropDead { ids: Ids<'a> },
        12 => SetCursor { cursor: Id, entries_read: Option<u64> },
        /// `CLAIM … LASTID`, which leaves everything else as it is.
        13 => RaiseCursor { cursor: Id },
        16 => Restore { part: Stored<'a> },
        /// Delivers these `held` entries, and then moves the cursor over the runs.
        17 => Deliver { consumer: &'a [u8], at: u64, noack: bool, held: Ids<'a>, runs: Runs },
        /// Moves the cursor over runs that deliver nothing, as one step of a long search.
        18 => Pass { runs: Runs },
        /// Under a lease, ends deliveries. One that is to be retried keeps its owner until then.
        19 => Fail { fates: Fates<'a> },
        /// Takes entries from their owners. Without a lease they join the line of released ones, whatever their fate.
        20 => Release { how: Release<'a>, fates: Fates<'a> },
        21 => SetPolicy { policy: Policy, at: u64 },
        /// Under a lease its entries are due again at `at`, or when their backoff ends. Otherwise they are dropped.
        22 => RemoveConsumer { consumer: &'a [u8], at: u64 },
        23 => ReviveAll { at: u64 },
        24 => DropAllDead,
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
        /// Takes back a delivery.
        3 => Refund,
    }
}

impl Recount {
    /// The delivery count of an entry that had this one.
    pub fn after(self, deliveries: u64) -> u64 {
        match self {
            Recount::Keep => deliveries,
            Recount::Increment => deliveries + 1,
            Recount::Set { deliveries } => deliveries,
            Recount::Refund => deliveries.saturating_sub(1),
        }
    }
}

format_struct! {
    #[derive(Copy)]
    pub struct Release<'a> {
        pub at: u64,
        pub recount: Recount,
        /// Kept for the entry's dead letter.
        pub reason: Option<&'a [u8]>,
        /// Also takes entries that exist but are not pending.
        pub force: bool,
    }
}

format_enum! {
    /// What becomes of a failed delivery. One whose entry is gone is dropped instead.
    #[derive(Copy)]
    pub enum Fate<'a> {
        0 => Retry { due: u64 },
        /// `reason` is for an entry that was given none.
        1 => Die { at: u64, reason: &'a [u8] },
    }
}

format_struct! {
    pub struct Fated<'a> {
        pub fate: Fate<'a>,
        pub ids: Ids<'a>,
    }
}

pub type Fates<'a> = Vec<Fated<'a>>;

/// Lists IDs in order with their fates, each of which is written once for all its neighbours.
pub fn fates<'a>(ids: &'a [Id], mut fate_of: impl FnMut(usize) -> Fate<'a>) -> Fates<'a> {
    let (mut fates, mut start) = (Fates::new(), 0);
    for at in 0..ids.len() {
        let fate = fate_of(at);
        match fates.last_mut() {
            Some(last) if last.fate == fate => last.ids = ids[start..=at].into(),
            _ => {
                start = at;
                fates.push(Fated { fate, ids: ids[at..=at].into() });
            }
        }
    }
    fates
}

format_enum! {
    /// What the cursor does with an entry as it moves over it.
    #[derive(Copy)]
    pub enum Passage {
        0 => Deliver,
        /// It is to be delivered later.
        1 => Hold,
        /// It is passed over.
        2 => Skip,
    }
}

format_struct! {
    /// The next `count` entries above the cursor.
    #[derive(Copy)]
    pub struct Run {
        pub passage: Passage,
        pub count: u64,
    }
}

pub type Runs = SmallVec<[Run; 1]>;

pub fn extend_runs(runs: &mut Runs, passage: Passage, count: u64) {
    match runs.last_mut() {
        Some(last) if last.passage == passage => last.count += count,
        _ => runs.push(Run { passage, count }),
    }
}
