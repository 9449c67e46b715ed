//! What workers do, whether or not they still hold the entries they name.

use xstreams::engine::entry::id::Id;
use xstreams::engine::plan::NackMode;

use super::{KEYS, Simulation, counted, flag, option, spaced};
use crate::naive::{Answer, Claim, Nack, Read, array, int, require};

impl Simulation<'_> {
    pub(super) fn any_consumer(&self) -> String {
        let owners = self.model().groups[self.group].pending.values().flat_map(|delivery| &delivery.owner);
        let owner = self.dice.maybe(2, || self.dice.pick(owners)).flatten().cloned();
        owner.unwrap_or_else(|| format!("c{}", self.dice.roll(1..=self.scale.consumers)))
    }

    fn pending_ids(&self, consumer: Option<&str>) -> Vec<Id> {
        let group = &self.model().groups[self.group];
        match consumer.filter(|_| !self.dice.one_in(3)) {
            Some(consumer) => self.ids_from(group.held_by(consumer)),
            None => self.ids_from(group.pending.keys().copied()),
        }
    }

    /// `COUNT`, `MAXCOUNT` and `MAXSIZE`.
    pub(super) fn any_caps(&self, most: u64, may_be_uncounted: bool) -> (Answer, String) {
        let (dice, mut answer) = (self.dice, Answer::default());
        answer.count =
            (!may_be_uncounted || !dice.one_in(self.scale.audit_odds / 2)).then(|| dice.size(most));
        answer.max_count = dice.maybe(5, || answer.count.unwrap_or(1) + dice.roll(0..=3));
        answer.max_size = dice.maybe(6, || dice.size(600));
        let caps = [("COUNT", answer.count), ("MAXCOUNT", answer.max_count), ("MAXSIZE", answer.max_size)];
        (answer, spaced(caps.map(|(word, cap)| option(word, cap))))
    }

    pub(super) fn read_group(&mut self) {
        self.read_group_up_to(self.scale.batch, true);
    }

    /// Many small reads, which leave neighbouring entries with different consumers.
    pub(super) fn crowd_reads(&mut self) {
        for _ in 0..self.dice.size(self.scale.consumers / 2) {
            self.settle();
            self.read_group_up_to(5, false);
        }
    }

    pub(super) fn read_group_up_to(&mut self, most: u64, may_be_uncounted: bool) {
        let (dice, name, consumer) = (self.dice, self.group, self.any_consumer());
        let spans_keys = dice.one_in(5) && self.models.values().all(|model| model.groups.contains_key(name));
        let keys = if spans_keys { dice.among([KEYS, KEYS, [self.key; 2]]).to_vec() } else { vec![self.key] };
        let starts: Vec<_> =
            keys.iter().map(|_| dice.maybe(8, || dice.among([Id::MIN, self.any_id()]))).collect();
        let acks = dice.maybe(4, || self.pending_ids(Some(&consumer))).filter(|_| !spans_keys);
        let claim_idle = dice.maybe(8, || dice.roll(0..=60));
        let read = Read { consumer, noack: dice.one_in(15), claim_idle, with_meta: dice.one_in(3) };
        let (mut answer, caps) = self.any_caps(most, may_be_uncounted);
        let options = [
            format!("GROUP {name} {} {caps}", read.consumer),
            format!("{} {}", flag("NOACK", read.noack), flag("WITHMETA", read.with_meta)),
            option("CLAIM", claim_idle),
            acks.as_ref().map_or(String::new(), |ids| counted("ACK", ids)),
        ];
        let positions = starts.iter().map(|start| start.map_or(">".into(), |id| id.to_string()));
        let line =
            format!("XS.READGROUP {} STREAMS {} {}", spaced(options), spaced(&keys), spaced(positions));
        if spans_keys {
            self.settle();
        }
        let is_plain = self.is_settled && starts == [None] && acks.is_none() && !read.noack;
        let (was_ready, mut yielded) = (is_plain && self.is_ready(claim_idle), false);
        self.write_many(line, |models, _| {
            require(!read.noack || keys.iter().all(|key| !models[key].groups[name].is_leased()))?;
            let parts = || keys.iter().zip(&starts);
            let mut is_lone = |(key, start): &(&&str, &Option<Id>)| {
                spans_keys
                    && models.get_mut(**key).expect("keys stay").group(name).has_lone_entry(&read, **start)
            };
            let lone = parts().position(|part| is_lone(&part));
            for (key, start) in parts().skip(lone.unwrap_or(0)).take(lone.map_or(keys.len(), |_| 1)) {
                if answer.has_lone {
                    break;
                }
                let model = models.get_mut(key).expect("keys stay");
                if spans_keys {
                    // The look for a lone entry may have buried some, which limits can now drop.
                    model.catch_up();
                }
                let mut scene = model.group(name);
                acks.iter().flatten().for_each(|&id| _ = scene.ack(id, Some(&read.consumer)));
                answer.stream(key, start.is_some(), |answer, most| match *start {
                    Some(after) => scene.read_history(&read, after, answer, most),
                    None => scene.read_new(&read, answer, most),
                });
            }
            yielded = !answer.reply().is_nil();
            Ok(answer.reply())
        });
        assert!(!is_plain || !yielded || was_ready, "a blocked reader would have slept through this");
        assert!(
            !is_plain || yielded || !self.is_ready(claim_idle),
            "a blocked reader would be woken for ever"
        );
    }

    /// Whether a blocked reader would be woken now. If not, its alarm must be in time for the next retry.
    fn is_ready(&self, claim_idle: Option<u64>) -> bool {
        let (handle, now) = (
            self.deployment.primary().stream(self.key.as_bytes()).expect("keys stay"),
            self.deployment.now(),
        );
        let (stream, model) = (handle.get(), &self.model().groups[self.group]);
        let ready_at =
            stream.group(self.group.as_bytes()).expect("it exists").ready_at(stream.log(), claim_idle, now);
        assert!(model.policy.is_paused || model.first_retry().is_none_or(|time| ready_at <= time.max(now)));
        ready_at <= now
    }

    pub(super) fn ack(&mut self) {
        let (name, consumer) = (self.group, self.dice.maybe(3, || self.any_consumer()));
        let ids = self.pending_ids(consumer.as_deref());
        let line =
            format!("XS.ACK {} {name} {} {}", self.key, option("CONSUMER", consumer.as_ref()), spaced(&ids));
        self.write(line, |model, _| {
            Ok(int(ids.iter().filter(|&&id| model.group(name).ack(id, consumer.as_deref())).count()))
        });
    }

    pub(super) fn ack_and_delete(&mut self) {
        let (name, ids, (references, word)) = (self.group, self.pending_ids(None), self.any_references());
        self.write(format!("XS.ACKDEL {} {name} {word} {}", self.key, counted("IDS", &ids)), |model, _| {
            let code = |&id: &Id| match model.group(name).ack(id, None) {
                true => int(model.delete(id, references).map_or(2, |_| 1)),
                false => int(-1),
            };
            Ok(array(ids.iter().map(code)))
        });
    }

    pub(super) fn nack(&mut self) {
        let (dice, name) = (self.dice, self.group);
        let (mode, word) =
            dice.among([(NackMode::Silent, "SILENT"), (NackMode::Fail, "FAIL"), (NackMode::Fatal, "FATAL")]);
        let nack = Nack {
            mode,
            consumer: dice.maybe(3, || self.any_consumer()),
            delay: dice.maybe(5, || dice.roll(0..=80)).filter(|_| mode != NackMode::Fatal),
            reason: dice.maybe(5, || format!("why{}", dice.size(9))),
            count: dice.maybe(10, || dice.roll(0..=5)),
            force: dice.one_in(8),
        };
        let mut ids = if nack.force {
            vec![self.any_id(), self.any_id()]
        } else {
            self.pending_ids(nack.consumer.as_deref())
        };
        if nack.consumer.is_some() {
            // With CONSUMER, entries go back in line by ID.
            ids.sort();
        }
        let options = spaced([
            counted("IDS", &ids),
            option("CONSUMER", nack.consumer.as_ref()),
            option("DELAY", nack.delay),
            option("REASON", nack.reason.as_ref()),
            option("RETRYCOUNT", nack.count),
        ]);
        self.write(
            format!("XS.NACK {} {name} {word} {options} {}", self.key, flag("FORCE", nack.force)),
            |model, _| {
                let mut scene = model.group(name);
                require(scene.group.is_leased() || (nack.delay.is_none() && nack.reason.is_none()))?;
                Ok(int(ids.iter().filter(|&&id| scene.nack(id, &nack)).count()))
            },
        );
    }

    pub(super) fn extend(&mut self) {
        let (name, consumer, ms) = (self.group, self.any_consumer(), self.dice.roll(0..=150));
        let ids = self.pending_ids(Some(&consumer));
        self.write(
            format!("XS.EXTEND {} {name} {consumer} {ms} {}", self.key, counted("IDS", &ids)),
            |model, _| {
                let mut scene = model.group(name);
                require(scene.group.is_leased())?;
                Ok(array(ids.iter().map(|&id| int(scene.extend(id, &consumer, ms)))))
            },
        );
    }

    fn any_claim(&self) -> Claim {
        let (consumer, min_idle) = (self.any_consumer(), self.dice.among([0, self.dice.size(80)]));
        Claim { consumer, min_idle, just_id: self.dice.one_in(3), ..Claim::default() }
    }

    pub(super) fn claim(&mut self) {
        let (dice, name) = (self.dice, self.group);
        let (idle, count, force) =
            (dice.maybe(6, || dice.size(90)), dice.maybe(8, || dice.roll(0..=5)), dice.one_in(4));
        let claim = Claim { idle, count, force, ..self.any_claim() };
        let mut ids = self.pending_ids(None);
        if force {
            // A claim buries before it forces, which under ORDERBY shows in who gets a turn.
            ids.truncate(if self.model().groups[name].policy.order_by.is_some() { 0 } else { 2 });
            ids.insert(0, self.any_id());
        }
        ids.extend(dice.maybe(4, || ids[0]));
        let last_id = dice.maybe(12, || self.any_id());
        let options = spaced([option("IDLE", idle), option("RETRYCOUNT", count), option("LASTID", last_id)]);
        let flags = spaced([flag("FORCE", force), flag("JUSTID", claim.just_id)]);
        let line = format!(
            "XS.CLAIM {} {name} {} {} {} {options} {flags}",
            self.key,
            claim.consumer,
            claim.min_idle,
            spaced(&ids)
        );
        self.write(line, |model, was_refused| {
            if let Some(cursor) = last_id.filter(|&id| id > model.groups[name].cursor) {
                model.guarded(false, was_refused, |it| it.group(name).group.cursor = cursor)?;
            }
            model.group(name).claim(&ids, &claim)
        });
    }

    pub(super) fn autoclaim(&mut self) {
        let (name, claim, most) = (self.group, self.any_claim(), self.dice.size(self.scale.batch));
        let (start, just_id) = (self.dice.among([Id::MIN, self.any_id()]), flag("JUSTID", claim.just_id));
        let line = format!(
            "XS.AUTOCLAIM {} {name} {} {} {start} COUNT {most} {just_id}",
            self.key, claim.consumer, claim.min_idle
        );
        self.write(line, |model, _| model.group(name).autoclaim(start, most as usize, &claim));
    }
}
