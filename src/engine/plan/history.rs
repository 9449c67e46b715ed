//! History reads, which deliver a consumer's own pending entries again.

use super::burial::MAX_DELIVERIES;
use super::{Delivery, Txn};
use crate::engine::entry::id::Id;
use crate::engine::group::pending::Record;
use crate::engine::group::{Admit, Assignment, Change, Recount, Verdict};

#[derive(Clone, Copy)]
pub struct HistoryRead {
    pub after: Id,
    pub most: u64,
    /// The reply has entries already, from another stream.
    pub has_company: bool,
}

#[derive(Default)]
struct Choice {
    listed: Vec<Record>,
    /// Those of the listed ones that still have their entries.
    delivered: Vec<Record>,
    spent: Vec<Record>,
}

impl Txn<'_> {
    /// Returns the records that the entries had before. Those whose entries are gone are listed too, and left as
    /// they are.
    pub fn read_history(&mut self, to: Delivery, read: HistoryRead, admit: Option<Admit>) -> Vec<Record> {
        let (at, Delivery { group: name, consumer }) = (self.now, to);
        let Choice { listed, delivered, spent } = self.choose_history(to, read, admit);
        self.bury(name, &spent, MAX_DELIVERIES);
        self.assign(name, Assignment { is_reread: true, ..to.assignment(at) }, &delivered);
        self.change(name, Change::Seen { consumer, at });
        listed
    }

    /// Whether a history read would get one entry on its last chance, and nothing else.
    pub fn has_lone_history(&self, to: Delivery, after: Id) -> bool {
        let (policy, read) =
            (self.group(to.group).policy(), HistoryRead { after, most: 1, has_company: false });
        policy.max_deliver > 0
            && self
                .choose_history(to, read, None)
                .delivered
                .iter()
                .any(|it| policy.is_last_chance(it.deliveries))
    }

    fn choose_history(&self, to: Delivery, read: HistoryRead, mut admit: Option<Admit>) -> Choice {
        let (group, mut entries, mut choice) =
            (self.group(to.group), self.stream.log().cursor(), Choice::default());
        let owner = group.consumers().find(to.consumer).filter(|_| !group.policy().stops_redelivery());
        let Some((owner, start)) = owner.zip(read.after.next()) else { return choice };
        for record in group.pending().owned_from(owner, start) {
            if choice.listed.len() as u64 == read.most {
                break;
            }
            let is_lone = group.policy().is_last_chance(record.deliveries);
            match group.verdict(&record, Recount::Increment, self.now, &mut entries) {
                Verdict::NotYet => {}
                Verdict::Spent => choice.spent.push(record),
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
        }
        choice
    }
}
