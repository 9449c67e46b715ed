//! A case, and how its two sides take turns.

use std::time::Duration;

use crate::cases::WINDOW;
use crate::meter::{micros_at, quantile};
use crate::options::Options;
use crate::report::{Figure, Row};
use crate::run::{Run, Setup, Stage};
use crate::support::host;

const DEFAULT_ROUNDS: usize = 5;
/// With the AOF on, this share of a case's ceiling will do.
const CEILING_SHARE: f64 = 0.85;

/// What a reading should be. Less is better in all of them.
#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    /// The baseline's value over ours is at least this.
    Ratio(f64),
    AtMost(f64),
    /// Ours exceeds the baseline's by at most this.
    AddsAtMost(f64),
    Unset,
    /// No row of its own: it stands beside the reading before it.
    Beside,
}

/// The goal for any command or size that has no other.
pub const PARITY: Goal = Goal::Ratio(0.95);

/// Data sets whose mean has a row of its own.
#[derive(Clone, Copy)]
pub struct Pool {
    pub name: &'static str,
    pub target: f64,
}

pub fn by_server(valkey: f64, redis: f64) -> f64 {
    if host().is_valkey { valkey } else { redis }
}

pub struct Reading {
    pub label: &'static str,
    pub value: f64,
    pub unit: &'static str,
    pub goal: Goal,
}

/// What the module is measured against.
#[derive(Clone, Copy, PartialEq)]
pub enum Baseline {
    Native,
    /// Native commands where the server is Redis 8.8 or later, and elsewhere nothing.
    Redis8,
    /// Both sides send the native names, and ours has drop-in mode on.
    DropInOff,
    /// The module on an easier job.
    Module,
    /// A server of its own, which writes to files. Ours always has the AOF on.
    JetStream,
    Nothing,
}

/// One side's turn, given the size.
type Body = Box<dyn Fn(&mut Run, usize)>;

pub struct Case {
    pub name: String,
    pub setup: Setup,
    size: usize,
    body: Body,
    baseline: Baseline,
    rounds: usize,
    aof_target: Option<f64>,
    round_trip_size: Option<usize>,
    headline: Option<String>,
    pool: Option<Pool>,
}

impl Case {
    /// A case that records its own readings. `size`, in thousands or 0, is scaled and passed to `body`.
    pub fn new(name: impl Into<String>, size: usize, body: impl Fn(&mut Run, usize) + 'static) -> Case {
        let name: String = name.into();
        Case {
            setup: Setup { name: section_of(&name).to_owned(), ..Setup::default() },
            name,
            size,
            body: Box::new(body),
            baseline: Baseline::Native,
            rounds: DEFAULT_ROUNDS,
            aof_target: None,
            round_trip_size: None,
            headline: None,
            pool: None,
        }
    }

    /// Measures main-thread CPU time. `body` returns how many entries, or calls, it put on the clock.
    pub fn cpu(
        name: impl Into<String>,
        size: usize,
        goal: Goal,
        body: impl Fn(&mut Run, usize) -> usize + 'static,
    ) -> Case {
        Case::new(name, size, move |run, size| {
            let count = body(run, size) as f64;
            let cost = run.cost;
            run.record("", cost.main_thread as f64 / count, "ns", goal);
            run.record("process", cost.process as f64 / count, "ns", Goal::Beside);
            run.record("throughput", count * 1e9 / cost.wall as f64, "/s", Goal::Beside);
        })
    }

    pub fn against(self, baseline: Baseline) -> Case {
        Case { baseline, ..self }
    }

    pub fn rounds(self, rounds: usize) -> Case {
        Case { rounds, ..self }
    }

    /// The ratios, on Valkey and on Redis, of a module that stores nothing, with the AOF on.
    pub fn aof_ceiling(self, valkey: f64, redis: f64) -> Case {
        self.aof_target(CEILING_SHARE * by_server(valkey, redis))
    }

    /// A lower ratio that will do with the AOF on.
    pub fn aof_target(self, ratio: f64) -> Case {
        Case { aof_target: Some(ratio), ..self }
    }

    /// Repeats each turn without pipelining, for the time that one step of this many entries takes.
    pub fn round_trips(self, entries: usize) -> Case {
        Case { round_trip_size: Some(entries), ..self }
    }

