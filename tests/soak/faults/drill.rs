//! A client that goes through every form of every native write, again and again.
//!
//! Each form has a key of its own, which starts as a copy of one specimen. So no form can fail for what another did,
//! or cover up the mark that another left on a replica.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread::sleep;
use std::time::Duration;

use rand::rngs::StdRng;
use rand::seq::SliceRandom;

use super::forms::{Blanks, Form, Wrapping, has_recent_commands, specimen};
use super::link::Link;
use crate::support::Client;

const BATCH: usize = 25;
const PAUSE: Duration = Duration::from_millis(15);

pub struct Drill {
    specimen: &'static str,
    prefix: &'static str,
    forms: Vec<Form>,
    /// How often every form has been confirmed.
    rounds: AtomicUsize,
}

impl Drill {
    pub fn native() -> Drill {
        Drill::new("{soak}native", "X", has_recent_commands())
    }

    pub fn ours(prefix: &'static str) -> Drill {
        Drill::new("{soak}ours", prefix, true)
    }

    fn new(specimen: &'static str, prefix: &'static str, with_recent: bool) -> Drill {
        Drill { specimen, prefix, forms: Form::all(with_recent), rounds: 0.into() }
    }

    pub fn create_specimen(&self, client: &mut Client) {
        client.all_ok(specimen(self.specimen).iter().map(|command| format!("{}{command}", self.prefix)));
    }

    fn key(&self, index: usize) -> String {
        format!("{}:{index}", self.specimen)
    }

    /// Each key, with its form.
    pub fn keys(&self) -> impl Iterator<Item = (String, &str)> {
        self.forms.iter().enumerate().map(|(index, form)| (self.key(index), form.text.as_str()))
    }

    /// Whether every form has been confirmed in every wrapping.
    pub fn is_complete(&self) -> bool {
        self.rounds.load(SeqCst) >= Wrapping::ALL.len()
    }

    pub fn commands(&self, index: usize, round: usize) -> Vec<String> {
        let (form, key) = (&self.forms[index], &self.key(index));
        let reset = if form.wants_missing_key {
            format!("DEL {key}")
        } else {
            format!("COPY {} {key} REPLACE", self.specimen)
        };
        // Redis 8.8's own replica keeps what a `MINID ~` with `DELREF` drops from a node that stays.
        let oldest = if form.text.contains("DELREF") && form.text.contains("MINID ~") { 6 } else { 19 };
        let command = form.fill(self.prefix, &Blanks { key, ms: 40, fields: "f v", length: 12, oldest });
        [vec![reset], Wrapping::in_turn(index + round).wrap(key, command)].concat()
    }

    pub fn run(&self, mut link: Link, goes_on: &AtomicBool, mut rng: StdRng) {
        let mut order: Vec<_> = (0..self.forms.len()).collect();
        for round in 0.. {
            order.shuffle(&mut rng);
            for batch in order.chunks(BATCH) {
                let commands: Vec<_> = batch.iter().flat_map(|&index| self.commands(index, round)).collect();
                while goes_on.load(SeqCst) && link.sequence(&commands).is_none() {}
                if !goes_on.load(SeqCst) {
                    return;
                }
                sleep(if self.is_complete() { 4 * PAUSE } else { PAUSE });
            }
            self.rounds.fetch_add(1, SeqCst);
        }
    }
}
