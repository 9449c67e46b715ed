//! `INFO STREAM`, `GROUPS` and `CONSUMERS`, with exactly the fields of the server's own `XINFO`.

use super::args::{self, Args};
use super::call::Call;
use super::error::{Error, Outcome};
use super::pending::owner_name;
use super::range::reply_entries;
use super::reply::Reply;
use super::server::Dialect;
use crate::engine::entry::id::{Id, Speller};
use crate::engine::group::Group;
use crate::engine::group::pending::Record;
use crate::engine::stream::Stream;

const DEFAULT_FULL_COUNT: u64 = 10;

/// How many of each list `FULL` shows, if it is asked for.
fn parse_full(call: &Call) -> Outcome<Option<u64>> {
    let mut args = Args(&call.args[3..]);
    let is_full = args.flag("FULL", 0);
    let count = if is_full && args.len() == 2 { args.option("COUNT") } else { None };
    if !args.is_empty() {
        return Err(Error::subcommand_syntax("XINFO", call.args[1]));
    }
    Ok(is_full.then_some(match count.map(args::number).transpose()? {
        Some(0) => u64::MAX,
        Some(count @ 1..) => count as u64,
        _ => DEFAULT_FULL_COUNT,
    }))
}

pub fn stream(call: &Call) -> Outcome {
    call.read(2, |stream| {
        let (reply, stream, dialect) = (call.reply, stream.ok_or(Error::NO_KEY)?, call.server.dialect());
        let (full, log) = (parse_full(call)?, stream.log());
        reply.map(if full.is_some() { 9 } else { 10 } + if dialect.has_idmp { 6 } else { 0 });
        reply_header(reply, stream, dialect);
        if let Some(most) = full {
            reply.text("entries");
            reply_entries(reply, log, &(Id::MIN..=Id::MAX), most, false);
            reply.text("groups");
            reply.array(stream.groups().len());
            stream.groups().for_each(|group| reply_full_group(reply, stream, group, most, dialect));
            return Ok(());
        }
        reply.named_count("groups", stream.groups().len() as u64);
        let mut entries = log.cursor();
        for (name, id) in [("first-entry", log.first_id()), ("last-entry", log.last_id())] {
            reply.text(name);
            match id.filter(|&id| entries.find(id)) {
                Some(id) => reply.entry_in(2, Speller::default().spell(id), Some(&entries.fields())),
                None => reply.null(),
            }
        }
        Ok(())
    })
}

fn named_id(reply: &dyn Reply, name: &str, id: Id) {
    reply.text(name);
    reply.id(id);
}

fn reply_header(reply: &dyn Reply, stream: &Stream, dialect: Dialect) {
    let (log, marks, dedup) = (stream.log(), stream.marks(), stream.dedup());
    reply.named_count("length", log.len());
    reply.named_count("radix-tree-keys", log.block_count() as u64);
    reply.named_count("radix-tree-nodes", log.block_count() as u64 + 1);
    named_id(reply, "last-generated-id", marks.last_id);
    named_id(reply, "max-deleted-entry-id", marks.max_deleted);
    reply.named_count("entries-added", marks.added);
    named_id(reply, "recorded-first-entry-id", log.first_id().unwrap_or(Id::MIN));
    if dialect.has_idmp {
        reply.named_count("idmp-duration", dedup.settings().duration_s);
        reply.named_count("idmp-maxsize", dedup.settings().max_size);
        reply.named_count("pids-tracked", dedup.producer_count());
        reply.named_count("iids-tracked", dedup.tracked());
        reply.named_count("iids-added", dedup.remembered());
        reply.named_count("iids-duplicates", dedup.duplicates());
    }
}

fn reply_name(reply: &dyn Reply, name: &[u8]) {
    reply.text("name");
    reply.bulk(name);
}

fn reply_progress(reply: &dyn Reply, stream: &Stream, group: &Group) {
    named_id(reply, "last-delivered-id", group.cursor());
    reply.text("entries-read");
    reply.count_or_null(group.entries_read());
    reply.named_count("lag", group.lag(stream.log()));
}

/// The first `count` records, with their owners' names if the group is given.
fn reply_records(
    reply: &dyn Reply,
    records: impl Iterator<Item = Record>,
    count: u64,
    group: Option<&Group>,
) {
    reply.text("pending");
    reply.array(count as usize);
    for record in records.take(count as usize) {
        reply.array(3 + usize::from(group.is_some()));
        reply.id(record.id);
        group.into_iter().for_each(|group| reply.bulk(owner_name(group, &record)));
        reply.count(record.owner.map_or(0, |_| record.delivered_at));
        reply.count(record.deliveries);
    }
}

fn reply_full_group(reply: &dyn Reply, stream: &Stream, group: &Group, most: u64, dialect: Dialect) {
    let pending = group.pending();
    reply.map(7 + usize::from(dialect.has_nack));
    reply_name(reply, group.name());
    reply_progress(reply, stream, group);
    reply.named_count("pel-count", pending.len());
    if dialect.has_nack {
        reply.named_count("nacked-count", pending.released());
    }
    reply_records(reply, pending.from(Id::MIN), pending.len().min(most), Some(group));
    reply.text("consumers");
    reply.array(group.consumers().count());
    for (slot, consumer) in group.consumers().iter() {
        reply.map(4 + usize::from(dialect.has_active_time));
        reply_name(reply, &consumer.name);
        reply.named_count("seen-time", consumer.seen_at);
        if dialect.has_active_time {
            reply.text("active-time");
            reply.integer(consumer.active_at.map_or(-1, |time| time as i64));
        }
        reply.named_count("pel-count", pending.owned_by(slot));
        reply_records(reply, pending.owned_from(slot, Id::MIN), pending.owned_by(slot).min(most), None);
    }
}

pub fn groups(call: &Call) -> Outcome {
    call.read(2, |stream| {
        let (reply, stream) = (call.reply, stream.ok_or(Error::NO_KEY)?);
        reply.array(stream.groups().len());
        for group in stream.groups() {
            reply.map(6);
            reply_name(reply, group.name());
            reply.named_count("consumers", group.consumers().count() as u64);
            reply.named_count("pending", group.pending().len());
            reply_progress(reply, stream, group);
        }
        Ok(())
    })
}

pub fn consumers(call: &Call) -> Outcome {
    call.read(2, |stream| {
        let (reply, now, has_active_time) =
            (call.reply, call.server.now(), call.server.dialect().has_active_time);
        let group = stream
            .ok_or(Error::NO_KEY)?
            .group(call.args[3])
            .ok_or_else(|| Error::no_group(call.args[2], call.args[3]))?;
        reply.array(group.consumers().count());
        for (slot, consumer) in group.consumers().iter() {
            reply.map(3 + usize::from(has_active_time));
            reply_name(reply, &consumer.name);
            reply.named_count("pending", group.pending().owned_by(slot));
            reply.named_count("idle", now.saturating_sub(consumer.seen_at));
            if has_active_time {
                reply.text("inactive");
                reply.integer(consumer.active_at.map_or(-1, |time| now.saturating_sub(time) as i64));
            }
        }
        Ok(())
    })
}
