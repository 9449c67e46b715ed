//! Reading by ID: `LEN`, `RANGE`, `REVRANGE`, `COUNT` and `SCAN`.

use std::cmp::Ordering;
use std::ops::RangeInclusive;

use super::args::{self, Args};
use super::call::Call;
use super::error::{Error, Outcome, require};
use super::reply::Reply;
use crate::engine::entry::filter::{Filter, Test};
use crate::engine::entry::id::{Id, Speller};
use crate::engine::entry::number::Number;
use crate::engine::log::Log;

/// A call examines at least one entry, and tries every clause on it.
const MOST_CLAUSES: usize = 256;
const MOST_PICKED_FIELDS: usize = 4096;

pub fn len(call: &Call) -> Outcome {
    call.reply.count(call.read(1, |stream| Ok(stream.map_or(0, |stream| stream.log().len())))?);
    Ok(())
}

fn count_within(log: &Log, range: &RangeInclusive<Id>) -> u64 {
    log.count_through(*range.end()).saturating_sub(log.count_below(*range.start()))
}

pub fn count(call: &Call) -> Outcome {
    let range = args::interval(call.args[2], call.args[3])?;
    call.reply
        .count(call.read(1, |stream| Ok(stream.map_or(0, |stream| count_within(stream.log(), &range))))?);
    Ok(())
}

/// Replies with the first `most` entries of a range, or the last ones backwards.
pub(super) fn reply_entries(
    reply: &dyn Reply,
    log: &Log,
    range: &RangeInclusive<Id>,
    most: u64,
    is_reversed: bool,
) {
    const COUNTED: &str = "the entries were counted";
    let mut entries = log.cursor();
    let first = if is_reversed { entries.seek_back(*range.end()) } else { entries.seek(*range.start()) };
    let count = match first {
        Some(id) if range.contains(&id) && (most == 1 || range.start() == range.end()) => most.min(1),
        _ => count_within(log, range).min(most),
    };
    reply.array(count as usize);
    let mut speller = Speller::default();
    for index in 0..count {
        // Unwrapping in each arm spares a copy that the processor must wait for.
        let id = match index {
            0 => first.expect(COUNTED),
            _ if is_reversed => entries.retreat().expect(COUNTED),
            _ => entries.advance().expect(COUNTED),
        };
        reply.entry_in(2, speller.spell(id), Some(&entries.fields()));
    }
}

fn range_in_order(call: &Call, range: RangeInclusive<Id>, is_reversed: bool) -> Outcome {
    let (mut args, mut most) = (Args(&call.args[4..]), u64::MAX);
    while !args.is_empty() {
        most = args::number(args.option("COUNT").ok_or(Error::SYNTAX)?)?.max(0) as u64;
    }
    call.read(1, |stream| {
        match stream {
            None => call.reply.array(0),
            Some(_) if most == 0 => call.reply.null_array(),
            Some(stream) => reply_entries(call.reply, stream.log(), &range, most, is_reversed),
        }
        Ok(())
    })
}

pub fn range(call: &Call) -> Outcome {
    range_in_order(call, args::interval(call.args[2], call.args[3])?, false)
}

pub fn revrange(call: &Call) -> Outcome {
    range_in_order(call, args::interval(call.args[3], call.args[2])?, true)
}

fn test<'a>(operator: &[u8], value: &'a [u8]) -> Outcome<Test<'a>> {
    let compare = |passes| match Number::parse(value) {
        Some(number) => Ok(Test::Compare(number, passes)),
        None => Err(Error::quoting(
            "ERR operator {} compares decimals such as -12.5 or 1e-05, and '{}' is not one",
            &[operator, value],
        )),
    };
    Ok(match operator {
        b"=" => Test::Equal(value),
        b"!=" => Test::NotEqual(value),
        b"<" => compare(Ordering::is_lt)?,
        b"<=" => compare(Ordering::is_le)?,
        b">" => compare(Ordering::is_gt)?,
        b">=" => compare(Ordering::is_ge)?,
        _ if args::is(operator, "PREFIX") => Test::Prefix(value),
        _ => {
            return Err(Error::quoting(
                "ERR unknown operator '{}': use =, !=, <, <=, >, >= or PREFIX",
                &[operator],
            ));
        }
    })
}

pub fn scan(call: &Call) -> Outcome {
    let range = args::interval(call.args[2], call.args[3])?;
    let (mut args, mut filter, mut picked, mut most) =
        (Args(&call.args[4..]), Filter::default(), None, u64::MAX);
    while !args.is_empty() {
        if args.flag("WHERE", 3) {
            require(filter.clause_count() < MOST_CLAUSES, "ERR SCAN takes at most 256 WHERE clauses")?;
            filter.add_clause(args.word(), test(args.word(), args.word())?);
        } else if let Some(names) = args.field_names()? {
            require(names.len() <= MOST_PICKED_FIELDS, "ERR SCAN takes at most 4096 FIELDS")?;
            picked.insert(names.to_vec()).sort_unstable();
        } else if let Some(count) = args.option("COUNT") {
            most = args::amount(count, "COUNT")?;
            require(most > 0, "ERR COUNT must be > 0")?;
        } else {
            return Err(args.unknown("WHERE field operator value, FIELDS n field... or COUNT n"));
        }
    }
    call.read(1, |stream| {
        let (empty, mut found) = (Log::default(), Vec::new());
        let log = stream.map_or(&empty, |stream| stream.log());
        call.reply.array(2);
        match log.scan(range, &filter, most, &mut found) {
            Some(next) => call.reply.id(next),
            None => call.reply.null(),
        }
        reply_found(call.reply, log, &found, picked.as_deref());
        Ok(())
    })
}

/// Replies with entries, cut down to the `picked` fields, which are sorted.
fn reply_found(reply: &dyn Reply, log: &Log, found: &[Id], picked: Option<&[&[u8]]>) {
    let (mut entries, mut speller) = (log.cursor(), Speller::default());
    reply.array(found.len());
    for &id in found {
        assert!(entries.find(id), "a scan finds only live entries");
        let fields = entries.fields();
        let Some(picked) = picked else {
            reply.entry_in(2, speller.spell(id), Some(&fields));
            continue;
        };
        let pairs = || fields.pairs().filter(|pair| picked.binary_search(&pair.0).is_ok());
        reply.array(2);
        reply.id(id);
        reply.array(2 * pairs().count());
        pairs().flat_map(<[_; 2]>::from).for_each(|text| reply.bulk(text));
    }
}
