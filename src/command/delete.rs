//! Deleting by ID: `DEL`, `DELEX` and `ACKDEL`.

use smallvec::SmallVec;

use super::add::REFERENCES;
use super::args::{self, Args, IdList};
use super::call::Call;
use super::error::{Error, Outcome};
use crate::engine::entry::id::Id;
use crate::engine::group::{Change, Group};
use crate::engine::plan::{References, Txn};
use crate::engine::stream::effect::Effect;

const NOT_FOUND: i64 = -1;
const DELETED: i64 = 1;
const STILL_NEEDED: i64 = 2;

type Results = SmallVec<[i64; 4]>;

pub fn del(call: &Call) -> Outcome {
    let deleted = call.write(1, |txn, is_missing| {
        if is_missing {
            return Ok(0);
        }
        let mut ids = args::ids(&call.args[2..])?;
        ids.sort_unstable();
        call.allow_verbatim();
        Ok(txn.commit(Effect::Delete { ids: ids[..].into() }))
    })?;
    call.reply.count(deleted);
    Ok(())
}

fn parse<'a>(mut args: Args<'a>) -> Outcome<(References, &'a [&'a [u8]])> {
    let (mut references, mut ids) = (None, None);
    while !args.is_empty() {
        if args.flag("IDS", 1) {
            let too_few = "ERR The `numids` parameter must match the number of arguments";
            ids = Some(args.counted("ERR Number of IDs must be a positive integer", too_few)?);
        } else {
            references = Some(
                args::choice(args.word(), &REFERENCES)
                    .filter(|_| references.is_none())
                    .ok_or(Error::SYNTAX)?,
            );
        }
    }
    Ok((references.unwrap_or_default(), ids.ok_or(Error::new("ERR IDS option is required"))?))
}

/// Replies for each ID as sent. `settle` is given the IDs once each, in order, and returns their results; naming one
/// again turns its result into what `repeated` makes of it.
fn reply_for_each(
    call: &Call,
    words: &[&[u8]],
    is_found: bool,
    repeated: fn(i64) -> i64,
    settle: impl FnOnce(&[Id]) -> Results,
) -> Outcome {
    let sent = is_found.then(|| args::ids(words)).transpose()?;
    call.allow_verbatim();
    call.reply.array(words.len());
    let Some(sent) = sent else {
        words.iter().for_each(|_| call.reply.integer(NOT_FOUND));
        return Ok(());
    };
    let mut distinct = sent.clone();
    distinct.sort_unstable();
    distinct.dedup();
    let mut results = settle(&distinct);
    for id in sent {
        let result = &mut results[distinct.partition_point(|&other| other < id)];
        call.reply.integer(*result);
        *result = repeated(*result);
    }
    Ok(())
}

/// Deletes the IDs whose results pass `goes`.
fn delete(txn: &mut Txn, ids: &[Id], results: &[i64], goes: fn(i64) -> bool, references: References) {
    let ids: IdList = ids.iter().zip(results).filter(|pair| goes(*pair.1)).map(|pair| *pair.0).collect();
    if references == References::Delete {
        let referred = |group: &Group| {
            let own: Vec<Id> = ids.iter().copied().filter(|&id| group.pending().contains(id)).collect();
            (!own.is_empty()).then(|| (group.name().to_vec(), own))
        };
        for (name, own) in txn.stream().groups().filter_map(referred).collect::<Vec<_>>() {
            txn.change(&name, Change::Forget { ids: own.into() });
        }
    }
    txn.commit(Effect::Delete { ids: ids[..].into() });
}

pub fn delex(call: &Call) -> Outcome {
    call.write(1, |txn, is_missing| {
        let (references, words) = parse(Args(&call.args[2..]))?;
        let repeated = |result| if result == DELETED { NOT_FOUND } else { result };
        reply_for_each(call, words, !is_missing, repeated, |ids| {
            let (stream, mut entries) = (txn.stream(), txn.stream().log().cursor());
            let result = |&id: &Id| match references {
                References::Acked if stream.needs(id) => STILL_NEEDED,
                _ if entries.find(id) => DELETED,
                _ => NOT_FOUND,
            };
            let results: Results = ids.iter().map(result).collect();
            drop(entries);
            delete(txn, ids, &results, |result| result != STILL_NEEDED, references);
            results
        })
    })
}

pub fn ackdel(call: &Call) -> Outcome {
    call.write(1, |txn, _| {
        let (name, (references, words)) = (call.args[2], parse(Args(&call.args[3..]))?);
        reply_for_each(
            call,
            words,
            txn.stream().group(name).is_some(),
            |_| NOT_FOUND,
            |ids| {
                let pending = txn.group(name).pending();
                let acked: IdList = ids.iter().copied().filter(|&id| pending.contains(id)).collect();
                txn.change(name, Change::Ack { ids: acked[..].into() });
                let mut acked = acked.into_iter().peekable();
                let result = |id: &Id| match acked.next_if_eq(id) {
                    None => NOT_FOUND,
                    Some(_) if references == References::Acked && txn.stream().needs(*id) => STILL_NEEDED,
                    Some(_) => DELETED,
                };
                let results: Results = ids.iter().map(result).collect();
                delete(txn, ids, &results, |result| result == DELETED, references);
                results
            },
        )
    })
}
