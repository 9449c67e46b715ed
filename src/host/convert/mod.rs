//! Converting between native streams and ours. The result is built aside, and takes its key only when it is whole.

mod export;
mod guard;
mod import;
mod listpack;
mod losses;
mod native;
mod packing;
mod payload;
mod probe;
pub mod readers;

use std::ffi::CStr;

use super::api::{Context, Str};
use super::flavour;
use super::key::{Key, Purpose};
use crate::command::{Conversion, Direction, Error, Origin, Outcome};

const TAKEN: Error = Error::new("BUSYKEY Target key name already exists.");

/// One conversion in progress.
#[derive(Clone, Copy)]
struct Task<'a> {
    context: Context<'a>,
    source: Str<'a>,
    destination: Str<'a>,
    is_in_place: bool,
    is_forced: bool,
}

/// Returns the number of entries converted.
pub fn run(context: Context, argv: &[Str], direction: Direction, request: Conversion) -> Outcome<u64> {
    let task = Task {
        context,
        source: argv[request.source],
        destination: argv[request.destination],
        is_in_place: request.is_in_place(),
        is_forced: request.is_forced,
    };
    match direction {
        // A primary sends the command before its result, only so that a replica lets go of its own readers.
        Direction::Import if flavour::get().origin(context) == Origin::Replication => {
            readers::release(context, task.source);
            Ok(0)
        }
        Direction::Import => import::run(task),
        Direction::Export => export::run(task),
    }
}

impl Task<'_> {
    fn check_destination(self) -> Outcome {
        let is_free = || Key::open(self.context, self.destination, Purpose::Inspect).is_missing();
        if self.is_in_place || is_free() { Ok(()) } else { Err(TAKEN) }
    }

    /// Fails if the operator has renamed a command that is needed once there is no way back.
    fn need(self, command: &str) -> Outcome {
        let missing = || format!("ERR converting this stream needs the server's {command} command").into();
        flavour::has_command(self.context, &[command.as_bytes()]).then_some(()).ok_or_else(missing)
    }

    /// Aborts a `WATCH` on the destination and sends its keyspace event.
    fn announce(self, event: &CStr) {
        self.context.signal_modified(self.destination);
        self.context.notify(event, self.destination);
    }
}