    /// Puts the first reading in the chart.
    pub fn headline(self, title: impl Into<String>) -> Case {
        Case { headline: Some(title.into()), ..self }
    }

    /// Counts the first reading towards the geometric mean of this name.
    pub fn pool(self, pool: Option<Pool>) -> Case {
        Case { pool, ..self }
    }

    pub fn on_a_new_server(mut self) -> Case {
        self.setup.name.clone_from(&self.name);
        self
    }

    pub fn with_replica(mut self) -> Case {
        self.setup.replica = true;
        self
    }

    pub fn is_against_jetstream(&self) -> bool {
        self.baseline == Baseline::JetStream
    }

    pub fn section(&self) -> &str {
        section_of(&self.name)
    }

    pub fn full_name(&self, aof: bool) -> String {
        format!("{}{}", if aof { "aof:" } else { "" }, self.name)
    }

    /// Each side's median over the rounds. The side that goes first alternates.
    pub fn measure(&self, stage: &mut Stage, options: &Options) -> Vec<Row> {
        let size = ((self.size as f64 * options.scale / 1000.0).round() as usize).max(1) * 1000;
        let alone = self.baseline == Baseline::Nothing
            || (self.baseline == Baseline::Redis8 && !host().is_redis_from(8, 8));
        let mut turns: [Vec<Vec<Reading>>; 2] = Default::default();
        for round in 0..options.rounds.unwrap_or(self.rounds) {
            for ours in [round % 2 == 1, round % 2 == 0].into_iter().filter(|&ours| ours || !alone) {
                turns[usize::from(ours)].push(self.turn(stage, ours, size));
            }
        }
        self.rows(&turns, stage.setup.aof)
    }

    fn turn(&self, stage: &mut Stage, ours: bool, size: usize) -> Vec<Reading> {
        let renames = match self.baseline {
            Baseline::Module => true,
            Baseline::DropInOff => {
                stage.admin.ok(["CONFIG", "SET", "xs.drop-in", if ours { "yes" } else { "no" }]);
                false
            }
            _ => ours,
        };
        let mut run = Run::new(stage, ours, renames);
        (self.body)(&mut run, size);
        run.stage.clear();
        if let Some(entries) = self.round_trip_size {
            let (recorded, steps) = (run.readings.len(), (WINDOW / entries).min(1000));
            run.round_trips = Some(vec![Duration::ZERO; steps]);
            (self.body)(&mut run, steps * entries);
            run.stage.clear();
            run.readings.truncate(recorded);
            let times = run.round_trips.take().unwrap_or_default();
            run.record("p50", micros_at(&times, 0.5), "µs", Goal::Beside);
            run.record("p99", micros_at(&times, 0.99), "µs", Goal::Beside);
        }
        run.readings
    }

    fn rows(&self, [baseline, ours]: &[Vec<Vec<Reading>>; 2], aof: bool) -> Vec<Row> {
        let mut rows: Vec<Row> = Vec::new();
        for (index, &Reading { label, unit, goal, .. }) in ours[0].iter().enumerate() {
            let median = |turns: &[Vec<Reading>]| quantile(turns.iter().map(|turn| turn[index].value), 0.5);
            let baseline = (!baseline.is_empty()).then(|| median(baseline));
            let figure = Figure { baseline, ours: median(ours), unit };
            match rows.last_mut() {
                Some(row) if goal == Goal::Beside => row.beside.push((label, figure)),
                _ => rows.push(Row {
                    name: format!("{} {label}", self.full_name(aof)).trim_end().to_owned(),
                    figure,
                    goal: if aof { self.goal_with_aof(goal) } else { goal },
                    beside: Vec::new(),
                    against_module: self.baseline == Baseline::Module,
                    headline: self.headline.clone().filter(|_| index == 0 && (aof || unit == "B")),
                    pool: self.pool.filter(|_| index == 0 && !aof),
                }),
            }
        }
        rows
    }

    fn goal_with_aof(&self, goal: Goal) -> Goal {
        let (Goal::Ratio(target), Some(lower)) = (goal, self.aof_target) else { return goal };
        Goal::Ratio(target.min(lower))
    }
}

pub fn section_of(name: &str) -> &str {
    name.split_once('/').map_or(name, |(section, _)| section)
}
