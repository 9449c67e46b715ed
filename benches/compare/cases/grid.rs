//! The cycle and its parts: on small entries, on other shapes, and over many streams and groups.

use super::cycle::Timed::{Ack, Add, Cycle, Read, ReadAndAck};
use super::cycle::{BATCHED, LEASED, Load, SINGLY, WORK_QUEUE};
use crate::case::Goal::Ratio;
use crate::case::{Case, PARITY, by_server};
use crate::data::Data;
use crate::pipe::Expect;

pub fn core() -> Vec<Case> {
    let case = |name, load: Load, timed, target| {
        let size = if load.count == 1 { 20_000 } else { 50_000 };
        load.case(format!("core/{name}"), timed, size, Ratio(target)).round_trips(load.count)
    };
    vec![
        case("add", SINGLY, Add, 1.0).aof_ceiling(1.06, 1.10).headline("Add"),
        case("madd-100", BATCHED, Add, 4.0).headline("Add in batches of 100"),
        case("readgroup-1", SINGLY, Read, by_server(3.3, 3.0)).headline("Group read of 1"),
        case("readgroup-10", Load { count: 10, ..SINGLY }, Read, by_server(6.0, 2.8)),
        case("readgroup-100", BATCHED, Read, by_server(8.0, 3.0)).headline("Group read of 100"),
        case("ack-1", SINGLY, Ack, 1.2).aof_ceiling(1.2, 1.4),
        case("ack-100", BATCHED, Ack, 3.5).aof_ceiling(2.9, 4.2).headline("Acknowledge 100"),
        case("cycle-1", SINGLY, Cycle, by_server(2.1, 2.0))
            .aof_target(1.7)
            .headline("Add, read, acknowledge: one at a time"),
        case("cycle-100", BATCHED, Cycle, by_server(6.0, 4.1))
            .headline("Add, read, acknowledge: batches of 100"),
        case("read-ack-100-leased", LEASED, ReadAndAck, 2.0),
        case("cycle-100-work-queue", WORK_QUEUE, Cycle, 2.5).headline("The same with leases and retention"),
    ]
}

pub fn shapes() -> Vec<Case> {
    let shapes = [
        ("10B", 1, 10, false, 10_000),
        ("100B", 5, 100, false, 10_000),
        ("1KB", 5, 1000, false, 4000),
        ("10KB", 1, 10_000, false, 1000),
        ("50-fields", 50, 500, false, 2000),
        ("mixed-names", 5, 100, true, 10_000),
        ("50-mixed-names", 50, 500, true, 2000),
    ];
    let cases = shapes.into_iter().flat_map(|(name, fields, bytes, mixed, size)| {
        let data = Data::Text { fields, bytes, mixed };
        [
            Load { data, ..SINGLY }.case(format!("shape/{name}/add"), Add, size, PARITY),
            Load { data, count: 100, ..SINGLY }.case(
                format!("shape/{name}/readgroup-100"),
                Read,
                size,
                PARITY,
            ),
            Case::cpu(format!("shape/{name}/range-100"), size, PARITY, move |run, size| {
                let ids = run.fill(data, size);
                let ranges = ids.iter().step_by(100).map(|id| format!("XRANGE s {id} + COUNT 100"));
                run.time(ranges, Expect::Ids(100)).len()
            }),
        ]
    });
    cases.collect()
}

pub fn layouts() -> Vec<Case> {
    let many = Load { streams: 10_000, ..SINGLY };
    let layouts = [
        ("10000-streams/add", many, Add, 40_000),
        ("10000-streams/add-maxlen", Load { trim: ("MAXLEN 5", 5), ..many }, Add, 20_000),
        ("10000-streams/cycle-1", many, Cycle, 20_000),
        ("1-stream/add-maxlen", Load { trim: ("MAXLEN 1000", 1000), ..SINGLY }, Add, 20_000),
        ("1-stream/add-maxlen-approximate", Load { trim: ("MAXLEN ~ 1000", 1000), ..SINGLY }, Add, 20_000),
        ("100-groups/cycle-10", Load { groups: 100, count: 10, ..SINGLY }, Cycle, 1000),
        ("100-groups/cycle-100", Load { groups: 100, ..BATCHED }, Cycle, 1000),
        ("shuffled/ack-1", Load { shuffled: true, ..SINGLY }, Ack, 20_000),
        ("shuffled/ack-100", Load { shuffled: true, ..BATCHED }, Ack, 50_000),
        ("resp3/cycle-1", Load { resp3: true, ..SINGLY }, Cycle, 10_000),
        ("resp3/cycle-100", Load { resp3: true, ..BATCHED }, Cycle, 30_000),
        ("lua/cycle-1", Load { lua: true, ..SINGLY }, Cycle, 5000),
        ("lua/cycle-100", Load { lua: true, ..BATCHED }, Cycle, 10_000),
    ];
    layouts.map(|(name, load, timed, size)| load.case(format!("grid/{name}"), timed, size, PARITY)).into()
}
