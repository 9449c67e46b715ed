//! Damaged `RESTORE` payloads whose checksums are right, so that only the module's own checks stand in their way.

use crc::{CRC_64_REDIS, Crc};
use xstreams::engine::record::FORMAT_VERSION;
use xxhash_rust::xxh3::xxh3_64;

use crate::fixture::{add_readings, connected, wait_until_compressed};
use crate::support::{Client, Reply, Server};

/// A type byte, and the module's ID as a length. The ID's lowest ten bits are the format version.
const HEADER_BYTES: usize = 10;
/// The RDB version and the CRC.
const FOOTER_BYTES: usize = 10;

/// The `DUMP` of a stream small enough to be one record.
struct Dump {
    bytes: Vec<u8>,
    record: Vec<u8>,
}

impl Dump {
    fn take() -> (Server, Client, Dump) {
        let (server, mut client) = connected("--rdbcompression no");
        add_readings(&mut client, "s", 1..=60);
        wait_until_compressed(&mut client);
        client.all_ok([
            "XS.GROUP CREATE s g 0 LEASE 100000 ORDERBY sensor",
            "XS.READGROUP GROUP g a COUNT 9 STREAMS s >",
            "XS.NACK s g FATAL IDS 1 2",
            "XS.ADD s IDMP p t * a 1",
            "XS.DEL s 3",
        ]);
        let bytes = client.ok("DUMP s").bytes().to_vec();
        // The number 1, and a string's opcode and 14-bit length.
        let [2, 1, 5, high @ 0x40..0x80, low, ref rest @ ..] = bytes[HEADER_BYTES..] else {
            panic!("the framing has changed: {bytes:?}")
        };
        let record = rest[..usize::from(high & 0x3F) << 8 | usize::from(low)].to_vec();
        (server, client, Dump { bytes, record })
    }

    fn body(&self) -> &[u8] {
        &self.bytes[..self.bytes.len() - FOOTER_BYTES]
    }

    fn body_with(&self, record: &[u8]) -> Vec<u8> {
        let wide = |number: u64| [&[0x81][..], &number.to_be_bytes()].concat();
        let (len, checksum) = (wide(record.len() as u64), wide(xxh3_64(record)));
        [&self.bytes[..HEADER_BYTES], &[2, 1, 5], &len, record, &[2], &checksum, &[2, 0, 0]].concat()
    }

    fn restore(&self, client: &mut Client, body: &[u8]) -> Reply {
        let mut payload = [body, &self.bytes[self.body().len()..][..2]].concat();
        payload.extend(Crc::<u64>::new(&CRC_64_REDIS).checksum(&payload).to_le_bytes());
        client.call([&b"RESTORE"[..], b"t", b"0", &payload, b"REPLACE"])
    }

    /// Says whether the body was accepted.
    fn is_usable(&self, client: &mut Client, body: &[u8]) -> bool {
        let reply = self.restore(client, body);
        if reply.is_error() {
            reply.is("-ERR Bad data format");
            return false;
        }
        client.all_ok(["XS.INFO STREAM t FULL COUNT 0", "XS.STATS t", "XS.TRIM t MAXLEN 1", "DUMP t"]);
        true
    }
}

#[test]
fn a_truncated_payload_is_refused() {
    let (_server, mut client, dump) = Dump::take();
    assert!(dump.is_usable(&mut client, dump.body()));
    assert!(dump.is_usable(&mut client, &dump.body_with(&dump.record)));
    // The server reads on into the footer, so a body that lacks only its last zeros may pass for whole.
    for len in HEADER_BYTES..dump.body().len() - 2 {
        assert!(!dump.is_usable(&mut client, &dump.body()[..len]), "{len} bytes of the payload load");
    }
    for len in 0..dump.record.len() {
        assert!(
            !dump.is_usable(&mut client, &dump.body_with(&dump.record[..len])),
            "{len} bytes of the record load"
        );
    }
}

#[test]
fn a_damaged_payload_is_refused_or_gives_a_working_stream() {
    let (_server, mut client, dump) = Dump::take();
    let flipped = |bytes: &[u8], at: usize| [&bytes[..at], &[bytes[at] ^ 0x11], &bytes[at + 1..]].concat();
    for at in HEADER_BYTES..dump.body().len() {
        dump.is_usable(&mut client, &flipped(dump.body(), at));
    }
    let places = 0..dump.record.len();
    let usable =
        places.filter(|&at| dump.is_usable(&mut client, &dump.body_with(&flipped(&dump.record, at)))).count();
    assert!(usable > 0 && usable < dump.record.len(), "{usable} were accepted");
}

#[test]
fn a_newer_format_is_refused_by_name() {
    const ADVICE: &str = "it was written in a newer format: upgrade the module on this server";
    let (server, mut client, dump) = Dump::take();
    let (mut newer_type, mut newer_record) = (dump.body().to_vec(), dump.record.clone());
    (newer_type[HEADER_BYTES - 1], newer_record[0]) = (FORMAT_VERSION + 1, FORMAT_VERSION + 1);
    assert!(!dump.is_usable(&mut client, &newer_type));
    assert!(!dump.is_usable(&mut client, &dump.body_with(&newer_record)));
    assert_eq!(server.log().matches(&format!("cannot load the stream 't': {ADVICE}")).count(), 2);
    client.check(
        [&b"XS.APPLY"[..], b"t", &newer_record],
        &format!("-ERR the record cannot be applied: {ADVICE}"),
    );
    client.check("EXISTS t", ":0");
}
