//! The space of workloads, and the one that a seed stands for.

use std::fmt;

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use crate::data::{Data, bytes_sent};

/// A workload adds as many entries as stay within all of these.
const MOST_ENTRIES: usize = 60_000;
const MOST_BYTES: usize = 30_000_000;
const MOST_FIELDS: usize = 600_000;
const FEWEST_PER_STREAM: usize = 8;

/// What bounds a stream. A number is the percentage of its entries that stay.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Limit {
    None,
    MaxLen(usize),
    MinId(usize),
    /// The native side trims to the same length.
    MaxBytes(usize),
    /// The native side deletes what the last group acknowledges.
    Unacked,
}

/// Where readers without a group read.
#[derive(Clone, Copy, Debug)]
pub enum Reading {
    Forwards,
    Backwards,
    AtRandom,
    Newest,
}

/// What workers ask about their pending entries.
#[derive(Clone, Copy, Debug)]
pub enum Recovery {
    History,
    Claim,
    AutoClaim,
    ListOwn,
    ListIdle,
}

#[derive(Clone, Copy, Debug)]
pub enum Order {
    Oldest,
    Newest,
    Shuffled,
}

#[derive(Clone, Copy)]
pub struct Workload {
    pub seed: u64,
    pub data: Data,
    pub entry_bytes: usize,
    pub streams: usize,
    /// Entries that each stream gets.
    pub length: usize,
    pub ids_per_ms: usize,
    pub limit: Limit,
    pub readers: usize,
    pub reading: Reading,
    /// Entries in each read, acknowledgement and deletion.
    pub count: usize,
    pub groups: usize,
    pub consumers: usize,
    /// On our side only. No reply depends on it.
    pub policy: &'static str,
    pub recovery: Recovery,
    /// Of acknowledgements and deletions.
    pub order: Order,
    /// The percentage of deliveries that are never acknowledged.
    pub stuck: u32,
    pub idles_after_adding: bool,
    pub idles_after_delivering: bool,
}

fn pick<T: Copy>(rng: &mut SmallRng, choices: &[T]) -> T {
    choices[rng.random_range(0..choices.len())]
}

fn draw_data(rng: &mut SmallRng) -> Data {
    use Data::*;
    let bytes = pick(rng, &[10, 100, 2000, 20_000, 200_000]);
    let text = Text { fields: pick(rng, &[1, 5, 50]).min(bytes), bytes, mixed: rng.random_bool(0.25) };
    let realistic = pick(rng, &[Small, Sensor, Metrics, Logs, Orders, Ticks, Json, Json, Jobs, Random]);
    pick(rng, &[text, realistic, realistic])
}

impl Workload {
    pub fn draw(seed: u64) -> Workload {
        let rng = &mut SmallRng::seed_from_u64(seed);
        let data = draw_data(rng);
        let sample = data.entries().next().expect("entries never end");
        let entry_bytes = bytes_sent(&sample);
        let entries = MOST_ENTRIES.min(MOST_BYTES / entry_bytes).min(MOST_FIELDS / sample.len());
        let streams = pick(rng, &[1, 1, 10, 300, 3000]).min(entries / FEWEST_PER_STREAM);
        let kept = pick(rng, &[1, 20, 60]);
        let capped = pick(rng, &[Limit::MaxLen(kept), Limit::MinId(kept), Limit::MaxBytes(kept)]);
        Workload {
            seed,
            data,
            entry_bytes,
            streams,
            length: entries / streams,
            ids_per_ms: pick(rng, &[1, 50]),
            limit: pick(rng, &[Limit::None, Limit::None, Limit::Unacked, capped, capped]),
            readers: pick(rng, &[1, 20, 500]),
            reading: pick(rng, &[Reading::Forwards, Reading::Backwards, Reading::AtRandom, Reading::Newest]),
            count: pick(rng, &[1, 10, 100]),
            groups: pick(rng, &[1, 3, 30, 1000]).min(10_000 / streams),
            consumers: pick(rng, &[1, 10, 2000]),
            policy: pick(rng, &["", "LEASE 3600000", "LEASE 3600000 MAXPENDING 1000000 CONSUMERTTL 3600000"]),
            recovery: pick(
                rng,
                &[
                    Recovery::History,
                    Recovery::Claim,
                    Recovery::AutoClaim,
                    Recovery::ListOwn,
                    Recovery::ListIdle,
                ],
            ),
            order: pick(rng, &[Order::Oldest, Order::Newest, Order::Shuffled]),
            stuck: pick(rng, &[0, 1, 30]),
            idles_after_adding: rng.random_bool(0.6),
            idles_after_delivering: rng.random_bool(0.4),
        }
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Workload { data, entry_bytes, streams, length, ids_per_ms, limit, count, .. } = self;
        let Workload { readers, reading, groups, consumers, policy, recovery, order, stuck, .. } = self;
        let idle = |idles| if idles { ", idle" } else { "" };
        write!(
            f,
            "{streams} streams of {length} × {entry_bytes} B, {data:?}, {ids_per_ms} per ms, limit {limit:?}"
        )?;
        write!(f, "{}; COUNT {count}; {readers} readers {reading:?}; ", idle(self.idles_after_adding))?;
        write!(f, "{groups} groups [{policy}] of {consumers}{}; ", idle(self.idles_after_delivering))?;
        write!(f, "{recovery:?}; settled {order:?}, {stuck}% stuck")
    }
}
