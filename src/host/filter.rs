//! The command filter, which sees every command. It is there only in drop-in mode and in a cluster.

use std::cell::Cell;
use std::ffi::c_int;
use std::ptr::NonNull;

use smallvec::SmallVec;

use super::api::{Context, OwnedStr, Str, raw};
use super::global::Global;
use super::{drop_in, flavour, route_hint, settings};

static FILTER: Global<Cell<Option<NonNull<raw::RedisModuleCommandFilter>>>> = Global::new(Cell::new(None));

/// Adds or removes the filter, as the settings ask.
pub fn update(context: Context) {
    // SAFETY: the context is live, and a filter is removed once. With `NOSELF`, our own calls reach the native commands.
    unsafe {
        match (FILTER.get(), settings::drops_in() || flavour::get().is_cluster) {
            (None, true) => {
                let flags = raw::REDISMODULE_CMDFILTER_NOSELF as c_int;
                let added = api!(RedisModule_RegisterCommandFilter)(context.raw(), Some(filter), flags);
                FILTER.set(NonNull::new(added));
            }
            (Some(filter), false) => {
                api!(RedisModule_UnregisterCommandFilter)(context.raw(), filter.as_ptr());
                FILTER.set(None);
            }
            _ => {}
        }
    }
}

extern "C" fn filter(command: *mut raw::RedisModuleCommandFilterCtx) {
    let command = &mut Incoming(command);
    if settings::drops_in() {
        drop_in::reroute(command);
    }
    if flavour::get().is_cluster {
        route_hint::add(command);
    }
}

/// A command on its way in, for as long as the filter runs.
pub struct Incoming(*mut raw::RedisModuleCommandFilterCtx);

impl Incoming {
    pub fn len(&self) -> usize {
        // SAFETY: the filter is running.
        unsafe { api!(RedisModule_CommandFilterArgsCount)(self.0) as usize }
    }

    /// Empty past the end.
    #[inline]
    pub fn word(&self, position: usize) -> &[u8] {
        // SAFETY: the filter is running, and only `replace` frees a word.
        unsafe { Str::from_raw(api!(RedisModule_CommandFilterArgGet)(self.0, position as c_int)) }
            .map_or(&[], Str::bytes)
    }

    pub fn words(&self) -> SmallVec<[&[u8]; 16]> {
        (0..self.len()).map(|position| self.word(position)).collect()
    }

    pub fn is(&self, position: usize, keyword: &[u8]) -> bool {
        self.word(position).eq_ignore_ascii_case(keyword)
    }

    /// `position` is below the number of words.
    pub fn replace(&mut self, position: usize, word: OwnedStr) {
        // SAFETY: the filter is running, the server checks the position, and it takes over the reference.
        unsafe { api!(RedisModule_CommandFilterArgReplace)(self.0, position as c_int, word.into_raw()) };
    }
}
