//! `TYPE` and `SCAN … TYPE stream`, which count our keys as streams.

use std::ffi::{CStr, c_int};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::{native, permission};
use crate::command::table::{KeyUse, Keys};
use crate::command::{Outcome, Reply};
use crate::host::access::declare::{self, Declaration, Handler};
use crate::host::sys::api::{Context, OK, OwnedStr, Str, raw};
use crate::host::sys::call::ReplyPart;
use crate::host::sys::capabilities;
use crate::host::value::data_type;
use crate::host::value::key::{Key, Purpose};

const SCAN_ATTEMPTS: u64 = 3;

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
        name: "xs.streams",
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
        stand_in.is_served.store(capabilities::has_command(context, &[stand_in.native.to_bytes()]), Relaxed);
        declare::command(context, &stand_in.declaration, handler)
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
    if let Err(error) = permission::check(context, name.borrow(), argv).and_then(|()| run(context, argv)) {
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

/// Scans the same part of the keyspace once for each type. Looking at the keys of one scan would not do: in a cluster,
/// a transaction or a script looks every key up in its own slot.
fn scan(context: Context, argv: &[Str]) -> Outcome {
    let scan_for = |type_name: &[u8]| {
        let option = [OwnedStr::new(b"TYPE"), OwnedStr::new(type_name)];
        native::call(context, SCAN.native, &[&argv[1..], &option.each_ref().map(OwnedStr::borrow)].concat())
    };
    let reply = |cursor: &[u8], keys: Vec<&[u8]>| {
        context.array(2);
        context.bulk(cursor);
        context.array(keys.len());
        keys.iter().for_each(|key| context.bulk(key));
        Ok(())
    };
    // The scans end at different cursors if the first one removed expired keys or finished a rehash.
    for attempt in 1.. {
        let (native, ours) = (scan_for(b"stream")?, scan_for(data_type::NAME.to_bytes())?);
        let ([cursor, native], [our_cursor, ours]) =
            (ReplyPart::of(&native).first()?, ReplyPart::of(&ours).first()?);
        if cursor.text()? == our_cursor.text()? {
            return reply(
                cursor.text()?,
                native.items().chain(ours.items()).map(ReplyPart::text).collect::<Outcome<_>>()?,
            );
        }
        // The client can ask again from where it was, unless that is 0, which would tell it that it has finished.
        if attempt >= SCAN_ATTEMPTS && argv[1].bytes().iter().any(|digit| (b'1'..=b'9').contains(digit)) {
            break;
        }
    }
    reply(argv[1].bytes(), Vec::new())
}
