//! Whether anything could ever read what is replicated now. Handing the server a record costs as much as a third of an
//! append, and with no AOF, no replica and no backlog the server throws it away.
//!
//! Whoever reads the stream of changes starts from a snapshot, and sees only what follows it. So once the server is seen
//! to have no AOF and no backlog, no change can reach anyone until the next snapshot begins. Every server event that
//! goes with one ends the silence before another command runs, and the server is asked again while writes go on.

use std::cell::Cell;

use crate::host::sys::api::{Context, raw};
use crate::host::sys::locked::Locked;

static IS_SILENT: Locked<Cell<bool>> = Locked::new(Cell::new(false));
static HAS_WRITTEN: Locked<Cell<bool>> = Locked::new(Cell::new(false));

/// For a write that is about to be made.
pub fn is_needed(context: Context) -> bool {
    HAS_WRITTEN.get(context).set(true);
    !IS_SILENT.get(context).get()
}

pub fn assume_needed(context: Context) {
    IS_SILENT.get(context).set(false);
}

/// Runs between commands, with the server's periodic tasks.
pub fn review(context: Context) {
    // A cluster node can start to export a slot, and a replica passes on its primary's stream.
    const NEVER_SILENT: u32 = raw::REDISMODULE_CTX_FLAGS_CLUSTER
        | raw::REDISMODULE_CTX_FLAGS_SLAVE
        | raw::REDISMODULE_CTX_FLAGS_AOF
        | raw::REDISMODULE_CTX_FLAGS_LOADING
        | raw::REDISMODULE_CTX_FLAGS_ACTIVE_CHILD;
    if !HAS_WRITTEN.get(context).take() {
        return;
    }
    let is_zero = |section, name| context.server_figure(section, name) == Some(0);
    IS_SILENT.get(context).set(
        !context.is(NEVER_SILENT)
            && is_zero(c"replication", c"repl_backlog_active")
            && is_zero(c"replication", c"connected_slaves")
            && is_zero(c"persistence", c"aof_enabled"),
    );
}
