//! Who is blocked on what, in order of arrival, and which of them a stream can serve.
//!
//! Queues go by database and key name and live outside the values, as the server's own do.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::c_int;
use std::sync::Arc;

use smallvec::SmallVec;

use super::handle::Handle;
use crate::command::Want;
use crate::command::table::Command;
use crate::engine::base::time::NEVER;
use crate::engine::entry::id::Id;
use crate::engine::stream::Stream;
use crate::host::sys::api::Context;
use crate::host::sys::locked::Locked;

/// Numbers waiters in order of arrival.
pub type Ticket = u64;
pub type SharedName = Arc<[u8]>;

#[derive(Clone)]
pub struct Waiter {
    pub command: &'static Command,
    pub db: c_int,
    pub keys: SmallVec<[SharedName; 1]>,
    pub awaited: Awaited,
    /// The key to signal so as to wake it alone. Without one, it is woken with all others on the stream's key.
    pub wake_key: Option<SharedName>,
    /// It has been signalled, and has not run yet.
    pub is_waking: bool,
    /// When its wait for entries ends.
    pub timeout_at: u64,
    pub handle: Handle,
}

#[derive(Clone)]
pub enum Awaited {
    /// It only searches.
    Nothing,
    /// For each key, the ID after which it reads.
    Entries(Arc<[Id]>),
    Delivery {
        group: SharedName,
        consumer: SharedName,
        claim_idle_ms: Option<u64>,
    },
}

impl Awaited {
    /// One command's wants are all of a kind.
    pub fn new(wants: &[(usize, Want)]) -> Awaited {
        match wants[0].1 {
            Want::Delivery { group, consumer, claim_idle_ms } => {
                Awaited::Delivery { group: group.into(), consumer: consumer.into(), claim_idle_ms }
            }
            Want::EntryAfter(_) => Awaited::Entries(
                wants
                    .iter()
                    .filter_map(|want| if let Want::EntryAfter(id) = want.1 { Some(id) } else { None })
                    .collect(),
            ),
        }
    }

    pub fn group(&self) -> Option<&[u8]> {
        match self {
            Awaited::Delivery { group, .. } => Some(group),
            Awaited::Nothing | Awaited::Entries(_) => None,
        }
    }
}

#[derive(Default)]
struct KeyWaiters {
    readers: BTreeSet<(Id, Ticket)>,
    groups: BTreeMap<SharedName, GroupWaiters>,
    /// When the key is to be looked at again.
    alarm: Option<u64>,
}

#[derive(Default)]
struct GroupWaiters {
    tickets: BTreeSet<Ticket>,
    by_consumer: BTreeSet<(SharedName, Ticket)>,
    by_claim_idle: BTreeSet<(u64, Ticket)>,
}

pub struct Waiters {
    last_ticket: Ticket,
    all: BTreeMap<Ticket, Waiter>,
    queues: BTreeMap<c_int, BTreeMap<SharedName, KeyWaiters>>,
    alarms: BTreeSet<(u64, c_int, SharedName)>,
    timeouts: BTreeSet<(u64, Ticket)>,
}

static WAITERS: Locked<RefCell<Waiters>> = Locked::new(RefCell::new(Waiters {
    last_ticket: 0,
    all: BTreeMap::new(),
    queues: BTreeMap::new(),
    alarms: BTreeSet::new(),
    timeouts: BTreeSet::new(),
}));

pub fn with<T>(context: Context, use_them: impl FnOnce(&mut Waiters) -> T) -> T {
    use_them(&mut WAITERS.get(context).borrow_mut())
}

/// For use while commands run, which may change the queues.
pub fn copy_of(context: Context, ticket: Ticket) -> Option<Waiter> {
    with(context, |waiters| waiters.all.get(&ticket).cloned())
}

impl Waiters {
    pub fn count(&self) -> usize {
        self.all.len()
    }

    pub fn next_ticket(&mut self) -> Ticket {
        self.last_ticket += 1;
        self.last_ticket
    }

