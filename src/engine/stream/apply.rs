//! The one way to change a stream. Chooses nothing: the outcome follows from the effect and the logical state.

use crate::engine::entry::fields::Batch;
use crate::engine::entry::id::Id;
use crate::engine::group::bounds::Bounds;
use crate::engine::group::set::Span;
use crate::engine::group::{Change, Group, StreamView};
use crate::engine::log::Trust;
use crate::engine::report::{Event, Report, Scope};
use crate::engine::stream::Stream;
use crate::engine::stream::dedup::DedupSettings;
use crate::engine::stream::effect::{Effect, Totals};
use crate::engine::stream::retention::Settings;
use crate::engine::stream::schedule::Booking;
use crate::engine::wire::{Corrupt, ensure};

const EVERYTHING: Span = Span { after: Id::MIN, through: Id::MAX };
const NOTHING: Span = Span { after: Id::MAX, through: Id::MIN };
const NO_GROUP: Corrupt = Corrupt("a group does not exist");

impl Stream {
    /// Applies one effect and returns how many things it changed. An error, or 0, means that nothing changed.
    /// Each run of effects must end with [`Stream::conclude`].
    #[inline]
    pub(in crate::engine) fn apply(
        &mut self,
        effect: &Effect,
        trust: Trust,
        report: &mut Report,
    ) -> Result<u64, Corrupt> {
        report.wants_finished =
            self.retention.edited().is_some_and(|it| it.settings.drops_finished || it.sweep.has_begun());
        let already_finished = report.finished.len();
        let changed = self.apply_effect(effect, trust, report);
        if report.finished.len() > already_finished {
            self.retention.edit().sweep.note(&report.finished[already_finished..]);
        }
        changed
    }

    /// Carries out `RETAIN UNACKED`. It comes last, so that a read without acknowledgement can still reply.
    #[inline]
    pub(in crate::engine) fn conclude(&mut self, report: &mut Report) {
        if !report.finished.is_empty() && self.settings().drops_finished && self.groups.count() > 0 {
            report.finished.sort_unstable();
            report.finished.retain(|&id| !self.groups.needs(id));
            if self.log.remove(&report.finished) > 0 {
                report.events.insert(Event::Trimmed);
            }
        }
        report.finished.clear();
    }

