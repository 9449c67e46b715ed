//! Short histories with their exact replies.

use xstreams::engine::codec::Packer;
use xstreams::engine::log::{Trust, Urgency};

use crate::sandbox::{Sandbox, Shipment};

#[test]
fn an_abandoned_entry_dies_on_primary_and_replica() {
    let (mut primary, replica) = (Sandbox::new(1000), Sandbox::new(0));
    primary.line("XS.GROUP CREATE s g 0 MKSTREAM LEASE 10 MAXDELIVER 1").is("+OK");
    primary.line("XS.ADD s * a 1").is("1000-0");
    primary.line("XS.READGROUP GROUP g c STREAMS s >").is("[[s [[1000-0 [a 1]]]]]");
    assert!(!primary.tick(b"s"));
    primary.now += 10;
    assert!(primary.tick(b"s"));
    primary.take_shipments().iter().for_each(|shipment| replica.receive(shipment, true));
    replica.reload(Trust::None);
    replica.line("XS.DEAD LIST s g - +").is("[[1000-0 [a 1] :1 :1010 lease-expired]]");
    assert_eq!(primary.digests(), replica.digests());
}

#[test]
fn a_trimmed_and_rewritten_block_reloads_with_its_true_size() {
    let sandbox = Sandbox::new(1000);
    let compress = || {
        let stream = sandbox.stream(b"s").expect("it exists");
        let jobs = stream.edit().log_layout().jobs(Urgency::Hurry, true, usize::MAX);
        jobs.into_iter().for_each(|job| stream.edit().log_layout().install(job.run(&mut Packer::new())));
    };
    sandbox.line(&format!("XS.MADD s FIELDS 1 k VALUES {}", "value ".repeat(700))).is("[1000-0 1000-699]");
    compress();
    sandbox.line("XS.TRIM s MAXLEN 300").is(":400");
    compress();
    sandbox.reload(Trust::Checksummed);
    sandbox.line("XS.STATS s")["bytes"].is(":1800");
}

/// Sends each command and checks its reply. `wait n` lets time pass.
fn tell(story: &[(&str, &str)]) {
    let mut sandbox = Sandbox::new(1000);
    for (line, expected) in story {
        match line.strip_prefix("wait ") {
            Some(ms) => sandbox.now += ms.parse::<u64>().expect("a time"),
            None => sandbox.line(line).is(expected),
        }
    }
}

const NEEDS_FORCE: &str = "-ERR with RETAIN UNACKED this would drop 1 entries that no group was given...";

#[test]
fn an_entry_that_was_only_held_is_not_dropped_without_force() {
    for (letting_go, reply) in [("XS.GROUP DESTROY s g", ":1"), ("XS.GROUP SETID s g $", "+OK")] {
        tell(&[
            ("XS.GROUP CREATE s g 0 MKSTREAM LEASE 10 ORDERBY k", "+OK"),
            ("XS.MADD s FIELDS 1 k VALUES a a b", "[1000-0 1000-2]"),
            ("XS.READGROUP GROUP g c STREAMS s >", "[[s [[1000-0 [k a]] [1000-2 [k b]]]]]"),
            (letting_go, reply),
            ("XS.GROUP CREATE s h $", "+OK"),
            ("XS.CFGSET s RETAIN UNACKED", NEEDS_FORCE),
        ]);
    }
}

#[test]
fn an_id_that_is_used_again_has_not_been_delivered() {
    tell(&[
        ("XS.GROUP CREATE s g 0 MKSTREAM", "+OK"),
        ("XS.CFGSET s RETAIN UNACKED", "+OK"),
        ("XS.ADD s 5 k old", "5-0"),
        ("XS.READGROUP GROUP g c NOACK STREAMS s >", "[[s [[5-0 [k old]]]]]"),
        ("XS.GROUP DESTROY s g", ":1"),
        ("XS.SETID s 1", "+OK"),
        ("XS.ADD s 5 k new", "5-0"),
        ("XS.GROUP CREATE s g $", NEEDS_FORCE),
    ]);
}

#[test]
fn a_last_chance_comes_alone_in_history_reads_and_autoclaim() {
    tell(&[
        ("XS.GROUP CREATE s g 0 MKSTREAM LEASE 10 MAXDELIVER 2", "+OK"),
        ("XS.MADD s FIELDS 1 k VALUES a b c", "[1000-0 1000-2]"),
        ("XS.READGROUP GROUP g c STREAMS s >", "[[s [[1000-0 [k a]] [1000-1 [k b]] [1000-2 [k c]]]]]"),
        ("wait 10", ""),
        ("XS.READGROUP GROUP g c STREAMS s 0", "[[s [[1000-0 [k a]]]]]"),
        ("XS.AUTOCLAIM s g d 5 0", "[1000-2 [[1000-1 [k b]]] []]"),
    ]);
}

#[test]
fn lag_counts_once_an_entry_that_is_both_dead_and_pending() {
    tell(&[
        ("XS.GROUP CREATE s g 0 MKSTREAM LEASE 10", "+OK"),
        ("XS.MADD s FIELDS 1 k VALUES a b", "[1000-0 1000-1]"),
        ("XS.NACK s g FATAL IDS 1 1000-0 FORCE", ":1"),
        ("XS.GROUP CFGSET s g LEASE 0", "+OK"),
        ("XS.CLAIM s g c 0 1000-0 FORCE JUSTID", "[1000-0]"),
        ("XS.GROUP CFGSET s g LEASE 10", "+OK"),
        (
            "XS.INFO GROUPS s",
            "[[name g consumers :1 pending :1 last-delivered-id 0-0 entries-read nil lag :1]]",
        ),
    ]);
}

#[test]
fn a_replica_follows_a_primary_that_reuses_ids_but_reuses_none_itself() {
    let (primary, replica) = (Sandbox::new(1000), Sandbox::new(1000));
    for line in [
        "XS.CFGSET s MKSTREAM IDS COUNTER",
        "XS.GROUP CREATE s g 0 LEASE 10",
        "XS.ADD s 5 k old",
        "XS.NACK s g FATAL IDS 1 5 FORCE",
        "XS.TRIM s MAXLEN 0",
    ] {
        assert!(!primary.line(line).is_error());
    }
    primary.take_shipments().iter().for_each(|shipment| replica.receive(shipment, true));
    for line in ["XS.SETID s 1", "XS.ADD s 2 k new"] {
        let verbatim = Some(line.split(' ').map(Into::into).collect());
        replica.receive(&Shipment { key: b"s".into(), record: Vec::new(), verbatim }, true);
    }
    replica.reload(Trust::None);
    replica.line("XS.ADD s 5 k new").is("-ERR group 'g' still has 5-0 ...");
    replica.line("XS.ADD s * k new").is("6-0");
    assert_eq!(replica.line("XS.RANGE s - +").ids(), ["2-0", "6-0"]);
}
