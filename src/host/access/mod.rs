//! Who may run a command, and on which node: what the server is told, and the checks that it leaves to a module.

pub mod acl;
pub mod declare;
mod key_specs;
pub mod native_rights;
pub mod probe;
pub mod route_hint;
pub mod routing;

use super::sys::api::Context;
use super::sys::capabilities;
use crate::command::Outcome;
use crate::command::table::Command;

/// What the server's own check of a call leaves out.
#[inline]
pub fn check_rest(context: Context, words: &[&[u8]], command: &Command) -> Outcome {
    if !capabilities::has_acl_categories() {
        native_rights::check_categories(context, words, command)?;
    }
    key_specs::check_access(context, words, command)
}
