//! A log's account of the volumes that its blocks share.

use std::sync::Arc;

use foldhash::HashMap;

use crate::engine::base::memory;
use crate::engine::codec::{History, Volume};

#[derive(Debug, Default)]
pub(super) struct Sharing {
    pub history: Arc<History>,
    /// For each volume's address, how many blocks and later volumes of this log refer to it.
    uses: HashMap<usize, u32>,
    /// The volumes of the snapshot that is being loaded, by which its blocks name them.
    pub restored: Vec<Arc<Volume>>,
}

/// A copy has a history of its own, or text that is later added to one key would end up in the other's snapshots.
impl Clone for Sharing {
    fn clone(&self) -> Self {
        Sharing { history: Arc::default(), uses: self.uses.clone(), restored: self.restored.clone() }
    }
}

impl Sharing {
    /// Returns the size of the volumes that were not in use before.
    pub fn hold(&mut self, last: &Arc<Volume>) -> usize {
        let is_new = |volume: &&Arc<Volume>| {
            let uses = self.uses.entry(Arc::as_ptr(volume).addr()).or_default();
            *uses += 1;
            *uses == 1
        };
        last.series().take_while(is_new).map(|volume| volume.heap_size()).sum()
    }

    /// Returns the size of the volumes that are no longer in use.
    pub fn release(&mut self, last: &Arc<Volume>) -> usize {
        let is_unused = |volume: &&Arc<Volume>| {
            let address = Arc::as_ptr(volume).addr();
            let uses = self.uses.get_mut(&address).expect("a volume is held before it is released");
            *uses -= 1;
            *uses == 0 && self.uses.remove(&address).is_some()
        };
        let freed = last.series().take_while(is_unused).map(|volume| volume.heap_size()).sum();
        if self.uses.len() <= self.uses.capacity() / 8 {
            self.uses.shrink_to_fit();
        }
        freed
    }

    /// Without the volumes themselves.
    pub fn heap_size(&self) -> usize {
        size_of::<Sharing>() + self.history.heap_size() + memory::table::<(usize, u32)>(self.uses.capacity())
    }
}
