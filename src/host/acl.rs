//! Permission checks that the server does not make for a module.

use std::ffi::c_int;
use std::ptr::NonNull;

use super::api::{Context, OK, OwnedStr, Str};
use crate::command::{Error, Outcome};

/// Checks that the context's user may run a command as things stand now.
pub fn check(context: Context, argv: &[Str]) -> Outcome {
    // SAFETY: the context is live and has a client. The name and the user are ours to free, and the arguments are
    // only read.
    let (name, refusal) = unsafe {
        let Some(name) = OwnedStr::from_raw(api!(RedisModule_GetCurrentUserName)(context.raw())) else {
            return Ok(());
        };
        // A user that another module made has no entry to look up.
        let Some(user) = NonNull::new(api!(RedisModule_GetModuleUserFromUserName)(name.borrow().raw()))
        else {
            return Ok(());
        };
        let check = api!(RedisModule_ACLCheckCommandPermissions);
        let is_allowed = check(user.as_ptr(), argv.as_ptr().cast_mut().cast(), argv.len() as c_int) == OK;
        api!(RedisModule_FreeModuleUser)(user.as_ptr());
        (name, !is_allowed)
    };
    if refusal {
        let template =
            "NOPERM User {} has no permissions to run the '{}' command or to access one of its keys";
        return Err(Error::quoting(
            template,
            &[name.borrow().bytes(), &argv[0].bytes().to_ascii_lowercase()],
        ));
    }
    Ok(())
}
