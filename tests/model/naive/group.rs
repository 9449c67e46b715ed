//! One group: deliveries, their failures and dead letters.

use std::collections::BTreeMap;
use std::rc::Rc;

use xstreams::engine::entry::id::Id;
use xstreams::engine::group::{Counters, Policy};
use xstreams::engine::plan::NackMode;

use super::{Body, Claim, Entries, Outcome, Stream, bulk, int, map, ok, require};
use crate::sandbox::Reply;

const MOST_DELIVERIES: u64 = i64::MAX as u64;

#[derive(Clone)]
pub struct Group {
    pub cursor: Id,
    pub policy: Policy,
    pub pending: BTreeMap<Id, Delivery>,
    /// With their `ORDERBY` values.
    pub held: BTreeMap<Id, String>,
    pub dead: BTreeMap<Id, Letter>,
    /// When each was last seen.
    pub consumers: BTreeMap<String, u64>,
    /// The bodies of dead letters that are being retried.
    pub(super) retried: Entries,
    pub(super) counters: Counters,
    releases: u64,
}

#[derive(Clone, Default)]
pub struct Delivery {
    pub owner: Option<String>,
    pub at: u64,
    pub count: u64,
    pub state: State,
    /// The `ORDERBY` value whose turn it has.
    pub turn: Option<String>,
    pub reason: Option<String>,
    /// The last thing to happen to it was the end of its lease.
    pub timed_out: bool,
}

#[derive(Clone, Copy, Default)]
pub enum State {
    #[default]
    Unleased,
    LeasedUntil(u64),
    FailedUntil(u64),
    /// Given back in a group without a lease, with its place in line.
    Released(u64),
}

#[derive(Clone)]
pub struct Letter {
    pub body: Rc<Body>,
    pub deliveries: u64,
    pub died_at: u64,
    pub reason: String,
}

pub struct Nack {
    pub mode: NackMode,
    pub consumer: Option<String>,
    pub delay: Option<u64>,
    pub reason: Option<String>,
    pub count: Option<u64>,
    pub force: bool,
}

impl Delivery {
    pub fn has_failed(&self) -> bool {
        matches!(self.state, State::FailedUntil(_))
    }

    pub(super) fn is_in_backoff(&self, now: u64) -> bool {
        matches!(self.state, State::FailedUntil(time) if time > now)
    }

    pub fn has_idled(&self, least: u64, now: u64) -> bool {
        self.owner.is_none() || now.saturating_sub(self.at) >= least
    }
}

impl Group {
    pub(super) fn new(cursor: Id, policy: Policy) -> Group {
        let (pending, held, dead, consumers, retried, counters, releases) = Default::default();
        Group { cursor, policy, pending, held, dead, consumers, retried, counters, releases }
    }

    pub fn is_leased(&self) -> bool {
        self.policy.lease_ms > 0
    }

    pub(super) fn needs(&self, id: Id) -> bool {
        id > self.cursor || self.pending.contains_key(&id) || self.held.contains_key(&id)
    }

    pub(super) fn skips(&self, id: &Id) -> bool {
        self.is_leased()
            && (self.pending.contains_key(id) || self.held.contains_key(id) || self.dead.contains_key(id))
    }

    /// The IDs that no new entry may have.
    pub(super) fn reserved(&self) -> impl Iterator<Item = &Id> {
        self.pending.keys().chain(self.held.keys()).filter(|_| self.is_leased()).chain(self.dead.keys())
    }

    pub(super) fn is_frozen(&self) -> bool {
        self.is_leased() && self.policy.is_paused
    }

    pub(super) fn copies(&self) -> impl Iterator<Item = &Rc<Body>> {
        self.dead.values().map(|letter| &letter.body).chain(self.retried.values())
    }

    pub(super) fn count_loss(&mut self, id: Id) {
        self.counters.lost +=
            u64::from(id > self.cursor || (self.needs(id) && !self.retried.contains_key(&id)));
    }

