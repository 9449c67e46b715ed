//! Verdicts, and the tables on the terminal and in Markdown.

use std::collections::BTreeMap;
use std::{fs, thread};

use crate::case::{Goal, Pool, section_of};
use crate::options::Options;
use crate::support::host;

/// How many rows that meet their target follow the missed ones in the closing list.
const CLOSEST_SHOWN: usize = 10;
const COLUMNS: [&str; 7] = ["Case", "Native", "Ours", "Ratio", "Target", "Verdict", "Beside (native / ours)"];
const METHOD: &str = "\
Times are the CPU time of the server's main thread under a pipelining client, per entry, or per call under
`command/` and for the jobs on a whole backlog. The sides take turns in one server process, and each figure is
the median of its rounds. `process` is all threads over the same interval, `throughput` is by the wall clock,
and `p50` and `p99` are for one call, batch or cycle without pipelining. A stall is the lower of two upper bounds:
the main thread's CPU time between two probes, and the longest turn of the server's event loop.
Sizes are the change in `used_memory` three seconds
after the last write. Geometric means cover the sets whose mean entry is under 2 KB, apart from the UUID jobs
and the random bytes. A ratio above 1 is better than native. Where `*` marks the first figure, it is the
module's own on an easier job. `aof:` rows have the AOF on; there a target is at most 85% of what a module
that stores nothing achieves. Under `peers/` the first figure is that of NATS JetStream, in the version named,
and both are the CPU time of all threads.";

#[derive(Clone, Copy)]
pub struct Figure {
    pub baseline: Option<f64>,
    pub ours: f64,
    pub unit: &'static str,
}

pub struct Row {
    pub name: String,
    pub figure: Figure,
    pub goal: Goal,
    pub beside: Vec<(&'static str, Figure)>,
    pub against_module: bool,
    pub headline: Option<String>,
    pub pool: Option<Pool>,
}

impl Row {
    pub fn ratio(&self) -> Option<f64> {
        let compared = matches!(self.goal, Goal::Ratio(_) | Goal::Unset);
        self.figure.baseline.filter(|_| compared).map(|baseline| baseline / self.figure.ours)
    }

    /// 1 or more if the target is met. `None` if there is no target, or nothing to compare with.
    pub fn score(&self) -> Option<f64> {
        match self.goal {
            Goal::Ratio(target) => Some(self.ratio()? / target),
            Goal::AtMost(limit) => Some(limit / self.figure.ours.max(0.0)),
            Goal::AddsAtMost(extra) => Some((self.figure.baseline? + extra) / self.figure.ours),
            Goal::Unset | Goal::Beside => None,
        }
    }

    pub fn is_missed(&self) -> bool {
        self.score().is_some_and(|score| score < 1.0 || score.is_nan())
    }

