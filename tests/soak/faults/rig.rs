//! Two servers, and everything that is done to them.

use std::sync::atomic::Ordering::SeqCst;
use std::thread::sleep;
use std::time::Duration;

use rand::Rng;
use rand::rngs::StdRng;

use super::link::Route;
use super::workload::{CAPPED, GRAVEYARD, KEPT};
use crate::support::{Client, Cluster, Server, host, wait_until};

const FLAGS: &str = "--appendonly yes --appendfsync always --hz 100 --maxmemory-policy noeviction";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topology {
    /// A reply confirms a write. The replica is never promoted.
    Durable,
    /// A reply and then `WAIT` confirm a write.
    Replicated,
    /// Two primaries, either of which may have the slot.
    Cluster,
}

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
    PauseClients,
    DropClients,
    Maxmemory,
    MoveSlot,
    MoveSlotAtomically,
}

impl Topology {
    /// The faults to take turns with.
    pub fn faults(self) -> Vec<Fault> {
        use Fault::*;
        match self {
            Topology::Durable => vec![
                Kill,
                KillDuringRewrite,
                KillAfterRewrite,
                KillDuringSave,
                KillReplica,
                PauseClients,
                DropClients,
                Maxmemory,
            ],
            Topology::Replicated => {
                vec![KillAndPromote, KillAndPromote, Failover, FullResync, KillDuringRewrite, PauseClients]
            }
            Topology::Cluster => {
                let has_atomic = host().is_redis_from(8, 4) || (host().is_valkey && host().version >= (9, 0));
                let other_move = if has_atomic { MoveSlotAtomically } else { MoveSlot };
                vec![MoveSlot, MoveSlot, other_move, other_move, Kill, Maxmemory]
            }
        }
    }
}

pub struct Rig {
    topology: Topology,
    /// It holds the streams.
    pub primary: Server,
    /// The replica, or the cluster's other node.
    pub other: Server,
}

impl Rig {
    pub fn start(topology: Topology) -> Rig {
        if topology != Topology::Cluster {
            let primary = Server::with(FLAGS);
            return Rig { topology, other: primary.replica(FLAGS), primary };
        }
        // A node that gives away a slot must stay a primary.
        let mut cluster = Cluster::start(2, &format!("{FLAGS} --cluster-allow-replica-migration no"));
        let primary = cluster.nodes.remove(cluster.owner(KEPT));
        Rig { topology, primary, other: cluster.nodes.remove(0) }
    }

    pub fn route(&self) -> Route {
        Route { port: self.primary.port().into(), waits_for_replica: self.topology == Topology::Replicated }
    }

    /// Returns once the servers have recovered.
    pub fn inject(&mut self, fault: Fault, route: &Route, rng: &mut StdRng) {
        let mut client = self.primary.client();
        let moment = Duration::from_millis(rng.random_range(0..80));
        client.ok(["CONFIG", "SET", "aof-use-rdb-preamble", if rng.random() { "yes" } else { "no" }]);
        match fault {
            Fault::Kill => self.crash(|_| ()),
            Fault::KillDuringRewrite => self.crash_during("BGREWRITEAOF", moment),
            Fault::KillDuringSave => self.crash_during("BGSAVE", moment),
            Fault::KillAfterRewrite => {
                client.rewrite_aof();
                self.crash(|_| ());
            }
            Fault::KillReplica => {
                self.other.kill();
                self.restart_replica();
            }
            Fault::KillAndPromote => {
                self.primary.kill();
                self.other.client().ok("REPLICAOF NO ONE");
                self.swap(route);
                self.restart_replica();
            }
            Fault::Failover => {
                client.ok("FAILOVER");
                wait_until("the roles change", || {
                    self.other.client().info("replication").text("role") == "master"
                });
                self.swap(route);
            }
            Fault::FullResync => {
                self.other.client().ok([
                    "CONFIG",
                    "SET",
                    "repl-diskless-load",
                    if rng.random() { "swapdb" } else { "disabled" },
                ]);
                self.resync();
            }
            Fault::PauseClients => {
                // Some pauses outlast a lease.
                client.ok(format!(
                    "CLIENT PAUSE {} {}",
                    4 * moment.as_millis(),
                    if rng.random() { "WRITE" } else { "ALL" }
                ));
                sleep(4 * moment);
            }
            Fault::DropClients => _ = client.ok("CLIENT KILL TYPE normal"),
            Fault::Maxmemory => {
                client.all_ok(["CONFIG RESETSTAT", "CONFIG SET maxmemory 1"]);
                wait_until("a write is refused", || {
                    client.info("errorstats").0.contains_key("errorstat_OOM")
                });
                sleep(3 * moment);
                client.ok("CONFIG SET maxmemory 0");
            }
            Fault::MoveSlot | Fault::MoveSlotAtomically => self.move_slot(fault, route, moment),
        }
        self.settle();
    }

