//! Everything that is done to the servers.

use std::mem::swap;
use std::thread::sleep;
use std::time::Duration;

use rand::Rng;
use rand::rngs::StdRng;

use super::agreement::{differences, refusals};
use super::link::Route;
use super::rig::{Rig, slow_down_forks, wait_for_role};
use super::settings::{IO_THREADS, Setting, Setup, can_resize_io_threads, diskless_loads, threaded_reads};
use super::slot_move;
use crate::support::{Client, host, wait_until};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Kill,
    KillDuringRewrite,
    KillAfterRewrite,
    KillDuringSave,
    KillReplica,
    KillAndPromote,
    Failover,
    FullResync,
    OverflowBacklog,
    AttachReplica,
    PauseClients,
    DropClients,
    Maxmemory,
    RaiseIoThreads,
    MoveSlot,
    MoveSlotAtomically,
}

use Fault::*;

impl Fault {
    /// Those that these servers can suffer, and by which they must lose no confirmed write.
    pub fn all_possible(setup: Setup) -> Vec<Fault> {
        let (has_replica, is_cluster) = (setup.has(Setting::Replica), setup.has(Setting::Cluster));
        let has_atomic = host().is_redis_from(8, 4) || (host().is_valkey && host().version >= (9, 0));
        let table: [(bool, &[Fault]); 9] = [
            (true, &[Kill, PauseClients, DropClients, Maxmemory]),
            (setup.has(Setting::Aof), &[KillDuringRewrite, KillAfterRewrite, KillDuringSave]),
            (has_replica, &[KillReplica, OverflowBacklog]),
            (setup.waits_for_replica, &[KillAndPromote, Failover]),
            (has_replica && !is_cluster, &[FullResync]),
            (!has_replica && !is_cluster, &[AttachReplica]),
            (can_resize_io_threads(), &[RaiseIoThreads]),
            (is_cluster, &[MoveSlot]),
            (is_cluster && has_atomic, &[MoveSlotAtomically]),
        ];
        table.into_iter().filter(|row| row.0).flat_map(|row| row.1).copied().collect()
    }

    /// Returns once the servers have recovered.
    pub fn inject(self, rig: &mut Rig, route: &Route, rng: &mut StdRng) {
        let mut client = rig.home.primary.client();
        let moment = Duration::from_millis(rng.random_range(0..80));
        client.ok(["CONFIG", "SET", "aof-use-rdb-preamble", if rng.random() { "yes" } else { "no" }]);
        match self {
            Kill => rig.crash(|_| ()),
            KillDuringRewrite => crash_during(rig, "BGREWRITEAOF", moment),
            KillDuringSave => crash_during(rig, "BGSAVE", moment),
            KillAfterRewrite => {
                client.rewrite_aof();
                rig.crash(|_| ());
            }
            KillReplica => rig.restart_replica(),
            KillAndPromote => {
                rig.home.primary.kill();
                let is_cluster = rig.setup.has(Setting::Cluster);
                let order = if is_cluster { "CLUSTER FAILOVER TAKEOVER" } else { "REPLICAOF NO ONE" };
                rig.home.replica().client().ok(order);
                change_roles(rig, route);
                rig.restart_replica();
            }
            Failover => {
                if rig.setup.has(Setting::Cluster) {
                    rig.hold_election();
                } else {
                    client.ok("FAILOVER");
                }
                change_roles(rig, route);
            }
            FullResync => expect_full_copy(rig, Rig::resync),
            OverflowBacklog => expect_full_copy(rig, overflow_backlog),
            AttachReplica => attach_replica(rig, moment),
            PauseClients => {
                // Some pauses outlast a lease.
                let mode = if rng.random() { "WRITE" } else { "ALL" };
                client.ok(format!("CLIENT PAUSE {} {mode}", 4 * moment.as_millis()));
                sleep(4 * moment);
            }
            DropClients => _ = client.ok("CLIENT KILL TYPE normal"),
            Maxmemory => {
                client.all_ok(["CONFIG RESETSTAT", "CONFIG SET maxmemory 1"]);
                wait_until("a write is refused", || {
                    client.info("errorstats").0.contains_key("errorstat_OOM")
                });
                sleep(3 * moment);
                client.ok(["CONFIG", "SET", "maxmemory", rig.setup.maxmemory()]);
            }
            RaiseIoThreads => raise_io_threads(&mut client),
            MoveSlot => slot_move::key_by_key(rig, route, moment),
            MoveSlotAtomically => slot_move::atomically(rig, route),
        }
        rig.settle();
    }
}

fn crash_during(rig: &mut Rig, command: &str, moment: Duration) {
    let mut client = rig.home.primary.client();
    slow_down_forks(&mut client, Duration::from_millis(300));
    client.ok(command);
    sleep(moment);
    rig.crash(|_| ());
}

fn change_roles(rig: &mut Rig, route: &Route) {
    let replica = rig.home.replica.as_mut().expect("the setup has replicas");
    wait_for_role(replica, "master");
    swap(&mut rig.home.primary, replica);
    rig.direct(route);
}

fn expect_full_copy(rig: &Rig, cause: fn(&Rig)) {
    let copies = || rig.home.primary.client().info("stats").number("sync_full");
    let (earlier_copies, earlier_loads) = (copies(), diskless_loads(rig.home.replica()));
    cause(rig);
    wait_until("the replica asks for everything", || copies() > earlier_copies);
    rig.settle();
    let was_diskless = diskless_loads(rig.home.replica()) > earlier_loads;
    assert_eq!(was_diskless, rig.setup.has(Setting::DisklessLoad), "whether the load was diskless");
}

/// The replica keeps its primary's history, so during a diskless load it goes on serving the old streams.
fn overflow_backlog(rig: &Rig) {
    let (mut client, replica) = (rig.home.primary.client(), rig.home.replica());
    replica.signal(libc::SIGSTOP);
    client.ok("CLIENT KILL TYPE replica");
    let reached = client.info("replication").number("master_repl_offset");
    let padding = "x".repeat(200_000);
    wait_until("the backlog has moved on", || {
        client.all_ok([&["SET", "{soak}padding", &padding][..], &["DEL", "{soak}padding"]]);
        client.info("replication").number("repl_backlog_first_byte_offset") > reached + 1
    });
    replica.signal(libc::SIGCONT);
}

/// The module takes a shortcut while nothing listens to its writes, and must leave it at once.
fn attach_replica(rig: &Rig, moment: Duration) {
    let replica = rig.home.primary.replica(&rig.setup.flags());
    sleep(3 * moment);
    let found = [differences(&rig.home.primary, &replica), refusals(&replica)].concat();
    assert!(found.is_empty(), "a new replica diverged: {found:#?}");
}

fn raise_io_threads(client: &mut Client) {
    let usual = client.ok("CONFIG GET io-threads")[1].text();
    let earlier = threaded_reads(client);
    client.ok(format!("CONFIG SET io-threads {}", IO_THREADS + 1));
    wait_until("the threads take work", || threaded_reads(client) > earlier + 500);
    client.ok(format!("CONFIG SET io-threads {usual}"));
}
