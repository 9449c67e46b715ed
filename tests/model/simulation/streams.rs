//! Appends, deletions, settings and schedules.

use std::rc::Rc;

use xstreams::engine::entry::id::Id;
use xstreams::engine::plan::{References, Threshold};
use xstreams::engine::stream::retention::Settings;

use super::{Simulation, counted, flag, option, spaced};
use crate::naive::{Append, Body, Trim, array, bulk, int};

/// Entries are ordered by `k`, which may be missing or repeated.
const SHAPES: [&[&str]; 6] =
    [&["k", "n"], &["k", "n"], &["k", "n", "text"], &["n", "k", "k"], &["n"], &["k"]];

fn words(body: &Body) -> String {
    spaced(body.pairs.iter().flat_map(|(name, value)| [name, value]))
}

impl Simulation<'_> {
    pub(super) fn any_value(&self, name: &str) -> String {
        let dice = self.dice;
        match name {
            "k" => format!("v{}", dice.size(self.scale.values)),
            "n" if dice.one_in(20) => {
                dice.among(["1e2", "+5", "007", "-0", "5.", ".5", "25E-1", "-.3e+1", "1e", ".", "x"]).into()
            }
            "n" => format!(
                "{}{}{}",
                flag("-", dice.one_in(4)),
                dice.size(30),
                dice.among(["", "", ".5", ".50", ".0"])
            ),
            _ => "lorem".repeat(dice.size(30) as usize),
        }
    }

    fn any_body(&self, shape: &[&str]) -> Rc<Body> {
        Body::new(shape.iter().map(|&name| (name.into(), self.any_value(name))).collect())
    }

    pub(super) fn any_references(&self) -> (References, &'static str) {
        self.dice.among([
            (References::Keep, ""),
            (References::Delete, "DELREF"),
            (References::Acked, "ACKED"),
        ])
    }

    fn any_trim(&self) -> (Trim, String) {
        let (dice, (references, word)) = (self.dice, self.any_references());
        let step = (references == References::Keep && dice.one_in(2))
            .then_some(self.deployment.primary().trim_step as usize);
        let (len, tilde) = (self.model().entries.len() as u64, flag("~", step.is_some()));
        let (most, least) = (len + 1 - dice.size(len + 1), self.any_id());
        let (threshold, text) = dice.among([
            (Threshold::MaxLen(most), format!("MAXLEN {tilde} {most} {word}")),
            (Threshold::MinId(least), format!("MINID {tilde} {least} {word}")),
        ]);
        (Trim { threshold, step, references }, text)
    }

    pub(super) fn append(&mut self) {
        let (dice, key, last, shape) = (self.dice, self.key, self.model().last_id, self.dice.among(SHAPES));
        let is_batch = dice.one_in(2);
        let count = if is_batch { dice.size(self.scale.batch) } else { 1 };
        let bodies: Vec<_> = (0..count).map(|_| self.any_body(shape)).collect();
        let id = dice.maybe(6, || Id::new(last.ms + dice.roll(0..=2), dice.size(5))).filter(|_| !is_batch);
        let if_last = dice.maybe(8, || dice.among([last, last, self.any_id()]));
        let identity = dice.maybe(5, || (format!("p{}", dice.size(2)), format!("t{}", dice.size(12))));
        let identity = identity.filter(|_| id.is_none());
        let (trim, trim_text) = dice.maybe(self.scale.audit_odds, || self.any_trim()).unzip();
        let options = spaced([
            option("IFLAST", if_last),
            option("IDMP", identity.as_ref().map(|(producer, token)| format!("{producer} {token}"))),
            trim_text.unwrap_or_default(),
        ]);
        let line = if is_batch {
            let values = spaced(bodies.iter().flat_map(|body| &body.pairs).map(|pair| &pair.1));
            format!("XS.MADD {key} {options} FIELDS {} {} VALUES {values}", shape.len(), spaced(shape))
        } else {
            format!(
                "XS.ADD {key} {options} {} {}",
                id.map_or("*".into(), |id| id.to_string()),
                words(&bodies[0])
            )
        };
        self.write(line, |model, _| {
            let (first, last) = model.append(Append { id, bodies, if_last, identity, trim })?;
            Ok(if is_batch { array([bulk(first), bulk(last)]) } else { bulk(first) })
        });
    }

    pub(super) fn trim(&mut self) {
        let (trim, text) = self.any_trim();
        self.write(format!("XS.TRIM {} {text}", self.key), |model, _| Ok(int(model.trim(trim))));
    }

    pub(super) fn delete(&mut self) {
        let (ids, (references, word)) =
            (self.ids_from(self.model().entries.keys().copied()), self.any_references());
        if references == References::Keep {
            return self.write(format!("XS.DEL {} {}", self.key, spaced(&ids)), |model, _| {
                Ok(int(ids.iter().filter(|&&id| model.delete(id, references) == Some(true)).count()))
            });
        }
        self.write(format!("XS.DELEX {} {word} {}", self.key, counted("IDS", &ids)), |model, _| {
            let code = |existed| if existed { 1 } else { -1 };
            Ok(array(ids.iter().map(|&id| int(model.delete(id, references).map_or(2, code)))))
        });
    }

    pub(super) fn configure(&mut self) {
        let (dice, mut settings, batch) = (self.dice, self.model().settings, self.scale.batch);
        let mut line = format!("XS.CFGSET {}", self.key);
        for _ in 0..dice.size(4) {
            let Settings { drops_finished, max_len, max_bytes, max_age_ms, evicts, counts_ids } =
                &mut settings;
            let limit = |word, limit: &mut u64, most| {
                *limit = if dice.one_in(3) { 0 } else { dice.roll(1..=most) };
                format!(" {word} {limit}")
            };
            let switch = |word, is_on: &mut bool, [off, on]: [&str; 2], odds| {
                *is_on = dice.one_in(odds);
                format!(" {word} {}", if *is_on { on } else { off })
            };
            line += &match dice.roll(0..=5) {
                0 => limit("MAXLEN", max_len, 6 * batch),
                1 => limit("MAXBYTES", max_bytes, 120 * batch),
                2 => limit("MAXAGE", max_age_ms, 600),
                3 => switch("RETAIN", drops_finished, ["ALL", "UNACKED"], 2),
                4 => switch("ONFULL", evicts, ["REJECT", "EVICT"], 2),
                _ => switch("IDS", counts_ids, ["TIME", "COUNTER"], 4),
            };
        }
        let force = dice.one_in(4);
        self.write(line + flag(" FORCE", force), |model, was_refused| {
            model.configure(settings, force, was_refused)
        });
    }

    pub(super) fn set_last_id(&mut self) {
        let last = self.model().last_id;
        let id =
            self.dice.among([self.any_id(), Id::new(last.ms + 5, 0), Id::new(last.ms.saturating_sub(50), 0)]);
        self.write(format!("XS.SETID {} {id}", self.key), |model, _| model.set_last_id(id));
    }

    pub(super) fn schedule(&mut self) {
        let (dice, now) = (self.dice, self.deployment.now());
        for _ in 0..dice.size(self.scale.batch.min(40)) {
            let (body, delay) = (self.any_body(dice.among(SHAPES)), dice.roll(0..=20) * 10);
            let (due, when) = dice.among([
                (now + delay, format!("IN {delay}")),
                (now + delay - 9, format!("AT {}", now + delay - 9)),
            ]);
            self.write(format!("XS.SCHEDULE ADD {} {when} {}", self.key, words(&body)), |model, _| {
                model.schedule(due, body)
            });
        }
    }

    pub(super) fn cancel(&mut self) {
        let last = self.model().last_ticket;
        let tickets = [(); 3].map(|()| (last + 2).saturating_sub(self.dice.size(8)));
        self.write(format!("XS.SCHEDULE CANCEL {} {}", self.key, spaced(tickets)), |model, _| {
            let before = model.scheduled.len();
            model.scheduled.retain(|booking, _| !tickets.contains(&booking.1));
            Ok(int(before - model.scheduled.len()))
        });
    }
}
