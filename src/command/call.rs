//! One run of a command, and the path that every write takes.

use std::cell::{Cell, RefCell};

use super::error::{Error, Outcome};
use super::reply::Reply;
use super::search::Progress;
use super::server::{Origin, Replication, Server};
use crate::engine::group::{Change, Group};
use crate::engine::plan::Txn;
use crate::engine::report::Report;
use crate::engine::stream::Stream;

/// Buffers that outlive a call, so that the common commands allocate nothing.
#[derive(Default)]
pub struct CallBuffers {
    journal: RefCell<Journal>,
    pub(super) lists: RefCell<Vec<u8>>,
}

#[derive(Default)]
struct Journal {
    record: Vec<u8>,
    report: Report,
}

const KEPT_BYTES: usize = 16 << 10;
const KEPT_IDS: usize = 256;
/// Beyond this many arguments, a record is cheaper to write to an AOF or a replica than the command is.
const MOST_VERBATIM_ARGS: usize = 12;

const OUT_OF_MEMORY: Error = Error::new("OOM command not allowed when used memory > 'maxmemory'.");

pub struct Call<'a> {
    /// The command's name comes first.
    pub(super) args: &'a [&'a [u8]],
    pub(super) server: &'a dyn Server,
    pub(super) reply: &'a dyn Reply,
    pub(super) buffers: &'a CallBuffers,
    /// The host takes it from a call that gave way, and puts it in the next.
    pub progress: RefCell<Progress>,
    is_verbatim: Cell<bool>,
}

