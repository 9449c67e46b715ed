//! `STATS`.

use super::call::Call;
use super::error::{Error, Outcome};
use super::server::Search;
use crate::engine::entry::id::Id;
use crate::engine::group::Group;
use crate::engine::stream::Stream;

pub fn stats(call: &Call) -> Outcome {
    let step = || {
        call.read(1, |stream| {
            let (stream, mut budget) = (stream.ok_or(Error::NO_KEY)?, call.server.step());
            let first_unread = stream.groups().map(|group| group.first_unread(stream.log(), &mut budget));
            Ok(first_unread
                .collect::<Option<Vec<_>>>()
                .map(|first_unread| reply_stream(call, stream, first_unread)))
        })
    };
    call.search(|| Search { keys: 1..2, wait: None }, step).map(drop)
}

fn reply_stream(call: &Call, stream: &Stream, first_unread: Vec<Option<Id>>) {
    let reply = call.reply;
    reply.map(6);
    reply.named_count("length", stream.log().len());
    reply.named_count("bytes", stream.bytes());
    reply.named_count("memory", (size_of::<Stream>() + stream.heap_size()) as u64);
    reply.named_count("scheduled", stream.schedule().count() as u64);
    reply.named_count("rejected", stream.rejected());
    reply.text("groups");
    reply.array(stream.groups().len());
    stream.groups().zip(first_unread).for_each(|(group, first)| reply_group(call, stream, group, first));
}

fn reply_group(call: &Call, stream: &Stream, group: &Group, first_unread: Option<Id>) {
    let (reply, counters, now) = (call.reply, group.counters(), call.server.now());
    let age = |time: Option<u64>| time.map_or(0, |time| now.saturating_sub(time));
    let unread_since = first_unread.map(|id| id.ms).filter(|_| !stream.settings().counts_ids);
    let counts = [
        ("lag", group.lag(stream.log())),
        ("pending", group.pending().len()),
        ("held", group.held_count()),
        ("dead", group.dead().len() as u64),
        ("lost", counters.lost),
        ("delivered", counters.delivered),
        ("redelivered", counters.redelivered),
        ("acked", counters.acked),
        ("consumers", group.consumers().count() as u64),
        ("blocked", call.server.blocked_readers(1, group.name(), None)),
        (
            "oldest-pending-ms",
            age(group.pending().first_id().and_then(|id| group.pending().get(id)).map(|it| it.delivered_at)),
        ),
        ("oldest-unread-ms", age(unread_since)),
    ];
    reply.map(1 + counts.len());
    reply.text("name");
    reply.bulk(group.name());
    counts.into_iter().for_each(|(name, count)| reply.named_count(name, count));
}
