//! A server under measurement, and one side's turn on it.

use std::collections::HashMap;
use std::rc::Rc;
use std::thread::sleep;
use std::time::Duration;

use crate::case::{Goal, Reading};
use crate::data::{Data, Entry, words};
use crate::meter::Cost;
use crate::pipe::{Batch, Expect, Id, Pipe, spell};
use crate::support::{Client, Reply, Server, wait_until};

/// By then the module has started to compress a stream that gets no more entries.
pub const GOING_COLD: Duration = Duration::from_secs(2);

/// Cases share a server only if their set-ups are equal.
#[derive(Clone, Default, PartialEq)]
pub struct Setup {
    pub name: String,
    pub aof: bool,
    pub replica: bool,
}

/// The database that holds a stream, and the stream's IDs.
type Kept = (usize, Rc<[Id]>);

pub struct Stage {
    pub setup: Setup,
    pub admin: Client,
    pub replica: Option<Server>,
    pub server: Server,
    /// By name and by whether the stream is the module's.
    kept: HashMap<(&'static str, bool), Kept>,
    /// How often each side has called [`Run::next_position`].
    positions: [u64; 2],
}

impl Stage {
    pub fn start(setup: Setup) -> Stage {
        // A rewrite would fork during whichever side's turn it happened to fall in.
        let aof = if setup.aof { "--appendonly yes --auto-aof-rewrite-percentage 0" } else { "" };
        let server = Server::with(&format!("--enable-protected-configs yes {aof}"));
        let replica = setup.replica.then(|| server.replica(""));
        Stage { setup, admin: server.client(), replica, server, kept: HashMap::new(), positions: [0; 2] }
    }

    /// Empties the working database at once, so that no freeing is left for the next turn.
    pub fn clear(&mut self) {
        self.admin.ok("FLUSHDB SYNC");
        if let Some(replica) = &self.replica {
            replica.catch_up(&self.server);
        }
    }

    pub fn used_memory(&mut self) -> f64 {
        self.admin.info("memory").number("used_memory") as f64
    }

    pub fn wait_for_blocked(&mut self, clients: usize) {
        let blocked = |admin: &mut Client| admin.info("clients").number("blocked_clients");
        wait_until(&format!("{clients} clients are blocked"), || blocked(&mut self.admin) == clients as i64);
    }

    pub fn restart(&mut self) {
        self.server.restart();
        self.admin = self.server.client();
    }
}

/// Commands are written with their native names, and their stream is usually `s`.
pub struct Run<'a> {
    pub stage: &'a mut Stage,
    /// False on the baseline's turn.
    pub ours: bool,
    /// Whether this side sends the `XS.*` names.
    pub renames: bool,
    pub cost: Cost,
    /// If set, each timed batch is played in this many steps, without pipelining between them.
    pub round_trips: Option<Vec<Duration>>,
    pub readings: Vec<Reading>,
    /// Words that go before every command of a batch.
    pub lead: Vec<String>,
    pipe: Pipe,
    database: usize,
}

impl<'a> Run<'a> {
    pub fn new(stage: &'a mut Stage, ours: bool, renames: bool) -> Run<'a> {
        let pipe = Pipe::connect(stage.server.port());
        let (cost, round_trips, readings, lead) = Default::default();
        Run { stage, ours, renames, cost, round_trips, readings, lead, pipe, database: 0 }
    }

    pub fn record(&mut self, label: &'static str, value: f64, unit: &'static str, goal: Goal) {
        self.readings.push(Reading { label, value, unit, goal });
    }

    pub fn batch(&self) -> Batch {
        Batch::new(self.renames, self.lead.clone())
    }

    pub fn batch_of(&self, commands: impl IntoIterator<Item = impl AsRef<str>>, expect: Expect) -> Batch {
        let mut batch = self.batch();
        commands.into_iter().for_each(|command| batch.push(command.as_ref(), expect));
        batch
    }

    /// Appends, each a command up to its ID and the entry that follows.
    pub fn batch_with_entries(
        &self,
        adds: impl Iterator<Item = (impl AsRef<str>, impl AsRef<Entry>)>,
    ) -> Batch {
        let mut batch = self.batch();
        adds.for_each(|(add, entry)| batch.push_with(add.as_ref(), &words(entry.as_ref()), Expect::Ids(1)));
        batch
    }

    /// Plays a batch, on the clock or off it, and returns the IDs in its replies.
    pub fn play(&mut self, batch: &Batch, timed: bool) -> Vec<Id> {
        match &mut self.round_trips {
            _ if !timed => self.pipe.play(batch),
            Some(round_trips) => self.pipe.play_in_steps(batch, round_trips),
            None => self.cost.add(self.stage.server.pid(), || self.pipe.play(batch)),
        }
    }

    /// Starts a hash of the strings in the replies to batches, and returns the one so far.
    pub fn start_digest(&mut self) -> u64 {
        self.pipe.digest.replace(0).unwrap_or(0)
    }

    /// Pipelines commands on the clock.
    pub fn time(&mut self, commands: impl IntoIterator<Item = impl AsRef<str>>, expect: Expect) -> Vec<Id> {
        self.play(&self.batch_of(commands, expect), true)
    }

    /// Pipelines commands off the clock.
    pub fn prepare(
        &mut self,
        commands: impl IntoIterator<Item = impl AsRef<str>>,
        expect: Expect,
    ) -> Vec<Id> {
        self.play(&self.batch_of(commands, expect), false)
    }

    pub fn ok(&mut self, command: &str) {
        self.prepare([command], Expect::Success);
    }

    /// Puts all of `work` on the clock, which must not time anything itself.
    pub fn time_all<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let mut cost = self.cost;
        let result = cost.add(self.stage.server.pid(), || work(self));
        self.cost = cost;
        result
    }

