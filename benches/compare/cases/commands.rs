//! Every command on a warm stream of small entries with one group. Times are per call.

use crate::case::{Baseline, Case, Goal, PARITY};
use crate::data::Data;
use crate::pipe::Expect::{self, Ids, Items, Success, Sum};
use crate::pipe::Id;
use crate::run::Run;

const ENTRIES: usize = 10_000;

/// A name; how many entries each call is about; commands to prepare with, between semicolons; the command;
/// and its reply. A command with a `{placeholder}` is sent once for each such run of entries: see [`expand`].
type Line = (&'static str, usize, &'static str, &'static str, Expect);

const PENDING: &str = "XREADGROUP GROUP g c STREAMS s >";
const LEASED: &str = "XS.GROUP CFGSET s g LEASE 60000; XREADGROUP GROUP g c STREAMS s >";
const DEAD: &str = "XS.GROUP CFGSET s g LEASE 60000; XREADGROUP GROUP g c STREAMS s >; \
    XS.NACK s g FATAL IDS {n} {ids}; XS.CFGSET t MKSTREAM RETAIN ALL";
const SCHEDULED: &str = "XS.SCHEDULE ADD s IN 600000 a {call}";

#[rustfmt::skip]
const EVERYWHERE: &[Line] = &[
    ("add-explicit-id", 1, "", "XADD t {first} a {call}", Ids(1)),
    ("add-explicit-time", 1, "", "XADD t 5-* a {call}", Ids(1)),
    ("add-minid", 1, "", "XADD s MINID {first} * a {call}", Ids(1)),
    ("len", 1, "", "XLEN s", Sum(ENTRIES)),
    ("range-1", 1, "", "XRANGE s {first} + COUNT 1", Ids(1)),
    ("range-100", 100, "", "XRANGE s {first} + COUNT 100", Ids(100)),
    ("revrange-newest", 1, "", "XREVRANGE s + - COUNT 1", Ids(1)),
    ("revrange-100", 100, "", "XREVRANGE s {last} - COUNT 100", Ids(100)),
    ("read-1", 1, "", "XREAD COUNT 1 STREAMS s {before}", Ids(1)),
    ("read-100", 100, "", "XREAD COUNT 100 STREAMS s {before}", Ids(100)),
    ("read-nothing", 1, "", "XREAD STREAMS s $", Ids(0)),
    ("del-1", 1, "", "XDEL s {ids}", Sum(1)),
    ("del-100", 100, "", "XDEL s {ids}", Sum(100)),
    ("trim-maxlen-1", 1, "", "XTRIM s MAXLEN {left}", Sum(1)),
    ("trim-maxlen-approximate", 100, "", "XTRIM s MAXLEN ~ {left}", Success),
    ("trim-minid-100", 100, "", "XTRIM s MINID {after}", Sum(100)),
    ("trim-nothing", 1, "", "XTRIM s MAXLEN 1000000", Sum(0)),
    ("setid", 1, "", "XSETID s 9000000000000-{call}", Success),
    ("group-create", 1, "", "XGROUP CREATE s g{call} $", Success),
    ("group-setid", 1, "", "XGROUP SETID s g {first}", Success),
    ("group-destroy", 1, "XGROUP CREATE s g{call} $", "XGROUP DESTROY s g{call}", Sum(1)),
    ("group-createconsumer", 1, "", "XGROUP CREATECONSUMER s g c{call}", Sum(1)),
    ("group-delconsumer", 1, "XREADGROUP GROUP g c{call} COUNT 1 STREAMS s >", "XGROUP DELCONSUMER s g c{call}", Sum(1)),
    ("readgroup-new-consumer", 1, "", "XREADGROUP GROUP g c{call} COUNT 1 STREAMS s >", Ids(1)),
    ("readgroup-noack-100", 100, "", "XREADGROUP GROUP g c COUNT 100 NOACK STREAMS s >", Ids(100)),
    ("readgroup-history-100", 100, PENDING, "XREADGROUP GROUP g c COUNT 100 STREAMS s {before}", Ids(100)),
    ("readgroup-nothing", 1, PENDING, "XREADGROUP GROUP g c STREAMS s >", Ids(0)),
    ("ack-nothing", 1, "", "XACK s g {ids}", Sum(0)),
    ("pending-summary", 1, PENDING, "XPENDING s g", Sum(ENTRIES)),
    ("pending-100", 100, PENDING, "XPENDING s g {first} + 100", Ids(100)),
    ("pending-consumer-100", 100, PENDING, "XPENDING s g {first} + 100 c", Ids(100)),
    ("claim-1", 1, PENDING, "XCLAIM s g d 0 {ids}", Ids(1)),
    ("claim-100", 100, PENDING, "XCLAIM s g d 0 {ids}", Ids(100)),
    ("claim-justid-100", 100, PENDING, "XCLAIM s g d 0 {ids} JUSTID", Ids(100)),
    ("autoclaim-100", 100, PENDING, "XAUTOCLAIM s g d 0 {first} COUNT 100", Ids(101)),
    ("info-stream", 5, PENDING, "XINFO STREAM s", Ids(5)),
    ("info-stream-full", 20, PENDING, "XINFO STREAM s FULL", Ids(34)),
    ("info-groups", 2, PENDING, "XINFO GROUPS s", Items(1)),
    ("info-consumers", 2, PENDING, "XINFO CONSUMERS s g", Items(1)),
];

#[rustfmt::skip]
const REDIS_8: &[Line] = &[
    ("delex-1", 1, "", "XDELEX s IDS 1 {ids}", Sum(1)),
    ("delex-delref-100", 100, PENDING, "XDELEX s DELREF IDS 100 {ids}", Sum(100)),
    ("ackdel-1", 1, PENDING, "XACKDEL s g IDS 1 {ids}", Sum(1)),
    ("ackdel-acked-100", 100, PENDING, "XACKDEL s g ACKED IDS 100 {ids}", Sum(100)),
    ("trim-delref-100", 100, PENDING, "XTRIM s MAXLEN {left} DELREF", Sum(100)),
    ("trim-acked-100", 100, "XGROUP SETID s g $", "XTRIM s MAXLEN {left} ACKED", Sum(100)),
    ("nack-1", 1, PENDING, "XNACK s g FAIL IDS 1 {ids}", Sum(1)),
    ("nack-100", 100, PENDING, "XNACK s g FAIL IDS 100 {ids}", Sum(100)),
    ("readgroup-claim-100", 100, PENDING, "XREADGROUP GROUP g d COUNT 100 CLAIM 0 STREAMS s >", Ids(100)),
    ("readgroup-claim-none-idle", 1, "", "XREADGROUP GROUP g c COUNT 1 CLAIM 60000 STREAMS s >", Ids(1)),
    ("add-idmp", 1, "", "XADD s IDMP p i{call} * a 1", Ids(1)),
    ("add-idmp-duplicate", 1, "", "XADD s IDMP p i * a 1", Ids(1)),
    ("add-idmpauto", 1, "", "XADD s IDMPAUTO p * a {call}", Ids(1)),
    ("cfgset", 1, "", "XCFGSET s IDMP-DURATION {call}", Success),
];

#[rustfmt::skip]
const OURS_ALONE: &[Line] = &[
    ("add-iflast", 1, "", "XS.ADD t IFLAST {before} {first} a 1", Ids(1)),
    ("read-maxcount-100", 100, "", "XS.READ MAXCOUNT 100 STREAMS s {before}", Ids(100)),
    ("readgroup-withmeta-100", 100, "", "XS.READGROUP GROUP g c COUNT 100 WITHMETA STREAMS s >", Ids(100)),
    ("readgroup-ack-100", 100, "", "XS.READGROUP GROUP g c COUNT 100 ACK 100 {earlier} STREAMS s >", Ids(100)),
    ("extend-100", 100, LEASED, "XS.EXTEND s g c 90000 IDS 100 {ids}", Sum(100)),
    ("dead-list-100", 100, DEAD, "XS.DEAD LIST s g {first} + COUNT 100", Ids(100)),
    ("dead-retry-100", 100, DEAD, "XS.DEAD RETRY s g IDS 100 {ids}", Sum(100)),
    ("dead-drop-100", 100, DEAD, "XS.DEAD DROP s g IDS 100 {ids}", Sum(100)),
    ("dead-move-100", 100, DEAD, "XS.DEAD MOVE s g t COUNT 100", Sum(100)),
    ("schedule-add", 1, "", SCHEDULED, Success),
    ("schedule-list-10", 10, SCHEDULED, "XS.SCHEDULE LIST s COUNT 10", Items(10)),
    ("schedule-cancel", 1, SCHEDULED, "XS.SCHEDULE CANCEL s {call}", Sum(1)),
    ("count", 10, "", "XS.COUNT s {first} {last}", Sum(10)),
    ("scan-100", 100, "", "XS.SCAN s {first} {last} WHERE seq > 0 COUNT 1000", Ids(100)),
    ("stats", 2, PENDING, "XS.STATS s", Items(12)),
    ("cfgget", 2, "", "XS.CFGGET s", Success),
    ("group-cfgset", 2, "", "XS.GROUP CFGSET s g MAXPENDING {call}", Success),
    ("group-cfgget", 2, "", "XS.GROUP CFGGET s g", Success),
];

pub fn cases() -> Vec<Case> {
    let tables = [
        (EVERYWHERE, Baseline::Native, PARITY),
        (REDIS_8, Baseline::Redis8, PARITY),
        (OURS_ALONE, Baseline::Nothing, Goal::Unset),
    ];
    let cases = tables.into_iter().flat_map(|(lines, baseline, goal)| {
        let case = move |line: &'static Line| {
            Case::cpu(format!("command/{}", line.0), 0, goal, |run, _| play(run, line))
        };
        lines.iter().map(move |line| case(line).against(baseline))
    });
    cases.collect()
}

