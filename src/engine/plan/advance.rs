//! Choosing new entries for a read of `>`: held ones whose turn has come, and those that the cursor moves over.

use std::collections::HashSet;

use crate::engine::base::work::Budget;
use crate::engine::entry::fields::Fields;
use crate::engine::entry::id::Id;
use crate::engine::group::pending::Record;
use crate::engine::group::{Group, Passage, Runs, extend_runs};
use crate::engine::log::Log;

/// Takes an entry, which may be gone or have been delivered before, into a reply, or says that the reply is full.
pub trait Admits: FnMut(&Group, Id, Option<Fields>, Option<&Record>) -> bool {}

impl<F: FnMut(&Group, Id, Option<Fields>, Option<&Record>) -> bool> Admits for F {}

pub type Admit<'a> = &'a mut dyn Admits;

#[derive(Default)]
pub(super) struct Advance {
    pub held: Vec<Id>,
    pub runs: Runs,
    /// The entries of the runs that are not delivered.
    pub passed: u64,
    pub is_cut_short: bool,
}

impl Advance {
    /// Chooses up to `most` entries, none of them above `last_id`.
    pub fn choose(
        group: &Group,
        log: &Log,
        most: u64,
        last_id: Id,
        admit: Option<Admit>,
        budget: Budget,
    ) -> Advance {
        let is_plain = group.policy().order_by.is_none() && group.held_count() == 0;
        if !is_plain || admit.is_some() || group.skips_through() > group.cursor() {
            return Advance::walk(group, log, most, last_id, admit, budget);
        }
        let mut advance = Advance::default();
        if let count @ 1.. = log.count_above(group.cursor(), most) {
            extend_runs(&mut advance.runs, Passage::Deliver, count);
        }
        advance
    }

    fn walk(
        group: &Group,
        log: &Log,
        most: u64,
        last_id: Id,
        mut admit: Option<Admit>,
        mut budget: Budget,
    ) -> Advance {
        let (mut advance, mut entries) = (Advance::default(), log.cursor());
        for id in group.ready_ids() {
            if advance.held.len() as u64 == most
                || admit.as_mut().is_some_and(|admit| !admit(group, id, group.body(id, &mut entries), None))
            {
                return advance;
            }
            advance.held.push(id);
            budget.earn();
        }
        let mut given = advance.held.len() as u64;
        let (mut held, mut taken) = (group.held_count() - given, HashSet::new());
        let mut next = entries.seek_after(group.cursor());
        while let Some(id) =
            next.filter(|&id| id <= last_id && given < most && group.policy().may_advance(held))
        {
            if budget.is_spent() {
                advance.is_cut_short = true;
                break;
            }
            let must_wait = |value: &[u8]| group.is_in_use(value) || !taken.insert(Box::<[u8]>::from(value));
            let passage = if group.skips(id) {
                Passage::Skip
            } else if group.order_value(&mut entries).is_some_and(must_wait) {
                held += 1;
                Passage::Hold
            } else if admit.as_mut().is_none_or(|admit| admit(group, id, Some(entries.fields()), None)) {
                given += 1;
                budget.earn();
                Passage::Deliver
            } else {
                break;
            };
            // What is decoded for the reply is no part of the search.
            let mut for_reply = Budget::UNLIMITED;
            entries.charge(if passage == Passage::Deliver { &mut for_reply } else { &mut budget });
            extend_runs(&mut advance.runs, passage, 1);
            advance.passed += u64::from(passage != Passage::Deliver);
            next = entries.advance();
        }
        advance
    }

    /// The same moves of the cursor, with the entries that were to be delivered held for the step that finishes.
    pub fn postponed(self) -> Runs {
        let mut runs = Runs::new();
        for run in self.runs {
            extend_runs(
                &mut runs,
                if run.passage == Passage::Skip { Passage::Skip } else { Passage::Hold },
                run.count,
            );
        }
        runs
    }
}
