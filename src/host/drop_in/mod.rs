//! Drop-in mode: serves the native names.
//!
//! A filter renames `XADD` to `xS.ADD`. The server ignores case and runs `XS.ADD`, with its flags, keys and ACL, and
//! the spelling tells us that the call was rerouted. It survives a `MULTI` queue, a block and replication, so nothing
//! after the filter depends on whether the mode is still on.

mod keyspace;
mod native;
mod permission;
mod reroute;
mod routes;

pub use self::reroute::reroute;
use self::routes::Route;
use super::convert::stranded;
use super::session::{self, Session};
use super::sys::api::{self, Context, Str};
use super::sys::settings;
use super::value::key::{Key, Purpose};
use crate::command::table::{COMMANDS, Command};
use crate::command::{Error, Outcome};
use crate::engine::entry::id::Id;

pub fn register(context: Context) -> bool {
    routes::learn(context);
    keyspace::register(context)
}

/// Follows the setting.
pub fn apply(context: Context) {
    permission::forget_user(context);
    if settings::drops_in() {
        stranded::expect(context);
    }
}

/// The route of a call to the command at this place in the table, if it was sent under a native name.
pub fn route<'a>(context: Context<'a>, name: &[u8], index: usize) -> Option<&'a Route> {
    routes::at(context, index).filter(|route| name.starts_with(b"xS") && route.new_name.bytes == name)
}

/// Runs a rerouted call. Our command goes first, as it fails on a native key before it changes or replies anything.
pub fn serve(context: Context, argv: &[Str], words: &[&[u8]], route: &Route) -> Outcome {
    route.check_permission(context, argv).and_then(|()| {
        Session::run_rerouted(context, argv, words, route.command).or_else(|error| {
            match home(context, argv, route)? {
                Home::Ours => Err(error),
                Home::Native => native::serve(context, argv, words, route),
            }
        })
    })
}

/// Runs a blocked command again if it was rerouted and its keys are native, and says whether it replied. It may have
/// blocked on a missing key, or on one that has been converted since.
pub fn resume(context: Context, argv: &[Str], command: &Command, after: &[Id]) -> Outcome<Option<bool>> {
    let index = COMMANDS.iter().position(|other| other.name == command.name);
    let Some(route) = index.and_then(|index| route(context, argv[0].bytes(), index)) else { return Ok(None) };
    route.check_permission(context, argv)?;
    match home(context, argv, route)? {
        Home::Ours => Ok(None),
        Home::Native => native::resume(context, argv, route, after).map(Some),
    }
}

enum Home {
    Ours,
    Native,
}

/// Whose command a call's keys need.
fn home(context: Context, argv: &[Str], route: &Route) -> Outcome<Home> {
    let (mut ours, mut native) = (None, None);
    for (position, _) in api::with_words(argv, |words| route.command.keys_in(words)) {
        let key = Key::open(context, argv[position], Purpose::Inspect);
        if key.is_native_stream() {
            native = Some(argv[position].bytes());
        } else if matches!(key.value(), Ok(Some(_))) {
            ours = Some(argv[position].bytes());
        }
    }
    match (ours, native) {
        (Some(ours), Some(native)) => Err(Error::quoting(
            "ERR one read cannot span the native stream '{}' and the module's stream '{}': convert the first with XS.IMPORT",
            &[native, ours],
        )),
        (None, Some(native)) if !route.is_native => Err(Error::quoting(
            "ERR this server has no {} for the native stream '{}': convert it with XS.IMPORT",
            &[route.label().as_bytes(), native],
        )),
        (None, _) if route.is_native && (native.is_some() || !session::may_create_rerouted(context)) => {
            Ok(Home::Native)
        }
        _ => Ok(Home::Ours),
    }
}
