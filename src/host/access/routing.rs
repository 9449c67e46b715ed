//! Slots, and the keys that a cluster does not look at.
//!
//! Most servers route a module's command by one key at a fixed position, which [`super::route_hint`] supplies for the
//! reads. We check any further keys ourselves.

use crc::{CRC_16_XMODEM, Crc};

use crate::command::table::{Command, Keys};
use crate::command::{Error, Origin, Outcome};
use crate::host::sys::api::Context;
use crate::host::sys::call::Flag;
use crate::host::sys::capabilities;
use crate::host::sys::role::{self, Role};

/// Nothing tells a module that a slot has stopped moving.
pub const SLOT_POLL_MS: u64 = 50;
const SLOTS: u16 = 16384;

/// The part of a key that decides its slot.
fn hashed_part(key: &[u8]) -> &[u8] {
    let after_brace = key.iter().position(|&byte| byte == b'{').map(|brace| &key[brace + 1..]);
    let tag = after_brace.and_then(|rest| Some(&rest[..rest.iter().position(|&byte| byte == b'}')?]));
    tag.filter(|tag| !tag.is_empty()).unwrap_or(key)
}

fn slot(key: &[u8]) -> u16 {
    static CRC: Crc<u16> = Crc::<u16>::new(&CRC_16_XMODEM);
    CRC.checksum(hashed_part(key)) % SLOTS
}

/// A hash tag for the key's slot. The odd key has none.
pub fn tag(key: &[u8]) -> Option<Vec<u8>> {
    let hashed = hashed_part(key);
    (!hashed.is_empty() && !hashed.contains(&b'}')).then(|| [b"{", hashed, b"}"].concat())
}

/// Checks the keys after the first.
pub fn check(context: Context, words: &[&[u8]], command: &Command) -> Outcome {
    let may_have_more = capabilities::get().is_cluster && !matches!(command.keys, Keys::At([] | [_]));
    if may_have_more { check_keys(context, words, command) } else { Ok(()) }
}

fn check_keys(context: Context, words: &[&[u8]], command: &Command) -> Outcome {
    let positions = command.keys_in(words);
    if positions.len() < 2 || capabilities::get().origin(context) == Origin::Replication {
        return Ok(());
    }
    let keys: Vec<_> = positions.iter().map(|key| words[key.0]).collect();
    if keys.iter().any(|key| slot(key) != slot(keys[0])) {
        Err(Error::new("CROSSSLOT Keys in request don't hash to the same slot"))
    } else if !serves(context, &keys) {
        Err(Error::new("TRYAGAIN Multiple keys request during rehashing of slot"))
    } else {
        Ok(())
    }
}

/// Whether this node answers for all these keys of one slot: another node does not serve it, and it is not being imported.
/// Without the flag, Redis 7.0 would discard what a woken reader has just replicated.
pub fn serves(context: Context, keys: &[&[u8]]) -> bool {
    !capabilities::get().is_cluster
        || context.call_words(c"EXISTS", &[Flag::Replicate], keys).is_some_and(|reply| !reply.is_error())
}

/// On a primary, opening a key deletes it if its TTL has passed. In a slot that is still arriving, the source may since
/// have lifted that TTL.
pub fn timer_may_open(context: Context, key: &[u8]) -> bool {
    role::get(context) != Role::Primary || serves(context, &[key])
}
