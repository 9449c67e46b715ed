//! A second module, compiled by the test that loads it. On a stream's event or a missed key it runs `XS.RANGE inner - +`,
//! in the middle of whatever command caused that. `LISTENER.HEARD` passes on the last such reply.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

type Pointer = *mut c_void;
type Text = *const c_char;

const STREAM_EVENTS_AND_MISSES: c_int = 1 << 10 | 1 << 11;

static GET_API: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
static HEARD: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());

/// # Safety
/// The module is loaded, and `F` is the type of the server's function with this name.
unsafe fn api<F>(name: &CStr) -> F {
    let mut function = None::<F>;
    // SAFETY: loading stored the address of `GetApi`, which writes a function's address or nothing.
    unsafe {
        let get: extern "C" fn(Text, Pointer) -> c_int = std::mem::transmute(GET_API.load(Relaxed));
        get(name.as_ptr(), (&raw mut function).cast());
    }
    function.expect("the server has the function")
}

extern "C" fn on_event(context: Pointer, _: c_int, _: Text, _: Pointer) -> c_int {
    let [command, format, key, start, end] = [c"XS.RANGE", c"ccc", c"inner", c"-", c"+"].map(CStr::as_ptr);
    // SAFETY: the type is the API's, and the format takes three C strings. The reply is never freed.
    let reply = unsafe {
        let call: unsafe extern "C" fn(Pointer, Text, Text, ...) -> Pointer = api(c"RedisModule_Call");
        call(context, command, format, key, start, end)
    };
    HEARD.store(reply, Relaxed);
    0
}

extern "C" fn heard(context: Pointer, _: Pointer, _: c_int) -> c_int {
    // SAFETY: the type is the API's.
    let pass_on: extern "C" fn(Pointer, Pointer) -> c_int = unsafe { api(c"RedisModule_ReplyWithCallReply") };
    pass_on(context, HEARD.load(Relaxed))
}

/// # Safety
/// Only a server calls it, to load the module.
#[cfg_attr(not(test), unsafe(no_mangle))]
#[cfg_attr(test, expect(dead_code))]
#[allow(non_snake_case)]
pub unsafe extern "C" fn RedisModule_OnLoad(context: Pointer, _: Pointer, _: c_int) -> c_int {
    type Create = extern "C" fn(Pointer, Text, Pointer, Text, c_int, c_int, c_int) -> c_int;
    // SAFETY: a context starts with the address of `GetApi`, and the types are the API's.
    unsafe {
        GET_API.store(*context.cast(), Relaxed);
        let name: extern "C" fn(Pointer, Text, c_int, c_int) = api(c"RedisModule_SetModuleAttribs");
        let subscribe: extern "C" fn(Pointer, c_int, Pointer) -> c_int =
            api(c"RedisModule_SubscribeToKeyspaceEvents");
        let create: Create = api(c"RedisModule_CreateCommand");
        name(context, c"listener".as_ptr(), 1, 1);
        subscribe(context, STREAM_EVENTS_AND_MISSES, on_event as Pointer)
            | create(context, c"listener.heard".as_ptr(), heard as Pointer, c"".as_ptr(), 0, 0, 0)
    }
}
