//! `IMPORT` and `EXPORT`. The host does the converting, since only it can reach a native stream.

use super::args::Args;
use super::call::Call;
use super::error::{Error, Outcome};
use super::table::KeyUse;

const SOURCE: usize = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Import,
    Export,
}

/// A request to convert a stream. The keys are positions among the arguments, and equal unless `TO` was given.
#[derive(Clone, Copy, Debug)]
pub struct Conversion {
    pub source: usize,
    pub destination: usize,
    pub is_forced: bool,
}

impl Conversion {
    pub fn is_in_place(self) -> bool {
        self.source == self.destination
    }

    fn parse(words: &[&[u8]]) -> Outcome<Conversion> {
        let mut request = Conversion { source: SOURCE, destination: SOURCE, is_forced: false };
        let mut args = Args(words.get(SOURCE + 1..).ok_or(Error::SYNTAX)?);
        while !args.is_empty() {
            if args.flag("FORCE", 0) {
                request.is_forced = true;
            } else if request.is_in_place() && args.option("TO").is_some() {
                request.destination = words.len() - args.len() - 1;
            } else {
                return Err(args.unknown("one TO destination, or FORCE"));
            }
        }
        Ok(request)
    }
}

/// A copy only reads its source.
pub fn keys(words: &[&[u8]]) -> Vec<(usize, KeyUse)> {
    match Conversion::parse(words) {
        Ok(copy) if !copy.is_in_place() => vec![(SOURCE, KeyUse::Read), (copy.destination, KeyUse::Insert)],
        _ if words.len() > SOURCE => vec![(SOURCE, KeyUse::ReadUpdate)],
        _ => Vec::new(),
    }
}

pub fn import(call: &Call) -> Outcome {
    convert(call, Direction::Import)
}

pub fn export(call: &Call) -> Outcome {
    convert(call, Direction::Export)
}

fn convert(call: &Call, direction: Direction) -> Outcome {
    call.server.convert(direction, Conversion::parse(call.args)?).map(|entries| call.reply.count(entries))
}
