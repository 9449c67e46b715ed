//! Memory and replication traffic. Each case has a new server, so the module's fixed costs count.

use crate::case::Goal::{AtMost, Beside, Ratio};
use crate::case::{Case, Pool};
use crate::data::{Data, Fields, bytes_sent};
use crate::files::Set;
use crate::pipe::{Expect, Id};
use crate::run::Run;
use crate::support::Reply;

/// A set is loaded into as many keys as it takes to send this much, and once into each.
const LOADED_BYTES: usize = 24_000_000;
const GENERATED_BYTES: usize = 4_000_000;
/// Larger entries compress so well that they would flatter a mean.
const POOLED_BELOW_BYTES: usize = 2048;
const SET_TARGET: f64 = 4.0;
const FILES: Pool = Pool { name: "files", target: 14.0 };
/// Their random identifiers and timings leave less to gain.
const GENERATED: Pool = Pool { name: "generated sets", target: 11.0 };

pub fn cases(files: Vec<Set>) -> Vec<Case> {
    let generated = [
        ("sensor", Data::Sensor),
        ("metrics", Data::Metrics),
        ("logs", Data::Logs),
        ("orders", Data::Orders),
        ("ticks", Data::Ticks),
        ("json", Data::Json),
    ];
    let mut cases: Vec<_> = files.into_iter().map(file).collect();
    cases.extend(generated.map(|(name, data)| generate(name, data, SET_TARGET).pool(Some(GENERATED))));
    cases.extend([
        generate("retail", Data::Retail, SET_TARGET),
        generate("uuid-jobs", Data::Jobs, 2.5).headline("Jobs with random UUIDs"),
        generate("random-bytes", Data::Random, 1.0),
        pending("batches-of-10", 10, 1, 10.0).headline("Pending entries"),
        pending("singly-to-100-consumers", 1, 100, 5.0),
        Case::new("space/one-entry-stream", 20_000, one_entry_streams).headline("A stream of one entry"),
        // Enough that what is left outweighs the connection's own buffers.
        Case::new("space/98-percent-deleted", 5_000_000, mostly_deleted),
        Case::new("space/replication-per-delivery", 50_000, replication).with_replica(),
    ]);
    cases.into_iter().map(|case| case.rounds(1).on_a_new_server()).collect()
}

fn total_bytes(entries: &[Fields]) -> usize {
    entries.iter().map(|entry| bytes_sent(entry)).sum()
}

fn file(Set { name, entries }: Set) -> Case {
    let pool = (total_bytes(&entries) / entries.len() < POOLED_BELOW_BYTES).then_some(FILES);
    let body = move |run: &mut Run, bytes| load(run, &entries, bytes, SET_TARGET);
    Case::new(format!("space/file/{name}"), LOADED_BYTES, body).pool(pool)
}

fn generate(name: &str, data: Data, target: f64) -> Case {
    Case::new(format!("space/generated/{name}"), LOADED_BYTES, move |run, bytes| {
        let mut sent = 0;
        let fits = |entry: &Fields| {
            sent += bytes_sent(entry);
            sent <= GENERATED_BYTES
        };
        load(run, &data.entries().take_while(fits).collect::<Vec<_>>(), bytes, target);
    })
}

fn load(run: &mut Run, entries: &[Fields], bytes: usize, target: f64) {
    let sent = total_bytes(entries);
    // A tiny file still must not become millions of keys.
    let keys = bytes.div_ceil(sent.max(1)).min(10_000);
    let before = run.starting_memory();
    (0..keys).for_each(|key| drop(run.add(&format!("s{key}"), entries)));
    record_size(run, before, keys, keys * entries.len(), target);
    if run.ours {
        verify_round_trip(run, entries);
    }
}

