//! The server's side of a blocked client.

use std::ffi::{c_int, c_void};
use std::ptr::{self, NonNull};

use crate::host::sys::api::{Context, Str, raw};

pub struct Callbacks {
    /// One of the keys was signalled.
    pub woken: raw::RedisModuleCmdFunc,
    pub timed_out: raw::RedisModuleCmdFunc,
    /// Runs once for every blocked client, however its wait ended.
    pub released: Option<unsafe extern "C" fn(*mut raw::RedisModuleCtx, *mut c_void)>,
}

#[derive(Clone, Copy)]
pub struct Handle(NonNull<raw::RedisModuleBlockedClient>);

// SAFETY: it is only an address, and using it takes a context.
unsafe impl Send for Handle {}

impl Handle {
    /// Blocks the client of a command, with `number` as the callbacks' data. Valkey silently refuses one that has Pub/Sub
    /// subscriptions.
    ///
    /// The server is given no time-out, since it could not be put off for a search.
    pub fn block(context: Context, keys: &[Str], callbacks: Callbacks, number: u64) -> Option<Handle> {
        let Callbacks { woken, timed_out, released } = callbacks;
        let (context, count, keys) = (context.raw(), keys.len() as c_int, keys.as_ptr().cast_mut().cast());
        let data = ptr::without_provenance_mut(number as usize);
        // SAFETY: the context is live, the server takes its own references to the keys, and the data is only a number.
        let handle = unsafe {
            match raw::RedisModule_BlockClientOnKeysWithFlags {
                Some(block) => {
                    let flags = raw::REDISMODULE_BLOCK_UNBLOCK_DELETED as c_int;
                    block(context, woken, timed_out, released, 0, keys, count, data, flags)
                }
                None => api!(RedisModule_BlockClientOnKeys)(
                    context, woken, timed_out, released, 0, keys, count, data,
                ),
            }
        };
        NonNull::new(handle).map(Handle)
    }

    /// Lets the client go at the end of this turn of the event loop.
    ///
    /// # Safety
    /// `released` has not run for it.
    pub unsafe fn unblock(self, _: Context) {
        // SAFETY: the server frees a handle only after `released`, and its lock is held.
        unsafe { api!(RedisModule_UnblockClient)(self.0.as_ptr(), ptr::null_mut()) };
    }

    /// Writes a reply that the server passes on when it lets the client go, unless it has given one of its own.
    ///
    /// # Safety
    /// As for [`Handle::unblock`].
    pub unsafe fn buffer_reply(self, _: Context, reply: impl FnOnce(Context)) {
        // SAFETY: as above, and the new context is ours to free.
        unsafe {
            let buffer = api!(RedisModule_GetThreadSafeContext)(self.0.as_ptr());
            reply(Context::new(buffer));
            api!(RedisModule_FreeThreadSafeContext)(buffer);
        }
    }
}
