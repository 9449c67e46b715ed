//! What users are promised, checked from replies alone and with no model of how it is done.

use std::collections::{BTreeMap, BTreeSet};

use crate::deployment::Deployment;
use crate::dice::{Dice, for_seeds};
use crate::sandbox::Reply;

const GROUPS: [&str; 2] = ["billing", "mail"];
const WORKERS: u64 = 6;

/// What one group has done with each entry, by the first part of its ID.
#[derive(Default)]
struct Ledger {
    lease_ms: u64,
    max_deliver: usize,
    max_pending: u64,
    max_held: u64,
    is_paused: bool,
    deliveries: BTreeMap<u64, usize>,
    /// The holder, and when its lease ends. After a `NACK` the holder is 0.
    leases: BTreeMap<u64, (u64, u64)>,
    /// Acknowledged or dead.
    settled: BTreeSet<u64>,
    lost: BTreeSet<u64>,
    /// What each worker believes it holds.
    in_hand: BTreeMap<u64, Vec<u64>>,
}

struct Shop<'a> {
    dice: &'a Dice,
    deployment: Deployment<'a>,
    evicts: bool,
    /// Every entry ever appended, with its `ORDERBY` value.
    customers: BTreeMap<u64, u64>,
    ledgers: [Ledger; 2],
}

fn numbers(entries: &Reply) -> Vec<u64> {
    entries.ids().iter().map(|id| id.trim_end_matches("-0").parse().expect("IDs are counted")).collect()
}

#[test]
fn unreliable_workers_lose_nothing_and_keep_order() {
    for_seeds(40, |dice| {
        let mut shop = Shop::open(dice);
        for _ in 0..500 {
            shop.step();
        }
        shop.drain();
    });
}

impl<'a> Shop<'a> {
    fn open(dice: &'a Dice) -> Self {
        let (mut deployment, evicts) = (Deployment::new(dice, 100), dice.one_in(3));
        let limit = dice.among(["RETAIN UNACKED", "MAXLEN 40", "MAXBYTES 900", "RETAIN UNACKED MAXLEN 25"]);
        let on_full = if evicts { "EVICT" } else { "REJECT" };
        deployment.write(&format!("XS.CFGSET s MKSTREAM IDS COUNTER ONFULL {on_full} {limit}")).is("+OK");
        let ledgers = GROUPS.map(|group| {
            let (lease_ms, max_deliver) = (dice.roll(20..=90), dice.roll(1..=4) as usize);
            let policy =
                format!("LEASE {lease_ms} MAXDELIVER {max_deliver} ORDERBY customer CONSUMERTTL 200");
            deployment.write(&format!("XS.GROUP CREATE s {group} 0 {policy}")).is("+OK");
            Ledger { lease_ms, max_deliver, ..Ledger::default() }
        });
        Shop { dice, deployment, evicts, customers: BTreeMap::new(), ledgers }
    }

    fn step(&mut self) {
        let (dice, group, worker) = (self.dice, self.dice.among([0, 1]), self.dice.roll(1..=WORKERS));
        match dice.roll(0..=99) {
            0..=24 => self.append(),
            25..=49 => self.read(group, worker, ">"),
            50..=53 => self.read(group, worker, "0"),
            54..=56 => self.claim(group, worker),
            57..=78 => self.finish(group, worker),
            79..=81 => _ = self.ledgers[group].in_hand.remove(&worker),
            82..=83 => self.change_policy(group),
            84 => {
                self.deployment.write(&format!("XS.TRIM s MAXLEN {}", dice.roll(5..=40)));
                self.take_stock(true);
            }
            _ => self.wait(dice.size(60)),
        }
        self.wait(0);
        self.deployment.disturb();
    }

    fn wait(&mut self, ms: u64) {
        self.deployment.set_clock(self.deployment.now() + ms);
        self.take_stock(self.evicts);
        self.deployment.settle();
        self.take_stock(self.evicts);
    }

    fn append(&mut self) {
        let (customer, id) = (self.dice.size(8), self.customers.len() as u64 + 1);
        let reply = self.deployment.write(&format!("XS.ADD s * customer {customer}"));
        if !reply.matches("-FULL ...") {
            reply.is(&format!("{id}-0"));
            self.customers.insert(id, customer);
        }
    }