impl<'a> Call<'a> {
    pub fn new(
        args: &'a [&'a [u8]],
        server: &'a dyn Server,
        reply: &'a dyn Reply,
        buffers: &'a CallBuffers,
    ) -> Self {
        Call { args, server, reply, buffers, progress: RefCell::default(), is_verbatim: Cell::new(false) }
    }

    /// Looks at a key's stream, if it has one.
    pub(super) fn read<T>(&self, key: usize, look: impl FnOnce(Option<&Stream>) -> Outcome<T>) -> Outcome<T> {
        let (mut look, mut outcome) = (Some(look), None);
        self.server.read(key, &mut |stream| outcome = look.take().map(|look| look(stream)))?;
        outcome.expect("the server calls back once")
    }

    /// Looks at the group named after the key.
    pub(super) fn read_group<T>(
        &self,
        key: usize,
        missing: fn(&[u8], &[u8]) -> Error,
        look: impl FnOnce(&Stream, &Group) -> Outcome<T>,
    ) -> Outcome<T> {
        self.read(key, |stream| {
            match stream.and_then(|stream| Some((stream, stream.group(self.args[key + 1])?))) {
                Some((stream, group)) => look(stream, group),
                None => Err(missing(self.args[key], self.args[key + 1])),
            }
        })
    }

    /// Catches a key's stream up with the clock, then runs `plan` on it and replicates what that commits. For a missing
    /// key, `plan` is given `true` and an empty stream, which is kept if it commits `Create` first and then succeeds.
    pub(super) fn write<T>(&self, key: usize, plan: impl FnOnce(&mut Txn, bool) -> Outcome<T>) -> Outcome<T> {
        let (mut plan, mut outcome) = (Some(plan), None);
        self.server.write(key, &mut |stream, is_missing| {
            let (now, journal) = (self.server.now(), &mut *self.buffers.journal.borrow_mut());
            let has_caught_up = stream.deadline(now) <= now && self.take_step(key, stream, journal);
            let Journal { record, report } = journal;
            let needs_records = self.server.needs_records();
            let recorded = needs_records.then_some(&mut *record);
            outcome =
                plan.take().map(|plan| Txn::run(stream, now, recorded, report, |txn| plan(txn, is_missing)));
            if is_missing
                && report.has_changed
                && matches!(outcome, Some(Ok(_)))
                && self.server.refuses_new_keys()
            {
                outcome = Some(Err(OUT_OF_MEMORY));
            }
            let has_succeeded = matches!(outcome, Some(Ok(_)));
            report.has_changed &= !is_missing || has_succeeded;
            // A server that needs no records follows no primary either.
            if has_succeeded && needs_records && !(report.has_changed && self.is_verbatim.get()) {
                self.check_replay(key, report.has_changed);
            }
            let has_changed = self.publish(key, journal) || has_caught_up;
            let events = journal.report.events;
            journal.report.reset(KEPT_IDS);
            has_changed.then_some(events)
        })?;
        outcome.expect("the server calls back once")
    }

    /// A primary sends a command as it is only if it changed something, and if its outcome is fixed.
    fn check_replay(&self, key: usize, has_changed: bool) {
        if self.server.origin() == Origin::Replication {
            let cause = match has_changed {
                true => "the command depends on its server, and was to be sent as a record",
                false => "the command changed nothing here",
            };
            self.server.report_divergence(key, &Error::new(cause));
        }
    }

    /// Catches up, unless the choices are made elsewhere. Says whether anything changed.
    #[cold]
    fn take_step(&self, key: usize, stream: &mut Stream, journal: &mut Journal) -> bool {
        if self.server.origin() == Origin::Client {
            let is_blocked =
                |group: &[u8], consumer: &[u8]| self.server.blocked_readers(key, group, Some(consumer)) > 0;
            let Journal { record, report } = journal;
            Txn::run(stream, self.server.now(), Some(record), report, |txn| txn.catch_up(&is_blocked));
        }
        self.publish(key, journal)
    }

    /// Runs `plan` with the name of the group that follows the key.
    pub(super) fn write_group<T>(
        &self,
        key: usize,
        missing: fn(&[u8], &[u8]) -> Error,
        plan: impl FnOnce(&mut Txn, &[u8]) -> Outcome<T>,
    ) -> Outcome<T> {
        let name = self.args[key + 1];
        self.write(key, |txn, _| match txn.stream().group(name) {
            Some(_) => plan(txn, name),
            None => Err(missing(self.args[key], name)),
        })
    }

    /// The timer's stand-in for a write command.
    pub fn catch_up(&self, key: usize) -> Outcome {
        self.write(key, |_, _| Ok(()))
    }

    /// Takes note that a wait on `key group consumer` ended at `at`, from when the consumer's time to live then runs.
    pub fn end_wait(&self, at: u64) -> Outcome {
        let [_, name, consumer] = *self.args else { return Err(Error::SYNTAX) };
        self.write(0, |txn, _| {
            let group = txn.stream().group(name).filter(|group| group.policy().consumer_ttl_ms > 0);
            let consumers = group.map(Group::consumers);
            if consumers.and_then(|all| Some(all.get(all.find(consumer)?))).is_some_and(|it| it.seen_at < at)
            {
                txn.change(name, Change::Seen { consumer, at });
            }
            Ok(())
        })
    }

    /// Promises that the outcome follows from the arguments and the logical state alone.
    pub(super) fn allow_verbatim(&self) {
        self.is_verbatim.set(self.args.len() <= MOST_VERBATIM_ARGS);
    }

    /// Says whether there was anything to replicate.
    #[inline]
    fn publish(&self, key: usize, Journal { record, report }: &mut Journal) -> bool {
        let has_changed = std::mem::take(&mut report.has_changed);
        match &record[..] {
            _ if !has_changed => {}
            [] => self.server.replicate(key, Replication::Unrecorded),
            record if self.is_verbatim.get() => self.server.replicate(key, Replication::Verbatim(record)),
            record => self.server.replicate(key, Replication::Record(record)),
        }
        recycle(record);
        has_changed
    }
}

pub(super) fn recycle(buffer: &mut Vec<u8>) {
    buffer.clear();
    buffer.shrink_to(KEPT_BYTES);
}
