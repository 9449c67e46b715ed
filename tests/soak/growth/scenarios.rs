//! What is made large, and what is then asked of it.

use super::Scenario;
use crate::load::{create, deliver, for_each, read_all, wait_for_compression};
use crate::scaled;
use crate::support::{Client, Server, wait_until};

#[test]
fn entries() {
    Scenario {
        unit: "entries",
        short_sizes: [10_000, 100_000],
        long_sizes: [1_000_000, 10_000_000],
        fill: |_, client, size| {
            create(client, "s", size);
            client.ok("XS.GROUP CREATE s g 0");
            wait_for_compression(client);
            let mut count = 0;
            read_all(client, "s", |_| count += 1);
            assert_eq!(count, size);
            Vec::new()
        },
        checks: &[
            ("XS.LEN s", ":%"),
            ("XS.COUNT s 1 %", ":%"),
            ("XS.REVRANGE s + - COUNT 1", "[[%-0 [n % ..."),
        ],
        probes: &[
            "XS.ADD s * n 1 lane a noise b",
            "XS.MADD s FIELDS 1 n VALUES 1 2 3 4 5 6 7 8 9 10",
            "XS.ADD s MAXLEN % * n 1 lane a noise b",
            "XS.RANGE s @ + COUNT 10",
            "XS.REVRANGE s @ - COUNT 10",
            "XS.READ COUNT 10 STREAMS s @",
            "XS.COUNT s @ +",
            "XS.SCAN s @ + WHERE lane = lane7 COUNT 1",
            "XS.READGROUP GROUP g c COUNT 10 STREAMS s >",
            "XS.GROUP SETID s g @;XS.INFO GROUPS s",
            "XS.DEL s @",
            "XS.TRIM s MINID #000",
            "XS.INFO STREAM s;XS.STATS s;MEMORY USAGE s",
        ],
    }
    .run();
}

fn fill_pending(client: &mut Client, size: u64, policy: &str) -> Vec<Client> {
    create(client, "s", size);
    client.ok(format!("XS.GROUP CREATE s g 0 {policy}"));
    deliver(client, "s", "g", size);
    Vec::new()
}

const ALL_PENDING: &[(&str, &str)] = &[("XS.PENDING s g", "[:% 1-0 %-0 [[worker %]]]")];

#[test]
fn pending_entries() {
    Scenario {
        unit: "pending entries",
        short_sizes: [3000, 30_000],
        long_sizes: [100_000, 1_000_000],
        fill: |_, client, size| fill_pending(client, size, ""),
        checks: ALL_PENDING,
        probes: &[
            "XS.PENDING s g",
            "XS.PENDING s g @ + 10",
            "XS.PENDING s g IDLE 3600000 - + 10",
            "XS.CLAIM s g other 0 @",
            "XS.PENDING s g - + 10 other",
            "XS.READGROUP GROUP g worker COUNT 10 STREAMS s @",
            "XS.AUTOCLAIM s g other 0 @ COUNT 10",
            "XS.READGROUP GROUP g other COUNT 10 CLAIM 0 STREAMS s >",
            "XS.READGROUP GROUP g other COUNT 10 CLAIM 3600000 STREAMS s >",
            "XS.NACK s g FAIL IDS 1 @",
            "XS.ACK s g @",
            "XS.ACKDEL s g IDS 1 #",
            "XS.CLAIM s g brief 0 #1;XS.GROUP DELCONSUMER s g brief",
            "XS.TRIM s ACKED MINID %",
            "XS.ADD s MAXLEN % * n 1 lane a noise b",
            "XS.STATS s;MEMORY USAGE s",
            "XS.TRIM s MAXLEN 0;XS.READGROUP GROUP g other COUNT 10 CLAIM 0 STREAMS s >",
        ],
    }
    .run();
}

#[test]
fn leases_under_retention() {
    Scenario {
        unit: "leased entries",
        short_sizes: [3000, 30_000],
        long_sizes: [100_000, 1_000_000],
        fill: |_, client, size| {
            fill_pending(client, size, "LEASE 3600000 BACKOFF 3600000 3600000 ORDERBY n");
            client.ok(format!("XS.CFGSET s MAXLEN {}", size + 10));
            Vec::new()
        },
        checks: ALL_PENDING,
        probes: &[
            "XS.ADD s * n x#;XS.READGROUP GROUP g c STREAMS s >;XS.GROUP DELCONSUMER s g c;XS.READGROUP GROUP g d STREAMS s >;XS.ACK s g #",
            "XS.EXTEND s g worker 7200000 IDS 1 @",
            "XS.NACK s g FAIL IDS 1 @",
            "XS.NACK s g SILENT IDS 1 @;XS.READGROUP GROUP g c COUNT 10 STREAMS s >",
            "XS.NACK s g FATAL IDS 1 @;XS.DEAD RETRY s g ALL",
            "XS.GROUP CFGSET s g MAXPENDING #",
            "XS.CFGSET s RETAIN UNACKED;XS.ACK s g @",
            "XS.STATS s",
        ],
    }
    .run();
}

