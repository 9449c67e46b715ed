//! What the clients asked for and were told, and the checker that looks for a broken promise in it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use super::ledger::LEDGER;
use super::workload::{Fate, KEPT, MAX_DELIVER, ORDERED, fields};
use crate::support::Reply;

pub type Id = (u64, u64);
/// Tells one entry from all others, whatever its ID.
pub type Tag = u64;
/// A stream and one of its groups.
pub type Queue = (&'static str, &'static str);

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub id: Id,
    pub tag: Tag,
    pub fields: Vec<String>,
}

impl Entry {
    pub fn parse(reply: &Reply) -> Entry {
        let tag = reply[1]["tag"].text().parse().expect("a tag is a number");
        Entry { id: parse_id(&reply[0]), tag, fields: reply[1].items().iter().map(Reply::text).collect() }
    }

    pub fn id_text(&self) -> String {
        format!("{}-{}", self.id.0, self.id.1)
    }

    fn lane(&self) -> &str {
        &self.fields[3]
    }
}

pub fn parse_id(reply: &Reply) -> Id {
    let text = reply.text();
    let (ms, seq) = text.split_once('-').expect("an ID has two parts");
    (ms.parse().expect("an ID is numeric"), seq.parse().expect("an ID is numeric"))
}

/// What a producer may believe about an entry.
#[derive(Clone, Copy, Debug)]
pub enum Promise {
    Appended(Id),
    Scheduled { due: u64 },
    Cancelled,
    InDoubt,
}

/// A command took effect, if at all, between these times.
#[derive(Clone, Copy)]
pub struct Span {
    pub asked: Instant,
    pub answered: Instant,
}

/// One entry's way through one group.
#[derive(Default)]
pub struct Progress {
    pub deliveries: Vec<Span>,
    pub first_ack_asked: Option<Instant>,
    pub acks_confirmed: Vec<Instant>,
    pub deaths: u64,
}

/// What a reader without a group was shown of [`KEPT`].
#[derive(Default)]
pub struct Tour {
    pub seen: BTreeSet<Tag>,
    pub reached: Id,
}

#[derive(Default)]
pub struct History {
    pub promises: BTreeMap<Tag, (&'static str, Promise)>,
    /// Every form in which an entry was ever shown.
    pub sightings: BTreeMap<Tag, Vec<Entry>>,
    pub progress: BTreeMap<(Queue, Tag), Progress>,
    pub tours: Vec<Tour>,
    /// The streams that drop nothing, as they stand at the end.
    pub kept: BTreeMap<Tag, Id>,
    /// Those found without the checker.
    pub violations: Vec<Violation>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Lost,
    Doubled,
    Altered,
    /// It was never sent, or was cancelled.
    Invented,
    Early,
    /// A reader without a group passed over it.
    Skipped,
    AckUndone,
    Overtaken,
    DiedTooSoon,
    Miscounted,
    Diverged,
}

pub type Violation = (Kind, String);

impl History {
    pub fn see(&mut self, entry: &Entry) {
        let forms = self.sightings.entry(entry.tag).or_default();
        if !forms.contains(entry) {
            forms.push(entry.clone());
        }
    }

    pub fn progress(&mut self, queue: Queue, tag: Tag) -> &mut Progress {
        self.progress.entry((queue, tag)).or_default()
    }

    pub fn see_dead_letter(&mut self, letter: &Reply) {
        let entry = Entry::parse(letter);
        if letter[2].int() < MAX_DELIVER && Fate::of(entry.tag) != Fate::Fatal {
            self.violations.push((Kind::DiedTooSoon, letter.to_string()));
        }
        self.see(&entry);
    }

    /// Every broken promise, given that the groups were drained at the end.
    pub fn check(&self, queues: &[Queue]) -> Vec<Violation> {
        let mut found = self.violations.clone();
        let strangers = self.sightings.keys().filter(|tag| !self.promises.contains_key(tag));
        found.extend(strangers.map(|tag| (Kind::Invented, format!("entry {tag}"))));
        for (&tag, &(stream, promise)) in &self.promises {
            let forms = self.sightings.get(&tag).map_or(&[][..], Vec::as_slice);
            let queues = queues.iter().copied().filter(|queue| queue.0 == stream);
            let mut report =
                |kind| found.push((kind, format!("entry {tag} of {stream}, {promise:?}, seen as {forms:?}")));
            check_forms(tag, promise, forms).into_iter().for_each(&mut report);
            if !forms.is_empty() || matches!(promise, Promise::Appended(_) | Promise::Scheduled { .. }) {
                queues.filter_map(|queue| self.check_progress(queue, tag)).for_each(&mut report);
                match (stream, self.kept.get(&tag)) {
                    (KEPT | LEDGER, None) => report(Kind::Lost),
                    (KEPT, Some(&id)) if self.was_skipped(tag, id) => report(Kind::Skipped),
                    _ => {}
                }
            }
        }
        for &queue in queues.iter().filter(|queue| queue.1 == ORDERED) {
            found.extend(self.check_order(queue));
        }
        found
    }

    fn was_skipped(&self, tag: Tag, id: Id) -> bool {
        self.tours.iter().any(|tour| id <= tour.reached && !tour.seen.contains(&tag))
    }

    fn check_progress(&self, queue: Queue, tag: Tag) -> Option<Kind> {
        let Some(progress) = self.progress.get(&(queue, tag)) else { return Some(Kind::Lost) };
        let came_back = |&acked: &Instant| progress.deliveries.iter().any(|delivery| delivery.asked > acked);
        match (&progress.acks_confirmed[..], progress.deaths) {
            ([], 0) if progress.first_ack_asked.is_none() => Some(Kind::Lost),
            ([], 0 | 1) => None,
            ([], _) => Some(Kind::Doubled),
            ([acked], 0) if !came_back(acked) => None,
            _ => Some(Kind::AckUndone),
        }
    }

    /// No entry may be delivered while an earlier one of its lane is still to be settled.
    fn check_order(&self, queue: Queue) -> Vec<Violation> {
        let mut lanes = BTreeMap::<&str, BTreeMap<Id, &Progress>>::new();
        for ((_, tag), progress) in self.progress.range((queue, 0)..=(queue, Tag::MAX)) {
            if let Some([entry]) = self.sightings.get(tag).map(Vec::as_slice) {
                lanes.entry(entry.lane()).or_default().insert(entry.id, progress);
            }
        }
        let mut found = Vec::new();
        for (lane, entries) in lanes {
            let mut busy_until = None;
            for (id, progress) in entries {
                if progress.deliveries.iter().any(|delivery| Some(delivery.answered) < busy_until) {
                    found.push((
                        Kind::Overtaken,
                        format!("{id:?} came out of turn in lane {lane} of {queue:?}"),
                    ));
                }
                let last_delivery = progress.deliveries.iter().map(|delivery| delivery.asked).max();
                busy_until = busy_until
                    .max(last_delivery)
                    .max(progress.first_ack_asked.filter(|_| progress.deaths == 0));
            }
        }
        found
    }
}

fn check_forms(tag: Tag, promise: Promise, forms: &[Entry]) -> Option<Kind> {
    match (promise, forms) {
        _ if forms.iter().any(|entry| entry.fields != fields(tag)) => Some(Kind::Altered),
        (_, [_, _, ..]) => Some(Kind::Doubled),
        (Promise::Appended(id), [entry]) if entry.id != id => Some(Kind::Altered),
        (Promise::Scheduled { due }, [entry]) if entry.id.0 < due => Some(Kind::Early),
        (Promise::Cancelled, [_]) => Some(Kind::Invented),
        _ => None,
    }
}
