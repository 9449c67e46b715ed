//! Group reads of `>`.

use super::advance::{Admit, Advance};
use super::{Bookmark, Txn};
use crate::engine::base::work::Budget;
use crate::engine::entry::id::Id;
use crate::engine::group::pending::Record;
use crate::engine::group::{Assignment, Change, Recount};

/// How many pending records a read looks at first, when any of them may cut it short.
const FIRST_REACH: u64 = 128;

/// Who is given entries.
#[derive(Clone, Copy)]
pub struct Delivery<'a> {
    pub group: &'a [u8],
    pub consumer: &'a [u8],
}

/// A read of `>`.
#[derive(Clone, Copy)]
pub struct NewRead {
    pub most: u64,
    pub noack: bool,
    pub claim_idle_ms: Option<u64>,
    /// The reply has entries already, from another stream.
    pub has_company: bool,
    pub budget: Budget,
}

impl<'a> Delivery<'a> {
    /// An ordinary delivery of pending entries.
    pub fn assignment(self, at: u64) -> Assignment<'a> {
        Assignment {
            consumer: self.consumer,
            at,
            idle_ms: 0,
            recount: Recount::Increment,
            is_reread: false,
            force: false,
        }
    }
}

impl Txn<'_> {
    /// Delivers entries that are due again, then claimed ones, then new ones: see [`Txn::delivered`]. Returns the
    /// records that the first two kinds had before.
    pub fn read_new(
        &mut self,
        to: Delivery,
        read: NewRead,
        admit: Option<Admit>,
        bookmark: &mut Bookmark,
    ) -> Option<Vec<Record>> {
        let (at, Delivery { group: name, consumer }) = (self.now, to);
        let (again, Advance { held, runs, .. }) = self.choose_new(name, read, admit, bookmark, u64::MAX)?;
        self.assign(name, to.assignment(at), &again);
        match held.is_empty() && runs.is_empty() {
            true => self.change(name, Change::Seen { consumer, at }),
            false => self
                .change(name, Change::Deliver { consumer, at, noack: read.noack, held: held.into(), runs }),
        };
        Some(again)
    }

    /// Takes one step of [`Txn::read_new`]'s search, and says whether what is left of it is short enough for one of this
    /// many streams. Delivers nothing.
    pub fn search_new(
        &mut self,
        name: &[u8],
        read: NewRead,
        admit: Option<Admit>,
        bookmark: &mut Bookmark,
        streams: u64,
    ) -> bool {
        let most_passed = read.budget.items() / streams;
        let may_search = self.group(name).policy().has_lease() || read.claim_idle_ms.is_some();
        !may_search || self.choose_new(name, read, admit, bookmark, most_passed).is_some()
    }

    fn choose_new(
        &mut self,
        name: &[u8],
        read: NewRead,
        mut admit: Option<Admit>,
        bookmark: &mut Bookmark,
        most_passed: u64,
    ) -> Option<(Vec<Record>, Advance)> {
        let mut group = self.group(name);
        let policy = group.policy();
        let (mut again, mut is_open, mut budget) = (Vec::new(), !policy.is_paused, read.budget);
        if is_open && (policy.has_lease() || read.claim_idle_ms.is_some()) {
            (again, is_open) = self.choose_again(name, read, &mut budget)?;
            is_open &= self.keep_admitted(name, &mut again, &mut admit);
            group = self.group(name);
        }
        let room = group.room_after(again.iter().filter(|record| !record.is_busy()).count() as u64);
        let room = if read.noack && room > 0 { u64::MAX } else { room };
        let most = if is_open { room.min(read.most - again.len() as u64) } else { 0 };
        // Only a group with a lease passes over entries, or can hold them.
        let budget = if group.policy().has_lease() { read.budget } else { Budget::UNLIMITED };
        let advance = Advance::choose(
            group,
            self.stream.log(),
            most,
            bookmark.last_id.unwrap_or(Id::MAX),
            admit,
            budget,
        );
        if !advance.is_cut_short && advance.passed <= most_passed {
            return Some((again, advance));
        }
        bookmark.last_id.get_or_insert(self.stream.marks().last_id);
        self.change(name, Change::Pass { runs: advance.postponed() });
        None
    }

    /// Whether a read of `>` would get one entry on its last chance, and nothing else.
    pub fn has_lone_entry(&mut self, name: &[u8], claim_idle_ms: Option<u64>) -> bool {
        let policy = self.group(name).policy();
        let read =
            NewRead { most: 1, noack: false, claim_idle_ms, has_company: false, budget: Budget::UNLIMITED };
        !policy.is_paused
            && policy.max_deliver > 0
            && self.choose_again(name, read, &mut { read.budget }).is_some_and(|it| !it.1)
    }

    /// Whether an entry has been delivered that nothing may follow.
    pub fn has_delivered_lone(&self, name: &[u8]) -> bool {
        let (group, &[id]) = (self.group(name), self.delivered()) else { return false };
        group.pending().get(id).is_some_and(|record| group.policy().comes_alone(record.deliveries))
    }

    /// The pending entries for a read of `>`, and whether new ones may follow them.
    fn choose_again(
        &mut self,
        name: &[u8],
        read: NewRead,
        budget: &mut Budget,
    ) -> Option<(Vec<Record>, bool)> {
        let mut again = self.until_deliverable(name, read.most, budget, |txn, most, budget| {
            txn.group(name).due_again(txn.now, most, budget)
        })?;
        let due = again.len();
        if let Some(idle_ms) = read.claim_idle_ms {
            let claimable = |txn: &Txn, most, budget: &mut Budget| {
                txn.group(name).claimable(txn.stream.log(), idle_ms, txn.now, most, budget)
            };
            again.extend(self.until_deliverable(name, read.most - due as u64, budget, claimable)?);
        }
        let policy = self.group(name).policy();
        let lone = again.iter().position(|record| policy.is_last_chance(record.deliveries));
        again.truncate(lone.map_or(usize::MAX, |position| position.max(usize::from(!read.has_company))));
        let due = due.min(again.len());
        again[..due].sort_unstable_by_key(|record| record.id);
        Some((again, lone.is_none()))
    }

    /// Picks up to `most` records that can be delivered, ending with the first on its last chance. Those on the way
    /// that cannot are dropped or buried. It looks further by doubling, so its time follows what it reaches.
    fn until_deliverable(
        &mut self,
        name: &[u8],
        most: u64,
        budget: &mut Budget,
        pick: impl Fn(&Txn, u64, &mut Budget) -> Option<Vec<Record>>,
    ) -> Option<Vec<Record>> {
        let mut reach = if self.group(name).policy().max_deliver > 0 { most.min(FIRST_REACH) } else { most };
        while reach > 0 {
            let (mut records, policy, mut wanted) =
                (pick(self, reach, budget)?, self.group(name).policy(), 0);
            let end = records.iter().position(|record| {
                wanted += u64::from(!policy.is_spent(record.deliveries));
                wanted == most || policy.is_last_chance(record.deliveries)
            });
            let is_enough = end.is_some() || (records.len() as u64) < reach;
            records.truncate(end.map_or(usize::MAX, |end| end + 1));
            self.keep_deliverable(name, &mut records, Recount::Increment, budget);
            if budget.is_spent() {
                return None;
            } else if is_enough && records.len() as u64 == wanted {
                return Some(records);
            }
            reach = reach.saturating_mul(2);
        }
        Some(Vec::new())
    }

    /// Cuts the records off at the first that the reply has no room for. Says whether all fit.
    fn keep_admitted(&self, name: &[u8], records: &mut Vec<Record>, admit: &mut Option<Admit>) -> bool {
        let Some(admit) = admit else { return true };
        let (group, mut entries) = (self.group(name), self.stream.log().cursor());
        let refused = records
            .iter()
            .position(|record| !admit(group, record.id, group.body(record.id, &mut entries), Some(record)));
        refused.inspect(|&position| records.truncate(position)).is_none()
    }

    pub(super) fn assign(&mut self, name: &[u8], how: Assignment, records: &[Record]) {
        if !records.is_empty() {
            self.change(name, Change::Assign { how, ids: records.iter().map(|record| record.id).collect() });
        }
    }
}
