//! Valkey's call that adds encoded bytes to a reply. It is the only function that we take by its symbol.

use std::ffi::{c_char, c_int, c_void};

use super::api::Context;
use super::capabilities;
use super::capabilities::vendor::{
    XS_VALKEY_REPLY_RAW, XS_VALKEY_REPLY_RAW_LINE, XS_VALKEY_REPLY_RAW_SYMBOL, XsReplyRaw,
};

#[derive(Clone, Copy)]
pub struct RawCall {
    function: unsafe extern "C" fn(*mut c_void, *const c_char, usize) -> c_int,
    /// It is part of the server's module API.
    pub is_public: bool,
}

impl RawCall {
    pub fn find() -> Option<RawCall> {
        // SAFETY: the header declares the name beside its type.
        let public: XsReplyRaw = unsafe { capabilities::find(XS_VALKEY_REPLY_RAW) };
        Some(RawCall { function: public.or_else(private)?, is_public: public.is_some() })
    }

    pub fn send(self, context: Context, bytes: &[u8]) {
        // SAFETY: the context is live, and the server copies the bytes.
        unsafe { (self.function)(context.raw().cast(), bytes.as_ptr().cast(), bytes.len()) };
    }
}

/// Nothing promises a private function's type, so here alone the server's version decides.
fn private() -> XsReplyRaw {
    // SAFETY: takes no arguments.
    let line = unsafe { api!(RedisModule_GetServerVersion)() } as u32 >> 8;
    if line != XS_VALKEY_REPLY_RAW_LINE {
        return None;
    }
    // SAFETY: the name is a C string. The address is null, or on this release line that of a function of this type.
    unsafe {
        let address = libc::dlsym(libc::RTLD_DEFAULT, XS_VALKEY_REPLY_RAW_SYMBOL.as_ptr());
        std::mem::transmute::<*mut c_void, XsReplyRaw>(address)
    }
}
