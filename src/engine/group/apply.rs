//! Applying a [`Change`]: which part does it, acknowledgements and the group's own settings.

use std::sync::Arc;

use super::change::{Change, Fate, Fated, Passage};
use super::order::Order;
use super::{Consumers, Group, Policy};
use crate::engine::base::lazy::Lazy;
use crate::engine::base::time;
use crate::engine::entry::id::Id;
use crate::engine::entry::marks::Marks;
use crate::engine::group::pending::{Record, Slot};
use crate::engine::log::{Cursor, Log};
use crate::engine::report::{Event, Report};
use crate::engine::wire::{Corrupt, ensure};

/// What a group sees of its stream while it changes.
pub struct StreamView<'a> {
    pub log: &'a Log,
    pub marks: &'a Marks,
    pub report: &'a mut Report,
}

impl Group {
    /// Returns how many things changed.
    pub(in crate::engine) fn apply(
        &mut self,
        change: &Change,
        view: &mut StreamView,
    ) -> Result<u64, Corrupt> {
        let entries = &mut view.log.cursor();
        Ok(match *change {
            Change::Seen { consumer, at } => {
                let is_news =
                    self.consumers.find(consumer).is_none_or(|slot| self.consumers.get(slot).seen_at != at);
                self.see(consumer, at, view.report);
                is_news.into()
            }
            Change::Deliver { consumer, at, noack, ref held, ref runs } => {
                self.check_runs(runs, view.log)?;
                let owner = self.see(consumer, at, view.report);
                self.deliver(owner, at, noack && !self.policy().has_lease(), held, runs, view);
                1
            }
            Change::Pass { ref runs } => {
                self.check_runs(runs, view.log)?;
                ensure(runs.iter().all(|run| run.passage != Passage::Deliver), "a delivery has no consumer")?;
                self.move_cursor(runs, None, view);
                1
            }
            Change::Assign { ref how, ref ids } => {
                self.assign(how, ids, entries, view.report);
                1
            }
            Change::Ack { ref ids } => {
                let acked = self.letting_go(ids, entries, |group| group.settle(ids, view.report));
                self.counters.acked = self.counters.acked.saturating_add(acked);
                acked
            }
            Change::Forget { ref ids } => self.letting_go(ids, entries, |group| {
                count(ids, |id| !group.is_revived(id) && group.settle(&[id], view.report) > 0)
            }),
            Change::Fail { ref fates } => count_fated(fates, |id, fate| {
                self.leased(id).map(|it| self.fail(it, fate, entries, view.report)).is_some()
            }),
            Change::Release { ref how, ref fates } => {
                let reason = how.reason.map(Arc::from);
                count_fated(fates, |id, fate| {
                    self.release(id, how, reason.as_ref(), fate, entries, view.report)
                })
            }
            Change::Extend { until, ref ids } => count(ids, |id| self.extend(id, until)),
            Change::Revive { at, ref ids } => self.revive(|dead| dead.take(ids), at),
            Change::ReviveAll { at } => self.revive(std::mem::take, at),
            Change::DropAllDead => {
                let dropped = std::mem::take(&mut self.recovery.edit().dead).len() as u64;
                if self.skips_any_ahead() {
                    self.recount_ahead(entries);
                }
                dropped
            }
            Change::DropDead { ref ids } => {
                self.letting_go(ids, entries, |group| group.recovery.edit().dead.take(ids).len() as u64)
            }
            Change::SetCursor { cursor, entries_read } => {
                match self.recovery.revived.is_empty() {
                    true => self.order_mut().into_iter().for_each(Order::clear_held),
                    false => self.unhold_all(self.held_ids().collect()),
                }
                (self.cursor, self.entries_read) = (cursor, entries_read);
                self.recount_ahead(entries);
                view.report.events.insert(Event::CursorSet);
                1
            }
            Change::RaiseCursor { cursor } => {
                let rises = cursor > self.cursor;
                self.ahead.skipped -= self.count_skipped(Id::MIN..=cursor, entries);
                self.cursor = self.cursor.max(cursor);
                rises.into()
            }
            Change::SetPolicy { ref policy, at } => {
                self.check_policy(policy).map_err(|_| Corrupt("a policy does not suit its group"))?;
                self.set_policy(policy, at, entries);
                view.report.events.insert(Event::GroupConfigured);
                1
            }
            Change::RemoveConsumer { consumer, at } => {
                let slot = self.consumers.find(consumer);
                slot.map(|slot| self.remove_consumer(slot, at, entries, view.report)).is_some().into()
            }
            Change::Restore { ref part } => self.restore(part, entries).map(|()| 1)?,
        })
    }

