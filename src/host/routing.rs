//! Cluster routing for the commands whose keys have no one fixed place.
//!
//! Most servers route a module's command only by the key of its first fixed position. So the filter gives a read one,
//! by putting `ROUTE key` after its name, and we check any further keys of a command ourselves.

use crc::{CRC_16_XMODEM, Crc};
use smallvec::SmallVec;

use super::api::{Context, OwnedStr, Str};
use super::filter::Incoming;
use super::{flavour, key_specs};
use crate::command::table::{Command, Keys};
use crate::command::{Error, Origin, Outcome, args, read};

const HINT: &[u8] = b"ROUTE";
/// The position by which the server routes a read.
pub const HINTED_KEY: usize = 2;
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

/// For the filter. A command that waited out a pause can pass through it twice.
#[inline]
pub fn add_hint(command: &mut Incoming) {
    let is_group = args::is(command.word(0), "xs.readgroup");
    if (is_group || args::is(command.word(0), "xs.read")) && command.word(1) != HINT {
        let words = command.words();
        let Some((keys, _)) = read::keys(&words, is_group) else { return };
        let key = words[keys.start];
        // The search for the keys of a plain read goes from the front, and must not stop at the hint.
        let stand_in = (!is_group && key_specs::passes_for_streams(key)).then(|| tag(key)).flatten();
        let hinted = OwnedStr::new(stand_in.as_deref().unwrap_or(key));
        drop(words);
        command.insert(1, OwnedStr::new(HINT));
        command.insert(HINTED_KEY, hinted);
    }
}

/// A read's arguments as the client sent them, if they have a hint.
#[inline]
pub fn without_hint<'a>(argv: &[Str<'a>], command: &Command) -> Option<Vec<Str<'a>>> {
    let may_have_hint = matches!(command.keys, Keys::Streams { .. }) && flavour::get().is_cluster;
    (may_have_hint && argv.len() > HINTED_KEY && argv[1].bytes() == HINT)
        .then(|| [&argv[..1], &argv[HINTED_KEY + 1..]].concat())
}

/// Checks the keys among `words` other than the one by which the server routed the call that was `sent`.
#[inline]
pub fn check(context: Context, sent: &[Str], words: &[&[u8]], command: &Command) -> Outcome {
    let routed_by = match command.keys {
        Keys::At([] | [_]) => return Ok(()),
        _ if !flavour::get().is_cluster => return Ok(()),
        Keys::At([first, ..]) => first.0,
        Keys::Converted => 1,
        Keys::Streams { .. } => HINTED_KEY,
    };
    check_others(context, sent[routed_by].bytes(), words, command)
}

#[inline(never)]
fn check_others(context: Context, routed_by: &[u8], words: &[&[u8]], command: &Command) -> Outcome {
    let keys: SmallVec<[&[u8]; 2]> = command.keys_in(words).iter().map(|key| words[key.0]).collect();
    if keys.iter().all(|&key| key == routed_by) || flavour::get().origin(context) == Origin::Replication {
        Ok(())
    } else if keys.iter().any(|key| slot(key) != slot(routed_by)) {
        Err(Error::new("CROSSSLOT Keys in request don't hash to the same slot"))
    } else if !serves(context, &keys) {
        Err(Error::new("TRYAGAIN Multiple keys request during rehashing of slot"))
    } else {
        Ok(())
    }
}

/// Whether this node answers for all these keys of one slot: another node does not serve it, and it is not being imported.
/// Without `!`, Redis 7.0 would discard what a woken reader has just replicated.
pub fn serves(context: Context, keys: &[&[u8]]) -> bool {
    !flavour::get().is_cluster
        || context.call_words(c"EXISTS", c"v!", keys).is_some_and(|reply| !reply.is_error())
}
