//! From a native stream to ours. Replicas are sent the result, since their native streams may differ from this one.

use std::ffi::CStr;

use super::guard::{Guard, Workload};
use super::native::Entries;
use super::packing::Packing;
use super::readers;
use super::task::Task;
use crate::command::{Error, Outcome};
use crate::engine::entry::id::Id;
use crate::engine::group::pending::Record;
use crate::engine::group::{Change, Counters, Stored, StoredConsumer, StoredRecord};
use crate::engine::log::{Trust, Visit};
use crate::engine::record::Step;
use crate::engine::report::Report;
use crate::engine::stream::dedup::DedupSettings;
use crate::engine::stream::effect::{Effect, Totals};
use crate::engine::stream::retention::Settings;
use crate::engine::stream::{Marks, Span, Stream};
use crate::host::access::native_rights;
use crate::host::sys::api::{self, OK, OwnedStr, Str};
use crate::host::sys::call::{ReplyPart, ask};
use crate::host::value::key::{Key, Purpose};
use crate::host::value::{Value, data_type};

const RATES: Workload = Workload { entries: 200, fields: 100, bytes: 8, records: 1000 };
/// How many pending entries are asked for at once.
const PAGE: usize = 1000;

pub fn run(task: Task) -> Outcome<u64> {
    let source = Key::open(task.context, task.source, Purpose::Inspect);
    match source.value() {
        Ok(None) => return Err(Error::NO_KEY),
        Ok(Some(_)) => return Err(Error::new("WRONGTYPE the key already holds a stream of the module's")),
        Err(_) if source.is_native_stream() => {}
        Err(wrong_type) => return Err(wrong_type),
    }
    native_rights::check_import(task.context, task.source.bytes(), task.destination.bytes())?;
    task.check_destination()?;
    ["UNLINK", "PEXPIREAT"].into_iter().try_for_each(|command| task.need(command))?;
    let (stream, expiry) = (StreamBuilder::new(task).build(&source)?, source.expiry());
    drop(source);
    let entries = stream.log().len();
    replicate(task, &stream, expiry);
    if task.is_in_place {
        readers::release(task.context, task.source);
    }
    store(task, stream, expiry);
    Ok(entries)
}

fn replicate(task: Task, stream: &Stream, expiry: Option<i64>) {
    let send = |command: &CStr, format: &CStr, operand: Option<&[u8]>| {
        let operand = operand.map(OwnedStr::new);
        let args: Vec<Str> =
            std::iter::once(task.destination).chain(operand.as_ref().map(OwnedStr::borrow)).collect();
        // SAFETY: the context is live, and `v` takes an array of strings and its length.
        let status = unsafe {
            api!(RedisModule_Replicate)(
                task.context.raw(),
                command.as_ptr(),
                format.as_ptr(),
                args.as_ptr(),
                args.len(),
            )
        };
        status == OK
    };
    if task.is_in_place {
        // `A` keeps it out of the AOF, which has no readers to release.
        send(c"XS.IMPORT", c"vA", None);
    }
    let mut is_sent = !task.is_in_place || send(c"UNLINK", c"v", None);
    stream.save(|record| is_sent &= send(data_type::APPLY, c"v", Some(record)));
    is_sent &= expiry.is_none_or(|time| send(c"PEXPIREAT", c"v", Some(time.to_string().as_bytes())));
    assert!(is_sent, "a change was made that cannot be replicated");
}

fn store(task: Task, stream: Stream, expiry: Option<i64>) {
    let (key, value) = (Key::open(task.context, task.destination, Purpose::Write), Value::new(stream));
    key.unlink();
    key.set(value.clone());
    expiry.into_iter().for_each(|time| key.expire_at(time));
    drop(key);
    value.enlist(task.context, api::command_time_ms(), || (task.context.db(), task.destination.bytes()));
    if value.stream(task.context).log().has_raw_left() {
        value.book_visit(task.context, Visit::Soon);
    }
    task.announce(c"ximport");
}

struct StreamBuilder<'a> {
    task: Task<'a>,
    guard: Guard,
    stream: Stream,
    report: Report,
}