    /// Kills the primary, and starts it again once `meanwhile` has run.
    pub fn crash(&mut self, meanwhile: impl FnOnce(&Server)) {
        self.primary.kill();
        meanwhile(&self.primary);
        relaunch(&mut self.primary, &[]);
        if self.topology != Topology::Cluster {
            self.resync();
        }
    }

    fn crash_during(&mut self, command: &str, moment: Duration) {
        let mut client = self.primary.client();
        // The fork then takes at least 100 ms for each key.
        client.all_ok(["CONFIG SET rdb-key-save-delay 100000", command]);
        sleep(moment);
        self.crash(|_| ());
    }

    fn restart_replica(&mut self) {
        relaunch(&mut self.other, &["--replicaof", "127.0.0.1", &self.primary.port().to_string()]);
    }

    /// A replica that was its own primary for a moment has to copy everything again.
    fn resync(&self) {
        let follow = format!("REPLICAOF 127.0.0.1 {}", self.primary.port());
        self.other.client().all_ok(["REPLICAOF NO ONE", &follow]);
    }

    fn swap(&mut self, route: &Route) {
        std::mem::swap(&mut self.primary, &mut self.other);
        route.port.store(self.primary.port(), SeqCst);
    }

    fn move_slot(&mut self, fault: Fault, route: &Route, moment: Duration) {
        let (mut source, mut target) = (self.primary.client(), self.other.client());
        let slot = source.ok(["CLUSTER", "KEYSLOT", KEPT]).int();
        let (from, to) = (source.ok("CLUSTER MYID").text(), target.ok("CLUSTER MYID").text());
        if fault == Fault::MoveSlot {
            target.ok(format!("CLUSTER SETSLOT {slot} IMPORTING {from}"));
            source.ok(format!("CLUSTER SETSLOT {slot} MIGRATING {to}"));
            for key in [KEPT, CAPPED, GRAVEYARD] {
                source.check(format!("MIGRATE 127.0.0.1 {} {key} 0 60000", self.other.port()), "+OK");
                sleep(moment);
            }
            for node in [&mut target, &mut source] {
                node.ok(format!("CLUSTER SETSLOT {slot} NODE {to}"));
            }
        } else if host().is_valkey {
            source.ok(format!("CLUSTER MIGRATESLOTS SLOTSRANGE {slot} {slot} NODE {to}"));
        } else {
            target.ok(format!("CLUSTER MIGRATION IMPORT {slot} {slot}"));
        }
        source.wait_for(["EXISTS", KEPT], "-MOVED ...");
        source.wait_for("DBSIZE", ":0");
        self.swap(route);
    }

    /// Each fault starts from two sound servers: a node that has just copied everything has no AOF yet.
    pub fn settle(&self) {
        if self.topology == Topology::Cluster {
            self.primary.client().wait_for(["EXISTS", KEPT], ":1");
        } else {
            self.other.catch_up(&self.primary);
        }
        for mut client in [self.primary.client(), self.other.client()] {
            let jobs = ["aof_rewrite_in_progress", "aof_rewrite_scheduled", "rdb_bgsave_in_progress"];
            wait_until("no fork is at work", || {
                let info = client.info("persistence");
                jobs.iter().all(|job| info.number(job) == 0)
            });
        }
    }

    /// Whether neither server has refused a record, and a replica holds exactly what its primary does.
    pub fn is_in_agreement(&self) -> bool {
        let (mut primary, mut other) = (self.primary.client(), self.other.client());
        let refused = |client: &mut Client| client.info("xs").number("xs_apply_failures");
        let mut agrees = refused(&mut primary) + refused(&mut other) == 0;
        if self.topology != Topology::Cluster {
            primary.ok("CLIENT PAUSE 600000 WRITE");
            self.other.catch_up(&self.primary);
            agrees &= primary.digest() == other.digest();
            primary.ok("CLIENT UNPAUSE");
        }
        agrees
    }
}

fn relaunch(server: &mut Server, flags: &[&str]) {
    let own_flags = server.flags.clone();
    server.flags.extend(flags.iter().map(|&flag| flag.into()));
    // A fork that was only just made still holds the dead server's port and cluster file.
    wait_until("the server starts again", || {
        let is_held =
            |log: &String| log.contains("Address already in use") || log.contains("is already used");
        server.try_launch().inspect_err(|log| assert!(is_held(log), "the server did not start")).is_ok()
    });
    server.flags = own_flags;
}
