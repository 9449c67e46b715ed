//! Entries that fail for good, and what can be done with them.

use crate::blocking::{add, blocked, delivery, worker};
use crate::leases::{figures, read, read_ids, with_policy};
use crate::support::Client;

fn dead_ids(client: &mut Client) -> Vec<String> {
    client.ok("XS.DEAD LIST s g - +").ids()
}

#[test]
fn a_poison_entry_dies_alone() {
    let (_server, mut client) = with_policy("MAXDELIVER 2");
    client.all_ok([add(1), add(2), read("a"), add(3)]);
    client.check("XS.NACK s g FAIL IDS 2 1-0 2-0 REASON 'no such customer'", ":2");
    client.check(read("a"), &delivery(1));
    client.ok("XS.EXTEND s g a 0 IDS 1 1-0");
    client.check(read("a"), &delivery(2));
    client.check(read("a"), &delivery(3));
    let letter = &client.ok("XS.DEAD LIST s g - +")[0];
    letter.is(&format!(r#"[1-0 [a 1] :2 {} "no such customer"]"#, letter[3]));
    figures(&mut client, &["dead", "pending"]).is("[:1 :2]");
}

#[test]
fn a_retry_outlives_a_trim_and_reaches_only_its_own_group() {
    let (server, mut client) = with_policy("");
    client.all_ok([
        &add(1),
        &read("a"),
        "XS.GROUP CREATE s h $",
        "XS.NACK s g FATAL IDS 1 1-0",
        "XS.TRIM s MAXLEN 0",
    ]);
    client.ok("XS.DEAD LIST s g - +")[0][4].is("nack");
    let (mut reader, _) = worker(&server, "b");
    client.check("XS.DEAD RETRY s g IDS 2 1-0 2-0", ":1");
    reader.read().is(&delivery(1));
    client.ok("XS.PENDING s g - + 1")[0][3].is(":1");
    client.check("XS.READGROUP GROUP h a STREAMS s >", "nil-array");
    client.ok("XS.NACK s g FATAL IDS 1 1-0");
    client.check("XS.DEAD DROP s g ALL", ":1");
    client.ok("XS.STATS s")["bytes"].is(":0");
}

#[test]
fn letters_move_all_or_none() {
    let (server, mut client) = with_policy("");
    let replica = server.replica("");
    client.all_ok([&add(1), &add(2), &add(3), &read("a"), "XS.NACK s g FATAL IDS 3 1-0 2-0 3-0"]);
    client.all_ok(["XS.CFGSET morgue MKSTREAM IDS COUNTER MAXLEN 3", "XS.GROUP CREATE morgue g 0"]);
    client.ok("XS.ADD morgue * a 0");
    let (mut reader, _) = blocked(&server, "XS.READ BLOCK 0 STREAMS morgue $");
    client.check("XS.DEAD MOVE s g morgue", "-FULL ...");
    figures(&mut client, &["dead"]).is("[:3]");
    client.check("XS.DEAD MOVE s g morgue COUNT 2", ":2");
    reader.read().is("[[morgue [[2-0 [a 1]] [3-0 [a 2]]]]]");
    assert_eq!(dead_ids(&mut client), ["3-0"]);
    replica.assert_mirrors(&server);
}

#[test]
fn policy_changes_and_deaths_are_announced() {
    let (server, mut client) = with_policy("");
    client.all_ok([&add(1), &add(2), &read("a"), "CONFIG SET notify-keyspace-events Kt"]);
    let mut listener = server.client();
    listener.ok("SUBSCRIBE __keyspace@0__:s");
    for (command, event) in [
        ("XS.GROUP CFGSET s g MAXDELIVER 1", "xgroup-cfgset"),
        ("XS.NACK s g FATAL IDS 1 1-0", "xdead"),
        ("XS.EXTEND s g a 10 IDS 1 2-0", "xdead"),
    ] {
        client.ok(command);
        listener.read()[2].is(event);
    }
}

#[test]
fn a_worker_that_restarts_at_once_loses_only_the_entry_that_kills_it() {
    let (_server, mut client) = with_policy("MAXDELIVER 3");
    client.all_ok([add(1), add(2), add(3), read("a")]);
    for expected in [&["1-0", "2-0", "3-0"][..], &["1-0"], &["2-0"]] {
        assert_eq!(read_ids(&mut client, "XS.READGROUP GROUP g a COUNT 10 STREAMS s 0"), expected);
    }
    assert_eq!(dead_ids(&mut client), ["1-0"]);
}

#[test]
fn a_claim_gives_a_last_delivery_no_company() {
    let (_server, mut client) = with_policy("MAXDELIVER 3");
    client.all_ok([add(1), add(2), add(3), read("a"), add(4), add(5)]);
    let rewind = [
        "XS.CLAIM s g a 0 1 3 JUSTID RETRYCOUNT 1",
        "XS.CLAIM s g a 0 2 JUSTID RETRYCOUNT 2",
        "XS.ACK s g 4 5",
    ];
    for (named, expected) in [
        ("1 2 3", "1-0 3-0"),
        ("2 3", "2-0"),
        ("3 2 1", "3-0 1-0"),
        ("2 1", "2-0"),
        ("2 2 2", "2-0"),
        ("1 1 1", "1-0"),
        ("2 4 FORCE", "2-0"),
        ("4 2 FORCE", "4-0"),
        ("9 2 FORCE", "2-0"),
        ("4 5 FORCE RETRYCOUNT 3", "4-0"),
        ("1 2 3 RETRYCOUNT 1", "1-0 2-0 3-0"),
    ] {
        client.all_ok(rewind);
        assert_eq!(client.ok(format!("XS.CLAIM s g b 0 {named}")).ids().join(" "), expected, "{named}");
    }
    client.all_ok(rewind);
    client.check("XS.CLAIM s g b 0 1 2 3 JUSTID", "[1-0 2-0 3-0]");
    client.check("XS.AUTOCLAIM s g b 0 0", "[2-0 [[1-0 [a 1]]] []]");
    client.check("XS.AUTOCLAIM s g b 0 2", "[3-0 [[2-0 [a 2]]] []]");
    figures(&mut client, &["dead"]).is("[:0]");
}

#[test]
fn a_read_of_several_streams_gives_a_last_delivery_no_company() {
    for (options, expected) in [
        ("STREAMS t s 0 0", "1-0"),
        ("STREAMS t s > 0", "1-0"),
        ("STREAMS s t 0 >", "1-0"),
        ("CLAIM 0 STREAMS t s > >", "1-0"),
        ("CLAIM 0 STREAMS s s > >", "1-0"),
        ("STREAMS t t 0 0", "7-0"),
    ] {
        let (_server, mut client) = with_policy("MAXDELIVER 2");
        client.all_ok([
            &add(1),
            &add(2),
            &read("a"),
            "XS.GROUP CREATE t g 0 MKSTREAM LEASE 9000000 MAXDELIVER 3",
        ]);
        client.all_ok(["XS.ADD t 7 a 7", "XS.READGROUP GROUP g a STREAMS t >", "XS.ADD t 8 a 8"]);
        assert_eq!(
            read_ids(&mut client, format!("XS.READGROUP GROUP g a {options}")),
            [expected],
            "{options}"
        );
    }
}

#[test]
fn a_reason_says_what_happened() {
    const LOWER: &str = "XS.GROUP CFGSET s g MAXDELIVER 1";
    const REREAD: &str = "XS.READGROUP GROUP g a STREAMS s 0";
    const DELETE: &str = "XS.GROUP DELCONSUMER s g a";
    const EXPIRE: &str = "XS.EXTEND s g a 0 IDS 1 1-0";
    const EXPLAIN: &str = "XS.NACK s g FAIL IDS 1 1-0 REASON busy";
    let (server, mut client) = with_policy("");
    let (replica, read) = (server.replica(""), &*read("a"));
    client.ok(add(1));
    for (steps, reason) in [
        (&[LOWER, REREAD][..], "max-deliveries"),
        (&[LOWER, "XS.CLAIM s g b 0 1-0"], "max-deliveries"),
        (&[LOWER, "XS.AUTOCLAIM s g b 0 0"], "max-deliveries"),
        (&[LOWER, "XS.READGROUP GROUP g b CLAIM 0 STREAMS s >"], "max-deliveries"),
        (&["XS.NACK s g FAIL IDS 1 1-0", LOWER, read], "max-deliveries"),
        (&[LOWER, DELETE], "consumer-deleted"),
        (&[LOWER, "XS.NACK s g FAIL IDS 1 1-0"], "nack"),
        (&[LOWER, EXPIRE, read], "lease-expired"),
        (&[EXPIRE, LOWER, read], "lease-expired"),
        (&[EXPIRE, LOWER, DELETE], "lease-expired"),
        (&[EXPLAIN, read, LOWER, REREAD], "busy"),
        (&[EXPLAIN, read, LOWER, DELETE], "busy"),
    ] {
        client.all_ok(["XS.GROUP DESTROY s g", "XS.GROUP CREATE s g 0 LEASE 9000000", read]);
        client.all_ok(steps.iter().copied());
        assert_eq!(client.ok("XS.DEAD LIST s g - +")[0][4].text(), reason, "{steps:?}");
        replica.assert_mirrors(&server);
    }
}

const RESERVED: &str =
    "-ERR group 'g' still has 5-0 pending or as a dead letter, so no ID up to it can be used again";

#[test]
fn the_last_id_cannot_go_below_one_that_a_group_knows() {
    const KILL: &str = "XS.NACK s g FATAL IDS 1 5-0";
    for (steps, release) in [
        (&["XS.CFGSET s RETAIN UNACKED", KILL][..], "XS.DEAD DROP s g ALL"),
        (&[KILL, "XS.GROUP CFGSET s g LEASE 0"], "XS.DEAD DROP s g ALL"),
        (&[KILL, "XS.DEAD RETRY s g ALL"], "XS.ACK s g 5-0"),
        (&["XS.GROUP CFGSET s g MAXDELIVER 9"], "XS.ACK s g 5-0"),
    ] {
        let (_server, mut client) = with_policy("");
        client.all_ok([add(5), read("a")]);
        client.all_ok(steps.iter().copied().chain(["XS.TRIM s MAXLEN 0", "XS.GROUP SETID s g 0"]));
        client.check("XS.SETID s 0-0", RESERVED);
        client.check("XS.SETID s 4-9", RESERVED);
        client.all_ok(["XS.SETID s 5-0", release, "XS.SETID s 0-0"]);
    }
}

#[test]
fn appends_step_over_an_id_that_was_pending_when_the_lease_was_set() {
    for append in [
        "XS.ADD s * a 6",
        "XS.MADD s FIELDS 1 a VALUES 6",
        "XS.SCHEDULE ADD s AT 1 a 6",
        "XS.DEAD MOVE t g s",
    ] {
        let (_server, mut client) = with_policy("LEASE 0");
        client.all_ok([
            "XS.GROUP CREATE t g 0 MKSTREAM LEASE 1",
            "XS.ADD t 1 a 6",
            "XS.NACK t g FATAL IDS 1 1 FORCE",
        ]);
        client.all_ok([&add(5), &read("a"), "XS.TRIM s MAXLEN 0", "XS.SETID s 4", "XS.GROUP SETID s g 0"]);
        client.all_ok(["XS.CFGSET s IDS COUNTER", "XS.GROUP CFGSET s g LEASE 9000000", "DEBUG RELOAD"]);
        client.check(add(5), RESERVED);
        client.ok(append);
        client.check(read("b"), &delivery(6));
    }
}
