//! The packed pending list against a map.

use std::collections::{BTreeMap, BTreeSet};

use xstreams::engine::base::work::Budget;
use xstreams::engine::entry::id::Id;
use xstreams::engine::group::pending::{Pending, Queue, Record, Slot};

use crate::dice::{Dice, for_seeds};

struct Pair<'a> {
    dice: &'a Dice,
    owners: u64,
    now: u64,
    pending: Pending,
    records: BTreeMap<Id, Record>,
}

#[test]
fn the_pending_list_matches_a_map() {
    for_seeds(20, |dice| {
        let owners = dice.among([1, 4, 300]);
        let mut pair =
            Pair { dice, owners, now: 1000, pending: Pending::default(), records: BTreeMap::new() };
        for _ in 0..400 {
            pair.now += dice.size(20);
            pair.change();
            pair.compare_listings();
            pair.compare_queue(dice.among(Queue::ALL));
            assert_eq!(pair.pending.check(is_refused), Ok(()));
        }
        assert!(pair.pending.from(Id::MIN).eq(pair.records.values().copied()));
        pair.remove(&pair.records.keys().copied().collect::<Vec<_>>());
        assert_eq!((pair.pending.len(), pair.pending.page_count()), (0, 0));
    });
}

/// By searches of the idle queue, as records without entries are.
fn is_refused(id: Id) -> bool {
    id.seq % 3 == 1
}

