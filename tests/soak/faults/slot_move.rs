//! Moves the streams' slot to the cluster's other primary.

use std::mem::swap;
use std::thread::sleep;
use std::time::Duration;

use super::agreement::refusals;
use super::link::Route;
use super::rig::{Rig, slow_down_forks};
use super::settings::can_resize_io_threads;
use super::workload::KEPT;
use crate::support::{Client, Reply, host, wait_until};
use crate::unix_ms;

const SNAPSHOT_TIME: Duration = Duration::from_millis(600);

struct Move {
    source: Client,
    target: Client,
    slot: i64,
    to: String,
}

impl Move {
    fn prepare(rig: &Rig) -> Move {
        let (mut source, mut target) = (rig.home.primary.client(), rig.away().primary.client());
        // The slot alone fills a server that evicts, and keys that are still arriving cannot be evicted.
        target.ok("CONFIG SET maxmemory 0");
        let (slot, to) = (source.ok(["CLUSTER", "KEYSLOT", KEPT]).int(), target.ok("CLUSTER MYID").text());
        Move { source, target, slot, to }
    }

    fn finish(&mut self, rig: &mut Rig, route: &Route) {
        wait_until("the slot has moved", || {
            let refused = refusals(&rig.away().primary);
            assert!(refused.is_empty(), "the slot's target refused a write: {refused:?}");
            self.source.call(["EXISTS", KEPT]).matches("-MOVED ...")
        });
        swap(&mut rig.home, rig.away.as_mut().expect("the setup is a cluster"));
        rig.direct(route);
        self.source.wait_for("DBSIZE", ":0");
        for node in [&mut self.source, &mut self.target] {
            node.ok(["CONFIG", "SET", "maxmemory", rig.setup.maxmemory()]);
        }
    }
}

pub fn key_by_key(rig: &mut Rig, route: &Route, pause: Duration) {
    let mut ends = Move::prepare(rig);
    let Move { source, target, slot, to } = &mut ends;
    target.ok(format!("CLUSTER SETSLOT {slot} IMPORTING {}", source.ok("CLUSTER MYID").text()));
    source.ok(format!("CLUSTER SETSLOT {slot} MIGRATING {to}"));
    let port = rig.away().primary.port();
    while let keys @ [_, ..] = source.ok(format!("CLUSTER GETKEYSINSLOT {slot} 200")).items() {
        let keys: Vec<_> = keys.iter().map(Reply::text).collect();
        source.ok(format!("MIGRATE 127.0.0.1 {port} '' 0 60000 KEYS {}", keys.join(" ")));
        sleep(pause);
    }
    for node in [target, source] {
        node.ok(format!("CLUSTER SETSLOT {slot} NODE {to}"));
    }
    ends.finish(rig, route);
}

/// Returns the number of threads that it had. With more than one, Valkey 9.1 can send the target later writes in the middle
/// of the snapshot, with or without the module.
fn set_io_threads(source: &mut Client, count: &str) -> String {
    let old = source.ok("CONFIG GET io-threads")[1].text();
    if can_resize_io_threads() {
        source.ok(["CONFIG", "SET", "io-threads", count]);
    }
    old
}

/// Some streams lose their TTL just after the snapshot. The target hears of that only when the TTL and a deadline
/// have both passed, and must not expire them meanwhile.
pub fn atomically(rig: &mut Rig, route: &Route) {
    let mut ends = Move::prepare(rig);
    let Move { source, target, slot, to } = &mut ends;
    slow_down_forks(source, SNAPSHOT_TIME);
    let io_threads = set_io_threads(source, "1");
    let mortals: Vec<_> = (0..10).map(|number| format!("{{soak}}mortal:{number}")).collect();
    let ttl_ms = SNAPSHOT_TIME.as_millis() as u64 / 2;
    source.all_ok(mortals.iter().flat_map(|key| {
        [
            format!("XS.ADD {key} * f v"),
            format!("XS.SCHEDULE ADD {key} AT {} f v", unix_ms() + ttl_ms + 50),
            format!("PEXPIRE {key} {ttl_ms}"),
        ]
    }));
    if host().is_valkey {
        // With or without the module, its replica can keep a key that it evicts during the move.
        source.ok("CONFIG SET maxmemory 0");
        source.ok(format!("CLUSTER MIGRATESLOTS SLOTSRANGE {slot} {slot} NODE {to}"));
    } else {
        target.ok(format!("CLUSTER MIGRATION IMPORT {slot} {slot}"));
    }
    sleep(SNAPSHOT_TIME / 4);
    let reprieved: Vec<_> =
        mortals.iter().filter(|key| source.call(["PERSIST", key]).matches(":1")).collect();
    ends.finish(rig, route);
    ends.source.ok("CONFIG SET rdb-key-save-delay 0");
    set_io_threads(&mut ends.source, &io_threads);
    for key in reprieved {
        ends.target.check(["EXISTS", key], ":1");
    }
}