/// A consumer that held everything has gone.
#[test]
fn overdue_entries() {
    Scenario {
        unit: "entries due again",
        short_sizes: [3000, 30_000],
        long_sizes: [100_000, 1_000_000],
        fill: |_, client, size| {
            fill_pending(client, size, "");
            client.all_ok(["XS.GROUP CFGSET s g LEASE 3600000", "XS.GROUP DELCONSUMER s g worker"]);
            Vec::new()
        },
        checks: &[("XS.PENDING s g", "[:% 1-0 %-0 []]")],
        probes: &[
            "XS.READGROUP GROUP g c COUNT 10 STREAMS s >",
            "XS.READGROUP GROUP g c MAXSIZE 500 STREAMS s >",
            "XS.PENDING s g IDLE 3600000 - + 10",
            "XS.GROUP CFGSET s g MAXDELIVER 2;XS.READGROUP GROUP g c STREAMS s >",
        ],
    }
    .run();
}

#[test]
fn copies_and_memos() {
    Scenario {
        unit: "dead letters, scheduled entries and producers",
        short_sizes: [500, 5000],
        long_sizes: [20_000, 200_000],
        fill: |_, client, size| {
            fill_pending(client, size, "LEASE 3600000");
            client.all_ok(["XS.CFGSET s IDMP-DURATION 3600", "XS.CFGSET t MKSTREAM IDS COUNTER"]);
            for_each(
                client,
                size,
                &[
                    "XS.NACK s g FATAL IDS 1 #",
                    "XS.SCHEDULE ADD s IN 3600000 n #",
                    "XS.ADD s IDMP p# 1 * n #",
                ],
            );
            Vec::new()
        },
        checks: &[("XS.DEAD LIST s g % +", "[[%-0 [n % ..."), ("XS.SCHEDULE CANCEL s %", ":1")],
        probes: &[
            "XS.DEAD LIST s g @ + COUNT 10",
            "XS.DEAD RETRY s g IDS 1 @;XS.READGROUP GROUP g c COUNT 1 STREAMS s >",
            "XS.DEAD MOVE s g t COUNT 1",
            "XS.SCHEDULE ADD s IN 0 n 1",
            "XS.SCHEDULE LIST s COUNT 10",
            "XS.SCHEDULE CANCEL s @",
            "XS.ADD s IDMP p@ # * n 1",
            "XS.STATS s;MEMORY USAGE s",
        ],
    }
    .run();
}

#[test]
fn streams() {
    Scenario {
        unit: "streams with policies",
        short_sizes: [300, 3000],
        long_sizes: [10_000, 100_000],
        fill: |_, client, size| {
            for_each(
                client,
                size,
                &[
                    "XS.CFGSET s# MKSTREAM RETAIN UNACKED MAXAGE 3600000",
                    "XS.GROUP CREATE s# g 0 LEASE 3600000 CONSUMERTTL 3600000",
                    "XS.ADD s# * n #",
                    "XS.READGROUP GROUP g c STREAMS s# >",
                    "XS.SCHEDULE ADD s# IN 3600000 n #",
                ],
            );
            Vec::new()
        },
        checks: &[("DBSIZE", ":%"), ("XS.PENDING s% g", "[:1 ...")],
        probes: &[
            "XS.ADD s@ * n 1;XS.READGROUP GROUP g c STREAMS s@ >",
            "XS.SCHEDULE ADD s@ IN # n 1",
            "INFO xs",
            "DEL s@",
        ],
    }
    .run();
}

#[test]
fn groups() {
    Scenario {
        unit: "groups",
        short_sizes: [100, 1000],
        long_sizes: [1000, 10_000],
        fill: |_, client, size| {
            create(client, "s", 1000);
            for_each(client, size, &["XS.GROUP CREATE s g# $ LEASE 3600000"]);
            for_each(client, size, &["XS.GROUP CREATE t g# 0 MKSTREAM"]);
            create(client, "t", 200);
            client.ok("XS.CFGSET t RETAIN UNACKED");
            // Only the last group by name is left to finish with each entry.
            client.ok("XS.GROUP CREATE t last 0");
            for_each(client, size, &["XS.READGROUP GROUP g# c NOACK STREAMS t >"]);
            Vec::new()
        },
        checks: &[("XS.LEN t", ":200"), ("XS.GROUP DESTROY s g%", ":1"), ("XS.GROUP CREATE s g% $", "+OK")],
        probes: &[
            "XS.ADD s * n 1",
            "XS.ADD s MAXLEN 1000 * n 1",
            "XS.CFGSET s MAXLEN 1000;XS.ADD s * n 1",
            "XS.READGROUP GROUP g@ c COUNT 10 STREAMS s >",
            "XS.READGROUP GROUP last c COUNT 1 STREAMS t >;XS.ACK t last #",
            "XS.GROUP CREATE s new# $;XS.GROUP DESTROY s new#",
            "XS.DEL s 9#",
        ],
    }
    .run();
}

