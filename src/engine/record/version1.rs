//! Reading format 1, which release 0.1.0 wrote. Nothing else knows how it differs.
//!
//! It wrote settings as bare fields, and some changes to a group as requests, whose outcome the reader worked out. The
//! rules for that are fixed here, apart from the planner's, which are free to change.

use std::collections::HashSet;
use std::sync::Arc;

use super::Step;
use crate::engine::base::time;
use crate::engine::entry::format::Ids;
use crate::engine::entry::id::Id;
use crate::engine::group::pending::Record;
use crate::engine::group::{
    Change, Fate, Group, Passage, Policy, Recount, Release, Runs, extend_runs, fates,
};
use crate::engine::log::{Log, Trust};
use crate::engine::report::Report;
use crate::engine::stream::effect::{Effect, Totals};
use crate::engine::stream::retention::Settings;
use crate::engine::stream::{Span, Stream};
use crate::engine::wire::format::{Format, format_enum, format_struct};
use crate::engine::wire::{Corrupt, Reader};

const GROUP: u8 = 10;
const CONFIGURE: u8 = 11;
const RESTORE_TOTALS: u8 = 22;
const SET_POLICY: u8 = 14;
const LEASE_EXPIRED: &[u8] = b"lease-expired";

format_enum! {
    pub enum Asked<'a> {
        /// The lowest `turns` held entries whose turn has come, then up to `steps` entries above the cursor.
        2 => Deliver { consumer: &'a [u8], at: u64, turns: u64, steps: u64, noack: bool },
        6 => Expire { ids: Ids<'a> },
        7 => Nack { how: Nack<'a>, ids: Ids<'a> },
        9 => Bury { at: u64, ids: Ids<'a> },
        15 => RemoveConsumer { consumer: &'a [u8], at: u64 },
    }
}

format_struct! {
    pub struct Nack<'a> {
        mode: Mode,
        at: u64,
        delay_ms: Option<u64>,
        deliveries: Option<u64>,
        reason: Option<&'a [u8]>,
        force: bool,
    }
}

format_enum! {
    pub enum Mode {
        0 => Silent,
        1 => Fail,
        2 => Fatal,
    }
}

pub struct Request<'a> {
    name: &'a [u8],
    asked: Asked<'a>,
}

/// Reads and writes a struct as these of its fields, in this order and without tags.
macro_rules! bare_fields {
    ($read:ident, $write:ident, $name:ident { $($field:ident: $type:ty),* }) => {
        fn $read(input: &mut Reader) -> Result<$name, Corrupt> {
            Ok($name { $($field: <$type>::get(input)?),* })
        }

        fn $write($name { $($field),* }: &$name, out: &mut Vec<u8>) {
            $($field.put(out);)*
        }
    };
}

bare_fields!(
    read_settings,
    put_settings,
    Settings {
        drops_finished: bool,
        max_len: u64,
        max_bytes: u64,
        max_age_ms: u64,
        evicts: bool,
        counts_ids: bool
    }
);
bare_fields!(read_policy, put_policy, Policy {
    lease_ms: u64, backoff_min_ms: u64, backoff_max_ms: u64, max_deliver: u64, max_pending: u64,
    order_by: Option<Arc<[u8]>>, max_held: u64, consumer_ttl_ms: u64, is_paused: bool
});

pub fn read<'a>(input: &mut Reader<'a>) -> Result<Step<'a>, Corrupt> {
    let mut rest = *input;
    let effect = match rest.byte()? {
        CONFIGURE => Effect::Configure { settings: read_settings(&mut rest)? },
        RESTORE_TOTALS => {
            let (settings, delivered) = (read_settings(&mut rest)?, Vec::<Span>::get(&mut rest)?);
            let (last_ticket, remembered, duplicates) = (rest.number()?, rest.number()?, rest.number()?);
            Effect::RestoreTotals {
                totals: Box::new(Totals { settings, delivered, last_ticket, remembered, duplicates }),
            }
        }
        GROUP => {
            let name = rest.string()?;
            let change = match rest.rest().first() {
                Some(2 | 6 | 7 | 9 | 15) => {
                    let asked = Asked::get(&mut rest)?;
                    *input = rest;
                    return Ok(Step::Version1(Request { name, asked }));
                }
                Some(&SET_POLICY) => {
                    rest.byte()?;
                    Change::SetPolicy { policy: read_policy(&mut rest)?, at: rest.number()? }
                }
                _ => Change::get(&mut rest)?,
            };
            Effect::Group { name, change }
        }
        _ => return Effect::get(input).map(Step::Effect),
    };
    *input = rest;
    Ok(Step::Effect(effect))
}

