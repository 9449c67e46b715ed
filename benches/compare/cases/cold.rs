//! Reads of entries that are compressed and not cached.
//!
//! The streams are several times the size of the block cache, whatever the scale. Sequential cases take
//! their slices in rotation, and point reads jump by the golden ratio, so a block is long gone from the
//! cache when it is next read.

use std::rc::Rc;

use crate::case::Goal::{self, Ratio, Unset};
use crate::case::{Case, by_server};
use crate::data::Data;
use crate::pipe::{Expect, Id};
use crate::run::Run;

const SMALL_ENTRIES: usize = 1_000_000;
const JSON_ENTRIES: usize = 50_000;
const SLICES: usize = 10;
const POINT_READS: usize = 1000;
const GOLDEN_RATIO: f64 = 0.618_033_988_749_895;

type Stream = fn(&mut Run) -> Rc<[Id]>;

pub fn cases() -> Vec<Case> {
    let in_order = Ratio(by_server(4.0, 1.4));
    vec![
        pages("range-100", small, in_order, |ids| format!("XRANGE s {} + COUNT 100", ids[1]))
            .headline("Cold range of 100"),
        pages("read-100", small, in_order, |ids| format!("XREAD COUNT 100 STREAMS s {}", ids[0])),
        pages("revrange-100", small, Unset, |ids| format!("XREVRANGE s {} - COUNT 100", ids[100])),
        pages("range-100-json", json, Ratio(0.8), |ids| format!("XRANGE s {} + COUNT 100", ids[1]))
            .headline("Cold range of 100, 750 B of JSON"),
        Case::cpu("cold/readgroup-100", 0, Unset, read_group),
        Case::cpu("cold/scan-1-percent", 0, Ratio(8.0), scan).headline("Cold scan matching 1%"),
        points("range-1", |id| format!("XRANGE s {id} + COUNT 1")).headline("One cold entry at random"),
        points("claim-1", |id| format!("XCLAIM s g other 0 {id}")),
    ]
}

fn small(run: &mut Run) -> Rc<[Id]> {
    run.kept("small", |run| {
        let ids = run.fill(Data::Small, SMALL_ENTRIES + 1);
        run.deliver("", SMALL_ENTRIES);
        ids
    })
}

fn json(run: &mut Run) -> Rc<[Id]> {
    run.kept("json", |run| run.fill(Data::Json, JSON_ENTRIES + 1))
}

/// The IDs to read next, preceded by the one before them.
fn next_slice<'a>(run: &mut Run, ids: &'a [Id]) -> &'a [Id] {
    let length = ids.len() / SLICES;
    &ids[run.next_position() as usize % SLICES * length..][..=length]
}

/// `command` gets the IDs of a page of 100, preceded by the one before it.
fn pages(name: &str, stream: Stream, goal: Goal, command: fn(&[Id]) -> String) -> Case {
    Case::cpu(format!("cold/{name}"), 0, goal, move |run, _| {
        let ids = stream(run);
        let pages = next_slice(run, &ids).windows(101).step_by(100);
        run.time(pages.map(command), Expect::Ids(100)).len()
    })
}

fn points(name: &str, command: fn(Id) -> String) -> Case {
    Case::cpu(format!("cold/{name}"), 0, Ratio(0.2), move |run, _| {
        let ids = small(run);
        read_at_random(run, &ids[..SMALL_ENTRIES], command)
    })
}

/// Times `command` on IDs that lie far apart, and returns how many.
pub fn read_at_random(run: &mut Run, ids: &[Id], command: fn(Id) -> String) -> usize {
    let mut next = || ids[((run.next_position() as f64 * GOLDEN_RATIO).fract() * ids.len() as f64) as usize];
    let commands: Vec<_> = (0..POINT_READS).map(|_| command(next())).collect();
    run.time(commands, Expect::Ids(1)).len()
}

fn read_group(run: &mut Run, _: usize) -> usize {
    let ids = small(run);
    let slice = next_slice(run, &ids);
    run.ok(&format!("XGROUP CREATE s late {}", slice[0]));
    let reads = vec!["XREADGROUP GROUP late c COUNT 100 STREAMS s >"; slice.len() / 100];
    let delivered = run.time(reads, Expect::Ids(100)).len();
    run.ok("XGROUP DESTROY s late");
    delivered
}

/// Per entry looked at. The native side can only fetch them all.
fn scan(run: &mut Run, _: usize) -> usize {
    let ids = small(run);
    let slice = next_slice(run, &ids);
    let (first, last) = (slice[1], slice[slice.len() - 1]);
    if !run.ours {
        let ranges = slice[1..].iter().step_by(100).map(|id| format!("XRANGE s {id} + COUNT 100"));
        return run.time(ranges, Expect::Ids(100)).len();
    }
    let mut client = run.client();
    let mut matches = 0;
    run.time_all(|_| {
        let mut cursor = Some(first.to_string());
        while let Some(start) = cursor {
            let reply = client.ok(format!("XS.SCAN s {start} {last} WHERE sensor = s7 COUNT 100"));
            matches += reply[1].items().len();
            cursor = (!reply[0].is_nil()).then(|| reply[0].text());
        }
    });
    let skipped = ids.iter().position(|&id| id == first).expect("the slice is of these IDs");
    let entries = Data::Small.entries().skip(skipped).take(slice.len() - 1);
    assert_eq!(
        matches,
        entries.filter(|entry| entry[0].1 == b"s7").count(),
        "XS.SCAN found the wrong number"
    );
    slice.len() - 1
}
