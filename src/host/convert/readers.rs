//! Native readers that an import would leave waiting for ever.
//!
//! The server answers a blocked `XREADGROUP` when its key changes type, but not a blocked `XREAD`, and it does not say
//! which keys a client waits on. So if any client waits on the key, every `XREAD` blocked in the database ends as if it
//! had timed out.

use std::ffi::c_int;

use crate::command::Outcome;
use crate::host::blocking::waiters;
use crate::host::sys::api::{self, Context, Str, raw};
use crate::host::sys::call::{CallReply, Flag, ReplyPart, ask};

/// For a native stream that is about to be replaced.
pub fn release(context: Context, key: Str) {
    if has_native_readers(context) && is_awaited(context, key) != Some(false) {
        release_in(context, Some(context.db()));
    }
}

fn has_native_readers(context: Context) -> bool {
    let ours = waiters::with(context, |waiters| waiters.count()) as u64;
    context.server_figure(c"clients", c"blocked_clients") > Some(ours)
}

/// Blocks a read of our own on the key for a moment, which adds to the number of awaited keys only if it is the first.
/// Redis 7.0 cannot tell.
fn is_awaited(context: Context, key: Str) -> Option<bool> {
    // SAFETY: the pointer is written only while loading.
    let abort = unsafe { raw::RedisModule_CallReplyPromiseAbort }?;
    let awaited_keys = || context.server_figure(c"clients", c"total_blocking_keys");
    let before = awaited_keys()?;
    let read =
        context.call_words(c"XREAD", &[Flag::MayBlock], &[b"BLOCK", b"0", b"STREAMS", key.bytes(), b"$"]);
    let promise = read.filter(CallReply::is_promise)?;
    let after = awaited_keys();
    // SAFETY: the reply is a promise that is still open, and it has no private data to hand back.
    unsafe { abort(promise.raw(), std::ptr::null_mut()) };
    Some(after? == before)
}

/// In one database, or in all.
pub fn release_in(context: Context, db: Option<c_int>) {
    if has_native_readers(context)
        && let Err(cause) = time_out_plain_reads(context, db)
    {
        api::warn(&format!(
            "an XREAD may still wait on a stream that is now the module's: {}",
            cause.as_bytes().escape_ascii()
        ));
    }
}

fn time_out_plain_reads(context: Context, db: Option<c_int>) -> Outcome {
    let (clients, db) = (ask(context, c"CLIENT", &[b"LIST"])?, db.map(|db| db.to_string()));
    for line in String::from_utf8_lossy(ReplyPart::of(&clients).text()?).lines() {
        let field = |prefix| line.split(' ').find_map(|pair| pair.strip_prefix(prefix)).unwrap_or_default();
        if field("cmd=") == "xread"
            && field("flags=").contains('b')
            && db.as_ref().is_none_or(|db| field("db=") == db)
        {
            ask(context, c"CLIENT", &[b"UNBLOCK", field("id=").as_bytes()])?;
        }
    }
    Ok(())
}
