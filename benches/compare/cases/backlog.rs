//! Single commands that native streams answer in time proportional to a backlog. Times are per call.

use crate::case::Goal::Ratio;
use crate::case::{Baseline, Case};
use crate::data::Data;
use crate::pipe::{Expect, Id};
use crate::run::Run;

const PENDING: usize = 1_000_000;
const BLOCKED_READERS: usize = 2000;

pub fn cases() -> Vec<Case> {
    let idle = "XPENDING s g IDLE 86400000 - + 10";
    vec![
        Case::cpu("backlog/add-with-2000-blocked", 0, Ratio(20.0), add_with_blocked_readers).rounds(3),
        Case::cpu("backlog/del-100000-ids", 100_000, Ratio(5.0), delete_many).rounds(3),
        repeated("pending-idle-no-match", 100.0, idle, Expect::Items(0)),
        on_a_copy("delconsumer", "XGROUP DELCONSUMER s g c", |pending| pending),
        on_a_copy("destroy", "XGROUP DESTROY s g", |_| 1),
        repeated("add-acked-maxlen", 1000.0, "XADD s ACKED MAXLEN 1000 * a 1", Expect::Ids(1))
            .against(Baseline::Redis8),
        Case::cpu("rdb/save", PENDING, Ratio(5.0), |run, pending| snapshot(run, pending, true)).rounds(3),
        Case::cpu("rdb/load", PENDING, Ratio(10.0), |run, pending| snapshot(run, pending, false)).rounds(3),
    ]
}

/// As many entries again wait behind the pending ones.
fn build(run: &mut Run, pending: usize) -> Vec<Id> {
    let ids = run.fill(Data::Small, 2 * pending);
    run.deliver("", pending);
    ids
}

fn repeated(name: &str, target: f64, command: &'static str, expect: Expect) -> Case {
    let body = move |run: &mut Run, pending| {
        run.kept("backlog", |run| build(run, pending));
        run.time([command; 3], expect);
        3
    };
    Case::cpu(format!("backlog/{name}"), PENDING, Ratio(target), body).rounds(3)
}

fn on_a_copy(name: &str, command: &'static str, reply: fn(usize) -> usize) -> Case {
    let body = move |run: &mut Run, pending| {
        run.kept("backlog", |run| build(run, pending));
        run.prepare(["COPY s s DB 0"], Expect::Sum(1));
        run.select(0);
        run.time([command], Expect::Sum(reply(pending)));
        1
    };
    Case::cpu(format!("backlog/{name}"), PENDING, Ratio(20.0), body).rounds(3)
}

/// Every other entry goes, so no block is simply dropped.
fn delete_many(run: &mut Run, count: usize) -> usize {
    let ids: Vec<_> = run.fill(Data::Small, 2 * count).into_iter().step_by(2).collect();
    run.time([format!("XDEL s {}", Id::join(&ids))], Expect::Sum(count));
    1
}

fn add_with_blocked_readers(run: &mut Run, _: usize) -> usize {
    const ADDS: usize = 100;
    run.ok("XGROUP CREATE s g $ MKSTREAM");
    let mut readers: Vec<_> = (0..BLOCKED_READERS).map(|_| run.client()).collect();
    super::blocking::block_all(run, &mut readers);
    let add = run.batch_of(["XADD s * a 1"], Expect::Ids(1));
    run.time_all(|run| (0..ADDS).for_each(|_| drop(run.play(&add, false))));
    assert_eq!(run.ask("XPENDING s g")[3].items().len(), ADDS, "each entry goes to another reader");
    drop(readers);
    run.stage.wait_for_blocked(0);
    ADDS
}

/// Each side has its own file, so that the server holds one stream at a time.
fn snapshot(run: &mut Run, pending: usize, time_the_save: bool) -> usize {
    let file = if run.ours { "ours.rdb" } else { "native.rdb" };
    run.ok(&format!("CONFIG SET dbfilename {file}"));
    if !run.stage.server.dir().join(file).exists() {
        build(run, pending);
        run.wait_until_cold();
        run.ok("SAVE");
        run.stage.clear();
    }
    run.play(&run.batch_of(["DEBUG RELOAD NOSAVE"], Expect::Success), !time_the_save);
    if time_the_save {
        run.time(["SAVE"], Expect::Success);
    }
    run.prepare(["XLEN s"], Expect::Sum(2 * pending));
    run.prepare(["XPENDING s g"], Expect::Sum(pending));
    1
}
