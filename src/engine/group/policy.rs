//! How a group recovers from failed deliveries. Every number is off at 0.

use std::sync::Arc;

use crate::engine::base::lazy::Vacant;
use crate::engine::wire::format::format_tagged;

format_tagged! {
    pub struct Policy {
        1 => lease_ms: u64,
        2 => backoff_min_ms: u64,
        3 => backoff_max_ms: u64,
        4 => max_deliver: u64,
        5 => max_pending: u64,
        6 => order_by: Option<Arc<[u8]>>,
        7 => max_held: u64,
        8 => consumer_ttl_ms: u64,
        9 => is_paused: bool,
    }
}

/// Why a policy cannot be set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadPolicy {
    #[error("{0} needs a LEASE: set LEASE too, or turn {0} off")]
    NeedsLease(&'static str),
    #[error("BACKOFF min must not be above max")]
    BackoffReversed,
    #[error("{0} while entries are pending or held: PAUSE the group and settle them first")]
    InUse(&'static str),
}

impl Vacant for Policy {
    fn vacant() -> &'static Self {
        static VACANT: Policy = Policy::NONE;
        &VACANT
    }
}

impl Policy {
    /// The policy of a native group.
    pub const NONE: Policy = Policy {
        lease_ms: 0,
        backoff_min_ms: 0,
        backoff_max_ms: 0,
        max_deliver: 0,
        max_pending: 0,
        order_by: None,
        max_held: 10_000,
        consumer_ttl_ms: 0,
        is_paused: false,
    };

    pub fn has_lease(&self) -> bool {
        self.lease_ms > 0
    }

    pub fn has_pending_limit(&self) -> bool {
        self.max_pending > 0
    }

    pub fn check(&self) -> Result<(), BadPolicy> {
        if self.backoff_min_ms > self.backoff_max_ms {
            return Err(BadPolicy::BackoffReversed);
        }
        let on = [
            ("BACKOFF", self.backoff_max_ms > 0),
            ("MAXDELIVER", self.max_deliver > 0),
            ("ORDERBY", self.order_by.is_some()),
        ];
        match on.into_iter().find(|option| option.1 && !self.has_lease()) {
            Some((option, _)) => Err(BadPolicy::NeedsLease(option)),
            None => Ok(()),
        }
    }

    /// The wait after the `failures`-th failed delivery.
    pub fn backoff_ms(&self, failures: u64) -> u64 {
        let factor = 1 << failures.saturating_sub(1).min(63);
        self.backoff_min_ms.saturating_mul(factor).min(self.backoff_max_ms)
    }

    /// Whether the cursor may move on while this many entries are held.
    pub fn may_advance(&self, held: u64) -> bool {
        self.max_held == 0 || held < self.max_held
    }

    /// Whether an entry delivered this often may be delivered no more.
    pub fn is_spent(&self, deliveries: u64) -> bool {
        self.max_deliver > 0 && deliveries >= self.max_deliver
    }

    /// Whether an entry's `number`-th delivery must have no company: it is the last, and the entry may be what has
    /// killed a worker before.
    pub fn comes_alone(&self, number: u64) -> bool {
        number > 1 && self.is_spent(number)
    }

    /// Whether an entry delivered this often has one delivery left, which comes alone.
    pub fn is_last_chance(&self, deliveries: u64) -> bool {
        !self.is_spent(deliveries) && self.comes_alone(deliveries + 1)
    }

    /// Whether a pause stops claims and history reads too. Without a lease they use nothing up.
    pub fn stops_redelivery(&self) -> bool {
        self.is_paused && self.has_lease()
    }
}
