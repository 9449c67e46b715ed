//! Clients at work while their servers are killed, promoted, paused, filled and emptied of their slots.

mod history;
mod link;
mod rig;
mod workload;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;

use rand::seq::SliceRandom;

use self::history::{History, Kind, Promise, Violation};
use self::link::Route;
use self::rig::{Rig, Topology};
use self::workload::{KEPT, ORDERED, PLAIN, QUEUES, Workload, create_streams, fields, is_drained};
use crate::support::{Server, wait_until};
use crate::{scaled, seeded};

const PRODUCERS: u64 = 2;
const CONSUMERS: [&str; 2] = ["ann", "bob"];

/// Servers with clients at work on them.
struct Scene<'a> {
    rig: &'a mut Rig,
    route: &'a Route,
    workload: &'a Workload<'a>,
}

impl Scene<'_> {
    /// Waits until this many more appends, and as many acknowledgements, have been confirmed.
    fn let_work(&self, count: u64) {
        let counters = [&self.workload.appends, &self.workload.acks]
            .map(|counter| (counter, counter.load(SeqCst) + count));
        wait_until("the clients get through", || {
            counters.iter().all(|(counter, goal)| counter.load(SeqCst) >= *goal)
        });
    }

    fn compare_servers(&self, when: &str) {
        if !self.rig.is_in_agreement() {
            self.workload.history().violations.push((Kind::Diverged, when.into()));
        }
    }
}

/// The clients stop even when the test fails.
impl Drop for Scene<'_> {
    fn drop(&mut self) {
        self.workload.is_producing.store(false, SeqCst);
        self.workload.is_working.store(false, SeqCst);
    }
}

/// Runs the clients on new servers for as long as `disturb` takes, then drains the groups.
fn run(topology: Topology, series: u64, disturb: impl FnOnce(&mut Scene)) -> History {
    let mut rig = Rig::start(topology);
    create_streams(&mut rig.primary.client());
    rig.settle();
    let route = rig.route();
    let workload = &Workload::new(&route);
    thread::scope(|scope| {
        let mut scene = Scene { rig: &mut rig, route: &route, workload };
        let mut rngs = (1..).map(|client| seeded(series << 8 | client));
        let producers: Vec<_> = (0..PRODUCERS)
            .zip(&mut rngs)
            .map(|(number, rng)| scope.spawn(move || workload.produce(number, rng)))
            .collect();
        for ((queue, consumer), rng) in
            QUEUES.into_iter().flat_map(|queue| CONSUMERS.map(|name| (queue, name))).zip(rngs)
        {
            scope.spawn(move || workload.work(queue, consumer, rng));
        }
        scene.let_work(50);
        disturb(&mut scene);
        workload.is_producing.store(false, SeqCst);
        producers.into_iter().for_each(|producer| producer.join().expect("the producer ran to its end"));
        let mut client = scene.rig.primary.client();
        wait_until("the groups are drained", || is_drained(&mut client));
        scene.compare_servers("at the end");
        drop(scene);
        // On Redis 7.2 a blocking command that waited out a pause never times out.
        client.ok("CLIENT KILL TYPE normal");
    });
    // What is checked has been through the AOF once more.
    rig.crash(|_| ());
    rig.settle();
    workload.take_stock(&mut rig.primary.client());
    std::mem::take(&mut workload.history())
}

fn survives(topology: Topology, long_rounds: u64) {
    let (mut injected, mut figures) = (BTreeMap::new(), BTreeMap::new());
    for round in 0..scaled(1, long_rounds) {
        let series = (topology as u64) << 16 | round;
        let (mut rng, mut faults) = (seeded(series << 8), topology.faults().repeat(scaled(1, 6)));
        faults.shuffle(&mut rng);
        let history = run(topology, series, |scene| {
            for &fault in &faults {
                scene.compare_servers(&format!("before {fault:?}"));
                scene.let_work(20);
                scene.rig.inject(fault, scene.route, &mut rng);
                scene.let_work(50);
                *injected.entry(fault).or_insert(0) += 1;
            }
        });
        let violations = history.check(&QUEUES);
        assert!(
            violations.is_empty(),
            "{} violations after {faults:?}: {:#?}",
            violations.len(),
            &violations[..violations.len().min(5)]
        );
        for (name, count) in summarise(&history) {
            *figures.entry(name).or_insert(0) += count;
        }
    }
    println!("\n{topology:?}: {} faults {injected:?}\n  {figures:?}", injected.values().sum::<u64>());
    assert!(figures.values().all(|&count| count > 0), "the workload left out a feature: {figures:?}");
}

