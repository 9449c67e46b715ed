//! Group reads, and the caps on a reply.

use std::collections::HashSet;

use xstreams::engine::entry::id::Id;

use super::group::{Delivery, State};
use super::{Claim, Scene, array, bulk, int};
use crate::sandbox::Reply;

pub struct Read {
    pub consumer: String,
    pub noack: bool,
    pub claim_idle: Option<u64>,
    pub with_meta: bool,
}

/// A read's reply as it grows.
#[derive(Default)]
pub struct Answer {
    pub count: Option<u64>,
    pub max_count: Option<u64>,
    pub max_size: Option<u64>,
    streams: Vec<(String, Vec<Reply>)>,
    is_full: bool,
    /// It holds an entry on its last chance.
    pub has_lone: bool,
}

fn wire_size(reply: &Reply) -> usize {
    match reply {
        Reply::Array(items) => {
            format!("*{}\r\n", items.len()).len() + items.iter().map(wire_size).sum::<usize>()
        }
        Reply::Bulk(bytes) => format!("${}\r\n\r\n", bytes.len()).len() + bytes.len(),
        Reply::Int(number) => format!(":{number}\r\n").len(),
        _ => "*-1\r\n".len(),
    }
}

impl Answer {
    /// Has `serve` add up to a number of a stream's entries.
    pub fn stream(&mut self, key: &str, is_history: bool, serve: impl FnOnce(&mut Answer, usize)) {
        let left = self.max_count.map(|most| most - self.entry_count());
        // No more can fit. The engine picks among this many of the entries that are due, so the bound shows.
        let by_size = self.max_size.map(|most| if self.is_full { 0 } else { most / 16 + 2 });
        let most = [left, self.count, by_size].into_iter().flatten().min().unwrap_or(u64::MAX);
        self.streams.push((key.into(), Vec::new()));
        serve(self, most as usize);
        let may_be_empty =
            is_history && most > 0 && !self.is_full && (self.streams.len() == 1 || self.fits());
        self.streams.pop_if(|stream| stream.1.is_empty() && !may_be_empty);
    }

    pub fn admit(&mut self, entry: Reply) -> bool {
        self.current().push(entry);
        self.is_full |= self.entry_count() > 1 && !self.fits();
        if self.is_full {
            self.current().pop();
        }
        !self.is_full
    }

    fn current(&mut self) -> &mut Vec<Reply> {
        &mut self.streams.last_mut().expect("a stream is being served").1
    }

    fn entry_count(&self) -> u64 {
        self.streams.iter().map(|stream| stream.1.len() as u64).sum()
    }

    fn fits(&self) -> bool {
        self.max_size.is_none_or(|most| wire_size(&self.reply()) as u64 <= most)
    }

    pub fn reply(&self) -> Reply {
        match self.streams.is_empty() {
            true => Reply::NilArray,
            false => {
                array(self.streams.iter().map(|(key, entries)| array([bulk(key), array(entries.clone())])))
            }
        }
    }
}

