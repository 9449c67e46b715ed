//! `TYPE` and `SCAN … TYPE stream`, which count our keys as streams.

use std::ffi::{CStr, c_int};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::native;
use crate::command::table::{KeyUse, Keys};
use crate::command::{Outcome, Reply};
use crate::host::api::{Context, OK, OwnedStr, Str, raw};
use crate::host::flavour;
use crate::host::key::{Key, Purpose};
use crate::host::register::{self, Declaration, Handler};

/// A command of ours that stands in for one of the server's.
pub struct StandIn {
    native: &'static CStr,
    declaration: Declaration<'static>,
    run: fn(Context, &[Str]) -> Outcome,
    /// False if `rename-command` took the server's away.
    is_served: AtomicBool,
}

pub static TYPE: StandIn = StandIn {
    native: c"type",
    run: reply_type,
    declaration: Declaration {
        name: "xs.type",
        arity: 2,
        flags: "readonly fast",
        categories: "keyspace read fast",
        keys: Keys::At(&[(1, KeyUse::Measure)]),
        syntax: "key",
        summary: "TYPE, answering 'stream' for the module's streams too. Drop-in mode sends TYPE here.",
    },
    is_served: AtomicBool::new(false),
};

pub static SCAN: StandIn = StandIn {
    native: c"scan",
    run: scan,
    declaration: Declaration {
        name: "xs.keyscan",
        arity: -2,
        flags: "readonly",
        categories: "keyspace read slow",
        keys: Keys::At(&[]),
        syntax: "cursor [MATCH pattern] [COUNT count]",
        summary: "SCAN for streams, native or the module's. Drop-in mode sends SCAN with TYPE stream here.",
    },
    is_served: AtomicBool::new(false),
};

static STAND_INS: [&StandIn; 2] = [&TYPE, &SCAN];

pub fn register(context: Context) -> bool {
    STAND_INS.into_iter().zip([handle::<0> as Handler, handle::<1>]).all(|(stand_in, handler)| {
        stand_in.is_served.store(flavour::has_command(context, &stand_in.native.to_string_lossy()), Relaxed);
        register::declare(context, &stand_in.declaration, handler)
    })
}

impl StandIn {
    pub fn new_name(&self) -> Option<&'static [u8]> {
        self.is_served.load(Relaxed).then_some(self.declaration.name.as_bytes())
    }
}

unsafe extern "C" fn handle<const INDEX: usize>(
    context: *mut raw::RedisModuleCtx,
    argv: *mut *mut raw::RedisModuleString,
    argc: c_int,
) -> c_int {
    // SAFETY: the context and the arguments last for this callback.
    let (context, argv) = unsafe { (Context::new(context), Str::arguments(argv, argc)) };
    let StandIn { native, run, .. } = STAND_INS[INDEX];
    let name = OwnedStr::new(native.to_bytes());
    if let Err(error) = super::check_as(context, name.borrow(), argv).and_then(|()| run(context, argv)) {
        context.error(&error);
    }
    OK
}

fn reply_type(context: Context, argv: &[Str]) -> Outcome {
    if matches!(Key::open(context, argv[1], Purpose::Inspect).value(), Ok(Some(_))) {
        context.status("stream");
    } else {
        context.pass_on(&native::call(context, TYPE.native, &argv[1..])?);
    }
    Ok(())
}

/// One scan for keys of any type. Two scans, one for each type, need not end at the same cursor.
fn scan(context: Context, argv: &[Str]) -> Outcome {
    let is_type = |option: &[Str]| option.len() == 2 && option[0].bytes().eq_ignore_ascii_case(b"type");
    let options = argv[2..].chunks(2).filter(|option| !is_type(option)).flatten().copied();
    let args: Vec<Str> = [argv[1]].into_iter().chain(options).collect();
    let page = native::call(context, SCAN.native, &args)?;
    let is_stream = |name: &&[u8]| {
        let name = OwnedStr::new(name);
        let key = Key::open(context, name.borrow(), Purpose::Inspect);
        key.is_native_stream() || matches!(key.value(), Ok(Some(_)))
    };
    let streams: Vec<&[u8]> = page.texts_at(1).filter(is_stream).collect();
    context.array(2);
    context.bulk(page.text_at(0).expect("SCAN replies with a cursor"));
    context.array(streams.len());
    streams.iter().for_each(|name| context.bulk(name));
    Ok(())
}
