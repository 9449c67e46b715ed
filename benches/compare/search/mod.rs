//! A search for cliffs: workloads drawn at random, each a case with a row for each of its phases.

mod play;
mod workload;

use std::cell::RefCell;
use std::ops::Range;

use self::workload::Workload;
use crate::case::Case;
use crate::report::{Row, short};

/// A ratio below this is a cliff.
const CLIFF: f64 = 0.5;

fn name(seed: u64) -> String {
    format!("search/{seed}")
}

pub fn cases(seeds: Range<u64>) -> Vec<Case> {
    let case = |seed| {
        let (workload, first_digests) = (Workload::draw(seed), RefCell::new(Vec::new()));
        Case::new(name(seed), 0, move |run, _| {
            let digests = play::play(run, &workload);
            for (earlier, now) in first_digests.replace(digests.clone()).iter().zip(&digests) {
                assert!(earlier == now, "the sides' replies differ in {} of seed {seed}: {workload}", now.0);
            }
        })
    };
    seeds.map(|seed| case(seed).rounds(1).on_a_new_server()).collect()
}

/// Each workload with its cliffs, or else its worst phase.
pub fn print_worst(seeds: Range<u64>, rows: &[Row]) {
    let phases_of = |seed| {
        let prefix = name(seed) + " ";
        let phase = |row: &Row| Some((row.ratio()?, row.name.split_once(&prefix)?.1.to_owned()));
        let mut phases: Vec<_> = rows.iter().filter_map(phase).collect();
        phases.sort_by(|a, b| a.0.total_cmp(&b.0));
        phases.truncate(phases.partition_point(|phase| phase.0 < CLIFF).max(1));
        Some((phases.first()?.0, seed, phases))
    };
    let mut found: Vec<_> = seeds.filter_map(phases_of).collect();
    found.sort_by(|a, b| a.0.total_cmp(&b.0));
    println!("\nWorst first:");
    for (_, seed, phases) in &found {
        let phases: Vec<_> =
            phases.iter().map(|(ratio, phase)| format!("{} {phase}", short(*ratio))).collect();
        println!("\n{}\n    {}", phases.join(", "), Workload::draw(*seed));
        println!("    make bench ARGS='--search 1 --seed {seed}'");
    }
    let cliffs = found.iter().filter(|workload| workload.0 < CLIFF).count();
    println!("\n{cliffs} of {} workloads have a ratio below {CLIFF}.", found.len());
}
