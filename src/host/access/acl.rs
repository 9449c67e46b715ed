//! Permission checks that the server does not make for a module.

use std::ffi::c_int;
use std::ptr::NonNull;

use crate::command::{Error, Origin, Outcome};
use crate::host::sys::api::{self, Context, OK, OwnedStr, Str, errno};
use crate::host::sys::call::Flag;
use crate::host::sys::capabilities;

/// Checks that the context's user may run a command as things stand now.
pub fn check(context: Context, argv: &[Str]) -> Outcome {
    if user_of_connection(context).is_some_and(|user| permits(context, user.borrow(), argv) == Some(true))
        || capabilities::get().origin(context) == Origin::Replication
    {
        Ok(())
    } else if capabilities::has_dry_runs() {
        dry_run(context, argv)
    } else {
        check_current_user(context, argv)
    }
}

pub fn check_words(context: Context, words: &[&[u8]]) -> Outcome {
    api::with_strings(words, |argv| check(context, argv))
}

/// As [`check`], but a connection's own refusal stays out of `ACL LOG`.
pub fn allows(context: Context, argv: &[Str]) -> bool {
    let verdict = user_of_connection(context).and_then(|user| permits(context, user.borrow(), argv));
    verdict.unwrap_or_else(|| check(context, argv).is_ok())
}

pub fn allows_words(context: Context, words: &[&[u8]]) -> bool {
    api::with_strings(words, |argv| allows(context, argv))
}

/// The user's name. Scripts, other modules and the primary have none that can be found this way.
pub fn user_of_connection(context: Context) -> Option<OwnedStr> {
    // SAFETY: the context is live, and the name is ours to free.
    unsafe { OwnedStr::from_raw(api!(RedisModule_GetClientUserNameById)(context.raw(), context.client_id())) }
}

/// Nothing, for a user that another module made: it has no entry to look up.
pub fn permits(context: Context, user: Str, argv: &[Str]) -> Option<bool> {
    // SAFETY: the user is ours to free, and the arguments are only read.
    unsafe {
        let user = NonNull::new(api!(RedisModule_GetModuleUserFromUserName)(user.raw()))?;
        let (words, count) = (argv.as_ptr().cast_mut(), argv.len() as c_int);
        let status = match capabilities::get().check_in_database {
            Some(check) => check(user.as_ptr().cast(), words.cast(), count, context.db(), &mut 0),
            None => api!(RedisModule_ACLCheckCommandPermissions)(user.as_ptr(), words.cast(), count),
        };
        api!(RedisModule_FreeModuleUser)(user.as_ptr());
        Some(status == OK)
    }
}

/// Slower, but the server words a refusal and puts it in `ACL LOG`.
fn dry_run(context: Context, argv: &[Str]) -> Outcome {
    let command = api::c_text(argv[0].bytes());
    let reply = context.call(&command, &[Flag::CallersUser, Flag::DryRun, Flag::ErrorAsReply], &argv[1..]);
    match reply.and_then(|reply| reply.error()) {
        Some(error) if error.as_bytes().starts_with(b"NOPERM") => Err(error),
        _ => Ok(()),
    }
}

fn check_current_user(context: Context, argv: &[Str]) -> Outcome {
    // Asking for the name crashes the server if there is no user, which only an attempt to act as one reveals.
    if context.call(c"PING", &[Flag::CallersUser], &[]).is_none() && errno() == libc::ENOTSUP {
        return Ok(());
    }
    // SAFETY: the context's client has a user, and the name is ours to free.
    let user = unsafe { OwnedStr::from_raw(api!(RedisModule_GetCurrentUserName)(context.raw())) };
    match user.and_then(|user| permits(context, user.borrow(), argv)) {
        Some(false) => Err(Error::quoting(
            "NOPERM this user has no permissions to run the '{}' command or to access one of its keys",
            &[&argv[0].bytes().to_ascii_lowercase()],
        )),
        _ => Ok(()),
    }
}
