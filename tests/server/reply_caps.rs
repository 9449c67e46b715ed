//! `MAXCOUNT` and `MAXSIZE`, which none of the supported servers has natively.

use crate::support::{Client, Reply, Server};

const STREAMS: [&str; 3] = ["a", "b", "c"];
const ENTRIES_EACH: usize = 11;

/// Each read, and what gives it its entries.
const READS: [(&str, &str, Option<&str>); 5] = [
    ("XS.READ", "0 0 0", None),
    ("XS.READGROUP GROUP g w", "> > >", None),
    ("XS.READGROUP GROUP g w WITHMETA", "> > >", None),
    ("XS.READGROUP GROUP g w NOACK", "> > >", None),
    ("XS.READGROUP GROUP g w", "0 0 0", Some("XS.READGROUP GROUP g w STREAMS a b c > > >")),
];

fn reset(client: &mut Client, preparation: Option<&str>) {
    let stream = |key| {
        let add = move |ms| format!("XS.ADD {key} {ms} f '{}'", "x".repeat(ms - 1));
        [format!("DEL {key}"), format!("XS.GROUP CREATE {key} g 0 MKSTREAM")]
            .into_iter()
            .chain((1..=ENTRIES_EACH).map(add))
    };
    client.all_ok(STREAMS.into_iter().flat_map(stream).chain(preparation.map(str::to_owned)));
}

/// How many entries each stream in a reply has.
fn counts(reply: &Reply) -> Vec<usize> {
    match reply {
        Reply::Map(streams) => streams.iter().map(|(_, entries)| entries.items().len()).collect(),
        _ => reply.items().iter().map(|stream| stream[1].items().len()).collect(),
    }
}

fn protocol_bytes(reply: &Reply) -> usize {
    let line = |number: usize| format!("*{number}\r\n").len();
    match reply {
        Reply::Int(number) => line(*number as usize),
        Reply::Bulk(bytes) => line(bytes.len()) + bytes.len() + 2,
        Reply::Map(pairs) => {
            line(pairs.len()) + pairs.iter().flat_map(|(k, v)| [k, v]).map(protocol_bytes).sum::<usize>()
        }
        _ => line(reply.items().len()) + reply.items().iter().map(protocol_bytes).sum::<usize>(),
    }
}

#[test]
fn maxcount_spans_the_streams_in_the_order_given() {
    let server = Server::start();
    let mut client = server.client();
    for (read, ids, preparation) in READS {
        for (options, expected) in [
            ("MAXCOUNT 1", &[1][..]),
            ("MAXCOUNT 11", &[11]),
            ("MAXCOUNT 12", &[11, 1]),
            ("COUNT 2 MAXCOUNT 5", &[2, 2, 1]),
            ("maxcount 99 MAXSIZE 99999", &[11, 11, 11]),
        ] {
            reset(&mut client, preparation);
            let command = format!("{read} {options} STREAMS a b c {ids}");
            assert_eq!(counts(&client.ok(&command)), expected, "{command}");
        }
    }
}

#[test]
fn maxsize_counts_protocol_bytes_exactly_and_lets_one_entry_through() {
    let server = Server::start();
    for mut client in [server.client(), server.client().resp3()] {
        for (read, ids, preparation) in READS {
            let mut read_with = |cap: String| {
                reset(&mut client, preparation);
                client.ok(format!("{read} {cap} STREAMS a b c {ids}"))
            };
            for count in [1, 2, 9, 10, 11, 12, 23, 33] {
                let whole = read_with(format!("MAXCOUNT {count}"));
                let size = protocol_bytes(&whole);
                assert_eq!(read_with(format!("MAXSIZE {size}")), whole);
                let cut = read_with(format!("MAXSIZE {}", size - 1));
                assert_eq!(counts(&cut).iter().sum::<usize>(), (count - 1).max(1), "{read} {ids}");
            }
        }
    }
}

#[test]
fn entries_that_a_cap_leaves_out_are_not_delivered() {
    let server = Server::start();
    let mut client = server.client();
    for cap in ["MAXCOUNT 1", "MAXSIZE 1"] {
        reset(&mut client, None);
        client.ok(format!("XS.READGROUP GROUP g w {cap} STREAMS a b > >"));
        client.check("XS.PENDING a g", "[:1 1-0 1-0 [[w 1]]]");
        assert_eq!(counts(&client.ok("XS.READGROUP GROUP g w STREAMS a b > >")), [10, 11]);
        for kind in ["STREAMS a b 0 0", "CLAIM 0 STREAMS a b > >"] {
            assert_eq!(counts(&client.ok(format!("XS.READGROUP GROUP g w {cap} {kind}"))), [1]);
            client.ok("XS.PENDING b g - + 1")[0][3].is(":1");
        }
    }
}

#[test]
fn a_cap_holds_for_a_woken_reader() {
    let server = Server::start();
    let (mut client, mut reader) = (server.client(), server.client());
    reader.block("XS.READ BLOCK 0 MAXCOUNT 3 STREAMS a b $ $");
    client.all_ok(["MULTI", "XS.MADD a FIELDS 1 f VALUES 1 2", "XS.MADD b FIELDS 1 f VALUES 1 2", "EXEC"]);
    assert_eq!(counts(&reader.read()), [2, 1]);
}

#[test]
fn bad_caps_are_refused() {
    let server = Server::start();
    let mut client = server.client();
    for cap in ["MAXCOUNT", "MAXSIZE"] {
        for bad in ["0", "-1", "x"] {
            client.check(
                format!("XS.READ {cap} {bad} STREAMS a 0"),
                &format!("-ERR {cap} must be a positive integer"),
            );
        }
    }
    client.check(
        "XS.READ MAXCOUNT 1 COUNT 2 STREAMS a 0",
        "-ERR MAXCOUNT must be greater than or equal to COUNT",
    );
}
