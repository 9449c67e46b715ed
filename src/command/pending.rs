//! `PENDING`.

use std::ops::RangeInclusive;

use super::args::{self, Args};
use super::call::Call;
use super::error::{Error, Outcome};
use super::reply::Reply;
use crate::engine::entry::id::Id;
use crate::engine::group::Group;
use crate::engine::group::pending::Record;

struct Listing<'a> {
    min_idle_ms: u64,
    range: RangeInclusive<Id>,
    most: usize,
    consumer: Option<&'a [u8]>,
}

fn parse_listing<'a>(mut args: Args<'a>) -> Outcome<Listing<'a>> {
    if !(3..=6).contains(&args.len()) {
        return Err(Error::SYNTAX);
    }
    let min_idle_ms = args.option("IDLE").map_or(Ok(0), args::number)?.max(0) as u64;
    let [start, end, count, rest @ ..] = args.0 else { return Err(Error::SYNTAX) };
    let most = args::number(count)?.max(0) as usize;
    Ok(Listing { min_idle_ms, range: args::interval(start, end)?, most, consumer: rest.first().copied() })
}

pub fn pending(call: &Call) -> Outcome {
    let listing = (call.args.len() > 3).then(|| parse_listing(Args(&call.args[3..]))).transpose()?;
    call.read_group(1, Error::no_key_or_group, |_, group| {
        match listing {
            Some(listing) => reply_listing(call.reply, group, &listing, call.server.now()),
            None => reply_summary(call.reply, group),
        }
        Ok(())
    })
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

fn reply_listing(reply: &dyn Reply, group: &Group, listing: &Listing, now: u64) {
    let (pending, (start, end)) = (group.pending(), listing.range.clone().into_inner());
    let is_idle = |record: &Record| record.has_idled(listing.min_idle_ms, now);
    let records: Vec<Record> = match listing.consumer.map(|name| group.consumers().find(name)) {
        Some(None) => Vec::new(),
        Some(Some(owner)) => pending
            .owned_from(owner, start)
            .take_while(|it| it.id <= end)
            .filter(is_idle)
            .take(listing.most)
            .collect(),
        None => {
            let idle_since =
                if listing.min_idle_ms == 0 { u64::MAX } else { now.saturating_sub(listing.min_idle_ms) };
            pending.idle_candidates(start, end, idle_since).filter(is_idle).take(listing.most).collect()
        }
    };
    reply.array(records.len());
    for record in &records {
        reply.array(4);
        reply.id(record.id);
        reply.bulk(owner_name(group, record));
        reply.integer(record.owner.map_or(-1, |_| now.saturating_sub(record.delivered_at) as i64));
        reply.count(record.deliveries);
    }
}
