//! History reads, which deliver a consumer's own pending entries again.

use super::failure::{MAX_DELIVERIES, charge_burial};
use super::{Admit, Bookmark, Delivery, Txn};
use crate::engine::base::work::Budget;
use crate::engine::entry::id::Id;
use crate::engine::group::pending::Record;
use crate::engine::group::{Assignment, Change, Recount, Verdict};

#[derive(Clone, Copy)]
pub struct HistoryRead {
    pub after: Id,
    pub most: u64,
    /// The reply has entries already, from another stream.
    pub has_company: bool,
    pub budget: Budget,
}

#[derive(Default)]
struct Choice {
    listed: Vec<Record>,
    /// Those of the listed ones that still have their entries.
    delivered: Vec<Record>,
    spent: Vec<Record>,
    /// Where to go on, if the budget ran out.
    next: Option<Id>,
}

impl Txn<'_> {
    /// Returns the records that the entries had before. Those whose entries are gone are listed too, and left as
    /// they are.
    pub fn read_history(
        &mut self,
        to: Delivery,
        read: HistoryRead,
        admit: Option<Admit>,
        bookmark: &mut Bookmark,
    ) -> Option<Vec<Record>> {
        let (at, Delivery { group: name, consumer }) = (self.now, to);
        let choice = self.choose_history(to, read, admit, bookmark);
        let Choice { listed, delivered, .. } = self.end_step(name, choice, bookmark)?;
        self.assign(name, Assignment { is_reread: true, ..to.assignment(at) }, &delivered);
        self.change(name, Change::Seen { consumer, at });
        Some(listed)
    }

    /// Takes one step of [`Txn::read_history`]'s search, unless the rest of it fits one, and says whether it does.
    pub fn search_history(
        &mut self,
        to: Delivery,
        read: HistoryRead,
        admit: Option<Admit>,
        bookmark: &mut Bookmark,
    ) -> bool {
        if !self.group(to.group).policy().has_lease() {
            return true;
        }
        let choice = self.choose_history(to, read, admit, bookmark);
        choice.next.is_none() || self.end_step(to.group, choice, bookmark).is_some()
    }

    /// Gives the choice back if the search is over.
    fn end_step(&mut self, name: &[u8], choice: Choice, bookmark: &mut Bookmark) -> Option<Choice> {
        self.bury(name, &choice.spent, MAX_DELIVERIES);
        choice.next.inspect(|&next| bookmark.stop_at(next, &choice.listed)).is_none().then_some(choice)
    }

    /// Whether a history read would get one entry on its last chance, and nothing else.
    pub fn has_lone_history(&self, to: Delivery, after: Id, bookmark: &Bookmark) -> bool {
        let (policy, read) = (
            self.group(to.group).policy(),
            HistoryRead { after, most: 1, has_company: false, budget: Budget::UNLIMITED },
        );
        policy.max_deliver > 0
            && self
                .choose_history(to, read, None, bookmark)
                .delivered
                .iter()
                .any(|it| policy.is_last_chance(it.deliveries))
    }

    fn choose_history(
        &self,
        to: Delivery,
        read: HistoryRead,
        mut admit: Option<Admit>,
        bookmark: &Bookmark,
    ) -> Choice {
        let (group, mut entries, mut choice) =
            (self.group(to.group), self.stream.log().cursor(), Choice::default());
        let owner = group.consumers().find(to.consumer).filter(|_| !group.policy().stops_redelivery());
        let Some((owner, start)) = owner.zip(read.after.next()) else { return choice };
        let (pending, mut budget) = (group.pending(), read.budget);
        for record in bookmark.records(pending, start, |from| pending.owned_from(owner, from)) {
            if choice.listed.len() as u64 == read.most {
                break;
            } else if budget.is_spent() && bookmark.is_new(record.id) {
                choice.next = Some(record.id);
                break;
            } else if record.owner != Some(owner) || record.is_in_backoff(self.now) {
                budget.glance(1);
                continue;
            }
            let is_lone = group.policy().is_last_chance(record.deliveries);
            match group.verdict(&record, Recount::Increment, self.now, &mut entries) {
                Verdict::NotYet => {}
                Verdict::Spent => {
                    charge_burial(group, record.id, &mut entries, &mut budget);
                    choice.spent.push(record);
                    continue;
                }
                Verdict::Deliver if is_lone && (read.has_company || !choice.listed.is_empty()) => break,
                _ if admit.as_mut().is_some_and(|admit| {
                    !admit(group, record.id, group.body(record.id, &mut entries), Some(&record))
                }) =>
                {
                    break;
                }
                Verdict::Gone => choice.listed.push(record),
                Verdict::Deliver => {
                    choice.listed.push(record);
                    choice.delivered.push(record);
                    if is_lone {
                        break;
                    }
                }
            }
            budget.earn();
        }
        choice
    }
}
