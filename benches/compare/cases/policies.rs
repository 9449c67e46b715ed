//! What leases, ordering, limits and schedules cost.

use std::thread::sleep;
use std::time::Duration;

use rand::Rng;

use super::cycle::{Load, SINGLY, Timed, WINDOW, WORK_QUEUE};
use super::stalls::wait_until_dead;
use crate::case::Goal::{AddsAtMost, AtMost, Beside, Ratio};
use crate::case::{Baseline, Case, Goal};
use crate::data::{Data, seeded};
use crate::pipe::{Expect, Id};
use crate::run::Run;
use crate::stall::{SHORT_STEP, unix_ms, watch};
use crate::support::{Client, wait_until};

/// "Costs the same" means within 15%.
const ALIKE: Goal = Ratio(1.0 / 1.15);
const ORDERED: &str = "LEASE 60000 ORDERBY customer";

pub fn cases() -> Vec<Case> {
    let limits = "MAXLEN 1000000 MAXBYTES 1000000000 MAXAGE 3600000";
    let add = |name, load: Load| load.case(name, Timed::Add, 50_000, ALIKE).against(Baseline::Module);
    let alone = |case: Case| case.against(Baseline::Nothing).rounds(1).on_a_new_server();
    vec![
        add("policy/add-below-limits", Load { settings: limits, ..SINGLY }),
        add("policy/add-at-limit", Load { settings: "MAXLEN 1000", trim: ("", 1000), ..SINGLY }),
        Case::cpu("policy/add-past-100000-needed", 100_000, ALIKE, add_past_needed).against(Baseline::Module),
        Case::cpu("policy/redeliver-1M-pending-vs-1000", 1_000_000, ALIKE, redeliver)
            .against(Baseline::Module),
        Case::cpu("policy/orderby-read", 50_000, Ratio(1.0), |run, size| ordered(run, size, false)),
        Case::cpu("policy/orderby-read-ack", 50_000, Ratio(1.0), |run, size| ordered(run, size, true)),
        Case::cpu("policy/orderby-one-stuck-value", 50_000, ALIKE, stuck_value).against(Baseline::Module),
        alone(Case::new("policy/work-queue-20M-entries", 20_000_000, flat_memory)),
        alone(Case::new("timer/1M-leases-expire", 1_000_000, leases_expire)),
        alone(Case::new("timer/1M-leases-die", 1_000_000, leases_die)),
        alone(Case::new("timer/1M-schedules-due", 1_000_000, schedules_fall_due)),
        Case::new("timer/100000-idle-streams", 100_000, idle_streams).rounds(1),
    ]
}

/// The oldest entries stay pending, so the limit must drop acknowledged ones from behind them.
fn add_past_needed(run: &mut Run, needed: usize) -> usize {
    let added = needed / 2;
    run.fill(Data::Small, needed + added);
    run.deliver("", needed);
    run.prepare(["XREADGROUP GROUP g c NOACK STREAMS s >"], Expect::Ids(added));
    if run.ours {
        run.ok(&format!("XS.CFGSET s MAXLEN {}", needed + added));
    }
    run.time((0..added).map(|seq| format!("XADD s * sensor s1 temp 21.5 seq {seq}")), Expect::Ids(1));
    run.prepare(["XLEN s"], Expect::Sum(needed + if run.ours { added } else { 2 * added }));
    added
}

/// The newest 1,000 leases are cut short again and again, while any others run on.
fn redeliver(run: &mut Run, pending: usize) -> usize {
    const REPEATS: usize = 20;
    let (name, pending) = if run.ours { ("many leases", pending) } else { ("few leases", 1000) };
    let ids = run.kept(name, |run| {
        let ids = run.fill(Data::Small, pending);
        run.deliver("LEASE 3600000", pending);
        ids
    });
    let cut = format!("XS.EXTEND s g c 1 IDS 1000 {}", Id::join(&ids[pending - 1000..]));
    let reads = run.batch_of(["XREADGROUP GROUP g c COUNT 10 STREAMS s >"; 100], Expect::Ids(10));
    for _ in 0..REPEATS {
        run.prepare([&cut], Expect::Sum(1000));
        // The timer may notice the expiry before a read does, so the wait is on the clock too.
        run.time_all(|run| {
            sleep(Duration::from_millis(3));
            run.play(&reads, false)
        });
    }
    REPEATS * 1000
}

fn ordered(run: &mut Run, size: usize, time_acks: bool) -> usize {
    run.ok(&format!("XGROUP CREATE s g 0 MKSTREAM {}", if run.ours { ORDERED } else { "" }));
    add_and_drain(run, size, time_acks)
}