impl Scene<'_> {
    fn shown(&self, id: Id, has_meta: bool) -> Reply {
        let meta = self.group.pending.get(&id).map_or([0, 0], |delivery| {
            let since = if matches!(delivery.state, State::Released(_)) { 0 } else { delivery.at };
            [self.now.saturating_sub(since), delivery.count]
        });
        self.shown_with(id, has_meta.then_some(meta))
    }

    fn shown_with(&self, id: Id, meta: Option<[u64; 2]>) -> Reply {
        let fields = self.body(id).map_or(Reply::NilArray, |body| body.reply());
        array([bulk(id), fields].into_iter().chain(meta.into_iter().flatten().map(int)))
    }

    fn redeliver(&mut self, id: Id, read: &Read) {
        self.hand_over(id, &Claim { consumer: read.consumer.clone(), ..Claim::default() });
    }

    pub fn read_history(&mut self, read: &Read, after: Id, answer: &mut Answer, most: usize) {
        let mut listed = 0;
        for id in self.group.held_by(&read.consumer).into_iter().filter(|&id| id > after) {
            let exists = self.body(id).is_some();
            if listed == most || answer.has_lone || self.group.is_frozen() {
                break;
            } else if exists && self.group.pending[&id].is_in_backoff(self.now) {
                continue;
            } else if exists && self.group.is_spent(id) {
                self.give_up(id, "max-deliveries");
                continue;
            }
            let is_alone = exists && self.group.is_last_chance(id);
            if (is_alone && answer.entry_count() > 0) || !answer.admit(self.shown(id, read.with_meta)) {
                break;
            } else if exists {
                self.redeliver(id, read);
            }
            (listed, answer.has_lone) = (listed + 1, is_alone);
        }
        self.see(&read.consumer);
    }

    /// The first `most` that can be delivered, ending with any on its last chance. Those on the way that cannot are
    /// dropped or buried.
    fn deliverable(&mut self, ids: Vec<Id>, most: usize) -> Vec<Id> {
        let mut picked = Vec::new();
        for id in ids {
            if picked.len() == most || picked.last().is_some_and(|&last| self.group.is_last_chance(last)) {
                break;
            } else if self.body(id).is_some() && !self.group.is_spent(id) {
                picked.push(id);
            } else {
                self.give_up(id, "max-deliveries");
            }
        }
        picked
    }

    fn due_again(&mut self, most: usize) -> Vec<Id> {
        let failed =
            self.in_order(|it| if let State::FailedUntil(time) = it.state { Some(time) } else { None });
        let due = failed.into_iter().filter(|it| it.0 <= self.now).map(|it| it.1).collect();
        self.deliverable(due, most)
    }

    fn claimable(&mut self, idle: u64, most: usize) -> Vec<Id> {
        let place = |delivery: &Delivery| match delivery.state {
            State::FailedUntil(_) => None,
            State::Released(place) => Some((0, place)),
            _ => (delivery.at + idle <= self.now).then_some((1, delivery.at)),
        };
        let ids =
            self.in_order(place).into_iter().map(|it| it.1).filter(|&id| self.body(id).is_some()).collect();
        self.deliverable(ids, most)
    }

    /// Whether the first entry that a read would list is on its last chance.
    pub fn has_lone_entry(&mut self, read: &Read, after: Option<Id>) -> bool {
        if self.group.policy.is_paused || self.group.policy.max_deliver == 0 {
            return false;
        }
        let first = match after {
            Some(after) => self.group.held_by(&read.consumer).into_iter().find(|&id| {
                let is_skipped = self.group.pending[&id].is_in_backoff(self.now) || self.group.is_spent(id);
                id > after && (self.body(id).is_none() || !is_skipped)
            }),
            None => self.due_again(1).pop().or_else(|| self.claimable(read.claim_idle?, 1).pop()),
        };
        first.is_some_and(|id| self.body(id).is_some() && self.group.is_last_chance(id))
    }

    pub fn read_new(&mut self, read: &Read, answer: &mut Answer, most: usize) {
        self.see(&read.consumer);
        if self.group.policy.is_paused {
            return;
        }
        let mut again = self.due_again(most);
        let due = again.len();
        again.extend(read.claim_idle.map(|idle| self.claimable(idle, most - due)).unwrap_or_default());
        let lone = again.iter().position(|&id| self.group.is_last_chance(id));
        again.truncate(
            lone.map_or(usize::MAX, |at| if at == 0 && answer.entry_count() == 0 { 1 } else { at }),
        );
        let due = due.min(again.len());
        again[..due].sort();
        for &id in &again {
            if !answer.admit(self.shown(id, read.with_meta || read.claim_idle.is_some())) {
                return;
            }
            answer.has_lone = self.group.is_last_chance(id);
            self.redeliver(id, read);
        }
        let running = self.group.pending.iter().filter(|(_, it)| it.owner.is_some() && !it.has_failed());
        let busy = running.filter(|it| self.body(*it.0).is_some()).count();
        let room = match self.group.policy.max_pending as usize {
            limit if limit == 0 || (read.noack && busy < limit) => usize::MAX,
            limit => limit.saturating_sub(busy),
        };
        if lone.is_none() {
            self.deliver_unread(read, answer, room.min(most - again.len()));
        }
    }

    fn deliver_unread(&mut self, read: &Read, answer: &mut Answer, mut left: usize) {
        let mut in_use: HashSet<String> =
            self.group.pending.values().filter_map(|it| it.turn.clone()).collect();
        for (id, value) in self.group.held.clone() {
            if in_use.insert(value.clone()) {
                if left == 0 || !self.deliver_first(id, Some(value), read, answer) {
                    return;
                }
                self.group.held.remove(&id);
                left -= 1;
            }
        }
        let cursor = self.group.cursor;
        for (&id, body) in self.entries.iter().filter(|it| *it.0 > cursor) {
            let max_held = self.group.policy.max_held as usize;
            if left == 0 || (max_held > 0 && self.group.held.len() >= max_held) {
                return;
            }
            match self.group.value_of(body) {
                _ if self.group.skips(&id) => body.was_given.set(true),
                Some(value) if !in_use.insert(value.clone()) => {
                    self.group.held.insert(id, value);
                    body.was_held.set(true);
                }
                turn if self.deliver_first(id, turn.clone(), read, answer) => left -= 1,
                _ => return,
            }
            body.was_passed.set(true);
            self.group.cursor = id;
        }
    }

    /// Says whether the reply had room.
    fn deliver_first(&mut self, id: Id, turn: Option<String>, read: &Read, answer: &mut Answer) -> bool {
        if !answer.admit(self.shown_with(id, (read.with_meta || read.claim_idle.is_some()).then_some([0, 0])))
        {
            return false;
        }
        self.body(id).expect("only what exists is delivered").was_given.set(true);
        self.group.counters.delivered += 1;
        if !read.noack {
            let (owner, state) = (Some(read.consumer.clone()), self.new_lease());
            self.group
                .pending
                .insert(id, Delivery { owner, at: self.now, count: 1, state, turn, ..Delivery::default() });
        }
        true
    }
}
