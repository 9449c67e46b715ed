//! Planning: looking at the stream, a request and the time, making every choice, and committing the effects.
//! A plan that can fail does so before its first commit.
//!
//! A plan whose search can be long takes a [`Budget`], and gives nothing when that runs out. It has then committed only what
//! it would have done on the way anyhow, and is run again.
//!
//! [`Budget`]: crate::engine::base::work::Budget

mod advance;
mod append;
mod bookmark;
mod catch_up;
mod claim;
mod delete;
mod failure;
mod history;
mod limits;
mod listing;
mod read;
mod reserved;
mod safety;
mod trim;

pub use self::advance::{Admit, Admits};
pub use self::append::{Append, IdChoice, Refusal};
pub use self::bookmark::Bookmark;
pub use self::catch_up::IsBlocked;
pub use self::claim::{Claim, ascending_runs};
pub use self::delete::{Deletion, Deletions};
pub use self::failure::{Nack, NackMode};
pub use self::history::HistoryRead;
pub use self::listing::Listing;
pub use self::read::{Delivery, NewRead};
pub use self::reserved::Reservation;
pub use self::safety::Hazard;
pub use self::trim::{References, Steps, Threshold, Trim};
use crate::engine::entry::id::Id;
use crate::engine::group::{Change, Group};
use crate::engine::log::Trust;
use crate::engine::record;
use crate::engine::report::Report;
use crate::engine::stream::Stream;
use crate::engine::stream::effect::Effect;

/// One call's changes to one stream, which become one record.
pub struct Txn<'a> {
    stream: &'a mut Stream,
    record: Option<&'a mut Vec<u8>>,
    report: &'a mut Report,
    now: u64,
}

impl<'a> Txn<'a> {
    /// Runs `plan`, appending what it commits to `record` if there is one.
    pub fn run<T>(
        stream: &'a mut Stream,
        now: u64,
        record: Option<&'a mut Vec<u8>>,
        report: &'a mut Report,
        plan: impl FnOnce(&mut Txn) -> T,
    ) -> T {
        let mut txn = Txn { stream, record, report, now };
        let result = plan(&mut txn);
        txn.stream.conclude(txn.report);
        result
    }

    pub fn stream(&self) -> &Stream {
        self.stream
    }

    pub fn now(&self) -> u64 {
        self.now
    }

    /// A group that the caller has seen to exist.
    #[inline]
    pub fn group(&self, name: &[u8]) -> &Group {
        self.stream.group(name).expect("the group was checked")
    }

    /// The entries given to a consumer so far, in order.
    pub fn delivered(&self) -> &[Id] {
        &self.report.delivered
    }

    /// Applies and records an effect, and returns how many things it changed.
    #[inline]
    pub fn commit(&mut self, effect: Effect) -> u64 {
        let changed =
            self.stream.apply(&effect, Trust::None, self.report).expect("a planned effect fits its stream");
        if changed > 0 {
            self.report.has_changed = true;
            self.record.iter_mut().for_each(|record| record::append(record, &effect));
        }
        changed
    }

    #[inline]
    pub fn change(&mut self, group: &[u8], change: Change) -> u64 {
        self.commit(Effect::Group { name: group, change })
    }
}
