//! A whole stream as the effects that rebuild it. The RDB, `DUMP`, AOF rewrites and the digest all use them.

use super::Step;
use crate::engine::group::{Change, Policy};
use crate::engine::log::{StoredPart, Trust};
use crate::engine::report::Report;
use crate::engine::stream::Stream;
use crate::engine::stream::dedup::DedupSettings;
use crate::engine::stream::effect::{Effect, Totals};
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
            super::append(&mut record, &effect);
        };
        add(Effect::Create);
        add(Effect::SetMarks { marks: self.marks });
        self.log.store(|part| {
            add(match part {
                StoredPart::Volume { earlier, bytes } => Effect::RestoreVolume { earlier, bytes },
                StoredPart::Block { block, volumes } if volumes.is_empty() => Effect::RestoreBlock { block },
                StoredPart::Block { block, volumes } => Effect::RestoreSharingBlock { block, volumes },
                StoredPart::Rows(rows) => Effect::RestoreRows { rows },
            });
        });
        if self.rejected() > 0 {
            add(Effect::Reject { count: self.rejected() });
        }
        self.describe(&mut add);
        emit(&record);
    }

    /// Everything but the entries and marks.
    pub(super) fn describe(&self, add: &mut impl FnMut(Effect)) {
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
        let steps = super::parse(record)?;
        self.is_whole = matches!(steps.last(), Some(Step::Effect(Effect::RestoreTotals { .. })));
        self.stream.replay(&steps, std::mem::take(&mut self.is_new), self.trust, &mut Report::default())
    }

    pub fn finish(self) -> Result<Stream, Corrupt> {
        ensure(self.is_whole, "the data ends early").map(|()| self.stream)
    }
}
