//! How much the cache may hold.

pub const USUAL_BYTES: usize = 8 << 20;
const MOST_EXTRA_BYTES: usize = 56 << 20;

#[derive(Default)]
pub struct Capacity {
    extra: usize,
    most_extra: usize,
}

impl Capacity {
    pub fn bytes(&self) -> usize {
        USUAL_BYTES + self.extra
    }

    /// Now and then a random read looks wanted, so the others must outweigh it.
    pub fn note_eviction(&mut self, bytes: usize, is_wanted: bool) {
        self.extra = match is_wanted {
            true => (self.extra + bytes).min(self.most_extra),
            false => self.extra.saturating_sub(bytes / 16),
        };
    }

    /// Gives up what is no longer `held`. The cache may take a quarter of the memory that the server has to `spare`.
    pub fn review(&mut self, held: usize, spare: usize) {
        let held_extra = held.saturating_sub(USUAL_BYTES);
        self.most_extra = MOST_EXTRA_BYTES.min(spare.saturating_add(held_extra) / 4);
        self.extra = self.extra.min(held_extra).min(self.most_extra);
    }
}