impl<'a> StreamBuilder<'a> {
    fn new(task: Task<'a>) -> Self {
        // An import in place is how a full server gets room again.
        let guard = Guard::new(task, RATES);
        let guard = if task.is_in_place { guard.past_maxmemory() } else { guard };
        StreamBuilder { task, guard, stream: Stream::default(), report: Report::default() }
    }

    fn build(mut self, source: &Key) -> Outcome<Stream> {
        // A count of 1 leaves out nearly all entries and pending entries, but no group or consumer.
        let key = self.task.source.bytes();
        let info = ask(self.task.context, c"XINFO", &[b"STREAM", key, b"FULL", b"COUNT", b"1"])?;
        let info = ReplyPart::of(&info);
        self.check_tokens(info)?;
        let expected = self.estimate(info)?;
        self.guard.allow_work(expected)?;
        self.add_entries(source, Workload { records: expected.records, ..Workload::default() })?;
        let marks = Marks {
            last_id: info.get("last-generated-id")?.id()?,
            max_deleted: info.get("max-deleted-entry-id")?.id()?,
            added: info.number("entries-added")?,
        };
        self.apply(Effect::SetMarks { marks })?;
        let mut delivered_through = Id::MIN;
        for group in info.get("groups")?.items() {
            delivered_through = delivered_through.max(self.add_group(group)?);
        }
        self.add_totals(info, delivered_through)?;
        self.guard.allow_memory(self.stream.heap_size() as u64)?;
        Ok(self.stream)
    }

    fn check_tokens(&self, info: ReplyPart) -> Outcome {
        match info.find("iids-tracked").and_then(ReplyPart::known) {
            Some(count @ 1..) if !self.task.is_forced => Err(format!(
                "ERR an import would lose IDMP tokens ({count}), which the server does not reveal: wait for \
                 them to expire, or add FORCE"
            )
            .into()),
            _ => Ok(()),
        }
    }

    /// Takes the first entry's number of fields for every entry's.
    fn estimate(&self, info: ReplyPart) -> Outcome<Workload> {
        let entries = info.number("length")?;
        let mut work = Workload { entries, ..Workload::default() };
        for entry in info.get("entries")?.items() {
            work.fields = entries.saturating_mul(entry.first::<2>()?[1].items().len() as u64 / 2);
        }
        for group in info.get("groups")?.items() {
            work.records += 1 + group.number("pel-count")? + group.get("consumers")?.items().len() as u64;
        }
        // Measuring walks the stream, so first the counts must pass.
        self.guard.allow_work(work)?;
        if !self.task.is_forced {
            let usage =
                ask(self.task.context, c"MEMORY", &[b"USAGE", self.task.source.bytes(), b"SAMPLES", b"0"])?;
            work.bytes = ReplyPart::of(&usage).known().unwrap_or(0);
        }
        Ok(work)
    }

    fn apply(&mut self, effect: Effect) -> Outcome {
        let applied = self.stream.replay(&[Step::Effect(effect)], false, Trust::None, &mut self.report);
        applied.map_err(|cause| format!("ERR the native stream is damaged: {cause}").into())
    }

    /// Compressing as it goes keeps the memory and the replication traffic of an import small.
    fn add_entries(&mut self, source: &Key, mut done: Workload) -> Outcome {
        let (mut entries, mut packing, mut blocks) =
            (Entries::new(source), Packing::new(self.task.context), 0);
        while let Some((first, fields)) = entries.read()? {
            self.apply(Effect::Append { first, batch: fields.into() })?;
            done.fields += fields.names.len() as u64;
            done.bytes += fields.values.as_bytes().len() as u64;
            if self.stream.log().block_count() > blocks {
                packing.keep_up(self.stream.log_layout());
                let log = self.stream.log();
                (blocks, done.entries) = (log.block_count(), log.len());
                self.guard.allow_work(done)?;
                self.guard.allow_memory(log.heap_size() as u64)?;
            }
        }
        packing.finish(self.stream.log_layout());
        Ok(())
    }

