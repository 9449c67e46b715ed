//! Entries, limits, schedules and the set of groups.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use xstreams::engine::entry::id::Id;
use xstreams::engine::group::Policy;
use xstreams::engine::plan::{References, Threshold};
use xstreams::engine::stream::retention::Settings;

use super::group::{Group, Scene};
use super::{Body, Entries, Outcome, array, int, map, ok, require};

/// Limits act between steps, so this bound shows in which entries they drop.
const LEASES_PER_STEP: usize = 512;

#[derive(Clone)]
pub struct Stream {
    pub now: u64,
    pub entries: Entries,
    pub last_id: Id,
    pub settings: Settings,
    pub groups: BTreeMap<String, Group>,
    /// By due time and ticket.
    pub scheduled: BTreeMap<(u64, u64), Rc<Body>>,
    pub last_ticket: u64,
    max_deleted: Id,
    rejected: u64,
    memos: BTreeMap<String, VecDeque<Memo>>,
}

#[derive(Clone)]
struct Memo {
    token: String,
    ids: (Id, Id),
    count: usize,
    at: u64,
}

#[derive(Clone, Copy)]
pub struct Trim {
    pub threshold: Threshold,
    pub step: Option<usize>,
    pub references: References,
}

#[derive(Default)]
pub struct Append {
    pub id: Option<Id>,
    pub bodies: Vec<Rc<Body>>,
    pub if_last: Option<Id>,
    pub identity: Option<(String, String)>,
    pub trim: Option<Trim>,
}

fn weigh<'a>(bodies: impl IntoIterator<Item = &'a Rc<Body>>) -> u64 {
    bodies.into_iter().map(|body| body.size).sum()
}

fn exceeds(amount: u64, limit: u64) -> bool {
    limit > 0 && amount > limit
}

impl Trim {
    /// How many of these IDs go, if none is spared.
    fn count(&self, ids: impl Iterator<Item = Id>) -> usize {
        let ids: Vec<Id> = ids.collect();
        let exact = match self.threshold {
            Threshold::MaxLen(most) => ids.len().saturating_sub(most as usize),
            Threshold::MinId(least) => ids.iter().filter(|&&id| id < least).count(),
        };
        match self.step {
            Some(step) if exact > 100 * step => 100 * step,
            Some(step) if exact < ids.len() => exact - exact % step,
            _ => exact,
        }
    }
}

impl Stream {
    pub const IDMP_DURATION_S: u64 = 2;
    pub const IDMP_MAXSIZE: usize = 4;

    pub fn new() -> Stream {
        let (now, entries, last_id, groups, scheduled, last_ticket, max_deleted, rejected, memos) =
            Default::default();
        let settings = Settings::DEFAULT;
        Stream {
            now,
            entries,
            last_id,
            settings,
            groups,
            scheduled,
            last_ticket,
            max_deleted,
            rejected,
            memos,
        }
    }

