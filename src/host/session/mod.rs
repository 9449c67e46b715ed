//! Runs a command for a client, a woken reader or the timer, and gives it the server.

mod announce;
pub mod divergence;
pub mod recording;

use std::cell::Cell;

use self::announce::announce;
use super::access::probe;
use super::blocking::client::{self, Rerun, Woken};
use super::blocking::waiters::{self, Ticket};
use super::blocking::{ended_waits, searches};
use super::convert::{self, stranded};
use super::sys::api::{self, Context, OK, OwnedStr, Str};
use super::sys::call::Flag;
use super::sys::locked::Locked;
use super::sys::raw_reply::RawReply;
use super::sys::{capabilities, settings};
use super::threads::compressor;
use super::value::key::{Key, Purpose};
use super::value::{Value, data_type};
use crate::command::table::{Access, Command};
use crate::command::{
    Call, CallBuffers, Conversion, Dialect, Direction, Error, Origin, Outcome, Replication, Reply, Search,
    Server, Wait, Writing,
};
use crate::engine::entry::id::Id;
use crate::engine::report::Event;
use crate::engine::stream::Stream;

/// A call takes them out, because another module can run a command of ours in the middle of one.
static IDLE_BUFFERS: Locked<Cell<Option<Box<CallBuffers>>>> = Locked::new(Cell::new(None));

#[derive(Clone, Copy)]
enum Caller<'a> {
    Client,
    /// A client that used a native name.
    Rerouted,
    /// A client that was blocked.
    Woken(Woken<'a>),
    Timer,
}

/// Whether a call under a native name may create a stream of ours. A replicated one may not, as it was native on the
/// primary: there, creating one of ours is sent as a record.
pub fn may_create_rerouted(context: Context) -> bool {
    capabilities::get().origin(context) == Origin::Client
}

pub struct Session<'a> {
    context: Context<'a>,
    argv: &'a [Str<'a>],
    caller: Caller<'a>,
    raw_reply: Option<RawReply<'a>>,
    /// The timer runs none.
    command: Option<&'static Command>,
    now: u64,
    stays_blocked: Cell<bool>,
    /// The command gave way, and its client waits under this ticket.
    gave_way: Cell<Option<Ticket>>,
    last_replicated_key: Cell<Option<usize>>,
    /// A rerouted call is creating its key. Sent on verbatim, it would make a native stream.
    is_creating: Cell<bool>,
}

