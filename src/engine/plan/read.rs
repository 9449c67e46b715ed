//! Group reads and claims.

use super::Txn;
use crate::engine::group::{Admit, Advance, Assignment, Change, Recount, Verdict};
use crate::engine::id::Id;
use crate::engine::pending::Record;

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
    #[inline]
    pub fn read_new(&mut self, to: Delivery, read: NewRead, mut admit: Option<Admit>) -> Vec<Record> {
        let (at, Delivery { group: name, consumer }) = (self.now, to);
        let mut group = self.group(name);
        let policy = group.policy();
        let (mut again, mut is_open) = (Vec::new(), !policy.is_paused);
        if is_open && (policy.has_lease() || read.claim_idle_ms.is_some()) {
            (again, is_open) = self.choose_again(name, read);
            is_open &= self.keep_admitted(name, &mut again, &mut admit);
            self.assign(name, to.assignment(at), &again);
            group = self.group(name);
        }
        let room = if read.noack && group.room() > 0 { u64::MAX } else { group.room() };
        let most = if is_open { room.min(read.most - again.len() as u64) } else { 0 };
        match group.choose_new(self.stream.log(), most, admit) {
            Advance { turns: 0, steps: 0 } => self.change(name, Change::Seen { consumer, at }),
            Advance { turns, steps } => {
                self.change(name, Change::Deliver { consumer, at, turns, steps, noack: read.noack })
            }
        };
        again
    }

    /// Whether a read of `>` would get one entry on its last chance, and nothing else.
    pub fn has_lone_entry(&mut self, name: &[u8]) -> bool {
        let due =
            if self.group(name).policy().is_paused { Vec::new() } else { self.deliverable_again(name, 1) };
        due.first().is_some_and(|record| self.group(name).policy().is_last_chance(record.deliveries))
    }

    /// The pending entries for a read of `>`, and whether new ones may follow them.
    fn choose_again(&mut self, name: &[u8], read: NewRead) -> (Vec<Record>, bool) {
        let mut again = self.deliverable_again(name, read.most);
        let due = again.len();
        if let Some(idle_ms) = read.claim_idle_ms {
            let claimable =
                |txn: &Txn, most| txn.group(name).claimable(txn.stream.log(), idle_ms, txn.now, most);
            again.extend(self.until_deliverable(name, read.most - due as u64, claimable));
        }
        let policy = self.group(name).policy();
        let lone = again.iter().position(|record| policy.is_last_chance(record.deliveries));
        again.truncate(lone.map_or(usize::MAX, |position| position.max(1)));
        let due = due.min(again.len());
        again[..due].sort_unstable_by_key(|record| record.id);
        (again, lone.is_none())
    }

    fn deliverable_again(&mut self, name: &[u8], most: u64) -> Vec<Record> {
        self.until_deliverable(name, most, |txn, most| txn.group(name).due_again(txn.now, most))
    }

    /// Picks up to `most` records that can be delivered, ending with the first on its last chance. Those on the way
    /// that cannot are dropped or buried. It looks further by doubling, so its time follows what it reaches.
    fn until_deliverable(
        &mut self,
        name: &[u8],
        most: u64,
        pick: impl Fn(&Txn, u64) -> Vec<Record>,
    ) -> Vec<Record> {
        let mut reach = if self.group(name).policy().max_deliver > 0 { most.min(FIRST_REACH) } else { most };
        while reach > 0 {
            let (mut records, policy, mut wanted) = (pick(self, reach), self.group(name).policy(), 0);
            let end = records.iter().position(|record| {
                wanted += u64::from(!policy.is_spent(record.deliveries));
                wanted == most || policy.is_last_chance(record.deliveries)
            });
            let is_enough = end.is_some() || (records.len() as u64) < reach;
            records.truncate(end.map_or(usize::MAX, |end| end + 1));
            self.weed(name, &mut records, Recount::Increment);
            if is_enough && records.len() as u64 == wanted {
                return records;
            }
            reach = reach.saturating_mul(2);
        }
        Vec::new()
    }

    /// Keeps the records that can be delivered. Of the others, it forgets those whose entries are gone, whose IDs it
    /// returns, and buries those that are spent.
    pub fn weed(&mut self, name: &[u8], records: &mut Vec<Record>, recount: Recount) -> Vec<Id> {
        let (mut gone, mut spent) = (Vec::new(), Vec::new());
        if records.is_empty() {
            return gone;
        }
        let (group, mut entries) = (self.group(name), self.stream.log().cursor());
        records.retain(|record| {
            let verdict = group.verdict(record, recount, self.now, &mut entries);
            match verdict {
                Verdict::Gone => gone.push(record.id),
                Verdict::Spent => spent.push(record.id),
                Verdict::Deliver | Verdict::NotYet => {}
            }
            verdict == Verdict::Deliver
        });
        drop(entries);
        if !gone.is_empty() || !spent.is_empty() {
            self.change(name, Change::Forget { ids: gone[..].into() });
            self.change(name, Change::Bury { at: self.now, ids: spent.into() });
        }
        gone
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

    pub fn assign(&mut self, name: &[u8], how: Assignment, records: &[Record]) {
        if !records.is_empty() {
            self.change(name, Change::Assign { how, ids: records.iter().map(|record| record.id).collect() });
        }
    }

    /// Delivers a consumer's own pending entries above `after` again, and returns the records they had before. Those
    /// whose entries are gone are listed too, and left as they are.
    pub fn read_history(
        &mut self,
        to: Delivery,
        after: Id,
        most: u64,
        mut admit: Option<Admit>,
    ) -> Vec<Record> {
        let (at, Delivery { group: name, consumer }) = (self.now, to);
        let (group, mut entries) = (self.group(name), self.stream.log().cursor());
        let (mut listed, mut delivered, mut spent) = (Vec::new(), Vec::new(), Vec::new());
        let start = group.consumers().find(consumer).zip(after.next());
        for record in start.into_iter().flat_map(|(owner, start)| group.pending().owned_from(owner, start)) {
            if listed.len() as u64 == most || delivered.last().is_some_and(|last| group.comes_alone(last)) {
                break;
            }
            match group.verdict(&record, Recount::Increment, at, &mut entries) {
                Verdict::NotYet => {}
                Verdict::Spent => spent.push(record.id),
                Verdict::Deliver if group.comes_alone(&record) && !listed.is_empty() => break,
                _ if admit.as_mut().is_some_and(|admit| {
                    !admit(group, record.id, group.body(record.id, &mut entries), Some(&record))
                }) =>
                {
                    break;
                }
                Verdict::Gone => listed.push(record),
                Verdict::Deliver => {
                    listed.push(record);
                    delivered.push(record);
                }
            }
        }
        drop(entries);
        self.change(name, Change::Bury { at, ids: spent.into() });
        self.assign(name, Assignment { is_reread: true, ..to.assignment(at) }, &delivered);
        self.change(name, Change::Seen { consumer, at });
        listed
    }
}