    fn change_policy(&mut self, group: usize) {
        let (dice, lease_ms) = (self.dice, self.dice.roll(20..=90));
        let (backoff, pending, held) = (dice.roll(0..=30), dice.roll(0..=9), dice.roll(0..=9));
        let policy = format!("LEASE {lease_ms} BACKOFF {backoff} 99 MAXPENDING {pending} MAXHELD {held}");
        self.deployment.write(&format!("XS.GROUP CFGSET s {} {policy}", GROUPS[group])).is("+OK");
        let ledger = &mut self.ledgers[group];
        (ledger.lease_ms, ledger.max_pending, ledger.max_held) = (lease_ms, pending, held);
        self.pause(group, dice.one_in(4));
    }

    fn pause(&mut self, group: usize, is_paused: bool) {
        let word = if is_paused { "YES" } else { "NO" };
        self.deployment.write(&format!("XS.GROUP CFGSET s {} PAUSE {word}", GROUPS[group])).is("+OK");
        self.ledgers[group].is_paused = is_paused;
    }

    fn read(&mut self, group: usize, worker: u64, from: &str) {
        let line = format!(
            "XS.READGROUP GROUP {} w{worker} COUNT {} STREAMS s {from}",
            GROUPS[group],
            self.dice.size(8)
        );
        let reply = self.deployment.write(&line);
        let entries = if reply.is_nil() { &[] } else { reply[0][1].items() };
        let ids =
            numbers(&Reply::Array(entries.iter().filter(|entry| !entry[1].is_nil()).cloned().collect()));
        if reply.is_nil() {
            self.check_room(group);
        }
        self.receive(group, worker, from, ids);
    }

    /// A group that gives nothing while it has unread entries must be paused, or at a limit by entries that exist.
    fn check_room(&self, group: usize) {
        let (ledger, stats) = (&self.ledgers[group], self.deployment.primary().line("XS.STATS s"));
        let [lag, held] = ["lag", "held"].map(|name| stats["groups"][group][name].int() as u64);
        let running = ledger.leases.iter().filter(|(id, lease)| {
            lease.1 > self.deployment.now() && !ledger.settled.contains(id) && !ledger.lost.contains(id)
        });
        let is_at = |count, limit| limit > 0 && count >= limit;
        assert!(
            lag == held
                || ledger.is_paused
                || is_at(held, ledger.max_held)
                || is_at(running.count() as u64, ledger.max_pending),
            "entries were kept back though there was room"
        );
    }

    /// Takes over entries of other workers, whether or not their leases have ended.
    fn claim(&mut self, group: usize, worker: u64) {
        let (dice, ledger) = (self.dice, &self.ledgers[group]);
        let start = format!("s {} w{worker} {}", GROUPS[group], dice.size(40));
        let open = || ledger.leases.keys().filter(|id| !ledger.settled.contains(id));
        let named: String = (0..6).map(|_| format!(" {}", dice.pick(open()).unwrap_or(&1))).collect();
        let entries = match dice.one_in(2) {
            true => self.deployment.write(&format!("XS.CLAIM {start}{named}")),
            false => self.deployment.write(&format!("XS.AUTOCLAIM {start} 0"))[1].clone(),
        };
        self.receive(group, worker, "claim", numbers(&entries));
    }

    fn receive(&mut self, group: usize, worker: u64, from: &str, ids: Vec<u64>) {
        let (now, ledger) = (self.deployment.now(), &mut self.ledgers[group]);
        assert!(!ledger.is_paused || ids.is_empty(), "a paused group delivered {ids:?}");
        for &id in &ids {
            assert!(!ledger.settled.contains(&id) && !ledger.lost.contains(&id), "{id} came back");
            let is_open = |earlier: &u64| !ledger.settled.contains(earlier) && !ledger.lost.contains(earlier);
            let passed = self.customers.range(..id).find(|it| *it.1 == self.customers[&id] && is_open(it.0));
            assert_eq!(passed, None, "{id} passed an earlier entry of its customer");
            let before = ledger.leases.insert(id, (worker, now + ledger.lease_ms));
            let has_failed = before.is_some_and(|lease| lease.1 <= now);
            match from {
                ">" => assert!(before.is_none() || has_failed, "{id} was given out during its lease"),
                "claim" => assert!(before.is_some(), "{id} was claimed before it was delivered"),
                _ => assert_eq!(before.map(|lease| lease.0), Some(worker), "{id} is another's"),
            }
            let count = *ledger.deliveries.entry(id).and_modify(|count| *count += 1).or_insert(1);
            assert!(count <= ledger.max_deliver, "{id} exceeded MAXDELIVER");
            assert!(
                count == 1 || count < ledger.max_deliver || ids.len() == 1,
                "{id} had company on its last chance"
            );
        }
        ledger.in_hand.entry(worker).or_default().extend(ids);
    }

