//! Allowances that the comparison makes: for the clock, for our deliberate differences, and for hosts
//! that disagree with Redis 8.8.

use super::FUTURE_MS;
use super::grammar::{KEYS, Words};
use super::state::{Stream, parse_id, parse_integer};
use super::times::{ANCIENT_MS, HOUR_MS, Timeline, blur_age};
use crate::support::{Reply, host};

/// Native error texts of this host, and what we say instead.
const REWORDED: &[(&str, &str)] = &[
    ("between 1 and 10000 entries", "between 1 and 1000000 entries"),
    ("'xread' list of streams: for each stream key an ID or '$'", UNBALANCED_READ),
];
const UNBALANCED_READ: &str = "'xread' list of streams: for each stream key an ID, '+', or '$'";
const UNBALANCED_GROUP_READ: &str = "'xreadgroup' list of streams: for each stream key an ID or '>'";
const UNBALANCED_ON_7_0: &str = "XREAD list of streams: for each stream key an ID or '$'";

pub fn has_additions() -> bool {
    host().is_redis_from(8, 8)
}

pub fn is_redis_7_0() -> bool {
    !host().has_7_2_api()
}

pub fn name(words: &Words) -> String {
    String::from_utf8_lossy(&words[0]).to_uppercase()
}

pub fn has_word(words: &Words, keyword: &str) -> bool {
    words.iter().any(|word| word.eq_ignore_ascii_case(keyword.as_bytes()))
}

fn stream_at<'a>(words: &Words, position: usize, streams: &'a [Stream]) -> Option<&'a Stream> {
    KEYS.iter().position(|key| words.get(position).is_some_and(|word| word == key)).map(|key| &streams[key])
}

/// The positions and values of the integers that follow `keyword`.
fn operands(words: &Words, keyword: &str) -> Vec<(usize, i64)> {
    let follows = |&position: &usize| words[position - 1].eq_ignore_ascii_case(keyword.as_bytes());
    (2..words.len()).filter(follows).filter_map(|at| Some((at, parse_integer(&words[at])?))).collect()
}

/// Whether native streams give the right result for this command, and would at any moment.
pub fn is_comparable(words: &Words, streams: &[Stream]) -> bool {
    !depends_on_the_clock(words, streams)
        && !differs_by_design(words)
        && !is_wrong_on_this_host(words, streams)
}

fn depends_on_the_clock(words: &Words, streams: &[Stream]) -> bool {
    let any = |keyword, test: fn(i64) -> bool| operands(words, keyword).into_iter().any(|(_, n)| test(n));
    let is_close_call = |ms: i64| (1..HOUR_MS / 4).contains(&(ms % HOUR_MS)) || (ms > 0 && ms % HOUR_MS == 0);
    let has_close_min_idle = || words.get(4).and_then(|word| parse_integer(word)).is_some_and(is_close_call);
    match &name(words)[..] {
        "ADD" => has_word(words, "*") && stream_at(words, 1, streams).is_none_or(|s| s.last.0 < FUTURE_MS),
        "READ" | "READGROUP" => {
            any("BLOCK", |ms| ms == 0 || (10..i64::MAX).contains(&ms)) || any("CLAIM", is_close_call)
        }
        "PENDING" => any("IDLE", is_close_call),
        "AUTOCLAIM" => has_close_min_idle(),
        "CLAIM" => {
            has_close_min_idle()
                || any("IDLE", |ms| ms > 0 && ms < ANCIENT_MS && ms % HOUR_MS != 0)
                || any("TIME", |ms| (ANCIENT_MS / 2..FUTURE_MS as i64 / 2).contains(&ms))
        }
        "CFGSET" => any("IDMP-DURATION", |seconds| (1..1800).contains(&seconds)),
        _ => false,
    }
}

/// Our own options, limits and orders.
fn differs_by_design(words: &Words) -> bool {
    match &name(words)[..] {
        "READGROUP" => {
            // A stream named twice claims its own deliveries, which share a millisecond.
            let repeats_key = KEYS.iter().any(|key| words.iter().filter(|word| word == key).count() > 1);
            has_word(words, "CLAIM") && repeats_key
                || words.iter().any(|word| parse_id(word) == Some((u64::MAX, u64::MAX)))
        }
        "GROUP" => has_word(words, "FORCE") || words.len() > 8,
        "CFGSET" => {
            ["FORCE", "MKSTREAM", "MAXLEN", "IDS"].iter().any(|option| has_word(words, option))
                || operands(words, "IDMP-MAXSIZE").iter().any(|(_, n)| (10_001..=1_000_000).contains(n))
        }
        _ => false,
    }
}

