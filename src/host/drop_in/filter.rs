//! The command filter, which sees every command while the mode is on. It cannot look at keys: it runs before a
//! transaction does, and before the server knows whether the keys are on this node.

use std::cell::Cell;
use std::ffi::c_int;
use std::ptr::NonNull;

use super::routes::{self, Route};
use super::{keyspace, permission};
use crate::host::api::{Context, OwnedStr, Str, raw};
use crate::host::global::Global;

static FILTER: Global<Cell<Option<NonNull<raw::RedisModuleCommandFilter>>>> = Global::new(Cell::new(None));

/// Adds or removes the filter, and says whether it added it.
pub fn set(context: Context, is_on: bool) -> bool {
    // SAFETY: the context is live, and a filter is removed once. With `NOSELF`, our own calls reach the native commands.
    unsafe {
        match (FILTER.get(), is_on) {
            (None, true) => {
                let flags = raw::REDISMODULE_CMDFILTER_NOSELF as c_int;
                let added = api!(RedisModule_RegisterCommandFilter)(context.raw(), Some(filter), flags);
                FILTER.set(NonNull::new(added));
                return true;
            }
            (Some(filter), false) => {
                api!(RedisModule_UnregisterCommandFilter)(context.raw(), filter.as_ptr());
                FILTER.set(None);
            }
            _ => {}
        }
    }
    false
}

/// A command on its way in, for as long as the filter runs.
#[derive(Clone, Copy)]
struct Incoming(*mut raw::RedisModuleCommandFilterCtx);

impl Incoming {
    fn len(self) -> usize {
        // SAFETY: the filter is running.
        unsafe { api!(RedisModule_CommandFilterArgsCount)(self.0) as usize }
    }

    /// Empty past the end.
    #[inline]
    fn word(&self, position: usize) -> &[u8] {
        // SAFETY: the filter is running, and only `rename` frees a word.
        unsafe { Str::from_raw(api!(RedisModule_CommandFilterArgGet)(self.0, position as c_int)) }
            .map_or(&[], Str::bytes)
    }

    fn is(self, position: usize, keyword: &[u8]) -> bool {
        self.word(position).eq_ignore_ascii_case(keyword)
    }

    /// Takes over a reference to the name.
    fn rename(self, name: *mut raw::RedisModuleString) {
        // SAFETY: the filter is running, and every command has a first word.
        unsafe { api!(RedisModule_CommandFilterArgReplace)(self.0, 0, name) };
    }
}

extern "C" fn filter(command: *mut raw::RedisModuleCommandFilterCtx) {
    let command = Incoming(command);
    let name = command.word(0);
    if let [b'x' | b'X', ..] = name
        && let Some(route) = stream_command(command, name)
    {
        return command.rename(route.new_name.share());
    }
    permission::forget_user();
    if let Some(new_name) = keyspace_command(command, name) {
        command.rename(OwnedStr::new(new_name).share());
    }
}

/// A call that the server would refuse, for its subcommand or its number of words, is left for the server to refuse.
#[inline(never)]
fn stream_command(command: Incoming, name: &[u8]) -> Option<&'static Route> {
    let route = routes::all().find(|route| {
        route.name.as_bytes().eq_ignore_ascii_case(name)
            && route.subcommand.is_none_or(|subcommand| command.is(1, subcommand.as_bytes()))
    })?;
    (!route.is_native || route.command.accepts_count(command.len())).then_some(route)
}

#[inline]
fn keyspace_command(command: Incoming, name: &[u8]) -> Option<&'static [u8]> {
    let wanted = if name.eq_ignore_ascii_case(b"type") && command.len() == 2 {
        &keyspace::TYPE
    } else if name.eq_ignore_ascii_case(b"scan") && scans_for_streams(command) {
        &keyspace::SCAN
    } else {
        return None;
    };
    wanted.new_name()
}

/// The server goes by the last `TYPE` option, and refuses an option without an operand.
fn scans_for_streams(command: Incoming) -> bool {
    let option = (2..command.len()).step_by(2).rfind(|&option| command.is(option, b"type"));
    command.len().is_multiple_of(2) && option.is_some_and(|option| command.is(option + 1, b"stream"))
}
