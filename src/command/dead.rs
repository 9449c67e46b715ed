//! `DEAD LIST`, `RETRY`, `DROP` and `MOVE`.

use super::args::{self, Args};
use super::call::Call;
use super::error::{Error, Outcome, require};
use super::server::Search;
use crate::engine::entry::fields::{Batch, OwnedFields};
use crate::engine::entry::format::Ids;
use crate::engine::entry::id::{Id, Speller};
use crate::engine::group::{Change, Group};
use crate::engine::plan::Append;

const KEY: usize = 2;
const DESTINATION: usize = 4;

pub fn list(call: &Call) -> Outcome {
    let range = args::interval(call.args[4], call.args[5])?;
    let most = Args(&call.args[6..]).last_count()?;
    call.read_group(KEY, Error::no_key_or_group, |_, group| {
        let letters = || group.dead().range(range.clone()).take(most as usize);
        call.reply.array(letters().count());
        for (id, letter) in letters() {
            call.reply.entry_in(5, Speller::default().spell(id), Some(&letter.fields.get()));
            call.reply.count(letter.deliveries);
            call.reply.count(letter.died_at);
            call.reply.bulk(&letter.reason);
        }
        Ok(())
    })
}

/// Makes a change to the dead letters that `IDS` picks, or to all, and replies with their number.
fn change_picked(
    call: &Call,
    change: for<'a> fn(&Group, Option<Ids<'a>>, u64) -> Outcome<Change<'a>>,
) -> Outcome {
    const OPTIONS: &str = "ALL, or IDS n id..., and nothing after";
    let mut args = Args(&call.args[4..]);
    let ids = args.flag("IDS", 1).then(|| args.id_list()).transpose()?;
    if (ids.is_none() && !args.flag("ALL", 0)) || !args.is_empty() {
        return Err(args.unknown(OPTIONS));
    }
    let changed = call.write_group(KEY, Error::no_key_or_group, |txn, name| {
        Ok(txn.change(name, change(txn.group(name), ids.as_deref().map(Ids::from), txn.now())?))
    })?;
    call.reply.count(changed);
    Ok(())
}

pub fn retry(call: &Call) -> Outcome {
    change_picked(call, |group, ids, at| match group.policy().has_lease() {
        true => Ok(ids.map_or(Change::ReviveAll { at }, |ids| Change::Revive { at, ids })),
        false => Err(Error::needs_lease("DEAD RETRY")),
    })
}

pub fn drop(call: &Call) -> Outcome {
    change_picked(call, |_, ids, _| Ok(ids.map_or(Change::DropAllDead, |ids| Change::DropDead { ids })))
}

pub fn move_to(call: &Call) -> Outcome {
    let most = Args(&call.args[5..]).last_count()?;
    require(
        call.args[KEY] != call.args[DESTINATION],
        "ERR the destination must be another stream: use DEAD RETRY for this one",
    )?;
    let moved = call.search(|| Search { keys: KEY..KEY + 1, wait: None }, || try_move(call, most))?;
    moved.into_iter().for_each(|count| call.reply.count(count));
    Ok(())
}

/// Moves nothing while the destination is still looking for room.
fn try_move(call: &Call, most: u64) -> Outcome<Option<u64>> {
    let (ids, copies): (Vec<Id>, Vec<OwnedFields>) =
        call.write_group(KEY, Error::no_key_or_group, |txn, name| {
            Ok(txn
                .group(name)
                .dead()
                .iter()
                .take(most as usize)
                .map(|(id, letter)| (id, letter.fields.clone()))
                .unzip())
        })?;
    let batches: Vec<Batch> = copies.iter().map(|fields| fields.get().into()).collect();
    let exists = call.try_with_room(DESTINATION, |txn, is_missing, budget| {
        if !is_missing && !batches.is_empty() {
            txn.append(&Append { batches: &batches, ..Append::default() }, budget)?;
        }
        Ok(!is_missing)
    })?;
    let Some(exists) = exists else { return Ok(None) };
    require(exists, "ERR no such key: the destination must be an existing stream")?;
    call.write_group(KEY, Error::no_key_or_group, |txn, name| {
        Ok(txn.change(name, Change::DropDead { ids: ids[..].into() }))
    })?;
    Ok(Some(ids.len() as u64))
}
