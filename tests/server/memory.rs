//! A server that is full, and one that defragments.

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::blocking::{add, delivery, with_group, worker};
use crate::catalogue::{keyed_samples, prepare};
use crate::fixture::{add_readings, connected};
use crate::support::{Client, Command, wait_until};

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
    wait_until("there is room", || !client.call(&append).is_error());
}

#[test]
fn deleting_cold_entries_frees_their_memory_at_once() {
    let (_server, mut client) = connected("");
    let (start, mut random) = (client.info("memory").number("used_memory"), StdRng::seed_from_u64(1));
    let append = |id| {
        let value = (&mut random).random_iter().take(100_000).collect();
        [format!("XS.ADD s {id} payload").arguments(), vec![value]].concat()
    };
    client.all_ok((1..=500).map(append));
    wait_until("the compressor rests", || client.info("xs").number("xs_compressor_backlog_bytes") == 0);
    client.all_ok((1..500).map(|id| format!("XS.DEL s {id}")));
    let left = client.info("memory").number("used_memory") - start;
    assert!(left < 15_000_000, "{left} bytes are left of 50 MB");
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

fn fragmented_bytes(client: &mut Client) -> i64 {
    client.info("memory").number("allocator_frag_bytes")
}

/// Leaves one in four of `count` streams, each with a random value of `bytes`, and defragments them.
fn defragment(flags: &str, count: usize, bytes: usize) {
    let (_server, mut client) = connected(&format!(
        "{flags} --hz 100 --active-defrag-ignore-bytes 1 --active-defrag-threshold-lower 1 \
         --active-defrag-cycle-min 60 --active-defrag-cycle-max 75"
    ));
    if !client.info("memory").text("mem_allocator").starts_with("jemalloc") {
        return client.check("CONFIG SET activedefrag yes", "-ERR ...");
    }
    let mut random = StdRng::seed_from_u64(1);
    let append = |n| {
        let value = (&mut random).random_iter().take(bytes).collect();
        [format!("XS.ADD s{n} * payload").arguments(), vec![value]].concat()
    };
    client.all_ok((0..count).map(append));
    client.all_ok((0..count).flat_map(|n| {
        [format!("XS.GROUP CREATE s{n} g 0"), format!("XS.READGROUP GROUP g a COUNT 1 STREAMS s{n} >")]
    }));
    wait_until("the compressor rests", || client.info("xs").number("xs_compressor_backlog_bytes") == 0);
    client.all_ok((0..count).filter(|n| n % 4 != 0).map(|n| format!("DEL s{n}")));
    wait_until("the holes show", || fragmented_bytes(&mut client) > 10_000_000);
    let (holes, digest) = (fragmented_bytes(&mut client), client.digest());
    client.ok("CONFIG SET activedefrag yes");
    wait_until("most holes are gone", || fragmented_bytes(&mut client) < holes / 3);
    assert_eq!(client.digest(), digest);
    client.check("XS.PENDING s0 g", "[:1 ...");
    client.ok("FLUSHALL SYNC");
    assert_eq!(client.info("xs").number("xs_stored_bytes"), 0);
}

#[test]
fn defragmentation_compacts_small_streams() {
    defragment("--xs.compression no", 24_000, 300);
}

#[test]
fn defragmentation_compacts_raw_blocks() {
    defragment("--xs.compression no", 8000, 2900);
}

#[test]
fn defragmentation_compacts_compressed_blocks() {
    // With this limit the server visits each stream in steps, as it does a large one.
    defragment("--active-defrag-max-scan-fields 1", 8000, 2900);
}
