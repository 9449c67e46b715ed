//! Whether this server follows a primary. Asking the server costs as much as a key lookup, so the answer is kept, and
//! renewed at each server event.

use std::cell::Cell;

use super::api::{Context, raw};
use super::locked::Locked;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Primary,
    /// Every write that runs comes from the primary.
    ReadOnlyReplica,
    WritableReplica,
}

static ROLE: Locked<Cell<Role>> = Locked::new(Cell::new(Role::Primary));

pub fn get(context: Context) -> Role {
    ROLE.get(context).get()
}

pub fn refresh(context: Context) {
    ROLE.get(context).set(match context.is(raw::REDISMODULE_CTX_FLAGS_SLAVE) {
        false => Role::Primary,
        true if context.is(raw::REDISMODULE_CTX_FLAGS_READONLY) => Role::ReadOnlyReplica,
        true => Role::WritableReplica,
    });
}
