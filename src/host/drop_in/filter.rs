//! The command filter, which sees every command while the mode is on. It cannot look at keys: it runs before a
//! transaction does, and before the server knows whether the keys are on this node.

use std::cell::Cell;
use std::ffi::c_int;
use std::ptr::{self, NonNull};

use super::{keyspace, routes};
use crate::host::api::{Context, Str, raw};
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

    fn rename(self, name: &[u8]) {
        // SAFETY: the filter is running, and the server takes over the new string.
        unsafe {
            let name = api!(RedisModule_CreateString)(ptr::null_mut(), name.as_ptr().cast(), name.len());
            api!(RedisModule_CommandFilterArgReplace)(self.0, 0, name);
        }
    }
}

extern "C" fn filter(command: *mut raw::RedisModuleCommandFilterCtx) {
    let command = Incoming(command);
    let new_name = match command.word(0) {
        name @ [b'x' | b'X', ..] => stream_command(command, name),
        name @ [_, _, _, _] => keyspace_command(command, name),
        _ => None,
    };
    if let Some(new_name) = new_name {
        command.rename(new_name);
    }
}

/// A call that the server would refuse, for its subcommand or its number of words, is left for the server to refuse.
#[inline(never)]
fn stream_command(command: Incoming, name: &[u8]) -> Option<&'static [u8]> {
    let route = routes::all().find(|route| {
        route.name.as_bytes().eq_ignore_ascii_case(name)
            && route.subcommand.is_none_or(|subcommand| command.is(1, subcommand.as_bytes()))
    })?;
    (!route.is_native || route.command.accepts_count(command.len())).then_some(&route.new_name)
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