fn summarise(history: &History) -> [(&'static str, usize); 5] {
    let promised =
        |wanted: fn(&Promise) -> bool| history.promises.values().filter(|it| wanted(&it.1)).count();
    let progress = || history.progress.values();
    [
        ("confirmed appends", promised(|it| matches!(it, Promise::Appended(_)))),
        ("confirmed schedules", promised(|it| matches!(it, Promise::Scheduled { .. }))),
        ("confirmed acknowledgements", progress().map(|it| it.acks_confirmed.len()).sum()),
        ("redeliveries", progress().map(|it| it.deliveries.len().saturating_sub(1)).sum()),
        ("dead letters", progress().filter(|it| it.deaths > 0).count()),
    ]
}

#[test]
fn a_reply_survives_crashes() {
    survives(Topology::Durable, 5);
}

#[test]
fn a_reply_and_wait_survive_failovers() {
    survives(Topology::Replicated, 5);
}

#[test]
fn a_reply_survives_slot_moves() {
    survives(Topology::Cluster, 3);
}

#[track_caller]
fn assert_caught(violations: &[Violation], planted: &[Kind]) {
    let caught: BTreeSet<Kind> = violations.iter().map(|violation| violation.0).collect();
    assert!(planted.iter().all(|kind| caught.contains(kind)), "planted {planted:?}, but caught {caught:?}");
}

fn growing_aof(server: &Server) -> PathBuf {
    let files = fs::read_dir(server.dir().join("appendonlydir")).expect("the server keeps an AOF");
    let is_growing = |path: &PathBuf| path.to_string_lossy().ends_with(".incr.aof");
    files.flatten().map(|file| file.path()).find(is_growing).expect("the AOF has a growing part")
}

#[test]
fn the_checker_catches_confirmed_writes_cut_off_the_aof() {
    let history = run(Topology::Durable, 1 << 20, |scene| {
        let aof = File::options().write(true).open(growing_aof(&scene.rig.primary)).expect("the AOF opens");
        let length = aof.metadata().expect("the AOF has a length").len();
        scene.let_work(300);
        scene.rig.crash(|_| aof.set_len(length).expect("the AOF can be cut"));
        scene.rig.settle();
    });
    assert_caught(&history.check(&QUEUES), &[Kind::Lost]);
}

#[test]
fn the_checker_catches_meddling_with_the_streams() {
    let history = run(Topology::Durable, 2 << 20, |scene| {
        let mut client = scene.rig.primary.client();
        let sent = client.ok(format!("XS.RANGE {KEPT} - + COUNT 1"))[0][1]["tag"]
            .text()
            .parse()
            .expect("a tag is a number");
        client.all_ok([
            format!("XS.ADD {KEPT} * {}", fields(sent).join(" ")),
            format!("XS.ADD {KEPT} * {}", fields(1 << 40).join(" ")),
            "MULTI".into(),
            format!("XS.GROUP DESTROY {KEPT} {ORDERED}"),
            format!("XS.GROUP CREATE {KEPT} {ORDERED} $ LEASE 200 BACKOFF 300 300 MAXDELIVER 2"),
            "EXEC".into(),
        ]);
        scene.rig.other.client().all_ok([
            "CONFIG SET replica-read-only no".into(),
            format!("XS.GROUP CREATECONSUMER {KEPT} {PLAIN} stranger"),
        ]);
        scene.let_work(1500);
        client.ok(format!("XS.GROUP SETID {KEPT} {PLAIN} 0"));
    });
    let planted = [
        Kind::Doubled,
        Kind::Invented,
        Kind::Overtaken,
        Kind::DiedTooSoon,
        Kind::AckUndone,
        Kind::Miscounted,
        Kind::Diverged,
    ];
    assert_caught(&history.check(&QUEUES), &planted);
}
