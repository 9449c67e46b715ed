//! From the server's call to one of our commands, through the checks that the server leaves to us.

use std::ffi::c_int;

use crate::command::table::{COMMANDS, Command};
use crate::command::{Error, Origin, Outcome};
use crate::host::access::declare::Handler;
use crate::host::access::{self, route_hint, routing};
use crate::host::drop_in;
use crate::host::session::{Session, divergence};
use crate::host::sys::api::{self, Context, OK, Str, raw};
use crate::host::sys::capabilities;

/// The server tells a handler nothing but the arguments, so each command has its own, which knows its place in the table.
macro_rules! handlers {
    ($($row:literal)*) => {
        [$(
            handle::<{ $row * 8 }>, handle::<{ $row * 8 + 1 }>, handle::<{ $row * 8 + 2 }>, handle::<{ $row * 8 + 3 }>,
            handle::<{ $row * 8 + 4 }>, handle::<{ $row * 8 + 5 }>, handle::<{ $row * 8 + 6 }>, handle::<{ $row * 8 + 7 }>,
        )*]
    };
}

pub const HANDLERS: [Handler; 56] = handlers!(0 1 2 3 4 5 6);
const _: () = assert!(COMMANDS.len() <= HANDLERS.len());

unsafe extern "C" fn handle<const INDEX: usize>(
    context: *mut raw::RedisModuleCtx,
    argv: *mut *mut raw::RedisModuleString,
    argc: c_int,
) -> c_int {
    // SAFETY: the context and the arguments last for this callback.
    unsafe { dispatch(Context::new(context), Str::arguments(argv, argc), INDEX) };
    OK
}

fn dispatch(context: Context, sent: &[Str], index: usize) {
    let command = &COMMANDS[index];
    let outcome = route_hint::without(sent, command, |argv| {
        api::with_words(argv, |words| {
            check_call(words, command)?;
            routing::check(context, words, command)?;
            access::check_rest(context, words, command)?;
            match drop_in::route(context, words[0], index) {
                Some(route) => drop_in::serve(context, argv, words, route),
                None => Session::run(context, argv, words, command),
            }
        })
    });
    if let Err(error) = outcome {
        api::with_words(sent, |words| fail(context, words, command, &error));
    }
}

/// Now and then the server takes a name followed by a NUL and anything for that name. A replica, or the same server after
/// a restart, would not, so such a call must not run. The length tells.
fn check_call(words: &[&[u8]], command: &Command) -> Outcome {
    if !command.accepts_count(words.len()) {
        return Err(Error::arity(command.name));
    }
    let is_exact = match command.name_lengths {
        (name, None) => words[0].len() == name,
        (container, Some(own)) => (words[0].len(), words[1].len()) == (container, own),
    };
    if is_exact { Ok(()) } else { Err(Error::new("ERR unknown command: its name has a NUL byte")) }
}

#[cold]
fn fail(context: Context, words: &[&[u8]], command: &Command, error: &Error) {
    if capabilities::get().origin(context) == Origin::Replication {
        let key = command.keys_in(words).first().map_or(&[][..], |key| words[key.0]);
        divergence::report(command.name, key, error);
    }
    context.error(error);
}