    /// Returns the ID up to which the group is taken to have delivered. A native stream does not record where a
    /// group began, only whether it has ever read.
    fn add_group(&mut self, group: ReplyPart) -> Outcome<Id> {
        let (name, cursor) = (group.get("name")?.text()?, group.get("last-delivered-id")?.id()?);
        let entries_read = group.get("entries-read")?.known();
        self.apply(Effect::CreateGroup { name, cursor, entries_read })?;
        let mut has_read = entries_read.is_some();
        for consumer in group.get("consumers")?.items() {
            let seen_at = consumer.number("seen-time")?;
            let active_at = consumer.find("active-time").map_or(Some(seen_at), ReplyPart::known);
            has_read |= active_at.is_some();
            let consumer = StoredConsumer { name: consumer.get("name")?.text()?, seen_at, active_at };
            self.restore(name, Stored::Consumer { consumer })?;
        }
        let releases = if group.number("pel-count")? > 0 { self.add_pending(name)? } else { 0 };
        self.restore(name, Stored::Counters { counters: Counters::default(), releases })?;
        Ok(if has_read { cursor } else { Id::MIN })
    }

    fn restore(&mut self, name: &[u8], part: Stored) -> Outcome {
        self.apply(Effect::Group { name, change: Change::Restore { part } })
    }

    /// Returns how many of them are released. Those line up by ID, since the server does not reveal their order.
    fn add_pending(&mut self, group: &[u8]) -> Outcome<u64> {
        let (mut from, mut releases, count) = (Some(Id::MIN), 0, PAGE.to_string());
        while let Some(start) = from.map(|id| id.to_string()) {
            let args = [self.task.source.bytes(), group, start.as_bytes(), b"+", count.as_bytes()];
            let (now, page) = (api::command_time_ms(), ask(self.task.context, c"XPENDING", &args)?);
            let records = ReplyPart::of(&page).items().map(|row| pending_record(row, now, &mut releases));
            let records = records.collect::<Outcome<Vec<_>>>()?;
            from = records.get(PAGE - 1).and_then(|last| last.record.id.next());
            self.restore(group, Stored::records(records.into_iter()))?;
        }
        Ok(releases)
    }

    fn add_totals(&mut self, info: ReplyPart, through: Id) -> Outcome {
        let figure = |name| info.find(name).and_then(ReplyPart::known);
        let dedup = figure("idmp-duration").zip(figure("idmp-maxsize"));
        let dedup = dedup.map(|(duration_s, max_size)| DedupSettings { duration_s, max_size });
        if let Some(settings) = dedup.filter(|&settings| settings != DedupSettings::DEFAULT) {
            self.apply(Effect::ConfigureDedup { settings })?;
        }
        // A cursor may stand above the last ID, but nothing up there has been delivered.
        let through = through.min(self.stream.marks().last_id);
        let totals = Totals {
            settings: Settings::DEFAULT,
            delivered: Vec::from_iter((through > Id::MIN).then_some(Span { after: Id::MIN, through })),
            last_ticket: 0,
            remembered: figure("iids-added").unwrap_or(0),
            duplicates: figure("iids-duplicates").unwrap_or(0),
        };
        self.apply(Effect::RestoreTotals { totals: Box::new(totals) })
    }
}

/// One row of `XPENDING`, in which a released entry has no idle time.
fn pending_record<'a>(row: ReplyPart<'a>, now: u64, releases: &mut u64) -> Outcome<StoredRecord<'a>> {
    let [id, owner, idle_ms, deliveries] = row.first()?;
    let deliveries = deliveries.known().unwrap_or(Record::MAX_DELIVERIES);
    let record = Record { id: id.id()?, deliveries, ..Record::default() };
    let (record, owner) = match idle_ms.known() {
        Some(idle_ms) => {
            (Record { delivered_at: now.saturating_sub(idle_ms), ..record }, Some(owner.text()?))
        }
        None => {
            *releases += 1;
            (Record { due: *releases, ..record }, None)
        }
    };
    Ok(StoredRecord { record, owner, value: None })
}
