//! Native readers that an import would leave waiting for ever.
//!
//! The server answers a blocked `XREADGROUP` when its key changes type, but not a blocked `XREAD`, and it does not say
//! which keys a client waits on. So every `XREAD` blocked in the database ends as if it had timed out.

use std::ffi::c_int;

use crate::command::Outcome;
use crate::host::answer::{Part, ask};
use crate::host::api::{self, Context};
use crate::host::waiters;

pub fn release(context: Context) {
    release_in(context, Some(context.db()));
}

/// In one database, or in all.
pub fn release_in(context: Context, db: Option<c_int>) {
    let ours = waiters::with(|waiters| waiters.count()) as u64;
    if context.server_figure(c"clients", c"blocked_clients") > Some(ours)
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
    for line in String::from_utf8_lossy(Part::of(&clients).text()?).lines() {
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
