//! Which trims and deletions a group need not hear of, so that a capped stream does not visit every group that lags.
//!
//! What a visit by a trim has found holds until the group next changes. None of it is stored.

use std::cell::Cell;
use std::num::NonZeroU64;

use super::Group;
use crate::engine::entry::id::Id;
use crate::engine::log::Log;
use crate::engine::wire::{Corrupt, ensure};

#[derive(Clone, Debug, Default)]
pub(super) struct Spared {
    /// No entry from before this time is pending or held, or unread unless the group is overrun.
    before_ms: u64,
    /// Set while the cursor is below every entry, so that the group loses just what the stream trims: the number of
    /// entries that had been trimmed when that began.
    overrun_at: Option<NonZeroU64>,
    /// What it has lost since then, as of when the group was last handed out.
    lost: Cell<u64>,
}

impl Spared {
    pub fn lost(&self) -> u64 {
        self.lost.get()
    }

    /// `trimmed` is the stream's running total.
    pub fn catch_up(&self, trimmed: u64) {
        if let Some(since) = self.overrun_at {
            self.lost.set(trimmed - since.get());
        }
    }
}

impl Group {
    /// A trim that ends before this time need not visit the group.
    pub(super) fn spared_before_ms(&self) -> u64 {
        self.spared.before_ms
    }

    /// A deletion of later entries means nothing to the group.
    pub(super) fn minds_deletion_through_ms(&self) -> u64 {
        let Some(policy) = self.policy.edited() else { return 0 };
        let has_waiting = policy.has_lease() && self.pending.len() > self.pending.busy();
        let pending = (has_waiting || policy.has_pending_limit()).then(|| self.pending.last_id());
        let held = self.recovery.order.as_ref().and_then(|order| order.last_held());
        pending.flatten().max(held).map_or(0, |id| id.ms)
    }

    /// After a visit by a trim of the entries up to `through`, which brings the stream's total to `trimmed`.
    pub(super) fn spare_after(&mut self, through: Id, trimmed: u64) {
        let Some(above) = through.next().filter(|_| !self.skips_any_ahead()) else { return };
        let is_overrun = self.cursor < through;
        let next = self.first_unsettled_from(above).into_iter().chain((!is_overrun).then_some(self.cursor));
        self.spared.before_ms = next.min().map_or(u64::MAX, |id| id.ms);
        self.spared.overrun_at = NonZeroU64::new(trimmed).filter(|_| is_overrun);
    }

    /// Before any change.
    pub(super) fn stop_sparing(&mut self, trimmed: u64) {
        if self.spared.overrun_at.is_some() {
            self.spared.catch_up(trimmed);
            self.counters = self.counters();
        }
        self.spared = Spared::default();
    }

    fn first_unsettled_from(&self, start: Id) -> Option<Id> {
        let held = self.recovery.order.as_ref().and_then(|order| order.held_ids(start..=Id::MAX).next());
        self.pending.ids(start, Id::MAX).next().into_iter().chain(held).min()
    }

    pub(super) fn check_spared(&self, log: &Log) -> Result<(), Corrupt> {
        let Spared { before_ms, overrun_at, .. } = self.spared;
        let unsettled = log.first_id().and_then(|first| self.first_unsettled_from(first));
        let suits_cursor = if overrun_at.is_some() {
            log.count_through(self.cursor) == 0
        } else {
            before_ms <= self.cursor.ms
        };
        ensure(suits_cursor && unsettled.is_none_or(|id| id.ms >= before_ms), "a group would miss a trim")
    }
}
