//! A stream that stays native. It takes every form of append, and must keep each that is confirmed.

use std::sync::atomic::Ordering::SeqCst;
use std::thread::sleep;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use super::forms::{Blanks, Form, Wrapping, has_recent_commands};
use super::history::{Promise, parse_id};
use super::link::Link;
use super::workload::{PLAIN, PRODUCER_PAUSE, Workload, fields};
use crate::support::{Client, Reply};

pub const LEDGER: &str = "{soak}ledger";
/// Ahead of the clock, so that an explicit ID is above all that `*` has given.
const FIRST_MS: u64 = 1 << 50;

pub fn create(client: &mut Client) {
    client.ok(format!("XGROUP CREATE {LEDGER} {PLAIN} 0 MKSTREAM"));
}

pub fn append(workload: &Workload, mut rng: StdRng) {
    let (mut link, forms) = (Link::writer(workload.route), Form::appends(has_recent_commands()));
    while workload.is_producing.load(SeqCst) {
        let tag = workload.new_tags(LEDGER, 1).start;
        let fields = &fields(tag).join(" ");
        // No trim reaches an entry.
        let blanks = Blanks { key: LEDGER, ms: FIRST_MS + tag, fields, length: 1 << 30, oldest: 1 };
        let command = forms.choose(&mut rng).expect("there are forms").fill("X", &blanks);
        let wrapping = Wrapping::ALL.choose(&mut rng).expect("there are wrappings");
        if let Some([.., reply]) = link.sequence(&wrapping.wrap(LEDGER, command)).as_deref() {
            let id = parse_id(if let Reply::Array(results) = reply { &results[0] } else { reply });
            workload.history().promises.insert(tag, (LEDGER, Promise::Appended(id)));
            workload.native_appends.fetch_add(1, SeqCst);
        }
        sleep(PRODUCER_PAUSE / 2);
    }
}

/// Unlike the drill's reads, these do block. Some entries are left pending, for a replica to match.
pub fn consume(workload: &Workload) {
    let mut link = Link::writer(workload.route);
    while workload.is_producing.load(SeqCst) {
        let read = format!("XREADGROUP GROUP {PLAIN} ann COUNT 10 BLOCK 50 STREAMS {LEDGER} >");
        if let Some(reply) = link.call(read).filter(|reply| !reply.is_nil()) {
            let ids = reply[0][1].ids().into_iter().filter(|id| !id.ends_with("0-7"));
            link.pipeline(&ids.map(|id| format!("XACK {LEDGER} {PLAIN} {id}")).collect::<Vec<_>>());
        }
    }
}
