//! Random commands, sent both to a deployment and to the naive model. Every reply must agree.

mod groups;
mod queries;
mod streams;
mod workers;

use std::collections::BTreeMap;
use std::fmt::Display;

use xstreams::engine::entry::id::Id;
use xstreams::engine::group::Policy;

use crate::deployment::Deployment;
use crate::dice::{Dice, for_seeds};
use crate::naive::{Outcome, Stream, ok};
use crate::sandbox::Reply;

const KEYS: [&str; 2] = ["a", "b"];

/// How large things get.
#[derive(Clone, Copy)]
struct Scale {
    steps: u64,
    /// Appends before the first step.
    backlog: u64,
    batch: u64,
    consumers: u64,
    /// `ORDERBY` values.
    values: u64,
    /// Steps between two full comparisons, on average.
    audit_odds: u64,
}

struct Simulation<'a> {
    dice: &'a Dice,
    scale: Scale,
    deployment: Deployment<'a>,
    models: BTreeMap<&'static str, Stream>,
    /// What this step acts on. The group may not exist.
    key: &'static str,
    group: &'static str,
    is_settled: bool,
}

type Action<'a> = fn(&mut Simulation<'a>);

#[test]
fn small_streams_match_the_model() {
    let scale = Scale { steps: 600, backlog: 0, batch: 5, consumers: 3, values: 4, audit_odds: 10 };
    for_seeds(100, |dice| Simulation::new(dice, scale).run());
}

#[test]
fn streams_of_many_blocks_and_pages_match_the_model() {
    let scale = Scale { steps: 400, backlog: 150, batch: 1200, consumers: 300, values: 900, audit_odds: 60 };
    for_seeds(3, |dice| Simulation::new(dice, scale).run());
}

