//! Runs a blocked client's command again. The server checks none of what it would for a new command.

use crate::command::Outcome;
use crate::host::access::{self, acl, probe, route_hint};
use crate::host::blocking::client::{Rerun, Woken};
use crate::host::drop_in;
use crate::host::session::Session;
use crate::host::sys::api::{self, Context, Str};

pub fn run(context: Context, sent: &[Str], woken: Woken) -> Outcome<Rerun> {
    let command = woken.command;
    if command.writes() {
        if api::is_write_paused() {
            return Ok(Rerun::Postponed);
        }
        probe::check_writable(context)?;
    }
    route_hint::without(sent, command, |argv| {
        acl::check(context, argv)?;
        api::with_words(argv, |words| access::check_rest(context, words, command))?;
        match drop_in::resume(context, argv, command, woken.after)? {
            Some(true) => Ok(Rerun::Replied { is_native: true }),
            Some(false) => Ok(Rerun::FoundNothing { is_native: true }),
            None => Session::resume(context, argv, woken),
        }
    })
}
