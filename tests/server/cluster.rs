//! Redirection, and slots that move while they are in use.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use crate::blocking::{add, blocked, delivery, worker};
use crate::catalogue::{keyed_samples, prepare};
use crate::fixture::{assert_same_view, observe, populate};
use crate::support::{Cluster, host, wait_until};

/// The move of the slot of the key `s` between the two nodes of a cluster.
struct Move<'a> {
    cluster: &'a Cluster,
    slot: i64,
    from: usize,
    to: usize,
}

impl Move<'_> {
    fn plan(cluster: &Cluster) -> Move<'_> {
        let from = cluster.owner("s");
        Move { cluster, slot: cluster.slot("s"), from, to: 1 - from }
    }

    fn set_slot(&self, node: usize, state: &str, other: usize) {
        let id = self.cluster.node_id(other);
        self.cluster.nodes[node].client().ok(format!("CLUSTER SETSLOT {} {state} {id}", self.slot));
    }

    fn open(&self) {
        self.set_slot(self.to, "IMPORTING", self.from);
        self.set_slot(self.from, "MIGRATING", self.to);
    }

    fn migrate_keys(&self) {
        let mut source = self.cluster.nodes[self.from].client();
        let port = self.cluster.nodes[self.to].port();
        for key in source.ok(format!("CLUSTER GETKEYSINSLOT {} 100", self.slot)).items() {
            source.check(format!("MIGRATE 127.0.0.1 {port} {} 0 60000", key.text()), "+OK");
        }
    }

    fn close(&self) {
        self.set_slot(self.to, "NODE", self.to);
        self.set_slot(self.from, "NODE", self.to);
    }

    fn classic(&self) {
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

    fn redirection(&self, kind: &str, node: usize) -> String {
        format!("-{kind} {} 127.0.0.1:{}", self.slot, self.cluster.nodes[node].port())
    }
}

fn has_atomic_migration() -> bool {
    if host().is_valkey { host().version >= (9, 0) } else { host().is_redis_from(8, 4) }
}

#[test]
fn every_command_is_routed_by_its_keys() {
    let cluster = Cluster::start(2, "");
    let change = Move::plan(&cluster);
    let (mut owner, mut other) = (cluster.nodes[change.from].client(), cluster.nodes[change.to].client());
    let samples = keyed_samples(&mut owner);
    let is_routing_error =
        |reply: String| ["-MOVED", "-ASK", "-CROSSSLOT"].iter().any(|e| reply.starts_with(e));
    for sample in &samples {
        prepare(&mut owner, "s");
        prepare(&mut owner, "{s}2");
        assert!(!is_routing_error(owner.call(sample.on("s", "{s}2")).to_string()), "{}", sample.name);
        other.check(sample.on("s", "{s}2"), &change.redirection("MOVED", change.from));
        if sample.key_count() > 1 {
            owner.check(sample.on("s", "elsewhere"), "-CROSSSLOT ...");
        }
    }
    prepare(&mut owner, "s");
    prepare(&mut owner, "{s}2");
    change.open();
    change.migrate_keys();
    for sample in &samples {
        owner.check(sample.on("s", "{s}2"), &change.redirection("ASK", change.to));
    }
    other.all_ok(["ASKING", "XS.LEN s"])[1].is(":2");
}

#[test]
fn readers_block_on_keys_with_any_braces() {
    let cluster = Cluster::start(1, "");
    let node = &cluster.nodes[0];
    for key in ["plain", "{tag}x", "{}x", "x{", "}x{", "a}b", "{{x}}", "{}{x}", "''"] {
        node.client().ok(format!("XS.GROUP CREATE {key} g $ MKSTREAM"));
        let (mut reader, _) = blocked(node, &format!("XS.READGROUP GROUP g a BLOCK 0 STREAMS {key} >"));
        node.client().ok(format!("XS.ADD {key} 1 a 1"));
        reader.read()[0][1].is("[[1-0 [a 1]]]");
    }
}

#[test]
fn readers_of_keys_with_any_braces_are_redirected_to_the_right_slot() {
    let cluster = Cluster::start(2, "");
    // The server redirects by any one of the keys that a client waits on, so try several clients.
    for key in ["plain", "{tag}x", "{}x", "}x{", "a}b"] {
        let from = cluster.owner(key);
        let change = Move { cluster: &cluster, slot: cluster.slot(key), from, to: 1 - from };
        let source = &cluster.nodes[from];
        source.client().ok(format!("XS.GROUP CREATE {key} g $ MKSTREAM"));
        let read = format!("XS.READGROUP GROUP g a BLOCK 0 STREAMS {key} >");
        let readers: Vec<_> = (0..6).map(|_| blocked(source, &read).0).collect();
        change.classic();
        for mut reader in readers {
            reader.read().is(&change.redirection("MOVED", change.to));
        }
    }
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
    assert!(cluster.nodes.iter().all(|node| node.client().info("xs").number("xs_apply_failures") == 0));
}

