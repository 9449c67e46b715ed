//! Whether anything could ever read what is replicated now. Handing the server a record costs as much as a third of an
//! append, and with no AOF, no replica and no backlog the server throws it away.
//!
//! Whoever reads the stream of changes starts from a snapshot, and sees only what follows it. So once the server is seen
//! to have no AOF and no backlog, no change can reach anyone until the next snapshot begins. Every server event that
//! goes with one ends the silence before another command runs, and the server is asked again while writes go on.

use std::cell::Cell;
use std::ffi::CStr;

use super::api::{Context, OK, raw};
use super::global::Global;

static IS_SILENT: Global<Cell<bool>> = Global::new(Cell::new(false));
static HAS_WRITTEN: Global<Cell<bool>> = Global::new(Cell::new(false));

/// For a write that is about to be made.
#[inline]
pub fn may_exist() -> bool {
    HAS_WRITTEN.set(true);
    !IS_SILENT.get()
}

pub fn assume_present() {
    IS_SILENT.set(false);
}

/// Runs between commands, with the server's periodic tasks.
pub fn review(context: Context) {
    // A cluster node can start to export a slot, and a replica passes on its primary's stream.
    const NEVER_SILENT: u32 = raw::REDISMODULE_CTX_FLAGS_CLUSTER
        | raw::REDISMODULE_CTX_FLAGS_SLAVE
        | raw::REDISMODULE_CTX_FLAGS_AOF
        | raw::REDISMODULE_CTX_FLAGS_LOADING
        | raw::REDISMODULE_CTX_FLAGS_ACTIVE_CHILD;
    if !HAS_WRITTEN.take() {
        return;
    }
    IS_SILENT.set(
        !context.is(NEVER_SILENT)
            && are_zero(context, c"replication", &[c"repl_backlog_active", c"connected_slaves"])
            && are_zero(context, c"persistence", &[c"aof_enabled"]),
    );
}

/// Whether `INFO` has all of the fields, and each is 0.
fn are_zero(context: Context, section: &CStr, fields: &[&CStr]) -> bool {
    // SAFETY: the context is live, and the section's data is ours until it is freed.
    unsafe {
        let info = api!(RedisModule_GetServerInfo)(context.raw(), section.as_ptr());
        let are_zero = fields.iter().all(|field| {
            let mut status = OK;
            api!(RedisModule_ServerInfoGetFieldUnsigned)(info, field.as_ptr(), &mut status) == 0
                && status == OK
        });
        api!(RedisModule_FreeServerInfo)(context.raw(), info);
        are_zero
    }
}