    pub fn holds(&self, consumer: &str, id: Id) -> bool {
        self.pending.get(&id).is_some_and(|delivery| delivery.owner.as_deref() == Some(consumer))
    }

    pub fn held_by(&self, consumer: &str) -> Vec<Id> {
        self.pending.iter().filter(|it| it.1.owner.as_deref() == Some(consumer)).map(|it| *it.0).collect()
    }

    pub(super) fn value_of(&self, body: &Body) -> Option<String> {
        body.value(self.policy.order_by.as_ref()?).cloned()
    }

    fn must_wait(&self, value: &String) -> bool {
        self.held.values().chain(self.pending.values().flat_map(|it| &it.turn)).any(|other| other == value)
    }

    pub(super) fn is_spent(&self, id: Id) -> bool {
        self.policy.max_deliver > 0 && self.pending[&id].count >= self.policy.max_deliver
    }

    pub(super) fn is_last_chance(&self, id: Id) -> bool {
        self.pending[&id].count > 0 && self.pending[&id].count + 1 == self.policy.max_deliver
    }

    pub fn first_retry(&self) -> Option<u64> {
        self.pending
            .values()
            .filter_map(|it| if let State::FailedUntil(time) = it.state { Some(time) } else { None })
            .min()
    }

    pub fn set_cursor(&mut self, cursor: Id) {
        self.cursor = cursor;
        self.held.retain(|id, _| self.retried.contains_key(id));
    }

    pub(super) fn stats(&self, name: &str, stream: &Stream) -> Reply {
        let unread = || stream.entries.keys().filter(|id| **id > self.cursor && !self.skips(id));
        let first_held = self.held.keys().find(|id| !self.retried.contains_key(id));
        let oldest =
            first_held.into_iter().chain(unread().next()).min().filter(|_| !stream.settings.counts_ids);
        let age = |time: Option<u64>| int(time.map_or(0, |time| stream.now.saturating_sub(time)));
        map([
            ("name", bulk(name)),
            ("lag", int(unread().count() + self.held.len())),
            ("pending", int(self.pending.len())),
            ("held", int(self.held.len())),
            ("dead", int(self.dead.len())),
            ("lost", int(self.counters.lost)),
            ("delivered", int(self.counters.delivered)),
            ("redelivered", int(self.counters.redelivered)),
            ("acked", int(self.counters.acked)),
            ("consumers", int(self.consumers.len())),
            ("blocked", int(0)),
            ("oldest-pending-ms", age(self.pending.values().next().map(|delivery| delivery.at))),
            ("oldest-unread-ms", age(oldest.map(|id| id.ms))),
        ])
    }
}

/// A group, with what it sees of its stream.
pub struct Scene<'a> {
    pub group: &'a mut Group,
    pub(super) entries: &'a Entries,
    pub(super) now: u64,
}

