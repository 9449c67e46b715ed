//! Checks a pending list's counts and indexes against its records.

use std::collections::BTreeMap;

use super::{Fenced, Pending, Queue, Record};
use crate::engine::entry::id::Id;
use crate::engine::wire::{Corrupt, ensure};

impl Pending {
    /// `may_be_refused` says which records a search of the idle queue may have ruled out.
    pub fn check(&self, mut may_be_refused: impl FnMut(Id) -> bool) -> Result<(), Corrupt> {
        let (mut previous, mut totals, mut owned) = (None, [0; 3], BTreeMap::new());
        for Fenced { fence, page } in &self.pages {
            ensure(page.count() > 0 && page.count() == page.records().count(), "a page's count is wrong")?;
            ensure(previous < Some(*fence) && *fence <= page.id(0), "a page's fence is misplaced")?;
            for record @ Record { id, owner, .. } in page.records() {
                ensure(previous.replace(id) < Some(id), "pending records are out of order")?;
                let is_above = |queue: Queue| page.floors[queue as usize].get() <= record.key(queue);
                ensure(is_above(Queue::Leased) && is_above(Queue::Waiting), "a page's floor is too high")?;
                ensure(
                    is_above(Queue::Idle) || (page.has_refused.get() && may_be_refused(id)),
                    "a page's floor hides a record that can be claimed",
                )?;
                let counts = [true, record.is_busy(), owner.is_none()];
                totals.iter_mut().zip(counts).for_each(|(total, counts)| *total += u64::from(counts));
                if let Some(owner) = owner {
                    let spans = self.owners.get(owner).map_or(&[][..], |owner| &owner.spans);
                    let span = spans.get(spans.partition_point(|span| span.1 < id));
                    ensure(span.is_some_and(|span| span.0 <= id), "a consumer's spans miss a record")?;
                    *owned.entry(owner).or_default() += 1;
                }
            }
        }
        ensure(totals == [self.len, self.busy, self.released], "a count of pending records is wrong")?;
        let counts = self.owners.iter().map(|(slot, owner)| (slot, owner.count));
        ensure(counts.filter(|count| count.1 > 0).eq(owned), "a consumer's count is wrong")?;
        let bounds = |spans: &[(Id, Id)]| spans.is_sorted_by(|one, next| one.1 < next.0);
        ensure(self.owners.iter().all(|(_, owner)| bounds(&owner.spans)), "a consumer's spans overlap")?;
        ensure(self.are_indexes_true(), "an index of pages is wrong")
    }
}