impl<'a> Session<'a> {
    pub fn run(
        context: Context<'a>,
        argv: &'a [Str<'a>],
        words: &[&[u8]],
        command: &'static Command,
    ) -> Outcome {
        Session::new(context, argv, Caller::Client, Some(command)).with_call(words, command.run)
    }

    pub fn run_rerouted(
        context: Context<'a>,
        argv: &'a [Str<'a>],
        words: &[&[u8]],
        command: &'static Command,
    ) -> Outcome {
        Session::new(context, argv, Caller::Rerouted, Some(command)).with_call(words, command.run)
    }

    /// Runs a blocked command again.
    pub fn resume(context: Context<'a>, argv: &'a [Str<'a>], woken: Woken<'a>) -> Outcome<Rerun> {
        let session = Session::new(context, argv, Caller::Woken(woken), Some(woken.command));
        api::with_words(argv, |words| {
            session.with_call(words, |call| {
                call.progress.replace(searches::take_progress(context, woken.ticket));
                (woken.command.run)(call)
            })
        })?;
        let rerun = match session.gave_way.get() {
            Some(_) => Rerun::GaveWay,
            None if session.stays_blocked.get() => Rerun::FoundNothing { is_native: false },
            None => return Ok(Rerun::Replied { is_native: false }),
        };
        // Redis 7.0 sends on what a reader replicated only if it is served, and otherwise fails an assertion. It also
        // does so at the end of any command, but without the flag it would discard it there.
        if let Some(key) = session.last_replicated_key.get()
            && !capabilities::can_block_on_missing_keys()
        {
            context.call(c"XS.LEN", &[Flag::Replicate], &[argv[key]]);
        }
        Ok(rerun)
    }

    /// Does some of the timer's work, on the key that is the first word.
    pub fn for_timer(context: Context, words: &[&[u8]], now: u64, work: impl FnOnce(&Call) -> Outcome) {
        let key = OwnedStr::new(words[0]);
        let argv = [key.borrow()];
        // The only error is that the key has changed type since it was looked at, which leaves nothing to do.
        _ = Session { now, ..Session::new(context, &argv, Caller::Timer, None) }.with_call(words, work);
    }

    fn new(
        context: Context<'a>,
        argv: &'a [Str<'a>],
        caller: Caller<'a>,
        command: Option<&'static Command>,
    ) -> Self {
        Session {
            context,
            argv,
            caller,
            raw_reply: RawReply::new(context),
            command,
            now: api::command_time_ms(),
            stays_blocked: Cell::new(false),
            gave_way: Cell::new(None),
            last_replicated_key: Cell::new(None),
            is_creating: Cell::new(false),
        }
    }

    fn with_call(&self, words: &[&[u8]], run: impl FnOnce(&Call) -> Outcome) -> Outcome {
        let buffers = IDLE_BUFFERS.get(self.context).take().unwrap_or_default();
        let reply = self.raw_reply.as_ref().map_or(&self.context as &dyn Reply, |raw| raw);
        let call = Call::new(words, self, reply, &buffers);
        let outcome = run(&call);
        self.flush_reply();
        if let Some(ticket) = self.gave_way.get() {
            searches::line_up(self.context, ticket, call.progress.take());
        }
        IDLE_BUFFERS.get(self.context).set(Some(buffers));
        outcome
    }

    /// Comes before whatever can write to our client: an error, or the push that follows a change or an expiry.
    #[inline(always)]
    fn flush_reply(&self) {
        if let Some(reply) = &self.raw_reply {
            reply.flush();
        }
    }

    /// Opening a key can expire it, and sends events.
    #[inline(always)]
    fn open(&self, key: usize, purpose: Purpose) -> Key<'a> {
        self.flush_reply();
        Key::open(self.context, self.argv[key], purpose)
    }
}

