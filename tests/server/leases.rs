//! Leases, backoff and the other group policies, and the readers that they wake.
//!
//! Leases here are long, and end only when a test shortens them, so that a slow machine changes nothing.

use crate::blocking::{add, blocked, delivery, worker};
use crate::fixture::connected;
use crate::support::{Client, Command, Reply, Server};
use crate::timer::now_ms;

/// A server with an AOF, and a group `g` with a long lease on the stream `s`.
pub fn with_policy(policy: &str) -> (Server, Client) {
    let (server, mut client) = connected("--appendonly yes --appendfsync no");
    client.ok(format!("XS.GROUP CREATE s g 0 MKSTREAM LEASE 9000000 {policy}"));
    (server, client)
}

pub fn read(consumer: &str) -> String {
    format!("XS.READGROUP GROUP g {consumer} STREAMS s >")
}

/// The IDs that a group read gives, from all of its streams.
pub fn read_ids(client: &mut Client, command: impl Command) -> Vec<String> {
    let reply = client.ok(command);
    let streams = if reply.is_nil() { &[] } else { reply.items() };
    streams.iter().flat_map(|stream| stream[1].ids()).collect()
}

/// The figures of the first group of the stream `s`.
pub fn figures(client: &mut Client, names: &[&str]) -> Reply {
    let stats = client.ok("XS.STATS s");
    Reply::Array(names.iter().map(|&name| stats["groups"][0][name].clone()).collect())
}

#[test]
fn a_policy_reads_back_and_changes_option_by_option() {
    let (_server, mut client) = with_policy("backoff 1 8 MaxDeliver 5 ORDERBY customer");
    client.ok("XS.GROUP CFGSET s g MAXPENDING 7 MAXHELD 9 CONSUMERTTL 11 PAUSE yes LEASE 30");
    client.resp3().check(
        "XS.GROUP CFGGET s g",
        "{lease :30 backoff [:1 :8] maxdeliver :5 maxpending :7 orderby customer maxheld :9 consumerttl :11 pause yes}",
    );
}

#[test]
fn an_expired_lease_wakes_another_worker_and_shuts_out_the_first() {
    let (server, mut client) = with_policy("");
    client.all_ok([add(1), read("slow")]);
    let (mut other, _) = worker(&server, "other");
    client.check("XS.EXTEND s g slow 20 IDS 2 1-0 2-0", "[:1 :0]");
    other.read().is(&delivery(1));
    client.check("XS.EXTEND s g slow 20 IDS 1 1-0", "[:0]");
    client.check("XS.NACK s g FATAL IDS 1 1-0 CONSUMER slow", ":0");
    client.check("XS.ACK s g CONSUMER slow 1-0", ":0");
    client.check("XS.ACK s g CONSUMER other 1-0", ":1");
    figures(&mut client, &["delivered", "redelivered", "acked", "pending"]).is("[:1 :1 :1 :0]");
}

#[test]
fn a_retry_wakes_a_worker_and_is_never_early() {
    let (server, mut client) = with_policy("BACKOFF 20 50");
    client.all_ok([add(1), read("a")]);
    for (delay, wait_ms) in [("", 20), ("", 40), ("", 50), ("DELAY 90", 90)] {
        let (mut reader, _) = worker(&server, "a");
        let failed_at = now_ms(&mut client);
        client.check(format!("XS.NACK s g FAIL IDS 1 1-0 {delay}"), ":1");
        reader.read().is(&delivery(1));
        let delivered_at = client.ok("XS.INFO STREAM s FULL")["groups"][0]["pending"][0][2].int();
        assert!(delivered_at as u64 >= failed_at + wait_ms);
    }
}

#[test]
fn whatever_makes_an_entry_deliverable_wakes_a_worker() {
    for (policy, event, woken_by) in [
        ("MAXPENDING 1", "XS.ACK s g 1-0", 2),
        ("MAXPENDING 1", "XS.NACK s g FATAL IDS 1 1-0", 2),
        ("MAXPENDING 1", "XS.NACK s g FAIL IDS 1 1-0 DELAY 9000000", 2),
        ("MAXPENDING 1", "XS.NACK s g SILENT IDS 1 1-0", 1),
        ("MAXPENDING 1", "XS.GROUP DELCONSUMER s g first", 1),
        ("MAXPENDING 1", "XS.GROUP CFGSET s g MAXPENDING 2", 2),
        ("MAXPENDING 1", "XS.DELEX s DELREF IDS 1 1-0", 2),
        ("MAXPENDING 1", "XS.TRIM s MINID 2 DELREF", 2),
        ("MAXPENDING 1", "XS.DEL s 1-0", 2),
        ("MAXPENDING 1", "XS.TRIM s MINID 2", 2),
        ("MAXPENDING 1", "XS.CFGSET s MAXLEN 1 ONFULL EVICT", 2),
        ("MAXPENDING 1 LEASE 0", "XS.DEL s 1-0", 2),
        ("MAXPENDING 1 LEASE 0", "XS.TRIM s MINID 2", 2),
        ("MAXPENDING 1 MAXDELIVER 1", "XS.EXTEND s g first 10 IDS 1 1-0", 2),
        ("PAUSE YES", "XS.GROUP CFGSET s g PAUSE NO", 1),
    ] {
        let (server, mut client) = with_policy(policy);
        client.all_ok([add(1), add(2), read("first")]);
        let (mut reader, _) = worker(&server, "second");
        figures(&mut client, &["blocked"]).is("[:1]");
        client.ok(event);
        reader.read().is(&delivery(woken_by));
    }
}

