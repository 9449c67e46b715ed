//! Which commands the filter renames. It cannot look at keys: it runs before a transaction does, and before the server
//! knows whether the keys are on this node.
//!
//! A primary sends a native name only for a native stream, and the server takes some forms from nobody else. Such a
//! command is best left alone, but the filter is not told who sent it.

use super::routes::{self, Route};
use super::{keyspace, permission};
use crate::command::needs_primary;
use crate::host::sys::api::{Context, OwnedStr};
use crate::host::sys::capabilities;
use crate::host::sys::incoming::Incoming;
use crate::host::sys::role::{self, Role};

pub fn reroute(context: Context, command: &mut Incoming) {
    let name = command.word(0);
    if let [b'x' | b'X', ..] = name
        && let Some(route) = stream_command(context, command, name)
    {
        return command.replace(0, route.new_name.share());
    }
    permission::forget_user(context);
    if let Some(new_name) = keyspace_command(command, name) {
        command.replace(0, OwnedStr::new(new_name));
    }
}

fn stream_command<'a>(context: Context<'a>, command: &Incoming, name: &[u8]) -> Option<&'a Route> {
    let route = routes::all(context).find(|route| {
        route.name.as_bytes().eq_ignore_ascii_case(name)
            && route.subcommand.is_none_or(|subcommand| command.is(1, subcommand.as_bytes()))
    })?;
    (!route.is_native || !is_refused_from_clients(context, command, route)).then_some(route)
}

/// Then the server is left to refuse it, or to obey a primary or a migrating slot.
fn is_refused_from_clients(context: Context, command: &Incoming, route: &Route) -> bool {
    !route.command.accepts_count(command.len())
        || (role::get(context) == Role::ReadOnlyReplica && route.command.writes())
        || (matches!(route.command.name, "xs.add" | "xs.trim")
            && command.word(2).first().is_some_and(u8::is_ascii_alphabetic)
            && needs_primary(&command.words(), capabilities::get().dialect))
}

fn keyspace_command(command: &Incoming, name: &[u8]) -> Option<&'static [u8]> {
    let wanted = if name.eq_ignore_ascii_case(b"type") && command.len() == 2 {
        &keyspace::TYPE
    } else if name.eq_ignore_ascii_case(b"scan") && scans_for_streams(command) {
        &keyspace::SCAN
    } else {
        return None;
    };
    wanted.new_name()
}

/// The server goes by the last `TYPE` option, and refuses an option without an operand.
fn scans_for_streams(command: &Incoming) -> bool {
    let option = (2..command.len()).step_by(2).rfind(|&option| command.is(option, b"type"));
    command.len().is_multiple_of(2) && option.is_some_and(|option| command.is(option + 1, b"stream"))
}
