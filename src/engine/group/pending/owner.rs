//! How many records one consumer holds, and roughly where.

use smallvec::SmallVec;

use crate::engine::base::lazy::Vacant;
use crate::engine::base::slots::Slots;
use crate::engine::entry::id::Id;

/// The ranges of IDs that cover all of a consumer's records, in order. Records within a few pages of each other
/// share a range, so finding a consumer's records takes time in proportion to their number, and costs next to no
/// memory when they lie close together.
#[derive(Clone, Debug, Default)]
pub struct Owner {
    pub count: u64,
    pub spans: SmallVec<[(Id, Id); 1]>,
    /// Records that have left since the spans were exact.
    lost: u64,
}

impl Vacant for Slots<Owner> {
    fn vacant() -> &'static Self {
        static VACANT: Slots<Owner> = Slots::EMPTY;
        &VACANT
    }
}

impl Owner {
    /// Counts a new record. A span that ends at or after `nearby` is stretched to cover it.
    pub fn gain(&mut self, id: Id, nearby: impl FnOnce() -> Id) {
        self.count += 1;
        let later = match self.spans.last() {
            Some(last) if last.0 <= id => self.spans.len(),
            _ => self.spans.partition_point(|span| span.0 <= id),
        };
        match later.checked_sub(1).map(|at| &mut self.spans[at]) {
            Some(span) if span.1 >= id => {}
            Some(span) if span.1 >= nearby() => span.1 = id,
            _ => self.spans.insert(later, (id, id)),
        }
    }

    /// Counts the records that follow `first` up to `last`, above which the group has none.
    pub fn gain_last(&mut self, count: u64, first: Id, last: Id) {
        self.count += count;
        self.spans.truncate(self.spans.partition_point(|span| span.0 <= first));
        self.spans.last_mut().expect("a span covers the first record").1 = last;
        if self.spans.capacity() > 4 * self.spans.len() {
            self.spans.shrink_to_fit();
        }
    }

    pub fn lose(&mut self, count: u64) {
        self.count -= count;
        self.lost += count;
        if self.count == 0 {
            *self = Owner::default();
        }
    }

    /// Whether most spans must be empty by now, or may cover far more of the group's `total` than is its own.
    pub fn is_stale(&self, total: u64) -> bool {
        self.spans.len() as u64 > 2 * self.count + 2 || self.lost.min(total) > 1024 + 32 * self.count
    }

    pub fn heap_size(&self) -> usize {
        if self.spans.spilled() { self.spans.capacity() * size_of::<(Id, Id)>() } else { 0 }
    }
}
