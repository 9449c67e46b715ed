//! `XS.PROBE`, a write that does nothing. The server checks no rule for a woken reader or the timer, so we ask it what
//! it would say to this command. And since nobody grants it by name, it shows who has our commands by category.

use std::ffi::{CStr, c_int};

use super::acl;
use super::declare::{self, Declaration};
use crate::command::table::Keys;
use crate::command::{Error, Outcome, Reply};
use crate::host::sys::api::{Context, OK, raw};
use crate::host::sys::call::Flag;
use crate::host::sys::capabilities;

const NAME: &CStr = c"xs.probe";

const DECLARATION: Declaration = Declaration {
    name: "xs.probe",
    arity: 1,
    flags: "write deny-oom",
    // Those of `XS.IMPORT`.
    categories: "write stream slow",
    keys: Keys::At(&[]),
    syntax: "",
    summary: "Does nothing. The module uses it to ask the server whether writes are allowed.",
};

pub fn register(context: Context) -> bool {
    declare::command(context, &DECLARATION, handle)
}

unsafe extern "C" fn handle(
    context: *mut raw::RedisModuleCtx,
    _: *mut *mut raw::RedisModuleString,
    _: c_int,
) -> c_int {
    // SAFETY: the context is this callback's.
    unsafe { Context::new(context) }.ok();
    OK
}

/// The server's refusal, if it has one of these codes. `check` is the call flag that asks for it.
fn refusal(context: Context, check: Flag, codes: &[&[u8]]) -> Option<Error> {
    // Redis 7.0 has to run it, and without `Replicate` would discard what was replicated before.
    let mode = if capabilities::has_dry_runs() { Flag::DryRun } else { Flag::Replicate };
    let error = context.call(NAME, &[Flag::ErrorAsReply, check, mode], &[])?.error()?;
    codes.iter().any(|code| error.as_bytes().starts_with(code)).then_some(error)
}

/// Fails as a client's write would for `min-replicas-to-write` or a disk error.
pub fn check_writable(context: Context) -> Outcome {
    refusal(context, Flag::CheckWritable, &[b"NOREPLICAS", b"MISCONF"]).map_or(Ok(()), Err)
}

/// Whether the running command would have been refused if it had the `deny-oom` flag. The context's flag is not enough: it
/// is set as soon as the command itself has taken the last free bytes.
pub fn is_out_of_memory(context: Context) -> bool {
    context.is(raw::REDISMODULE_CTX_FLAGS_OOM) && refusal(context, Flag::CheckMemory, &[b"OOM"]).is_some()
}

/// Whether the context's user came by our commands through `+@all` or a category, and not by their names.
pub fn is_granted_wholesale(context: Context) -> bool {
    acl::allows_words(context, &[NAME.to_bytes()])
}
