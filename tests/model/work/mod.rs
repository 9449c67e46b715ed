//! The work of every command and timer step, counted at two sizes, with small entries and with large ones.

mod scenarios;

use xstreams::command::table::{self, Access, COMMANDS, Keys};
use xstreams::engine::base::work::{self, Budget, Work};
use xstreams::engine::codec::Packer;
use xstreams::engine::log::{Trust, Urgency};

use self::scenarios::SCENARIOS;
use crate::deployment::empty_cache;
use crate::sandbox::Sandbox;

/// The number of items at the two sizes, and the bytes of each entry's padding.
const SHAPES: [([u64; 2], usize); 2] = [([40_000, 160_000], 4), ([100, 400], 100_000)];
/// What any one step may do: a few budgets, since a write first catches up.
const MOST: Work = Work { items: 50_000, bytes: 4 << 20 };
/// How far two counts may differ through where blocks and pages happen to end.
const SLACK: Work = Work { items: 2500, bytes: 1 << 20 };
const START: u64 = 1_000_000;

/// In its lines `%` stands for the size and `@` for half of it. `FILL key value` adds that many entries, whose field `k`
/// has that value or, for `#`, each its own. `ALL-IDS` stands for the IDs of those entries, `NUMBERED` repeats lines with
/// each number for `#`, and `AFTER ms` lets time pass, and the timer work.
pub struct Scenario {
    name: &'static str,
    setup: &'static [&'static str],
    /// No step of these does more at the larger size. Each starts from a copy of what the setup made, with cold blocks.
    /// `;` joins lines, and `=>` gives a reply.
    bounded: &'static [&'static str],
    /// These act on everything, or list it. Their items are in proportion to the size; their bytes depend on the cache.
    linear: &'static [&'static str],
}

struct Run {
    sandbox: Sandbox,
    size: u64,
    padding: usize,
}

impl Run {
    fn new(scenario: &Scenario, size: u64, padding: usize) -> Run {
        let mut run = Run { sandbox: Sandbox::new(START), size, padding };
        scenario.setup.iter().for_each(|line| _ = run.steps_of(line));
        let mut packer = Packer::new();
        for stream in run.sandbox.keys().iter().filter_map(|key| run.sandbox.stream(key)) {
            let jobs = stream.edit().log_layout().jobs(Urgency::Hurry, true, usize::MAX);
            jobs.into_iter().for_each(|job| stream.edit().log_layout().install(job.run(&mut packer)));
        }
        // What a load leaves to be worked out later must be bounded too.
        run.sandbox.reload(Trust::Checksummed);
        run
    }

    /// The work of each step that the probe takes.
    fn probe(&self, probe: &str) -> Vec<Work> {
        let mut copy = Run { sandbox: Sandbox::new(self.sandbox.now), ..*self };
        copy.sandbox.step = Some(Budget::STEP);
        for key in self.sandbox.keys() {
            copy.sandbox.put(&key, self.sandbox.stream(&key).expect("it is listed").get().clone());
        }
        empty_cache(usize::MAX);
        probe.split(';').flat_map(|line| copy.steps_of(line.trim())).collect()
    }

    fn steps_of(&mut self, line: &str) -> Vec<Work> {
        let line = line.replace('%', &self.size.to_string()).replace('@', &(self.size / 2).to_string());
        let (line, expected) = line.split_once(" => ").map_or((&*line, None), |it| (it.0, Some(it.1)));
        let numbers = || (1..=self.size).map(|number| number.to_string());
        match line.split(' ').collect::<Vec<_>>()[..] {
            ["FILL", key, value] => {
                let padding = "x".repeat(self.padding);
                for number in numbers() {
                    let value = value.replace('#', &number);
                    self.call(&["XS.ADD", key, &number, "k", &value, "padding", &padding], None);
                }
                Vec::new()
            }
            ["NUMBERED", ref words @ ..] => {
                let (line, padding) = (words.join(" "), "x".repeat(self.padding));
                let numbered = |number: String| line.replace('#', &number).replace("PADDING", &padding);
                numbers().map(numbered).for_each(|line| {
                    line.split("; ").for_each(|line| _ = self.call(&Vec::from_iter(line.split(' ')), None))
                });
                Vec::new()
            }
            ["AFTER", ms] => {
                self.sandbox.now += ms.parse::<u64>().expect("a number");
                work::take();
                let ticks = |key: Vec<u8>| {
                    let sandbox = &self.sandbox;
                    std::iter::from_fn(move || sandbox.tick(&key).then(work::take))
                };
                self.sandbox.keys().into_iter().flat_map(ticks).collect()
            }
            ref words => {
                let spelt = |&word: &&str| {
                    if word == "ALL-IDS" { numbers().collect() } else { vec![word.to_owned()] }
                };
                self.call(&words.iter().flat_map(spelt).collect::<Vec<_>>(), expected)
            }
        }
    }