    pub fn get_mut(&mut self, ticket: Ticket) -> Option<&mut Waiter> {
        self.all.get_mut(&ticket)
    }

    fn queue(&self, db: c_int, key: &[u8]) -> Option<&KeyWaiters> {
        self.queues.get(&db)?.get(key)
    }

    pub fn has_any(&self, db: c_int, key: &[u8]) -> bool {
        self.queue(db, key).is_some()
    }

    pub fn count_in_group(&self, db: c_int, key: &[u8], group: &[u8], consumer: Option<&[u8]>) -> usize {
        let Some(line) = self.queue(db, key).and_then(|queue| queue.groups.get(group)) else { return 0 };
        consumer.map_or(line.tickets.len(), |name| {
            line.by_consumer.range((name.into(), 0)..=(name.into(), Ticket::MAX)).count()
        })
    }

    pub fn add(&mut self, ticket: Ticket, waiter: Waiter) {
        for (index, key) in waiter.keys.iter().enumerate() {
            let queue = self.queues.entry(waiter.db).or_default().entry(key.clone());
            match &waiter.awaited {
                Awaited::Nothing => {}
                Awaited::Entries(after) => _ = queue.or_default().readers.insert((after[index], ticket)),
                Awaited::Delivery { group, consumer, claim_idle_ms } => {
                    let line = queue.or_default().groups.entry(group.clone()).or_default();
                    line.tickets.insert(ticket);
                    line.by_consumer.insert((consumer.clone(), ticket));
                    line.by_claim_idle.extend(claim_idle_ms.map(|idle_ms| (idle_ms, ticket)));
                }
            }
        }
        if waiter.timeout_at != NEVER {
            self.timeouts.insert((waiter.timeout_at, ticket));
        }
        self.all.insert(ticket, waiter);
    }

    pub fn remove(&mut self, ticket: Ticket) -> Option<Waiter> {
        let waiter = self.all.remove(&ticket)?;
        self.timeouts.remove(&(waiter.timeout_at, ticket));
        let queues = self.queues.get_mut(&waiter.db).expect("a waiter is queued");
        for (index, key) in waiter.keys.iter().enumerate() {
            // A command may name a key twice, or wait for nothing.
            let Some(queue) = queues.get_mut(key) else { continue };
            queue.leave(ticket, index, &waiter.awaited);
            if queue.readers.is_empty() && queue.groups.is_empty() {
                queue
                    .alarm
                    .into_iter()
                    .for_each(|time| _ = self.alarms.remove(&(time, waiter.db, key.clone())));
                queues.remove(key);
            }
        }
        Some(waiter)
    }

    pub fn next_timeout(&self) -> u64 {
        self.timeouts.first().map_or(NEVER, |timeout| timeout.0)
    }

    /// A waiter whose time is up. It stays so, even if the clock steps back.
    pub fn pop_timeout(&mut self, now: u64) -> Option<Ticket> {
        self.timeouts.first().filter(|timeout| timeout.0 <= now)?;
        let (_, ticket) = self.timeouts.pop_first()?;
        self.all.get_mut(&ticket)?.timeout_at = 0;
        Some(ticket)
    }

    /// Has a key looked at again by `time`, if anyone is still waiting on it. Says whether that is sooner than before.
    pub fn set_alarm(&mut self, db: c_int, key: &[u8], time: u64) -> bool {
        let queue = self.queues.get_mut(&db).and_then(|queues| queues.get_mut(key));
        let Some(queue) = queue.filter(|queue| time < queue.alarm.unwrap_or(NEVER)) else { return false };
        let key = SharedName::from(key);
        queue.alarm.replace(time).into_iter().for_each(|old| _ = self.alarms.remove(&(old, db, key.clone())));
        self.alarms.insert((time, db, key))
    }

    pub fn next_alarm(&self) -> u64 {
        self.alarms.first().map_or(NEVER, |alarm| alarm.0)
    }

