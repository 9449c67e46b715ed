//! Converting between native streams and ours. The result is built aside, and takes its key only when it is whole.

mod export;
mod guard;
mod import;
mod losses;
mod native;
mod packing;
mod padding;
pub mod readers;
pub mod stranded;
mod task;

use self::task::Task;
use super::sys::api::{Context, Str};
use super::sys::capabilities;
use crate::command::{Conversion, Direction, Origin, Outcome};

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
        Direction::Import if capabilities::get().origin(context) == Origin::Replication => {
            readers::release(context, task.source);
            Ok(0)
        }
        Direction::Import => import::run(task),
        Direction::Export => export::run(task),
    }
}