impl Pair<'_> {
    fn any_owner(&self) -> Slot {
        self.dice.roll(0..=self.owners - 1) as Slot
    }

    fn any_id(&self) -> Id {
        let id = self.dice.pick(self.records.keys().copied()).unwrap_or_default();
        self.dice.among([id, Id::new(id.ms, id.seq + 1), Id::new(id.ms.saturating_sub(2), 0)])
    }

    fn any_record(&self) -> Record {
        let (dice, owner) = (self.dice, (!self.dice.one_in(8)).then(|| self.any_owner()));
        let or_extreme = |usual| if dice.one_in(40) { dice.among([1, i64::MAX as u64]) } else { usual };
        Record {
            id: Id::MIN,
            owner,
            is_waiting: dice.one_in(4),
            delivered_at: or_extreme(self.now),
            deliveries: or_extreme(dice.size(4)),
            due: or_extreme(self.now + dice.size(300)),
            lane: dice.maybe(4, || dice.size(5000) as Slot),
        }
    }

    fn put(&mut self, record: Record) {
        assert_eq!(self.pending.put(record), self.records.insert(record.id, record));
    }

    /// Records above all others, in batches that differ only in their IDs.
    fn batches(&self) -> Vec<Record> {
        let (dice, mut record) = (self.dice, self.any_record());
        let (mut id, odds) =
            (self.records.keys().next_back().copied().unwrap_or_default(), dice.among([1, 10, 500]));
        let next = |_| {
            id = if dice.one_in(3) {
                Id::new(id.ms + dice.among([1, 9, 1 << 33]), 0)
            } else {
                Id::new(id.ms, id.seq + 2)
            };
            record = dice.maybe(odds, || self.any_record()).unwrap_or(record);
            Record { id, ..record }
        };
        (0..dice.size(500)).map(next).collect()
    }

    fn change(&mut self) {
        let (dice, record) = (self.dice, self.any_record());
        let mut some = dice.some(self.records.keys().copied(), 700);
        match dice.roll(0..=22) {
            0..=5 => self.batches().into_iter().for_each(|record| self.put(record)),
            6 => {
                let records = self.batches();
                self.pending.extend(&records);
                self.records.extend(records.iter().map(|record| (record.id, *record)));
            }
            7..=9 => some.into_iter().for_each(|id| self.put(Record { id, ..record })),
            10 => {
                some.into_iter().for_each(|id| self.put(Record { id: Id::new(id.ms, id.seq + 1), ..record }))
            }
            11..=12 => self.put(Record { id: self.any_id(), ..record }),
            13 => {
                let owner = self.any_owner();
                self.pending.remove_owned(owner);
                self.records.retain(|_, record| record.owner != Some(owner));
            }
            14..=15 => {
                let ids: Vec<Id> = self.batches().iter().map(|record| record.id).collect();
                some.sort();
                self.put_each(&dice.among([ids.clone(), [some, ids].concat()]), record);
            }
            16 => {
                let between = some.iter().map(|id| Id::new(id.ms, id.seq + 1));
                let ids: BTreeSet<Id> = between.chain(self.batches().iter().map(|it| it.id)).collect();
                let fresh = ids.into_iter().filter(|id| !self.records.contains_key(id));
                let records: Vec<Record> = fresh.map(|id| Record { id, owner: None, ..record }).collect();
                self.pending.add_released(records.iter().copied());
                self.records.extend(records.iter().map(|record| (record.id, *record)));
            }
            17 => {
                let edit = |it: &mut Record| (it.due, it.is_waiting) = (record.due, !it.is_waiting);
                self.pending.edit_all(edit);
                self.records.values_mut().for_each(edit);
            }
            18 => {
                let owner = self.any_owner();
                self.pending.release_owned(owner, |it| it.due = record.due);
                for it in self.records.values_mut().filter(|it| it.owner == Some(owner)) {
                    (it.owner, it.due) = (None, record.due);
                }
            }
            _ => self.remove(&[some, vec![self.any_id()]].concat()),
        }
    }

    fn put_each(&mut self, ids: &[Id], record: Record) {
        let mut displaced = Vec::new();
        self.pending.put_each(ids, record, |owner| displaced.push(owner));
        let owners = ids.iter().filter_map(|&id| self.records.insert(id, Record { id, ..record })?.owner);
        assert_eq!(displaced, owners.collect::<Vec<_>>());
    }

    fn remove(&mut self, mut ids: &[Id]) {
        while let Some(first) = ids.first() {
            let removed = self.pending.remove_run(&mut ids);
            assert_eq!(removed.map(|it| it.1), self.records.get(first).copied());
            let Some((run, alike)) = removed else { continue };
            for id in run {
                let record = self.records.remove(id).expect("a run has only pending entries");
                assert_eq!(
                    (record.owner, record.is_waiting, record.lane),
                    (alike.owner, alike.is_waiting, alike.lane)
                );
            }
        }
    }

    fn compare_listings(&self) {
        let (pending, start, owner) = (&self.pending, self.any_id(), self.any_owner());
        let count =
            |wanted: &dyn Fn(&Record) -> bool| self.records.values().filter(|it| wanted(it)).count() as u64;
        assert_eq!(pending.len(), count(&|_| true));
        assert_eq!(pending.busy(), count(&|it| it.owner.is_some() && !it.is_waiting));
        assert_eq!(pending.released(), count(&|it| it.owner.is_none()));
        assert_eq!(pending.owned_by(owner), count(&|it| it.owner == Some(owner)));
        assert_eq!(pending.first_id().as_ref(), self.records.keys().next());
        assert_eq!(pending.last_id().as_ref(), self.records.keys().next_back());
        assert_eq!(pending.get(start).as_ref(), self.records.get(&start));
        let from = || self.records.range(start..).map(|it| *it.1);
        assert!(pending.from(start).take(300).eq(from().take(300)));
        assert!(pending.owned_from(owner, start).eq(from().filter(|it| it.owner == Some(owner))));
        let (end, since) = (self.any_id(), self.dice.roll(1000..=self.now));
        let is_idle = |record: &Record| record.owner.is_none() || record.delivered_at <= since;
        let idle = from().take_while(|it| it.id <= end).filter(is_idle);
        assert!(pending.idle_candidates(start, end, since).filter(is_idle).eq(idle));
    }

    fn compare_queue(&self, queue: Queue) {
        let (time, most) = (self.dice.roll(900..=self.now + 300), self.dice.size(300));
        let limit = if matches!(queue, Queue::Idle) { Queue::idle_key(time) } else { time };
        let accepts = |record: &Record| !matches!(queue, Queue::Idle) || !is_refused(record.id);
        let mut within: Vec<Record> =
            self.records.values().copied().filter(|it| it.key(queue) <= limit && accepts(it)).collect();
        within.sort_by_key(|record| record.key(queue));
        assert!(within.first().is_none_or(|first| self.pending.floor(queue) <= first.key(queue)));
        let expected: Vec<Record> = within.iter().copied().take(most as usize).collect();
        let step = || self.pending.first_in(queue, limit, most, &mut Budget::new(1, 5000), accepts);
        assert_eq!(
            std::iter::repeat_with(step).take(self.pending.page_count() + 1).flatten().next(),
            Some(expected)
        );
        assert!(!within.is_empty() || self.pending.floor(queue) > limit);
    }
}
