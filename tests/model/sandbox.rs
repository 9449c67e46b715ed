//! A server in memory, on virtual time, that runs the real commands. It depends on nothing else in this folder.

#[path = "../support/reply.rs"]
pub mod reply;

use std::cell::{Cell, Ref, RefCell, RefMut};
use std::collections::BTreeMap;
use std::rc::Rc;

use xstreams::command::{
    self, Call, CallBuffers, Dialect, Error, Origin, Outcome, Replication, Shape, table,
};
use xstreams::engine::base::work::{self, Budget, Work};
use xstreams::engine::entry::id::Id;
use xstreams::engine::log::Trust;
use xstreams::engine::record::snapshot::Loader;
use xstreams::engine::report::Events;
use xstreams::engine::stream::Stream;

pub use self::reply::Reply;

pub type Bytes = Vec<u8>;

/// One change, as it leaves for a replica.
#[derive(Clone, Debug)]
pub struct Shipment {
    pub key: Bytes,
    pub record: Bytes,
    /// The command, if it may be sent in place of the record.
    pub verbatim: Option<Vec<Bytes>>,
}

#[derive(Default)]
pub struct Sandbox {
    pub now: u64,
    pub is_resp3: bool,
    /// `stream-node-max-entries`.
    pub trim_step: u64,
    /// The key, group and consumer of each reader that is to count as blocked.
    pub blocked: Vec<[Bytes; 3]>,
    /// What a client's search does before it gives way. With none, clients are as in `MULTI`.
    pub step: Option<Budget>,
    /// The work of each step that ended by giving way.
    pub steps: RefCell<Vec<Work>>,
    streams: RefCell<BTreeMap<Bytes, Rc<RefCell<Stream>>>>,
    outbox: RefCell<Vec<Shipment>>,
    announced: RefCell<Vec<(Bytes, Events)>>,
    scratch: CallBuffers,
}

/// A key's stream.
pub struct Handle(Rc<RefCell<Stream>>);

impl Handle {
    pub fn get(&self) -> Ref<'_, Stream> {
        self.0.borrow()
    }

    pub fn edit(&self) -> RefMut<'_, Stream> {
        self.0.borrow_mut()
    }
}

impl Sandbox {
    pub fn new(now: u64) -> Sandbox {
        Sandbox { now, trim_step: 100, ..Sandbox::default() }
    }

    /// Runs a client's command. As in `MULTI`, nothing blocks.
    pub fn call(&self, words: &[impl AsRef<[u8]>]) -> Reply {
        self.dispatch(&words.iter().map(AsRef::as_ref).collect::<Vec<_>>(), Origin::Client)
    }

    /// Runs a command whose words are separated by spaces.
    pub fn line(&self, line: &str) -> Reply {
        self.call(&line.split_whitespace().collect::<Vec<_>>())
    }

    /// One step of the timer on a key. Says whether its deadline had come.
    pub fn tick(&self, key: &[u8]) -> bool {
        let is_due = self.stream(key).is_some_and(|stream| stream.edit().deadline(self.now) <= self.now);
        if is_due {
            self.run(&[key], Origin::Client, |call| call.catch_up(0)).0.expect("the timer does not fail");
        }
        is_due
    }

    /// What has been replicated since the last call.
    pub fn take_shipments(&self) -> Vec<Shipment> {
        self.outbox.take()
    }

    /// The keys that have changed since the last call, and how.
    pub fn take_events(&self) -> Vec<(Bytes, Events)> {
        self.announced.take()
    }

    /// Applies a primary's change, which must fit.
    pub fn receive(&self, shipment: &Shipment, prefers_verbatim: bool) {
        let words: Vec<&[u8]> = match &shipment.verbatim {
            Some(words) if prefers_verbatim => words.iter().map(Vec::as_slice).collect(),
            _ => vec![b"XS.APPLY", &shipment.key, &shipment.record],
        };
        let reply = self.dispatch(&words, Origin::Replication);
        assert!(!reply.is_error(), "the replica refused {}: {reply}", words.join(&b' ').escape_ascii());
        self.outbox.take();
        self.announced.take();
    }

