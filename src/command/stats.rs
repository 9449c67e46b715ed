//! `STATS`.

use super::call::Call;
use super::error::{Error, Outcome};
use crate::engine::group::Group;
use crate::engine::stream::Stream;

pub fn stats(call: &Call) -> Outcome {
    call.read(1, |stream| {
        let (reply, stream) = (call.reply, stream.ok_or(Error::NO_KEY)?);
        reply.map(6);
        reply.named_count("length", stream.log().len());
        reply.named_count("bytes", stream.bytes());
        reply.named_count("memory", (size_of::<Stream>() + stream.heap_size()) as u64);
        reply.named_count("scheduled", stream.schedule().count() as u64);
        reply.named_count("rejected", stream.rejected());
        reply.text("groups");
        reply.array(stream.groups().len());
        stream.groups().for_each(|group| reply_group(call, stream, group));
        Ok(())
    })
}

fn reply_group(call: &Call, stream: &Stream, group: &Group) {
    let (reply, counters, now) = (call.reply, group.counters(), call.server.now());
    let age = |time: Option<u64>| time.map_or(0, |time| now.saturating_sub(time));
    let unread_since =
        group.first_unread(stream.log()).map(|id| id.ms).filter(|_| !stream.settings().counts_ids);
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
