//! Replies, straight into the client's buffer.

use std::ffi::c_long;

use super::api::{Context, c_text, raw};
use crate::command::{Error, Reply, Shape};

/// Calls a reply function on the context.
macro_rules! send {
    ($context:expr, $function:ident $(, $argument:expr)*) => {{
        // SAFETY: the context is live, and the server copies whatever the arguments point to.
        unsafe { api!($function)($context.raw() $(, $argument)*) };
    }};
}

impl Context<'_> {
    pub fn error(self, error: &Error) {
        send!(self, RedisModule_ReplyWithError, c_text(error.as_bytes()).as_ptr());
    }
}

impl Reply for Context<'_> {
    fn is_resp3(&self) -> bool {
        self.is(raw::REDISMODULE_CTX_FLAGS_RESP3)
    }

    fn status(&self, text: &str) {
        send!(self, RedisModule_ReplyWithSimpleString, c_text(text.as_bytes()).as_ptr());
    }

    fn ok(&self) {
        send!(self, RedisModule_ReplyWithSimpleString, c"OK".as_ptr());
    }

    fn integer(&self, value: i64) {
        send!(self, RedisModule_ReplyWithLongLong, value);
    }

    fn bulk(&self, bytes: &[u8]) {
        send!(self, RedisModule_ReplyWithStringBuffer, bytes.as_ptr().cast(), bytes.len());
    }

    fn null(&self) {
        send!(self, RedisModule_ReplyWithNull);
    }

    fn null_array(&self) {
        send!(self, RedisModule_ReplyWithNullArray);
    }

    fn open(&self, shape: Shape, len: Option<usize>) {
        let len = len.map_or(raw::REDISMODULE_POSTPONED_LEN.into(), |len| len as c_long);
        match shape {
            Shape::Array => send!(self, RedisModule_ReplyWithArray, len),
            Shape::Map => send!(self, RedisModule_ReplyWithMap, len),
        }
    }

    fn close(&self, shape: Shape, len: usize) {
        match shape {
            Shape::Array => send!(self, RedisModule_ReplySetArrayLength, len as c_long),
            Shape::Map => send!(self, RedisModule_ReplySetMapLength, len as c_long),
        }
    }
}
