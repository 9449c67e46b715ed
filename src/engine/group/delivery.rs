//! Applying deliveries: of new entries, as the cursor moves, and of pending ones.

use super::change::{Assignment, Passage, Recount, Run};
use super::pending::{Record, Slot};
use super::{Group, StreamView};
use crate::engine::base::time;
use crate::engine::entry::id::Id;
use crate::engine::log::{Cursor, Log};
use crate::engine::report::Report;
use crate::engine::wire::{Corrupt, ensure};

impl Group {
    pub(super) fn lease_end(&self, from: u64) -> u64 {
        if self.policy().has_lease() { time::after(from, self.policy().lease_ms) } else { 0 }
    }

    pub(super) fn check_runs(&self, runs: &[Run], log: &Log) -> Result<(), Corrupt> {
        let count = runs.iter().fold(0, |count, run| run.count.saturating_add(count));
        ensure(log.count_above(self.cursor, count) == count, "a cursor would pass the last entry")?;
        let holds = || runs.iter().any(|run| run.passage == Passage::Hold);
        ensure(self.policy().has_lease() || !holds(), "an entry is held without a lease")
    }

    pub(super) fn deliver(
        &mut self,
        owner: Slot,
        at: u64,
        noack: bool,
        held: &[Id],
        runs: &[Run],
        view: &mut StreamView,
    ) {
        let fresh = Record {
            owner: Some(owner),
            delivered_at: at,
            deliveries: 1,
            due: self.lease_end(at),
            ..Record::default()
        };
        let first = view.report.delivered.len();
        for &id in held {
            if let Some(lane) = self.order_mut().and_then(|order| order.take_ready(id)) {
                self.put(Record { id, lane, ..fresh });
                view.report.delivered.push(id);
            }
        }
        let (first_new, is_ordered) = (view.report.delivered.len(), self.policy().order_by.is_some());
        self.move_cursor(runs, is_ordered.then_some(fresh), view);
        if noack {
            view.report.finish_delivered(first_new);
        } else if !is_ordered {
            let (watches, consumers) = (self.policy().consumer_ttl_ms > 0, self.consumers.edit());
            self.pending.put_each(&view.report.delivered[first_new..], fresh, |owner| {
                _ = watches.then(|| consumers.watch(owner))
            });
        }
        let delivered = (view.report.delivered.len() - first) as u64;
        self.counters.delivered = self.counters.delivered.saturating_add(delivered);
        if delivered > 0 && !noack {
            self.consumers.edit().get_mut(owner).active_at = Some(at);
        }
    }

    /// Reports the entries that are delivered. Under `ORDERBY` each also gets its turn, and a record like `ordered`.
    pub(super) fn move_cursor(&mut self, runs: &[Run], ordered: Option<Record>, view: &mut StreamView) {
        let (mut entries, skips_through) = (view.log.cursor(), self.skips_through());
        let (mut is_first_entry, mut has_moved) = (!view.log.starts_by(self.cursor), false);
        for &Run { passage, count } in runs {
            for _ in 0..count {
                let next = if std::mem::replace(&mut has_moved, true) {
                    entries.advance()
                } else {
                    entries.seek_after(self.cursor)
                };
                let Some(id) = next else { return };
                self.entries_read = self.entries_read_at(id, std::mem::take(&mut is_first_entry), view);
                self.cursor = id;
                // No plan takes up an entry twice, but a client's record could.
                let is_known = id <= skips_through && self.skips(id);
                if passage == Passage::Skip || is_known {
                    self.ahead.skipped -= u64::from(is_known);
                    if view.report.wants_finished && !self.needs(id) {
                        view.report.finish(&[id]);
                    }
                } else if passage == Passage::Hold {
                    self.hold(id, self.order_value(&mut entries));
                } else {
                    if let Some(fresh) = ordered {
                        let lane = self.take_turn(&mut entries);
                        self.put(Record { id, lane, ..fresh });
                    }
                    view.report.delivered.push(id);
                }
            }
        }
    }

    /// The native `entries-read` once the cursor moves to `id`: known only where no deletion can have spoilt it.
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

    pub(super) fn hold(&mut self, id: Id, value: Option<&[u8]>) {
        self.recovery.edit().order.get_or_insert_default().hold(id, value);
    }

    /// The lane of the entry under the cursor, if it has a value whose turn is free.
    fn take_turn(&mut self, entries: &mut Cursor) -> Option<Slot> {
        let value = self.order_value(entries)?;
        self.order_mut()?.take(value)
    }

    /// The record of a pending entry or, with `force`, a first one for an entry that the group is not dealing with.
    pub(super) fn record_or_forced(
        &mut self,
        id: Id,
        force: bool,
        deliveries: u64,
        entries: &mut Cursor,
    ) -> Option<Record> {
        self.pending.get(id).or_else(|| {
            (force && self.may_force(id, entries)).then_some(())?;
            self.note_taken_up(id, entries);
            Some(Record { id, deliveries, lane: self.take_turn(entries), ..Record::default() })
        })
    }

    pub(super) fn assign(&mut self, how: &Assignment, ids: &[Id], entries: &mut Cursor, report: &mut Report) {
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
                self.consumers.edit().get_mut(owner).active_at = Some(how.at);
            }
            report.delivered.push(id);
        }
    }
}