#[test]
fn a_read_acknowledges_once_even_if_it_then_blocks() {
    let (server, mut client) = with_policy("");
    client.all_ok([add(1), read("a"), add(2), read("b")]);
    let (mut reader, _) =
        blocked(&server, "XS.READGROUP GROUP g a BLOCK 0 ACK 2 1-0 2-0 WITHMETA STREAMS s >");
    figures(&mut client, &["acked", "pending"]).is("[:1 :1]");
    client.all_ok(["XS.CLAIM s g a 0 2-0", &add(3)]);
    reader.read().is("[[s [[3-0 [a 3] :0 :0]]]]");
    figures(&mut client, &["acked", "pending"]).is("[:1 :2]");
}

#[test]
fn only_a_consumer_that_holds_nothing_and_is_not_blocked_expires() {
    let (server, mut client) = with_policy("");
    client.all_ok([add(1), read("holding")]);
    let _waiting = worker(&server, "waiting");
    client.all_ok([read("idle"), "XS.GROUP CFGSET s g CONSUMERTTL 20".into()]);
    client.wait_for("XS.INFO GROUPS s", "[[name g consumers :2 ...");
    let consumers = client.ok("XS.INFO CONSUMERS s g");
    assert_eq!([0, 1].map(|at| consumers[at]["name"].text()), ["holding", "waiting"]);
    client.ok("XS.ACK s g 1-0");
    client.wait_for("XS.INFO GROUPS s", "[[name g consumers :1 ...");
}

#[test]
fn the_largest_times_saturate() {
    let most = i64::MAX;
    let (_server, mut client) =
        with_policy(&format!("LEASE {most} BACKOFF {most} {most} CONSUMERTTL {most}"));
    client.all_ok([add(1), add(2), read("a"), format!("XS.EXTEND s g a {most} IDS 1 1-0")]);
    client.check("XS.NACK s g FAIL IDS 1 2-0", ":1");
    client.all_ok([format!("XS.SCHEDULE ADD s IN {most} a 1"), format!("XS.CFGSET s MAXAGE {most}")]);
    client.ok("DEBUG RELOAD");
    client.check(read("b"), "nil-array");
    client.check("XS.SCHEDULE LIST s", &format!("[[:1 :{most} [a 1]]]"));
    client.check("XS.LEN s", ":2");
}

#[test]
fn a_pause_uses_up_no_delivery_and_buries_nothing() {
    let (_server, mut client) = with_policy("MAXDELIVER 2");
    client.all_ok([add(1), add(2), add(3), read("a"), add(4)]);
    // The first entry has failed, the second is on its last delivery, and the third is running.
    client.all_ok(["XS.EXTEND s g a 0 IDS 1 1-0", "XS.CLAIM s g a 0 2-0", "XS.GROUP CFGSET s g PAUSE YES"]);
    for (command, reply) in [
        ("XS.AUTOCLAIM s g b 0 0", "[0-0 [] []]"),
        ("XS.AUTOCLAIM s g b 0 0 COUNT 1", "[0-0 [] []]"),
        ("XS.CLAIM s g b 0 1-0 2-0 3-0 4-0 FORCE", "[]"),
        ("XS.CLAIM s g b 0 4-0 FORCE JUSTID", "[]"),
        ("XS.CLAIM s g a 0 1-0 3-0 JUSTID RETRYCOUNT 2", "[]"),
        ("XS.CLAIM s g b 0 1-0 JUSTID", "[]"),
        ("XS.READGROUP GROUP g a STREAMS s 0", "[[s []]]"),
        ("XS.READGROUP GROUP g b CLAIM 0 STREAMS s >", "nil-array"),
        ("XS.AUTOCLAIM s g b 0 0 JUSTID", "[0-0 [2-0 3-0] []]"),
        ("XS.CLAIM s g a 0 1-0 2-0 JUSTID", "[1-0 2-0]"),
        ("XS.EXTEND s g b 9000000 IDS 1 3-0", "[:1]"),
    ] {
        client.check(command, reply);
    }
    figures(&mut client, &["dead", "pending", "redelivered"]).is("[:0 :3 :1]");
    let pending = client.ok("XS.PENDING s g - + 9");
    assert_eq!([0, 1, 2].map(|at| pending[at][3].int()), [1, 2, 1]);
    client.ok("XS.GROUP CFGSET s g PAUSE NO");
    client.check("XS.READGROUP GROUP g b STREAMS s 0", &delivery(3));
}

#[test]
fn a_pause_without_a_lease_stops_only_new_entries() {
    let (_server, mut client) = with_policy("LEASE 0");
    client.all_ok([&add(1), &read("a"), &add(2), "XS.GROUP CFGSET s g PAUSE YES"]);
    client.check(read("a"), "nil-array");
    client.check("XS.READGROUP GROUP g a STREAMS s 0", &delivery(1));
    client.check("XS.AUTOCLAIM s g b 0 0", "[0-0 [[1-0 [a 1]]] []]");
    client.check("XS.CLAIM s g b 0 2-0 FORCE", "[[2-0 [a 2]]]");
}
