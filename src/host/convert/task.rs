//! What an import and an export have in common.

use std::ffi::CStr;

use crate::command::{Error, Outcome};
use crate::host::sys::api::{Context, Str};
use crate::host::sys::capabilities;
use crate::host::value::key::{Key, Purpose};

const TAKEN: Error = Error::new("BUSYKEY Target key name already exists.");

/// One conversion in progress.
#[derive(Clone, Copy)]
pub struct Task<'a> {
    pub context: Context<'a>,
    pub source: Str<'a>,
    pub destination: Str<'a>,
    pub is_in_place: bool,
    pub is_forced: bool,
}

impl Task<'_> {
    pub fn check_destination(self) -> Outcome {
        let is_free = || Key::open(self.context, self.destination, Purpose::Inspect).is_missing();
        if self.is_in_place || is_free() { Ok(()) } else { Err(TAKEN) }
    }

    /// Fails if the operator has renamed a command that is needed once there is no way back.
    pub fn need(self, command: &str) -> Outcome {
        let missing = || format!("ERR converting this stream needs the server's {command} command").into();
        capabilities::has_command(self.context, &[command.as_bytes()]).then_some(()).ok_or_else(missing)
    }

    /// Aborts a `WATCH` on the destination and sends its keyspace event.
    pub fn announce(self, event: &CStr) {
        self.context.signal_modified(self.destination);
        self.context.notify(event, self.destination);
    }
}
