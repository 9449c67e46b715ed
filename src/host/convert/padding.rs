//! Finds out how this server lays out a listpack element of exactly 16,383 bytes, and the like for three and four
//! length bytes. Older servers pad such a length with a zero byte, newer ones do not, and neither reads the other's.

use std::sync::OnceLock;

use xxhash_rust::xxh3::xxh3_64;

use super::task::Task;
use crate::command::Outcome;
use crate::engine::stream::Stream;
use crate::host::sys::api::{OwnedStr, raw};
use crate::host::sys::call::{ReplyPart, UNEXPECTED, ask};
use crate::host::value::key::{Key, Purpose};

/// The shortest value that makes such an element.
const VALUE_BYTES: u64 = 16_378;

static PADS: OnceLock<bool> = OnceLock::new();

/// Whether the answer cannot matter to a stream.
pub fn is_moot(stream: &Stream) -> bool {
    stream.log().bytes() < VALUE_BYTES
}

/// Only a native stream can tell, so the destination holds one for a moment. It is the one key that is sure to be ours
/// to write, and it is put back as it was.
pub fn pads_lengths(task: Task) -> Outcome<bool> {
    if let Some(&pads) = PADS.get() {
        return Ok(pads);
    }
    // Noise, so that `DUMP` does not compress it.
    let value: Vec<u8> = (0..VALUE_BYTES).map(|n| xxh3_64(&n.to_le_bytes()) as u8).collect();
    let pair = [OwnedStr::new(b"probe"), OwnedStr::new(&value)];
    let key = Key::open(task.context, task.destination, Purpose::Write);
    let (held, expiry) = (key.value()?, key.expiry());
    key.unlink();
    // SAFETY: the key is open to write, and the array holds one field and its value.
    unsafe {
        let (flags, pair) =
            (raw::REDISMODULE_STREAM_ADD_AUTOID, &mut pair.each_ref().map(|it| it.borrow().raw()));
        api!(RedisModule_StreamAdd)(key.raw(), flags as _, std::ptr::null_mut(), pair.as_mut_ptr(), 1);
    }
    let dump = ask(task.context, c"DUMP", &[task.destination.bytes()]);
    key.unlink();
    held.into_iter().for_each(|value| key.set(value));
    expiry.into_iter().for_each(|time| key.expire_at(time));

    let dump = dump?;
    let found = ReplyPart::of(&dump).text()?.windows(value.len() + 1).find(|bytes| bytes.starts_with(&value));
    let pads = found.ok_or(UNEXPECTED)?.ends_with(&[0]);
    Ok(*PADS.get_or_init(|| pads))
}
