//! The `xs-stream` type, and every callback by which the server handles its values.
//!
//! ```text
//! RDB value = (1, record, checksum of the record)…, 0
//! ```

use std::ffi::{CStr, c_int, c_void};
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, Ordering};

use xxhash_rust::xxh3::xxh3_64;

use super::{Value, defrag};
use crate::engine::log::Trust;
use crate::engine::record::snapshot::Loader;
use crate::engine::record::{FORMAT_VERSION, NEWER_FORMAT};
use crate::engine::stream::Stream;
use crate::engine::wire::{Corrupt, ensure};
use crate::host::sys::api::{self, Context, OwnedStr, Str, raw};
use crate::host::sys::role::{self, Role};

pub const APPLY: &CStr = c"XS.APPLY";
pub const NAME: &CStr = c"xs-stream";

static TYPE: AtomicPtr<raw::RedisModuleType> = AtomicPtr::new(ptr::null_mut());

pub fn get() -> *mut raw::RedisModuleType {
    TYPE.load(Ordering::Relaxed)
}

pub fn register(context: Context) -> bool {
    let mut methods = raw::RedisModuleTypeMethods {
        version: raw::REDISMODULE_TYPE_METHOD_VERSION.into(),
        rdb_load: Some(rdb_load),
        rdb_save: Some(rdb_save),
        aof_rewrite: Some(aof_rewrite),
        mem_usage: Some(mem_usage),
        digest: Some(digest),
        free: Some(free),
        free_effort: Some(free_effort),
        unlink: Some(unlink),
        copy2: Some(copy),
        defrag: Some(defrag::visit),
        // SAFETY: the other members are optional callbacks and a mask, for which zero means none.
        ..unsafe { std::mem::zeroed() }
    };
    // SAFETY: the context is that of the module's loading, and the server copies the methods.
    let created = unsafe {
        api!(RedisModule_CreateDataType)(context.raw(), NAME.as_ptr(), FORMAT_VERSION.into(), &mut methods)
    };
    TYPE.store(created, Ordering::Relaxed);
    !created.is_null()
}

/// Another reference to a key's value.
///
/// # Safety
/// `value` is of our type and has not been freed.
pub unsafe fn share(value: *const c_void) -> Arc<Value> {
    // SAFETY: such a value came from `Arc::into_raw`, and the server still holds that reference.
    unsafe {
        Arc::increment_strong_count(value.cast::<Value>());
        Arc::from_raw(value.cast())
    }
}

/// Hands the server a stream that arrived by other means than a command of ours.
fn adopt(context: Context, stream: Stream, db: c_int, name: Option<Str>) -> *mut c_void {
    let value = Value::new(stream);
    value.enlist(context, api::command_time_ms(), || (db, name.map_or(&[], Str::bytes)));
    Arc::into_raw(value).cast_mut().cast()
}

/// Runs in forked children too, so it takes no lock of its own.
unsafe extern "C" fn rdb_save(io: *mut raw::RedisModuleIO, value: *mut c_void) {
    // SAFETY: under its lock, the server passes an open stream of bytes and a value of our type.
    unsafe {
        (*value.cast::<Value>()).stream(Context::detached()).save(|record| {
            api!(RedisModule_SaveUnsigned)(io, 1);
            api!(RedisModule_SaveStringBuffer)(io, record.as_ptr().cast(), record.len());
            api!(RedisModule_SaveUnsigned)(io, xxh3_64(record));
        });
        api!(RedisModule_SaveUnsigned)(io, 0);
    }
}

unsafe extern "C" fn rdb_load(io: *mut raw::RedisModuleIO, version: c_int) -> *mut c_void {
    // SAFETY: under its lock, the server passes an open stream of bytes, which keeps the key's name alive.
    let (context, loaded, db, name) = unsafe {
        (
            Context::detached(),
            load(io, version),
            api!(RedisModule_GetDbIdFromIO)(io),
            Str::from_raw(api!(RedisModule_GetKeyNameFromIO)(io)),
        )
    };
    loaded.map(|stream| adopt(context, stream, db, name)).unwrap_or_else(|cause| {
        api::warn(&format!(
            "cannot load the stream '{}': {cause}",
            name.map_or(&[][..], Str::bytes).escape_ascii()
        ));
        ptr::null_mut()
    })
}

