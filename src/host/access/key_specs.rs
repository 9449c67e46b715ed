//! Telling the server where a command's keys are, and checking what it cannot be told.
//!
//! No command has the `getkeys-api` flag. Redis 8 and Valkey 9 run such a callback on their I/O threads, without the
//! lock, which crashes them whatever the callback does. Key specs are data, but say less: see [`check_access`], and
//! [`super::routing`] for clusters.

use std::ffi::{CStr, c_int};

use super::{acl, route_hint};
use crate::command::table::{Command, KeyUse, Keys};
use crate::command::{Outcome, args};
use crate::host::sys::api::{Context, raw};
use crate::host::sys::capabilities;

type Spec = raw::RedisModuleCommandKeySpec;

/// No valid read has this word as an option. It marks the key after it as written, so that the server can be asked
/// whether one and the same ACL selector allows both the command and the write.
const WRITTEN_KEY: &CStr = c"XS-WRITTEN-KEY";

/// ACLs and `COMMAND GETKEYS` pass over such a spec.
const NOT_CHECKED: u32 = raw::REDISMODULE_CMD_KEY_RO | raw::REDISMODULE_CMD_KEY_NOT_KEY;

// SAFETY: every member of a spec is a number or a pointer, and all zeros is the empty spec.
const EMPTY: Spec = unsafe { std::mem::zeroed() };

fn flags(key_use: KeyUse) -> u32 {
    match key_use {
        KeyUse::Measure => raw::REDISMODULE_CMD_KEY_RO,
        KeyUse::Read => raw::REDISMODULE_CMD_KEY_RO | raw::REDISMODULE_CMD_KEY_ACCESS,
        KeyUse::Insert => raw::REDISMODULE_CMD_KEY_RW | raw::REDISMODULE_CMD_KEY_INSERT,
        KeyUse::Update => raw::REDISMODULE_CMD_KEY_RW | raw::REDISMODULE_CMD_KEY_UPDATE,
        KeyUse::Delete => raw::REDISMODULE_CMD_KEY_RW | raw::REDISMODULE_CMD_KEY_DELETE,
        KeyUse::ReadUpdate => {
            raw::REDISMODULE_CMD_KEY_RW | raw::REDISMODULE_CMD_KEY_ACCESS | raw::REDISMODULE_CMD_KEY_UPDATE
        }
    }
}

fn at(position: usize, flags: u32) -> Spec {
    let mut spec = Spec { flags: flags.into(), ..EMPTY };
    spec.begin_search_type = raw::RedisModuleKeySpecBeginSearchType_REDISMODULE_KSPEC_BS_INDEX;
    spec.bs.index.pos = position as c_int;
    spec
}

/// A negative `start` searches backwards, from that far before the end.
fn after(keyword: &'static CStr, start: c_int, key_use: KeyUse) -> Spec {
    let mut spec = Spec { flags: flags(key_use).into(), ..EMPTY };
    spec.begin_search_type = raw::RedisModuleKeySpecBeginSearchType_REDISMODULE_KSPEC_BS_KEYWORD;
    spec.bs.keyword.keyword = keyword.as_ptr();
    spec.bs.keyword.startfrom = start;
    spec
}

/// The first half of the words after `STREAMS`.
fn streams(start: c_int) -> Spec {
    let mut spec = after(c"STREAMS", start, KeyUse::Read);
    spec.find_keys_type = raw::RedisModuleKeySpecFindKeysType_REDISMODULE_KSPEC_FK_RANGE;
    spec.fk.range.lastkey = -1;
    spec.fk.range.keystep = 1;
    spec.fk.range.limit = 2;
    spec
}

/// `CLIENT TRACKING` goes only by specs with fixed positions. This one covers every place that a read's key can have.
fn tracked_words() -> Spec {
    let mut spec = at(2, NOT_CHECKED);
    spec.find_keys_type = raw::RedisModuleKeySpecFindKeysType_REDISMODULE_KSPEC_FK_RANGE;
    spec.fk.range.lastkey = -2;
    spec.fk.range.keystep = 1;
    spec
}

/// Ends with an empty spec.
pub fn of(keys: Keys) -> Vec<Spec> {
    let mut specs = match keys {
        Keys::At(keys) => keys.iter().map(|&(position, key_use)| at(position, flags(key_use))).collect(),
        Keys::Converted => vec![at(1, flags(KeyUse::Read)), after(c"TO", 2, KeyUse::Insert)],
        Keys::Streams { is_group: false } => vec![streams(1)],
        // A search from the front would stop at a group or a consumer named `streams`.
        Keys::Streams { is_group: true } => vec![streams(-3), after(WRITTEN_KEY, 7, KeyUse::Update)],
    };
    if matches!(keys, Keys::Streams { .. }) && capabilities::get().is_cluster {
        specs.push(at(route_hint::KEY, NOT_CHECKED));
    } else if matches!(keys, Keys::Streams { is_group: false }) {
        specs.push(tracked_words());
    }
    specs.push(EMPTY);
    specs
}

/// Checks the uses of keys that the specs leave out: the write by a conversion in place or by a read that acknowledges,
/// and the keys of a read that has a key or an ID named `streams`. It asks about calls in which the specs do see them.
#[inline]
pub fn check_access(context: Context, words: &[&[u8]], command: &Command) -> Outcome {
    let may_be_understated = match command.keys {
        Keys::At(_) => false,
        Keys::Converted => true,
        Keys::Streams { .. } => {
            // One of them is the keyword.
            words[1..]
                .iter()
                .filter(|word| route_hint::passes_for_streams(word) || args::is(word, "ACK"))
                .count()
                > 1
        }
    };
    if may_be_understated { check_understated(context, words, command) } else { Ok(()) }
}

fn check_understated(context: Context, words: &[&[u8]], command: &Command) -> Outcome {
    let (name, keys) = (command.name.as_bytes(), command.keys_in(words));
    let misleads = keys
        .first()
        .is_some_and(|first| words[first.0..].iter().any(|word| route_hint::passes_for_streams(word)));
    keys.iter().try_for_each(|&(position, key_use)| {
        let key = words[position];
        match (command.keys, key_use) {
            (Keys::Converted, KeyUse::ReadUpdate) => acl::check_words(context, &[name, key, b"TO", key]),
            (Keys::Streams { .. }, KeyUse::ReadUpdate) => acl::check_words(
                context,
                &[name, b"", b"", b"", b"", b"", b"", WRITTEN_KEY.to_bytes(), key, b"STREAMS", key, b">"],
            ),
            (Keys::Streams { .. }, _) if misleads => acl::check_words(context, &command.sample(key)),
            _ => Ok(()),
        }
    })
}
