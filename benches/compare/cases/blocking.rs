//! Blocked readers: how soon they are served, and what they hold.

use std::time::{Duration, Instant};

use crate::case::Goal::{AtMost, Beside, Unset};
use crate::case::{Baseline, Case};
use crate::meter::micros_at;
use crate::pipe::Expect;
use crate::run::Run;
use crate::support::{Client, Command};

const GROUP_READ: &str = "XREADGROUP GROUP g c COUNT 1 BLOCK 0 STREAMS s >";

pub fn cases() -> Vec<Case> {
    let latency = |name, read| Case::new(name, 4000, move |run, size| producer_to_consumer(run, size, read));
    vec![
        latency("blocking/latency-readgroup", GROUP_READ).rounds(3),
        latency("blocking/latency-read", "XREAD BLOCK 0 STREAMS s $").rounds(3),
        Case::new("blocking/wake-after-lease", 0, wake_after_lease).against(Baseline::Nothing).rounds(1),
        Case::new("blocking/memory-per-client", 2000, memory_per_client).rounds(1).on_a_new_server(),
    ]
}

/// Blocks each client as another consumer of group `g`.
pub fn block_all(run: &mut Run, readers: &mut [Client]) {
    for (index, reader) in readers.iter_mut().enumerate() {
        reader.send(run.spell(&format!("XREADGROUP GROUP g c{index} COUNT 1 BLOCK 0 STREAMS s >")));
    }
    run.stage.wait_for_blocked(readers.len());
}

/// From sending an append until the blocked reader has the entry.
fn producer_to_consumer(run: &mut Run, samples: usize, read: &str) {
    run.ok("XGROUP CREATE s g $ MKSTREAM");
    let (mut producer, mut consumer) = (run.client(), run.client());
    let (add, read) = (run.spell("XADD s * sensor s1 temp 21.5 seq 1").encode(), run.spell(read).encode());
    let sample = |_| {
        consumer.send_bytes(&read);
        run.stage.wait_for_blocked(1);
        let sent = Instant::now();
        producer.send_bytes(&add);
        let delivered = consumer.read();
        let took = sent.elapsed();
        assert_eq!(delivered[0][1].ids(), [producer.read().text()], "the reader got another entry");
        took
    };
    let times: Vec<_> = (0..samples).map(sample).collect();
    for (label, share) in [("p50", 0.5), ("p99", 0.99), ("p99.9", 0.999)] {
        run.record(label, micros_at(&times, share), "µs", Unset);
    }
}

/// How long after its lease ends an entry reaches a blocked reader.
fn wake_after_lease(run: &mut Run, _: usize) {
    const LEASE: Duration = Duration::from_millis(37);
    run.ok(&format!("XGROUP CREATE s g 0 MKSTREAM LEASE {}", LEASE.as_millis()));
    run.ok("XADD s * a 1");
    run.prepare([GROUP_READ], Expect::Ids(1));
    let lateness = |_| {
        let leased = Instant::now();
        run.prepare([GROUP_READ], Expect::Ids(1));
        leased.elapsed().saturating_sub(LEASE)
    };
    let times: Vec<_> = (0..30).map(lateness).collect();
    run.record("p90", micros_at(&times, 0.9) / 1e3, "ms", AtMost(10.0));
    run.record("p50", micros_at(&times, 0.5) / 1e3, "ms", Beside);
}

/// What blocking adds to a client that is already connected.
fn memory_per_client(run: &mut Run, clients: usize) {
    // Otherwise the buffers of idle clients shrink during the measurement.
    run.ok("DEBUG REPLYBUFFER RESIZING 0");
    run.ok("XGROUP CREATE s g $ MKSTREAM");
    let mut readers: Vec<_> = (0..clients).map(|_| run.client()).collect();
    let before = run.stage.used_memory();
    block_all(run, &mut readers);
    let grown = run.stage.used_memory() - before;
    run.record("", grown / clients as f64, "B", Unset);
    drop(readers);
    run.stage.wait_for_blocked(0);
}