    /// A command as this side sends it.
    pub fn spell(&self, command: &str) -> String {
        spell(command, self.renames)
    }

    /// The whole reply to a command on the working database.
    pub fn ask(&mut self, command: &str) -> Reply {
        let command = self.spell(command);
        self.stage.admin.ok(command)
    }

    pub fn add(&mut self, key: &str, entries: impl IntoIterator<Item = impl AsRef<Entry>>) -> Vec<Id> {
        let command = format!("XADD {key} *");
        self.play(&self.batch_with_entries(entries.into_iter().map(|entry| (&command, entry))), false)
    }

    pub fn fill(&mut self, data: Data, count: usize) -> Vec<Id> {
        self.add("s", data.entries().take(count))
    }

    /// Creates group `g` and delivers the first `count` entries, a multiple of 1,000, to its consumer `c`.
    pub fn deliver(&mut self, policy: &str, count: usize) {
        self.ok(&format!("XGROUP CREATE s g 0 {policy}"));
        self.prepare(vec!["XREADGROUP GROUP g c COUNT 1000 STREAMS s >"; count / 1000], Expect::Ids(1000));
    }

    /// Switches to a database where `s` is built once, left to go cold, and kept for later turns.
    pub fn kept(&mut self, name: &'static str, build: impl FnOnce(&mut Self) -> Vec<Id>) -> Rc<[Id]> {
        let found = self.stage.kept.get(&(name, self.renames)).cloned();
        let database = found.as_ref().map_or(self.stage.kept.len() + 1, |(database, _)| *database);
        self.select(database);
        if let Some((_, ids)) = found {
            return ids;
        }
        let ids: Rc<[Id]> = build(self).into();
        self.wait_until_cold();
        self.stage.kept.insert((name, self.renames), (database, ids.clone()));
        ids
    }

    pub fn select(&mut self, database: usize) {
        self.ok(&format!("SELECT {database}"));
        self.database = database;
    }

    /// Another connection to the selected database.
    pub fn client(&self) -> Client {
        let mut client = self.stage.server.client();
        client.ok(format!("SELECT {}", self.database));
        client
    }

    /// On the module's side, waits until it has compressed all that it is going to.
    pub fn wait_until_cold(&mut self) {
        if self.renames {
            sleep(GOING_COLD);
            let backlog = |admin: &mut Client| admin.info("xs").number("xs_compressor_backlog_bytes");
            wait_until("the compressor is idle", || backlog(&mut self.stage.admin) == 0);
        }
    }

    /// How many times this side has asked before. Cases use it to avoid what they have just read.
    pub fn next_position(&mut self) -> u64 {
        let position = &mut self.stage.positions[usize::from(self.ours)];
        *position += 1;
        *position - 1
    }

    /// `used_memory` before a measurement of growth.
    pub fn starting_memory(&mut self) -> f64 {
        // The server would allocate a 24 KB histogram on each command's first use, which is not the stream's.
        self.ok("CONFIG SET latency-tracking no");
        self.stage.used_memory()
    }

    /// `used_memory` once it has settled: three seconds from now for the module. Native streams do
    /// nothing in the background, so they wait only for the server to drop our connection's buffers.
    pub fn settled_memory(&mut self) -> f64 {
        self.pipe = Pipe::connect(self.stage.server.port());
        sleep(Duration::from_millis(if self.renames { 3000 } else { 300 }));
        self.stage.used_memory()
    }
}
