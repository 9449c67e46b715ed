//! Registers the command table.

use super::handlers::HANDLERS;
use crate::command::table::{Access, COMMANDS, CONTAINERS, Command, Speed};
use crate::host::access::declare::{self, Declaration, Handler};
use crate::host::sys::api::Context;

pub fn commands(context: Context) -> bool {
    CONTAINERS.iter().all(|(name, summary)| declare::container(context, name, summary))
        && COMMANDS.iter().zip(HANDLERS).all(|(command, handler)| register(context, command, handler))
}

fn register(context: Context, command: &Command, handler: Handler) -> bool {
    let (flags, categories) = &flags_and_categories(command);
    let Command { name, arity, keys, syntax, summary, .. } = *command;
    declare::command(context, &Declaration { name, arity, flags, categories, keys, syntax, summary }, handler)
}

fn flags_and_categories(command: &Command) -> (String, String) {
    let (flags, categories) = match command.access {
        Access::Help => ("allow-loading allow-stale", "stream"),
        Access::Read => ("readonly", "read stream"),
        Access::Write => ("write", "write stream"),
        Access::Grow => ("write deny-oom", "write stream"),
        Access::Restore => ("write deny-oom", "write dangerous"),
    };
    let (speed_flags, speed_categories) = match command.speed {
        Speed::Fast => ("fast", "fast"),
        Speed::Slow => ("", "slow"),
        Speed::Blocking => ("blocking", "slow blocking"),
    };
    (format!("{flags} {speed_flags}").trim_end().into(), format!("{categories} {speed_categories}"))
}