    #[inline]
    fn apply_effect(&mut self, effect: &Effect, trust: Trust, report: &mut Report) -> Result<u64, Corrupt> {
        let (changed, event) = match *effect {
            Effect::Create => (1, Some(Event::Created)),
            Effect::Append { first, batch } => (self.append(first, batch)?, Some(Event::Added)),
            Effect::Delete { ref ids } => (self.delete(ids, report), Some(Event::Deleted)),
            Effect::Trim { count } => (self.trim(count, report)?, Some(Event::Trimmed)),
            Effect::Evict { ref ids } => (self.remove(ids, report), Some(Event::Trimmed)),
            Effect::ForgetThrough { id } => {
                let mut changed = 0;
                self.groups.edit_each(
                    |bounds| bounds.settled_through < id,
                    |group| changed += u64::from(group.forget_through(id, &self.log, report)),
                );
                (changed, None)
            }
            Effect::SetMarks { marks } => {
                ensure(!self.log.goes_past(marks.last_id), "the last ID is below an entry")?;
                self.marks = marks;
                self.groups.note_last_id(marks.last_id);
                self.retention.edited_mut().into_iter().for_each(|it| it.sweep.rewind(marks.last_id));
                (1, Some(Event::LastIdSet))
            }
            Effect::CreateGroup { name, cursor, entries_read } => {
                let position = self.groups.position(name).err().ok_or(Corrupt("a group exists already"))?;
                self.groups.insert(position, Group::new(name, cursor, entries_read));
                self.reconsider(if self.groups.count() == 1 { EVERYTHING } else { NOTHING }, report);
                (1, Some(Event::GroupCreated))
            }
            Effect::DestroyGroup { name } => {
                let position = self.groups.position(name).map_err(|_| NO_GROUP)?;
                self.groups.note_unheld(position, &self.log);
                let after = Bounds::of(self.groups.at(position)).finished_through();
                self.groups.remove(position);
                self.reconsider(Span { after, ..EVERYTHING }, report);
                (1, Some(Event::GroupDestroyed))
            }
            Effect::Group { name, ref change } => (self.change_group(name, change, report)?, None),
            Effect::Configure { settings } => {
                let begins_dropping = settings.drops_finished && !self.settings().drops_finished;
                self.set_settings(settings);
                self.reconsider(if begins_dropping { EVERYTHING } else { NOTHING }, report);
                (1, Some(Event::Configured))
            }
            Effect::Reject { count } => {
                self.retention.edit().rejected = self.rejected().saturating_add(count);
                (count, None)
            }
            Effect::Schedule { ticket, due, fields } => {
                (self.schedule.edit().add(Booking { due, ticket }, fields).into(), Some(Event::Scheduled))
            }
            Effect::Unschedule { ref tickets } => {
                let taken = tickets.iter().filter_map(|&ticket| self.schedule.edited_mut()?.take(ticket));
                (taken.count() as u64, Some(Event::Scheduled))
            }
            Effect::Fire { id } => (self.fire(id)?, Some(Event::Added)),
            Effect::ConfigureDedup { settings } => (self.configure_dedup(settings)?, None),
            Effect::Remember { producer, token, memo } => {
                (self.dedup.edit().remember(producer, token, memo).into(), None)
            }
            Effect::Duplicate => {
                self.dedup.edit().duplicates = self.dedup.duplicates.saturating_add(1);
                (1, None)
            }
            Effect::ExpireMemos { before, most } => {
                (self.dedup.edited_mut().map_or(0, |it| it.expire(before, most)), None)
            }
            Effect::RestoreBlock { .. }
            | Effect::RestoreSharingBlock { .. }
            | Effect::RestoreVolume { .. }
            | Effect::RestoreRows { .. }
                if self.groups.count() > 0 =>
            {
                return Err(Corrupt("entries are restored after groups"));
            }
            Effect::RestoreBlock { ref block } => {
                (self.log.restore_block(block, &[], self.marks.last_id, trust).map(|()| 1)?, None)
            }
            Effect::RestoreSharingBlock { ref block, ref volumes } => {
                (self.log.restore_block(block, volumes, self.marks.last_id, trust).map(|()| 1)?, None)
            }
            Effect::RestoreVolume { earlier, bytes } => {
                (self.log.restore_volume(earlier, bytes, trust).map(|()| 1)?, None)
            }
            Effect::RestoreRows { ref rows } => {
                (self.log.restore_rows(rows, self.marks.last_id).map(|()| 1)?, None)
            }
            Effect::RestoreTotals { ref totals } => (self.restore_totals(totals).map(|()| 1)?, None),
        };
        if let Some(event) = event.filter(|_| changed > 0) {
            report.events.insert(event);
            report.events.widen(Scope::Everybody);
        }
        Ok(changed)
    }

    #[inline]
    fn append(&mut self, first: Id, batch: Batch) -> Result<u64, Corrupt> {
        let last = self.batch_id(first, batch.count() - 1).filter(|_| first > self.marks.last_id);
        self.marks.last_id = last.ok_or(Corrupt("an entry's ID is not above the last"))?;
        self.marks.added = self.marks.added.saturating_add(batch.count());
        for (offset, fields) in (0..).zip(batch.entries()) {
            self.log.push(self.batch_id(first, offset).expect("the last ID exists"), fields);
        }
        if first <= self.groups.known_through() {
            self.groups.note_reused(first..=self.marks.last_id, &self.log);
        }
        Ok(batch.count())
    }

    fn fire(&mut self, id: Id) -> Result<u64, Corrupt> {
        let booking = self.schedule.first().filter(|_| id > self.marks.last_id);
        let fields = booking.and_then(|booking| self.schedule.edit().take(booking.ticket));
        self.append(id, fields.ok_or(Corrupt("no scheduled entry can take that ID"))?.get().into())
    }

    fn delete(&mut self, ids: &[Id], report: &mut Report) -> u64 {
        let mut entries = self.log.cursor();
        let top = ids
            .iter()
            .rev()
            .fold(self.marks.max_deleted, |top, &id| if id > top && entries.find(id) { id } else { top });
        drop(entries);
        self.marks.max_deleted = top;
        self.remove(ids, report)
    }

