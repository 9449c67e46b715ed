//! Deleting by ID: `DEL`, `DELEX` and `ACKDEL`.

use super::add::REFERENCES;
use super::args::{self, Args, IdList};
use super::call::Call;
use super::error::{Error, Outcome};
use crate::engine::effect::Effect;
use crate::engine::group::{Change, Group};
use crate::engine::id::Id;
use crate::engine::plan::{References, Txn};

const NOT_FOUND: i64 = -1;
const DELETED: i64 = 1;
const STILL_NEEDED: i64 = 2;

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

/// Runs `each_run` on every ascending run of the IDs, or replies that none was found.
fn for_runs(call: &Call, words: &[&[u8]], is_found: bool, each_run: impl FnMut(&[Id])) -> Outcome {
    let ids = is_found.then(|| args::ids(words)).transpose()?;
    call.allow_verbatim();
    call.reply.array(words.len());
    match ids {
        Some(ids) => args::ascending_runs(&ids).for_each(each_run),
        None => words.iter().for_each(|_| call.reply.integer(NOT_FOUND)),
    }
    Ok(())
}

fn delete(txn: &mut Txn, ids: &[Id], references: References) {
    if references == References::Delete {
        let refers = |group: &&Group| ids.iter().any(|&id| group.pending().contains(id));
        let names: Vec<Vec<u8>> =
            txn.stream().groups().filter(refers).map(|group| group.name().to_vec()).collect();
        names.iter().for_each(|name| _ = txn.change(name, Change::Forget { ids: ids.into() }));
    }
    txn.commit(Effect::Delete { ids: ids.into() });
}

pub fn delex(call: &Call) -> Outcome {
    call.write(1, |txn, is_missing| {
        let (references, words) = parse(Args(&call.args[2..]))?;
        for_runs(call, words, !is_missing, |run| {
            let (stream, mut going) = (txn.stream(), IdList::new());
            let mut entries = stream.log().cursor();
            for &id in run {
                if references == References::Acked && stream.needs(id) {
                    call.reply.integer(STILL_NEEDED);
                } else {
                    call.reply.integer(if entries.find(id) { DELETED } else { NOT_FOUND });
                    going.push(id);
                }
            }
            drop(entries);
            delete(txn, &going, references);
        })
    })
}

pub fn ackdel(call: &Call) -> Outcome {
    call.write(1, |txn, _| {
        let (name, (references, words)) = (call.args[2], parse(Args(&call.args[3..]))?);
        for_runs(call, words, txn.stream().group(name).is_some(), |run| {
            let pending = txn.group(name).pending();
            let acked: IdList = run.iter().copied().filter(|&id| pending.contains(id)).collect();
            txn.change(name, Change::Ack { ids: acked[..].into() });
            let (mut acked, mut going) = (acked.iter().peekable(), IdList::new());
            for id in run {
                if acked.next_if_eq(&id).is_none() {
                    call.reply.integer(NOT_FOUND);
                } else if references == References::Acked && txn.stream().needs(*id) {
                    call.reply.integer(STILL_NEEDED);
                } else {
                    call.reply.integer(DELETED);
                    going.push(*id);
                }
            }
            delete(txn, &going, references);
        })
    })
}
