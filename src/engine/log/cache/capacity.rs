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

    pub fn grow(&mut self, bytes: usize) {
        self.extra = (self.extra + bytes).min(self.most_extra);
    }

    /// Gives up what is no longer `held`, and a little more, which readers who need it soon win back. The cache may take
    /// a quarter of the memory that the server has to `spare`.
    pub fn review(&mut self, held: usize, spare: usize) {
        let held_extra = held.saturating_sub(USUAL_BYTES);
        self.most_extra = MOST_EXTRA_BYTES.min(spare.saturating_add(held_extra) / 4);
        self.extra = (self.extra - self.extra / 8).min(held_extra).min(self.most_extra);
    }
}
