//! Asking the server's own commands, and reading their replies.

use std::ffi::{CStr, c_int};
use std::marker::PhantomData;

use crate::command::{Error, Outcome, args};
use crate::engine::entry::id::Id;
use crate::host::api::{CallReply, Context, OwnedStr, Str, raw};

pub const UNEXPECTED: Error =
    Error::new("ERR the server describes its streams in a way that this version of the module cannot read");

/// Runs a command that changes no data.
pub fn ask(context: Context, command: &CStr, args: &[&[u8]]) -> Outcome<CallReply> {
    accept(command, context.call_words(command, c"vE", args))
}

/// Runs a command, and has replicas and the AOF run it too.
pub fn tell(context: Context, command: &CStr, args: &[OwnedStr]) -> Outcome {
    let args: Vec<Str> = args.iter().map(OwnedStr::borrow).collect();
    accept(command, context.call(command, c"v!E", &args)).map(drop)
}

fn accept(command: &CStr, reply: Option<CallReply>) -> Outcome<CallReply> {
    match reply {
        Some(reply) if !reply.is_error() => Ok(reply),
        refusal => {
            let cause = refusal.as_ref().and_then(|reply| Part::of(reply).text().ok());
            let texts = [command.to_bytes(), cause.unwrap_or(b"it is not available")];
            Err(Error::quoting("ERR the server refused {}: {}", &texts))
        }
    }
}

/// A RESP2 reply, or one of its elements.
#[derive(Clone, Copy)]
pub struct Part<'a>(*mut raw::RedisModuleCallReply, PhantomData<&'a CallReply>);

impl<'a> Part<'a> {
    pub fn of(reply: &'a CallReply) -> Self {
        Part(reply.raw(), PhantomData)
    }

    fn is(self, kind: isize) -> bool {
        // SAFETY: the reply, which owns its elements, lives for `'a`.
        unsafe { api!(RedisModule_CallReplyType)(self.0) == kind as c_int }
    }

    /// Empty unless this is an array.
    pub fn items(self) -> impl ExactSizeIterator<Item = Part<'a>> {
        // SAFETY: the reply lives for `'a`, and an array has an element at each index below its length.
        unsafe {
            let is_array = self.is(raw::REDISMODULE_REPLY_ARRAY);
            let len = if is_array { api!(RedisModule_CallReplyLength)(self.0) } else { 0 };
            (0..len)
                .map(move |index| Part(api!(RedisModule_CallReplyArrayElement)(self.0, index), PhantomData))
        }
    }

    pub fn first<const N: usize>(self) -> Outcome<[Part<'a>; N]> {
        let (mut items, mut first) = (self.items(), [self; N]);
        for place in &mut first {
            *place = items.next().ok_or(UNEXPECTED)?;
        }
        Ok(first)
    }

    /// The value under a name in a flat map, which servers differ in having.
    pub fn find(self, name: &str) -> Option<Part<'a>> {
        let mut items = self.items();
        std::iter::from_fn(|| items.next().zip(items.next()))
            .find_map(|(key, value)| (key.text() == Ok(name.as_bytes())).then_some(value))
    }

    pub fn get(self, name: &str) -> Outcome<Part<'a>> {
        self.find(name).ok_or(UNEXPECTED)
    }

    pub fn text(self) -> Outcome<&'a [u8]> {
        let mut len = 0;
        // SAFETY: the reply owns its bytes for `'a`, and the function returns null for the wrong type.
        unsafe {
            let bytes = api!(RedisModule_CallReplyStringPtr)(self.0, &mut len);
            if bytes.is_null() { Err(UNEXPECTED) } else { Ok(std::slice::from_raw_parts(bytes.cast(), len)) }
        }
    }

    pub fn id(self) -> Outcome<Id> {
        args::id(self.text()?)
    }

    /// Nothing for nil or a negative number, which is how the server says "unknown" and "never".
    pub fn known(self) -> Option<u64> {
        // SAFETY: the reply lives for `'a`, and the function returns a negative number for the wrong type.
        unsafe { api!(RedisModule_CallReplyInteger)(self.0) }.try_into().ok()
    }

    pub fn number(self, name: &str) -> Outcome<u64> {
        self.get(name)?.known().ok_or(UNEXPECTED)
    }
}