impl Scene<'_> {
    pub(super) fn body(&self, id: Id) -> Option<Rc<Body>> {
        self.group.retried.get(&id).or(self.entries.get(&id)).cloned()
    }

    fn delivery(&mut self, id: Id) -> &mut Delivery {
        self.group.pending.get_mut(&id).expect("the entry is pending")
    }

    pub fn see(&mut self, consumer: &str) {
        self.group.consumers.insert(consumer.into(), self.now);
    }

    pub(super) fn new_lease(&self) -> State {
        if self.group.is_leased() {
            State::LeasedUntil(self.now + self.group.policy.lease_ms)
        } else {
            State::Unleased
        }
    }

    pub(super) fn settle(&mut self, id: Id) {
        if self.group.pending.remove(&id).is_some() {
            self.group.retried.remove(&id);
        }
    }

    pub fn ack(&mut self, id: Id, consumer: Option<&str>) -> bool {
        let counts = consumer.map_or(self.group.pending.contains_key(&id), |name| self.group.holds(name, id));
        if counts {
            self.settle(id);
            self.group.counters.acked += 1;
        }
        counts
    }

    pub(super) fn forget(&mut self, id: Id) {
        if !self.group.retried.contains_key(&id) {
            self.settle(id);
        }
    }

    pub(super) fn forget_gone(&mut self, is_covered: impl Fn(Id) -> bool) {
        let ids = self.group.pending.keys().copied().filter(|&id| is_covered(id) && self.body(id).is_none());
        ids.collect::<Vec<_>>().into_iter().for_each(|id| self.settle(id));
    }

    pub(super) fn entry_went(&mut self, id: Id) {
        if self.body(id).is_none() {
            self.group.held.remove(&id);
            if self.group.pending.get(&id).is_some_and(Delivery::has_failed) {
                self.settle(id);
            }
        }
    }

    pub(super) fn bury(&mut self, id: Id, died_at: u64, reason: &str) {
        if let Some(body) = self.body(id) {
            let delivery = &self.group.pending[&id];
            let reason = delivery.reason.clone().unwrap_or(reason.into());
            self.group.dead.insert(id, Letter { body, deliveries: delivery.count, died_at, reason });
        }
        self.settle(id);
    }

    /// Buries an entry that has had all its deliveries, because of `cause` unless its lease had run out.
    pub(super) fn give_up(&mut self, id: Id, cause: &str) {
        let delivery = &self.group.pending[&id];
        let has_run_out =
            delivery.timed_out || matches!(delivery.state, State::LeasedUntil(end) if end <= self.now);
        self.bury(id, self.now, if has_run_out { "lease-expired" } else { cause });
    }

    fn fail(&mut self, id: Id, at: u64, wait: Option<u64>, reason: &str) {
        if self.group.is_spent(id) || self.body(id).is_none() {
            return self.bury(id, at, reason);
        }
        let Policy { backoff_min_ms: min, backoff_max_ms: max, .. } = self.group.policy;
        let doublings = 1..self.group.pending[&id].count.min(64);
        let backoff = doublings.fold(min, |wait, _| (2 * wait).min(max));
        self.delivery(id).state = State::FailedUntil(at + wait.unwrap_or(backoff));
    }

    pub(super) fn expire_leases(&mut self, most: usize) -> usize {
        let ended = self.in_order(|it| if let State::LeasedUntil(end) = it.state { Some(end) } else { None });
        let ended: Vec<_> = ended.into_iter().filter(|it| it.0 <= self.now).take(most).collect();
        for &(end, id) in &ended {
            self.delivery(id).timed_out = true;
            self.fail(id, end, None, "lease-expired");
        }
        ended.len()
    }

    /// The pending entries that have a key, by key and then ID.
    pub(super) fn in_order<K: Ord>(&self, key: impl Fn(&Delivery) -> Option<K>) -> Vec<(K, Id)> {
        let mut keyed: Vec<_> =
            self.group.pending.iter().filter_map(|(&id, it)| Some((key(it)?, id))).collect();
        keyed.sort();
        keyed
    }

    pub(super) fn expire_consumers(&mut self) {
        let Group { consumers, pending, policy: Policy { consumer_ttl_ms: ttl @ 1.., .. }, .. } = self.group
        else {
            return;
        };
        let owners: std::collections::HashSet<_> = pending.values().flat_map(|it| &it.owner).collect();
        consumers.retain(|name, seen| *seen + *ttl > self.now || owners.contains(name));
    }

    pub fn remove_consumer(&mut self, name: &str) -> Outcome {
        let ids = self.group.held_by(name);
        for &id in &ids {
            let due = match self.delivery(id).state {
                State::FailedUntil(time) => time.max(self.now),
                _ => self.now,
            };
            if !self.group.is_leased() || self.body(id).is_none() {
                self.settle(id);
            } else if self.group.is_spent(id) {
                self.give_up(id, "consumer-deleted");
            } else {
                let delivery = self.delivery(id);
                (delivery.owner, delivery.state, delivery.timed_out) = (None, State::FailedUntil(due), false);
            }
        }
        self.group.consumers.remove(name);
        Ok(int(ids.len()))
    }

    pub fn set_policy(&mut self, policy: Policy) -> Outcome {
        let (was_leased, is_leased) = (self.group.is_leased(), policy.lease_ms > 0);
        require(is_leased || (policy.backoff_max_ms + policy.max_deliver == 0 && policy.order_by.is_none()))?;
        let is_drastic = (was_leased && !is_leased) || policy.order_by != self.group.policy.order_by;
        require(!is_drastic || (self.group.pending.is_empty() && self.group.held.is_empty()))?;
        self.group.policy = policy;
        let lease = self.new_lease();
        for delivery in self.group.pending.values_mut().filter(|_| is_leased && !was_leased) {
            delivery.state = if delivery.owner.is_some() { lease } else { State::FailedUntil(self.now) };
        }
        ok()
    }

    /// Makes an entry pending that was not, if `FORCE` may.
    pub(super) fn force(&mut self, id: Id, count: u64) -> bool {
        let Some(body) = self.entries.get(&id).filter(|_| !self.group.skips(&id)) else { return false };
        let turn = self.group.value_of(body);
        if turn.as_ref().is_some_and(|value| self.group.must_wait(value)) {
            return false;
        }
        self.group.pending.insert(id, Delivery { at: self.now, count, turn, ..Delivery::default() });
        true
    }

    pub(super) fn hand_over(&mut self, id: Id, claim: &Claim) {
        let (state, at) = (self.new_lease(), self.now - claim.idle.unwrap_or(0));
        self.body(id).expect("only what exists is delivered").was_given.set(true);
        let delivery = self.delivery(id);
        delivery.count =
            claim.count.unwrap_or(delivery.count + u64::from(!claim.just_id)).min(MOST_DELIVERIES);
        delivery.timed_out = false;
        (delivery.owner, delivery.at, delivery.state) = (Some(claim.consumer.clone()), at, state);
        self.group.counters.redelivered += u64::from(claim.count.is_some() || !claim.just_id);
    }

    pub fn nack(&mut self, id: Id, nack: &Nack) -> bool {
        let is_meant = match &nack.consumer {
            Some(name) => self.group.holds(name, id),
            None => self.group.pending.contains_key(&id) || (nack.force && self.force(id, 0)),
        };
        if !is_meant {
            return false;
        }
        let (is_leased, now) = (self.group.is_leased(), self.now);
        let delivery = self.delivery(id);
        delivery.count = nack.count.unwrap_or(match nack.mode {
            NackMode::Silent if !is_leased || delivery.owner.is_some() => delivery.count.saturating_sub(1),
            NackMode::Fatal if !is_leased => MOST_DELIVERIES,
            _ => delivery.count,
        });
        delivery.timed_out = false;
        (delivery.owner, delivery.reason) = (None, nack.reason.clone().or(delivery.reason.take()));
        match nack.mode {
            _ if !is_leased => {
                self.group.releases += 1;
                self.delivery(id).state = State::Released(self.group.releases);
            }
            NackMode::Silent => self.fail(id, now, nack.delay.or(Some(0)), "nack"),
            NackMode::Fail => self.fail(id, now, nack.delay, "nack"),
            NackMode::Fatal => self.bury(id, now, "nack"),
        }
        true
    }

    pub fn extend(&mut self, id: Id, consumer: &str, ms: u64) -> bool {
        let holds = self.group.holds(consumer, id);
        if holds {
            self.delivery(id).state = State::LeasedUntil(self.now + ms);
            self.delivery(id).timed_out = false;
            self.see(consumer);
        }
        holds
    }

    pub fn retry(&mut self, id: Id) -> bool {
        let Some(Letter { body, .. }) = self.group.dead.remove(&id) else { return false };
        if self.group.skips(&id) {
            return true;
        }
        match self.group.value_of(&body) {
            Some(value) if self.group.must_wait(&value) => _ = self.group.held.insert(id, value),
            turn => {
                let state = State::FailedUntil(self.now);
                self.group.pending.insert(id, Delivery { at: self.now, state, turn, ..Delivery::default() });
            }
        }
        self.group.retried.insert(id, body);
        true
    }
}
