//! The server settings that change how a module is called.

use std::sync::LazyLock;

use super::users;
use super::workload::KEPT;
use crate::support::{Client, Server, host};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Setting {
    IoThreads,
    Cluster,
    Aof,
    Replica,
    DisklessLoad,
    DropIn,
    Acl,
    Defrag,
    Eviction,
    LazyFree,
}

pub struct Row {
    pub setting: Setting,
    /// It means nothing without this one.
    pub needs: Option<Setting>,
    flags: fn() -> String,
    /// Whether the server that it bears on shows it at work, and not merely switched on.
    pub is_at_work: fn(&Server) -> bool,
}

pub const TABLE: [Row; 10] = [
    Row {
        setting: Setting::IoThreads,
        needs: None,
        flags: || format!("--io-threads {IO_THREADS} --io-threads-do-reads yes"),
        is_at_work: |server| threaded_reads(&mut server.client()) > 100,
    },
    Row {
        setting: Setting::Cluster,
        needs: None,
        flags: cluster_flags,
        is_at_work: |server| shows(server, "cluster_enabled"),
    },
    Row {
        setting: Setting::Aof,
        needs: None,
        flags: || "--appendonly yes --appendfsync always".into(),
        is_at_work: |server| shows(server, "aof_current_size"),
    },
    Row {
        setting: Setting::Replica,
        needs: None,
        flags: String::new,
        is_at_work: |server| shows(server, "connected_slaves"),
    },
    Row {
        setting: Setting::DisklessLoad,
        needs: Some(Setting::Replica),
        // The replica then serves its readers many times in the course of a load.
        flags: || "--repl-diskless-load swapdb --loading-process-events-interval-bytes 1024".into(),
        is_at_work: |replica| diskless_loads(replica) > 0,
    },
    Row {
        setting: Setting::DropIn,
        needs: None,
        flags: || "--xs.drop-in yes".into(),
        is_at_work: |server| server.client().call(["TYPE", KEPT]).matches("+stream"),
    },
    Row { setting: Setting::Acl, needs: None, flags: users::flags, is_at_work: users::are_confined },
    Row {
        setting: Setting::Defrag,
        needs: None,
        flags: || if *HAS_DEFRAG { DEFRAG_FLAGS.into() } else { String::new() },
        is_at_work: |server| !*HAS_DEFRAG || shows(server, "active_defrag_hits"),
    },
    Row {
        setting: Setting::Eviction,
        needs: None,
        // Only the filler keys have a TTL.
        flags: || format!("--maxmemory {EVICTION_LIMIT} --maxmemory-policy volatile-lru"),
        is_at_work: |server| shows(server, "evicted_keys"),
    },
    Row {
        setting: Setting::LazyFree,
        needs: None,
        flags: || lazy_free_flags("yes"),
        is_at_work: |server| shows(server, "lazyfreed_objects"),
    },
];

pub const IO_THREADS: usize = 2;
const EVICTION_LIMIT: &str = "24mb";
/// Small nodes let a `~` trim bite on a short stream.
const COMMON_FLAGS: &str =
    "--hz 100 --maxmemory-policy noeviction --repl-backlog-size 1mb --stream-node-max-entries 5";
const DEFRAG_FLAGS: &str = "--activedefrag yes --active-defrag-ignore-bytes 1 --active-defrag-threshold-lower 0 \
    --active-defrag-cycle-min 5 --active-defrag-cycle-max 5 --active-defrag-max-scan-fields 10";

/// Only servers built with their own jemalloc have it.
static HAS_DEFRAG: LazyLock<bool> =
    LazyLock::new(|| !Server::without_module("").client().call("CONFIG SET activedefrag yes").is_error());

/// The settings that are on, and what it takes for a write to count.
#[derive(Clone, Copy, Debug)]
pub struct Setup {
    pub settings: &'static [Setting],
    /// A reply and then `WAIT` confirm a write, so a replica may be promoted. Otherwise the reply alone does.
    pub waits_for_replica: bool,
}

impl Setup {
    pub fn has(self, setting: Setting) -> bool {
        self.settings.contains(&setting)
    }

    pub fn rows(self) -> impl Iterator<Item = &'static Row> {
        TABLE.iter().filter(move |row| self.has(row.setting))
    }

    pub fn flags(self) -> String {
        // Valkey frees lazily by default, and leaves its I/O threads idle under a load as light as ours.
        let mut flags = vec![COMMON_FLAGS.into(), lazy_free_flags("no")];
        if can_resize_io_threads() {
            flags.push("--io-threads-always-active yes".into());
        } else if host().is_valkey {
            flags.push("--events-per-io-thread 0".into());
        }
        flags.extend(self.rows().map(|row| (row.flags)()));
        flags.join(" ")
    }

    pub fn maxmemory(self) -> &'static str {
        if self.has(Setting::Eviction) { EVICTION_LIMIT } else { "0" }
    }

    /// What turns `ADD` into the command for a stream of the module's.
    pub fn prefix(self) -> &'static str {
        if self.has(Setting::DropIn) { "X" } else { "XS." }
    }
}

fn cluster_flags() -> String {
    let quick_gossip = if host().has_7_2_api() { "--cluster-ping-interval 100" } else { "" };
    // A node that gives away a slot must stay a primary.
    format!("--cluster-allow-replica-migration no {quick_gossip}")
}

fn lazy_free_flags(value: &str) -> String {
    let occasions = ["eviction", "expire", "server-del", "user-del", "user-flush"];
    let flags = occasions.map(|occasion| format!("--lazyfree-lazy-{occasion} {value}"));
    format!("{} --replica-lazy-flush {value}", flags.join(" "))
}

pub fn can_resize_io_threads() -> bool {
    host().is_valkey && host().version >= (9, 1)
}

fn shows(server: &Server, field: &str) -> bool {
    server.client().info("default").number(field) > 0
}

pub fn threaded_reads(client: &mut Client) -> i64 {
    client.info("stats").number("io_threaded_reads_processed")
}

/// `INFO` has no count of them.
pub fn diskless_loads(replica: &Server) -> usize {
    replica.log().matches("Swapping active DB with loaded DB").count()
}
