//! Calling the server's own commands, and reading their replies.

use std::ffi::{CStr, c_int};
use std::marker::PhantomData;
use std::ptr::NonNull;

use smallvec::SmallVec;

use super::api::{self, Context, OwnedStr, Str, raw};
use crate::command::{Error, Outcome, args};
use crate::engine::entry::id::Id;

pub const UNEXPECTED: Error =
    Error::new("ERR the server describes its streams in a way that this version of the module cannot read");

/// The letters of a call's format that take no argument.
#[derive(Clone, Copy)]
#[repr(u8)]
pub enum Flag {
    Replicate = b'!',
    ErrorAsReply = b'E',
    CallersProtocol = b'0',
    CallersUser = b'C',
    DryRun = b'D',
    MayBlock = b'K',
    CheckWritable = b'S',
    CheckMemory = b'M',
}

impl Context<'_> {
    /// Runs a command, and gives nothing if the server would not.
    pub fn call(self, command: &CStr, flags: &[Flag], args: &[Str]) -> Option<CallReply> {
        let format: SmallVec<[u8; 8]> =
            [b'v'].into_iter().chain(flags.iter().map(|&flag| flag as u8)).chain([0]).collect();
        // SAFETY: the context is live, and the format ends with a NUL. `v` takes an array of strings and its length.
        let reply = unsafe {
            api!(RedisModule_Call)(
                self.raw(),
                command.as_ptr(),
                format.as_ptr().cast(),
                args.as_ptr(),
                args.len(),
            )
        };
        NonNull::new(reply).map(CallReply)
    }

    /// As [`Context::call`], with arguments that are not yet the server's strings.
    pub fn call_words(self, command: &CStr, flags: &[Flag], words: &[&[u8]]) -> Option<CallReply> {
        api::with_strings(words, |args| self.call(command, flags, args))
    }

    /// Gives our client the reply to a command that we sent.
    pub fn pass_on(self, reply: &CallReply) {
        // SAFETY: the context and the reply are live.
        unsafe { api!(RedisModule_ReplyWithCallReply)(self.raw(), reply.raw()) };
    }
}

/// Runs a command that changes no data.
pub fn ask(context: Context, command: &CStr, args: &[&[u8]]) -> Outcome<CallReply> {
    accept(command, context.call_words(command, &[Flag::ErrorAsReply], args))
}

/// Runs a command, and has replicas and the AOF run it too.
pub fn tell(context: Context, command: &CStr, args: &[OwnedStr]) -> Outcome {
    let args: Vec<Str> = args.iter().map(OwnedStr::borrow).collect();
    accept(command, context.call(command, &[Flag::Replicate, Flag::ErrorAsReply], &args)).map(drop)
}

fn accept(command: &CStr, reply: Option<CallReply>) -> Outcome<CallReply> {
    match reply {
        Some(reply) if !reply.is_error() => Ok(reply),
        refusal => {
            let cause = refusal.as_ref().and_then(|reply| ReplyPart::of(reply).text().ok());
            let texts = [command.to_bytes(), cause.unwrap_or(b"it is not available")];
            Err(Error::quoting("ERR the server refused {}: {}", &texts))
        }
    }
}

/// The reply to a command that we sent to the server.
pub struct CallReply(NonNull<raw::RedisModuleCallReply>);

impl CallReply {
    pub fn raw(&self) -> *mut raw::RedisModuleCallReply {
        self.0.as_ptr()
    }

    fn kind(&self) -> c_int {
        // SAFETY: the reply lives as long as `self`.
        unsafe { api!(RedisModule_CallReplyType)(self.0.as_ptr()) }
    }

    pub fn is_error(&self) -> bool {
        self.kind() == raw::REDISMODULE_REPLY_ERROR as c_int
    }

    pub fn is_null(&self) -> bool {
        self.kind() == raw::REDISMODULE_REPLY_NULL as c_int
    }

    /// The command has blocked.
    pub fn is_promise(&self) -> bool {
        self.kind() == raw::REDISMODULE_REPLY_PROMISE as c_int
    }

    /// The bytes that a client would have been sent.
    pub fn protocol(&self) -> &[u8] {
        let mut len = 0;
        // SAFETY: the reply owns its `len` bytes, and lives as long as `self`.
        unsafe {
            let bytes = api!(RedisModule_CallReplyProto)(self.0.as_ptr(), &mut len);
            if bytes.is_null() { &[] } else { std::slice::from_raw_parts(bytes.cast(), len) }
        }
    }

    pub fn error(&self) -> Option<Error> {
        self.is_error().then(|| Error::quoting("{}", &[ReplyPart::of(self).text().unwrap_or_default()]))
    }
}

impl Drop for CallReply {
    fn drop(&mut self) {
        // SAFETY: the reply is ours, and nothing borrows from it any more.
        unsafe { api!(RedisModule_FreeCallReply)(self.0.as_ptr()) }
    }
}

/// A RESP2 reply, or one of its elements.
#[derive(Clone, Copy)]
pub struct ReplyPart<'a>(*mut raw::RedisModuleCallReply, PhantomData<&'a CallReply>);

impl<'a> ReplyPart<'a> {
    pub fn of(reply: &'a CallReply) -> Self {
        ReplyPart(reply.raw(), PhantomData)
    }

    fn is(self, kind: isize) -> bool {
        // SAFETY: the reply, which owns its elements, lives for `'a`.
        unsafe { api!(RedisModule_CallReplyType)(self.0) == kind as c_int }
    }

    /// Empty unless this is an array.
    pub fn items(self) -> impl ExactSizeIterator<Item = ReplyPart<'a>> {
        // SAFETY: the reply lives for `'a`, and an array has an element at each index below its length.
        unsafe {
            let is_array = self.is(raw::REDISMODULE_REPLY_ARRAY);
            let len = if is_array { api!(RedisModule_CallReplyLength)(self.0) } else { 0 };
            (0..len).map(move |index| {
                ReplyPart(api!(RedisModule_CallReplyArrayElement)(self.0, index), PhantomData)
            })
        }
    }

    pub fn first<const N: usize>(self) -> Outcome<[ReplyPart<'a>; N]> {
        let (mut items, mut first) = (self.items(), [self; N]);
        for place in &mut first {
            *place = items.next().ok_or(UNEXPECTED)?;
        }
        Ok(first)
    }

    /// The value under a name in a flat map, which servers differ in having.
    pub fn find(self, name: &str) -> Option<ReplyPart<'a>> {
        let mut items = self.items();
        std::iter::from_fn(|| items.next().zip(items.next()))
            .find_map(|(key, value)| (key.text() == Ok(name.as_bytes())).then_some(value))
    }

    pub fn get(self, name: &str) -> Outcome<ReplyPart<'a>> {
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
