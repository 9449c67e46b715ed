//! A whole stream as the effects that rebuild it. The RDB, `DUMP`, AOF rewrites and the digest all use them.

use xxhash_rust::xxh3::Xxh3Default;

use crate::engine::entry::id::Id;
use crate::engine::group::{Change, Policy};
use crate::engine::log::{StoredPart, Trust};
use crate::engine::report::Report;
use crate::engine::stream::Stream;
use crate::engine::stream::dedup::DedupSettings;
use crate::engine::stream::effect::{Effect, Totals};
use crate::engine::wire::format::Format;
use crate::engine::wire::{Corrupt, ensure};

/// A record ends with the effect that takes it past this size.
const RECORD_BYTES: usize = 128 << 10;

impl Stream {
    /// Emits records that rebuild the stream when replayed in order on a missing key.
    pub fn save(&self, mut emit: impl FnMut(&[u8])) {
        let mut record = Vec::new();
        let mut add = |effect: Effect| {
            if record.len() >= RECORD_BYTES {
                emit(&record);
                record.clear();
            }
            effect.append_to(&mut record);
        };
        add(Effect::Create);
        add(Effect::SetMarks { marks: self.marks });
        for part in self.log.parts() {
            add(match part {
                StoredPart::Block(block) => Effect::RestoreBlock { block },
                StoredPart::Rows(rows) => Effect::RestoreRows { rows },
            });
        }
        if self.rejected() > 0 {
            add(Effect::Reject { count: self.rejected() });
        }
        self.describe(&mut add);
        emit(&record);
    }

    /// A hash of the logical state. It leaves out the count of refused appends, since a failed command changes nothing.
    pub fn digest(&self) -> u128 {
        let (mut hash, mut bytes) = (Xxh3Default::new(), Vec::new());
        let mut add = |put: &mut dyn FnMut(&mut Vec<u8>)| {
            bytes.clear();
            put(&mut bytes);
            hash.update(&bytes);
        };
        add(&mut |out| (self.marks.put(out), self.log.len().put(out), self.bytes().put(out)).0);
        let mut entries = self.log.cursor();
        let mut next = entries.seek(Id::MIN);
        while let Some(id) = next {
            add(&mut |out| (id.put(out), entries.fields().put(out)).0);
            next = entries.advance();
        }
        self.describe(&mut |effect| add(&mut |out| effect.put(out)));
        hash.digest128()
    }

    /// Everything but the entries and marks.
    fn describe(&self, add: &mut impl FnMut(Effect)) {
        for group in self.groups() {
            let name = group.name();
            add(Effect::CreateGroup { name, cursor: group.cursor(), entries_read: group.entries_read() });
            if *group.policy() != Policy::NONE {
                add(Effect::Group {
                    name,
                    change: Change::SetPolicy { policy: group.policy().clone(), at: 0 },
                });
            }
            group.store(|part| add(Effect::Group { name, change: Change::Restore { part } }));
        }
        for (booking, fields) in self.schedule.after(None) {
            add(Effect::Schedule { ticket: booking.ticket, due: booking.due, fields });
        }
        if self.dedup.settings() != DedupSettings::DEFAULT {
            add(Effect::ConfigureDedup { settings: self.dedup.settings() });
        }
        for (producer, token, memo) in self.dedup.iter() {
            add(Effect::Remember { producer, token, memo });
        }
        // The settings come last, so that no rule acts on a stream that is half rebuilt.
        let totals = Totals {
            settings: *self.settings(),
            delivered: self.groups.delivered().to_vec(),
            last_ticket: self.schedule.last_ticket,
            remembered: self.dedup.remembered,
            duplicates: self.dedup.duplicates,
        };
        add(Effect::RestoreTotals { totals: Box::new(totals) });
    }

    /// Applies a record's effects to a stream that `is_new` or not. Stops at the first that does not fit, which
    /// leaves the stream sound but partly changed.
    pub fn replay(
        &mut self,
        effects: &[Effect],
        is_new: bool,
        trust: Trust,
        report: &mut Report,
    ) -> Result<(), Corrupt> {
        let replayed = effects.iter().enumerate().try_for_each(|(index, effect)| {
            match (matches!(effect, Effect::Create), is_new && index == 0) {
                (true, false) => return Err(Corrupt("the key exists already")),
                (false, true) => return Err(Corrupt("the key does not exist")),
                _ => {}
            }
            ensure(self.apply(effect, trust, report)? > 0, "it does not fit the stream's state")
        });
        self.conclude(report);
        replayed
    }
}

/// Rebuilds a stream from the records of [`Stream::save`].
pub struct Loader {
    stream: Stream,
    trust: Trust,
    is_new: bool,
    is_whole: bool,
}

impl Loader {
    pub fn new(trust: Trust) -> Loader {
        Loader { stream: Stream::default(), trust, is_new: true, is_whole: false }
    }

    pub fn load(&mut self, record: &[u8]) -> Result<(), Corrupt> {
        let effects = Effect::parse_record(record)?;
        self.is_whole = matches!(effects.last(), Some(Effect::RestoreTotals { .. }));
        self.stream.replay(&effects, std::mem::take(&mut self.is_new), self.trust, &mut Report::default())
    }

    pub fn finish(self) -> Result<Stream, Corrupt> {
        ensure(self.is_whole, "the data ends early").map(|()| self.stream)
    }
}
