//! Settling deliveries: `ACK`, `NACK` and `EXTEND`.

use super::args::{self, Args};
use super::call::Call;
use super::error::{Error, Outcome, require};
use crate::engine::base::time;
use crate::engine::group::Change;
use crate::engine::plan::{Nack, NackMode};

/// A snapshot repeats the reason for each entry that has it.
const MOST_REASON_BYTES: usize = 4096;

pub fn ack(call: &Call) -> Outcome {
    let acked = call.write(1, |txn, _| {
        let (name, mut args) = (call.args[2], Args(&call.args[3..]));
        let Some(group) = txn.stream().group(name) else { return Ok(0) };
        let consumer = args.flag("CONSUMER", 2).then(|| args.word());
        let mut ids = args::ids(args.0)?;
        if let Some(consumer) = consumer {
            group.keep_owned_by(consumer, &mut ids);
        }
        call.allow_verbatim();
        Ok(txn.change(name, Change::Ack { ids: ids[..].into() }))
    })?;
    call.reply.count(acked);
    Ok(())
}

/// The `NACK` itself, the IDs as sent, and the consumer that must hold them.
type NackRequest<'a> = (Nack<'a>, &'a [&'a [u8]], Option<&'a [u8]>);

fn parse_nack<'a>(mut args: Args<'a>) -> Outcome<NackRequest<'a>> {
    let modes = [("SILENT", NackMode::Silent), ("FAIL", NackMode::Fail), ("FATAL", NackMode::Fatal)];
    let mode =
        args::choice(args.word(), &modes).ok_or(Error::new("ERR mode must be SILENT, FAIL, or FATAL"))?;
    let mut how = Nack { mode, delay_ms: None, deliveries: None, reason: None, force: false };
    let (mut ids, mut consumer) = (None, None);
    while !args.is_empty() {
        if args.flag("IDS", 1) {
            ids = Some(args.counted(
                "ERR numids must be a positive integer",
                "ERR number of IDs doesn't match numids",
            )?);
        } else if let Some(count) = args.option("RETRYCOUNT") {
            how.deliveries = Some(args::unsigned(count, "ERR Invalid RETRYCOUNT value, must be >= 0")?);
        } else if args.flag("FORCE", 0) {
            how.force = true;
        } else if let Some(name) = args.option("CONSUMER") {
            consumer = Some(name);
        } else if let Some(delay) = args.option("DELAY") {
            how.delay_ms = Some(args::amount(delay, "DELAY")?);
        } else if let Some(reason) = args.option("REASON") {
            require(reason.len() <= MOST_REASON_BYTES, "ERR REASON must be at most 4096 bytes")?;
            how.reason = Some(reason);
        } else {
            return Err(Error::quoting("ERR Unrecognized XNACK option '{}'", &[args.word()]));
        }
    }
    require(
        how.delay_ms.is_none() || mode != NackMode::Fatal,
        "ERR DELAY cannot be used with FATAL, which never retries",
    )?;
    Ok((how, ids.ok_or(Error::new("ERR syntax error, expected IDS keyword"))?, consumer))
}

pub fn nack(call: &Call) -> Outcome {
    let released = call.write_group(1, Error::no_key_or_group, |txn, name| {
        let (how, ids, consumer) = parse_nack(Args(&call.args[3..]))?;
        let (group, mut ids) = (txn.group(name), args::ids(ids)?);
        if !group.policy().has_lease() && (how.delay_ms.is_some() || how.reason.is_some()) {
            return Err(Error::needs_lease(if how.delay_ms.is_some() { "DELAY" } else { "REASON" }));
        }
        if let Some(consumer) = consumer {
            // A repeated ID is no longer the consumer's by its second turn.
            ids.sort_unstable();
            ids.dedup();
            group.keep_owned_by(consumer, &mut ids);
        }
        Ok(txn.nack(name, &how, &ids))
    })?;
    call.reply.count(released);
    Ok(())
}

pub fn extend(call: &Call) -> Outcome {
    let (consumer, lease_ms, mut args) =
        (call.args[3], args::amount(call.args[4], "the time")?, Args(&call.args[5..]));
    let ids = args.flag("IDS", 1).then(|| args.id_list()).transpose()?;
    let mut ids =
        ids.filter(|_| args.is_empty()).ok_or_else(|| args.unknown("IDS n id... and nothing after"))?;
    call.write_group(1, Error::no_key_or_group, |txn, name| {
        let group = txn.group(name);
        if !group.policy().has_lease() {
            return Err(Error::needs_lease("EXTEND"));
        }
        call.reply.array(ids.len());
        ids.iter()
            .copied()
            .map(group.is_owned_by(consumer))
            .for_each(|is_held| call.reply.integer(is_held.into()));
        group.keep_owned_by(consumer, &mut ids);
        if txn.change(name, Change::Extend { until: time::after(txn.now(), lease_ms), ids: ids[..].into() })
            > 0
        {
            txn.change(name, Change::Seen { consumer, at: txn.now() });
        }
        Ok(())
    })
}