    pub fn group(&mut self, name: &str) -> Scene<'_> {
        Scene {
            group: self.groups.get_mut(name).expect("the group exists"),
            entries: &self.entries,
            now: self.now,
        }
    }

    fn scenes(&mut self) -> impl Iterator<Item = Scene<'_>> {
        self.groups.values_mut().map(|group| Scene { group, entries: &self.entries, now: self.now })
    }

    pub fn needs(&self, id: Id) -> bool {
        self.groups.values().any(|group| group.needs(id))
    }

    fn finished(&self) -> Vec<Id> {
        self.entries.keys().copied().filter(|&id| !self.needs(id)).collect()
    }

    fn reserved_bytes(&self) -> u64 {
        weigh(self.scheduled.values().chain(self.groups.values().flat_map(Group::copies)))
    }

    pub fn bytes(&self) -> u64 {
        weigh(self.entries.values()) + self.reserved_bytes()
    }

    /// One step of what time brings about. Says whether any lease ended.
    pub fn catch_up(&mut self) -> bool {
        let mut budget = LEASES_PER_STEP;
        for mut scene in self.scenes() {
            budget -= scene.expire_leases(budget);
            scene.expire_consumers();
        }
        for memos in self.memos.values_mut() {
            while memos.front().is_some_and(|memo| memo.at / 1000 + Self::IDMP_DURATION_S < self.now / 1000) {
                memos.pop_front();
            }
        }
        self.enforce_limits();
        while self.due_count() > 0 && self.has_room(1, 0, 0) {
            let (_, body) = self.scheduled.pop_first().expect("one is due");
            self.last_id = self.id_after(self.last_taken());
            self.entries.insert(self.last_id, body);
            self.enforce_limits();
        }
        self.drop_finished();
        budget < LEASES_PER_STEP
    }

    /// All that time brings about. The last step is for consumers whose entries a limit has just dropped.
    pub fn settle(&mut self) {
        while self.catch_up() {}
        self.catch_up();
    }

    fn due_count(&self) -> u64 {
        self.scheduled.range(..=(self.now, u64::MAX)).count() as u64
    }

    /// `RETAIN UNACKED`.
    pub fn drop_finished(&mut self) {
        if self.settings.drops_finished && !self.groups.is_empty() {
            self.finished().into_iter().for_each(|id| _ = self.entries.remove(&id));
        }
    }

    fn is_too_old(&self, id: Id) -> bool {
        exceeds(self.now.saturating_sub(id.ms), self.settings.max_age_ms)
    }

    fn enforce_limits(&mut self) {
        let Settings { max_len, max_bytes, max_age_ms, evicts, .. } = self.settings;
        let mut bytes = if max_bytes > 0 { self.bytes() } else { u64::MAX };
        let is_over =
            |it: &Stream, bytes| exceeds(it.entries.len() as u64, max_len) || exceeds(bytes, max_bytes);
        if max_age_ms == 0 && !is_over(self, bytes) {
            return;
        }
        let droppable = self.entries.keys().copied().filter(|&id| evicts || !self.needs(id));
        let mut order: Vec<Id> = droppable.collect();
        order.sort_by_cached_key(|&id| (!self.is_too_old(id), self.needs(id)));
        for id in order {
            if self.is_too_old(id) || is_over(self, bytes) {
                bytes -= self.entries[&id].size;
                self.lose(id);
            }
        }
    }

    /// Whether so much more fits, once the `trimmed` oldest entries and all that no group needs have gone.
    fn has_room(&self, count: u64, bytes: u64, trimmed: usize) -> bool {
        let Settings { max_len, max_bytes, evicts, .. } = self.settings;
        let staying =
            || self.entries.iter().skip(trimmed).filter(|it| !evicts && self.needs(*it.0)).map(|it| it.1);
        (count == 0 || max_len == 0 || staying().count() as u64 + count <= max_len)
            && (bytes == 0 || max_bytes == 0 || weigh(staying()) + self.reserved_bytes() + bytes <= max_bytes)
    }

    fn reject_unless(&mut self, has_room: bool) -> Result<(), &'static str> {
        self.rejected += u64::from(!has_room);
        has_room.then_some(()).ok_or("FULL")
    }

    fn last_reserved(&self) -> Id {
        self.groups.values().flat_map(Group::reserved).copied().max().unwrap_or(Id::MIN)
    }

    /// New entries go above it.
    fn last_taken(&self) -> Id {
        self.last_id.max(self.last_reserved())
    }

    fn id_after(&self, last: Id) -> Id {
        match self.settings.counts_ids {
            true => Id::new(last.ms + 1, 0),
            false if self.now > last.ms => Id::new(self.now, 0),
            false => Id::new(last.ms, last.seq + 1),
        }
    }

    pub fn append(&mut self, append: Append) -> Result<(Id, Id), &'static str> {
        let Append { id, bodies, if_last, identity, trim } = append;
        let known =
            identity.as_ref().and_then(|it| self.memos.get(&it.0)?.iter().find(|memo| memo.token == it.1));
        if let Some(memo) = known {
            return if memo.count == bodies.len() { Ok(memo.ids) } else { Err("CONFLICT") };
        } else if if_last.is_some_and(|id| id != self.last_id) {
            return Err("CONFLICT");
        }
        let (first, count) = (id.unwrap_or(self.id_after(self.last_taken())), bodies.len());
        let following = |&id: &Id| {
            Some(if self.settings.counts_ids { self.id_after(id) } else { Id::new(id.ms, id.seq + 1) })
        };
        let new: Entries = std::iter::successors(Some(first), following).zip(bodies).collect();
        require(first > self.last_taken() && !self.is_too_old(first))?;
        require(!exceeds(new.len() as u64, self.settings.max_len))?;
        require(!exceeds(weigh(new.values()), self.settings.max_bytes))?;
        self.reject_unless(self.has_room_after(&new, trim))?;
        self.last_id = *new.keys().next_back().expect("an append has an entry");
        self.entries.extend(new);
        if let Some((producer, token)) = identity {
            let memos = self.memos.entry(producer).or_default();
            memos.push_back(Memo { token, ids: (first, self.last_id), count, at: self.now });
            memos.drain(..memos.len().saturating_sub(Self::IDMP_MAXSIZE));
        }
        trim.into_iter().for_each(|trim| _ = self.trim(trim));
        self.enforce_limits();
        Ok((first, self.last_id))
    }

    fn has_room_after(&self, new: &Entries, trim: Option<Trim>) -> bool {
        let trim = trim.filter(|trim| trim.references != References::Acked);
        let trimmed = trim.map_or(0, |trim| trim.count(self.entries.keys().chain(new.keys()).copied()));
        let staying = new.values().skip(trimmed.saturating_sub(self.entries.len()));
        let count = staying.len() as u64;
        let ahead = if count > 0 { self.due_count() } else { 0 };
        self.has_room(count + ahead, weigh(staying), trimmed)
    }

    pub fn schedule(&mut self, due: u64, body: Rc<Body>) -> Outcome {
        require(!exceeds(body.size, self.settings.max_bytes))?;
        self.reject_unless(self.has_room(0, body.size, 0))?;
        self.last_ticket += 1;
        self.scheduled.insert((due, self.last_ticket), body);
        self.enforce_limits();
        Ok(int(self.last_ticket))
    }

    fn remove(&mut self, id: Id) -> bool {
        let existed = self.entries.remove(&id).is_some();
        self.scenes().filter(|_| existed).for_each(|mut scene| scene.entry_went(id));
        existed
    }

    /// Removes an entry by a trim or a limit.
    fn lose(&mut self, id: Id) {
        self.groups.values_mut().for_each(|group| group.count_loss(id));
        self.remove(id);
    }

    pub fn trim(&mut self, trim: Trim) -> usize {
        let count = trim.count(self.entries.keys().copied());
        let may_go = |&id: &Id| {
            !matches!(trim.threshold, Threshold::MinId(least) if id >= least)
                && (trim.references != References::Acked || !self.needs(id))
        };
        let going: Vec<Id> = self.entries.keys().copied().filter(may_go).take(count).collect();
        going.iter().for_each(|&id| self.lose(id));
        if trim.references == References::Delete {
            let (len, first) = (self.entries.len() as u64, self.entries.keys().next().copied());
            let is_covered = |id| match trim.threshold {
                _ if first.is_some_and(|first| id >= first) => false,
                Threshold::MinId(least) => id < least,
                Threshold::MaxLen(most) => len >= most,
            };
            self.scenes().for_each(|mut scene| scene.forget_gone(is_covered));
        }
        going.len()
    }

    /// Says whether the entry existed, or nothing if it has to stay.
    pub fn delete(&mut self, id: Id, references: References) -> Option<bool> {
        if references == References::Acked && self.needs(id) {
            return None;
        }
        let existed = self.remove(id);
        if existed {
            self.max_deleted = self.max_deleted.max(id);
        }
        if references == References::Delete {
            self.scenes().for_each(|mut scene| scene.forget(id));
        }
        Some(existed)
    }

    /// Makes a change to cursors or settings, unless it is unsafe. The engine knows only roughly which entries were
    /// delivered: where it may be in doubt, `was_refused` decides.
    pub fn guarded(&mut self, force: bool, was_refused: bool, change: impl FnOnce(&mut Stream)) -> Outcome {
        let mut changed = self.clone();
        change(&mut changed);
        let Settings { drops_finished, max_len, max_bytes, max_age_ms, counts_ids, .. } = changed.settings;
        let cursors = || changed.groups.values().map(|group| group.cursor);
        require(!counts_ids || max_age_ms == 0)?;
        require(
            (!drops_finished && max_len + max_bytes + max_age_ms == 0)
                || cursors().max() <= Some(changed.last_id),
        )?;
        if let Some(lowest) = cursors().min().filter(|_| drops_finished && !force) {
            require(changed.finished().iter().all(|id| self.entries[id].was_given.get()))?;
            let is_in_doubt = |body: &Body| !body.was_passed.get() || body.was_held.get();
            require(!was_refused || !self.entries.range(..=lowest).any(|it| is_in_doubt(it.1)))?;
        }
        *self = changed;
        self.drop_finished();
        ok()
    }

    pub fn configure(&mut self, settings: Settings, force: bool, was_refused: bool) -> Outcome {
        let is_new = settings != self.settings;
        self.guarded(force, was_refused, |it| it.settings = settings)?;
        if is_new {
            self.enforce_limits();
        }
        ok()
    }

    pub fn set_last_id(&mut self, id: Id) -> Outcome {
        require(id >= self.max_deleted && self.entries.keys().all(|&other| other <= id))?;
        require(id >= self.last_reserved())?;
        self.guarded(true, false, |it| it.last_id = id)
    }

    pub fn create_group(&mut self, name: &str, cursor: Id, policy: Policy) {
        self.groups.insert(name.into(), Group::new(cursor, policy));
    }

    /// `XS.STATS` without `memory`.
    pub fn stats(&self) -> Outcome {
        let groups = self.groups.iter().map(|(name, group)| group.stats(name, self));
        Ok(map([
            ("length", int(self.entries.len())),
            ("bytes", int(self.bytes())),
            ("scheduled", int(self.scheduled.len())),
            ("rejected", int(self.rejected)),
            ("groups", array(groups)),
        ]))
    }
}