    /// The worker reports on all that it has in hand, however long ago it got it.
    fn finish(&mut self, group: usize, worker: u64) {
        let (name, now, ledger) = (GROUPS[group], self.deployment.now(), &mut self.ledgers[group]);
        for id in ledger.in_hand.remove(&worker).unwrap_or_default() {
            let is_holder = ledger.leases.get(&id).is_some_and(|lease| lease.0 == worker);
            let took_effect = match self.dice.roll(0..=9) {
                0 => (self
                    .deployment
                    .write(&format!("XS.NACK s {name} FAIL IDS 1 {id} CONSUMER w{worker}"))
                    .int()
                    == 1)
                    .then(|| _ = ledger.leases.insert(id, (0, now))),
                1 => (self.deployment.write(&format!("XS.EXTEND s {name} w{worker} 70 IDS 1 {id}"))[0].int()
                    == 1)
                    .then(|| _ = ledger.leases.insert(id, (worker, now + 70))),
                _ => (self.deployment.write(&format!("XS.ACK s {name} CONSUMER w{worker} {id}")).int() == 1)
                    .then(|| assert!(ledger.settled.insert(id), "{id} was settled twice")),
            };
            assert!(is_holder || took_effect.is_none(), "a stale worker settled {id}");
            self.deployment.settle();
        }
    }

    /// Notes deaths and disappearances. An entry that went while a group needed it must be in that group's `lost`.
    fn take_stock(&mut self, may_lose: bool) {
        let primary = self.deployment.primary();
        let present: BTreeSet<u64> = numbers(&primary.line("XS.RANGE s - +")).into_iter().collect();
        let stats = primary.line("XS.STATS s");
        for ((name, ledger), stats) in GROUPS.iter().zip(&mut self.ledgers).zip(stats["groups"].items()) {
            let letters = primary.line(&format!("XS.DEAD LIST s {name} - +"));
            for (id, letter) in numbers(&letters).into_iter().zip(letters.items()) {
                ledger.settled.insert(id);
                letter[4].is(match ledger.leases[&id] {
                    (0, _) => "nack",
                    (_, lease_end) if lease_end <= letter[3].int() as u64 => "lease-expired",
                    _ => "max-deliveries",
                });
            }
            let counted = stats["lost"].int() as usize;
            let gone =
                self.customers.keys().filter(|id| !present.contains(id) && !ledger.settled.contains(id));
            let before = ledger.lost.len();
            ledger.lost.extend(gone);
            assert!(may_lose || ledger.lost.len() == before, "{name} lost an entry that it needed");
            // A worker may acknowledge an entry just after a limit has dropped it.
            assert!(
                counted == ledger.lost.len() || (self.evicts && counted > ledger.lost.len()),
                "{name} miscounts"
            );
        }
    }

    /// With one sound worker and enough time, every entry ends acknowledged, dead or lost.
    fn drain(&mut self) {
        (0..GROUPS.len()).for_each(|group| self.pause(group, false));
        for _ in 0..10 * self.customers.len() {
            let is_done =
                |ledger: &Ledger| ledger.settled.union(&ledger.lost).count() == self.customers.len();
            let Some(group) = self.ledgers.iter().position(|ledger| !is_done(ledger)) else {
                return self.deployment.assert_copies_agree();
            };
            self.read(group, 1, ">");
            self.wait(0);
            self.finish(group, 1);
            self.wait(50);
        }
        panic!("some entries are stuck");
    }
}
