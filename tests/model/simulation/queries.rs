//! Commands that only look, and the comparison of the whole state through them.

use xstreams::engine::entry::id::Id;

use super::{KEYS, Simulation, compare, option, spaced};
use crate::naive::{Body, array, bulk, entry, int};
use crate::sandbox::Reply;

/// The generated numbers are small enough for a float to order them exactly.
fn decimal(text: &str) -> Option<f64> {
    text.parse().ok().filter(|number: &f64| number.is_finite())
}

fn matches(body: &Body, (field, operator, operand): &(&str, &str, String)) -> bool {
    let Some(value) = body.value(field.as_bytes()) else { return false };
    let numbers = decimal(value).zip(decimal(operand));
    match *operator {
        "=" => value == operand,
        "!=" => value != operand,
        "PREFIX" => value.starts_with(operand),
        "<" => numbers.is_some_and(|(value, operand)| value < operand),
        "<=" => numbers.is_some_and(|(value, operand)| value <= operand),
        ">" => numbers.is_some_and(|(value, operand)| value > operand),
        _ => numbers.is_some_and(|(value, operand)| value >= operand),
    }
}

impl Simulation<'_> {
    fn any_range(&self) -> (Id, Id) {
        (self.dice.among([Id::MIN, self.any_id()]), self.dice.among([Id::MAX, self.any_id()]))
    }

    pub(super) fn range(&mut self) {
        let (key, (start, end), most) =
            (self.key, self.any_range(), self.dice.size(self.scale.batch) as usize);
        let within = || self.model().entries.iter().filter(|it| (start..=end).contains(it.0));
        self.query(format!("XS.COUNT {key} {start} {end}"), int(within().count()));
        self.query(
            format!("XS.RANGE {key} {start} {end} COUNT {most}"),
            array(within().take(most).map(entry)),
        );
        self.query(
            format!("XS.REVRANGE {key} {end} {start} COUNT {most}"),
            array(within().rev().take(most).map(entry)),
        );
    }

    pub(super) fn read(&mut self) {
        let ((mut answer, caps), after) = (self.any_caps(self.scale.batch, true), self.any_id());
        for key in KEYS {
            answer.stream(key, false, |answer, most| {
                let mut entries = self.models[key].entries.iter().filter(|it| *it.0 > after).take(most);
                entries.all(|it| answer.admit(entry(it)));
            });
        }
        self.query(format!("XS.READ {caps} STREAMS {} {after} {after}", spaced(KEYS)), answer.reply());
    }

    fn any_clause(&self) -> (&'static str, &'static str, String) {
        let (dice, field) = (self.dice, self.dice.among(["k", "n", "n", "text"]));
        match dice.among(["=", "!=", "PREFIX", "<", "<=", ">", ">="]) {
            operator @ ("=" | "!=" | "PREFIX") => (field, operator, self.any_value(field)),
            operator => (
                "n",
                operator,
                dice.among(["0", "-3", "7", "2.500", "-1.5", "+5.", ".5", "1E1", "-15e-1"]).into(),
            ),
        }
    }

    pub(super) fn scan(&mut self) {
        let (dice, (start, end)) = (self.dice, self.any_range());
        let clauses: Vec<_> = (0..dice.roll(0..=2)).map(|_| self.any_clause()).collect();
        let (picked, most) =
            (dice.maybe(3, || dice.among(["k", "n", "none"])), dice.maybe(2, || dice.size(self.scale.batch)));
        let filters = spaced(
            clauses.iter().map(|(field, operator, value)| format!("WHERE {field} {operator} {value}")),
        );
        let options = format!("{filters} {} {}", option("FIELDS 1", picked), option("COUNT", most));
        let (mut found, mut next) = (Vec::new(), bulk(start));
        while !next.is_nil() {
            let reply = self.deployment.primary().line(&format!(
                "XS.SCAN {} {} {end} {options}",
                self.key,
                next.text()
            ));
            assert!(reply[0] != next && most.is_none_or(|most| reply[1].items().len() as u64 <= most));
            found.extend_from_slice(reply[1].items());
            next = reply[0].clone();
        }
        let within = self.model().entries.iter().filter(|it| (start..=end).contains(it.0));
        let expected =
            within.filter(|it| clauses.iter().all(|clause| matches(it.1, clause))).map(|(id, body)| {
                let pairs = body.pairs.iter().filter(|pair| picked.is_none_or(|name| pair.0 == name));
                entry((id, &Body::new(pairs.cloned().collect())))
            });
        compare(&format!("XS.SCAN {} {start} {end} {options}", self.key), &array(found), Ok(array(expected)));
    }

    pub(super) fn list_pending(&mut self) {
        let (dice, consumer) = (self.dice, self.dice.maybe(2, || self.any_consumer()));
        let idle = dice.maybe(2, || dice.size(100));
        self.compare_pending(
            self.group,
            self.any_range(),
            dice.size(self.scale.batch),
            idle,
            consumer.as_deref(),
        );
    }

    fn compare_pending(
        &self,
        name: &str,
        (start, end): (Id, Id),
        most: u64,
        idle: Option<u64>,
        consumer: Option<&str>,
    ) {
        let now = self.deployment.now();
        let listed = self.model().groups[name].pending.iter().filter(|(id, delivery)| {
            (start..=end).contains(id)
                && delivery.has_idled(idle.unwrap_or(0), now)
                && (consumer.is_none() || delivery.owner.as_deref() == consumer)
        });
        let rows = listed.take(most as usize).map(|(id, delivery)| match &delivery.owner {
            Some(owner) => {
                array([bulk(id), bulk(owner), int(now.saturating_sub(delivery.at)), int(delivery.count)])
            }
            None => array([bulk(id), bulk(""), int(-1), int(delivery.count)]),
        });
        let (key, idle, consumer) = (self.key, option("IDLE", idle), consumer.unwrap_or(""));
        self.query(format!("XS.PENDING {key} {name} {idle} {start} {end} {most} {consumer}"), array(rows));
    }

    pub(super) fn compare_stats(&self) {
        let line = format!("XS.STATS {}", self.key);
        let stats = self.deployment.primary().line(&line);
        let logical = stats.items().chunks(2).filter(|pair| pair[0] != bulk("memory")).flatten().cloned();
        compare(&line, &array(logical), self.model().stats());
    }

    pub(super) fn audit(&mut self) {
        for key in KEYS {
            self.key = key;
            self.compare_stats();
            self.query(format!("XS.RANGE {key} - +"), array(self.model().entries.iter().map(entry)));
            let scheduled = self.model().scheduled.iter();
            let scheduled =
                scheduled.map(|(&(due, ticket), body)| array([int(ticket), int(due), body.reply()]));
            self.query(format!("XS.SCHEDULE LIST {key}"), array(scheduled));
            let groups = self.deployment.primary().line(&format!("XS.INFO GROUPS {key}"));
            self.model()
                .groups
                .keys()
                .zip(groups.items())
                .for_each(|(name, info)| self.audit_group(name, info));
        }
        self.deployment.assert_copies_agree();
    }

    fn audit_group(&self, name: &str, info: &Reply) {
        let (key, group, now) = (self.key, &self.model().groups[name], self.deployment.now());
        assert_eq!(info["last-delivered-id"], bulk(group.cursor));
        self.compare_pending(name, (Id::MIN, Id::MAX), 1 << 40, None, None);
        let letters = group.dead.iter().map(|(id, letter)| {
            array([
                bulk(id),
                letter.body.reply(),
                int(letter.deliveries),
                int(letter.died_at),
                bulk(&letter.reason),
            ])
        });
        self.query(format!("XS.DEAD LIST {key} {name} - +"), array(letters));
        let line = format!("XS.INFO CONSUMERS {key} {name}");
        let listed = self.deployment.primary().line(&line);
        let listed =
            listed.items().iter().map(|it| array(["name", "pending", "idle"].map(|field| it[field].clone())));
        let consumers = group.consumers.iter().map(|(name, &seen)| {
            array([bulk(name), int(group.held_by(name).len()), int(now.saturating_sub(seen))])
        });
        compare(&line, &array(listed), Ok(array(consumers)));
    }
}