    pub fn pop_alarm(&mut self, now: u64) -> Option<(c_int, SharedName)> {
        self.alarms.first().filter(|alarm| alarm.0 <= now)?;
        let (_, db, key) = self.alarms.pop_first()?;
        self.queues.get_mut(&db)?.get_mut(&key)?.alarm = None;
        Some((db, key))
    }

    /// Marks as waking those that the stream can serve: every plain reader with entries to read, and the first in line
    /// for each group, who passes the turn on. Looks at one group only if it is named. Returns their wake keys in order
    /// of arrival, and when time alone may make another servable.
    pub fn choose(
        &mut self,
        db: c_int,
        key: &[u8],
        stream: &Stream,
        only: Option<&[u8]>,
        now: u64,
    ) -> (SmallVec<[SharedName; 2]>, u64) {
        let (mut chosen, mut alarm) = (SmallVec::<[Ticket; 2]>::new(), NEVER);
        let Some(queue) = self.queue(db, key) else { return (SmallVec::new(), NEVER) };
        let mut consider = |(name, line): (&SharedName, &GroupWaiters)| {
            alarm = alarm.min(line.choose(stream, name, now, &mut chosen))
        };
        match only {
            Some(group) => queue.groups.get_key_value(group).into_iter().for_each(consider),
            None => {
                queue.groups.iter().for_each(&mut consider);
                chosen.extend(
                    queue
                        .readers
                        .iter()
                        .take_while(|reader| stream.log().goes_past(reader.0))
                        .map(|reader| reader.1),
                );
            }
        }
        chosen.sort_unstable();
        let wake = |ticket| {
            let waiter = self.all.get_mut(&ticket)?;
            let was_waking = std::mem::replace(&mut waiter.is_waking, true);
            match &waiter.wake_key {
                Some(own) => (!was_waking).then(|| own.clone()),
                None => Some(key.into()),
            }
        };
        (chosen.into_iter().filter_map(wake).collect(), alarm)
    }
}

impl KeyWaiters {
    fn leave(&mut self, ticket: Ticket, index: usize, awaited: &Awaited) {
        match awaited {
            Awaited::Nothing => {}
            Awaited::Entries(after) => _ = self.readers.remove(&(after[index], ticket)),
            Awaited::Delivery { group, consumer, claim_idle_ms } => {
                let Some(line) = self.groups.get_mut(group) else { return };
                line.tickets.remove(&ticket);
                line.by_consumer.remove(&(consumer.clone(), ticket));
                claim_idle_ms.iter().for_each(|&idle_ms| _ = line.by_claim_idle.remove(&(idle_ms, ticket)));
                if line.tickets.is_empty() {
                    self.groups.remove(group);
                }
            }
        }
    }
}

impl GroupWaiters {
    /// Returns when to look again.
    fn choose(&self, stream: &Stream, name: &[u8], now: u64, chosen: &mut SmallVec<[Ticket; 2]>) -> u64 {
        let Some(group) = stream.group(name) else {
            // They are all owed an error.
            chosen.extend(self.tickets.iter().copied());
            return NEVER;
        };
        let ready_at = group.ready_at(stream.log(), None, now);
        if ready_at <= now {
            chosen.extend(self.tickets.first().copied());
            return NEVER;
        }
        let Some(&(least_idle_ms, _)) = self.by_claim_idle.first() else { return ready_at };
        let claim_at = |idle_ms| group.ready_at(stream.log(), Some(idle_ms), now);
        if claim_at(least_idle_ms) > now {
            return claim_at(least_idle_ms);
        }
        // The first in line of those who ask for no longer than some entry has been idle.
        let mut first_with = self.by_claim_idle.first().copied();
        let mut earliest = Ticket::MAX;
        while let Some((idle_ms, ticket)) = first_with.filter(|it| claim_at(it.0) <= now) {
            earliest = earliest.min(ticket);
            first_with = self.by_claim_idle.range((idle_ms, Ticket::MAX)..).next().copied();
        }
        chosen.push(earliest);
        NEVER
    }
}