/// # Safety
/// `io` is open for reading.
unsafe fn load(io: *mut raw::RedisModuleIO, version: c_int) -> Result<Stream, Corrupt> {
    if version > FORMAT_VERSION.into() {
        return Err(NEWER_FORMAT);
    }
    // SAFETY: `io` is open, and owns its context. After an error the loading functions return zero or null.
    unsafe {
        let context = Context::new(api!(RedisModule_GetContextFromIO)(io));
        // Clients are served during a `swapdb` load, and on a writable replica this could be the `RESTORE` of one.
        let is_own_file = context.is(raw::REDISMODULE_CTX_FLAGS_LOADING)
            || (context.is(raw::REDISMODULE_CTX_FLAGS_ASYNC_LOADING)
                && role::get(context) == Role::ReadOnlyReplica);
        let mut loader = Loader::new(if is_own_file { Trust::Checksummed } else { Trust::None });
        while api!(RedisModule_LoadUnsigned)(io) != 0 {
            let record =
                OwnedStr::from_raw(api!(RedisModule_LoadString)(io)).ok_or(Corrupt("the data ends early"))?;
            let record = record.borrow().bytes();
            ensure(api!(RedisModule_LoadUnsigned)(io) == xxh3_64(record), "a checksum is wrong")?;
            loader.load(record)?;
        }
        ensure(api!(RedisModule_IsIOError)(io) == 0, "the data ends early")?;
        loader.finish()
    }
}

unsafe extern "C" fn aof_rewrite(
    io: *mut raw::RedisModuleIO,
    key: *mut raw::RedisModuleString,
    value: *mut c_void,
) {
    // SAFETY: under its lock, the server passes an open AOF, a key and a value of our type; `sb` takes a string, bytes and their length.
    unsafe {
        (*value.cast::<Value>()).stream(Context::detached()).save(|record| {
            api!(RedisModule_EmitAOF)(io, APPLY.as_ptr(), c"sb".as_ptr(), key, record.as_ptr(), record.len());
        });
    }
}

unsafe extern "C" fn digest(digest: *mut raw::RedisModuleDigest, value: *mut c_void) {
    // SAFETY: under its lock, the server passes a digest in progress and a value of our type.
    unsafe {
        let hash = share(value).stream(Context::detached()).digest().to_le_bytes();
        api!(RedisModule_DigestAddStringBuffer)(digest, hash.as_ptr().cast(), hash.len());
        api!(RedisModule_DigestEndSequence)(digest);
    }
}

unsafe extern "C" fn mem_usage(value: *const c_void) -> usize {
    // SAFETY: under its lock, the server passes a value of our type.
    unsafe { share(value).memory_usage(Context::detached()) }
}

/// May run on any thread.
unsafe extern "C" fn free(value: *mut c_void) {
    // SAFETY: the server gives back the reference it was given, once.
    drop(unsafe { Arc::from_raw(value.cast::<Value>()) });
}

unsafe extern "C" fn free_effort(_key: *mut raw::RedisModuleString, value: *const c_void) -> usize {
    // SAFETY: under its lock, the server passes a value of our type.
    1 + unsafe { share(value).stream(Context::detached()).allocations() }
}

unsafe extern "C" fn unlink(_key: *mut raw::RedisModuleString, value: *const c_void) {
    // SAFETY: under its lock, the server passes a value of our type.
    unsafe { share(value).leave_home(Context::detached()) };
}

unsafe extern "C" fn copy(keys: *mut raw::RedisModuleKeyOptCtx, value: *const c_void) -> *mut c_void {
    // SAFETY: under its lock, the server passes a value of our type, and both keys' names for the length of the call.
    unsafe {
        let name = Str::from_raw(api!(RedisModule_GetToKeyNameFromOptCtx)(keys));
        let mut copy = share(value).stream(Context::detached()).clone();
        copy.log_layout().recall_jobs();
        adopt(Context::detached(), copy, api!(RedisModule_GetToDbIdFromOptCtx)(keys), name)
    }
}
