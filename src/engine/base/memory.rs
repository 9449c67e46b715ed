//! Estimates of memory as the allocator counts it, for `MEMORY USAGE`.

/// What a request for `bytes` takes: jemalloc has four size classes between powers of two.
pub fn allocated(bytes: usize) -> usize {
    bytes.next_multiple_of((bytes.next_power_of_two() / 8).max(8))
}

/// The most bytes, up to `bytes`, that fill a size class.
pub fn size_class_below(bytes: usize) -> usize {
    bytes - bytes % (bytes.next_power_of_two() / 8).max(8)
}

/// What `len` items of type `T` take in a B-tree. Keys mostly arrive in order, which leaves nodes half full.
pub fn tree<T>(len: usize) -> usize {
    len.div_ceil(6) * allocated(16 + 11 * size_of::<T>())
}

/// What a hash table with room for `capacity` items of type `T` takes.
pub fn table<T>(capacity: usize) -> usize {
    allocated(capacity * 8 / 7 * (size_of::<T>() + 1))
}

/// The total size of `len` items, from an even sample of them if they are many.
pub fn sampled(len: usize, size_at: impl Fn(usize) -> usize) -> usize {
    sampled_among(64, len, size_at)
}

/// The same, from at most `samples` items.
pub fn sampled_among(samples: usize, len: usize, size_at: impl Fn(usize) -> usize) -> usize {
    let samples = len.min(samples);
    let total: usize = (0..samples).map(|sample| size_at((2 * sample + 1) * len / (2 * samples))).sum();
    total * len / samples.max(1)
}
