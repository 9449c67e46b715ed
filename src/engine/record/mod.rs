//! Effects as bytes: what replicas, the AOF, the RDB and `DUMP` are given. `docs/formats.md` specifies them.
//!
//! ```text
//! record = format version (1 byte), effect…
//! ```

mod digest;
pub mod snapshot;
mod version1;

use crate::engine::log::Trust;
use crate::engine::report::Report;
use crate::engine::stream::Stream;
use crate::engine::stream::effect::Effect;
use crate::engine::wire::format::Format;
use crate::engine::wire::{Corrupt, Reader, ensure};

/// The version of records, and of the data type in an RDB.
pub const FORMAT_VERSION: u8 = 2;
pub const NEWER_FORMAT: Corrupt =
    Corrupt("it was written in a newer format: upgrade the module on this server");

/// One part of a record.
pub enum Step<'a> {
    Effect(Effect<'a>),
    /// It becomes effects only once the state that it meets is known.
    Version1(version1::Request<'a>),
}

pub fn append(record: &mut Vec<u8>, effect: &Effect) {
    if record.is_empty() {
        record.push(FORMAT_VERSION);
    }
    effect.put(record);
}

/// The record must be well-formed from end to end.
pub fn parse(record: &[u8]) -> Result<Vec<Step<'_>>, Corrupt> {
    let mut input = Reader::new(record);
    let read_step = match input.byte()? {
        0 => return Err(Corrupt("it has no format version")),
        1 => version1::read,
        FORMAT_VERSION => read_effect,
        _ => return Err(NEWER_FORMAT),
    };
    ensure(!input.is_empty(), "it is empty")?;
    std::iter::from_fn(|| (!input.is_empty()).then(|| read_step(&mut input))).collect()
}

fn read_effect<'a>(input: &mut Reader<'a>) -> Result<Step<'a>, Corrupt> {
    Effect::get(input).map(Step::Effect)
}

impl Stream {
    /// Applies a record to a stream that `is_new` or not. Stops at the first step that does not fit, which leaves the
    /// stream sound but partly changed.
    pub fn replay(
        &mut self,
        steps: &[Step],
        is_new: bool,
        trust: Trust,
        report: &mut Report,
    ) -> Result<(), Corrupt> {
        let replayed = steps.iter().enumerate().try_for_each(|(index, step)| {
            let changed = match (step, is_new && index == 0) {
                (Step::Effect(Effect::Create), false) => return Err(Corrupt("the key exists already")),
                (Step::Effect(effect @ Effect::Create), true) | (Step::Effect(effect), false) => {
                    self.apply(effect, trust, report)?
                }
                (Step::Version1(request), false) => request.carry_out(self, report)?,
                (_, true) => return Err(Corrupt("the key does not exist")),
            };
            ensure(changed > 0, "it does not fit the stream's state")
        });
        self.conclude(report);
        replayed
    }
}
