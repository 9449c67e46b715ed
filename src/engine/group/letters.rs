//! A group's copies of entries: its dead letters, and those of them that are being retried.

use std::ops::Deref;
use std::sync::Arc;

use super::id_map::IdMap;
use crate::engine::entry::fields::OwnedFields;
use crate::engine::entry::id::Id;

#[derive(Clone, Debug)]
pub struct DeadLetter {
    pub fields: OwnedFields,
    pub deliveries: u64,
    pub died_at: u64,
    pub reason: Arc<[u8]>,
}

impl DeadLetter {
    fn size(&self) -> u64 {
        self.fields.get().size()
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Letters {
    by_id: IdMap<DeadLetter>,
    bytes: u64,
}

impl Letters {
    pub const NONE: Letters = Letters { by_id: IdMap::new(), bytes: 0 };

    /// Of names and values.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn heap_size(&self) -> usize {
        const PREFIXES_AND_REASON: usize = 48;
        self.by_id.heap_size() + self.len() * PREFIXES_AND_REASON + self.bytes as usize
    }

    pub fn is_sound(&self) -> bool {
        self.iter().map(|(_, letter)| letter.size()).sum::<u64>() == self.bytes
    }

    pub fn insert(&mut self, id: Id, letter: DeadLetter) {
        self.bytes += letter.size();
        self.bytes -= self.by_id.insert(id, letter).map_or(0, |old| old.size());
    }

    pub fn remove(&mut self, id: Id) -> Option<DeadLetter> {
        self.by_id.remove(id).inspect(|letter| self.bytes -= letter.size())
    }

    /// Takes out those of the IDs that it has.
    pub fn take(&mut self, ids: &[Id]) -> Letters {
        let mut taken = Letters::default();
        for &id in ids {
            self.remove(id).into_iter().for_each(|letter| taken.insert(id, letter));
        }
        taken
    }

    /// Takes in letters whose IDs it does not have.
    pub fn absorb(&mut self, other: Letters) {
        self.bytes += other.bytes;
        let mut other = other.by_id;
        if other.len() > self.len() {
            std::mem::swap(&mut self.by_id, &mut other);
        }
        other.into_items().for_each(|(id, letter)| _ = self.by_id.insert(id, letter));
    }
}

impl Deref for Letters {
    type Target = IdMap<DeadLetter>;

    fn deref(&self) -> &Self::Target {
        &self.by_id
    }
}