impl Server for Session<'_> {
    fn now(&self) -> u64 {
        self.now
    }

    fn origin(&self) -> Origin {
        match self.caller {
            Caller::Client | Caller::Rerouted => capabilities::get().origin(self.context),
            Caller::Woken(_) | Caller::Timer => Origin::Client,
        }
    }

    fn dialect(&self) -> Dialect {
        capabilities::get().dialect
    }

    fn trim_step(&self) -> u64 {
        settings::trim_step(self.context)
    }

    fn read(&self, key: usize, look: &mut dyn FnMut(Option<&Stream>)) -> Outcome {
        let value = self.open(key, Purpose::Read).value()?;
        look(value.as_ref().map(|value| value.stream(self.context)).as_deref());
        if let Some(value) = value.filter(|value| value.is_stray(self.context)) {
            value.enlist(self.context, self.now, || (self.context.db(), self.argv[key].bytes()));
        }
        Ok(())
    }

    fn write(&self, key: usize, change: Writing) -> Outcome {
        let name = self.argv[key];
        let key = self
            .open(key, if matches!(self.caller, Caller::Timer) { Purpose::Inspect } else { Purpose::Write });
        let (value, events, new_blocks) = match key.value()? {
            Some(value) => {
                let (events, new_blocks) = value.edit(self.context, |stream| {
                    let blocks = stream.log().block_count();
                    (change(stream, false), stream.log().block_count().saturating_sub(blocks))
                });
                (value, events, new_blocks)
            }
            None => {
                if matches!(self.caller, Caller::Rerouted) && !may_create_rerouted(self.context) {
                    return Err(Error::WRONG_TYPE);
                }
                let mut stream = Stream::default();
                self.is_creating.set(matches!(self.caller, Caller::Rerouted));
                let Some(events) = change(&mut stream, true) else {
                    self.is_creating.set(false);
                    return Ok(());
                };
                let (new_blocks, value) = (stream.log().block_count(), Value::new(stream));
                key.set(value.clone());
                (value, Some(events), new_blocks)
            }
        };
        self.flush_reply();
        drop(key);
        value.enlist(self.context, self.now, || (self.context.db(), name.bytes()));
        if new_blocks > 0 {
            compressor::keep_up(self.context, &value, new_blocks);
        }
        events.into_iter().for_each(|events| announce(self.context, name, &value, events));
        if events.is_some_and(|events| events.contains(Event::Created)) {
            stranded::release(self.context);
        }
        Ok(())
    }

    fn needs_records(&self) -> bool {
        // The timer has no command to stand for its change.
        matches!(self.caller, Caller::Timer) || recording::is_needed(self.context)
    }

    fn refuses_new_keys(&self) -> bool {
        self.command.is_some_and(|command| command.access == Access::Write)
            && self.origin() == Origin::Client
            && probe::is_out_of_memory(self.context)
    }

    fn replicate(&self, key: usize, what: Replication) {
        self.last_replicated_key.set(Some(key));
        let context = self.context.raw();
        // SAFETY: the context is live; `sb` takes a string, bytes and their length, and the server copies the bytes.
        let status = unsafe {
            match what {
                // The server drops it unread, and still counts a change towards its save points.
                Replication::Unrecorded => api!(RedisModule_ReplicateVerbatim)(context),
                Replication::Verbatim(_) if !self.is_creating.get() && self.resumed().is_none() => {
                    api!(RedisModule_ReplicateVerbatim)(context)
                }
                Replication::Record(record) | Replication::Verbatim(record) => api!(RedisModule_Replicate)(
                    context,
                    data_type::APPLY.as_ptr(),
                    c"sb".as_ptr(),
                    self.argv[key].raw(),
                    record.as_ptr(),
                    record.len(),
                ),
            }
        };
        assert_eq!(status, OK, "a change was made that cannot be replicated");
    }

    fn report_divergence(&self, key: usize, cause: &Error) {
        divergence::report(self.command.map_or("", |command| command.name), self.argv[key].bytes(), cause);
    }

    fn convert(&self, direction: Direction, request: Conversion) -> Outcome<u64> {
        convert::run(self.context, self.argv, direction, request)
    }

    fn block(&self, wait: &Wait) -> bool {
        let is_native = |key: usize| self.open(key, Purpose::Inspect).is_native_stream();
        match self.caller {
            // The stream was exported, and nothing will come under this command's name. It ends as on a time-out.
            Caller::Woken(_) if wait.keys.iter().any(|key| is_native(key.0)) => false,
            Caller::Woken(_) => {
                self.stays_blocked.set(true);
                true
            }
            _ => self.command.is_some_and(|command| client::block(self.context, self.argv, command, wait)),
        }
    }

    fn may_give_way(&self) -> bool {
        match self.caller {
            Caller::Client | Caller::Rerouted => client::may_block(self.context),
            Caller::Woken(_) => true,
            Caller::Timer => false,
        }
    }

    fn give_way(&self, search: &Search) -> bool {
        let ticket = match self.caller {
            Caller::Woken(woken) => Some(woken.ticket),
            _ => self
                .command
                .and_then(|command| client::block_for_search(self.context, self.argv, command, search)),
        };
        self.gave_way.set(ticket);
        ticket.is_some()
    }

    fn resumed(&self) -> Option<&[Id]> {
        if let Caller::Woken(woken) = self.caller { Some(woken.after) } else { None }
    }

    fn blocked_readers(&self, key: usize, group: &[u8], consumer: Option<&[u8]>) -> u64 {
        let (db, key) = (self.context.db(), self.argv[key].bytes());
        let has_just_left =
            consumer.is_some_and(|consumer| ended_waits::contains(self.context, db, [key, group, consumer]));
        waiters::with(self.context, |waiters| waiters.count_in_group(db, key, group, consumer)) as u64
            + u64::from(has_just_left)
    }
}
