//! Idempotent appends: what each producer sent lately, so that a repeat gets the first reply.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::RangeInclusive;
use std::sync::Arc;

use foldhash::HashMap;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128_with_seed};

use crate::engine::base::lazy::Vacant;
use crate::engine::base::spare::ReleaseSpare;
use crate::engine::base::time::{self, NEVER};
use crate::engine::base::{memory, work};
use crate::engine::entry::fields::Fields;
use crate::engine::entry::id::Id;
use crate::engine::wire::format::format_struct;

format_struct! {
    #[derive(Copy)]
    pub struct DedupSettings {
        pub duration_s: u64,
        /// Appends remembered per producer.
        pub max_size: u64,
    }
}

impl DedupSettings {
    pub const DEFAULT: DedupSettings = DedupSettings { duration_s: 100, max_size: 10_000 };
    pub const DURATIONS_S: RangeInclusive<u64> = 1..=86_400;
    pub const MAX_SIZES: RangeInclusive<u64> = 1..=1_000_000;
}

format_struct! {
    /// One remembered append.
    #[derive(Copy)]
    pub struct Memo {
        pub first: Id,
        pub last: Id,
        pub at: u64,
    }
}

impl Memo {
    /// How many entries were appended. Their IDs rose in the first part under `IDS COUNTER`, and else in the second.
    pub fn count(&self) -> u64 {
        let steps = match self.last.seq.wrapping_sub(self.first.seq) {
            0 => self.last.ms.wrapping_sub(self.first.ms),
            steps => steps,
        };
        steps.saturating_add(1)
    }
}

/// The token of `IDMPAUTO`: a hash of the pairs that ignores their order. It is stored, so it can never change.
pub fn content_token(fields: Fields) -> [u8; 16] {
    fields
        .pairs()
        .map(|(name, value)| xxh3_128_with_seed(value, xxh3_64(name)))
        .fold(0, u128::wrapping_add)
        .to_le_bytes()
}

const FEW_MEMOS: usize = 16;

/// Remembers at least one append.
#[derive(Clone, Debug, Default)]
struct Producer {
    /// Tokens with their times, oldest first.
    arrivals: VecDeque<(u64, Arc<[u8]>)>,
    memos: HashMap<Arc<[u8]>, Memo>,
    counted_bytes: usize,
}

impl Producer {
    /// Brings the lists' share of `total` up to date.
    fn recount(&mut self, total: &mut usize) {
        let bytes = memory::allocated(self.arrivals.capacity() * size_of::<(u64, Arc<[u8]>)>())
            + memory::table::<(Arc<[u8]>, Memo)>(self.memos.capacity());
        *total = *total + bytes - std::mem::replace(&mut self.counted_bytes, bytes);
    }
}

#[derive(Clone, Debug)]
pub struct Dedup {
    settings: DedupSettings,
    producers: BTreeMap<Arc<[u8]>, Producer>,
    /// Producers by the time of their oldest memo.
    by_age: BTreeSet<(u64, Arc<[u8]>)>,
    tracked: u64,
    /// Taken by names, tokens and the producers' lists.
    heap_bytes: usize,
    pub(in crate::engine) remembered: u64,
    pub(in crate::engine) duplicates: u64,
}

impl Vacant for Dedup {
    fn vacant() -> &'static Self {
        static VACANT: Dedup = Dedup {
            settings: DedupSettings::DEFAULT,
            producers: BTreeMap::new(),
            by_age: BTreeSet::new(),
            tracked: 0,
            heap_bytes: 0,
            remembered: 0,
            duplicates: 0,
        };
        &VACANT
    }
}

impl Dedup {
    pub fn settings(&self) -> DedupSettings {
        self.settings
    }

    pub fn producer_count(&self) -> u64 {
        self.producers.len() as u64
    }

    pub fn tracked(&self) -> u64 {
        self.tracked
    }

    pub fn remembered(&self) -> u64 {
        self.remembered
    }

    pub fn duplicates(&self) -> u64 {
        self.duplicates
    }

    pub fn find(&self, producer: &[u8], token: &[u8]) -> Option<Memo> {
        self.producers.get(producer)?.memos.get(token).copied()
    }

    /// Producers, tokens and memos: by producer, oldest first.
    pub fn iter(&self) -> impl Iterator<Item = (&[u8], &[u8], Memo)> {
        self.producers.iter().flat_map(|(name, producer)| {
            producer.arrivals.iter().map(move |(_, token)| (&**name, &**token, producer.memos[token]))
        })
    }

