//! A primary and its replica, each with a compressor of its own, which restart and fail over.

use std::collections::VecDeque;

use xstreams::engine::base::work::Budget;
use xstreams::engine::codec::Packer;
use xstreams::engine::log::{Job, Trust, Urgency, cache};

use crate::dice::Dice;
use crate::sandbox::{Bytes, Reply, Sandbox, reloaded};

/// A tick may find that its deadline was too early, or only look at consumers, but not for long.
const MOST_IDLE_TICKS: u32 = 4;
const SHOWN_COMMANDS: usize = 40;

struct Node {
    sandbox: Sandbox,
    /// Planned, and yet to be installed.
    jobs: Vec<(Bytes, Job)>,
}

pub struct Deployment<'a> {
    dice: &'a Dice,
    /// The primary comes first.
    nodes: [Node; 2],
    packer: Packer,
    trail: VecDeque<String>,
}

impl<'a> Deployment<'a> {
    pub fn new(dice: &'a Dice, trim_step: u64) -> Self {
        // The replica's clock is far off, since it must have no say.
        let mut nodes =
            [1_000_000, 9_000_000].map(|now| Node { sandbox: Sandbox::new(now), jobs: Vec::new() });
        nodes.iter_mut().for_each(|node| node.sandbox.trim_step = trim_step);
        Deployment { dice, nodes, packer: Packer::new(), trail: VecDeque::new() }
    }

    pub fn primary(&self) -> &Sandbox {
        &self.nodes[0].sandbox
    }

    pub fn now(&self) -> u64 {
        self.primary().now
    }

    pub fn set_clock(&mut self, now: u64) {
        self.nodes[0].sandbox.now = now;
    }

    pub fn write(&mut self, line: &str) -> Reply {
        self.nodes[0].sandbox.step = self.any_step(line);
        let reply = self.primary().line(line);
        self.note(format!("{line:.200} => {:.200}", reply.to_string()));
        self.ship();
        reply
    }

    /// Whether a search has given way since the last call. Each of its steps has then caught up with the clock.
    pub fn has_given_way(&self) -> bool {
        !self.primary().steps.take().is_empty()
    }

    /// No result may depend on how often a search gives way, but for a read of several streams. That searches each before
    /// it serves any, and holds or buries what it meets.
    fn any_step(&self, line: &str) -> Option<Budget> {
        let small = Budget::new(self.dice.size(20), self.dice.size(5000));
        let streams = line.split_once(" STREAMS ").map_or("", |parts| parts.1);
        match streams.split_whitespace().collect::<Vec<_>>()[..] {
            [_, _, _, _] => None,
            _ => self.dice.among([None, Some(Budget::STEP), Some(small)]),
        }
    }

    /// Lets the timer do all that is due.
    pub fn settle(&mut self) {
        for key in self.primary().keys() {
            let mut idle_ticks = 0;
            while self.primary().tick(&key) {
                idle_ticks = if self.ship() { 0 } else { idle_ticks + 1 };
                assert!(idle_ticks <= MOST_IDLE_TICKS, "the timer spins");
                self.note(format!("timer on {}", key.escape_ascii()));
            }
        }
    }

    /// Says whether there was anything to replicate.
    fn ship(&self) -> bool {
        let shipments = self.primary().take_shipments();
        assert_eq!(self.primary().take_events().is_empty(), shipments.is_empty());
        shipments.iter().for_each(|shipment| self.nodes[1].sandbox.receive(shipment, self.dice.one_in(2)));
        self.nodes.iter().for_each(|node| node.sandbox.assert_sound());
        !shipments.is_empty()
    }

    /// Does something that must change nothing logical.
    pub fn disturb(&mut self) {
        let (dice, node) = (self.dice, &mut self.nodes[self.dice.among([0, 1])]);
        match dice.roll(0..=29) {
            0 => {
                node.jobs.clear();
                node.sandbox.reload(dice.among([Trust::None, Trust::Checksummed]));
                self.note("reload".into());
            }
            1 => {
                let [primary, replica] = &mut self.nodes;
                std::mem::swap(&mut primary.sandbox.now, &mut replica.sandbox.now);
                self.nodes.swap(0, 1);
                self.note("failover".into());
            }
            2 => _ = cache::age(usize::MAX),
            3..=15 => {
                for key in node.sandbox.keys() {
                    let (stream, urgency) =
                        (node.sandbox.stream(&key).expect("it is listed"), any_urgency(dice));
                    let jobs =
                        stream.edit().log_layout().jobs(urgency, !dice.one_in(5), dice.size(20) as usize);
                    node.jobs.extend(jobs.into_iter().map(|job| (key.clone(), job)));
                }
            }
            _ => {
                for (key, job) in node.jobs.extract_if(.., |_| !dice.one_in(4)) {
                    let stream = node.sandbox.stream(&key).expect("keys are never deleted");
                    stream.edit().log_layout().install(job.run(&mut self.packer));
                }
            }
        }
    }

    /// The replica, and a saved and reloaded copy, hold what the primary does.
    pub fn assert_copies_agree(&self) {
        let digests = self.primary().digests();
        assert_eq!(digests, self.nodes[1].sandbox.digests(), "the replica differs");
        for (key, digest) in digests {
            let stream = self.nodes[self.dice.among([0, 1])].sandbox.stream(&key).expect("it is listed");
            let copy = reloaded(&stream.get(), self.dice.among([Trust::None, Trust::Checksummed]));
            assert_eq!(digest, copy.digest(), "a reloaded copy differs");
        }
    }

    fn note(&mut self, line: String) {
        self.trail.push_back(format!("{} {line}", self.now()));
        self.trail.drain(..self.trail.len().saturating_sub(SHOWN_COMMANDS));
    }
}

pub fn empty_cache(spare_bytes: usize) {
    (0..3).for_each(|_| while !cache::age(spare_bytes) {});
}

pub fn any_urgency(dice: &Dice) -> Urgency {
    dice.among([Urgency::Visit, Urgency::Visit, Urgency::Resume, Urgency::Hurry])
}

impl Drop for Deployment<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.trail.iter().for_each(|line| eprintln!("{line}"));
        }
    }
}