pub fn is_wrong_on_this_host(words: &Words, streams: &[Stream]) -> bool {
    let subject = stream_at(words, 1, streams);
    let overflows_timeout = operands(words, "BLOCK").iter().any(|&(_, ms)| ms == i64::MAX);
    match &name(words)[..] {
        "READ" | "READGROUP" if is_redis_7_0() && overflows_timeout => true,
        // Redis 7 has no `+`, and Valkey's finds nothing unless the last ID is that of a live entry.
        "READ" | "READGROUP" if has_word(words, "+") && !has_additions() => {
            !host().is_valkey || streams.iter().any(|s| s.entries.last().is_some_and(|&id| id != s.last))
        }
        // A history read makes Redis 8.8 ignore `CLAIM` for the streams that follow.
        "READGROUP" => {
            let is_id = |word: &Vec<u8>| parse_id(word).is_some();
            has_word(words, "CLAIM") && words.windows(2).any(|ids| is_id(&ids[0]) && ids[1] == b">")
        }
        "SETID" if is_redis_7_0() => {
            subject.zip(words.get(2).and_then(|id| parse_id(id))).is_some_and(|(s, id)| id < s.max_deleted)
        }
        // Redis 8.8 tracks the producer of an append that fails for lack of IDs.
        "ADD" if has_word(words, "IDMP") || has_word(words, "IDMPAUTO") => {
            subject.is_some_and(|s| s.last == (u64::MAX, u64::MAX))
        }
        "ADD" if is_redis_7_0() => {
            subject.is_some_and(|s| s.last.1 == u64::MAX && has_word(words, &format!("{}-*", s.last.0)))
        }
        _ => false,
    }
}

/// The command that makes native streams here do what Redis 8.8 does, which caps `ENTRIESREAD`.
pub fn for_native(words: &Words, streams: &[Stream]) -> Words {
    let mut words = words.clone();
    if name(&words) == "GROUP" && !has_additions() {
        let added = stream_at(&words, 2, streams).map_or(0, |stream| stream.entries_added);
        for (position, read) in operands(&words, "ENTRIESREAD").into_iter().filter(|&(at, _)| at > 5) {
            words[position] = read.min(added).to_string().into_bytes();
        }
    }
    words
}

fn replace(text: &mut Vec<u8>, old: &str, new: &str) {
    if let Some(at) = text.windows(old.len()).position(|window| window == old.as_bytes()) {
        text.splice(at..at + old.len(), new.bytes());
    }
}

/// Turns a native reply into the one we should give. `lag_after` counts the entries above an ID.
pub fn correct(words: &Words, reply: &mut Reply, lag_after: &mut impl FnMut(&Reply) -> i64) {
    if let Reply::Error(text) = reply {
        let unbalanced = if name(words) == "READ" { UNBALANCED_READ } else { UNBALANCED_GROUP_READ };
        replace(text, UNBALANCED_ON_7_0, unbalanced);
        REWORDED.iter().for_each(|(old, new)| replace(text, old, new));
    } else if name(words) == "INFO" {
        let mut cursor = Reply::Nil;
        visit_fields(reply, &mut |field, value| match field {
            b"last-delivered-id" => cursor = value.clone(),
            b"lag" => *value = Reply::Int(lag_after(&cursor)),
            _ => {}
        });
    }
}

/// Blurs what may differ in a reply from either side.
pub fn blur(words: &Words, reply: &mut Reply, timeline: &Timeline) {
    match (&name(words)[..], reply) {
        // The server writes these itself, with the name it knows the command by.
        (_, Reply::Error(text)) => {
            replace(text, "arguments for 'xs.", "arguments for 'x");
            replace(text, ". Try XS.", ". Try X");
        }
        ("INFO" | "GROUP", Reply::Array(lines)) if words[1].eq_ignore_ascii_case(b"HELP") => {
            lines.iter_mut().for_each(|line| *line = Reply::Bool(matches!(line, Reply::Status(_))));
            lines.dedup();
        }
        ("INFO", reply) => visit_fields(reply, &mut |field, value| blur_field(field, value, timeline)),
        ("PENDING", reply) if words.len() > 3 => blur_ages(reply),
        ("READGROUP", Reply::Map(streams)) => streams.iter_mut().for_each(|(_, entries)| blur_ages(entries)),
        ("READGROUP", Reply::Array(streams)) => {
            streams.iter_mut().flat_map(children).skip(1).step_by(2).for_each(blur_ages);
        }
        _ => {}
    }
}

fn blur_field(field: &[u8], value: &mut Reply, timeline: &Timeline) {
    match field {
        b"radix-tree-keys" | b"radix-tree-nodes" => *value = Reply::Bool(matches!(value, Reply::Int(0..))),
        b"entries-read" | b"seen-time" if is_redis_7_0() => *value = Reply::Nil,
        b"seen-time" | b"active-time" => timeline.blur_timestamp(value),
        b"idle" | b"inactive" => blur_age(value),
        b"pending" => {
            let times = children(value).into_iter().filter_map(|row| children(row).into_iter().nth_back(1));
            times.for_each(|time| timeline.blur_timestamp(time));
        }
        _ => {}
    }
}

/// Pending records and claimed entries both have their age in third place.
fn blur_ages(rows: &mut Reply) {
    children(rows).into_iter().filter_map(|row| children(row).into_iter().nth(2)).for_each(blur_age);
}

fn children(reply: &mut Reply) -> Vec<&mut Reply> {
    match reply {
        Reply::Array(items) => items.iter_mut().collect(),
        Reply::Map(pairs) => pairs.iter_mut().flat_map(|(name, value)| [name, value]).collect(),
        _ => Vec::new(),
    }
}

/// Visits the named fields of an `XINFO` reply in order, those of its groups and consumers included.
fn visit_fields(reply: &mut Reply, visit: &mut impl FnMut(&[u8], &mut Reply)) {
    let mut items = children(reply).into_iter();
    while let Some(item) = items.next() {
        let Reply::Bulk(field) = item else {
            visit_fields(item, visit);
            continue;
        };
        let Some(value) = items.next() else { return };
        match &field[..] {
            b"groups" | b"consumers" => visit_fields(value, visit),
            field => visit(field, value),
        }
    }
}
