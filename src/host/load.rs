//! The module's entry point.

use std::ffi::c_int;

use super::access::probe;
use super::background::{events, tick};
use super::blocking::client;
use super::dispatch::{filter, register, reply_path, rerun};
use super::sys::api::{self, Context, ERR, OK, raw};
use super::sys::{capabilities, functions, role, settings, timer};
use super::threads::{compressor, read_ahead};
use super::value::data_type;
use super::{drop_in, info};

const fn number(text: &str) -> c_int {
    match c_int::from_str_radix(text, 10) {
        Ok(number) => number,
        Err(_) => panic!("a part of the version is not a number"),
    }
}

/// 1.2.3 is 10203.
const VERSION: c_int = number(env!("CARGO_PKG_VERSION_MAJOR")) * 10_000
    + number(env!("CARGO_PKG_VERSION_MINOR")) * 100
    + number(env!("CARGO_PKG_VERSION_PATCH"));

/// # Safety
/// Only a server calls it, to load the module.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn RedisModule_OnLoad(
    context: *mut raw::RedisModuleCtx,
    _argv: *mut *mut raw::RedisModuleString,
    argc: c_int,
) -> c_int {
    // SAFETY: this fills in the API's function pointers. Nothing has been allocated yet, so every allocation will be
    // the server's.
    if unsafe {
        raw::Export_RedisModule_Init(context, c"xs".as_ptr(), VERSION, raw::REDISMODULE_APIVER_1 as c_int)
    } != OK
    {
        return ERR;
    }
    // SAFETY: the context is this callback's.
    match load(unsafe { Context::new(context) }, argc) {
        Ok(()) => OK,
        Err(cause) => {
            api::warn(&format!("cannot load: {cause}"));
            ERR
        }
    }
}

fn load(context: Context, argc: c_int) -> Result<(), String> {
    let step = |is_done: bool, otherwise: &str| if is_done { Ok(()) } else { Err(otherwise.into()) };
    if let Some(function) = functions::first_missing() {
        return Err(format!("this server lacks {function}: Valkey, or Redis 7.0.5 or later, is needed"));
    }
    step(
        argc == 0,
        "the module takes no arguments: give its settings as configuration, such as 'xs.compression no'",
    )?;
    // A panic on the main thread aborts at the edge of the callback, before the server has passed on any of the
    // half-made change. This puts the reason in the server's log first.
    std::panic::set_hook(Box::new(|panic| api::warn(&panic.to_string())));
    let options = raw::REDISMODULE_OPTIONS_HANDLE_IO_ERRORS
        | raw::REDISMODULE_OPTION_NO_IMPLICIT_SIGNAL_MODIFIED
        | raw::REDISMODULE_OPTIONS_HANDLE_REPL_ASYNC_LOAD;
    // SAFETY: the context is that of the module's loading.
    unsafe {
        api!(RedisModule_SetModuleOptions)(
            context.raw(),
            options as c_int | capabilities::detect(context).own_options(),
        )
    };
    role::refresh(context);
    context.detach();
    timer::register(tick::run);
    client::register(rerun::run);
    step(data_type::register(context), "the type name xs-stream is taken")?;
    step(
        register::commands(context) && probe::register(context) && drop_in::register(context),
        "a command could not be registered; is its name taken?",
    )?;
    step(
        settings::register(context, compressor::resume, follow_drop_in, reply_path::choose),
        "a setting that starts with 'xs.' is wrong",
    )?;
    step(info::register(context) && events::subscribe(context), "the server refused a callback")?;
    follow_drop_in(context);
    reply_path::choose(context);
    // Last, since a module that fails to load is unmapped.
    step(compressor::start(context) && read_ahead::start(), "a background thread could not be started")
}

fn follow_drop_in(context: Context) {
    filter::update(context);
    drop_in::apply(context);
}
