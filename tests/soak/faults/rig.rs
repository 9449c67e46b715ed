//! The servers of one setup.

use std::sync::atomic::Ordering::SeqCst;
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::agreement::{differences, refusals};
use super::link::Route;
use super::settings::{Setting, Setup};
use super::workload::KEPT;
use crate::support::{Client, Cluster, Server, host, wait_until};

/// Redis refuses a second vote for twice the node timeout, even in a failover that was ordered.
const REDIS_VOTE_INTERVAL: Duration = Duration::from_secs(31);

pub struct Shard {
    pub primary: Server,
    pub replica: Option<Server>,
}

impl Shard {
    pub fn replica(&self) -> &Server {
        self.replica.as_ref().expect("the setup has replicas")
    }
}

pub struct Rig {
    pub setup: Setup,
    /// It holds the streams.
    pub home: Shard,
    /// The rest of a cluster.
    pub away: Option<Shard>,
    last_election: Option<Instant>,
}

impl Rig {
    pub fn start(setup: Setup) -> Rig {
        let (flags, has_replica) = (setup.flags(), setup.has(Setting::Replica));
        if !setup.has(Setting::Cluster) {
            let primary = Server::with(&flags);
            let replica = has_replica.then(|| primary.replica(&flags));
            return Rig { setup, home: Shard { primary, replica }, away: None, last_election: None };
        }
        let cluster = Cluster::start(2, &flags);
        let owner = cluster.owner(KEPT);
        let replicas = [0, 1].map(|index| has_replica.then(|| cluster.add_replica(index)));
        let mut shards: Vec<_> = cluster
            .nodes
            .into_iter()
            .zip(replicas)
            .map(|(primary, replica)| Shard { primary, replica })
            .collect();
        Rig { setup, home: shards.remove(owner), away: shards.pop(), last_election: None }
    }

    pub fn away(&self) -> &Shard {
        self.away.as_ref().expect("the setup is a cluster")
    }

    fn shards(&self) -> impl Iterator<Item = &Shard> {
        [&self.home].into_iter().chain(&self.away)
    }

    fn servers(&self) -> impl Iterator<Item = &Server> {
        self.shards().flat_map(|shard| [&shard.primary].into_iter().chain(&shard.replica))
    }

    /// Sends the clients to the servers that hold the streams now.
    pub fn direct(&self, route: &Route) {
        route.primary_port.store(self.home.primary.port(), SeqCst);
        route.replica_port.store(self.home.replica.as_ref().unwrap_or(&self.home.primary).port(), SeqCst);
    }

    /// Kills the primary, and starts it again once `meanwhile` has run.
    pub fn crash(&mut self, meanwhile: impl FnOnce(&Server)) {
        if !self.setup.has(Setting::Aof) {
            // Only a snapshot can then keep what was confirmed.
            self.home.primary.client().all_ok(["CLIENT PAUSE 600000 WRITE", "SAVE"]);
        }
        self.home.primary.kill();
        meanwhile(&self.home.primary);
        relaunch(&mut self.home.primary, &[]);
        if self.setup.has(Setting::Replica) && !self.setup.has(Setting::Cluster) {
            self.resync();
        }
    }

    /// Kills the replica if it still runs, and starts it again.
    pub fn restart_replica(&mut self) {
        let follow = ["--replicaof", "127.0.0.1", &self.home.primary.port().to_string()];
        let replica = self.home.replica.as_mut().expect("the setup has replicas");
        replica.kill();
        relaunch(replica, if self.setup.has(Setting::Cluster) { &[] } else { &follow });
    }

    /// Has the cluster vote the replica in.
    pub fn hold_election(&mut self) {
        if let Some(last) = self.last_election.filter(|_| !host().is_valkey) {
            sleep(REDIS_VOTE_INTERVAL.saturating_sub(last.elapsed()));
        }
        self.home.replica().client().ok("CLUSTER FAILOVER");
        wait_for_role(self.home.replica(), "master");
        self.last_election = Some(Instant::now());
    }

    /// A replica that was its own primary for a moment has to copy everything again.
    pub fn resync(&self) {
        let follow = format!("REPLICAOF 127.0.0.1 {}", self.home.primary.port());
        self.home.replica().client().all_ok(["REPLICAOF NO ONE", &follow]);
    }

    /// Each fault starts from sound servers: a node that has just copied everything has no AOF yet.
    pub fn settle(&self) {
        if self.setup.has(Setting::Cluster) {
            self.wait_for_gossip();
        }
        for Shard { primary, replica } in self.shards() {
            if let Some(replica) = replica {
                wait_for_role(replica, "slave");
                wait_for_psync(replica);
                replica.catch_up(primary);
            }
        }
        for mut client in self.servers().map(Server::client) {
            let jobs = ["aof_rewrite_in_progress", "aof_rewrite_scheduled", "rdb_bgsave_in_progress"];
            wait_until("no fork is at work", || {
                let info = client.info("persistence");
                jobs.iter().all(|job| info.number(job) == 0)
            });
        }
    }

    /// A failover or a slot move needs every node to know of the last one.
    fn wait_for_gossip(&self) {
        let owner = &self.home.primary;
        let redirection = format!(":{}", owner.port());
        for server in self.servers() {
            let mut client = server.client();
            wait_until("every node knows who has the slot, and who follows whom", || {
                let answer = client.call(["EXISTS", KEPT]).to_string();
                let nodes = client.ok("CLUSTER NODES").text();
                let is_listed = |replica: &Server| {
                    let address = format!(":{}@", replica.port());
                    nodes.lines().any(|line| line.contains(&address) && line.contains("slave"))
                };
                answer.ends_with(if server.port() == owner.port() { ":1" } else { &redirection })
                    && self.shards().flat_map(|shard| &shard.replica).all(is_listed)
            });
        }
    }

    /// Each write that a server refused, and each way in which a replica is not its primary's image.
    pub fn disagreements(&self) -> Vec<String> {
        let pairs = self.shards().filter_map(|shard| Some((&shard.primary, shard.replica.as_ref()?)));
        let unequal = pairs.flat_map(|(primary, replica)| differences(primary, replica));
        unequal.chain(self.servers().flat_map(refusals)).collect()
    }

    #[track_caller]
    pub fn assert_none_crashed(&self) {
        for server in self.servers() {
            if let Some(cause) = server.crash_cause() {
                panic!("the server on port {} crashed: {cause}", server.port());
            }
        }
    }
}

/// Each then takes at least `time`, however many keys there are.
pub fn slow_down_forks(client: &mut Client, time: Duration) {
    let delay = time / client.ok("DBSIZE").int() as u32;
    client.ok(format!("CONFIG SET rdb-key-save-delay {}", delay.as_micros()));
}

pub fn wait_for_role(server: &Server, role: &str) {
    wait_until("the roles change", || server.client().info("replication").text("role") == role);
}

/// With I/O threads, Valkey 9.1 now and then refuses `PSYNC` because its last reply to the replica still counts as
/// unsent. The replica falls back to `SYNC`, under which it acknowledges nothing and no `WAIT` succeeds.
fn wait_for_psync(replica: &Server) {
    let mut client = replica.client();
    wait_until("the replica is linked by PSYNC", || {
        let is_linked = client.info("replication").text("master_link_status") == "up";
        let log = replica.log();
        let fell_back = log.rfind("Retrying with SYNC") > log.rfind("REPLICA sync started");
        if is_linked && fell_back {
            client.ok("CLIENT KILL TYPE master");
        }
        is_linked && !fell_back
    });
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
