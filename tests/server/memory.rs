//! A server that is full, and one that defragments.

use crate::blocking::{add, delivery, with_group, worker};
use crate::catalogue::{keyed_samples, prepare};
use crate::fixture::{add_readings, connected};
use crate::support::wait_until;

const REFUSAL: &str = "-OOM command not allowed when used memory > 'maxmemory'.";

#[test]
fn a_full_server_refuses_what_it_refuses_natively() {
    let (_server, mut client) = connected("");
    client.ok("CONFIG SET maxmemory 1");
    for sample in keyed_samples(&mut client) {
        let ours = sample.on("s", "t");
        let native = client.call(ours.replacen("XS.", "X", 1));
        if !native.matches("-ERR unknown ...") {
            assert_eq!(client.call(&ours).matches(REFUSAL), native.matches(REFUSAL), "{ours}");
        }
    }
}

#[test]
fn a_full_server_can_be_drained() {
    let (_server, mut client) = connected("");
    prepare(&mut client, "s");
    add_readings(&mut client, "s", 3..=10);
    client.ok("CONFIG SET maxmemory 1");
    client.check(add(11), REFUSAL);
    client.check("XS.READGROUP GROUP streams new COUNT 4 STREAMS s >", "[[s [[2-0 ...");
    client.check("XS.CLAIM s streams new 0 1 JUSTID", "[1-0]");
    client.check("XS.NACK s streams FAIL IDS 1 3", ":1");
    client.check("XS.ACK s streams 1", ":1");
    client.check("XS.ACKDEL s streams IDS 1 2", "[:1]");
    client.check("XS.DELEX s DELREF IDS 1 3", "[:1]");
    client.check("XS.DEL s 4", ":1");
    client.check("XS.TRIM s MAXLEN 0", ":7");
    client.check("XS.GROUP DESTROY s streams", ":1");
}

#[test]
fn trimming_makes_room_for_appends() {
    let (_server, mut client) = connected("--xs.compression no");
    let limit = client.info("memory").number("used_memory") + 4_000_000;
    client.ok(format!("CONFIG SET maxmemory {limit}"));
    let append = format!("XS.ADD s * payload {}", "x".repeat(4000));
    let accepted = (0..2000).take_while(|_| !client.call(&append).matches(REFUSAL)).count();
    assert!((300..1100).contains(&accepted), "4 MB held {accepted} entries of 4 KB");
    client.ok("XS.TRIM s MAXLEN 10");
    client.wait_for(&append, "1...");
}

#[test]
fn a_full_server_still_wakes_workers() {
    let (server, mut client) = with_group("");
    client.all_ok([&add(1), "XS.GROUP SETID s g $"]);
    let (mut reader, _) = worker(&server, "a");
    client.all_ok(["CONFIG SET maxmemory 1", "XS.GROUP SETID s g 0"]);
    reader.read().is(&delivery(1));
}

#[test]
fn a_full_replica_still_follows() {
    let (primary, mut client) = connected("");
    let replica = primary.replica("--maxmemory 1");
    prepare(&mut client, "s");
    replica.assert_mirrors(&primary);
}

#[test]
fn streams_can_be_evicted() {
    let (_server, mut client) = connected("--maxmemory-policy allkeys-lru");
    prepare(&mut client, "s");
    client.ok("CONFIG SET maxmemory 1");
    client.wait_for("DBSIZE", ":0");
    wait_until("the stream is freed", || client.info("xs").number("xs_streams") == 0);
}
