//! Deleting by ID: `DEL`, `DELEX` and `ACKDEL`.

use super::add::REFERENCES;
use super::args::{self, Args};
use super::call::Call;
use super::error::{Error, Outcome};
use crate::engine::entry::id::Id;
use crate::engine::plan::{Deletion, Deletions, References};
use crate::engine::stream::effect::Effect;

fn code(deletion: Deletion) -> i64 {
    match deletion {
        Deletion::NotFound => -1,
        Deletion::Deleted => 1,
        Deletion::StillNeeded => 2,
    }
}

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
    repeated: fn(Deletion) -> Deletion,
    settle: impl FnOnce(&[Id]) -> Deletions,
) -> Outcome {
    let sent = is_found.then(|| args::ids(words)).transpose()?;
    call.allow_verbatim();
    call.reply.array(words.len());
    let Some(sent) = sent else {
        words.iter().for_each(|_| call.reply.integer(code(Deletion::NotFound)));
        return Ok(());
    };
    let mut distinct = sent.clone();
    distinct.sort_unstable();
    distinct.dedup();
    let mut results = settle(&distinct);
    for id in sent {
        let result = &mut results[distinct.partition_point(|&other| other < id)];
        call.reply.integer(code(*result));
        *result = repeated(*result);
    }
    Ok(())
}

pub fn delex(call: &Call) -> Outcome {
    call.write(1, |txn, is_missing| {
        let (references, words) = parse(Args(&call.args[2..]))?;
        let repeated = |first| if first == Deletion::Deleted { Deletion::NotFound } else { first };
        reply_for_each(call, words, !is_missing, repeated, |ids| txn.delete(ids, references))
    })
}

pub fn ackdel(call: &Call) -> Outcome {
    call.write(1, |txn, _| {
        let (name, (references, words)) = (call.args[2], parse(Args(&call.args[3..]))?);
        let (is_found, repeated) = (txn.stream().group(name).is_some(), |_| Deletion::NotFound);
        reply_for_each(call, words, is_found, repeated, |ids| txn.ack_and_delete(name, ids, references))
    })
}
