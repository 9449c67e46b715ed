//! Producers and workers that use every feature, and note what they are told.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Mutex, MutexGuard};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rand::Rng;
use rand::rngs::StdRng;

use super::drill::Drill;
use super::filler;
use super::history::{Entry, History, Kind, Promise, Queue, Span, Tag, parse_id};
use super::ledger::{self, LEDGER};
use super::link::{Link, Route};
use super::settings::Setting;
use crate::support::{Client, Reply};
use crate::unix_ms;

/// Keeps every entry.
pub const KEPT: &str = "{soak}kept";
/// Drops entries once they are processed, and refuses appends while it is full.
pub const CAPPED: &str = "{soak}capped";
/// Takes the dead letters of [`CAPPED`].
pub const GRAVEYARD: &str = "{soak}graveyard";
/// A group with every policy.
pub const ORDERED: &str = "ordered";
/// A group with none, whose workers claim each other's entries.
pub const PLAIN: &str = "plain";
pub const QUEUES: [Queue; 4] = [(KEPT, ORDERED), (KEPT, PLAIN), (CAPPED, ORDERED), (CAPPED, PLAIN)];
pub const MAX_DELIVER: i64 = 4;

const LANES: u64 = 61;
pub const PRODUCER_PAUSE: Duration = Duration::from_millis(8);

/// What the workers of an ordered group do with an entry.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Processed,
    ExtendedThenProcessed,
    FailsOnce,
    AbandonedOnce,
    AlwaysFails,
    Fatal,
}

impl Fate {
    pub fn of(tag: Tag) -> Fate {
        match tag % 100 {
            10..15 => Fate::ExtendedThenProcessed,
            20..25 => Fate::FailsOnce,
            30 => Fate::AbandonedOnce,
            40 => Fate::AlwaysFails,
            50 => Fate::Fatal,
            _ => Fate::Processed,
        }
    }
}

pub fn fields(tag: Tag) -> Vec<String> {
    let body = format!("{:x}", tag.wrapping_mul(0x9e37_79b9_7f4a_7c15)).repeat(1 + tag as usize % 7);
    let values = [tag.to_string(), (tag % LANES).to_string(), body];
    ["tag", "lane", "body"].into_iter().zip(values).flat_map(|(name, value)| [name.into(), value]).collect()
}

fn create_queues(client: &mut Client) {
    for stream in [KEPT, CAPPED] {
        client.all_ok([
            format!("XS.CFGSET {stream} MKSTREAM IDMP-DURATION 3600 IDMP-MAXSIZE 100"),
            format!("XS.GROUP CREATE {stream} {PLAIN} 0"),
            format!(
                "XS.GROUP CREATE {stream} {ORDERED} 0 LEASE 200 BACKOFF 5 20 MAXDELIVER {MAX_DELIVER} \
                 MAXPENDING 50 ORDERBY lane CONSUMERTTL 100"
            ),
        ]);
    }
    client.ok(format!("XS.CFGSET {CAPPED} RETAIN UNACKED MAXLEN 200"));
    client.ok(format!("XS.CFGSET {GRAVEYARD} MKSTREAM RETAIN ALL"));
}

pub struct Workload<'a> {
    pub route: &'a Route,
    pub drills: [Drill; 2],
    history: Mutex<History>,
    next_tag: AtomicU64,
    /// Confirmed appends and acknowledgements, which show that the clients are getting through.
    pub appends: AtomicU64,
    pub native_appends: AtomicU64,
    pub acks: AtomicU64,
    pub is_producing: AtomicBool,
    pub is_working: AtomicBool,
}

impl<'a> Workload<'a> {
    pub fn new(route: &'a Route) -> Self {
        let (history, next_tag, appends, native_appends, acks) = Default::default();
        Workload {
            route,
            drills: [Drill::native(), Drill::ours(route.setup.prefix())],
            native_appends,
            history,
            next_tag,
            appends,
            acks,
            is_producing: true.into(),
            is_working: true.into(),
        }
    }

    /// The native ones date from before drop-in mode, as they do for anyone who moves to it.
    pub fn create_streams(&self, client: &mut Client) {
        let [native, ours] = &self.drills;
        client.ok("CONFIG SET xs.drop-in no");
        ledger::create(client);
        native.create_specimen(client);
        if self.route.setup.has(Setting::DropIn) {
            client.ok("CONFIG SET xs.drop-in yes");
        }
        ours.create_specimen(client);
        filler::create(client);
        create_queues(client);
    }

