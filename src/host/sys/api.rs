//! Thin wrappers over the module API, which borrow where the `redis-module` crate's own would copy, and take any bytes.

use std::ffi::{CStr, CString, c_int};
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::num::NonZero;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicPtr, Ordering};

pub use redis_module::raw;

pub const OK: c_int = raw::REDISMODULE_OK as c_int;
pub const ERR: c_int = raw::REDISMODULE_ERR as c_int;

/// A string of the server's, valid for `'a`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Str<'a>(NonNull<raw::RedisModuleString>, PhantomData<&'a [u8]>);

impl<'a> Str<'a> {
    /// # Safety
    /// `string` is null, or stays valid and unchanged for `'a`.
    pub unsafe fn from_raw(string: *const raw::RedisModuleString) -> Option<Self> {
        NonNull::new(string.cast_mut()).map(|string| Str(string, PhantomData))
    }

    /// # Safety
    /// `argv` and `argc` are those of a command that is running for all of `'a`.
    pub unsafe fn arguments(argv: *mut *mut raw::RedisModuleString, argc: c_int) -> &'a [Self] {
        // SAFETY: the server passes `argc` non-null strings, at least one, and `Str` is such a pointer.
        unsafe { std::slice::from_raw_parts(argv.cast(), argc as usize) }
    }

    pub fn raw(self) -> *mut raw::RedisModuleString {
        self.0.as_ptr()
    }

    pub fn bytes(self) -> &'a [u8] {
        let mut len = 0;
        // SAFETY: the string is valid for `'a`, and the server returns its `len` bytes.
        unsafe {
            let bytes = api!(RedisModule_StringPtrLen)(self.raw(), &mut len);
            std::slice::from_raw_parts(bytes.cast(), len)
        }
    }
}

/// The bytes of a command's arguments, for the length of `use_them`.
pub fn with_words<T>(argv: &[Str], use_them: impl FnOnce(&[&[u8]]) -> T) -> T {
    let (mut few, mut many) = ([MaybeUninit::uninit(); 16], Vec::new());
    let words = few.get_mut(..argv.len()).unwrap_or_else(|| {
        many.resize(argv.len(), MaybeUninit::uninit());
        &mut many
    });
    words.iter_mut().zip(argv).for_each(|(word, string)| _ = word.write(string.bytes()));
    // SAFETY: there are as many words as arguments, and each has just been written.
    use_them(unsafe { std::slice::from_raw_parts(words.as_ptr().cast(), words.len()) })
}

/// The reverse of [`with_words`].
pub fn with_strings<T>(words: &[&[u8]], use_them: impl FnOnce(&[Str]) -> T) -> T {
    let strings: Vec<_> = words.iter().map(|word| OwnedStr::new(word)).collect();
    use_them(&strings.iter().map(OwnedStr::borrow).collect::<Vec<_>>())
}

/// A string of the server's that we hold a reference to.
pub struct OwnedStr(NonNull<raw::RedisModuleString>);

impl OwnedStr {
    pub fn new(bytes: &[u8]) -> OwnedStr {
        // SAFETY: the server copies the bytes, and needs no context.
        let string =
            unsafe { api!(RedisModule_CreateString)(ptr::null_mut(), bytes.as_ptr().cast(), bytes.len()) };
        OwnedStr(NonNull::new(string).expect("the server's allocator does not return on failure"))
    }

    /// # Safety
    /// `string` is null, or the caller's to free.
    pub unsafe fn from_raw(string: *mut raw::RedisModuleString) -> Option<OwnedStr> {
        NonNull::new(string).map(OwnedStr)
    }

    /// Another reference to the same string.
    pub fn share(&self) -> OwnedStr {
        // SAFETY: the string is live and no context tracks it, so the server only counts one more reference.
        unsafe { api!(RedisModule_HoldString)(ptr::null_mut(), self.0.as_ptr()) };
        OwnedStr(self.0)
    }

    /// For the server to take over.
    pub fn into_raw(self) -> *mut raw::RedisModuleString {
        std::mem::ManuallyDrop::new(self).0.as_ptr()
    }

    pub fn borrow(&self) -> Str<'_> {
        Str(self.0, PhantomData)
    }
}

impl Drop for OwnedStr {
    fn drop(&mut self) {
        // SAFETY: we hold one reference, which no context tracks.
        unsafe { api!(RedisModule_FreeString)(ptr::null_mut(), self.0.as_ptr()) }
    }
}

/// The context of a callback that is running, with the server's lock held, for all of `'a`.
#[derive(Clone, Copy)]
pub struct Context<'a>(*mut raw::RedisModuleCtx, PhantomData<&'a ()>);

static DETACHED: AtomicPtr<raw::RedisModuleCtx> = AtomicPtr::new(ptr::null_mut());