#[test]
fn classic_migration() {
    move_at_rest(|change| change.classic());
    move_under_traffic(|change| change.classic());
}

#[test]
fn atomic_migration() {
    if has_atomic_migration() {
        move_at_rest(|change| change.atomic());
        move_under_traffic(|change| change.atomic());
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
fn a_replica_follows_timer_work_across_slots_and_takes_over() {
    let mut cluster = Cluster::start(1, "--appendonly yes --appendfsync no");
    let replica = cluster.add_replica(0);
    let mut client = cluster.nodes[0].client();
    let keys = || (0..200).map(|n| format!("s{n}"));
    // One tick then appends to streams of many slots.
    let due = client.ok("TIME")[0].text().parse::<u64>().unwrap() * 1000 + 1100;
    client.all_ok(keys().map(|key| format!("XS.SCHEDULE ADD {key} AT {due} a 1")));
    wait_until("all are appended", || client.info("xs").number("xs_entries") == 200);
    replica.assert_mirrors(&cluster.nodes[0]);
    let digest = client.digest();
    cluster.nodes[0].restart();
    assert_eq!(cluster.nodes[0].client().digest(), digest);
    replica.catch_up(&cluster.nodes[0]);
    let mut heir = replica.client();
    heir.ok("CLUSTER FAILOVER TAKEOVER");
    heir.wait_for("XS.LEN s0", ":1");
    assert!(heir.all_ok(keys().map(|key| format!("XS.LEN {key}"))).iter().all(|length| length.int() == 1));
}

#[test]
fn a_failover_releases_blocked_readers() {
    let cluster = Cluster::start(1, "");
    let (old, new) = (&cluster.nodes[0], cluster.add_replica(0));
    old.client().ok("XS.GROUP CREATE s g $ MKSTREAM");
    new.catch_up(old);
    let readers = [worker(old, "a"), blocked(old, "XS.READ BLOCK 0 STREAMS s $")];
    new.client().ok("CLUSTER FAILOVER TAKEOVER");
    for (mut reader, _) in readers {
        let reply = reader.read();
        assert!(reply.matches("-UNBLOCKED ...") || reply.matches("-MOVED ..."), "{reply}");
    }
    new.client().wait_for(add(1), "1-0");
    old.assert_mirrors(&new);
}

#[test]
fn a_node_that_has_lost_a_slot_delivers_nothing_from_it() {
    // With a slow clock, the server is late to redirect blocked clients.
    let cluster = Cluster::start(1, "--cluster-require-full-coverage no --hz 1");
    let node = &cluster.nodes[0];
    let mut client = node.client();
    client.all_ok([&add(1), "XS.GROUP CREATE s g 0", "XS.READGROUP GROUP g a STREAMS s >"]);
    let (mut claimer, _) = blocked(node, "XS.READGROUP GROUP g b BLOCK 0 CLAIM 8000000 STREAMS s >");
    let disown = format!("CLUSTER DELSLOTS {}", cluster.slot("s"));
    client.all_ok(["MULTI", "XS.CLAIM s g a 0 1 IDLE 7999990", &disown, "EXEC"]);
    claimer.read().is("-CLUSTERDOWN ...");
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

#[test]
fn readers_are_woken_on_a_replica_and_on_an_importing_node() {
    let cluster = Cluster::start(2, "");
    let change = Move::plan(&cluster);
    let replica = cluster.add_replica(change.from);
    let mut client = cluster.client();
    let mut reader = replica.client();
    reader.ok("READONLY");
    reader.wait_for("XS.LEN s", ":0");
    reader.block("XS.READ BLOCK 0 STREAMS s $");
    client.call(add(1)).is("1-0");
    reader.read().is(&delivery(1));
    client.call("XS.GROUP CREATE s g $").is("+OK");
    change.open();
    change.migrate_keys();
    let target = &cluster.nodes[change.to];
    let mut reader = target.client();
    reader.ok("ASKING");
    reader.send("XS.READGROUP GROUP g a BLOCK 0 STREAMS s >");
    wait_until("the worker blocks", || target.client().info("xs").number("xs_blocked_readers") == 1);
    client.call(add(2)).is("2-0");
    reader.read().is(&delivery(2));
}
