//! A busy server with no AOF and no replica writes no records. One that gains either must miss nothing.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use crate::fixture::{Snapshot, connected};
use crate::support::{Server, wait_until};

/// Runs `change` in the middle of traffic whose commands, replayed as sent, would have another outcome.
fn under_traffic<T>(server: &Server, change: impl FnOnce() -> T) -> T {
    let (is_done, rounds) = (AtomicBool::new(false), AtomicU64::new(0));
    let mut client = server.client();
    client.ok("XS.GROUP CREATE s g 0 MKSTREAM");
    let go_on = || {
        let (started, target) = (std::time::Instant::now(), rounds.load(Relaxed) + 300);
        // The server's periodic task, which notices that nobody listens, runs every 100 ms.
        wait_until("the traffic has run", || {
            rounds.load(Relaxed) > target && started.elapsed().as_millis() > 350
        });
    };
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Relaxed) && rounds.fetch_add(1, Relaxed) < 1_000_000 {
                client.all_ok([
                    "XS.ADD s * a 1",
                    "XS.ADD s * a 2",
                    "XS.READGROUP GROUP g c COUNT 1 STREAMS s >",
                ]);
            }
        });
        go_on();
        let result = change();
        go_on();
        is_done.store(true, Relaxed);
        result
    })
}

#[test]
fn a_first_replica_misses_nothing() {
    for diskless in ["yes", "no"] {
        let (primary, _) = connected(&format!("--repl-diskless-sync {diskless}"));
        under_traffic(&primary, || primary.replica("")).assert_mirrors(&primary);
    }
}

#[test]
fn a_replica_that_was_away_misses_nothing() {
    let (primary, mut client) = connected("");
    let replica = primary.replica("");
    under_traffic(&primary, || client.ok("CLIENT KILL TYPE replica"));
    replica.assert_mirrors(&primary);
}

#[test]
fn an_aof_that_is_switched_on_misses_nothing() {
    let (server, mut client) = connected("");
    under_traffic(&server, || {
        client.ok("CONFIG SET appendonly yes");
        client.rewrite_aof();
    });
    let snapshot = Snapshot::take(&mut client, &["s"]);
    client.ok("DEBUG LOADAOF");
    snapshot.assert_held_by(&server);
}

#[test]
fn every_change_counts_towards_the_save_points() {
    let (server, mut client) = connected("");
    under_traffic(&server, || ());
    let changes = client.info("persistence").number("rdb_changes_since_last_save");
    assert!(changes > client.ok("XS.LEN s").int());
}
