//! Native readers that an import would leave waiting for ever.
//!
//! The server answers a blocked `XREADGROUP` when its key changes type, but not a blocked `XREAD`, and it does not say
//! which keys a client waits on. So every `XREAD` blocked in the database ends as if it had timed out.

use super::answer::{Part, ask};
use super::guard::server_figure;
use crate::command::Outcome;
use crate::host::api::{self, Context};
use crate::host::waiters;

pub fn release(context: Context) {
    let ours = waiters::with(|waiters| waiters.count()) as u64;
    if server_figure(context, c"clients", c"blocked_clients") > ours
        && let Err(cause) = time_out_plain_reads(context)
    {
        api::warn(&format!(
            "an XREAD may still wait on an imported key: {}",
            cause.as_bytes().escape_ascii()
        ));
    }
}

fn time_out_plain_reads(context: Context) -> Outcome {
    let (clients, db) = (ask(context, c"CLIENT", &[b"LIST"])?, context.db().to_string());
    for line in String::from_utf8_lossy(Part::of(&clients).text()?).lines() {
        let field = |prefix| line.split(' ').find_map(|pair| pair.strip_prefix(prefix)).unwrap_or_default();
        if field("cmd=") == "xread" && field("flags=").contains('b') && field("db=") == db {
            ask(context, c"CLIENT", &[b"UNBLOCK", field("id=").as_bytes()])?;
        }
    }
    Ok(())
}