    /// When the oldest memo goes. Rounded up to a second, so that a steady producer costs one step a second.
    pub(in crate::engine) fn deadline(&self) -> u64 {
        self.by_age.first().map_or(NEVER, |oldest| {
            time::after(oldest.0 / 1000 * 1000, (self.settings.duration_s + 1) * 1000)
        })
    }

    /// Memos made before this time are past their deadline.
    pub(in crate::engine) fn cutoff(&self, now: u64) -> u64 {
        (now / 1000).saturating_sub(self.settings.duration_s) * 1000
    }

    pub(in crate::engine) fn heap_size(&self) -> usize {
        memory::tree::<(Arc<[u8]>, Producer, u64, Arc<[u8]>)>(self.producers.len()) + self.heap_bytes
    }

    pub(super) fn is_sound(&self) -> bool {
        let is_listed = |(name, producer): (&Arc<[u8]>, &Producer)| {
            producer.arrivals.front().is_some_and(|oldest| self.by_age.contains(&(oldest.0, name.clone())))
                && producer.arrivals.len() == producer.memos.len()
        };
        let of_producers = self.producers.iter().map(|(name, producer)| name.len() + producer.counted_bytes);
        let of_tokens = self.iter().map(|(_, token, _)| Self::token_size(token));
        self.producers.iter().all(is_listed)
            && self.by_age.len() == self.producers.len()
            && self.iter().count() as u64 == self.tracked
            && of_producers.chain(of_tokens).sum::<usize>() == self.heap_bytes
    }

    /// As in Redis, new settings forget everything.
    pub(in crate::engine) fn configure(&mut self, settings: DedupSettings) {
        *self = Dedup {
            settings,
            remembered: self.remembered,
            duplicates: self.duplicates,
            ..Dedup::vacant().clone()
        };
    }

    /// Says whether the token was new.
    pub(in crate::engine) fn remember(&mut self, name: &[u8], token: &[u8], memo: Memo) -> bool {
        if !self.producers.contains_key(name) {
            let name = Arc::<[u8]>::from(name);
            self.heap_bytes += name.len();
            self.by_age.insert((memo.at, name.clone()));
            self.producers.insert(name, Producer::default());
        }
        let producer = self.producers.get_mut(name).expect("it was just made");
        if producer.memos.contains_key(token) {
            return false;
        }
        let token = Arc::<[u8]>::from(token);
        self.heap_bytes += Self::token_size(&token);
        producer.memos.insert(token.clone(), memo);
        producer.arrivals.push_back((memo.at, token));
        producer.recount(&mut self.heap_bytes);
        self.tracked += 1;
        self.remembered = self.remembered.saturating_add(1);
        if producer.arrivals.len() as u64 > self.settings.max_size {
            self.forget_oldest(name);
        }
        true
    }

    pub(in crate::engine) fn expire(&mut self, before: u64, most: u64) -> u64 {
        let mut expired = 0;
        while let Some((_, name)) = self.by_age.first().filter(|oldest| oldest.0 < before && expired < most) {
            self.forget_oldest(&name.clone());
            expired += 1;
        }
        expired
    }

    fn forget_oldest(&mut self, name: &[u8]) {
        work::count(1, 0);
        let producer = self.producers.get_mut(name).expect("the producer exists");
        let (at, token) = producer.arrivals.pop_front().expect("a producer has a memo");
        producer.memos.remove(&token);
        self.tracked -= 1;
        self.heap_bytes -= Self::token_size(&token);
        let next_at = producer.arrivals.front().map(|next| next.0);
        if next_at == Some(at) {
            return;
        }
        producer.arrivals.release_spare(FEW_MEMOS);
        producer.memos.release_spare(FEW_MEMOS);
        producer.recount(&mut self.heap_bytes);
        let (_, name) = self.by_age.take(&(at, name.into())).expect("a producer is listed by age");
        match next_at {
            Some(next_at) => _ = self.by_age.insert((next_at, name)),
            None => {
                self.heap_bytes -= name.len() + producer.counted_bytes;
                self.producers.remove(&name);
            }
        }
    }

    fn token_size(token: &[u8]) -> usize {
        memory::allocated(2 * size_of::<usize>() + token.len())
    }
}