    pub fn keys(&self) -> Vec<Bytes> {
        self.streams.borrow().keys().cloned().collect()
    }

    pub fn stream(&self, key: &[u8]) -> Option<Handle> {
        self.streams.borrow().get(key).cloned().map(Handle)
    }

    pub fn put(&self, key: &[u8], stream: Stream) {
        self.streams.borrow_mut().insert(key.to_vec(), Rc::new(RefCell::new(stream)));
    }

    pub fn digests(&self) -> BTreeMap<Bytes, u128> {
        self.streams.borrow().iter().map(|(key, stream)| (key.clone(), stream.borrow().digest())).collect()
    }

    /// Every count and index follows from the logical state.
    pub fn assert_sound(&self) {
        for (key, stream) in &*self.streams.borrow() {
            assert_eq!(stream.borrow().check(), Ok(()), "in '{}'", key.escape_ascii());
        }
    }

    /// Replaces every stream by what saving and loading it gives.
    pub fn reload(&self, trust: Trust) {
        for stream in self.streams.borrow().values() {
            stream.replace_with(|stream| reloaded(stream, trust));
        }
    }

    fn dispatch(&self, words: &[&[u8]], origin: Origin) -> Reply {
        let (outcome, replies) = match table::find(words) {
            None => (Err(Error::new("ERR unknown command")), Vec::new()),
            Some(command) if !command.accepts_count(words.len()) => {
                (Err(Error::arity(command.name)), Vec::new())
            }
            Some(command) => self.run(words, origin, command.run),
        };
        match (outcome, <[Reply; 1]>::try_from(replies)) {
            (Ok(()), Ok([reply])) => reply,
            (Err(error), Err(replies)) if replies.is_empty() => Reply::Error(error.as_bytes().to_vec()),
            (outcome, replies) => {
                panic!("a command gives one reply or one error, not {outcome:?} and {replies:?}")
            }
        }
    }

    fn run(
        &self,
        words: &[&[u8]],
        origin: Origin,
        run: impl FnOnce(&Call) -> Outcome,
    ) -> (Outcome, Vec<Reply>) {
        let session = Session { sandbox: self, words, origin, has_sent_verbatim: Cell::new(false) };
        let recorder = Recorder { is_resp3: self.is_resp3, ..Recorder::default() };
        let outcome = run(&Call::new(words, &session, &recorder, &self.scratch));
        assert!(recorder.open.borrow().is_empty(), "a reply was left unfinished");
        (outcome, recorder.finished.take())
    }
}

pub fn reloaded(stream: &Stream, trust: Trust) -> Stream {
    let mut loader = Loader::new(trust);
    stream.save(|record| loader.load(record).expect("a saved record loads"));
    loader.finish().expect("a saved stream is whole")
}

struct Session<'a> {
    sandbox: &'a Sandbox,
    words: &'a [&'a [u8]],
    origin: Origin,
    has_sent_verbatim: Cell<bool>,
}

