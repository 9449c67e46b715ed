//! Reading arguments: keywords, numbers and IDs, accepting exactly what the native commands accept.

use std::ops::RangeInclusive;

use smallvec::SmallVec;

use super::error::{Error, Outcome};
use crate::engine::entry::id::Id;
use crate::engine::entry::number::leading_digits;

pub type IdList = SmallVec<[Id; 4]>;

/// The arguments not yet read.
#[derive(Clone, Copy)]
pub struct Args<'a>(pub &'a [&'a [u8]]);

impl<'a> Args<'a> {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Takes the next argument if it is `keyword` and has at least `operands` after it.
    pub fn flag(&mut self, keyword: &str, operands: usize) -> bool {
        let matches = self.len() > operands && is(self.0[0], keyword);
        self.0 = &self.0[usize::from(matches)..];
        matches
    }

    /// Takes `keyword` and its operand, if they come next.
    pub fn option(&mut self, keyword: &str) -> Option<&'a [u8]> {
        self.flag(keyword, 1).then(|| self.word())
    }

    /// Takes an argument that is known to be there.
    pub fn word(&mut self) -> &'a [u8] {
        self.0.split_off_first().expect("the argument was counted")
    }

    pub fn words(&mut self, count: usize) -> Option<&'a [&'a [u8]]> {
        self.0.split_off(..count)
    }

    /// Takes a count above 0, then that many arguments.
    pub fn counted(&mut self, bad_count: &'static str, too_few: &'static str) -> Outcome<&'a [&'a [u8]]> {
        let count = integer(self.word()).filter(|&count| count > 0).ok_or(Error::new(bad_count))?;
        self.words(count as usize).ok_or(Error::new(too_few))
    }

    /// Takes the operands of `IDS`, in the commands that are ours alone.
    pub fn id_list(&mut self) -> Outcome<IdList> {
        ids(self.counted(
            "ERR the number of IDs must be a positive integer",
            "ERR there are fewer IDs than their number says",
        )?)
    }

    /// Takes `FIELDS n name…`, if it comes next.
    pub fn field_names(&mut self) -> Outcome<Option<&'a [&'a [u8]]>> {
        let bad_count = "ERR the number of FIELDS must be a positive integer";
        let too_few = "ERR there are fewer FIELDS than their number says";
        self.flag("FIELDS", 1).then(|| self.counted(bad_count, too_few)).transpose()
    }

    /// Takes one of several options of ours that set a number. Says whether one came next.
    pub fn amount_among<const N: usize>(&mut self, options: [(&str, &mut u64); N]) -> Outcome<bool> {
        for (keyword, number) in options {
            if let Some(text) = self.option(keyword) {
                *number = amount(text, keyword)?;
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The error for a next argument that is none of `options`.
    pub fn unknown(&self, options: &str) -> Error {
        Error::unknown_option(self.0.first().copied().unwrap_or_default(), options)
    }

    /// Reads a trailing `[COUNT n]`.
    pub fn last_count(mut self) -> Outcome<u64> {
        let count = self.option("COUNT").map(|count| amount(count, "COUNT")).transpose()?;
        if self.is_empty() { Ok(count.unwrap_or(u64::MAX)) } else { Err(self.unknown("COUNT n")) }
    }
}

/// Has no branch per letter, so that a keyword known at compile time is compared a word at a time. That saves
/// `READGROUP` 170 instructions.
#[inline(always)]
pub fn is(word: &[u8], keyword: &str) -> bool {
    let differences =
        |(&byte, letter): (&u8, u8)| (byte ^ letter) & if letter.is_ascii_alphabetic() { !0x20 } else { !0 };
    word.len() == keyword.len()
        && word.iter().zip(keyword.bytes()).map(differences).fold(0, |all, one| all | one) == 0
}

/// One of several keywords, as what it stands for.
pub fn choice<T: Copy>(word: &[u8], choices: &[(&str, T)]) -> Option<T> {
    choices.iter().find(|choice| is(word, choice.0)).map(|choice| choice.1)
}

/// Whether an option's operand is the second of its two keywords.
pub fn switch(word: &[u8], option: &str, [off, on]: [&str; 2]) -> Outcome<bool> {
    let wrong = || Error::quoting(&format!("ERR {option} must be {off} or {on}, not '{{}}'"), &[word]);
    choice(word, &[(off, false), (on, true)]).ok_or_else(wrong)
}

#[inline(always)]
fn digits(text: &[u8]) -> Option<u64> {
    match leading_digits(text) {
        Some((number, rest)) => rest.is_empty().then_some(number),
        None => str::from_utf8(text).ok().filter(|text| !text.starts_with('+'))?.parse().ok(),
    }
}

/// A number as the server spells it: no plus sign, spaces or leading zeros.
pub fn integer(text: &[u8]) -> Option<i64> {
    match text {
        b"0" => Some(0),
        [b'1'..=b'9', ..] => digits(text)?.try_into().ok(),
        [b'-', b'1'..=b'9', ..] => 0i64.checked_sub_unsigned(digits(&text[1..])?),
        _ => None,
    }
}

pub fn number(text: &[u8]) -> Outcome<i64> {
    integer(text).ok_or(Error::NOT_INTEGER)
}

pub fn number_or(text: &[u8], otherwise: &'static str) -> Outcome<i64> {
    integer(text).ok_or(Error::new(otherwise))
}

/// A number that must not be negative.
pub fn unsigned(text: &[u8], if_negative: &'static str) -> Outcome<u64> {
    number(text)?.try_into().map_err(|_| Error::new(if_negative))
}

/// The operand of one of our own options, which is 0 or more.
pub fn amount(text: &[u8], option: &str) -> Outcome<u64> {
    let amount = integer(text).and_then(|number| number.try_into().ok());
    amount.ok_or_else(|| {
        Error::quoting("ERR {} must be an integer, 0 or more, not '{}'", &[option.as_bytes(), text])
    })
}

pub const INVALID_ID: Error = Error::new("ERR Invalid stream ID specified as stream command argument");

/// Half of an ID. The server reads it with `strtoull`, which takes leading spaces and a plus sign.
pub fn id_part(text: &[u8]) -> Option<u64> {
    digits(text).or_else(|| {
        let text = text.trim_ascii_start();
        digits(text.strip_prefix(b"+").unwrap_or(text))
    })
}

// Inlining this, `id` and `ids` saves `ACK` 50 instructions for each ID.
#[inline(always)]
fn id_with(text: &[u8], missing_seq: u64) -> Outcome<Id> {
    if let Some((ms, [b'-', rest @ ..])) = leading_digits(text)
        && let Some((seq, [])) = leading_digits(rest)
    {
        return Ok(Id::new(ms, seq));
    }
    unusual_id(text, missing_seq)
}

fn unusual_id(text: &[u8], missing_seq: u64) -> Outcome<Id> {
    const LONGEST: usize = 127;
    let id = match text.iter().rposition(|&byte| byte == b'-') {
        _ if text.len() > LONGEST => None,
        Some(dash) => id_part(&text[..dash]).zip(id_part(&text[dash + 1..])),
        None => id_part(text).zip(Some(missing_seq)),
    };
    id.map(|(ms, seq)| Id::new(ms, seq)).ok_or(INVALID_ID)
}

/// `ms` or `ms-seq`.
#[inline]
pub fn id(text: &[u8]) -> Outcome<Id> {
    id_with(text, 0)
}

#[inline(always)]
pub fn ids(texts: &[&[u8]]) -> Outcome<IdList> {
    let mut ids = IdList::with_capacity(texts.len());
    for text in texts {
        ids.push(id(text)?);
    }
    Ok(ids)
}

/// An ID, `-` or `+`.
pub fn bound(text: &[u8], missing_seq: u64) -> Outcome<Id> {
    match text {
        b"-" => Ok(Id::MIN),
        b"+" => Ok(Id::MAX),
        _ => id_with(text, missing_seq),
    }
}

/// The lowest ID of an interval, whose bound may be exclusive.
pub fn start(text: &[u8]) -> Outcome<Id> {
    match text {
        [b'(', rest @ ..] => id(rest)?.next().ok_or(Error::new("ERR invalid start ID for the interval")),
        _ => bound(text, 0),
    }
}

pub fn interval(from: &[u8], to: &[u8]) -> Outcome<RangeInclusive<Id>> {
    let start = start(from)?;
    let end = match to {
        [b'(', rest @ ..] => {
            id_with(rest, u64::MAX)?.previous().ok_or(Error::new("ERR invalid end ID for the interval"))?
        }
        _ => bound(to, u64::MAX)?,
    };
    Ok(start..=end)
}
