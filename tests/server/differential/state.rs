//! What the generator and the oracle know of a stream: a digest of its native `XINFO STREAM FULL`.

use crate::support::Reply;

pub type Id = (u64, u64);

pub fn parse_id(text: &[u8]) -> Option<Id> {
    let text = str::from_utf8(text).ok()?;
    let (ms, seq) = text.split_once('-').unwrap_or((text, "0"));
    Some((ms.trim_start().parse().ok()?, seq.parse().ok()?))
}

pub fn id_of(reply: &Reply) -> Id {
    parse_id(reply.bytes()).expect("the reply is an ID")
}

pub fn parse_integer(text: &[u8]) -> Option<i64> {
    let number: i64 = str::from_utf8(text).ok()?.parse().ok()?;
    (number.to_string().as_bytes() == text).then_some(number)
}

/// A missing stream is the default.
#[derive(Default)]
pub struct Stream {
    pub length: i64,
    pub entries_added: i64,
    pub first: Id,
    pub last: Id,
    pub max_deleted: Id,
    pub entries: Vec<Id>,
    pub pending: Vec<Id>,
}

impl Stream {
    pub fn from_info(info: &Reply) -> Stream {
        if info.is_error() {
            return Stream::default();
        }
        let ids = |rows: &Reply| rows.items().iter().map(|row| id_of(&row[0])).collect::<Vec<_>>();
        Stream {
            length: info["length"].int(),
            entries_added: info["entries-added"].int(),
            first: id_of(&info["recorded-first-entry-id"]),
            last: id_of(&info["last-generated-id"]),
            max_deleted: id_of(&info["max-deleted-entry-id"]),
            entries: ids(&info["entries"]),
            pending: info["groups"].items().iter().flat_map(|group| ids(&group["pending"])).collect(),
        }
    }
}
