//! Work that could hold the whole server. Entries are cold, and each round takes a copy of a stream that is built once.

use crate::case::Goal::{AtMost, Unset};
use crate::case::{Baseline, Case, Goal};
use crate::data::Data;
use crate::pipe::{Expect, Id};
use crate::run::Run;
use crate::stall::{SHORT_STEP, unix_ms, watch};
use crate::support::{Client, wait_until};

const MILLION: usize = 1_000_000;
const MS_PER_MILLION: f64 = 50.0;
const MOST_LATE_MS: f64 = 10.0;
const SET_LEASE: &str = "XS.GROUP CFGSET s g LEASE 3600000";
const ORDERED_GROUP: &str = "XS.GROUP CREATE s g 0 LEASE 3600000 ORDERBY customer";

/// Puts a stream with this many items at `s`.
type State = fn(&mut Run, usize);

pub fn cases() -> Vec<Case> {
    let cases = [
        Case::new("stalls/read-behind-hot-value-10KB", 10_000, read_behind_large),
        Case::new("stalls/read-behind-hot-value-2M", 2 * MILLION, read_behind_small),
        Case::new("stalls/bury-600-of-100KB", 0, |run, _| bury(run, "100 KB", 600, 100_000, SHORT_STEP)),
        Case::new("stalls/bury-200-of-1MB", 0, |run, _| bury(run, "1 MB", 200, MILLION, Unset)),
        Case::new("stalls/scan-100KB-among-small", 0, |run, _| scan(run, 1)),
        Case::new("stalls/scan-256-clauses", 0, |run, _| scan(run, 256)),
        read_after_rewind("pending", leased),
        read_after_rewind("dead", dead),
        on_everything("dead-retry-all", dead, "XS.DEAD RETRY s g ALL"),
        on_everything("dead-drop-all", dead, "XS.DEAD DROP s g ALL"),
        on_everything("leased-delconsumer", leased, "XS.GROUP DELCONSUMER s g c"),
        on_everything("set-lease", pending, SET_LEASE),
        on_everything("setid-with-held", held, "XS.GROUP SETID s g $"),
        on_everything("trim-over-pending", pending, "XS.TRIM s MAXLEN 0"),
        on_everything("trim-over-leased", leased, "XS.TRIM s MAXLEN 0"),
        Case::new("stalls/rank-after-middle-block-goes", 5 * MILLION, rank_after_drop),
    ];
    let among_keys = Case::new("stalls/late", 3 * MILLION, lateness).rounds(1).on_a_new_server();
    let cases = cases.into_iter().map(|case| case.rounds(3)).chain([among_keys]);
    cases.map(|case| case.against(Baseline::Nothing)).collect()
}

fn copy_of(run: &mut Run, name: &'static str, build: impl FnOnce(&mut Run)) {
    run.kept(name, |run| {
        run.ok("XS.CFGSET s MKSTREAM IDS COUNTER");
        build(run);
        Vec::new()
    });
    run.prepare(["COPY s s DB 0"], Expect::Sum(1));
    run.select(0);
}

/// Thousands of entries, all for one customer.
fn add_small(run: &mut Run, count: usize) {
    let values: String = (0..1000).map(|amount| format!(" hot {amount}")).collect();
    let add = format!("XS.MADD s FIELDS 2 customer amount VALUES{values}");
    run.prepare(std::iter::repeat_n(add, count / 1000), Expect::Ids(2));
}

fn add_large(run: &mut Run, count: usize, bytes: usize) {
    let bodies = Data::Text { fields: 1, bytes, mixed: false }.entries().take(count);
    run.add("s", bodies.map(|body| [vec![(b"customer".into(), b"hot".into())], body].concat()));
}

pub fn wait_until_dead(client: &mut Client, count: usize) {
    wait_until("every entry is dead", || client.ok("XS.STATS s")["groups"][0]["dead"].int() == count as i64);
}

fn pending(run: &mut Run, count: usize) {
    copy_of(run, "pending", |run| {
        add_small(run, count);
        run.deliver("", count);
    });
}

fn leased(run: &mut Run, count: usize) {
    pending(run, count);
    run.ok(SET_LEASE);
}

fn dead(run: &mut Run, count: usize) {
    copy_of(run, "dead", |run| {
        add_small(run, count);
        run.deliver("", count);
        run.ok("XS.GROUP CFGSET s g LEASE 1 MAXDELIVER 1");
        wait_until_dead(&mut run.client(), count);
        run.ok(SET_LEASE);
    });
}

fn held(run: &mut Run, count: usize) {
    copy_of(run, "held", |run| {
        add_small(run, count);
        run.ok(&format!("{ORDERED_GROUP} MAXHELD 0"));
        read_one(&mut run.client(), 2);
    });
    assert_eq!(run.ask("XS.STATS s")["groups"][0]["held"].int(), count as i64 - 1);
}

/// Asks for `count` entries where only one can be given.
fn read_one(client: &mut Client, count: usize) {
    let reply = client.ok(format!("XS.READGROUP GROUP g c COUNT {count} STREAMS s >"));
    assert_eq!(reply[0][1].items().len(), 1, "the read got the wrong number of entries");
}