/// Records the growth since `before` for each of `count` things, and how far `MEMORY USAGE` of the keys
/// from `s0` on is from it.
fn record_size(run: &mut Run, before: f64, keys: usize, count: usize, target: f64) {
    let grown = run.settled_memory() - before;
    let usages = run.stage.admin.all_ok((0..keys).map(|key| format!("MEMORY USAGE s{key} SAMPLES 0")));
    let reported = usages.iter().map(Reply::int).sum::<i64>() as f64;
    run.record("", grown / count as f64, "B", Ratio(target));
    run.record("usage error", 100.0 * (reported / grown - 1.0).abs(), "%", AtMost(15.0));
    run.record("MEMORY USAGE", reported / count as f64, "B", Beside);
}

/// The entries of `s0` come back unchanged from a group read, and again after acknowledgement and a restart.
fn verify_round_trip(run: &mut Run, entries: &[Fields]) {
    let compare = |reply: &Reply, when: &str| {
        assert_eq!(reply.items().len(), entries.len(), "entries are missing {when}");
        for (number, (got, sent)) in (1..).zip(reply.items().iter().zip(entries)) {
            let got = got[1].pairs().into_iter().map(|(name, value)| (name.bytes(), value.bytes()));
            assert!(got.eq(sent.iter().map(|(n, v)| (&n[..], &v[..]))), "entry {number} has changed {when}");
        }
    };
    run.ask("XGROUP CREATE s0 g 0");
    let delivered = run.ask("XREADGROUP GROUP g c STREAMS s0 >");
    compare(&delivered[0][1], "in a group read");
    let ids = delivered[0][1].ids();
    run.prepare([format!("XACK s0 g {}", ids.join(" "))], Expect::Sum(entries.len()));
    run.ask("SAVE");
    run.stage.restart();
    let reloaded = run.ask("XRANGE s0 - +");
    compare(&reloaded, "after a restart");
    assert!(reloaded.ids() == ids, "IDs have changed after a restart");
    let group = &run.ask("XINFO GROUPS s0")[0];
    assert_eq!((group["pending"].int(), group["lag"].int()), (0, 0), "the group has changed after a restart");
}

fn pending(name: &str, count: usize, consumers: usize, target: f64) -> Case {
    Case::new(format!("space/pending/{name}"), 200_000, move |run, size| {
        run.fill(Data::Small, size);
        run.ok("XGROUP CREATE s g 0");
        let before = run.settled_memory();
        let read = |call| format!("XREADGROUP GROUP g c{} COUNT {count} STREAMS s >", call % consumers);
        run.prepare((0..size / count).map(read), Expect::Ids(count));
        // The server's own buffers can shrink by more than a packed list grows.
        let grown = (run.settled_memory() - before).max(1.0);
        run.record("", grown / size as f64, "B", Ratio(target));
    })
}

fn one_entry_streams(run: &mut Run, streams: usize) {
    let before = run.starting_memory();
    run.prepare(
        (0..streams).map(|key| format!("XADD s{key} * sensor s1 temp 21.5 seq {key}")),
        Expect::Ids(1),
    );
    record_size(run, before, streams, streams, 10.0);
}

/// Per entry that is left.
fn mostly_deleted(run: &mut Run, size: usize) {
    let before = run.starting_memory();
    let ids = run.add("s0", Data::Small.entries().take(size));
    run.prepare(ids.chunks(50).map(|ids| format!("XDEL s0 {}", Id::join(&ids[1..]))), Expect::Sum(49));
    record_size(run, before, 1, size / 50, 20.0);
}

fn replication(run: &mut Run, size: usize) {
    let offset = |run: &mut Run| run.stage.admin.info("replication").number("master_repl_offset");
    run.fill(Data::Small, size);
    run.ok("XGROUP CREATE s g 0");
    let before = offset(run);
    run.prepare(vec!["XREADGROUP GROUP g c COUNT 100 STREAMS s >"; size / 100], Expect::Ids(100));
    let sent = offset(run) - before;
    run.stage.replica.as_ref().expect("the case has a replica").assert_mirrors(&run.stage.server);
    run.record("", sent as f64 / size as f64, "B", Ratio(50.0));
}
