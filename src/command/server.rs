//! What the commands need from the server they run in. A key is named by its position among the arguments.

use std::ops::Range;

use smallvec::SmallVec;

use super::convert::{Conversion, Direction};
use super::error::{Error, Outcome};
use crate::engine::base::work::Budget;
use crate::engine::entry::id::Id;
use crate::engine::report::Events;
use crate::engine::stream::Stream;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Client,
    /// The primary, a migrating slot or the AOF: the choices were made elsewhere, and the clock has no say.
    Replication,
}

/// Which fields the server's own `XINFO` has beyond those of Redis 7.0.
#[derive(Clone, Copy, Debug, Default)]
pub struct Dialect {
    pub has_active_time: bool,
    pub has_idmp: bool,
    pub has_nack: bool,
}

pub enum Replication<'a> {
    /// `XS.APPLY key record`.
    Record(&'a [u8]),
    /// The command as it was sent, which has the same outcome as this record. The server may send either.
    Verbatim(&'a [u8]),
    /// Only that something changed, when [`Server::needs_records`] said no.
    Unrecorded,
}

/// What a blocked reader waits for on one key.
#[derive(Clone, Copy, Debug)]
pub enum Want<'a> {
    EntryAfter(Id),
    Delivery { group: &'a [u8], consumer: &'a [u8], claim_idle_ms: Option<u64> },
}

pub struct Wait<'a> {
    /// 0 is for ever.
    pub timeout_ms: u64,
    pub keys: SmallVec<[(usize, Want<'a>); 1]>,
}

/// A command that has more searching to do than fits one step.
pub struct Search<'a> {
    /// The positions of its keys.
    pub keys: Range<usize>,
    /// What it will wait for if the search finds nothing. The time-out runs from the command's arrival.
    pub wait: Option<Wait<'a>>,
}

/// Is given a key's stream, or an empty one and `true` if the key is missing. Returns what happened, if anything
/// changed; a missing key is created only then.
pub type Writing<'a> = &'a mut dyn FnMut(&mut Stream, bool) -> Option<Events>;

pub trait Server {
    fn now(&self) -> u64;
    fn origin(&self) -> Origin;
    fn dialect(&self) -> Dialect;
    /// The server's `stream-node-max-entries`, by which `~` trims go.
    fn trim_step(&self) -> u64;

    /// Calls `look` once, unless the key holds another type.
    fn read(&self, key: usize, look: &mut dyn FnMut(Option<&Stream>)) -> Outcome;
    /// Calls `change` once, unless the key holds another type.
    fn write(&self, key: usize, change: Writing) -> Outcome;
    /// Whether anything could read a record of the next write.
    fn needs_records(&self) -> bool {
        true
    }
    /// Whether the running command, which a full server allows, must still not create a key.
    fn refuses_new_keys(&self) -> bool {
        false
    }
    fn replicate(&self, key: usize, what: Replication);
    /// Takes note of a replicated command that succeeded, but cannot have done what it did on its primary.
    fn report_divergence(&self, key: usize, cause: &Error);
    /// Converts between a native stream and ours, and returns the number of entries.
    fn convert(&self, _: Direction, _: Conversion) -> Outcome<u64> {
        Err(Error::new("ERR this server has no native streams"))
    }

    /// Blocks the client without a reply, to run the command again later. Says whether the reply is taken care of.
    fn block(&self, wait: &Wait) -> bool;
    /// How much a search does before it gives way.
    fn step(&self) -> Budget {
        Budget::STEP
    }
    /// Whether the client is one that [`Server::give_way`] could keep waiting.
    fn may_give_way(&self) -> bool {
        false
    }
    /// Keeps the client waiting without a reply while others are served, and then runs the command again with the same
    /// [`super::Call::progress`]. Says whether it will; if not, the command goes on at once.
    fn give_way(&self, _: &Search) -> bool {
        false
    }
    /// When the command is being run again: the ID that each plain read was waiting after.
    fn resumed(&self) -> Option<&[Id]>;
    /// The readers blocked on a group, or as one of its consumers. A consumer counts until [`super::Call::end_wait`].
    fn blocked_readers(&self, key: usize, group: &[u8], consumer: Option<&[u8]>) -> u64;
}