fn read_behind_large(run: &mut Run, count: usize) {
    copy_of(run, "10 KB", |run| add_large(run, count, 10_000));
    run.ok(ORDERED_GROUP);
    watch(run, |client| read_one(client, 2)).record(run, SHORT_STEP);
}

fn read_behind_small(run: &mut Run, count: usize) {
    copy_of(run, "small", |run| add_small(run, count));
    run.ok(&format!("{ORDERED_GROUP} MAXHELD 0"));
    watch(run, |client| read_one(client, 2)).record(run, SHORT_STEP);
}

fn bury(run: &mut Run, name: &'static str, count: usize, bytes: usize, goal: Goal) {
    copy_of(run, name, |run| {
        add_large(run, count, bytes);
        run.ok("XS.GROUP CREATE s g 0");
        run.prepare(vec!["XS.READGROUP GROUP g c COUNT 1 STREAMS s >"; count], Expect::Ids(1));
    });
    let stall = watch(run, |client| {
        client.ok("XS.GROUP CFGSET s g LEASE 20 MAXDELIVER 1");
        wait_until_dead(client, count);
    });
    stall.record(run, goal);
}

/// Only the last clause fails, so all are tried.
fn scan(run: &mut Run, clauses: usize) {
    copy_of(run, "mixed", |run| {
        add_small(run, 20_000);
        add_large(run, 600, 100_000);
        add_small(run, 280_000);
    });
    let filter = "WHERE amount >= 0 ".repeat(clauses - 1) + "WHERE amount < 0";
    let stall = watch(run, |client| {
        let mut cursor = Some("-".to_owned());
        while let Some(start) = cursor {
            let reply = client.ok(format!("XS.SCAN s {start} 40000 {filter}"));
            reply[1].is("[]");
            cursor = (!reply[0].is_nil()).then(|| reply[0].text());
        }
    });
    stall.record(run, SHORT_STEP);
}

fn read_after_rewind(name: &str, state: State) -> Case {
    Case::new(format!("stalls/read-after-setid-0-over-1M-{name}"), MILLION, move |run, count| {
        state(run, count);
        run.ok("XS.ADD s * customer new amount 1");
        run.ok("XS.GROUP SETID s g 0");
        watch(run, |client| read_one(client, 1)).record(run, SHORT_STEP);
    })
}

fn on_everything(name: &str, state: State, command: &'static str) -> Case {
    Case::new(format!("stalls/{name}-per-1M"), MILLION, move |run, count| {
        state(run, count);
        let stall = watch(run, |client| assert!(!client.ok(command).matches(":0"), "{command} did nothing"));
        stall.times(MILLION as f64 / count as f64).record(run, AtMost(MS_PER_MILLION));
    })
}

fn rank_after_drop(run: &mut Run, count: usize) {
    /// Enough to cover a whole block, wherever it starts.
    const DELETED: usize = 2048;
    copy_of(run, "long", |run| add_small(run, count));
    let rank = format!("XS.COUNT s - {}", count - 1);
    run.prepare([&rank], Expect::Sum(count - 1));
    let ids: Vec<_> = (count / 4..).take(DELETED).map(|ms| Id(ms as u64, 0)).collect();
    let stall = watch(run, |client| {
        client.ok(format!("XS.DEL s {}", Id::join(&ids)));
        assert_eq!(client.ok(&rank).int() as usize, count - 1 - DELETED);
    });
    stall.record(run, SHORT_STEP);
}

/// From a deadline to its keyspace event, for a stream that has moved among many keys.
fn lateness(run: &mut Run, keys: usize) {
    const LEAD_MS: u64 = 100;
    let schedule = [format!("XS.SCHEDULE ADD s IN {LEAD_MS} a 1")];
    let lease = [
        format!("XS.GROUP CREATE s g 0 MKSTREAM LEASE {LEAD_MS} MAXDELIVER 1"),
        "XS.ADD s * a 1".into(),
        "XS.READGROUP GROUP g c STREAMS s >".into(),
    ];
    let moves: [([&str; 2], &[&str], &[&str]); 3] = [
        (["schedule after RENAME", "lease after RENAME"], &["RENAME s t", "XS.LEN t"], &["DEL t"]),
        (["schedule after MOVE", "lease after MOVE"], &["MOVE s 1"], &["SELECT 1", "DEL s", "SELECT 0"]),
        (["schedule after SWAPDB", "lease after SWAPDB"], &["SWAPDB 0 1"], &["SWAPDB 0 1", "DEL s"]),
    ];
    run.ok(&format!("DEBUG POPULATE {keys}"));
    run.ok("CONFIG SET notify-keyspace-events EA");
    for (labels, there, back) in moves {
        for (label, (start, event)) in labels.into_iter().zip([(&schedule[..], "xadd"), (&lease, "xdead")]) {
            let mut listener = run.client();
            listener.ok(format!("PSUBSCRIBE __keyevent@*__:{event}"));
            let due = unix_ms() + LEAD_MS as f64;
            run.prepare(start.iter().map(String::as_str).chain(there.iter().copied()), Expect::Success);
            listener.read();
            run.record(label, unix_ms() - due, "ms", AtMost(MOST_LATE_MS));
            run.prepare(back, Expect::Success);
        }
    }
}
