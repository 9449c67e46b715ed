//! From our stream to a native one, by one `RESTORE`. On Redis 8.8, commands then add what its payload does not hold.

use std::ffi::CStr;

use super::guard::{Guard, Workload};
use super::losses::{self, NATIVE_MAX_TOKENS};
use super::padding;
use super::task::Task;
use crate::command::payload::{Layout, Payload};
use crate::command::{Error, Outcome};
use crate::engine::entry::id::Id;
use crate::engine::group::Group;
use crate::engine::stream::Stream;
use crate::engine::stream::dedup::content_token;
use crate::host::sys::api::{self, OwnedStr};
use crate::host::sys::call::tell;
use crate::host::sys::{capabilities, settings};
use crate::host::value::key::{Key, Purpose};

const RATES: Workload = Workload { entries: 100, fields: 60, bytes: 5, records: 1000 };
/// The payload and the stream made from it exist side by side.
const COPIES: u64 = 2;
/// About what the server takes for a pending entry, a consumer or an IDMP token.
const RECORD_BYTES: u64 = 300;
const IDS_PER_NACK: usize = 1000;

struct NativeCommand(&'static CStr, Vec<OwnedStr>);

impl NativeCommand {
    fn new(command: &'static CStr, args: &[&[u8]]) -> NativeCommand {
        NativeCommand(command, args.iter().map(|arg| OwnedStr::new(arg)).collect())
    }
}

pub fn run(task: Task) -> Outcome<u64> {
    let (value, expiry) = {
        let source = Key::open(task.context, task.source, Purpose::Inspect);
        if source.is_native_stream() {
            return Err(Error::new("WRONGTYPE the key already holds a native stream"));
        }
        (source.value()?.ok_or(Error::NO_KEY)?, source.expiry())
    };
    task.check_destination()?;
    let is_moot = padding::is_moot(&value.stream(task.context));
    let pads_lengths = !is_moot && padding::pads_lengths(task)?;
    let layout = Layout { node_entries: settings::trim_step(task.context), pads_lengths };
    let (entries, steps) =
        (value.stream(task.context).log().len(), plan(task, &value.stream(task.context), layout, expiry)?);
    drop(value);
    for same in steps.chunk_by(|one, next| one.0 == next.0) {
        task.need(&same[0].0.to_string_lossy())?;
    }
    // `RESTORE` replaces the key only once it has loaded the payload, and the other steps fit what it made.
    steps.into_iter().try_for_each(|NativeCommand(command, args)| tell(task.context, command, &args))?;
    task.announce(c"xexport");
    Ok(entries)
}

fn plan(task: Task, stream: &Stream, layout: Layout, expiry: Option<i64>) -> Outcome<Vec<NativeCommand>> {
    let (key, dialect) = (task.destination.bytes(), capabilities::get().dialect);
    let (mut guard, work) = (Guard::new(task, RATES), estimate(stream));
    guard.allow_work(work)?;
    guard.allow_memory(work.records * RECORD_BYTES)?;
    let can_record = dialect.has_idmp && capabilities::has_command(task.context, &[b"xidmprecord"]);
    let tokens = if can_record { token_steps(key, stream) } else { Vec::new() };
    if !task.is_forced {
        losses::check(stream, dialect, tokens.len() as u64)?;
    }

    let mut payload = Payload::new(dialect.has_active_time);
    payload.entries(stream, layout, |bytes, fields| {
        guard.allow_work(Workload { fields, ..work })?;
        guard.allow_memory(COPIES * bytes as u64 + work.records * RECORD_BYTES)
    })?;
    stream.groups().for_each(|group| payload.group(group, &keeper(group), api::command_time_ms()));
    // A key is alive in its last millisecond, but `RESTORE` would not make it.
    let expiry = expiry.map_or(0, |time| time.max(api::command_time_ms() as i64 + 1)).to_string();
    let mut steps = vec![NativeCommand::new(
        c"RESTORE",
        &[key, expiry.as_bytes(), &payload.finish(), b"REPLACE", b"ABSTTL"],
    )];
    if dialect.has_nack {
        stream.groups().for_each(|group| release_steps(key, group, &mut steps));
    }
    if dialect.has_idmp {
        let dedup = stream.dedup().settings();
        let [duration, size] =
            [dedup.duration_s, dedup.max_size.min(NATIVE_MAX_TOKENS)].map(|n| n.to_string());
        let args = [key, b"IDMP-DURATION", duration.as_bytes(), b"IDMP-MAXSIZE", size.as_bytes()];
        steps.push(NativeCommand::new(c"XCFGSET", &args));
    }
    steps.extend(tokens);
    Ok(steps)
}

/// Takes the first entry's number of fields for every entry's.
fn estimate(stream: &Stream) -> Workload {
    let (log, mut entries) = (stream.log(), stream.log().cursor());
    let width = entries.seek(Id::MIN).map_or(0, |_| entries.fields().names.len() as u64);
    let of_group = |group: &Group| 1 + group.pending().len() + group.consumers().count() as u64;
    Workload {
        entries: log.len(),
        fields: log.len().saturating_mul(width),
        bytes: log.bytes(),
        records: stream.groups().map(of_group).sum::<u64>() + stream.dedup().tracked(),
    }
}

/// A name that none of the group's consumers has.
fn keeper(group: &Group) -> Vec<u8> {
    let mut name = b"xs-released".to_vec();
    while group.consumers().find(&name).is_some() {
        name.push(b'+');
    }
    name
}

/// Releases, in their order, the entries that the payload gave to the keeper.
fn release_steps(key: &[u8], group: &Group, steps: &mut Vec<NativeCommand>) {
    if group.pending().released() == 0 {
        return;
    }
    let mut released: Vec<_> =
        group.pending().from(Id::MIN).filter(|record| record.owner.is_none()).collect();
    released.sort_by_key(|record| record.due);
    for records in released.chunks(IDS_PER_NACK) {
        let count = records.len().to_string();
        let mut step = NativeCommand::new(c"XNACK", &[key, group.name(), b"FAIL", b"IDS", count.as_bytes()]);
        step.1.extend(records.iter().map(|record| OwnedStr::new(record.id.to_string().as_bytes())));
        steps.push(step);
    }
    steps.push(NativeCommand::new(c"XGROUP", &[b"DELCONSUMER", key, group.name(), &keeper(group)]));
}

/// The server can be told only of a token for one entry that still exists, and hashes `IDMPAUTO`'s in its own way.
fn token_steps(key: &[u8], stream: &Stream) -> Vec<NativeCommand> {
    let mut memos: Vec<_> = stream.dedup().iter().filter(|(.., memo)| memo.first == memo.last).collect();
    // In order of ID, so that each block is decoded once.
    memos.sort_by_key(|(.., memo)| memo.first);
    let mut entries = stream.log().cursor();
    memos
        .into_iter()
        .filter(|(_, token, memo)| entries.find(memo.first) && content_token(entries.fields()) != **token)
        .map(|(producer, token, memo)| {
            NativeCommand::new(c"XIDMPRECORD", &[key, producer, token, memo.first.to_string().as_bytes()])
        })
        .collect()
}
