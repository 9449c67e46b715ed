//! What a command filter is shown.

use std::ffi::c_int;

use smallvec::SmallVec;

use super::api::{OwnedStr, Str, raw};

/// A command on its way in, for as long as the filter runs.
pub struct Incoming(*mut raw::RedisModuleCommandFilterCtx);

impl Incoming {
    /// # Safety
    /// The result is used only until the filter that was given `command` returns.
    pub unsafe fn new(command: *mut raw::RedisModuleCommandFilterCtx) -> Incoming {
        Incoming(command)
    }

    pub fn len(&self) -> usize {
        // SAFETY: the filter is running.
        unsafe { api!(RedisModule_CommandFilterArgsCount)(self.0) as usize }
    }

    /// Empty past the end.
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