    fn call(&self, words: &[impl AsRef<[u8]>], expected: Option<&str>) -> Vec<Work> {
        work::take();
        let reply = self.sandbox.call(words);
        let steps = [self.sandbox.steps.take(), vec![work::take()]].concat();
        let command =
            words.iter().take(9).map(|word| format!("{:.20}", word.as_ref().escape_ascii().to_string()));
        let is_right = expected.map_or(!reply.is_error(), |expected| reply.matches(expected));
        assert!(is_right, "{} gave {:.300}", command.collect::<Vec<_>>().join(" "), reply.to_string());
        self.sandbox.take_shipments();
        self.sandbox.take_events();
        steps
    }
}

fn fold(steps: &[Work], join: fn(u64, u64) -> u64) -> Work {
    let start = Work::default();
    steps
        .iter()
        .fold(start, |all, it| Work { items: join(all.items, it.items), bytes: join(all.bytes, it.bytes) })
}

fn is_within(work: Work, base: Work) -> bool {
    work.items <= base.items + SLACK.items && work.bytes <= base.bytes + SLACK.bytes
}

impl Scenario {
    fn faults(&self, sizes: [u64; 2], padding: usize) -> Vec<String> {
        let (runs, mut faults) = (sizes.map(|size| Run::new(self, size, padding)), Vec::new());
        for probe in self.bounded.iter().chain(self.linear) {
            let steps = runs.each_ref().map(|run| run.probe(probe));
            let [longest, total] =
                [u64::max, u64::saturating_add].map(|join| steps.each_ref().map(|it| fold(it, join)));
            // Each step may pick more records than its bytes then allow, up to its items.
            let may_repeat = self.bounded.contains(probe) && sizes[1] < Budget::STEP.items();
            let is_bounded = is_within(longest[1], longest[0]) && is_within(longest[1], MOST);
            if self.bounded.contains(probe) && !is_bounded {
                faults.push(format!(
                    "{}, padding {padding}: the longest step of `{probe}` does {longest:?}",
                    self.name
                ));
            } else if !may_repeat
                && total[1].items > sizes[1] / sizes[0] * 3 / 2 * total[0].items + SLACK.items
            {
                faults.push(format!("{}, padding {padding}: `{probe}` does {total:?} in all", self.name));
            }
        }
        faults
    }
}

fn assert_bounded((sizes, padding): ([u64; 2], usize)) {
    let faults: Vec<String> = SCENARIOS.iter().flat_map(|scenario| scenario.faults(sizes, padding)).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn work_is_bounded_with_small_entries() {
    assert_bounded(SHAPES[0]);
}

#[test]
fn work_is_bounded_with_large_entries() {
    assert_bounded(SHAPES[1]);
}

#[test]
fn a_read_of_many_streams_shares_one_step_among_them() {
    let mut run = Run { sandbox: Sandbox::new(START), size: 400, padding: 4 };
    let keys: Vec<String> = (0..100).map(|number| format!("s{number}")).collect();
    for key in &keys {
        run.steps_of(&format!("FILL {key} hot"));
        run.steps_of(&format!("XS.GROUP CREATE {key} g 0 LEASE 1000 ORDERBY k"));
    }
    let steps =
        run.probe(&format!("XS.READGROUP GROUP g c COUNT 2 STREAMS {}{}", keys.join(" "), " >".repeat(100)));
    assert!(fold(&steps, u64::max).items < MOST.items / 5, "{steps:?}");
}

#[test]
fn work_that_grows_is_noticed() {
    let scenario = Scenario { name: "", setup: &["FILL s a"], bounded: &["XS.RANGE s - +"], linear: &[] };
    assert_eq!(scenario.faults([5000, 20_000], 4).len(), 1);
    assert_eq!(scenario.faults([10, 40], 100_000).len(), 1);
}

#[test]
fn every_command_that_works_on_our_streams_is_counted() {
    let lines =
        SCENARIOS.iter().flat_map(|it| it.bounded.iter().chain(it.linear)).flat_map(|it| it.split(';'));
    let words = |line: &'static str| line.split_whitespace().map(str::as_bytes).collect::<Vec<_>>();
    let counted: Vec<_> =
        lines.filter_map(|line| table::find(&words(line))).map(|command| command.name).collect();
    for command in COMMANDS {
        let is_exempt = matches!(command.access, Access::Help | Access::Restore)
            || matches!(command.keys, Keys::Converted);
        assert!(is_exempt || counted.contains(&command.name), "{}", command.name);
    }
}
