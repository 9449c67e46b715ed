//! `CLAIM` and `AUTOCLAIM`.

use super::args::{self, Args, IdList};
use super::call::Call;
use super::error::{Error, Outcome, require};
use crate::engine::entry::id::{Id, Speller};
use crate::engine::group::{Assignment, Change, Recount};
use crate::engine::plan::{Claim, Delivery, Txn, ascending_runs};

const DEFAULT_AUTOCLAIM_COUNT: u64 = 100;
/// Each run of ascending IDs repeats the group's and the consumer's names in the replicated record.
const MOST_REPEATED_NAME_BYTES: usize = 64 << 20;

/// Returns the claim, and its `LASTID`.
fn parse_claim<'a>(
    mut args: Args,
    mut how: Assignment<'a>,
    min_idle_ms: u64,
) -> Outcome<(Claim<'a>, Option<Id>)> {
    let (mut just_id, mut last_id, mut retry_count, now) = (false, None, -1, how.at as i64);
    while !args.is_empty() {
        // A time in the future, or before the epoch, stands for now.
        let idle_since = |time: i64| if (0..=now).contains(&time) { (now - time) as u64 } else { 0 };
        if args.flag("FORCE", 0) {
            how.force = true;
        } else if args.flag("JUSTID", 0) {
            just_id = true;
        } else if let Some(idle) = args.option("IDLE") {
            how.idle_ms = idle_since(
                now.saturating_sub(args::number_or(idle, "ERR Invalid IDLE option argument for XCLAIM")?),
            );
        } else if let Some(time) = args.option("TIME") {
            how.idle_ms = idle_since(args::number_or(time, "ERR Invalid TIME option argument for XCLAIM")?);
        } else if let Some(count) = args.option("RETRYCOUNT") {
            retry_count = args::number_or(count, "ERR Invalid RETRYCOUNT option argument for XCLAIM")?;
        } else if let Some(id) = args.option("LASTID") {
            last_id = Some(args::id(id)?);
        } else {
            return Err(Error::quoting("ERR Unrecognized XCLAIM option '{}'", &[args.word()]));
        }
    }
    how.recount = match u64::try_from(retry_count) {
        Ok(deliveries) => Recount::Set { deliveries },
        Err(_) if just_id => Recount::Keep,
        Err(_) => Recount::Increment,
    };
    Ok((Claim { how, min_idle_ms, just_id }, last_id))
}

pub fn claim(call: &Call) -> Outcome {
    call.write_group(1, Error::no_key_or_group, |txn, name| {
        let min_idle_ms =
            args::number_or(call.args[4], "ERR Invalid min-idle-time argument for XCLAIM")?.max(0) as u64;
        let ids: IdList = call.args[5..].iter().map_while(|word| args::id(word).ok()).collect();
        let to = Delivery { group: name, consumer: call.args[3] };
        let (claim, last_id) =
            parse_claim(Args(&call.args[5 + ids.len()..]), to.assignment(txn.now()), min_idle_ms)?;
        require(
            ascending_runs(&ids).skip(1).count().saturating_mul(name.len() + to.consumer.len())
                <= MOST_REPEATED_NAME_BYTES,
            "ERR too many IDs are out of order for names this long: send them in ascending order",
        )?;
        if let Some(cursor) = last_id.filter(|&id| id > txn.group(name).cursor()) {
            txn.stream().check_cursor(name, cursor, false)?;
            txn.change(name, Change::RaiseCursor { cursor });
        }
        txn.claim(name, &claim, &ids);
        reply_claimed(call, txn, name, claim.just_id);
        Ok(())
    })
}

fn reply_claimed(call: &Call, txn: &Txn, name: &[u8], just_id: bool) {
    if just_id {
        return call.reply.ids(txn.delivered());
    }
    let (group, mut entries) = (txn.group(name), txn.stream().log().cursor());
    let mut speller = Speller::default();
    call.reply.array(txn.delivered().len());
    txn.delivered()
        .iter()
        .for_each(|&id| call.reply.entry_in(2, speller.spell(id), group.body(id, &mut entries).as_ref()));
}

pub fn autoclaim(call: &Call) -> Outcome {
    let min_idle_ms =
        args::number_or(call.args[4], "ERR Invalid min-idle-time argument for XAUTOCLAIM")?.max(0) as u64;
    let start = args::start(call.args[5])?;
    let (mut args, mut most, mut just_id) = (Args(&call.args[6..]), DEFAULT_AUTOCLAIM_COUNT, false);
    while !args.is_empty() {
        if let Some(count) = args.option("COUNT") {
            let count = args::integer(count).filter(|count| (1..=i64::MAX / 16).contains(count));
            most = count.ok_or(Error::new("ERR COUNT must be > 0"))? as u64;
        } else if args.flag("JUSTID", 0) {
            just_id = true;
        } else {
            return Err(Error::SYNTAX);
        }
    }
    call.write_group(1, Error::no_key_or_group, |txn, name| {
        let mut how = Delivery { group: name, consumer: call.args[3] }.assignment(txn.now());
        if just_id {
            how.recount = Recount::Keep;
        }
        let (next, gone) = txn.claim_idle(name, &Claim { how, min_idle_ms, just_id }, start, most);
        call.reply.array(3);
        call.reply.id(next);
        reply_claimed(call, txn, name, just_id);
        call.reply.ids(&gone);
        Ok(())
    })
}
