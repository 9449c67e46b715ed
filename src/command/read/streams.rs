//! The outer reply of a read, stream by stream, and the caps that span it.

use super::request::Request;
use crate::command::reply::{Reply, Shape};
use crate::engine::entry::fields::Fields;
use crate::engine::entry::id::{Id, Speller};

/// Opens with the first stream that has something to say.
pub struct Streams<'a> {
    reply: &'a dyn Reply,
    keys: usize,
    opened: Option<Shape>,
    served: usize,
    has_entries: bool,
    per_stream: u64,
    count_left: u64,
    pub meter: Option<Meter>,
}

impl<'a> Streams<'a> {
    pub fn new(reply: &'a dyn Reply, request: &Request) -> Self {
        let meter =
            request.max_size.map(|most| Meter { most, is_resp3: reply.is_resp3(), ..Meter::default() });
        let (per_stream, count_left) =
            (request.count.unwrap_or(u64::MAX), request.max_count.unwrap_or(u64::MAX));
        Streams {
            reply,
            keys: request.keys.len(),
            opened: None,
            served: 0,
            has_entries: false,
            per_stream,
            count_left,
            meter,
        }
    }

    /// How many entries the next stream may add.
    pub fn room(&self) -> u64 {
        self.per_stream.min(self.count_left).min(self.meter.as_ref().map_or(u64::MAX, Meter::room))
    }

    pub fn has_entries(&self) -> bool {
        self.has_entries
    }

    /// Starts a stream's part, to be followed by the array of its `count` entries.
    pub fn begin(&mut self, key: &[u8], count: u64) {
        let shape = *self.opened.get_or_insert_with(|| {
            let shape = if self.reply.is_resp3() { Shape::Map } else { Shape::Array };
            self.reply.open(shape, (self.keys == 1).then_some(1));
            shape
        });
        if shape == Shape::Array {
            self.reply.array(2);
        }
        self.reply.bulk(key);
        self.served += 1;
        self.has_entries |= count > 0;
        self.count_left -= count;
        if let Some(meter) = &mut self.meter {
            meter.end_stream(key);
        }
    }

    /// Says whether anything was replied.
    pub fn finish(self) -> bool {
        if let Some(shape) = self.opened.filter(|_| self.keys > 1) {
            self.reply.close(shape, self.served);
        }
        self.opened.is_some()
    }
}

/// Counts protocol bytes for `MAXSIZE`.
#[derive(Default)]
pub struct Meter {
    most: u64,
    is_resp3: bool,
    is_full: bool,
    has_entry: bool,
    /// Finished streams, and their bytes with those of the current stream's entries.
    streams: u64,
    bytes: u64,
    entries: u64,
}

/// A type byte, a number and a line break.
fn line(number: u64) -> u64 {
    u64::from(number.checked_ilog10().unwrap_or(0)) + 4
}

fn bulk(bytes: &[u8]) -> u64 {
    line(bytes.len() as u64) + bytes.len() as u64 + 2
}

impl Meter {
    /// More entries than can still fit, which spares a read from lining up all that are due.
    fn room(&self) -> u64 {
        const FEWEST_ENTRY_BYTES: u64 = 16;
        if self.is_full { 0 } else { self.most / FEWEST_ENTRY_BYTES + 2 }
    }

    fn stream_header(&self, key: &[u8], entries: u64) -> u64 {
        bulk(key) + line(entries) + if self.is_resp3 { 0 } else { line(2) }
    }

    /// Counts an entry in, unless it would take the reply past the cap. `meta` are the two numbers that follow it.
    pub fn admit(&mut self, key: &[u8], id: Id, fields: Option<Fields>, meta: Option<[u64; 2]>) -> bool {
        const NULL_ARRAY: u64 = 5;
        let body = fields.map_or(NULL_ARRAY, |it| {
            line(2 * it.names.len() as u64) + it.names.chain(it.values).map(bulk).sum::<u64>()
        });
        let entry = line(2)
            + bulk(Speller::default().spell(id))
            + body
            + meta.into_iter().flatten().map(line).sum::<u64>();
        let total = line(self.streams + 1) + self.bytes + self.stream_header(key, self.entries + 1) + entry;
        self.is_full |= self.has_entry && total > self.most;
        if !self.is_full {
            (self.bytes, self.entries, self.has_entry) = (self.bytes + entry, self.entries + 1, true);
        }
        !self.is_full
    }

    /// Whether a stream with no entries still fits.
    pub fn admits_empty(&self, key: &[u8]) -> bool {
        !self.is_full
            && (self.streams == 0
                || line(self.streams + 1) + self.bytes + self.stream_header(key, 0) <= self.most)
    }

    fn end_stream(&mut self, key: &[u8]) {
        self.bytes += self.stream_header(key, self.entries);
        (self.streams, self.entries) = (self.streams + 1, 0);
    }
}