    fn cells(&self) -> [String; 7] {
        let Figure { baseline, ours, unit } = self.figure;
        let mark = if self.against_module { "*" } else { "" };
        let (target, verdict) = match (self.goal, self.score()) {
            (Goal::Ratio(target), Some(_)) => (short(target), "met"),
            (Goal::AtMost(limit), Some(_)) => (format!("≤ {}", amount(limit, unit)), "met"),
            (Goal::AddsAtMost(extra), Some(_)) => (format!("≤ +{}", amount(extra, unit)), "met"),
            (Goal::Ratio(_), None) => (String::new(), "no native"),
            _ => (String::new(), ""),
        };
        let beside = self.beside.iter().map(|&(label, Figure { baseline, ours, unit })| {
            let first = baseline.map(|value| amount(value, unit) + " / ").unwrap_or_default();
            format!("{label} {first}{}", amount(ours, unit))
        });
        [
            self.name.clone(),
            baseline.map(|value| amount(value, unit) + mark).unwrap_or_default(),
            amount(ours, unit),
            self.ratio().map(short).unwrap_or_default(),
            target,
            if self.is_missed() { "MISSED" } else { verdict }.to_owned(),
            beside.collect::<Vec<_>>().join(", "),
        ]
    }
}

/// Three significant digits or so, without trailing zeros.
pub fn short(value: f64) -> String {
    let decimals = [100.0, 10.0].iter().filter(|&&step| value.abs() < step).count();
    let text = format!("{value:.decimals$}");
    if decimals == 0 { text } else { text.trim_end_matches('0').trim_end_matches('.').to_owned() }
}

fn amount(value: f64, unit: &str) -> String {
    let (divisor, unit) = match unit {
        "ns" if value >= 1e6 => (1e6, " ms".into()),
        "ns" if value >= 1e4 => (1e3, " µs".into()),
        "/s" if value >= 1e6 => (1e6, "M/s".into()),
        "/s" if value >= 1e3 => (1e3, "k/s".into()),
        "/s" | "%" => (1.0, unit.to_owned()),
        _ => (1.0, format!(" {unit}")),
    };
    short(value / divisor) + &unit
}

/// One row for each pool of data sets.
pub fn geometric_means(rows: &[Row]) -> Vec<Row> {
    let mut pools: BTreeMap<&str, (f64, Vec<Figure>)> = BTreeMap::new();
    for (pool, row) in rows.iter().filter_map(|row| Some((row.pool?, row))) {
        pools.entry(pool.name).or_insert((pool.target, Vec::new())).1.push(row.figure);
    }
    let summarise = |(pool, (target, figures)): (&str, (f64, Vec<Figure>))| {
        let count = figures.len();
        let mean = |values: Vec<f64>| (values.into_iter().map(f64::ln).sum::<f64>() / count as f64).exp();
        let baseline = Some(mean(figures.iter().filter_map(|figure| figure.baseline).collect()));
        let ours = mean(figures.iter().map(|figure| figure.ours).collect());
        Row {
            name: format!("space/mean of {count} {pool} under 2 KB"),
            figure: Figure { baseline, ours, unit: "B" },
            goal: Goal::Ratio(target),
            beside: Vec::new(),
            against_module: false,
            headline: Some(format!("Entries, mean of {count} {pool}")),
            pool: None,
        }
    };
    pools.into_iter().map(summarise).inspect(print_row).collect()
}

pub fn server_name() -> String {
    let (major, minor) = host().version;
    format!("{} {major}.{minor}", if host().is_valkey { "Valkey" } else { "Redis" })
}

fn print_cells([name, native, ours, ratio, target, verdict, beside]: [String; 7]) {
    let line = format!("{name:<44} {native:>10} {ours:>10} {ratio:>7} {target:>9}  {verdict:<9} {beside}");
    println!("{}", line.trim_end());
}

pub fn print_heading() {
    println!("{}. A ratio above 1 is better than native; * is the module on an easier job.\n", server_name());
    print_cells(COLUMNS.map(String::from));
}

pub fn print_row(row: &Row) {
    print_cells(row.cells());
}

/// Every missed row and the closest of the others, worst first, with a line that counts them.
fn worst(rows: &[Row]) -> (Vec<&Row>, String) {
    let mut scored: Vec<_> = rows.iter().filter_map(|row| Some((row.score()?, row))).collect();
    scored.sort_by(|a, b| a.0.total_cmp(&b.0));
    let missed = rows.iter().filter(|row| row.is_missed()).count();
    let tally = format!("{} of {} targets met.", scored.len() - missed, scored.len());
    (scored.into_iter().take(missed + CLOSEST_SHOWN).map(|(_, row)| row).collect(), tally)
}

pub fn print_worst(rows: &[Row]) {
    let (worst, tally) = worst(rows);
    println!("\nWorst against their targets:");
    for row in worst {
        let mut cells = row.cells();
        cells[6] = format!("{:.0}% of target", 100.0 * row.score().unwrap_or_default());
        print_cells(cells);
    }
    println!("\n{tally}");
}

pub fn markdown(rows: &[Row], options: &Options) -> String {
    let cpuinfo = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = cpuinfo.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let machine = format!("{cores} cores of {}", model.map_or("an unnamed CPU", |(_, name)| name));
    let (worst, tally) = worst(rows);
    let mut text =
        format!("# {}\n\n{machine}, scale {}. {tally}\n\n{METHOD}\n", server_name(), options.scale);

    let mut sections: Vec<(&str, Vec<&Row>)> = Vec::new();
    for row in rows {
        match sections.iter_mut().find(|(name, _)| *name == section_of(&row.name)) {
            Some((_, members)) => members.push(row),
            None => sections.push((section_of(&row.name), vec![row])),
        }
    }
    sections.push(("Worst against their targets", worst));
    for (title, members) in sections {
        text += &format!("\n## {title}\n\n| {} |\n|---|--:|--:|--:|--:|---|---|\n", COLUMNS.join(" | "));
        for row in members {
            text += &format!("| {} |\n", row.cells().map(|cell| cell.replace('|', "\\|")).join(" | "));
        }
    }
    text
}