impl Context<'_> {
    /// # Safety
    /// The result is used only until the callback that was given `context` returns.
    pub unsafe fn new(context: *mut raw::RedisModuleCtx) -> Self {
        Context(context, PhantomData)
    }

    /// The module's own context, for a callback that is given none.
    ///
    /// # Safety
    /// The callback holds the server's lock, or runs in a forked child. The result is used only until it returns.
    pub unsafe fn detached() -> Self {
        Context(DETACHED.load(Ordering::Relaxed), PhantomData)
    }

    /// Makes the [`Context::detached`] one, while loading.
    pub fn detach(self) {
        // SAFETY: the context is live; a detached one belongs to the module and is never freed.
        DETACHED.store(unsafe { api!(RedisModule_GetDetachedThreadSafeContext)(self.0) }, Ordering::Relaxed);
    }

    pub fn raw(self) -> *mut raw::RedisModuleCtx {
        self.0
    }

    /// Whether any of the flags is set. Costs as much as a key lookup.
    pub fn is(self, flags: u32) -> bool {
        // SAFETY: the context is live.
        unsafe { api!(RedisModule_GetContextFlags)(self.0) as u32 & flags != 0 }
    }

    pub fn client_id(self) -> u64 {
        // SAFETY: the context is live.
        unsafe { api!(RedisModule_GetClientId)(self.0) }
    }

    pub fn db(self) -> c_int {
        // SAFETY: the context is live.
        unsafe { api!(RedisModule_GetSelectedDb)(self.0) }
    }

    /// Says whether the database exists. Not for a client's context: the client would stay in that database.
    pub fn select(self, db: c_int) -> bool {
        // SAFETY: the context is live.
        unsafe { api!(RedisModule_SelectDb)(self.0, db) == OK }
    }

    pub fn may_block(self) -> bool {
        !self.is(raw::REDISMODULE_CTX_FLAGS_DENY_BLOCKING
            | raw::REDISMODULE_CTX_FLAGS_MULTI
            | raw::REDISMODULE_CTX_FLAGS_LUA)
    }

    /// Has the server call back the clients that are blocked on the key, once the current command ends.
    pub fn signal_ready(self, key: Str) {
        // SAFETY: the context is live, and the server takes its own reference to the key.
        unsafe { api!(RedisModule_SignalKeyAsReady)(self.0, key.raw()) }
    }

    /// Aborts a `WATCH` on the key, and invalidates clients' caches of it.
    pub fn signal_modified(self, key: Str) {
        // SAFETY: the context and the name are live.
        unsafe { api!(RedisModule_SignalModifiedKey)(self.0, key.raw()) };
    }

    /// Sends a keyspace event of the stream class. Other modules' code may run.
    pub fn notify(self, event: &CStr, key: Str) {
        let class = raw::REDISMODULE_NOTIFY_STREAM as c_int;
        // SAFETY: the context and the name are live.
        unsafe { api!(RedisModule_NotifyKeyspaceEvent)(self.0, class, event.as_ptr(), key.raw()) };
    }

    /// A number from the server's `INFO`, if it has that field.
    pub fn server_figure(self, section: &CStr, name: &CStr) -> Option<u64> {
        let mut status = OK;
        // SAFETY: the context is live, and the section's data is ours until it is freed.
        unsafe {
            let info = api!(RedisModule_GetServerInfo)(self.0, section.as_ptr());
            let figure = api!(RedisModule_ServerInfoGetFieldUnsigned)(info, name.as_ptr(), &mut status);
            api!(RedisModule_FreeServerInfo)(self.0, info);
            (status == OK).then_some(figure)
        }
    }

    /// None if there is no limit.
    pub fn room_below_maxmemory(self) -> Option<u64> {
        // SAFETY: takes no arguments.
        let used = f64::from(unsafe { api!(RedisModule_GetUsedMemoryRatio)() });
        let most = (used > 0.0).then(|| self.server_figure(c"memory", c"maxmemory"))??;
        Some((most as f64 * (1.0 - used)) as u64)
    }

    pub fn subscribe(self, event: u64, callback: raw::RedisModuleEventCallback) -> bool {
        let event = raw::RedisModuleEvent { id: event, dataver: 1 };
        // SAFETY: the context is live, and the callback lasts as long as the module.
        unsafe { api!(RedisModule_SubscribeToServerEvent)(self.0, event, callback) == OK }
    }
}

/// The bytes before any NUL.
pub fn c_text(bytes: &[u8]) -> CString {
    bytes.iter().map_while(|&byte| NonZero::new(byte)).collect::<Vec<_>>().into()
}

/// Why the last call to the server failed.
pub fn errno() -> c_int {
    std::io::Error::last_os_error().raw_os_error().unwrap_or_default()
}

/// Replicating now would trip one of the server's assertions.
pub fn is_write_paused() -> bool {
    // SAFETY: takes no arguments.
    unsafe { api!(RedisModule_AvoidReplicaTraffic)() != 0 }
}

pub fn wall_clock_ms() -> u64 {
    // SAFETY: takes no arguments.
    unsafe { api!(RedisModule_Milliseconds)() }.max(0) as u64
}

/// When the current command, transaction or script began, which is the time that native commands use.
pub fn command_time_ms() -> u64 {
    // SAFETY: the pointer is written only while loading, and the function takes no arguments.
    unsafe {
        match raw::RedisModule_CachedMicroseconds {
            Some(cached) => cached().max(0) as u64 / 1000,
            None => wall_clock_ms(),
        }
    }
}

/// Writes one line to the server's log, from any thread.
pub fn warn(text: &str) {
    let line = c_text(text.replace(char::is_control, " ").as_bytes());
    // SAFETY: logging needs no context or lock, and `%s` takes one C string.
    unsafe { api!(RedisModule_Log)(ptr::null_mut(), c"warning".as_ptr(), c"xs: %s".as_ptr(), line.as_ptr()) }
}
