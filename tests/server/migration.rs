//! Slots that move while they are in use.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use crate::blocking::{add, blocked, delivery, worker};
use crate::fixture::{assert_same_view, observe, populate};
use crate::support::{Cluster, host, wait_until};

/// The move of the slot of the key `s` between the two nodes of a cluster.
pub struct Move<'a> {
    pub cluster: &'a Cluster,
    pub slot: i64,
    pub from: usize,
    pub to: usize,
}

impl Move<'_> {
    pub fn plan(cluster: &Cluster) -> Move<'_> {
        let from = cluster.owner("s");
        Move { cluster, slot: cluster.slot("s"), from, to: 1 - from }
    }

    pub fn set_slot(&self, node: usize, state: &str, other: usize) {
        let id = self.cluster.node_id(other);
        self.cluster.nodes[node].client().ok(format!("CLUSTER SETSLOT {} {state} {id}", self.slot));
    }

    pub fn open(&self) {
        self.set_slot(self.to, "IMPORTING", self.from);
        self.set_slot(self.from, "MIGRATING", self.to);
    }

    pub fn migrate_keys(&self) {
        let mut source = self.cluster.nodes[self.from].client();
        let port = self.cluster.nodes[self.to].port();
        for key in source.ok(format!("CLUSTER GETKEYSINSLOT {} 100", self.slot)).items() {
            source.check(format!("MIGRATE 127.0.0.1 {port} {} 0 60000", key.text()), "+OK");
        }
    }

    pub fn close(&self) {
        self.set_slot(self.to, "NODE", self.to);
        self.set_slot(self.from, "NODE", self.to);
    }

    pub fn classic(&self) {
        self.open();
        self.migrate_keys();
        self.close();
    }

    fn atomic(&self) {
        let slot = self.slot;
        let mut source = self.cluster.nodes[self.from].client();
        if host().is_valkey {
            let id = self.cluster.node_id(self.to);
            source.ok(format!("CLUSTER MIGRATESLOTS SLOTSRANGE {slot} {slot} NODE {id}"));
        } else {
            self.cluster.nodes[self.to].client().ok(format!("CLUSTER MIGRATION IMPORT {slot} {slot}"));
        }
        source.wait_for("EXISTS s", "-MOVED ...");
    }

    pub fn redirection(&self, kind: &str, node: usize) -> String {
        format!("-{kind} {} 127.0.0.1:{}", self.slot, self.cluster.nodes[node].port())
    }
}

fn has_atomic_migration() -> bool {
    if host().is_valkey { host().version >= (9, 0) } else { host().is_redis_from(8, 4) }
}

/// Moves a slot with a full stream and blocked readers, which must be redirected and find all as it was.
fn move_at_rest(migrate: fn(&Move)) {
    let cluster = Cluster::start(2, "");
    let change = Move::plan(&cluster);
    let (source, target) = (&cluster.nodes[change.from], &cluster.nodes[change.to]);
    source.client().ok("XS.GROUP CREATE s g $ MKSTREAM");
    populate(&mut source.client(), "{s}full");
    let view = observe(&mut source.client(), "{s}full");
    let readers = [worker(source, "a"), worker(source, "b"), blocked(source, "XS.READ BLOCK 0 STREAMS s $")];
    migrate(&change);
    for (mut reader, _) in readers {
        reader.read().is(&change.redirection("MOVED", change.to));
    }
    assert_same_view(&observe(&mut target.client(), "{s}full"), &view);
    let (mut reader, _) = worker(target, "a");
    target.client().ok(add(1));
    reader.read().is(&delivery(1));
    wait_until("the source has let go", || source.client().info("xs").number("xs_streams") == 0);
}

/// Appends until told to stop, then one last entry for each worker. Returns the number of ordinary ones.
fn produce(cluster: &Cluster, stop: &AtomicBool, workers: usize) -> usize {
    let mut client = cluster.client();
    let mut count = 0;
    while !stop.load(Ordering::Relaxed) {
        count += 1;
        client.call(add(count)).is(&format!("{count}-0"));
    }
    for _ in 0..workers {
        assert!(!client.call("XS.ADD s * last 1").is_error());
    }
    count
}