fn play(run: &mut Run, &(_, step, preparation, command, expect): &Line) -> usize {
    let ids = run.fill(Data::Small, ENTRIES);
    run.ok("XGROUP CREATE s g 0");
    let calls = |template: &str| (0..ENTRIES / step).map(|call| expand(template, &ids, step, call)).collect();
    for template in preparation.split_terminator(';') {
        run.prepare(
            if template.contains('{') { calls(template) } else { vec![template.to_owned()] },
            Success,
        );
    }
    run.time(calls(command), expect);
    ENTRIES / step
}

/// Fills in the placeholders for one call, which is about the `call`-th run of `step` entries.
fn expand(template: &str, ids: &[Id], step: usize, call: usize) -> String {
    let (start, end) = (call * step, (call + 1) * step);
    let value = |name| match name {
        "call" => (call + 1).to_string(),
        "n" => step.to_string(),
        "left" => (ids.len() - end).to_string(),
        "ids" => Id::join(&ids[start..end]),
        "earlier" => Id::join(&ids[start.saturating_sub(step)..][..step]),
        "first" => ids[start].to_string(),
        "last" => ids[end - 1].to_string(),
        "before" => start.checked_sub(1).map_or(Id(0, 0), |before| ids[before]).to_string(),
        "after" => Id(ids[end - 1].0, ids[end - 1].1 + 1).to_string(),
        _ => panic!("no placeholder is named {name}"),
    };
    let parts = template.split(['{', '}']).enumerate();
    parts.map(|(index, part)| if index % 2 == 1 { value(part) } else { part.to_owned() }).collect()
}
