//! Applying a [`Change`]: deliveries, acknowledgements and the group's own settings.

use super::change::{Assignment, Change, Recount};
use super::order::Order;
use super::{Advance, Group, Policy};
use crate::engine::base::time;
use crate::engine::entry::id::Id;
use crate::engine::group::pending::{Record, Slot};
use crate::engine::log::{Cursor, Log};
use crate::engine::report::{Event, Report};
use crate::engine::stream::Marks;
use crate::engine::wire::Corrupt;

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
            Change::Deliver { consumer, at, turns, steps, noack } => {
                let owner = self.see(consumer, at, view.report);
                self.deliver(owner, at, Advance { turns, steps }, noack && !self.policy().has_lease(), view);
                1
            }
            Change::Assign { ref how, ref ids } => {
                self.assign(how, ids, entries, view.report);
                1
            }
            Change::Ack { ref ids } => {
                let acked = self.settle(ids, view.report);
                self.counters.acked = self.counters.acked.saturating_add(acked);
                acked
            }
            Change::Forget { ref ids } => {
                count(ids, |id| !self.is_revived(id) && self.settle(&[id], view.report) > 0)
            }
            Change::Expire { ref ids } => count(ids, |id| self.expire(id, entries, view.report)),
            Change::Nack { ref how, ref ids } => self.nack(how, ids, entries, view.report),
            Change::Extend { until, ref ids } => count(ids, |id| self.extend(id, until)),
            Change::Bury { at, ref ids } => count(ids, |id| self.bury_spent(id, at, entries, view.report)),
            Change::Revive { at, ref ids } => count(ids, |id| self.revive(id, at)),
            Change::DropDead { ref ids } => count(ids, |id| self.recovery.edit().take_dead(id).is_some()),
            Change::SetCursor { cursor, entries_read } => {
                let held: Vec<Id> = self.held_ids().collect();
                held.into_iter().for_each(|id| _ = self.unhold(id));
                (self.cursor, self.entries_read) = (cursor, entries_read);
                view.report.events.insert(Event::CursorSet);
                1
            }
            Change::RaiseCursor { cursor } => {
                let rises = cursor > self.cursor;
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

    #[inline]
    fn see(&mut self, name: &[u8], at: u64, report: &mut Report) -> Slot {
        let slot = self.consumers.find(name).unwrap_or_else(|| {
            report.events.insert(Event::ConsumerCreated);
            self.consumers.add(name, at)
        });
        self.consumers.get_mut(slot).seen_at = at;
        self.watch(Some(slot));
        slot
    }

    /// Has `CONSUMERTTL` look at a consumer that may now hold nothing.
    #[inline]
    pub(super) fn watch(&mut self, consumer: Option<Slot>) {
        if let Some(slot) = consumer.filter(|_| self.policy().consumer_ttl_ms > 0) {
            self.consumers.watch(slot);
        }
    }

    #[inline]
    pub(super) fn put(&mut self, record: Record) {
        if let Some(recovery) = self.recovery.edited_mut().filter(|_| !record.is_busy()) {
            recovery.bodiless.remove(&record.id);
        }
        let old = self.pending.put(record);
        self.watch(old.and_then(|old| old.owner));
    }

    fn lease_end(&self, from: u64) -> u64 {
        if self.policy().has_lease() { time::after(from, self.policy().lease_ms) } else { 0 }
    }

    fn deliver(&mut self, owner: Slot, at: u64, advance: Advance, noack: bool, view: &mut StreamView) {
        let fresh = Record {
            owner: Some(owner),
            delivered_at: at,
            deliveries: 1,
            due: self.lease_end(at),
            ..Record::default()
        };
        let already_delivered = view.report.delivered.len();
        for _ in 0..advance.turns {
            let Some((id, lane)) = self.order_mut().and_then(Order::take_ready) else { break };
            self.put(Record { id, lane: Some(lane), ..fresh });
            view.report.delivered.push(id);
        }
        let (mut entries, skips_through) = (view.log.cursor(), self.skips_through());
        let is_ordered = self.recovery.order.is_some();
        let mut is_first = !view.log.starts_by(self.cursor);
        for step in 0..advance.steps {
            let Some(id) = (if step == 0 { entries.seek_after(self.cursor) } else { entries.advance() })
            else {
                break;
            };
            self.entries_read = self.entries_read_at(id, std::mem::take(&mut is_first), view);
            self.cursor = id;
            if id <= skips_through && self.skips(id) {
                if !self.needs(id) {
                    view.report.finish(&[id]);
                }
                continue;
            }
            if is_ordered {
                let Some(lane) = self.enter_lane(id, &mut entries) else { continue };
                self.put(Record { id, lane, ..fresh });
            }
            view.report.delivered.push(id);
        }
        if noack {
            view.report.finish_delivered(already_delivered);
        } else if !is_ordered {
            let (watches, consumers) = (self.policy().consumer_ttl_ms > 0, &mut self.consumers);
            self.pending.put_each(&view.report.delivered[already_delivered..], fresh, |owner| {
                _ = watches.then(|| consumers.watch(owner))
            });
        }
        let delivered = (view.report.delivered.len() - already_delivered) as u64;
        self.counters.delivered = self.counters.delivered.saturating_add(delivered);
        if delivered > 0 && !noack {
            self.consumers.get_mut(owner).active_at = Some(at);
        }
    }

    /// The native `entries-read` once the cursor moves to `id`: known only where no deletion can have spoilt it.
    #[inline]
    fn entries_read_at(
        &self,
        id: Id,
        is_first_entry: bool,
        StreamView { log, marks, .. }: &StreamView,
    ) -> Option<u64> {
        let is_unbroken =
            !is_first_entry && (marks.max_deleted == Id::MIN || marks.max_deleted < self.cursor);
        match self.entries_read {
            Some(read) if is_unbroken => Some(read.saturating_add(1)),
            _ if id < marks.max_deleted => None,
            _ if id == marks.last_id => Some(marks.added),
            _ if is_first_entry && marks.max_deleted < id => Some(marks.added.saturating_sub(log.len()) + 1),
            _ => None,
        }
    }

    /// Takes the turn for the entry under the cursor. Returns its lane, if it has one, or holds it if it must wait.
    #[inline]
    fn enter_lane(&mut self, id: Id, entries: &mut Cursor) -> Option<Option<Slot>> {
        let Some(recovery) = self.recovery.edited_mut() else { return Some(None) };
        let (Some(field), Some(order)) = (&recovery.policy.order_by, &mut recovery.order) else {
            return Some(None);
        };
        let Some(value) = entries.fields().value(field) else { return Some(None) };
        let lane = order.take(value);
        if lane.is_none() {
            order.hold(id, value);
        }
        lane.map(Some)
    }

    /// The record of a pending entry or, with `force`, a first one for an entry that the group is not dealing with.
    #[inline]
    pub(super) fn record_or_forced(
        &mut self,
        id: Id,
        force: bool,
        deliveries: u64,
        entries: &mut Cursor,
    ) -> Option<Record> {
        self.pending.get(id).or_else(|| {
            (force && self.may_force(id, entries)).then_some(())?;
            Some(Record { id, deliveries, lane: self.enter_lane(id, entries)?, ..Record::default() })
        })
    }

    fn assign(&mut self, how: &Assignment, ids: &[Id], entries: &mut Cursor, report: &mut Report) {
        let owner = self.see(how.consumer, how.at, report);
        let (delivered_at, due) = (how.at.saturating_sub(how.idle_ms), self.lease_end(how.at));
        // Natively a forced record starts as delivered once. Under MAXDELIVER that would cost a real delivery.
        let forced_deliveries = u64::from(!self.policy().has_lease() || how.recount != Recount::Increment);
        for &id in ids {
            let Some(old) = self.record_or_forced(id, how.force, forced_deliveries, entries) else {
                continue;
            };
            let deliveries = how.recount.after(old.deliveries).min(Record::MAX_DELIVERIES);
            self.put(Record { owner: Some(owner), is_waiting: false, delivered_at, deliveries, due, ..old });
            self.counters.redelivered =
                self.counters.redelivered.saturating_add((how.recount != Recount::Keep).into());
            if !how.is_reread {
                self.consumers.get_mut(owner).active_at = Some(how.at);
            }
            report.delivered.push(id);
        }
    }

    /// Takes entries off the pending list, with all that hangs on them. Returns how many were there.
    #[inline]
    pub(super) fn settle(&mut self, mut ids: &[Id], report: &mut Report) -> u64 {
        let before = self.pending.len();
        while !ids.is_empty() {
            let Some((run, first)) = self.pending.remove_run(&mut ids) else { continue };
            if let Some(recovery) = self.recovery.edited_mut() {
                recovery.settle(run, first.lane);
                self.watch(first.owner);
            }
            report.finish(run);
        }
        before - self.pending.len()
    }

    pub(super) fn order_mut(&mut self) -> Option<&mut Order> {
        self.recovery.edited_mut()?.order.as_mut()
    }

    pub(super) fn unhold(&mut self, id: Id) -> bool {
        self.order_mut().is_some_and(|order| order.unhold(id))
    }

    fn set_policy(&mut self, policy: &Policy, at: u64, entries: &mut Cursor) {
        let old = std::mem::replace(&mut self.recovery.edit().policy, policy.clone());
        if old.order_by != policy.order_by {
            self.recovery.edit().order = policy.order_by.as_ref().map(|_| Order::default());
        }
        if policy.has_lease() && !old.has_lease() {
            let records: Vec<Record> = self.pending.from(Id::MIN).collect();
            for record in records {
                let is_waiting = record.owner.is_none();
                self.put(Record {
                    is_waiting,
                    due: if is_waiting { time::after(at, 0) } else { self.lease_end(at) },
                    ..record
                });
            }
        }
        if policy.has_pending_limit() != old.has_pending_limit() {
            self.relist_bodiless(entries);
        }
        if policy.consumer_ttl_ms > 0 && old.consumer_ttl_ms == 0 {
            self.consumers.watch_all();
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
                    .for_each(|record| _ = recovery.bodiless.remove(&record.id));
            }
            self.pending.remove_owned(slot);
        }
        self.consumers.remove(slot);
        report.events.insert(Event::ConsumerRemoved);
    }
}

#[inline]
fn count(ids: &[Id], mut changed: impl FnMut(Id) -> bool) -> u64 {
    ids.iter().filter(|&&id| changed(id)).count() as u64
}