    pub fn history(&self) -> MutexGuard<'_, History> {
        self.history.lock().expect("no client has failed")
    }

    pub fn produce(&self, producer: u64, mut rng: StdRng) {
        let mut link = Link::writer(self.route);
        while self.is_producing.load(SeqCst) {
            let stream = if rng.random() { KEPT } else { CAPPED };
            match rng.random_range(0..10) {
                0..3 => self.append(&mut link, stream, producer, 1),
                3..7 => self.append(&mut link, stream, producer, rng.random_range(2..20)),
                7..9 => self.schedule(&mut link, stream, rng.random_range(0..400), rng.random_ratio(1, 4)),
                _ => _ = link.call(format!("XS.DEAD MOVE {CAPPED} {ORDERED} {GRAVEYARD} COUNT 5")),
            }
            sleep(PRODUCER_PAUSE);
        }
    }

    pub fn new_tags(&self, stream: &'static str, count: u64) -> std::ops::Range<Tag> {
        let first = self.next_tag.fetch_add(count, SeqCst);
        self.history().promises.extend((first..first + count).map(|tag| (tag, (stream, Promise::InDoubt))));
        first..first + count
    }

    /// Sends the same append until it is confirmed.
    fn append(&self, link: &mut Link, stream: &'static str, producer: u64, count: u64) {
        let tags = self.new_tags(stream, count);
        let identity = format!("IDMP producer-{producer} {}", tags.start);
        let command = if count == 1 {
            format!("{}ADD {stream} {identity} * {}", self.route.setup.prefix(), fields(tags.start).join(" "))
        } else {
            let values: Vec<_> =
                tags.clone().flat_map(|tag| fields(tag).into_iter().skip(1).step_by(2)).collect();
            format!("XS.MADD {stream} {identity} FIELDS 3 tag lane body VALUES {}", values.join(" "))
        };
        while self.is_producing.load(SeqCst) {
            if let Some(reply) = link.call(command.clone()) {
                let (ms, seq) = parse_id(if count == 1 { &reply } else { &reply[0] });
                let promises =
                    tags.zip(seq..).map(|(tag, seq)| (tag, (stream, Promise::Appended((ms, seq)))));
                self.history().promises.extend(promises);
                self.appends.fetch_add(count, SeqCst);
                return;
            }
        }
    }

    /// A booking has no identity, so one in doubt is not sent again.
    fn schedule(&self, link: &mut Link, stream: &'static str, delay_ms: u64, cancels: bool) {
        let (tag, due) = (self.new_tags(stream, 1).start, unix_ms() + delay_ms);
        let booking = format!("XS.SCHEDULE ADD {stream} AT {due} {}", fields(tag).join(" "));
        let Some(ticket) = link.call(booking) else { return };
        let cancelled = if cancels {
            link.call(format!("XS.SCHEDULE CANCEL {stream} {}", ticket.int()))
        } else {
            Some(Reply::Int(0))
        };
        let promise = match cancelled.map(|count| count.int()) {
            Some(0) => Promise::Scheduled { due },
            Some(_) => Promise::Cancelled,
            None => Promise::InDoubt,
        };
        self.history().promises.insert(tag, (stream, promise));
    }

    pub fn work(&self, queue @ (stream, group): Queue, consumer: &str, mut rng: StdRng) {
        let (mut link, prefix) = (Link::writer(self.route), self.route.setup.prefix());
        while self.is_working.load(SeqCst) {
            let (count, asked) = (rng.random_range(1..40), Instant::now());
            let read = |options, id| {
                format!(
                    "{prefix}READGROUP GROUP {group} {consumer} COUNT {count} {options} STREAMS {stream} {id}"
                )
            };
            let of_stream = |reply: Reply| (!reply.is_nil()).then(|| reply[0][1].clone());
            let entries = match rng.random_range(0..10) {
                0 => link.call(read("", "0")).and_then(of_stream),
                1 => link
                    .call(format!("{prefix}AUTOCLAIM {stream} {group} {consumer} 100 0"))
                    .map(|reply| reply[1].clone()),
                2 => link.call(read("CLAIM 100", ">")).and_then(of_stream),
                _ => link.call(read("BLOCK 50", ">")).and_then(of_stream),
            };
            if let Some(entries) = entries.filter(|entries| !entries.items().is_empty()) {
                self.process(&mut link, queue, consumer, &entries, Span { asked, answered: Instant::now() });
            }
        }
    }

    fn process(
        &self,
        link: &mut Link,
        queue @ (stream, group): Queue,
        consumer: &str,
        entries: &Reply,
        delivery: Span,
    ) {
        let prefix = self.route.setup.prefix();
        let (mut commands, mut acked, mut history) = (Vec::new(), Vec::new(), self.history());
        for reply in entries.items() {
            if reply[1].is_nil() {
                history.violations.push((Kind::Lost, format!("{reply} is pending in {queue:?}")));
                commands.push(format!("{prefix}ACK {stream} {group} {}", reply[0]));
                continue;
            }
            let entry = Entry::parse(reply);
            history.see(&entry);
            let (id, progress) = (entry.id_text(), history.progress(queue, entry.tag));
            progress.deliveries.push(delivery);
            let nack = |mode| {
                format!("{prefix}NACK {stream} {group} {mode} IDS 1 {id} CONSUMER {consumer} REASON test")
            };
            match (
                if group == ORDERED { Fate::of(entry.tag) } else { Fate::Processed },
                progress.deliveries.len(),
            ) {
                (Fate::AbandonedOnce, 1) => {}
                (Fate::FailsOnce, 1) | (Fate::AlwaysFails, _) => commands.push(nack("FAIL")),
                (Fate::Fatal, _) => commands.push(nack("FATAL")),
                (fate, _) => {
                    if fate == Fate::ExtendedThenProcessed {
                        commands.push(format!("XS.EXTEND {stream} {group} {consumer} 300 IDS 1 {id}"));
                    }
                    progress.first_ack_asked.get_or_insert_with(Instant::now);
                    acked.push((commands.len(), entry.tag));
                    commands.push(format!("{prefix}ACK {stream} {group} CONSUMER {consumer} {id}"));
                }
            }
        }
        drop(history);
        let replies = link.pipeline(&commands);
        for (_, tag) in acked.into_iter().filter(|ack| replies[ack.0] == Some(Reply::Int(1))) {
            self.history().progress(queue, tag).acks_confirmed.push(Instant::now());
            self.acks.fetch_add(1, SeqCst);
        }
    }

    /// Reads what the streams hold once the groups are drained.
    pub fn take_stock(&self, client: &mut Client) {
        let mut history = self.history();
        // Had it become the module's, it would have tested nothing native.
        client.check(["XS.LEN", LEDGER], "-WRONGTYPE ...");
        for range in client.all_ok([format!("XS.RANGE {KEPT} - +"), format!("XRANGE {LEDGER} - +")]) {
            for entry in range.items().iter().map(Entry::parse) {
                history.see(&entry);
                history.kept.insert(entry.tag, entry.id);
            }
        }
        for moved in client.ok(format!("XS.RANGE {GRAVEYARD} - +")).items() {
            history.progress((CAPPED, ORDERED), Entry::parse(moved).tag).deaths += 1;
        }
        for queue @ (stream, group) in QUEUES {
            for letter in client.ok(format!("XS.DEAD LIST {stream} {group} - +")).items() {
                history.see_dead_letter(letter);
                history.progress(queue, Entry::parse(letter).tag).deaths += 1;
            }
            let added = client.ok(format!("XS.INFO STREAM {stream}"))["entries-added"].int();
            let stats = client.ok(format!("XS.STATS {stream}"));
            let own = stats["groups"]
                .items()
                .iter()
                .find(|it| it["name"].text() == group)
                .expect("the group exists");
            let deaths: u64 =
                history.progress.range((queue, 0)..=(queue, Tag::MAX)).map(|it| it.1.deaths).sum();
            let counts = [&stats["length"], &own["delivered"], &own["acked"], &own["lost"]].map(Reply::int);
            if counts != [if stream == KEPT { added } else { 0 }, added, added - deaths as i64, 0] {
                history.violations.push((
                    Kind::Miscounted,
                    format!("{added} added and {deaths} dead in {queue:?}, but {stats}"),
                ));
            }
        }
    }
}

pub fn is_drained(client: &mut Client) -> bool {
    [KEPT, CAPPED].iter().all(|stream| {
        let stats = client.ok(format!("XS.STATS {stream}"));
        let unfinished =
            stats["groups"].items().iter().map(|group| group["lag"].int() + group["pending"].int());
        stats["scheduled"].int() + unfinished.sum::<i64>() == 0
    })
}
