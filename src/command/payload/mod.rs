//! A native stream as `RESTORE` takes it. Unlike a series of commands, that is one step, and sets every time and count.
//!
//! The format is that of Redis 7.2, or 7.0 for that server. Later servers read it because old RDB files hold it.
//!
//! ```text
//! payload  = type, n, (first ID, node) × n, length, last ID, first ID, max deleted ID, entries added, n, group × n,
//!            RDB version, CRC-64
//! group    = name, cursor, entries read, n, (ID, delivery time, deliveries) × n, n, consumer × n
//! consumer = name, seen time, [active time], n, ID × n
//! ```

mod listpack;

use std::collections::HashMap;

use crc::{CRC_64_REDIS, Crc, Table};

use self::listpack::Node;
use super::error::Outcome;
use crate::engine::entry::id::Id;
use crate::engine::group::Group;
use crate::engine::stream::Stream;

static CHECKSUM: Crc<u64, Table<16>> = Crc::<u64, Table<16>>::new(&CRC_64_REDIS);
/// The default of the server's `stream-node-max-bytes`.
const NODE_BYTES: usize = 4096;
/// A count or a time that is not known.
const UNKNOWN: u64 = u64::MAX;
/// Marks a number of eight bytes.
const WIDE: u8 = 0x81;

/// How the server lays out its nodes.
#[derive(Clone, Copy)]
pub struct Layout {
    pub node_entries: u64,
    pub pads_lengths: bool,
}

pub struct Payload {
    bytes: Vec<u8>,
    has_active_time: bool,
}

impl Payload {
    pub fn new(has_active_time: bool) -> Payload {
        Payload { bytes: vec![if has_active_time { 21 } else { 19 }], has_active_time }
    }

    /// Writes all that comes before the groups. `check` is told the payload's size and the fields so far, and may
    /// stop it from growing.
    pub fn entries(
        &mut self,
        stream: &Stream,
        layout: Layout,
        mut check: impl FnMut(usize, u64) -> Outcome,
    ) -> Outcome {
        self.bytes.push(WIDE);
        let count_at = self.bytes.len();
        self.bytes.extend([0; 8]);
        let (mut entries, mut node, mut nodes, mut field_count) =
            (stream.log().cursor(), Node::new(layout.pads_lengths), 0, 0);
        let mut next = entries.seek(Id::MIN);
        while let Some(id) = next {
            let fields = entries.fields();
            let size = node.byte_len() + fields.values.as_bytes().len();
            if node.entries() == 0 || (node.entries() < layout.node_entries && size < NODE_BYTES) {
                field_count += fields.names.len() as u64;
                check(self.bytes.len() + size, field_count)?;
                node.push(id, fields);
                next = entries.advance();
                if next.is_some() {
                    continue;
                }
            }
            self.string(&[&id_bytes(node.first_id())]);
            node.take(|pieces| self.string(pieces));
            nodes += 1;
        }
        self.bytes[count_at..][..8].copy_from_slice(&u64::to_be_bytes(nodes));
        let (marks, log) = (stream.marks(), stream.log());
        self.number(log.len());
        [marks.last_id, log.first_id().unwrap_or(Id::MIN), marks.max_deleted]
            .into_iter()
            .for_each(|id| self.id(id));
        self.number(marks.added);
        self.number(stream.groups().len() as u64);
        Ok(())
    }

    /// Every pending entry needs an owner, so the released ones go to a new consumer named `keeper`.
    pub fn group(&mut self, group: &Group, keeper: &[u8], now: u64) {
        // Held entries are behind the cursor, and would otherwise never be delivered.
        let rewound = group.held_ids().next().and_then(Id::previous).filter(|&id| id < group.cursor());
        self.string(&[group.name()]);
        self.id(rewound.unwrap_or(group.cursor()));
        self.number(group.entries_read().filter(|_| rewound.is_none()).unwrap_or(UNKNOWN));
        self.number(group.pending().len());
        let mut owned = HashMap::<_, Vec<Id>>::new();
        for record in group.pending().from(Id::MIN) {
            self.bytes.extend(id_bytes(record.id));
            self.time(record.owner.map_or(0, |_| record.delivered_at));
            self.number(record.deliveries);
            owned.entry(record.owner).or_default().push(record.id);
        }
        let released = owned.remove(&None);
        self.number(group.consumers().count() as u64 + u64::from(released.is_some()));
        for (slot, consumer) in group.consumers().iter() {
            let ids = owned.remove(&Some(slot)).unwrap_or_default();
            self.consumer(&consumer.name, consumer.seen_at, consumer.active_at, &ids);
        }
        released.into_iter().for_each(|ids| self.consumer(keeper, now, None, &ids));
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.bytes.extend(u16::to_le_bytes(if self.has_active_time { 11 } else { 10 }));
        self.bytes.extend(CHECKSUM.checksum(&self.bytes).to_le_bytes());
        self.bytes
    }

    fn consumer(&mut self, name: &[u8], seen_at: u64, active_at: Option<u64>, ids: &[Id]) {
        self.string(&[name]);
        self.time(seen_at);
        if self.has_active_time {
            self.time(active_at.unwrap_or(UNKNOWN));
        }
        self.number(ids.len() as u64);
        self.bytes.extend(ids.iter().copied().flat_map(id_bytes));
    }

    fn number(&mut self, number: u64) {
        if number < 64 {
            self.bytes.push(number as u8);
        } else {
            self.bytes.push(WIDE);
            self.bytes.extend(number.to_be_bytes());
        }
    }

    fn id(&mut self, id: Id) {
        self.number(id.ms);
        self.number(id.seq);
    }

    fn time(&mut self, time: u64) {
        self.bytes.extend(time.to_le_bytes());
    }

    fn string(&mut self, pieces: &[&[u8]]) {
        self.number(pieces.iter().map(|piece| piece.len() as u64).sum());
        pieces.iter().for_each(|piece| self.bytes.extend_from_slice(piece));
    }
}

fn id_bytes(id: Id) -> [u8; 16] {
    (u128::from(id.ms) << 64 | u128::from(id.seq)).to_be_bytes()
}
