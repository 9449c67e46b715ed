//! A private cluster of primaries.

use super::{Client, Command, Reply, Server, wait_until};

const SLOTS: usize = 16384;

pub struct Cluster {
    pub nodes: Vec<Server>,
    flags: String,
}

impl Cluster {
    /// Starts `size` primaries with the module, which share the slots evenly and in order.
    pub fn start(size: usize, flags: &str) -> Cluster {
        let flags = format!("--cluster-enabled yes {flags}");
        let nodes: Vec<_> = (0..size).map(|_| Server::with(&flags)).collect();
        for (index, node) in nodes.iter().enumerate() {
            let (first, end) = (SLOTS * index / size, SLOTS * (index + 1) / size);
            node.client().all_ok([
                format!("CLUSTER SET-CONFIG-EPOCH {}", index + 1),
                format!("CLUSTER ADDSLOTSRANGE {first} {}", end - 1),
            ]);
        }
        for node in &nodes[1..] {
            introduce(node, &nodes[0]);
        }
        for node in &nodes {
            let mut client = node.client();
            wait_until("the cluster is up", || client.ok("CLUSTER INFO").text().contains("cluster_state:ok"));
        }
        Cluster { nodes, flags }
    }

    /// Starts a replica of a node, and returns once it is in step.
    pub fn add_replica(&self, index: usize) -> Server {
        let replica = Server::with(&self.flags);
        introduce(&replica, &self.nodes[index]);
        let mut client = replica.client();
        wait_until("the newcomer knows who serves each slot", || {
            client.ok("CLUSTER INFO").text().contains(&format!("cluster_slots_assigned:{SLOTS}"))
        });
        client.ok(format!("CLUSTER REPLICATE {}", self.node_id(index)));
        replica.catch_up(&self.nodes[index]);
        replica
    }

    pub fn node_id(&self, index: usize) -> String {
        self.nodes[index].client().ok("CLUSTER MYID").text()
    }

    pub fn slot(&self, key: &str) -> i64 {
        self.nodes[0].client().ok(["CLUSTER", "KEYSLOT", key]).int()
    }

    /// The index of the node that serves `key`.
    pub fn owner(&self, key: &str) -> usize {
        let serves = |node: &Server| !node.client().call(["EXISTS", key]).is_error();
        self.nodes.iter().position(serves).expect("some node serves the key")
    }

    pub fn client(&self) -> ClusterClient {
        let connections = self.nodes.iter().map(|node| (node.port(), node.client())).collect();
        ClusterClient { connections, current: 0 }
    }
}

fn introduce(newcomer: &Server, member: &Server) {
    member.client().ok(format!("CLUSTER MEET 127.0.0.1 {} {}", newcomer.port(), newcomer.bus_port()));
}

/// A client that follows `MOVED` and `ASK`, and repeats a command after `TRYAGAIN`.
pub struct ClusterClient {
    connections: Vec<(u16, Client)>,
    current: usize,
}

impl ClusterClient {
    #[track_caller]
    pub fn call(&mut self, command: impl Command) -> Reply {
        let mut reply = Reply::Nil;
        wait_until("the redirections end", || {
            reply = self.connections[self.current].1.call(&command);
            if reply.matches("-ASK ...") {
                let asked = self.target(&reply);
                self.connections[asked].1.ok("ASKING");
                reply = self.connections[asked].1.call(&command);
            }
            if reply.matches("-MOVED ...") {
                self.current = self.target(&reply);
            }
            !["-MOVED ...", "-ASK ...", "-TRYAGAIN ..."].iter().any(|again| reply.matches(again))
        });
        reply
    }

    fn target(&self, redirection: &Reply) -> usize {
        let text = redirection.to_string();
        let named = self.connections.iter().position(|(port, _)| text.ends_with(&format!(":{port}")));
        named.unwrap_or_else(|| panic!("{text} names no node of this cluster"))
    }
}
