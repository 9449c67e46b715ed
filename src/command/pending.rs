//! `PENDING`.

use super::args::{self, Args};
use super::call::Call;
use super::error::{Error, Outcome};
use super::reply::Reply;
use super::server::Search;
use crate::engine::base::work::Budget;
use crate::engine::group::Group;
use crate::engine::group::pending::Record;
use crate::engine::plan::Listing;

fn parse_listing<'a>(mut args: Args<'a>, budget: Budget) -> Outcome<Listing<'a>> {
    if !(3..=6).contains(&args.len()) {
        return Err(Error::SYNTAX);
    }
    let min_idle_ms = args.option("IDLE").map_or(Ok(0), args::number)?.max(0) as u64;
    let [start, end, count, rest @ ..] = args.0 else { return Err(Error::SYNTAX) };
    let most = args::number(count)?.max(0) as usize;
    Ok(Listing {
        min_idle_ms,
        range: args::interval(start, end)?,
        most,
        consumer: rest.first().copied(),
        budget,
    })
}

pub fn pending(call: &Call) -> Outcome {
    let listing = (call.args.len() > 3)
        .then(|| parse_listing(Args(&call.args[3..]), call.server.step()))
        .transpose()?;
    let step = || {
        call.read_group(1, Error::no_key_or_group, |_, group| {
            let Some(listing) = &listing else {
                reply_summary(call.reply, group);
                return Ok(Some(()));
            };
            let now = call.server.now();
            let records = call.with_bookmark(1, |bookmark| listing.search(group, now, bookmark));
            Ok(records.map(|records| reply_listing(call.reply, group, &records, now)))
        })
    };
    call.search(|| Search { keys: 1..2, wait: None }, step).map(drop)
}

fn reply_summary(reply: &dyn Reply, group: &Group) {
    let pending = group.pending();
    reply.array(4);
    reply.count(pending.len());
    let Some((first, last)) = pending.first_id().zip(pending.last_id()) else {
        reply.null();
        reply.null();
        return reply.null_array();
    };
    reply.id(first);
    reply.id(last);
    let holders = || {
        group
            .consumers()
            .iter()
            .map(|(slot, consumer)| (consumer, pending.owned_by(slot)))
            .filter(|it| it.1 > 0)
    };
    reply.array(holders().count());
    for (consumer, held) in holders() {
        reply.array(2);
        reply.bulk(&consumer.name);
        reply.text(itoa::Buffer::new().format(held));
    }
}

/// A released entry shows an empty name.
pub(super) fn owner_name<'a>(group: &'a Group, record: &Record) -> &'a [u8] {
    record.owner.map_or(&[], |slot| &group.consumers().get(slot).name)
}

fn reply_listing(reply: &dyn Reply, group: &Group, records: &[Record], now: u64) {
    reply.array(records.len());
    for record in records {
        reply.array(4);
        reply.id(record.id);
        reply.bulk(owner_name(group, record));
        reply.integer(record.owner.map_or(-1, |_| now.saturating_sub(record.delivered_at) as i64));
        reply.count(record.deliveries);
    }
}
