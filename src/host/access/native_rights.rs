//! Keeps the module from giving a power to a user whose rules were written without it in mind. A user who has our
//! commands by name is exempt.

use super::{acl, probe};
use crate::command::Outcome;
use crate::command::table::{self, Access, COMMANDS, Command, KeyUse, Keys};
use crate::host::sys::api::Context;
use crate::host::sys::capabilities;

/// Fails unless the user may run on `key` the server's own command of the same name or, if there is none, one with the
/// same kind of power.
fn check_native(context: Context, command: &Command, key: &[u8]) -> Outcome {
    let alike: &[u8] = match (command.access, command.keys) {
        (Access::Restore, _) if capabilities::has_command(context, &[b"restore"]) => {
            return acl::check_words(context, &[b"restore", key, b"0", b""]);
        }
        (Access::Help, _) => return Ok(()),
        (Access::Read, Keys::At([(_, KeyUse::Measure)])) => b"xs.len",
        (Access::Read, _) => b"xs.range",
        (Access::Write, _) => b"xs.trim",
        (Access::Grow | Access::Restore, _) => b"xs.add",
    };
    for command in std::iter::once(command).chain(table::find(&[alike])) {
        let (name, mut words) = (command.native_name(), command.sample(key));
        words[0] = name.as_bytes();
        if capabilities::has_command(context, &words[..1 + usize::from(command.container().is_some())]) {
            return acl::check_words(context, &words);
        }
    }
    Ok(())
}

/// On Redis 7.0 `+@all` grants our commands, and no category takes them away again. The native commands' categories
/// stand in.
pub fn check_categories(context: Context, words: &[&[u8]], command: &Command) -> Outcome {
    // Of two keys, the last is the one that is written.
    match command.keys_in(words).last() {
        Some(key) if probe::is_granted_wholesale(context) => check_native(context, command, words[key.0]),
        _ => Ok(()),
    }
}

/// An import brings a native stream within reach of our commands, so the user must be able to do natively all that they
/// then could. A copy only reveals the entries.
pub fn check_import(context: Context, key: &[u8], is_in_place: bool) -> Outcome {
    if !probe::is_granted_wholesale(context) {
        return Ok(());
    }
    let is_gained = |command: &&Command| match command.keys {
        _ if !is_in_place => command.name == "xs.range",
        Keys::Converted | Keys::At([]) => false,
        _ => command.access != Access::Restore && acl::allows(context, &command.sample(key)),
    };
    COMMANDS.iter().filter(is_gained).try_for_each(|command| check_native(context, command, key))
}
