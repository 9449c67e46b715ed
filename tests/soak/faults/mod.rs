//! Clients at work while their servers are killed, promoted, paused, filled and emptied of their slots.

mod agreement;
mod drill;
mod fault;
mod filler;
mod forms;
mod history;
mod ledger;
mod link;
mod matrix;
mod readers;
mod rig;
mod scene;
mod settings;
mod slot_move;
mod users;
mod workload;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::panic::catch_unwind;
use std::path::PathBuf;

use rand::seq::SliceRandom;
use xxhash_rust::xxh3::xxh3_64;

use self::fault::Fault::{self, *};
use self::history::{History, Kind, Promise, Violation};
use self::ledger::LEDGER;
use self::scene::run;
use self::settings::{Setting, Setup};
use self::workload::{KEPT, ORDERED, PLAIN, QUEUES, fields};
use crate::support::Server;
use crate::{scaled, seeded};

/// The replica is never promoted.
const DURABLE: Setup = Setup { settings: &[Setting::Aof, Setting::Replica], waits_for_replica: false };

/// In each round new servers suffer the faults, in a new order.
struct Trial {
    name: &'static str,
    setup: Setup,
    faults: Vec<Fault>,
    rounds: u64,
}

fn survives(trial: &Trial) {
    if let Err(failure) = catch_unwind(|| run_rounds(trial)) {
        let reason = failure.downcast_ref::<String>().map(String::as_str);
        let reason = reason.or(failure.downcast_ref::<&str>().copied()).unwrap_or_default();
        panic!("{} {:?} failed: {reason}", trial.name, trial.setup.settings);
    }
}

fn run_rounds(trial: &Trial) {
    let (mut injected, mut figures) = (BTreeMap::new(), BTreeMap::new());
    for round in 0..trial.rounds {
        let series = xxh3_64(trial.name.as_bytes()) << 16 | round;
        let (mut rng, mut faults) = (seeded(series << 8), trial.faults.repeat(scaled(1, 6)));
        faults.shuffle(&mut rng);
        let history = run(trial.setup, series, |scene| {
            for &fault in &faults {
                scene.compare_servers(&format!("before {fault:?}"));
                scene.let_work(20);
                fault.inject(scene.rig, scene.workload.route, &mut rng);
                scene.let_work(50);
                *injected.entry(fault).or_insert(0) += 1;
            }
        });
        let violations = history.check(&QUEUES);
        assert!(
            violations.is_empty(),
            "{} violations after {faults:?}: {}",
            violations.len(),
            sample(&violations)
        );
        for (name, count) in summarise(&history) {
            *figures.entry(name).or_insert(0) += count;
        }
    }
    println!("\n{}: {} faults {injected:?}\n  {figures:?}", trial.name, injected.values().sum::<u64>());
    assert!(figures.values().all(|&count| count > 0), "the workload left out a feature: {figures:?}");
}

/// The first few of each kind.
fn sample(violations: &[Violation]) -> String {
    let first_of = |kind| violations.iter().filter(move |violation| violation.0 == kind).take(5);
    kinds(violations)
        .into_iter()
        .flat_map(first_of)
        .map(|(kind, what)| format!("\n  {kind:?}: {what}"))
        .collect()
}

fn kinds(violations: &[Violation]) -> BTreeSet<Kind> {
    violations.iter().map(|violation| violation.0).collect()
}

fn summarise(history: &History) -> [(&'static str, usize); 7] {
    let promised =
        |wanted: fn(&(&str, Promise)) -> bool| history.promises.values().filter(|it| wanted(it)).count();
    let progress = || history.progress.values();
    [
        ("confirmed appends", promised(|it| it.0 != LEDGER && matches!(it.1, Promise::Appended(_)))),
        ("confirmed native appends", promised(|it| matches!(it, (LEDGER, Promise::Appended(_))))),
        ("entries read without a group", history.tours.iter().map(|tour| tour.seen.len()).sum()),
        ("confirmed schedules", promised(|it| matches!(it.1, Promise::Scheduled { .. }))),
        ("confirmed acknowledgements", progress().map(|it| it.acks_confirmed.len()).sum()),
        ("redeliveries", progress().map(|it| it.deliveries.len().saturating_sub(1)).sum()),
        ("dead letters", progress().filter(|it| it.deaths > 0).count()),
    ]
}

#[test]
fn a_reply_survives_crashes() {
    let faults = vec![
        Kill,
        KillDuringRewrite,
        KillAfterRewrite,
        KillDuringSave,
        KillReplica,
        PauseClients,
        DropClients,
        Maxmemory,
    ];
    survives(&Trial { name: "crashes", setup: DURABLE, faults, rounds: scaled(1, 5) });
}

#[test]
fn a_reply_and_wait_survive_failovers() {
    let setup =
        Setup { settings: &[Setting::Aof, Setting::Replica, Setting::DisklessLoad], waits_for_replica: true };
    let faults = vec![KillAndPromote, KillAndPromote, Failover, FullResync, KillDuringRewrite, PauseClients];
    survives(&Trial { name: "failovers", setup, faults, rounds: scaled(1, 5) });
}

#[test]
fn a_reply_survives_slot_moves() {
    let setup = Setup { settings: &[Setting::Cluster, Setting::Aof], waits_for_replica: false };
    let other_move =
        if Fault::all_possible(setup).contains(&MoveSlotAtomically) { MoveSlotAtomically } else { MoveSlot };
    let faults = vec![MoveSlot, MoveSlot, other_move, other_move, Kill, Maxmemory];
    survives(&Trial { name: "slot moves", setup, faults, rounds: scaled(1, 3) });
}

#[track_caller]
fn assert_caught(violations: &[Violation], planted: &[Kind]) {
    let caught = kinds(violations);
    assert!(planted.iter().all(|kind| caught.contains(kind)), "planted {planted:?}, but caught {caught:?}");
}

fn growing_aof(server: &Server) -> PathBuf {
    let files = fs::read_dir(server.dir().join("appendonlydir")).expect("the server keeps an AOF");
    let is_growing = |path: &PathBuf| path.to_string_lossy().ends_with(".incr.aof");
    files.flatten().map(|file| file.path()).find(is_growing).expect("the AOF has a growing part")
}

#[test]
fn the_checker_catches_confirmed_writes_cut_off_the_aof() {
    let history = run(DURABLE, 1 << 20, |scene| {
        let aof =
            File::options().write(true).open(growing_aof(&scene.rig.home.primary)).expect("the AOF opens");
        let length = aof.metadata().expect("the AOF has a length").len();
        scene.let_work(300);
        scene.rig.crash(|_| aof.set_len(length).expect("the AOF can be cut"));
        scene.rig.settle();
    });
    let (native, ours): (Vec<_>, Vec<_>) =
        history.check(&QUEUES).into_iter().partition(|violation| violation.1.contains(LEDGER));
    assert_caught(&ours, &[Kind::Lost]);
    assert_caught(&native, &[Kind::Lost]);
}

#[test]
fn the_checker_catches_meddling_with_the_streams() {
    let mut history = run(DURABLE, 2 << 20, |scene| {
        let mut client = scene.rig.home.primary.client();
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
        scene.rig.home.replica().client().all_ok([
            "CONFIG SET replica-read-only no".into(),
            format!("XS.GROUP CREATECONSUMER {KEPT} {PLAIN} stranger"),
        ]);
        scene.let_work(1500);
        client.ok(format!("XS.GROUP SETID {KEPT} {PLAIN} 0"));
    });
    // No command can make a reader pass over an entry that stays.
    history.tours[0].seen.pop_first();
    let planted = [
        Kind::Skipped,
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
