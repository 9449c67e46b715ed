//! An open key.

use std::ffi::c_int;
use std::marker::PhantomData;
use std::ptr::NonNull;
use std::sync::Arc;

use super::{Value, data_type};
use crate::command::{Error, Outcome};
use crate::host::sys::api::{Context, OK, Str, raw};

/// Servers ignore the flags that they do not know.
#[derive(Clone, Copy)]
pub enum Purpose {
    Read,
    /// As in native write commands, a miss is no cache miss.
    Write,
    /// The module's own business, which does not count as use of the key.
    Inspect,
}

pub struct Key<'a>(Option<NonNull<raw::RedisModuleKey>>, PhantomData<Context<'a>>);

impl<'a> Key<'a> {
    pub fn open(context: Context<'a>, name: Str, purpose: Purpose) -> Key<'a> {
        const QUIET: u32 = raw::REDISMODULE_OPEN_KEY_NOSTATS | raw::REDISMODULE_OPEN_KEY_NONOTIFY;
        let mode = match purpose {
            Purpose::Read => raw::REDISMODULE_READ,
            Purpose::Write => raw::REDISMODULE_READ | raw::REDISMODULE_WRITE | QUIET,
            Purpose::Inspect => raw::REDISMODULE_READ | raw::REDISMODULE_OPEN_KEY_NOTOUCH | QUIET,
        };
        // SAFETY: the context is live, and the server takes its own reference to the name.
        Key(
            NonNull::new(unsafe { api!(RedisModule_OpenKey)(context.raw(), name.raw(), mode as c_int) }),
            PhantomData,
        )
    }

    /// Our value, or nothing if the key is missing.
    pub fn value(&self) -> Outcome<Option<Arc<Value>>> {
        // SAFETY: the key is open.
        self.0.map_or(Ok(None), |key| unsafe { value_of(key.as_ptr()) })
    }

    /// Null for a missing key that was not opened to write, which the server's functions allow for.
    pub fn raw(&self) -> *mut raw::RedisModuleKey {
        self.0.map_or(std::ptr::null_mut(), NonNull::as_ptr)
    }

    pub fn is_missing(&self) -> bool {
        self.has_type(raw::REDISMODULE_KEYTYPE_EMPTY)
    }

    pub fn is_native_stream(&self) -> bool {
        self.has_type(raw::REDISMODULE_KEYTYPE_STREAM)
    }

    fn has_type(&self, kind: isize) -> bool {
        // SAFETY: the key is open or null.
        unsafe { api!(RedisModule_KeyType)(self.raw()) == kind as c_int }
    }

    /// When the key expires, in Unix milliseconds.
    pub fn expiry(&self) -> Option<i64> {
        // SAFETY: the key is open and has a value, without which Redis 8.8 would crash.
        let time = (!self.is_missing()).then(|| unsafe { api!(RedisModule_GetAbsExpire)(self.raw()) });
        time.filter(|&time| time >= 0)
    }

    pub fn expire_at(&self, time: i64) {
        // SAFETY: the key is open.
        let status = self.0.map(|key| unsafe { api!(RedisModule_SetAbsExpire)(key.as_ptr(), time) });
        assert_eq!(status, Some(OK), "the key exists, and was opened to write");
    }

    /// Empties a key that was opened to write. A large value is freed in the background.
    pub fn unlink(&self) {
        // SAFETY: the key is open.
        let status = self.0.map(|key| unsafe { api!(RedisModule_UnlinkKey)(key.as_ptr()) });
        assert_eq!(status, Some(OK), "the key was opened to write");
    }

    /// Stores a value under a key that was opened to write, in place of whatever it held.
    pub fn set(&self, value: Arc<Value>) {
        let key = self.0.expect("a key opened to write has a handle");
        // SAFETY: the key is open, and the type's `free` takes the reference back.
        let status = unsafe {
            api!(RedisModule_ModuleTypeSetValue)(
                key.as_ptr(),
                data_type::get(),
                Arc::into_raw(value).cast_mut().cast(),
            )
        };
        assert_eq!(status, OK, "the key was opened to write");
    }
}

/// # Safety
/// `key` is open.
pub unsafe fn value_of(key: *mut raw::RedisModuleKey) -> Outcome<Option<Arc<Value>>> {
    // SAFETY: the key is open, and a value of our type came from `Arc::into_raw`.
    unsafe {
        if api!(RedisModule_ModuleTypeGetType)(key) == data_type::get() {
            Ok(Some(data_type::share(api!(RedisModule_ModuleTypeGetValue)(key))))
        } else if api!(RedisModule_KeyType)(key) == raw::REDISMODULE_KEYTYPE_EMPTY as c_int {
            Ok(None)
        } else {
            Err(Error::WRONG_TYPE)
        }
    }
}

impl Drop for Key<'_> {
    fn drop(&mut self) {
        if let Some(key) = self.0 {
            // SAFETY: the key is open, and is not used again.
            unsafe { api!(RedisModule_CloseKey)(key.as_ptr()) }
        }
    }
}
