//! Appends, now and scheduled.

use super::{References, Reservation, Trim, Txn};
use crate::engine::base::work::Budget;
use crate::engine::entry::fields::{Batch, Fields};
use crate::engine::entry::id::Id;
use crate::engine::log::Load;
use crate::engine::stream::Stream;
use crate::engine::stream::dedup::Memo;
use crate::engine::stream::effect::Effect;
use crate::engine::stream::retention::Droppable;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum IdChoice {
    #[default]
    Automatic,
    /// `ms-*`.
    Within(u64),
    Exact(Id),
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Append<'a> {
    /// The first entry's ID; the others follow it.
    pub id: IdChoice,
    /// At least one.
    pub batches: &'a [Batch<'a>],
    pub if_last: Option<Id>,
    /// A producer and its token for this append.
    pub identity: Option<(&'a [u8], &'a [u8])>,
    pub trim: Option<Trim>,
    /// For an append that a primary has accepted already.
    pub may_take_reserved_id: bool,
}

/// Why nothing was appended.
#[derive(Debug, PartialEq, Eq)]
pub enum Refusal {
    /// The search for room has spent its budget. Another attempt goes on from there.
    Searching,
    IdTooSmall,
    IdReserved(Reservation),
    IdsExhausted,
    Conflict {
        last_id: Id,
    },
    /// The token is known, for another number of entries.
    OtherBatch {
        remembered: u64,
        sent: u64,
    },
    /// It would not fit even an empty stream.
    TooLarge {
        limit: &'static str,
        value: u64,
        size: u64,
    },
    TooOld {
        max_age_ms: u64,
    },
    Full {
        limit: &'static str,
        value: u64,
        slowest: Box<[u8]>,
    },
    /// Dead letters and scheduled entries leave no room.
    FullOfCopies {
        max_bytes: u64,
    },
}

impl Stream {
    pub(super) fn id_after(&self, last: Id, choice: IdChoice, now: u64) -> Result<Id, Refusal> {
        let next = last.next().ok_or(Refusal::IdsExhausted)?;
        match choice {
            IdChoice::Automatic if self.settings().counts_ids => {
                self.batch_id(last, 1).ok_or(Refusal::IdsExhausted)
            }
            IdChoice::Automatic => Ok(next.max(Id::new(now, 0))),
            IdChoice::Within(ms) if ms >= next.ms => Ok(next.max(Id::new(ms, 0))),
            IdChoice::Exact(id) if id >= next => Ok(id),
            _ => Err(Refusal::IdTooSmall),
        }
    }
}