#[test]
fn consumers() {
    Scenario {
        unit: "consumers",
        short_sizes: [500, 5000],
        long_sizes: [10_000, 100_000],
        fill: |_, client, size| {
            create(client, "s", size + 1000);
            client.ok("XS.GROUP CREATE s g 0 LEASE 3600000 CONSUMERTTL 3600000");
            for_each(client, size, &["XS.READGROUP GROUP g c# COUNT 1 STREAMS s >"]);
            Vec::new()
        },
        checks: &[
            ("XS.INFO GROUPS s", "[[name g consumers :% pending :% ..."),
            ("XS.PENDING s g - + 10 c%", "[[%-0 c% ..."),
        ],
        probes: &[
            "XS.READGROUP GROUP g c@ COUNT 1 STREAMS s >",
            "XS.READGROUP GROUP g c@ STREAMS s 0",
            "XS.PENDING s g - + 10 c@",
            "XS.ACK s g CONSUMER c@ @",
            "XS.GROUP DELCONSUMER s g c@;XS.GROUP CREATECONSUMER s g c@",
            "XS.STATS s;MEMORY USAGE s",
        ],
    }
    .run();
}

/// One consumer keeps up but for one entry, while the other lets its entries pile up in between.
#[test]
fn interleaved_consumers() {
    Scenario {
        unit: "entries pending with another consumer",
        short_sizes: [500, 5000],
        long_sizes: [20_000, 200_000],
        fill: |_, client, size| {
            client.all_ok([
                "XS.GROUP CREATE s g 0 MKSTREAM",
                "XS.ADD s 0-1 n 0",
                "XS.READGROUP GROUP g quick STREAMS s >",
            ]);
            for_each(
                client,
                size,
                &[
                    "XS.ADD s #-1 n 1",
                    "XS.READGROUP GROUP g quick STREAMS s >",
                    "XS.ADD s #-2 n 2",
                    "XS.READGROUP GROUP g slow STREAMS s >",
                    "XS.ACK s g #-1",
                ],
            );
            Vec::new()
        },
        checks: &[
            ("XS.PENDING s g", "[:..."),
            ("XS.READGROUP GROUP g quick STREAMS s 0", "[[s [[0-1 [n 0]]]]]"),
        ],
        probes: &["XS.READGROUP GROUP g quick STREAMS s 0"],
    }
    .run();
}

fn block_readers(server: &Server, client: &mut Client, count: u64) -> Vec<Client> {
    rlimit::increase_nofile_limit(u64::MAX).expect("the limit on open files can be raised");
    client.ok("XS.GROUP CREATE s g 0 MKSTREAM LEASE 3600000");
    let block = |number| {
        let mut reader = server.client();
        reader.send(format!("XS.READGROUP GROUP g c{number} COUNT 1 BLOCK 0 STREAMS s >"));
        reader
    };
    let readers = (0..count).map(block).collect();
    wait_until("all are blocked", || client.info("xs").number("xs_blocked_readers") == count as i64);
    readers
}

#[test]
fn blocked_readers() {
    Scenario {
        unit: "blocked readers",
        short_sizes: [30, 300],
        long_sizes: [500, 5000],
        fill: block_readers,
        checks: &[("XS.INFO GROUPS s", "[[name g consumers :% pending :0 ...")],
        probes: &["XS.ADD s #-1 n 1", "XS.ACK s g #-1", "XS.STATS s"],
    }
    .run();
}

#[test]
fn each_blocked_reader_gets_an_entry_of_its_own() {
    let (server, count) = (Server::with("--maxclients 6000"), scaled(300, 5000));
    let mut readers = block_readers(&server, &mut server.client(), count);
    create(&mut server.client(), "s", count);
    let mut given: Vec<u64> = readers
        .iter_mut()
        .map(|reader| reader.read()[0][1][0][1][1].text().parse().expect("a number"))
        .collect();
    given.sort_unstable();
    assert!(given.into_iter().eq(1..=count));
}
