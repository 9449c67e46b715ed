//! Ordinary workloads on which compressed blocks, or tables that once were large, can cost far more than native streams.

use std::rc::Rc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::cold::read_at_random;
use super::cycle::{Load, SINGLY};
use crate::case::Goal::{AtMost, Beside, Ratio};
use crate::case::{Baseline, Case};
use crate::data::{Data, bytes_sent};
use crate::pipe::{Expect, Id};
use crate::run::Run;

/// A name, a kind of entry, and enough of them for the readers to be about a block apart.
type Backlog = (&'static str, Data, usize);
const JSON: Backlog = ("json", Data::Json, 200_000);
const LOGS: Backlog = ("logs", Data::Logs, 500_000);
const ROUNDS: usize = 3;

pub fn cases() -> Vec<Case> {
    let timed = [
        // Before the readers, whose cache it would otherwise pay to free.
        Case::cpu("cliffs/json-at-random", 0, Ratio(0.25), |run, _| {
            let ids = cold(run, JSON);
            read_at_random(run, &ids, |id| format!("XRANGE s {id} + COUNT 1"))
        }),
        readers(JSON, 200, 1, 100, 0.7),
        readers(JSON, 200, 10, 200, 0.7),
        readers(JSON, 2000, 10, 50, 0.5),
        readers(LOGS, 1000, 1, 50, 0.5),
        readers(LOGS, 1000, 10, 200, 0.5),
        Case::cpu("cliffs/add-at-maxbytes", 6000, Ratio(0.8), add_at_maxbytes),
        Case::cpu("cliffs/large-del", 0, Ratio(1.0), |run, _| remove_large(run, false)),
        Case::cpu("cliffs/large-ack", 0, Ratio(1.0), |run, _| remove_large(run, true)),
    ];
    let mut once = Vec::from([1, 10, 100].map(capped_memory));
    for (place, share) in [("first", 0.0), ("middle", 0.5), ("last", 1.0)] {
        once.push(survivor(format!("orderby-value-{place}"), 300_000, share, leave_one_value));
        once.push(survivor(format!("consumer-{place}"), 200_000, share, leave_one_consumer));
    }
    once.extend([slow_streams("logs", Data::Logs, 10_000), slow_streams("json", Data::Json, 5000)]);
    let timed = timed.into_iter().map(|case| case.rounds(ROUNDS));
    timed.chain(once.into_iter().map(|case| case.rounds(1).on_a_new_server())).collect()
}

fn cold(run: &mut Run, (name, data, entries): Backlog) -> Rc<[Id]> {
    run.kept(name, |run| run.fill(data, entries))
}

/// The readers are spread evenly over the stream, take turns, and go on from where the last round left them.
fn readers(backlog: Backlog, readers: usize, count: usize, entries_each: usize, target: f64) -> Case {
    Case::cpu(
        format!("cliffs/{}-readers-{readers}-count-{count}", backlog.0),
        0,
        Ratio(target),
        move |run, _| {
            let (ids, length) = (cold(run, backlog), backlog.2);
            let start = run.next_position() as usize * entries_each;
            let places = (start..start + entries_each).step_by(count).flat_map(|offset| {
                (0..readers).map(move |reader| (reader * length / readers + offset) % (length - count))
            });
            let reads = places.map(|place| format!("XREAD COUNT {count} STREAMS s {}", ids[place]));
            run.time(reads, Expect::Ids(count)).len()
        },
    )
}

/// Both sides keep about the same number of entries, the oldest of which are cold.
fn add_at_maxbytes(run: &mut Run, size: usize) -> usize {
    const STREAMS: usize = 300;
    const LENGTH: usize = 300;
    let load = Load { data: Data::Json, streams: STREAMS, ..SINGLY };
    run.kept("full", |run| {
        if run.ours {
            let bytes: usize = Data::Json.entries().take(LENGTH).map(|entry| bytes_sent(&entry)).sum();
            let limit = |stream| format!("XS.CFGSET s{stream} MKSTREAM MAXBYTES {bytes}");
            run.prepare((0..STREAMS).map(limit), Expect::Success);
        }
        run.play(&load.adds(run, &mut Data::Json.entries(), STREAMS * LENGTH), false)
    });
    let trim = if run.ours { String::new() } else { format!("MAXLEN {LENGTH}") };
    let adds = (0..size).map(|call| format!("XADD s{} {trim} *", call % STREAMS)).zip(Data::Json.entries());
    run.play(&run.batch_with_entries(adds), true);
    let length = run.client().ok(run.spell("XLEN s0")).int() as usize;
    assert!(length.abs_diff(LENGTH) < LENGTH / 20, "the limit left {length} entries");
    size
}

/// Per entry. The native side always deletes.
fn remove_large(run: &mut Run, by_ack: bool) -> usize {
    const ENTRIES: usize = 100;
    let ids = run.fill(Data::Text { fields: 1, bytes: 1 << 20, mixed: false }, ENTRIES);
    let acks = by_ack && run.ours;
    if acks {
        run.ok("XGROUP CREATE s g 0");
        run.ok("XS.CFGSET s RETAIN UNACKED");
        run.prepare(["XREADGROUP GROUP g c COUNT 1 STREAMS s >"; ENTRIES], Expect::Ids(1));
    }
    run.wait_until_cold();
    let command = if acks { "XACK s g" } else { "XDEL s" };
    run.time([format!("{command} {}", Id::join(&ids))], Expect::Sum(ENTRIES));
    run.prepare(["XLEN s"], Expect::Sum(0));
    ENTRIES
}

/// Per stream, as the mean of samples taken while every stream gets an entry in each step.
fn capped_memory(length: usize) -> Case {
    const STREAMS: usize = 500;
    const STEPS: u32 = 300;
    const STEP: Duration = Duration::from_millis(10);
    Case::new(format!("cliffs/memory-at-maxlen-{length}"), 0, move |run, _| {
        let mut entries = Data::Json.entries();
        let mut step = |run: &mut Run| {
            let adds =
                (0..STREAMS).map(|stream| format!("XADD s{stream} MAXLEN {length} *")).zip(&mut entries);
            run.play(&run.batch_with_entries(adds), false);
        };
        let before = run.starting_memory();
        (0..length).for_each(|_| step(run));
        let (started, mut sum) = (Instant::now(), 0.0);
        for done in 1..=STEPS {
            step(run);
            sleep((STEP * done).saturating_sub(started.elapsed()));
            sum += run.stage.used_memory() - before;
        }
        run.prepare(["XLEN s0"], Expect::Sum(length));
        run.record("", sum / f64::from(STEPS) / STREAMS as f64, "B", Ratio(1.0));
    })
}

/// `leave_one` makes `size` things and removes all but the one that lies `share` of the way through them.
fn survivor(name: String, size: usize, share: f64, leave_one: fn(&mut Run, usize, usize)) -> Case {
    let body = move |run: &mut Run, size: usize| {
        run.starting_memory();
        // The buffers of a new connection, which soon shrink, outweigh what is left.
        let before = run.settled_memory();
        leave_one(run, size, ((size - 1) as f64 * share) as usize);
        let grown = run.settled_memory() - before;
        let reported = run.ask("MEMORY USAGE s SAMPLES 0").int();
        run.record("", grown / 1000.0, "KB", AtMost(100.0));
        run.record("MEMORY USAGE", reported as f64 / 1000.0, "KB", Beside);
    };
    Case::new(format!("cliffs/one-{name}"), size, body).against(Baseline::Nothing)
}

fn leave_one_value(run: &mut Run, values: usize, survivor: usize) {
    let mut ids = run.prepare((0..values).map(|value| format!("XADD s * customer c{value}")), Expect::Ids(1));
    run.deliver("LEASE 3600000 ORDERBY customer", values);
    run.ok("XS.CFGSET s RETAIN UNACKED");
    ids.remove(survivor);
    run.prepare(ids.chunks(100).map(|ids| format!("XACK s g {}", Id::join(ids))), Expect::Success);
    run.prepare(["XLEN s"], Expect::Sum(1));
}

fn leave_one_consumer(run: &mut Run, consumers: usize, survivor: usize) {
    run.ok("XGROUP CREATE s g 0 MKSTREAM");
    run.prepare((0..consumers).map(|name| format!("XGROUP CREATECONSUMER s g c{name}")), Expect::Sum(1));
    let others = (0..consumers).filter(|&name| name != survivor);
    run.prepare(others.map(|name| format!("XGROUP DELCONSUMER s g c{name}")), Expect::Sum(0));
    run.prepare(["XINFO CONSUMERS s g"], Expect::Items(1));
}

/// All threads' CPU time per entry. Only our side waits between entries, so only it pays for the idle server.
fn slow_streams(name: &str, data: Data, streams: usize) -> Case {
    const EARLIER: usize = 30;
    /// Enough for a tail to become worth compressing.
    const TIMED: usize = 8;
    Case::new(format!("cliffs/slow-streams-{name}"), streams, move |run, streams| {
        let (load, mut entries) = (Load { data, streams, ..SINGLY }, data.entries());
        let earlier = Load { count: EARLIER, madd: true, ..load };
        run.play(&earlier.adds(run, &mut entries, EARLIER * streams), false);
        run.wait_until_cold();
        for _ in 0..TIMED {
            let adds = load.adds(run, &mut entries, streams);
            run.time_all(|run| {
                run.play(&adds, false);
                run.wait_until_cold();
            });
        }
        let (cost, entries) = (run.cost, (TIMED * streams) as f64);
        run.record("", cost.process as f64 / entries, "ns", Ratio(0.3));
        run.record("main thread", cost.main_thread as f64 / entries, "ns", Beside);
    })
}