/// Reads and acknowledges until it gets a last entry. Returns the numbers of the others.
fn consume(cluster: &Cluster, name: &str) -> Vec<usize> {
    let mut client = cluster.client();
    let mut seen = Vec::new();
    loop {
        let entry = &client.call(format!("XS.READGROUP GROUP g {name} COUNT 1 BLOCK 0 STREAMS s >"))[0][1][0];
        client.call(format!("XS.ACK s g {}", entry[0].text())).is(":1");
        match entry[1].get("a") {
            Some(number) => seen.push(number.text().parse().unwrap()),
            None => return seen,
        }
    }
}

/// Stops the producer even when the test fails.
struct RaiseOnDrop<'a>(&'a AtomicBool);

impl Drop for RaiseOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// Moves a slot under a producer and three workers. Each entry must be delivered exactly once.
fn move_under_traffic(migrate: fn(&Move)) {
    let cluster = &Cluster::start(2, "");
    let mut client = cluster.client();
    client.call("XS.GROUP CREATE s g $ MKSTREAM").is("+OK");
    let stop = AtomicBool::new(false);
    let mut await_traffic = || {
        let start = client.call("XS.LEN s").int();
        wait_until("traffic flows", || client.call("XS.LEN s").int() > start + 300);
    };
    let (produced, mut seen) = thread::scope(|scope| {
        let stopper = RaiseOnDrop(&stop);
        let workers = ["a", "b", "c"].map(|name| scope.spawn(move || consume(cluster, name)));
        let producer = scope.spawn(|| produce(cluster, &stop, 3));
        await_traffic();
        migrate(&Move::plan(cluster));
        await_traffic();
        drop(stopper);
        (producer.join().unwrap(), workers.map(|worker| worker.join().unwrap()).concat())
    });
    seen.sort_unstable();
    assert!(seen.iter().copied().eq(1..=produced), "{produced} entries made {} deliveries", seen.len());
    client.call("XS.PENDING s g").is("[:0 ...");
    assert_nothing_refused(cluster);
}

/// Moves a slot while the timer appends to it and to others. Each scheduled entry must appear exactly once.
fn move_while_entries_fall_due(migrate: fn(&Move)) {
    const COUNT: i64 = 500;
    let cluster = Cluster::start(2, "");
    let mut client = cluster.client();
    let keys = ["s", "{s}2", "b", "c"];
    for (n, key) in (0..COUNT).flat_map(|n| keys.map(|key| (n, key))) {
        client.call(format!("XS.SCHEDULE ADD {key} IN {} a {n}", n * 3)).int();
    }
    migrate(&Move::plan(&cluster));
    for key in keys {
        wait_until("all have fallen due", || client.call(format!("XS.STATS {key}"))["scheduled"].int() == 0);
        let entries = client.call(format!("XS.RANGE {key} - +"));
        let numbers = entries.items().iter().map(|entry| entry[1]["a"].text());
        assert!(numbers.eq((0..COUNT).map(|n| n.to_string())), "{key} holds {entries}");
    }
    assert_nothing_refused(&cluster);
}

fn assert_nothing_refused(cluster: &Cluster) {
    assert!(cluster.nodes.iter().all(|node| node.client().info("xs").number("xs_apply_failures") == 0));
}

/// Side by side, since most of their time goes on waiting for a cluster to form.
fn move_in_every_state(migrate: fn(&Move)) {
    thread::scope(|scope| {
        for scenario in [move_at_rest, move_under_traffic, move_while_entries_fall_due] {
            scope.spawn(move || scenario(migrate));
        }
    });
}

#[test]
fn classic_migration() {
    move_in_every_state(|change| change.classic());
}

#[test]
fn atomic_migration() {
    if has_atomic_migration() {
        move_in_every_state(|change| change.atomic());
    } else {
        let cluster = Cluster::start(1, "");
        let help = cluster.nodes[0].client().ok("CLUSTER HELP").to_string();
        assert!(
            !help.contains("MIGRATESLOTS") && !help.contains("MIGRATION"),
            "this server has it after all"
        );
    }
}

#[test]
fn an_abandoned_migration_leaves_no_worker_hanging() {
    let cluster = Cluster::start(2, "");
    let change = Move::plan(&cluster);
    let source = &cluster.nodes[change.from];
    source.client().ok("XS.GROUP CREATE s g $ MKSTREAM");
    let (mut reader, _) = worker(source, "a");
    change.open();
    change.migrate_keys();
    // Long enough for the module to find that the key is not its own just now.
    thread::sleep(Duration::from_millis(20));
    source.client().ok(format!("CLUSTER SETSLOT {} STABLE", change.slot));
    if !host().has_7_2_api() {
        source.client().ok(add(1));
    }
    reader.read().is("-NOGROUP ...");
}
