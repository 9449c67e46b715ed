//! What applying effects did, for the reply and for whoever watches the key.

use crate::engine::entry::id::Id;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    Created,
    Added,
    Trimmed,
    Deleted,
    LastIdSet,
    Configured,
    Scheduled,
    GroupCreated,
    GroupConfigured,
    CursorSet,
    GroupDestroyed,
    ConsumerCreated,
    ConsumerRemoved,
    Died,
}

/// Whose readers may have something new to read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scope {
    #[default]
    Nobody,
    /// The group at this position.
    Group(u32),
    Everybody,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Events {
    kinds: u16,
    scope: Scope,
}

impl Events {
    pub fn insert(&mut self, event: Event) {
        self.kinds |= 1 << event as u16;
    }

    pub fn contains(self, event: Event) -> bool {
        self.kinds >> event as u16 & 1 == 1
    }

    pub fn is_empty(self) -> bool {
        self.kinds == 0
    }

    pub fn scope(self) -> Scope {
        self.scope
    }

    pub(in crate::engine) fn widen(&mut self, scope: Scope) {
        self.scope =
            if self.scope == Scope::Nobody || self.scope == scope { scope } else { Scope::Everybody };
    }
}

/// Kept between calls, so that the common ones allocate nothing.
#[derive(Debug, Default)]
pub struct Report {
    pub has_changed: bool,
    pub events: Events,
    /// The entries given to a consumer, in order.
    pub delivered: Vec<Id>,
    /// The entries that a group has just finished with, when retention needs to know.
    pub(in crate::engine) finished: Vec<Id>,
    pub(in crate::engine) wants_finished: bool,
}

impl Report {
    pub(in crate::engine) fn finish(&mut self, ids: &[Id]) {
        if self.wants_finished {
            self.finished.extend_from_slice(ids);
        }
    }

    /// The deliveries from the `from`-th on need no acknowledgement.
    pub(in crate::engine) fn finish_delivered(&mut self, from: usize) {
        if self.wants_finished {
            self.finished.extend_from_slice(&self.delivered[from..]);
        }
    }

    /// Readies it for the next call, keeping no more than `most` IDs' worth of memory.
    pub fn reset(&mut self, most: usize) {
        self.events = Events::default();
        for ids in [&mut self.delivered, &mut self.finished] {
            ids.clear();
            ids.shrink_to(most);
        }
    }
}