    fn remove(&mut self, ids: &[Id], report: &mut Report) -> u64 {
        self.groups.note_leaving(ids, &self.log);
        let removed = self.log.remove(ids);
        if removed > 0 {
            self.groups.note_deleted(ids, report);
        }
        removed
    }

    fn trim(&mut self, count: u64, report: &mut Report) -> Result<u64, Corrupt> {
        ensure(count > 0 && count <= self.log.len(), "a trim does not fit the stream's length")?;
        self.groups.note_trimming(count, &self.log, report);
        self.log.remove_oldest(count, self.settings().max_bytes > 0);
        Ok(count)
    }

    #[inline]
    fn change_group(&mut self, name: &[u8], change: &Change, report: &mut Report) -> Result<u64, Corrupt> {
        let position = self.groups.position(name).map_err(|_| NO_GROUP)?;
        let after = self.groups.at(position).cursor();
        report.events.widen(Scope::Group(position as u32));
        let mut unheld = None;
        if matches!(change, Change::SetCursor { .. }) {
            unheld = self.groups.at(position).held_ids().next().and_then(Id::previous);
            self.groups.note_unheld(position, &self.log);
        }
        let mut view = StreamView { log: &self.log, marks: &self.marks, report };
        let changed = self.groups.edit(position, |group| group.apply(change, &mut view))?;
        let through = self.groups.at(position).cursor();
        match change {
            Change::Deliver { .. } | Change::Pass { .. } if through > after => {
                self.groups.note_delivered(Span { after, through }, &self.log)
            }
            Change::SetCursor { .. } | Change::RaiseCursor { .. } if changed > 0 => {
                self.reconsider(Span { after: unheld.map_or(after, |id| id.min(after)), through }, report)
            }
            Change::Restore { .. } => self.groups.note_restored(position),
            _ => {}
        }
        Ok(changed)
    }

    /// After a change that may leave any entry of a span finished.
    fn reconsider(&mut self, Span { after, through }: Span, report: &mut Report) {
        let Some(retention) = self.retention.edited_mut().filter(|_| after < through) else { return };
        retention.sweep.rewind(after);
        if retention.settings.drops_finished && self.groups.count() > 0 {
            let (least, before) = (self.groups.least(), self.log.len());
            let oldest = self.log.count_through(least.finished_through());
            self.log.remove_oldest(oldest, self.settings().max_bytes > 0);
            self.log.remove(&self.finished_within(after, through.min(least.cursor)));
            if self.log.len() < before {
                report.events.insert(Event::Trimmed);
            }
        }
    }

    fn set_settings(&mut self, settings: Settings) {
        if settings != *self.settings() {
            self.retention.edit().settings = settings;
            self.log.settle_bytes();
        }
    }

    fn configure_dedup(&mut self, settings: DedupSettings) -> Result<u64, Corrupt> {
        let is_valid = DedupSettings::DURATIONS_S.contains(&settings.duration_s)
            && DedupSettings::MAX_SIZES.contains(&settings.max_size);
        ensure(is_valid, "an IDMP setting is out of range")?;
        let is_new = settings != self.dedup.settings();
        if is_new {
            self.dedup.edit().configure(settings);
        }
        Ok(is_new.into())
    }

    fn restore_totals(&mut self, totals: &Totals) -> Result<(), Corrupt> {
        let bounds = totals.delivered.iter().flat_map(|span| [span.after, span.through]);
        ensure(bounds.is_sorted_by(|one, next| one < next), "delivered ranges are out of order")?;
        ensure(totals.last_ticket >= self.schedule.last_ticket, "a ticket is above the last")?;
        self.log.finish_restoring();
        self.groups.set_delivered(&totals.delivered);
        self.set_settings(totals.settings);
        if totals.last_ticket > 0 {
            self.schedule.edit().last_ticket = totals.last_ticket;
        }
        if (totals.remembered, totals.duplicates) != (self.dedup.remembered, self.dedup.duplicates) {
            let dedup = self.dedup.edit();
            (dedup.remembered, dedup.duplicates) = (totals.remembered, totals.duplicates);
        }
        Ok(())
    }
}
