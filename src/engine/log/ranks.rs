//! Live entries before any block, in O(log n): a Fenwick tree that can grow at the back and shrink at the front.

#[derive(Clone, Debug, Default)]
pub struct Ranks {
    sums: Vec<u64>,
    /// Emptied blocks that have left the front, and whose slots count nothing.
    departed: usize,
}

impl Ranks {
    pub fn push(&mut self, live: u64) {
        let end = self.sums.len();
        self.sums.push(live + self.prefix(end) - self.prefix(end & (end + 1)));
    }

    pub fn add(&mut self, block: usize, change: i64) {
        let mut slot = block + self.departed;
        while let Some(sum) = self.sums.get_mut(slot) {
            *sum = sum.wrapping_add_signed(change);
            slot |= slot + 1;
        }
    }

    /// Forgets the first block, which is empty. Says whether the tree is still worth its memory.
    pub fn pop_front(&mut self) -> bool {
        self.departed += 1;
        self.departed * 2 <= self.sums.len()
    }

    pub fn before(&self, block: usize) -> u64 {
        self.prefix(block + self.departed)
    }

    pub fn heap_size(&self) -> usize {
        self.sums.capacity() * size_of::<u64>()
    }

    fn prefix(&self, mut end: usize) -> u64 {
        let mut total = 0;
        while end > 0 {
            total += self.sums[end - 1];
            end &= end - 1;
        }
        total
    }
}
