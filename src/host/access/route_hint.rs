//! Gives a read in a cluster a key at a fixed position, for the server to route it by.
//!
//! ```text
//! sent     XS.READGROUP  GROUP           g    c  STREAMS  key  >
//! routed   XS.READGROUP  ROUTE(GROUP g)  key  c  STREAMS  key  >
//! ```
//!
//! The filter packs the words that are in the way into the first of them, and the handler puts them back. It must not add
//! a word: that crashes Valkey 9.1 in a script.

use smallvec::{SmallVec, smallvec};

use crate::command::table::{Command, Keys};
use crate::command::{Error, Outcome, args, read};
use crate::engine::wire::{Reader, put_string};
use crate::host::sys::api::{self, OwnedStr, Str};
use crate::host::sys::capabilities;
use crate::host::sys::incoming::Incoming;

const MARK: &[u8] = b"ROUTE ";
/// The position by which the server routes a read.
pub const KEY: usize = 2;

/// Whether the server's search for `STREAMS`, which ends a word at a NUL, stops at this one.
#[inline]
pub fn passes_for_streams(word: &[u8]) -> bool {
    matches!(word.split_first_chunk::<7>(), Some((start, [] | [0, ..])) if args::is(start, "STREAMS"))
}

/// What takes the places from [`KEY`] on, unless the read needs no hint or has one.
fn fillers<'a>(words: &[&'a [u8]], is_group: bool) -> Option<SmallVec<[&'a [u8]; 1]>> {
    // A read that does not parse still goes to its key's node, to get its error there.
    let guess = || {
        let keyword = words.iter().position(|word| passes_for_streams(word))?;
        (keyword >= KEY && keyword + 2 < words.len() && !words[1].starts_with(MARK))
            .then(|| keyword + 1..keyword + 2)
    };
    let keys =
        read::keys(words, is_group).map(|(keys, _)| keys).or_else(guess).filter(|keys| keys.start != KEY)?;
    let first = words[keys.start];
    if !words[keys].iter().any(|key| passes_for_streams(key)) {
        return Some(smallvec![first]);
    }
    // Such a key would mislead the server's search for `STREAMS`, so the search is shown the first key and nothing else.
    let mut fillers = smallvec![first; words.len() - KEY];
    if !passes_for_streams(first) {
        fillers[words.len() - KEY - 3] = &b"STREAMS"[..];
    }
    Some(fillers)
}

/// For the filter. A second pass, after a pause, leaves a read alone.
pub fn add(command: &mut Incoming) {
    let name = command.word(0);
    let is_group = args::is(name, "xs.readgroup");
    if is_group || args::is(name, "xs.read") {
        add_to_read(command, is_group);
    }
}

fn add_to_read(command: &mut Incoming, is_group: bool) {
    let words = command.words();
    let Some(fillers) = fillers(&words, is_group) else { return };
    let mut packed = MARK.to_vec();
    words[1..KEY + fillers.len()].iter().for_each(|word| put_string(&mut packed, word));
    // Valkey works out the slot again only if the name is another object.
    let mut hinted: SmallVec<[OwnedStr; 3]> = [words[0], &packed].into_iter().map(OwnedStr::new).collect();
    hinted.extend(fillers.into_iter().map(OwnedStr::new));
    drop(words);
    hinted.into_iter().enumerate().for_each(|(position, word)| command.replace(position, word));
}

/// Gives `use_them` a call's arguments as the client sent them.
pub fn without<T>(
    argv: &[Str],
    command: &Command,
    use_them: impl FnOnce(&[Str]) -> Outcome<T>,
) -> Outcome<T> {
    let (displaced, restored);
    let argv = match command.keys {
        Keys::Streams { is_group }
            if capabilities::get().is_cluster && argv.len() > KEY && argv[1].bytes().starts_with(MARK) =>
        {
            displaced = unpack(&argv[1].bytes()[MARK.len()..], argv.len())?;
            restored = restore(argv, &displaced, is_group)?;
            &restored[..]
        }
        _ => argv,
    };
    use_them(argv)
}

fn unpack(packed: &[u8], word_count: usize) -> Outcome<SmallVec<[OwnedStr; KEY]>> {
    let (mut input, mut words) = (Reader::new(packed), SmallVec::new());
    while !input.is_empty() {
        let word = input.string().ok().filter(|_| words.len() + 1 < word_count);
        words.push(OwnedStr::new(word.ok_or(Error::SYNTAX)?));
    }
    Ok(words)
}

/// A client can send a hint too. Only the filter's own will do, since the server has checked the keys that it shows.
fn restore<'a>(
    argv: &[Str<'a>],
    displaced: &'a [OwnedStr],
    is_group: bool,
) -> Outcome<SmallVec<[Str<'a>; 16]>> {
    let mut sent = SmallVec::from_slice(argv);
    sent[1..].iter_mut().zip(displaced).for_each(|(place, word)| *place = word.borrow());
    let is_own = api::with_words(&sent, |words| {
        let shown = argv[1..=displaced.len()].iter().skip(KEY - 1).map(|word| word.bytes());
        fillers(words, is_group).is_some_and(|fillers| shown.eq(fillers))
    });
    if is_own { Ok(sent) } else { Err(Error::SYNTAX) }
}