impl<'a> Simulation<'a> {
    /// Each with its usual weight, and whether it needs the group.
    const ACTIONS: [(Action<'a>, u64, bool); 25] = [
        (Self::pass_time, 30, false),
        (Self::append, 40, false),
        (Self::trim, 2, false),
        (Self::delete, 4, false),
        (Self::configure, 4, false),
        (Self::set_last_id, 1, false),
        (Self::schedule, 4, false),
        (Self::cancel, 1, false),
        (Self::range, 3, false),
        (Self::scan, 2, false),
        (Self::read, 2, false),
        (Self::read_group, 50, true),
        (Self::crowd_reads, 2, true),
        (Self::ack, 25, true),
        (Self::ack_and_delete, 3, true),
        (Self::nack, 10, true),
        (Self::extend, 4, true),
        (Self::claim, 6, true),
        (Self::autoclaim, 3, true),
        (Self::set_policy, 4, true),
        (Self::set_cursor, 2, true),
        (Self::destroy_group, 1, true),
        (Self::remove_consumer, 2, true),
        (Self::handle_dead, 5, true),
        (Self::list_pending, 3, true),
    ];

    fn new(dice: &'a Dice, scale: Scale) -> Self {
        let mut deployment = Deployment::new(dice, scale.batch.min(100));
        for key in KEYS {
            let (duration, size) = (Stream::IDMP_DURATION_S, Stream::IDMP_MAXSIZE);
            deployment
                .write(&format!("XS.CFGSET {key} MKSTREAM IDMP-DURATION {duration} IDMP-MAXSIZE {size}"))
                .is("+OK");
        }
        let models = KEYS.map(|key| (key, Stream::new())).into();
        let mut simulation =
            Simulation { dice, scale, deployment, models, key: "a", group: "g", is_settled: true };
        simulation.pass_time();
        simulation
    }

    fn run(mut self) {
        let dice = self.dice;
        // A run that leaves some actions out reaches states that those would keep undoing.
        let weighted = Self::ACTIONS.map(|action| {
            let weight = action.1 * if action.1 < 30 { dice.among([0, 1, 1, 3]) } else { 1 };
            std::iter::repeat_n(action, weight as usize)
        });
        let actions: Vec<_> = weighted.into_iter().flatten().collect();
        let groups = &["g", "h", "i"][..dice.roll(1..=3) as usize];
        self.warm_up();
        for _ in 0..self.scale.steps {
            self.key = dice.among(["a", "a", "a", "b"]);
            self.group = dice.pick(groups).expect("there is a group");
            if self.scale.batch > 100 || dice.one_in(2) {
                // A command does only one step of what is due.
                self.settle();
            }
            let (action, _, needs_group) = actions[dice.roll(1..=actions.len() as u64) as usize - 1];
            if needs_group && !self.model().groups.contains_key(self.group) {
                self.create_group();
            } else {
                action(&mut self);
            }
            self.compare_stats();
            self.deployment.disturb();
            if dice.one_in(self.scale.audit_odds) {
                self.audit();
            }
        }
        self.audit();
    }

    /// Spreads a backlog over many consumers, which random steps seldom get to.
    fn warm_up(&mut self) {
        if self.scale.backlog == 0 {
            return;
        }
        (0..self.scale.backlog).for_each(|_| self.append());
        self.write("XS.GROUP CREATE a g 0".into(), |model, _| {
            model.create_group("g", Id::MIN, Policy::NONE);
            ok()
        });
        for _ in 0..5 * self.scale.backlog {
            self.read_group_up_to(40, false);
        }
    }

    fn pass_time(&mut self) {
        let (dice, now) = (self.dice, self.deployment.now());
        let now = match dice.roll(0..=39) {
            0 => now - dice.size(30),
            1 => now + dice.size(3000),
            _ => now + dice.size(40),
        };
        self.deployment.set_clock(now);
        self.models.values_mut().for_each(|model| model.now = now);
        self.is_settled = false;
    }

    fn settle(&mut self) {
        if !std::mem::replace(&mut self.is_settled, true) {
            self.deployment.settle();
            self.models.values_mut().for_each(Stream::settle);
        }
    }

    fn model(&self) -> &Stream {
        &self.models[self.key]
    }

    /// Sends a write. `expect` is told whether it failed.
    fn write(&mut self, line: String, expect: impl FnOnce(&mut Stream, bool) -> Outcome) {
        let key = self.key;
        self.write_many(line, |models, was_refused| {
            expect(models.get_mut(key).expect("keys stay"), was_refused)
        });
    }

    fn write_many(
        &mut self,
        line: String,
        expect: impl FnOnce(&mut BTreeMap<&'static str, Stream>, bool) -> Outcome,
    ) {
        if !self.is_settled {
            self.models.get_mut(self.key).expect("keys stay").catch_up();
        }
        let is_watched = self.is_settled && self.dice.one_in(self.scale.audit_odds / 3);
        let before = is_watched.then(|| self.deployment.primary().digests());
        let reply = self.deployment.write(&line);
        compare(&line, &reply, expect(&mut self.models, reply.is_error()));
        if let Some(before) = before.filter(|_| reply.is_error()) {
            assert_eq!(before, self.deployment.primary().digests(), "a failed command changed something");
        }
        self.models.values_mut().for_each(Stream::drop_finished);
        self.is_settled = false;
        if self.deployment.has_given_way() {
            self.settle();
        }
    }

    fn query(&self, line: String, expected: Reply) {
        compare(&line, &self.deployment.primary().line(&line), Ok(expected));
    }

    /// At or near an entry.
    fn any_id(&self) -> Id {
        let (dice, model) = (self.dice, self.model());
        let near =
            dice.pick(model.entries.keys().copied()).filter(|_| !dice.one_in(6)).unwrap_or(model.last_id);
        match dice.roll(0..=9) {
            0 => Id::new(near.ms.saturating_sub(dice.size(20)), 0),
            1 => Id::new(near.ms, near.seq + 1),
            _ => near,
        }
    }

    /// Some of `likely`, with at least one ID in all.
    fn ids_from(&self, likely: impl IntoIterator<Item = Id>) -> Vec<Id> {
        let mut ids = self.dice.some(likely, self.scale.batch);
        if ids.is_empty() || self.dice.one_in(5) {
            ids.push(self.any_id());
        }
        ids
    }
}

fn compare(line: &str, reply: &Reply, expected: Outcome) {
    let agrees = match &expected {
        Ok(expected) => reply == expected,
        Err(code) => reply.matches(&format!("-{code} ...")),
    };
    if !agrees {
        let (got, expected) =
            (reply.to_string(), expected.map_or_else(|code| format!("-{code}"), |it| it.to_string()));
        let common = got.bytes().zip(expected.bytes()).take_while(|pair| pair.0 == pair.1).count();
        let from = common.saturating_sub(200);
        panic!("{line:.300}\n     got: {:.500}\nexpected: {:.500}", &got[from..], &expected[from..]);
    }
}

fn spaced(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(" ")
}

fn counted(word: &str, ids: &[Id]) -> String {
    format!("{word} {} {}", ids.len(), spaced(ids))
}

fn option(word: &str, operand: Option<impl Display>) -> String {
    operand.map_or(String::new(), |operand| format!("{word} {operand}"))
}

fn flag(word: &str, is_on: bool) -> &str {
    if is_on { word } else { "" }
}
