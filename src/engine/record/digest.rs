//! A hash of a stream's logical state, which is the same under every format version.

use xxhash_rust::xxh3::Xxh3Default;

use super::version1;
use crate::engine::entry::id::Id;
use crate::engine::stream::Stream;
use crate::engine::wire::format::Format;

impl Stream {
    /// It leaves out the count of refused appends, since a failed command changes nothing.
    pub fn digest(&self) -> u128 {
        let (mut hash, mut bytes) = (Xxh3Default::new(), Vec::new());
        let mut add = |put: &mut dyn FnMut(&mut Vec<u8>)| {
            bytes.clear();
            put(&mut bytes);
            hash.update(&bytes);
        };
        add(&mut |out| (self.marks.put(out), self.log.len().put(out), self.bytes().put(out)).0);
        let mut entries = self.log.cursor();
        let mut next = entries.seek(Id::MIN);
        while let Some(id) = next {
            add(&mut |out| (id.put(out), entries.fields().put(out)).0);
            next = entries.advance();
        }
        self.describe(&mut |effect| add(&mut |out| version1::put(&effect, out)));
        hash.digest128()
    }
}
