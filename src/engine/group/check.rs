//! Checks what a group derives against its logical state.

use super::Group;
use super::recovery::Recovery;
use crate::engine::entry::id::Id;
use crate::engine::log::Log;
use crate::engine::wire::{Corrupt, ensure};

impl Group {
    pub(in crate::engine) fn check(&self, log: &Log) -> Result<(), Corrupt> {
        let (Recovery { order, dead, revived, reasons, bodiless }, policy, pending) =
            (&*self.recovery, self.policy(), &self.pending);
        let entries = &mut log.cursor();
        pending.check(|id| !self.has_body(id, entries))?;
        self.consumers.check(|slot| policy.consumer_ttl_ms > 0 && pending.owned_by(slot) == 0)?;
        let owned: u64 = self.consumers.iter().map(|(slot, _)| pending.owned_by(slot)).sum();
        ensure(owned + pending.released() == pending.len(), "a pending entry's consumer does not exist")?;
        let turns = pending.from(Id::MIN).filter_map(|record| record.lane);
        order.as_ref().unwrap_or(&Default::default()).check(turns)?;
        for (id, _) in order.iter().flat_map(|order| order.held(Id::MIN..=Id::MAX)) {
            let is_readable = self.is_revived(id) || (id <= self.cursor && entries.find(id));
            ensure(is_readable && !pending.contains(id), "a held entry is gone, unread or pending")?;
        }
        let is_unsettled = |id| pending.contains(id) || self.is_held(id);
        ensure(revived.ids().chain(reasons.ids()).all(is_unsettled), "a copy or a reason is left over")?;
        ensure(dead.is_sound() && revived.is_sound(), "the size of the dead letters is wrong")?;
        ensure(bodiless.ids().eq(self.find_bodiless(entries)), "the deliveries without entries are wrong")?;
        self.check_spared(log)?;
        let skipped = self.count_skipped(Id::MIN..=Id::MAX, entries);
        ensure(self.ahead.skipped == skipped, "the count of skipped entries is wrong")?;
        let through = self.ahead.skipped_through.get().max(self.cursor);
        let passed = log.count_through(through) - log.count_through(self.cursor);
        ensure(passed == self.count_skipped(Id::MIN..=through, entries), "an unread entry was passed over")
    }
}