impl Txn<'_> {
    /// Appends all of the entries or none, and returns the first and last IDs.
    pub fn append(&mut self, append: &Append, budget: Budget) -> Result<(Id, Id), Refusal> {
        let count: u64 = append.batches.iter().map(|batch| batch.count()).sum();
        if let Some(memo) =
            append.identity.and_then(|(producer, token)| self.stream.dedup.find(producer, token))
        {
            if memo.count() != count {
                return Err(Refusal::OtherBatch { remembered: memo.count(), sent: count });
            }
            self.commit(Effect::Duplicate);
            return Ok((memo.first, memo.last));
        }
        let last_id = self.stream.marks.last_id;
        if append.if_last.is_some_and(|expected| expected != last_id) {
            return Err(Refusal::Conflict { last_id });
        }
        let first = match append.may_take_reserved_id {
            true => self.stream.id_after(last_id, append.id, self.now)?,
            false => self.stream.next_id(append.id, self.now)?,
        };
        let last = self.stream.batch_id(first, count - 1).ok_or(Refusal::IdsExhausted)?;
        if let Some(trim) = &append.trim {
            self.search_for_trim(trim, count, budget)?;
        }
        if self.stream.settings().has_limits() {
            let droppable = self.check_limits(append, first, count, budget)?;
            // A trim may make some of the room itself.
            if append.trim.is_none() {
                self.drop_found(&droppable);
            }
        }
        let mut offset = 0;
        for &batch in append.batches {
            let first = self.stream.batch_id(first, offset).expect("the last ID exists");
            offset += self.commit(Effect::Append { first, batch });
        }
        if let Some((producer, token)) = append.identity {
            self.commit(Effect::Remember { producer, token, memo: Memo { first, last, at: self.now } });
        }
        if let Some(trim) = &append.trim {
            self.trim(trim);
        }
        self.enforce_limits();
        Ok((first, last))
    }

    fn check_limits(
        &mut self,
        append: &Append,
        first: Id,
        count: u64,
        budget: Budget,
    ) -> Result<Droppable, Refusal> {
        self.stream.check_caught_up(self.now, budget)?;
        let (stream, settings) = (&*self.stream, *self.stream.settings());
        let bytes_from = |skipped: u64| match settings.max_bytes {
            0 => 0,
            _ => append
                .batches
                .iter()
                .flat_map(|batch| batch.entries())
                .skip(skipped as usize)
                .map(Fields::size)
                .sum(),
        };
        let whole = Load { count, bytes: bytes_from(0) };
        self.check_size(whole)?;
        if first < settings.age_cutoff(self.now) {
            return Err(Refusal::TooOld { max_age_ms: settings.max_age_ms });
        }
        // An ACKED trim drops only what a limit could drop as well.
        let trimmed = append.trim.filter(|trim| trim.references != References::Acked).map_or(0, |trim| {
            let new_below = |id| {
                (0..count).take_while(|&offset| stream.batch_id(first, offset) < Some(id)).count() as u64
            };
            trim.oldest(stream.log.len() + count, |id| stream.log.count_below(id) + new_below(id))
        });
        let trimmed_new = trimmed.saturating_sub(stream.log.len());
        let incoming = if trimmed_new > 0 {
            Load { count: count - trimmed_new, bytes: bytes_from(trimmed_new) }
        } else {
            whole
        };
        let droppable = self.check_room(incoming, trimmed - trimmed_new, budget)?;
        // Without the trim there may be no room to fire any.
        let counting = if trimmed > 0 { Budget::UNLIMITED } else { budget };
        if let due @ 1.. = self.due_ahead_of(incoming, counting)? {
            self.check_room(incoming + Load { count: due, bytes: 0 }, trimmed - trimmed_new, budget)?;
        }
        Ok(droppable)
    }

    /// The scheduled entries that are due and take free room first, unless there is plainly room for all.
    fn due_ahead_of(&self, incoming: Load, budget: Budget) -> Result<u64, Refusal> {
        let (Stream { log, schedule, .. }, max_len) = (&*self.stream, self.stream.settings().max_len);
        if incoming.count == 0
            || max_len == 0
            || self.stream.is_unprotected()
            || log.len() + incoming.count + schedule.count() as u64 <= max_len
        {
            return Ok(0);
        }
        let due = schedule.after(None).take_while(|entry| entry.0.due <= self.now);
        match due.take(max_len.min(budget.items()) as usize).count() as u64 {
            // There is room, so catching up will fire some.
            due if due == budget.items() => Err(Refusal::Searching),
            due => Ok(due),
        }
    }

    fn check_size(&self, Load { count, bytes }: Load) -> Result<(), Refusal> {
        let settings = self.stream.settings();
        let limits = [("MAXLEN", settings.max_len, count), ("MAXBYTES", settings.max_bytes, bytes)];
        match limits.into_iter().find(|&(_, value, size)| value > 0 && size > value) {
            Some((limit, value, size)) => Err(Refusal::TooLarge { limit, value, size }),
            None => Ok(()),
        }
    }

    fn check_room(&mut self, incoming: Load, trimmed: u64, budget: Budget) -> Result<Droppable, Refusal> {
        self.stream.check_room(incoming, trimmed, budget).inspect_err(|refusal| {
            if *refusal != Refusal::Searching {
                self.commit(Effect::Reject { count: 1 });
            }
        })
    }

    /// Books an entry for later, and returns its ticket.
    pub fn schedule(&mut self, due: u64, fields: Fields, budget: Budget) -> Result<u64, Refusal> {
        let incoming = Load { count: 0, bytes: fields.size() };
        self.check_size(incoming)?;
        let ticket = self.stream.schedule.last_ticket.checked_add(1).ok_or(Refusal::IdsExhausted)?;
        self.stream.check_caught_up(self.now, budget)?;
        self.check_room(incoming, 0, budget)?;
        self.commit(Effect::Schedule { ticket, due, fields });
        self.enforce_limits();
        Ok(ticket)
    }
}