    pub(super) fn see(&mut self, name: &[u8], at: u64, report: &mut Report) -> Slot {
        let slot = self.consumers.find(name).unwrap_or_else(|| {
            report.events.insert(Event::ConsumerCreated);
            self.consumers.edit().add(name, at)
        });
        self.consumers.edit().get_mut(slot).seen_at = at;
        self.watch(Some(slot));
        slot
    }

    /// Has `CONSUMERTTL` look at a consumer that may now hold nothing.
    pub(super) fn watch(&mut self, consumer: Option<Slot>) {
        if let Some(slot) = consumer.filter(|_| self.policy().consumer_ttl_ms > 0) {
            self.consumers.edit().watch(slot);
        }
    }

    pub(super) fn put(&mut self, record: Record) {
        if let Some(recovery) = self.recovery.edited_mut().filter(|_| !record.is_busy()) {
            recovery.bodiless.remove(record.id);
        }
        let old = self.pending.put(record);
        self.watch(old.and_then(|old| old.owner));
    }

    /// Takes entries off the pending list, with all that hangs on them. Returns how many were there.
    pub(super) fn settle(&mut self, mut ids: &[Id], report: &mut Report) -> u64 {
        let before = self.pending.len();
        while !ids.is_empty() {
            let Some((run, first)) = self.pending.remove_run(&mut ids) else { continue };
            if let Some(recovery) = self.recovery.edited_mut() {
                recovery.settle(run, first.lane);
            }
            self.watch(first.owner);
            report.finish(run);
        }
        before - self.pending.len()
    }

    pub(super) fn order_mut(&mut self) -> Option<&mut Order> {
        self.recovery.edited_mut()?.order.as_mut()
    }

    pub(super) fn unhold_all(&mut self, ids: Vec<Id>) {
        if let Some(order) = self.order_mut() {
            ids.into_iter().for_each(|id| order.unhold(id));
        }
    }

    fn set_policy(&mut self, policy: &Policy, at: u64, entries: &mut Cursor) {
        let old = std::mem::replace(self.policy.edit(), policy.clone());
        if old.order_by != policy.order_by {
            self.recovery.edit().order = policy.order_by.as_ref().map(|_| Order::default());
        }
        if policy.has_lease() && !old.has_lease() {
            let (released_due, lease_end) = (time::after(at, 0), self.lease_end(at));
            self.pending.edit_all(|record| {
                record.is_waiting = record.owner.is_none();
                record.due = if record.is_waiting { released_due } else { lease_end };
            });
        }
        if policy.has_lease() != old.has_lease() {
            self.recount_ahead(entries);
        }
        if policy.has_pending_limit() != old.has_pending_limit() {
            self.relist_bodiless(entries);
        }
        if policy.consumer_ttl_ms > 0 && old.consumer_ttl_ms == 0 {
            self.consumers.edited_mut().into_iter().for_each(Consumers::watch_all);
        }
    }

    fn remove_consumer(&mut self, slot: Slot, at: u64, entries: &mut Cursor, report: &mut Report) {
        if self.policy().has_lease() {
            self.release_all(slot, at, entries, report);
        } else {
            if report.wants_finished {
                report.finished.extend(self.pending.owned_from(slot, Id::MIN).map(|record| record.id));
            }
            if let Some(recovery) = self.recovery.edited_mut().filter(|it| !it.bodiless.is_empty()) {
                self.pending
                    .owned_from(slot, Id::MIN)
                    .for_each(|record| _ = recovery.bodiless.remove(record.id));
            }
            self.pending.remove_owned(slot);
        }
        self.consumers.edit().remove(slot);
        if self.consumers.count() == 0 {
            self.consumers = Lazy::default();
        }
        report.events.insert(Event::ConsumerRemoved);
    }
}

fn count(ids: &[Id], mut changed: impl FnMut(Id) -> bool) -> u64 {
    ids.iter().filter(|&&id| changed(id)).count() as u64
}

fn count_fated(fates: &[Fated], mut changed: impl FnMut(Id, Fate) -> bool) -> u64 {
    fates.iter().map(|fated| count(&fated.ids, |id| changed(id, fated.fate))).sum()
}
