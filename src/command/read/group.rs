//! `READGROUP`.

use super::request::{Position, Request};
use super::streams::Streams;
use crate::command::args;
use crate::command::call::Call;
use crate::command::error::{Error, Outcome, require};
use crate::command::server::{Search, Wait};
use crate::engine::base::work::Budget;
use crate::engine::entry::fields::Fields;
use crate::engine::entry::id::{Id, Speller};
use crate::engine::group::pending::Record;
use crate::engine::group::{Change, Group};
use crate::engine::plan::{Admit, Admits, Delivery, HistoryRead, NewRead, Txn};

struct GroupRead<'a> {
    call: &'a Call<'a>,
    request: &'a Request<'a>,
    to: Delivery<'a>,
}

pub fn readgroup(call: &Call) -> Outcome {
    let request = Request::parse(call.args, true, call.server.now())?;
    let to = request.to.expect("the parser requires GROUP");
    let read = GroupRead { call, request: &request, to };
    let wants = || request.keys.clone().map(|key| (key, request.delivery_wanted(to))).collect();
    let search = || Search {
        keys: request.keys.clone(),
        wait: request.block_ms.map(|timeout_ms| Wait { timeout_ms, keys: wants() }),
    };
    let step = || if request.keys.len() == 1 { read.read_one() } else { read.read_several() };
    if let Some(has_replied) = call.search(search, step)? {
        super::finish(call, &request, has_replied, wants);
    }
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

fn history_read(streams: &Streams, position: Position, budget: Budget) -> Option<HistoryRead> {
    let Position::After(after) = position else { return None };
    Some(HistoryRead { after, most: streams.room(), has_company: streams.has_entries(), budget })
}

impl GroupRead<'_> {
    /// Takes one step. If that is the last, says whether it replied.
    fn read_one(&self) -> Outcome<Option<bool>> {
        let (key, mut streams) = (self.request.keys.start, Streams::new(self.call.reply, self.request));
        let served = self.call.write(key, |txn, _| {
            let position = self.check(txn, key)?;
            self.acknowledge(txn)?;
            Ok(self.serve(txn, &mut streams, key, position, self.call.server.step()))
        })?;
        Ok(served.map(|()| streams.finish()))
    }

    /// As [`GroupRead::read_one`]. Once the reply has begun there is no giving way, so every key is searched first.
    fn read_several(&self) -> Outcome<Option<bool>> {
        let (call, to, mut keys) = (self.call, self.to, self.request.keys.clone());
        keys.clone().try_for_each(|key| call.write(key, |txn, _| self.check(txn, key).map(drop)))?;
        if call.server.may_give_way() {
            for key in keys.clone() {
                if !call.write(key, |txn, _| Ok(self.search(txn, key, self.check(txn, key)?)))? {
                    return Ok(None);
                }
            }
        }
        let is_lone = |key| {
            call.write(key, |txn, _| match self.check(txn, key)? {
                Position::After(after) => {
                    Ok(call.with_bookmark(key, |it| txn.has_lone_history(to, after, it)))
                }
                _ => Ok(txn.has_lone_entry(to.group, self.request.claim_idle_ms)),
            })
        };
        // An entry that must come alone goes first, or a busy stream before it would keep it waiting for ever.
        if let Some(key) = keys.clone().find(|&key| is_lone(key) == Ok(true)) {
            keys = key..key + 1;
        }
        let mut streams = Streams::new(call.reply, self.request);
        for key in keys {
            let is_complete = call.write(key, |txn, _| {
                self.serve(txn, &mut streams, key, self.check(txn, key)?, Budget::UNLIMITED);
                Ok(txn.has_delivered_lone(to.group))
            });
            // The reply may have begun, and only another module could have changed a key since the check.
            if is_complete == Ok(true) {
                break;
            }
        }
        Ok(Some(streams.finish()))
    }

    /// Takes one step, and says whether it was the last.
    fn search(&self, txn: &mut Txn, key: usize, position: Position) -> bool {
        let (mut streams, budget) = (Streams::new(self.call.reply, self.request), self.call.server.step());
        let (new, history) = (self.new_read(&streams, budget), history_read(&streams, position, budget));
        let mut metered = self.metered(&mut streams, key, position);
        let (admit, keys) = (metered.as_mut().map(|admit| admit as Admit), self.request.keys.len() as u64);
        self.call.with_bookmark(key, |bookmark| match history {
            Some(read) => txn.search_history(self.to, read, admit, bookmark),
            None => txn.search_new(self.to.group, new, admit, bookmark, keys),
        })
    }

    fn has_meta(&self, position: Position) -> bool {
        self.request.with_meta || (self.request.claim_idle_ms.is_some() && position == Position::New)
    }

    /// Under `MAXSIZE`, what says whether an entry still fits.
    fn metered(&self, streams: &mut Streams, key: usize, position: Position) -> Option<impl Admits> {
        let meter = streams.meter.as_mut()?;
        let (name, has_meta, now) = (self.call.args[key], self.has_meta(position), self.call.server.now());
        Some(move |group: &Group, id, fields: Option<Fields>, before: Option<&Record>| {
            meter.admit(name, id, fields, has_meta.then(|| meta(group, before, now)))
        })
    }

    fn new_read(&self, streams: &Streams, budget: Budget) -> NewRead {
        let Request { noack, claim_idle_ms, .. } = *self.request;
        NewRead { most: streams.room(), noack, claim_idle_ms, has_company: streams.has_entries(), budget }
    }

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

    fn acknowledge(&self, txn: &mut Txn) -> Outcome {
        if !self.request.ack.is_empty() && self.call.server.resumed().is_none() {
            let mut ids = args::ids(self.request.ack)?;
            txn.group(self.to.group).keep_owned_by(self.to.consumer, &mut ids);
            txn.change(self.to.group, Change::Ack { ids: ids[..].into() });
        }
        Ok(())
    }

    /// Gives nothing, and has replied nothing, if the budget ran out.
    fn serve(
        &self,
        txn: &mut Txn,
        streams: &mut Streams,
        key: usize,
        position: Position,
        budget: Budget,
    ) -> Option<()> {
        let (call, name, has_meta) = (self.call, self.call.args[key], self.has_meta(position));
        let (new, history) = (self.new_read(streams, budget), history_read(streams, position, budget));
        let mut metered = self.metered(streams, key, position);
        let admit = metered.as_mut().map(|admit| admit as Admit);
        if let Some(read) = history {
            let listed =
                call.with_bookmark(key, |bookmark| txn.read_history(self.to, read, admit, bookmark))?;
            drop(metered);
            let is_shown =
                read.most > 0 && streams.meter.as_ref().is_none_or(|meter| meter.admits_empty(name));
            if is_shown || !listed.is_empty() {
                streams.begin(name, listed.len() as u64);
                self.reply_entries(txn, listed.iter().map(|record| record.id), &listed, has_meta);
            }
        } else {
            let before = call.with_bookmark(key, |bookmark| txn.read_new(self.to, new, admit, bookmark))?;
            drop(metered);
            if !txn.delivered().is_empty() {
                streams.begin(name, txn.delivered().len() as u64);
                self.reply_entries(txn, txn.delivered().iter().copied(), &before, has_meta);
            }
        }
        Some(())
    }

    /// `before` has the earlier records of the first entries.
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
            let body = group.body(id, &mut entries);
            reply.entry_in(if has_meta { 4 } else { 2 }, speller.spell(id), body.as_ref());
            if has_meta {
                meta(group, before.get(index), txn.now()).into_iter().for_each(|number| reply.count(number));
            }
        }
    }
}
