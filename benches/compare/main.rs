//! Measures native streams and the module side by side, in one server process. `--help` lists the options.
//!
//! `cases` says what is measured, `case` how the sides take turns, and `run` what a side can do in its turn.
//! `search` draws cases at random, and `nats` is the peer.

mod case;
mod cases;
mod chart;
mod data;
mod files;
mod meter;
mod nats;
mod options;
mod pipe;
mod report;
mod run;
mod search;
mod stall;
#[path = "../../tests/support/mod.rs"]
pub mod support;

use std::error::Error;
use std::path::Path;
use std::process::ExitCode;
use std::time::Instant;
use std::{env, fs};

use case::Case;
use options::Options;
use report::Row;
use run::{Setup, Stage};

/// Enough for the cases with thousands of blocked clients.
const OPEN_FILES: u64 = 8192;

fn main() -> ExitCode {
    match compare() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn compare() -> Result<(), Box<dyn Error>> {
    let Some(options) = Options::parse()? else {
        print!("{}", options::USAGE);
        return Ok(());
    };
    let folder = env::var_os("DATA").filter(|folder| !folder.is_empty());
    let sets = folder.map_or(Ok(Vec::new()), |folder| files::read_folder(Path::new(&folder)))?;
    let cases = options.search().map_or_else(|| cases::all(sets), search::cases);
    let chosen = options.choose(&cases)?;
    if options.list {
        chosen.iter().for_each(|&(case, aof)| println!("{}", case.full_name(aof)));
        return Ok(());
    }

    if chosen.iter().any(|(case, _)| case.is_against_jetstream()) {
        let nats = nats::Program::get()?;
        println!(
            "Under peers/ the first figure is that of NATS JetStream {}, which {}.",
            nats.version,
            nats.syncing()
        );
    }
    rlimit::increase_nofile_limit(OPEN_FILES)?;
    let started = Instant::now();
    let mut rows = measure(&chosen, &options);
    if let Some(seeds) = options.search() {
        search::print_worst(seeds, &rows);
    } else {
        rows.extend(report::geometric_means(&rows));
        report::print_worst(&rows);
        write_files(&rows, &options)?;
    }
    println!("Took {} s.", started.elapsed().as_secs());
    Ok(())
}

/// Neighbours with the same set-up share a server, and so the large streams that it keeps.
fn measure(chosen: &[(&Case, bool)], options: &Options) -> Vec<Row> {
    let mut rows = Vec::new();
    report::print_heading();
    for alike in chosen.chunk_by(|a, b| (&a.0.setup, a.1) == (&b.0.setup, b.1)) {
        let (first, aof) = alike[0];
        let mut stage = Stage::start(Setup { aof, ..first.setup.clone() });
        for (case, _) in alike {
            let measured = case.measure(&mut stage, options);
            measured.iter().for_each(report::print_row);
            rows.extend(measured);
        }
    }
    rows
}

fn write_files(rows: &[Row], options: &Options) -> std::io::Result<()> {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("bench");
    fs::create_dir_all(&folder)?;
    // A quick look at a few rows must not replace the results of a full run.
    let ending = if options.is_partial() { "-partial" } else { "" };
    let stem = report::server_name().to_lowercase().replace(' ', "-") + ending;
    for (extension, text) in [("md", report::markdown(rows, options)), ("svg", chart::draw(rows))] {
        let path = folder.join(format!("{stem}.{extension}"));
        fs::write(&path, text)?;
        println!("Wrote {}", path.display());
    }
    Ok(())
}
