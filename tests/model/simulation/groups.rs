//! What an operator does to groups.

use xstreams::engine::entry::id::Id;
use xstreams::engine::group::Policy;

use super::{KEYS, Simulation, counted, flag, option};
use crate::naive::{Append, Body, int, require};

impl Simulation<'_> {
    /// Changes one option of a policy, and returns it as words.
    fn vary(&self, policy: &mut Policy, option: u64) -> String {
        let (dice, batch) = (self.dice, self.scale.batch);
        let number = |word, number: &mut u64, most| {
            *number = if dice.one_in(5) { 0 } else { dice.roll(1..=most) };
            format!(" {word} {number}")
        };
        match option {
            0 => {
                let min = number("BACKOFF", &mut policy.backoff_min_ms, 40);
                policy.backoff_max_ms = policy.backoff_min_ms * dice.roll(1..=6);
                format!("{min} {}", policy.backoff_max_ms)
            }
            1 => number("MAXDELIVER", &mut policy.max_deliver, 4),
            2 => {
                policy.order_by = (!dice.one_in(5)).then(|| b"k"[..].into());
                if policy.order_by.is_some() { " ORDERBY k" } else { " NOORDERBY" }.into()
            }
            3 => number("MAXPENDING", &mut policy.max_pending, 3 * batch),
            4 => number("MAXHELD", &mut policy.max_held, 2 * batch),
            5 => number("CONSUMERTTL", &mut policy.consumer_ttl_ms, 200),
            6 => {
                policy.is_paused = dice.one_in(6);
                if policy.is_paused { " PAUSE YES" } else { " PAUSE NO" }.into()
            }
            _ => number("LEASE", &mut policy.lease_ms, 150),
        }
    }

    fn any_cursor(&self) -> Id {
        self.dice.among([Id::MIN, self.any_id(), self.model().last_id])
    }

    pub(super) fn create_group(&mut self) {
        let (dice, name, cursor, force) = (self.dice, self.group, self.any_cursor(), self.dice.one_in(3));
        let mut policy = Policy::NONE;
        let mut line = format!("XS.GROUP CREATE {} {name} {cursor} {}", self.key, flag("FORCE", force));
        line += &self.vary(&mut policy, 7);
        for option in if policy.lease_ms > 0 { 0..7 } else { 3..7 } {
            line.extend(dice.maybe(2, || self.vary(&mut policy, option)));
        }
        self.write(line, |model, was_refused| {
            model.guarded(force, was_refused, |it| it.create_group(name, cursor, policy))
        });
    }

    pub(super) fn set_policy(&mut self) {
        let (name, mut policy) = (self.group, self.model().groups[self.group].policy.clone());
        let mut line = format!("XS.GROUP CFGSET {} {name}", self.key);
        if self.dice.one_in(5) {
            policy = Policy {
                lease_ms: 0,
                backoff_min_ms: 0,
                backoff_max_ms: 0,
                max_deliver: 0,
                order_by: None,
                ..policy
            };
            line += " LEASE 0 BACKOFF 0 0 MAXDELIVER 0 NOORDERBY";
        }
        for _ in 0..self.dice.size(4) {
            line += &self.vary(&mut policy, self.dice.roll(0..=9));
        }
        self.write(line, |model, _| model.group(name).set_policy(policy));
    }

    pub(super) fn set_cursor(&mut self) {
        let (name, cursor, force) = (self.group, self.any_cursor(), self.dice.one_in(3));
        self.write(
            format!("XS.GROUP SETID {} {name} {cursor} {}", self.key, flag("FORCE", force)),
            |model, was_refused| {
                model.guarded(force, was_refused, |it| it.group(name).group.set_cursor(cursor))
            },
        );
    }

    pub(super) fn destroy_group(&mut self) {
        let name = self.group;
        self.write(format!("XS.GROUP DESTROY {} {name}", self.key), |model, _| {
            Ok(int(model.groups.remove(name).is_some()))
        });
    }

    pub(super) fn remove_consumer(&mut self) {
        let (name, consumer) = (self.group, self.any_consumer());
        self.write(format!("XS.GROUP DELCONSUMER {} {name} {consumer}", self.key), |model, _| {
            model.group(name).remove_consumer(&consumer)
        });
    }

    pub(super) fn handle_dead(&mut self) {
        let (dice, key, name) = (self.dice, self.key, self.group);
        if dice.one_in(6) {
            return self.move_dead();
        }
        let listed = dice.maybe(2, || self.ids_from(self.model().groups[name].dead.keys().copied()));
        let (picked, retries) =
            (listed.as_ref().map_or("ALL".into(), |ids| counted("IDS", ids)), !dice.one_in(5));
        self.write(
            format!("XS.DEAD {} {key} {name} {picked}", if retries { "RETRY" } else { "DROP" }),
            |model, _| {
                let mut scene = model.group(name);
                require(!retries || scene.group.is_leased())?;
                let mut ids = listed.unwrap_or_else(|| scene.group.dead.keys().copied().collect());
                ids.sort();
                let is_dead =
                    |id: &Id| if retries { scene.retry(*id) } else { scene.group.dead.remove(id).is_some() };
                Ok(int(ids.into_iter().filter(is_dead).count()))
            },
        );
    }

    fn move_dead(&mut self) {
        self.settle();
        let (key, name, most) =
            (self.key, self.group, self.dice.maybe(2, || self.dice.size(self.scale.batch)));
        let destination = KEYS[usize::from(key == KEYS[0])];
        let letters = self.model().groups[name].dead.iter().take(most.unwrap_or(u64::MAX) as usize);
        let (ids, bodies): (Vec<Id>, Vec<_>) =
            letters.map(|(id, letter)| (id, Body::new(letter.body.pairs.clone()))).unzip();
        self.write_many(
            format!("XS.DEAD MOVE {key} {name} {destination} {}", option("COUNT", most)),
            |models, _| {
                if !ids.is_empty() {
                    models
                        .get_mut(destination)
                        .expect("keys stay")
                        .append(Append { bodies, ..Append::default() })?;
                }
                let source = models.get_mut(key).expect("keys stay").group(name).group;
                ids.iter().for_each(|id| _ = source.dead.remove(id));
                Ok(int(ids.len()))
            },
        );
    }
}
