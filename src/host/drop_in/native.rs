//! Rerouted calls on keys that are native, which go back to the server's own commands.
//!
//! A command that a module calls never blocks. So we block the reader ourselves, as on our own keys, and call again
//! whenever the server signals one of them. Time-outs, disconnections and redirections are then the same for both kinds.

use std::ffi::CStr;

use super::routes::Route;
use crate::command::table::Keys;
use crate::command::{Error, Outcome, Wait, read};
use crate::engine::entry::id::Id;
use crate::host::blocking::client;
use crate::host::sys::api::{self, Context, OwnedStr, Str};
use crate::host::sys::call::{CallReply, Flag, ReplyPart, ask};
use crate::host::value::key::{Key, Purpose};

/// Runs a native command in the caller's protocol, and replicates what it does.
pub fn call(context: Context, command: &CStr, args: &[Str]) -> Outcome<CallReply> {
    let reply = context
        .call(command, &[Flag::Replicate, Flag::CallersProtocol, Flag::ErrorAsReply], args)
        .ok_or(Error::new("ERR the native command did not run"))?;
    reply.error().map_or(Ok(reply), Err)
}

pub fn serve(context: Context, argv: &[Str], words: &[&[u8]], route: &Route) -> Outcome {
    let reply = call(context, &route.name, &argv[1..])?;
    if let Keys::Streams { is_group } = route.command.keys
        && reply.is_null()
        && context.may_block()
        && let Some(wait) = wait(context, argv, words, is_group)?
        && client::block_on_native_keys(context, argv, route.command, &wait)
    {
        return Ok(());
    }
    context.pass_on(&reply);
    Ok(())
}

fn wait<'a>(
    context: Context,
    argv: &[Str],
    words: &'a [&'a [u8]],
    is_group: bool,
) -> Outcome<Option<Wait<'a>>> {
    read::wait(words, is_group, api::command_time_ms(), |key| last_id(context, argv[key]))
}

/// What `$` stands for.
fn last_id(context: Context, key: Str) -> Outcome<Id> {
    if !Key::open(context, key, Purpose::Inspect).is_native_stream() {
        return Ok(Id::MIN);
    }
    ReplyPart::of(&ask(context, c"XINFO", &[b"STREAM", key.bytes()])?).get("last-generated-id")?.id()
}

/// Says whether it replied. `after` has the ID that each key of a plain read was waiting after.
pub fn resume(context: Context, argv: &[Str], route: &Route, after: &[Id]) -> Outcome<bool> {
    let ids: Vec<_> = after.iter().map(|id| OwnedStr::new(id.to_string().as_bytes())).collect();
    let mut args = argv[1..].to_vec();
    for (word, id) in args.iter_mut().rev().zip(ids.iter().rev()).filter(|pair| pair.0.bytes() == b"$") {
        *word = id.borrow();
    }
    let reply = call(context, &route.name, &args)?;
    if !reply.is_null() {
        context.pass_on(&reply);
    }
    Ok(!reply.is_null())
}
