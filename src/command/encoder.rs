//! A piece of a reply as protocol bytes. It takes only the elements that RESP2 and RESP3 write alike.

use crate::engine::entry::fields::Fields;

/// As much as one block of a client's output, so the server checks its limits as often as for any other reply.
const PIECE_BYTES: usize = 16 << 10;
/// A second copy of a longer string costs more than the call that it saves.
const LONGEST_STRING: usize = 2 << 10;
/// Strings up to this long are copied without a call.
const LONGEST_SHORT_STRING: usize = 32;
/// A type byte, any 64-bit number and a line break.
const LINE_BYTES: usize = 23;
const SHORT_BULK_BYTES: usize = LINE_BYTES + LONGEST_SHORT_STRING + 2;

/// Each method that adds an element says whether it did. If not, it has added nothing.
pub struct Encoder {
    len: usize,
    bytes: [u8; PIECE_BYTES],
}

impl Encoder {
    pub const EMPTY: Encoder = Encoder { len: 0, bytes: [0; _] };

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Gives the piece so far, and starts the next.
    pub fn take(&mut self) -> &[u8] {
        &self.bytes[..std::mem::take(&mut self.len)]
    }

    pub fn ok(&mut self) -> bool {
        self.add(|out: &mut [u8; 5]| put(out, b"+OK\r\n"))
    }

    #[inline(always)]
    pub fn integer(&mut self, value: i64) -> bool {
        self.add(|out: &mut [u8; LINE_BYTES]| put_line(out, b':', value))
    }

    #[inline(always)]
    pub fn array(&mut self, len: usize) -> bool {
        self.add(|out: &mut [u8; LINE_BYTES]| put_line(out, b'*', len as i64))
    }

    #[inline(always)]
    pub fn bulk(&mut self, string: &[u8]) -> bool {
        match string.len() {
            ..=LONGEST_SHORT_STRING => self.add(
                #[inline(always)]
                |out: &mut [u8; SHORT_BULK_BYTES]| put_bulk(out, string),
            ),
            _ => self.long_bulk(string),
        }
    }

    /// Adds short names and values for as long as they come and fit, and gives the fields that are left. With the
    /// length in a register and all inlined, an entry of three fields takes 100 instructions fewer.
    #[inline(always)]
    pub fn short_pairs<'a>(&mut self, mut fields: Fields<'a>) -> Fields<'a> {
        let mut len = self.len;
        while len <= PIECE_BYTES - 2 * SHORT_BULK_BYTES
            && let Some((name, names)) = fields.names.split_short(LONGEST_SHORT_STRING as u8)
            && let Some((value, values)) = fields.values.split_short(LONGEST_SHORT_STRING as u8)
        {
            len += put_bulk(self.room_at::<SHORT_BULK_BYTES>(len), name);
            len += put_bulk(self.room_at::<SHORT_BULK_BYTES>(len), value);
            fields = Fields { names, values };
        }
        self.len = len;
        fields
    }

    #[inline(never)]
    fn long_bulk(&mut self, string: &[u8]) -> bool {
        const LONG_BYTES: usize = LINE_BYTES + LONGEST_STRING + 2;
        string.len() <= LONGEST_STRING && self.add(|out: &mut [u8; LONG_BYTES]| put_bulk(out, string))
    }

    /// `write` gives the length of what it wrote. With room of a known size, it needs no bounds checks of its own.
    #[inline(always)]
    fn add<const MOST: usize>(&mut self, write: impl FnOnce(&mut [u8; MOST]) -> usize) -> bool {
        let has_room = self.len <= PIECE_BYTES - MOST;
        if has_room {
            self.len += write(self.room_at(self.len));
        }
        has_room
    }

    #[inline(always)]
    fn room_at<const BYTES: usize>(&mut self, start: usize) -> &mut [u8; BYTES] {
        self.bytes[start..].first_chunk_mut().expect("there is room")
    }
}

#[inline(always)]
fn put(out: &mut [u8], bytes: &[u8]) -> usize {
    out[..bytes.len()].copy_from_slice(bytes);
    bytes.len()
}

/// For a short string, two copies of a fixed size, which may overlap, take a fraction of the time of a call to `memcpy`.
#[inline(always)]
fn put_string(out: &mut [u8], bytes: &[u8]) -> usize {
    #[inline(always)]
    fn put_ends<const N: usize>(out: &mut [u8], bytes: &[u8]) {
        if let (Some(&first), Some(&last)) = (bytes.first_chunk::<N>(), bytes.last_chunk::<N>()) {
            put(out, &first);
            put(&mut out[bytes.len() - N..], &last);
        }
    }
    match bytes.len() {
        ..2 => put_ends::<1>(out, bytes),
        2..4 => put_ends::<2>(out, bytes),
        4..8 => put_ends::<4>(out, bytes),
        8..16 => put_ends::<8>(out, bytes),
        16..=LONGEST_SHORT_STRING => put_ends::<16>(out, bytes),
        _ => _ = put(out, bytes),
    }
    bytes.len()
}

#[inline(always)]
fn put_line(out: &mut [u8], kind: u8, number: i64) -> usize {
    match number {
        0..10 => put(out, &[kind, b'0' + number as u8, b'\r', b'\n']),
        10..100 => put(out, &[kind, b'0' + number as u8 / 10, b'0' + number as u8 % 10, b'\r', b'\n']),
        _ => put_long_line(out, kind, number),
    }
}

#[inline(never)]
fn put_long_line(out: &mut [u8], kind: u8, number: i64) -> usize {
    out[0] = kind;
    let end = 1 + put_string(&mut out[1..], itoa::Buffer::new().format(number).as_bytes());
    end + put(&mut out[end..], b"\r\n")
}

#[inline(always)]
fn put_bulk(out: &mut [u8], string: &[u8]) -> usize {
    let start = put_line(out, b'$', string.len() as i64);
    let end = start + put_string(&mut out[start..], string);
    end + put(&mut out[end..], b"\r\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_of_every_length_are_written_whole_or_refused() {
        let (mut encoder, text) =
            (Encoder::EMPTY, Vec::from_iter((0..=250).cycle().take(LONGEST_STRING + 1)));
        for len in 0..=LONGEST_STRING {
            let element = [format!("${len}\r\n").as_bytes(), &text[..len], b"\r\n"].concat();
            let count = (0..).take_while(|_| encoder.bulk(&text[..len])).count();
            assert!(count * element.len() > PIECE_BYTES * 3 / 4, "{count} strings of {len} bytes");
            assert!(encoder.take() == element.repeat(count), "strings of {len} bytes");
        }
        assert!(!encoder.bulk(&text) && encoder.is_empty());
    }

    #[test]
    fn numbers_of_every_width_are_written() {
        let mut encoder = Encoder::EMPTY;
        let edges = (0..19).map(|power| 10_i64.pow(power)).flat_map(|edge| [edge - 1, edge, -edge]);
        for number in edges.chain(0..100).chain([i64::MIN, i64::MAX]) {
            let count = (0..).take_while(|_| encoder.integer(number)).count();
            assert!(
                count > 0 && encoder.take() == format!(":{number}\r\n").repeat(count).as_bytes(),
                "{number}"
            );
        }
    }
}