impl command::Server for Session<'_> {
    fn now(&self) -> u64 {
        self.sandbox.now
    }

    fn origin(&self) -> Origin {
        self.origin
    }

    fn dialect(&self) -> Dialect {
        Dialect { has_active_time: true, has_idmp: true, has_nack: true }
    }

    fn trim_step(&self) -> u64 {
        self.sandbox.trim_step
    }

    fn read(&self, key: usize, look: &mut dyn FnMut(Option<&Stream>)) -> Outcome {
        look(self.sandbox.stream(self.words[key]).as_ref().map(Handle::get).as_deref());
        Ok(())
    }

    fn write(&self, key: usize, change: command::Writing) -> Outcome {
        let key = self.words[key];
        let events = match self.sandbox.stream(key) {
            Some(stream) => change(&mut stream.edit(), false),
            None => {
                let mut stream = Stream::default();
                change(&mut stream, true).inspect(|_| self.sandbox.put(key, stream))
            }
        };
        self.sandbox.announced.borrow_mut().extend(events.map(|events| (key.to_vec(), events)));
        Ok(())
    }

    fn replicate(&self, key: usize, what: Replication) {
        let (record, verbatim) = match what {
            Replication::Unrecorded => unreachable!("the sandbox always listens"),
            Replication::Record(record) => (record, None),
            Replication::Verbatim(record) => {
                assert!(!self.has_sent_verbatim.replace(true), "a command was replicated twice");
                (record, Some(self.words.iter().map(|word| word.to_vec()).collect()))
            }
        };
        let shipment = Shipment { key: self.words[key].to_vec(), record: record.to_vec(), verbatim };
        self.sandbox.outbox.borrow_mut().push(shipment);
    }

    fn report_divergence(&self, key: usize, cause: &Error) {
        panic!("'{}' has diverged: {}", self.words[key].escape_ascii(), cause.as_bytes().escape_ascii());
    }

    fn block(&self, _: &command::Wait) -> bool {
        false
    }

    fn step(&self) -> Budget {
        self.sandbox.step.unwrap_or(Budget::STEP)
    }

    fn may_give_way(&self) -> bool {
        self.sandbox.step.is_some() && self.origin == Origin::Client
    }

    /// Nobody else is waiting, so the next step follows at once.
    fn give_way(&self, _: &command::Search) -> bool {
        if self.may_give_way() {
            let steps = &mut *self.sandbox.steps.borrow_mut();
            steps.push(work::take());
            assert!(steps.len() < 1_000_000, "a search makes no progress");
        }
        false
    }

    fn resumed(&self) -> Option<&[Id]> {
        None
    }

    fn blocked_readers(&self, key: usize, group: &[u8], consumer: Option<&[u8]>) -> u64 {
        let is_meant = |reader: &&[Bytes; 3]| {
            reader[0] == self.words[key]
                && reader[1] == group
                && consumer.is_none_or(|name| reader[2] == name)
        };
        self.sandbox.blocked.iter().filter(is_meant).count() as u64
    }
}

/// Builds replies as a client would read them.
#[derive(Default)]
struct Recorder {
    is_resp3: bool,
    open: RefCell<Vec<Collection>>,
    finished: RefCell<Vec<Reply>>,
}

struct Collection {
    shape: Shape,
    len: Option<usize>,
    items: Vec<Reply>,
}

impl Collection {
    fn is_full(&self) -> bool {
        self.len.is_some_and(|len| self.items.len() == if self.shape == Shape::Map { 2 * len } else { len })
    }
}

impl Recorder {
    fn push(&self, reply: Reply) {
        match self.open.borrow_mut().last_mut() {
            Some(collection) => collection.items.push(reply),
            None => self.finished.borrow_mut().push(reply),
        }
        self.close_if_full();
    }

    fn close_if_full(&self) {
        let full = self.open.borrow_mut().pop_if(|collection| collection.is_full());
        match full {
            Some(Collection { shape: Shape::Map, items, .. }) if self.is_resp3 => {
                self.push(Reply::Map(
                    items.chunks(2).map(|pair| (pair[0].clone(), pair[1].clone())).collect(),
                ));
            }
            Some(collection) => self.push(Reply::Array(collection.items)),
            None => {}
        }
    }
}

impl command::Reply for Recorder {
    fn is_resp3(&self) -> bool {
        self.is_resp3
    }

    fn status(&self, line: &str) {
        self.push(Reply::Status(line.into()));
    }

    fn integer(&self, value: i64) {
        self.push(Reply::Int(value));
    }

    fn bulk(&self, bytes: &[u8]) {
        self.push(Reply::Bulk(bytes.to_vec()));
    }

    fn null(&self) {
        self.push(if self.is_resp3 { Reply::Null } else { Reply::Nil });
    }

    fn null_array(&self) {
        self.push(if self.is_resp3 { Reply::Null } else { Reply::NilArray });
    }

    fn open(&self, shape: Shape, len: Option<usize>) {
        self.open.borrow_mut().push(Collection { shape, len, items: Vec::new() });
        self.close_if_full();
    }

    fn close(&self, shape: Shape, len: usize) {
        {
            let mut open = self.open.borrow_mut();
            let collection = open.last_mut().expect("a collection is open");
            assert_eq!((collection.shape, collection.len.replace(len)), (shape, None));
            assert!(collection.is_full(), "a collection's length is wrong");
        }
        self.close_if_full();
    }
}
