//! One node of a native stream, as the server stores and saves it.
//!
//! ```text
//! listpack = size (u32), elements (u16), element…, 0xFF       both little-endian
//! element  = encoding and content, their length written backwards
//! node     = entries, deleted entries, n, name × n, 0, entry…
//! entry    = flags, ms - first ms, seq - first seq, (value × n | count, (name, value) × count), elements so far
//! ```

use crate::command::args;
use crate::engine::entry::fields::Fields;
use crate::engine::entry::id::Id;

const HEADER_BYTES: usize = 6;
const END: u8 = 0xFF;
/// The flag of an entry that has its node's field names.
const SAME_NAMES: i64 = 2;

#[derive(Default)]
struct Elements {
    bytes: Vec<u8>,
    count: usize,
    /// Older servers pad a length that exactly fills its bytes with a zero byte, and newer ones do not.
    pads_lengths: bool,
}

impl Elements {
    fn integer(&mut self, value: i64) {
        let le = value.to_le_bytes();
        match value {
            0..128 => self.push(&le[..1], &[]),
            -0x1000..0x1000 => self.push(&[0xC0 | le[1] & 0x1F, le[0]], &[]),
            -0x8000..0x8000 => self.push(&[0xF1], &le[..2]),
            -0x80_0000..0x80_0000 => self.push(&[0xF2], &le[..3]),
            -0x8000_0000..0x8000_0000 => self.push(&[0xF3], &le[..4]),
            _ => self.push(&[0xF4], &le),
        }
    }

    fn text(&mut self, text: &[u8]) {
        let le = (text.len() as u32).to_le_bytes();
        match (args::integer(text), text.len()) {
            (Some(value), _) => self.integer(value),
            (None, ..64) => self.push(&[0x80 | le[0]], text),
            (None, ..4096) => self.push(&[0xE0 | le[1], le[0]], text),
            (None, _) => self.push(&[0xF0, le[0], le[1], le[2], le[3]], text),
        }
    }

    fn push(&mut self, head: &[u8], content: &[u8]) {
        self.bytes.extend_from_slice(head);
        self.bytes.extend_from_slice(content);
        let len = head.len() + content.len();
        let padded = len + usize::from(self.pads_lengths && len > 0x7F);
        let extra_bytes = (padded.ilog2() / 7) as usize;
        self.bytes.push((len >> (7 * extra_bytes)) as u8);
        self.bytes.extend((0..extra_bytes).rev().map(|place| (len >> (7 * place)) as u8 | 0x80));
        self.count += 1;
    }
}

/// Is empty again once written.
#[derive(Default)]
pub struct Node {
    first: Id,
    names: Vec<u8>,
    entries: u64,
    /// All that follows the two counts.
    body: Elements,
}

impl Node {
    pub fn new(pads_lengths: bool) -> Node {
        Node { body: Elements { pads_lengths, ..Elements::default() }, ..Node::default() }
    }

    pub fn first_id(&self) -> Id {
        self.first
    }

    pub fn entries(&self) -> u64 {
        self.entries
    }

    pub fn byte_len(&self) -> usize {
        self.body.bytes.len()
    }

    pub fn push(&mut self, id: Id, fields: Fields) {
        let (body, count) = (&mut self.body, fields.names.len() as i64);
        if self.entries == 0 {
            self.first = id;
            fields.names.as_bytes().clone_into(&mut self.names);
            body.integer(count);
            fields.names.for_each(|name| body.text(name));
            body.integer(0);
        }
        let (start, has_same_names) = (body.count, fields.names.as_bytes() == self.names);
        body.integer(if has_same_names { SAME_NAMES } else { 0 });
        body.integer(id.ms.wrapping_sub(self.first.ms) as i64);
        body.integer(id.seq.wrapping_sub(self.first.seq) as i64);
        if has_same_names {
            fields.values.for_each(|value| body.text(value));
        } else {
            body.integer(count);
            fields.pairs().flat_map(<[_; 2]>::from).for_each(|text| body.text(text));
        }
        body.integer((body.count - start) as i64);
        self.entries += 1;
    }

    /// Gives `write` the listpack, in pieces.
    pub fn take(&mut self, write: impl FnOnce(&[&[u8]])) {
        let mut counts = Elements::default();
        counts.integer(std::mem::take(&mut self.entries) as i64);
        counts.integer(0);
        let size = (HEADER_BYTES + counts.bytes.len() + self.body.bytes.len() + 1) as u32;
        let elements = u16::try_from(counts.count + std::mem::take(&mut self.body.count)).unwrap_or(u16::MAX);
        write(&[&size.to_le_bytes(), &elements.to_le_bytes(), &counts.bytes, &self.body.bytes, &[END]]);
        self.body.bytes.clear();
    }
}
