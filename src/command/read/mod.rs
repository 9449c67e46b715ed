//! `READ` and `READGROUP`. Every key is checked before any is served, and a woken reader runs the command again.

mod group;
mod request;
mod streams;

use std::ops::Range;

use smallvec::SmallVec;

pub use self::group::readgroup;
use self::request::{Position, Request};
use self::streams::Streams;
use super::call::Call;
use super::error::Outcome;
use super::range::reply_entries;
use super::server::{Wait, Want};
use crate::engine::entry::id::Id;
use crate::engine::stream::Stream;

/// The positions of a read's keys, and whether it acknowledges entries. Nothing, if it cannot be parsed.
pub fn keys(words: &[&[u8]], is_group: bool) -> Option<(Range<usize>, bool)> {
    Request::parse(words, is_group, 0).ok().map(|request| (request.keys, !request.ack.is_empty()))
}

/// What a read that found nothing waits for, if it is to block. `last_id` gives the meaning of `$` for a key.
pub fn wait<'a>(
    words: &'a [&'a [u8]],
    is_group: bool,
    now: u64,
    last_id: impl Fn(usize) -> Outcome<Id>,
) -> Outcome<Option<Wait<'a>>> {
    let request = Request::parse(words, is_group, now)?;
    let Some(timeout_ms) = request.block_ms else { return Ok(None) };
    let want = |key| match (request.to, request.position(words, key)?) {
        (Some(to), _) => Ok(request.delivery_wanted(to)),
        (None, Position::After(id)) => Ok(Want::EntryAfter(id)),
        (None, Position::End) => last_id(key).map(Want::EntryAfter),
        (None, _) => Ok(Want::EntryAfter(Id::MIN)),
    };
    let keys = request.keys.clone().map(|key| Ok((key, want(key)?))).collect::<Outcome<_>>()?;
    Ok(Some(Wait { timeout_ms, keys }))
}

pub fn read(call: &Call) -> Outcome {
    let request = Request::parse(call.args, false, call.server.now())?;
    let resumed = call.server.resumed();
    let position = |key: usize, stream: Option<&Stream>| match (request.position(call.args, key)?, resumed) {
        (Position::End, Some(ids)) => Ok(Position::After(ids[key - request.keys.start])),
        (Position::End, None) => Ok(Position::After(stream.map_or(Id::MIN, |stream| stream.marks().last_id))),
        (position, _) => Ok(position),
    };
    if request.keys.len() > 1 && resumed.is_none() {
        request.keys.clone().try_for_each(|key| call.read(key, |stream| position(key, stream).map(drop)))?;
    }
    let (mut streams, mut wants) = (Streams::new(call.reply, &request), SmallVec::new());
    for key in request.keys.clone() {
        let served = call.read(key, |stream| {
            let position = position(key, stream)?;
            wants
                .push((key, Want::EntryAfter(if let Position::After(id) = position { id } else { Id::MIN })));
            stream.into_iter().for_each(|stream| serve(call, &mut streams, call.args[key], stream, position));
            Ok(())
        });
        // As natively, a blocked reader goes on waiting when its key is overwritten.
        match resumed {
            Some(ids) if served.is_err() => {
                wants.push((key, Want::EntryAfter(ids[key - request.keys.start])))
            }
            None if request.keys.len() == 1 => served?,
            _ => {}
        }
    }
    finish(call, &request, streams.finish(), || wants);
    Ok(())
}

fn serve(call: &Call, streams: &mut Streams, key: &[u8], stream: &Stream, position: Position) {
    let log = stream.log();
    let start = match position {
        Position::After(id) => id.next().filter(|_| log.goes_past(id)),
        _ => log.last_id(),
    };
    let Some(start) = start else { return };
    let mut count = streams.room().min(log.len() - log.count_below(start));
    if let Some(meter) = &mut streams.meter {
        let mut entries = log.cursor();
        let fits = |&index: &u64| {
            let id = if index == 0 { entries.seek(start) } else { entries.advance() };
            id.is_some_and(|id| meter.admit(key, id, Some(entries.fields()), None))
        };
        count = (0..count).take_while(fits).count() as u64;
    }
    if count > 0 {
        streams.begin(key, count);
        reply_entries(call.reply, log, &(start..=Id::MAX), count, false);
    }
}

/// Blocks the client if nothing was replied and it asked to wait.
fn finish<'a>(
    call: &Call,
    request: &Request,
    has_replied: bool,
    wants: impl FnOnce() -> SmallVec<[(usize, Want<'a>); 1]>,
) {
    let block = |timeout_ms| call.server.block(&Wait { timeout_ms, keys: wants() });
    if !has_replied && !request.block_ms.is_some_and(block) {
        call.reply.null_array();
    }
}