/// Writes an effect of a snapshot as format 1 did, which is what the digest hashes.
pub fn put(effect: &Effect, out: &mut Vec<u8>) {
    match effect {
        Effect::Group { name, change: Change::SetPolicy { policy, at } } => {
            out.push(GROUP);
            name.put(out);
            out.push(SET_POLICY);
            put_policy(policy, out);
            at.put(out);
        }
        Effect::RestoreTotals { totals } => {
            out.push(RESTORE_TOTALS);
            put_settings(&totals.settings, out);
            totals.delivered.put(out);
            [totals.last_ticket, totals.remembered, totals.duplicates]
                .iter()
                .for_each(|number| number.put(out));
        }
        _ => effect.put(out),
    }
}

impl Request<'_> {
    /// Returns how many things changed.
    pub fn carry_out(&self, stream: &mut Stream, report: &mut Report) -> Result<u64, Corrupt> {
        let name = self.name;
        let group = stream.group(name).ok_or(Corrupt("a group does not exist"))?;
        let mut apply =
            |stream: &mut Stream, change| stream.apply(&Effect::Group { name, change }, Trust::None, report);
        let (record_of, bury) = (|id| group.pending().get(id), |at| Fate::Die { at, reason: LEASE_EXPIRED });
        let listed: Vec<Id>;
        let change = match self.asked {
            Asked::Deliver { consumer, at, turns, steps, noack } => {
                let held = group.ready_ids().take(turns as usize).collect();
                Change::Deliver { consumer, at, noack, held, runs: runs(group, stream.log(), steps) }
            }
            Asked::Expire { ref ids } => {
                let running: Vec<Record> =
                    ids.iter().copied().filter_map(record_of).filter(Record::is_busy).collect();
                listed = running.iter().map(|record| record.id).collect();
                let fate =
                    |at: usize| failure(group, running[at].deliveries, running[at].due, None, LEASE_EXPIRED);
                Change::Fail { fates: fates(&listed, fate) }
            }
            Asked::Nack { ref how, ref ids } => nack(group, how, ids),
            Asked::Bury { at, ref ids } => Change::Fail { fates: fates(ids, |_| bury(at)) },
            Asked::RemoveConsumer { consumer, at } => {
                let owned = group
                    .consumers()
                    .find(consumer)
                    .into_iter()
                    .flat_map(|it| group.pending().owned_from(it, Id::MIN));
                listed = owned
                    .filter(|record| is_spent(group, record.deliveries))
                    .map(|record| record.id)
                    .collect();
                apply(stream, Change::Fail { fates: fates(&listed, |_| bury(at)) })?;
                Change::RemoveConsumer { consumer, at }
            }
        };
        apply(stream, change)
    }
}

fn runs(group: &Group, log: &Log, steps: u64) -> Runs {
    let (mut runs, mut entries, mut taken) = (Runs::new(), log.cursor(), HashSet::new());
    for step in 0..steps {
        let Some(id) = (if step == 0 { entries.seek_after(group.cursor()) } else { entries.advance() })
        else {
            break;
        };
        let mut must_wait = |value: &[u8]| group.is_in_use(value) || !taken.insert(value.to_vec());
        let passage = match group.skips(id) {
            true => Passage::Skip,
            false if group.order_value(&mut entries).is_some_and(&mut must_wait) => Passage::Hold,
            false => Passage::Deliver,
        };
        extend_runs(&mut runs, passage, 1);
    }
    runs
}

fn nack<'a>(group: &Group, how: &Nack<'a>, ids: &'a [Id]) -> Change<'a> {
    let &Nack { at, delay_ms, reason, force, .. } = how;
    let recount = match (how.deliveries, &how.mode) {
        (Some(deliveries), _) => Recount::Set { deliveries },
        (None, Mode::Silent) => Recount::Refund,
        (None, Mode::Fatal) if !group.policy().has_lease() => {
            Recount::Set { deliveries: Record::MAX_DELIVERIES }
        }
        (None, _) => Recount::Keep,
    };
    let fate = |place: usize| {
        let deliveries =
            group.deliveries_after(&group.pending().get(ids[place]).unwrap_or_default(), recount);
        match how.mode {
            Mode::Silent => failure(group, deliveries, at, delay_ms.or(Some(0)), b"nack"),
            Mode::Fail => failure(group, deliveries, at, delay_ms, b"nack"),
            Mode::Fatal => Fate::Die { at, reason: b"nack" },
        }
    };
    Change::Release { how: Release { at, recount, reason, force }, fates: fates(ids, fate) }
}

fn is_spent(group: &Group, deliveries: u64) -> bool {
    (1..=deliveries).contains(&group.policy().max_deliver)
}

fn failure(
    group: &Group,
    deliveries: u64,
    at: u64,
    wait_ms: Option<u64>,
    reason: &'static [u8],
) -> Fate<'static> {
    let Policy { backoff_min_ms, backoff_max_ms, .. } = *group.policy();
    let backoff_ms =
        backoff_min_ms.saturating_mul(1 << deliveries.saturating_sub(1).min(63)).min(backoff_max_ms);
    match is_spent(group, deliveries) {
        true => Fate::Die { at, reason },
        false => Fate::Retry { due: time::after(at, wait_ms.unwrap_or(backoff_ms)) },
    }
}
