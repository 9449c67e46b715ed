//! Where a search stands between two steps. The stream can change in between, so it holds only IDs.

use crate::engine::entry::id::Id;
use crate::engine::group::pending::{Pending, Record};

#[derive(Clone, Debug, Default)]
pub struct Bookmark {
    /// The last ID when a search for new entries began. Appends cannot then keep it going for ever.
    pub(super) last_id: Option<Id>,
    /// Where a search among pending records goes on, and what it has found.
    next: Option<Id>,
    found: Vec<Id>,
}

impl Bookmark {
    pub fn has_begun(&self) -> bool {
        self.last_id.is_some() || self.next.is_some()
    }

    /// What was found and is still pending, to be tested again, and then the records `from` where the search stands.
    pub(super) fn records<'a, Rest: Iterator<Item = Record>>(
        &'a self,
        pending: &'a Pending,
        start: Id,
        from: impl FnOnce(Id) -> Rest,
    ) -> impl Iterator<Item = Record> {
        self.found.iter().filter_map(|&id| pending.get(id)).chain(from(self.next.unwrap_or(start)))
    }

    /// Whether a search may stop at this record, which it cannot among those that it tests again.
    pub(super) fn is_new(&self, id: Id) -> bool {
        Some(id) > self.next
    }

    pub(super) fn stop_at(&mut self, next: Id, found: &[Record]) {
        (self.next, self.found) = (Some(next), found.iter().map(|record| record.id).collect());
    }
}
