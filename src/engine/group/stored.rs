//! A group as a snapshot holds it: parts of bounded size, which depend on its logical state alone.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use super::{Counters, DeadLetter, Group};
use crate::engine::base::time;
use crate::engine::entry::fields::Fields;
use crate::engine::entry::id::Id;
use crate::engine::group::pending::{Record, Slot};
use crate::engine::log::Cursor;
use crate::engine::wire::format::{Format, format_enum, format_struct};
use crate::engine::wire::{Corrupt, Reader, ensure, put_number, unzigzag, zigzag};

pub const RECORDS_PER_PART: usize = 8192;

format_enum! {
    pub enum Stored<'a> {
        1 => Counters { counters: Counters, releases: u64 },
        2 => Consumer { consumer: StoredConsumer<'a> },
        /// `owners` and `values` are what the records' owner and lane numbers stand for, counting from 1.
        3 => Records { owners: Vec<&'a [u8]>, values: Vec<&'a [u8]>, records: Cow<'a, [u8]> },
        /// `copy` marks a dead letter that is being retried.
        4 => Held { id: Id, value: &'a [u8], copy: Option<Fields<'a>> },
        5 => Revived { id: Id, copy: Fields<'a> },
        6 => Reason { id: Id, reason: &'a [u8] },
        7 => Dead { id: Id, fields: Fields<'a>, deliveries: u64, died_at: u64, reason: &'a [u8] },
        /// Held, but waiting for no value's turn.
        8 => Ready { id: Id },
    }
}

format_struct! {
    pub struct StoredConsumer<'a> {
        pub name: &'a [u8],
        pub seen_at: u64,
        pub active_at: Option<u64>,
    }
}

/// A pending record with its owner and `ORDERBY` value spelt out.
pub struct StoredRecord<'a> {
    pub record: Record,
    pub owner: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
}

/// Writes each record as what changed since the one before, which after a batch delivery is one byte.
///
/// ```text
/// record = mask, for each set bit: the column's wrapping difference, zigzag
/// ```
/// The columns are those of a pending page; the second is first increased by 1.
#[derive(Default)]
struct RecordDeltas(Record);

impl RecordDeltas {
    fn predict(&self) -> [u64; 7] {
        Record { id: Id::new(self.0.id.ms, self.0.id.seq.wrapping_add(1)), ..self.0 }.to_columns()
    }

    fn put(&mut self, record: Record, out: &mut Vec<u8>) {
        let mask_at = out.len();
        out.push(0);
        for (column, (value, predicted)) in record.to_columns().into_iter().zip(self.predict()).enumerate() {
            if value != predicted {
                out[mask_at] |= 1 << column;
                put_number(out, zigzag(value.wrapping_sub(predicted)));
            }
        }
        self.0 = record;
    }

    fn get(&mut self, input: &mut Reader) -> Result<Record, Corrupt> {
        let (mut mask, mut columns) = (input.byte()?, self.predict());
        while mask != 0 {
            let column =
                columns.get_mut(mask.trailing_zeros() as usize).ok_or(Corrupt("a column is unknown"))?;
            *column = column.wrapping_add(unzigzag(u64::get(input)?));
            mask &= mask - 1;
        }
        self.0 = Record::from_columns(columns);
        Ok(self.0)
    }
}

impl<'a> Stored<'a> {
    /// One part holding the given records, which must be in ID order.
    pub fn records(records: impl Iterator<Item = StoredRecord<'a>>) -> Self {
        let (mut owners, mut values, mut out) = (Vec::new(), Vec::new(), Vec::new());
        let (mut numbers, mut latest, mut deltas) =
            (HashMap::new(), None::<(&[u8], Slot)>, RecordDeltas::default());
        for StoredRecord { mut record, owner, value } in records {
            record.owner = owner.map(|name| match latest {
                Some((same, number)) if std::ptr::eq(same, name) => number,
                _ => *numbers.entry(name).or_insert_with(|| number_last(&mut owners, name)),
            });
            latest = owner.zip(record.owner);
            record.lane = value.map(|value| number_last(&mut values, value));
            deltas.put(record, &mut out);
        }
        Stored::Records { owners, values, records: out.into() }
    }
}

fn number_last<T>(list: &mut Vec<T>, item: T) -> Slot {
    list.push(item);
    list.len() as Slot - 1
}

impl Group {
    pub(in crate::engine) fn store<'a>(&'a self, mut emit: impl FnMut(Stored<'a>)) {
        let recovery = &*self.recovery;
        emit(Stored::Counters { counters: self.counters(), releases: self.releases });
        for (_, consumer) in self.consumers.iter() {
            let (name, seen_at, active_at) = (&*consumer.name, consumer.seen_at, consumer.active_at);
            emit(Stored::Consumer { consumer: StoredConsumer { name, seen_at, active_at } });
        }
        let mut records = self.pending.from(Id::MIN).map(|record| StoredRecord {
            record,
            owner: record.owner.map(|slot| &*self.consumers.get(slot).name),
            value: recovery.order.as_ref().zip(record.lane).map(|(order, lane)| order.value(lane)),
        });
        for _ in 0..self.pending.len().div_ceil(RECORDS_PER_PART as u64) {
            emit(Stored::records(records.by_ref().take(RECORDS_PER_PART)));
        }
        for (id, value) in recovery.order.iter().flat_map(|order| order.held(Id::MIN..=Id::MAX)) {
            let copy = recovery.revived.get(id).map(|copy| copy.fields.get());
            emit(value.map_or(Stored::Ready { id }, |value| Stored::Held { id, value, copy }));
        }
        for (id, copy) in recovery.revived.iter().filter(|revived| !self.is_held(revived.0)) {
            emit(Stored::Revived { id, copy: copy.fields.get() });
        }
        for (id, reason) in recovery.reasons.iter() {
            emit(Stored::Reason { id, reason });
        }
        for (id, DeadLetter { fields, deliveries, died_at, reason }) in recovery.dead.iter() {
            emit(Stored::Dead {
                id,
                fields: fields.get(),
                deliveries: *deliveries,
                died_at: *died_at,
                reason,
            });
        }
    }

    /// Adds a part, or refuses it whole.
    pub(super) fn restore(&mut self, part: &Stored, entries: &mut Cursor) -> Result<(), Corrupt> {
        match *part {
            Stored::Counters { counters, releases } => {
                (self.counters, self.releases) = (counters, time::after(releases, 0))
            }
            Stored::Consumer { consumer: StoredConsumer { name, seen_at, active_at } } => {
                ensure(self.consumers.find(name).is_none(), "a consumer appears twice")?;
                let slot = self.consumers.edit().add(name, seen_at);
                self.consumers.edit().get_mut(slot).active_at = active_at;
                self.watch(Some(slot));
            }
            Stored::Records { ref owners, ref values, ref records } => {
                self.restore_records(owners, values, records, entries)?
            }
            Stored::Held { id, value, copy } => {
                ensure(self.policy().order_by.is_some(), "an entry is held without ORDERBY")?;
                self.restore_held(id, Some(value), copy, entries)?
            }
            Stored::Ready { id } => self.restore_held(id, None, None, entries)?,
            Stored::Revived { id, copy } => {
                ensure(
                    self.policy().has_lease() && self.pending.contains(id),
                    "a retried entry is not pending",
                )?;
                self.restore_copy(id, copy);
                self.pending.offer_again(id);
            }
            Stored::Reason { id, reason } => {
                ensure(
                    self.policy().has_lease() && self.pending.contains(id),
                    "a reason's entry is not pending",
                )?;
                self.recovery.edit().reasons.insert(id, reason.into());
            }
            Stored::Dead { id, fields, deliveries, died_at, reason } => {
                let reason = self.recovery.shared_reason(reason);
                self.note_taken_up(id, entries);
                self.recovery
                    .edit()
                    .dead
                    .insert(id, DeadLetter { fields: fields.into(), deliveries, died_at, reason });
            }
        }
        Ok(())
    }

    fn restore_held(
        &mut self,
        id: Id,
        value: Option<&[u8]>,
        copy: Option<Fields>,
        entries: &mut Cursor,
    ) -> Result<(), Corrupt> {
        let is_readable = copy.is_some() || (id <= self.cursor && entries.find(id));
        let is_free = !self.is_held(id) && !self.pending.contains(id);
        ensure(self.policy().has_lease() && is_readable && is_free, "a held entry is misplaced")?;
        self.note_taken_up(id, entries);
        self.hold(id, value);
        copy.into_iter().for_each(|copy| self.restore_copy(id, copy));
        Ok(())
    }

    fn restore_copy(&mut self, id: Id, copy: Fields) {
        let recovery = self.recovery.edit();
        let letter =
            DeadLetter { fields: copy.into(), deliveries: 0, died_at: 0, reason: Default::default() };
        recovery.revived.insert(id, letter);
        recovery.bodiless.remove(id);
    }

    fn restore_records(
        &mut self,
        owners: &[&[u8]],
        values: &[&[u8]],
        bytes: &[u8],
        entries: &mut Cursor,
    ) -> Result<(), Corrupt> {
        let slots: Option<Vec<Slot>> = owners.iter().map(|name| self.consumers.find(name)).collect();
        let slots = slots.ok_or(Corrupt("a pending entry's consumer is unknown"))?;
        let (is_ordered, mut distinct) = (self.policy().order_by.is_some(), HashSet::new());
        let is_free = |value| is_ordered && !self.is_in_use(value) && distinct.insert(value);
        ensure(values.iter().copied().all(is_free), "two pending entries have one turn")?;

        let (mut input, mut deltas, mut records) = (Reader::new(bytes), RecordDeltas::default(), Vec::new());
        let (mut previous, mut lanes) = (self.pending.last_id(), 0);
        while !input.is_empty() {
            let mut record = deltas.get(&mut input)?;
            ensure(
                previous.replace(record.id) < Some(record.id) && !self.is_held(record.id),
                "pending entries are out of order",
            )?;
            ensure(records.len() < RECORDS_PER_PART, "a part has too many pending entries")?;
            ensure(self.could_hold(&record), "a pending entry does not suit its group")?;
            ensure(
                record.lane.is_none_or(|lane| lane == lanes && (lane as usize) < values.len()),
                "a lane is unknown",
            )?;
            lanes += Slot::from(record.lane.is_some());
            let slot =
                |number: Slot| slots.get(number as usize).copied().ok_or(Corrupt("an owner is unknown"));
            record.owner = record.owner.map(slot).transpose()?;
            records.push(record);
        }
        for record in &mut records {
            self.note_taken_up(record.id, entries);
            record.lane = record.lane.and_then(|number| self.order_mut()?.take(values[number as usize]));
        }
        self.pending.extend(&records);
        self.review_bodies(records.iter().map(|record| record.id), entries);
        Ok(())
    }

    /// Whether this group's own changes can lead to such a record.
    fn could_hold(&self, record: &Record) -> bool {
        let suits_policy = match self.policy().has_lease() {
            true => record.is_waiting || (record.owner.is_some() && record.due != 0),
            false => !record.is_waiting && (record.owner.is_none() || record.due == 0),
        };
        suits_policy
            && record.deliveries <= Record::MAX_DELIVERIES
            && record.due == time::after(record.due, 0)
    }
}
