//! What the commands mean, with no thought for speed. It shares only plain data types with the engine.

mod claim;
mod group;
mod read;
mod stream;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;

use xstreams::engine::entry::id::Id;

pub use self::claim::Claim;
pub use self::group::{Nack, Scene};
pub use self::read::{Answer, Read};
pub use self::stream::{Append, Stream, Trim};
use crate::sandbox::Reply;

/// A reply, or the code of an error.
pub type Outcome = Result<Reply, &'static str>;
pub type Entries = BTreeMap<Id, Rc<Body>>;

#[derive(Default)]
pub struct Body {
    pub pairs: Vec<(String, String)>,
    size: u64,
    was_given: Cell<bool>,
    /// A cursor passed it and did not hold it.
    was_passed: Cell<bool>,
    was_held: Cell<bool>,
}

impl Body {
    pub fn new(pairs: Vec<(String, String)>) -> Rc<Body> {
        let size = pairs.iter().map(|(name, value)| (name.len() + value.len()) as u64).sum();
        Rc::new(Body { pairs, size, ..Body::default() })
    }

    pub fn value(&self, name: &[u8]) -> Option<&String> {
        self.pairs.iter().find(|pair| pair.0.as_bytes() == name).map(|pair| &pair.1)
    }

    pub fn reply(&self) -> Reply {
        array(self.pairs.iter().flat_map(|(name, value)| [bulk(name), bulk(value)]))
    }
}

pub fn ok() -> Outcome {
    Ok(Reply::Status("OK".into()))
}

pub fn require(holds: bool) -> Result<(), &'static str> {
    holds.then_some(()).ok_or("ERR")
}

pub fn bulk(text: impl ToString) -> Reply {
    Reply::Bulk(text.to_string().into())
}

pub fn int(number: impl TryInto<i64>) -> Reply {
    Reply::Int(number.try_into().ok().expect("the number fits a reply"))
}

pub fn array(items: impl IntoIterator<Item = Reply>) -> Reply {
    Reply::Array(items.into_iter().collect())
}

pub fn map(pairs: impl IntoIterator<Item = (&'static str, Reply)>) -> Reply {
    array(pairs.into_iter().flat_map(|(name, value)| [bulk(name), value]))
}

pub fn entry((id, body): (&Id, &Rc<Body>)) -> Reply {
    array([bulk(id), body.reply()])
}
