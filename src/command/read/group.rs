//! `READGROUP`.

use super::request::{Position, Request};
use super::streams::Streams;
use crate::command::args;
use crate::command::call::Call;
use crate::command::error::{Error, Outcome, require};
use crate::engine::entry::fields::Fields;
use crate::engine::entry::id::{Id, Speller};
use crate::engine::group::pending::Record;
use crate::engine::group::{Admit, Change, Group};
use crate::engine::plan::{Delivery, HistoryRead, NewRead, Txn};

struct GroupRead<'a> {
    call: &'a Call<'a>,
    request: &'a Request<'a>,
    to: Delivery<'a>,
}

pub fn readgroup(call: &Call) -> Outcome {
    let request = Request::parse(call.args, true, call.server.now())?;
    let to = request.to.expect("the parser requires GROUP");
    let (read, mut keys) = (GroupRead { call, request: &request, to }, request.keys.clone());
    if keys.len() > 1 {
        keys.clone().try_for_each(|key| call.write(key, |txn, _| read.check(txn, key).map(drop)))?;
        let is_lone = |key| {
            call.write(key, |txn, _| match read.check(txn, key)? {
                Position::After(after) => Ok(txn.has_lone_history(to, after)),
                _ => Ok(txn.has_lone_entry(to.group, request.claim_idle_ms)),
            })
        };
        // An entry that must come alone goes first, or a busy stream before it would keep it waiting for ever.
        if let Some(key) = keys.clone().find(|&key| is_lone(key) == Ok(true)) {
            keys = key..key + 1;
        }
    }
    let mut streams = Streams::new(call.reply, &request);
    for key in keys {
        let is_complete = call.write(key, |txn, _| {
            let position = read.check(txn, key)?;
            read.acknowledge(txn)?;
            read.serve(txn, &mut streams, call.args[key], position);
            Ok(key + 1 < request.keys.end && txn.has_delivered_lone(to.group))
        });
        if is_complete == Ok(true) {
            break;
        }
        // With several keys the reply may have begun, and only another module could have changed one since the check.
        if request.keys.len() == 1 {
            is_complete?;
        }
    }
    let wants = || request.keys.clone().map(|key| (key, request.delivery_wanted(to))).collect();
    super::finish(call, &request, streams, wants);
    Ok(())
}

/// A delivered entry's idle time and earlier deliveries, from the record it had before.
fn meta(group: &Group, before: Option<&Record>, now: u64) -> [u64; 2] {
    before.map_or([0, 0], |record| {
        // Redis counts a released entry as idle since the epoch.
        let since =
            if record.owner.is_none() && !group.policy().has_lease() { 0 } else { record.delivered_at };
        [now.saturating_sub(since), record.deliveries]
    })
}

impl GroupRead<'_> {
    #[inline]
    fn check(&self, txn: &Txn, key: usize) -> Outcome<Position> {
        let Some(group) = txn.stream().group(self.to.group) else {
            let template = "NOGROUP No such key '{}' or consumer group '{}' in XREADGROUP with GROUP option";
            return Err(Error::quoting(template, &[self.call.args[key], self.to.group]));
        };
        let position = self.request.position(self.call.args, key)?;
        require(
            !self.request.noack || !group.policy().has_lease(),
            "ERR NOACK cannot be used in a group with a LEASE",
        )?;
        Ok(position)
    }

    #[inline]
    fn acknowledge(&self, txn: &mut Txn) -> Outcome {
        if !self.request.ack.is_empty() && self.call.server.resumed().is_none() {
            let mut ids = args::ids(self.request.ack)?;
            txn.group(self.to.group).keep_owned_by(self.to.consumer, &mut ids);
            txn.change(self.to.group, Change::Ack { ids: ids[..].into() });
        }
        Ok(())
    }

    #[inline]
    fn serve(&self, txn: &mut Txn, streams: &mut Streams, key: &[u8], position: Position) {
        let (request, most, has_company) = (self.request, streams.room(), streams.has_entries());
        let has_meta = request.with_meta || (request.claim_idle_ms.is_some() && position == Position::New);
        let now = txn.now();
        let mut metered = streams.meter.as_mut().map(|meter| {
            move |group: &Group, id, fields: Option<Fields>, before: Option<&Record>| {
                meter.admit(key, id, fields, has_meta.then(|| meta(group, before, now)))
            }
        });
        let admit = metered.as_mut().map(|admit| admit as Admit);
        if let Position::After(after) = position {
            let listed = txn.read_history(self.to, HistoryRead { after, most, has_company }, admit);
            let is_shown = most > 0 && streams.meter.as_ref().is_none_or(|meter| meter.admits_empty(key));
            if is_shown || !listed.is_empty() {
                streams.begin(key, listed.len() as u64);
                self.reply_entries(txn, listed.iter().map(|record| record.id), &listed, has_meta);
            }
        } else {
            let before = txn.read_new(
                self.to,
                NewRead { most, noack: request.noack, claim_idle_ms: request.claim_idle_ms, has_company },
                admit,
            );
            if !txn.delivered().is_empty() {
                streams.begin(key, txn.delivered().len() as u64);
                self.reply_entries(txn, txn.delivered().iter().copied(), &before, has_meta);
            }
        }
    }

    /// `before` has the earlier records of the first entries.
    #[inline]
    fn reply_entries(
        &self,
        txn: &Txn,
        ids: impl ExactSizeIterator<Item = Id>,
        before: &[Record],
        has_meta: bool,
    ) {
        let (reply, group, mut entries) =
            (self.call.reply, txn.group(self.to.group), txn.stream().log().cursor());
        let mut speller = Speller::default();
        reply.array(ids.len());
        for (index, id) in ids.enumerate() {
            reply.entry_in(if has_meta { 4 } else { 2 }, speller.spell(id), group.body(id, &mut entries));
            if has_meta {
                meta(group, before.get(index), txn.now()).into_iter().for_each(|number| reply.count(number));
            }
        }
    }
}