/// On our side, 5,000 entries wait behind one that is never acknowledged.
fn stuck_value(run: &mut Run, size: usize) -> usize {
    run.ok(&format!("XGROUP CREATE s g 0 MKSTREAM {ORDERED}"));
    if run.ours {
        run.prepare(["XADD s * customer stuck amount 1"; 5001], Expect::Ids(1));
        run.prepare(["XREADGROUP GROUP g stuck COUNT 100 STREAMS s >"], Expect::Ids(1));
    }
    add_and_drain(run, size, true)
}

/// Entries for 10,000 customers at random, read 1,000 at a time.
fn add_and_drain(run: &mut Run, size: usize, time_acks: bool) -> usize {
    let mut rng = seeded();
    let add = |amount| format!("XADD s * customer c{} amount {amount}", rng.random_range(0..10_000));
    run.prepare((0..size).map(add), Expect::Ids(1));
    let mut delivered = 0;
    while delivered < size {
        let ids = run.time(["XREADGROUP GROUP g c COUNT 100 STREAMS s >"; 10], Expect::Success);
        assert!(!ids.is_empty(), "only {delivered} of {size} entries were delivered");
        let mut acks = run.batch();
        ids.chunks(100)
            .for_each(|ids| acks.push(&format!("XACK s g {}", Id::join(ids)), Expect::Sum(ids.len())));
        run.play(&acks, time_acks);
        delivered += ids.len();
    }
    assert_eq!(delivered, size, "entries were delivered twice");
    size
}

/// How far memory rises above its highest level in the first tenth of the run.
fn flat_memory(run: &mut Run, size: usize) {
    WORK_QUEUE.set_up(run);
    let adds = WORK_QUEUE.adds(run, &mut Data::Small.entries(), WINDOW);
    let window = |_| {
        run.play(&adds, false);
        WORK_QUEUE.consume(run, Timed::Cycle, 0, WINDOW);
        run.stage.used_memory()
    };
    let levels: Vec<_> = (0..size.div_ceil(WINDOW)).map(window).collect();
    run.prepare(["XLEN s0"], Expect::Sum(0));
    let peak = |levels: &[f64]| levels.iter().copied().fold(0.0, f64::max);
    run.record(
        "growth",
        (peak(&levels) - peak(&levels[..=levels.len() / 10])) / 1024.0,
        "KiB",
        AtMost(1024.0),
    );
    run.record("peak used_memory", peak(&levels) / 1024.0, "KiB", Beside);
}

/// Setting a lease starts those of all pending entries at once.
fn leases_expire(run: &mut Run, size: usize) {
    run.fill(Data::Small, size);
    run.deliver("", size);
    run.ok("XS.GROUP CFGSET s g LEASE 500");
    let stall = watch(run, |client| {
        sleep(Duration::from_secs(2));
        // A worker's first read after the expiry must not pay for all of it either.
        assert_eq!(client.ok("XS.READGROUP GROUP g c COUNT 1 STREAMS s >")[0][1].items().len(), 1);
    });
    stall.record(run, SHORT_STEP);
}

fn leases_die(run: &mut Run, size: usize) {
    run.fill(Data::Small, size);
    run.deliver("LEASE 4000 MAXDELIVER 1", size);
    watch(run, |client| wait_until_dead(client, size)).record(run, SHORT_STEP);
}

fn schedules_fall_due(run: &mut Run, size: usize) {
    let now_ms = || unix_ms() as usize;
    let mut lead_ms = 1000 + size / 200;
    let due = loop {
        let due = now_ms() + lead_ms;
        run.prepare((0..size).map(|job| format!("XS.SCHEDULE ADD s AT {due} job {job}")), Expect::Success);
        if now_ms() < due {
            break due;
        }
        // Some fell due while the rest were still being added, which is an easier job.
        run.stage.clear();
        lead_ms *= 2;
    };
    sleep(Duration::from_millis(due.saturating_sub(now_ms() + 100) as u64));
    let all_appended = |client: &mut Client| client.ok("XS.LEN s").int() == size as i64;
    watch(run, |client| wait_until("every entry is due", || all_appended(client))).record(run, SHORT_STEP);
}

/// CPU time in each second of idleness, with a lease running in every one of our streams.
fn idle_streams(run: &mut Run, streams: usize) {
    Load { streams, policy: "LEASE 3600000", ..SINGLY }.play(run, Timed::Read, streams);
    run.wait_until_cold();
    run.cost = Default::default();
    run.time_all(|_| sleep(Duration::from_secs(1)));
    let cost = run.cost;
    run.record("", cost.main_thread as f64 / 1e6, "ms/s", AddsAtMost(1.0));
    run.record("process", cost.process as f64 / 1e6, "ms/s", Beside);
}
