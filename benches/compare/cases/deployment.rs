//! Replicas, background work, drop-in mode, conversion, and a check of the method with the server's own tool.

use std::process::Command;

use super::cycle::{BATCHED, Load, SINGLY, Timed};
use crate::case::Goal::{AddsAtMost, AtMost, Beside, Ratio, Unset};
use crate::case::{Baseline, Case, PARITY};
use crate::data::Data;
use crate::pipe::Expect;
use crate::run::Run;
use crate::support::host;

pub fn cases() -> Vec<Case> {
    let replicated = |name, load: Load, timed, size| load.case(name, timed, size, PARITY).with_replica();
    let drop_in = |name, load: Load, size, goal| {
        let body = move |run: &mut Run, size| {
            let entries = load.play(run, Timed::Cycle, size);
            assert_eq!(
                run.stage.admin.call("XS.LEN s0").is_error(),
                !run.ours,
                "the stream is of the wrong kind"
            );
            entries
        };
        Case::cpu(name, size, goal, body).against(Baseline::DropInOff)
    };
    vec![
        replicated("replica/add", SINGLY, Timed::Add, 20_000),
        replicated("replica/cycle-1", SINGLY, Timed::Cycle, 10_000),
        replicated("replica/cycle-100", BATCHED, Timed::Cycle, 30_000),
        compression("background/add-and-compress-small", Data::Small, 300_000),
        compression("background/add-and-compress-json", Data::Json, 30_000),
        drop_in("drop-in/cycle-1", SINGLY, 20_000, Ratio(1.8)),
        drop_in("drop-in/cycle-100", Load { madd: false, ..BATCHED }, 30_000, PARITY),
        Case::cpu("drop-in/other-commands", 200_000, AddsAtMost(60.0), get).against(Baseline::DropInOff),
        Case::new("convert/import", 300_000, |run, size| convert(run, size, true)).against(Baseline::Nothing),
        Case::new("convert/export", 100_000, |run, size| convert(run, size, false))
            .against(Baseline::Nothing),
        Case::cpu("cross-check/add-by-benchmark-tool", 100_000, PARITY, benchmark_tool).rounds(3),
    ]
}

/// All threads' CPU time per entry, until the entries are compressed.
fn compression(name: &str, data: Data, size: usize) -> Case {
    let body = move |run: &mut Run, size| {
        run.time_all(|run| {
            run.fill(data, size);
            run.wait_until_cold();
        });
        let (cost, entries) = (run.cost, size as f64);
        run.record("", cost.process as f64 / entries, "ns", Unset);
        run.record("main thread", cost.main_thread as f64 / entries, "ns", Beside);
        run.record(
            "other threads",
            cost.process.saturating_sub(cost.main_thread) as f64 / entries,
            "ns",
            Beside,
        );
    };
    Case::new(name, size, body).rounds(1)
}

fn get(run: &mut Run, calls: usize) -> usize {
    run.ok("SET k 1-1");
    run.time(vec!["GET k"; calls], Expect::Ids(1)).len()
}

fn convert(run: &mut Run, size: usize, import: bool) {
    run.renames = !import;
    run.kept("source", |run| run.fill(Data::Small, size));
    let command = if import { "XS.IMPORT s TO t FORCE" } else { "XS.EXPORT s TO t FORCE" };
    run.time([command], Expect::Sum(size));
    run.ok("DEL t");
    let (cost, entries) = (run.cost, size as f64);
    run.record("", cost.main_thread as f64 / entries, "ns", if import { AtMost(1000.0) } else { Unset });
    run.record("throughput", entries * 1e9 / cost.wall as f64, "/s", Beside);
}

/// `core/add` again, with the `valkey-benchmark` or `redis-benchmark` beside the server as the client.
fn benchmark_tool(run: &mut Run, calls: usize) -> usize {
    let tool =
        host().binary.with_file_name(if host().is_valkey { "valkey-benchmark" } else { "redis-benchmark" });
    let add = run.spell("XADD s * sensor s1 temp 21.5 seq __rand_int__");
    let arguments =
        format!("-h 127.0.0.1 -p {} -c 1 -P 100 -n {calls} -r 100000 -q {add}", run.stage.server.port());
    let output = run.time_all(|_| Command::new(&tool).args(arguments.split(' ')).output());
    let output = output.unwrap_or_else(|error| panic!("cannot run {}: {error}", tool.display()));
    assert!(output.status.success(), "{} failed: {}", tool.display(), output.stderr.escape_ascii());
    run.prepare(["XLEN s"], Expect::Sum(calls));
    calls
}
