//! Replicas hold exactly what the primary does, and can take its place.

use crate::blocking::{add, blocked, delivery, with_group, worker};
use crate::catalogue::{keyed_samples, prepare};
use crate::fixture::{Snapshot, connected, populate, populate_all};
use crate::support::{Server, host, wait_until};

#[test]
fn a_chain_of_replicas_follows_every_change_and_logs_it() {
    let (primary, mut client) = connected("");
    let middle = primary.replica("--xs.compression no --stream-node-max-entries 7");
    let mut last = middle.replica("--appendonly yes --appendfsync no");
    last.client().rewrite_aof();
    let keys = populate_all(&mut client);
    client.ok("XS.TRIM full MAXLEN ~ 3210");
    let snapshot = Snapshot::take(&mut client, &keys);
    for replica in [&middle, &last] {
        replica.catch_up(&primary);
        snapshot.assert_held_by(replica);
    }
    last.restart();
    snapshot.assert_held_by(&last);
}

#[test]
fn every_way_of_loading_a_full_sync_works() {
    let (primary, mut client) = connected("");
    let keys = populate_all(&mut client);
    let snapshot = Snapshot::take(&mut client, &keys);
    for (diskless, load) in [("no", "disabled"), ("yes", "swapdb"), ("yes", "on-empty-db")] {
        client.ok(["CONFIG", "SET", "repl-diskless-sync", diskless]);
        let replica = Server::with(&format!("--repl-diskless-load {load}"));
        if load != "on-empty-db" {
            populate(&mut replica.client(), "stale");
        }
        replica.follow(&primary);
        snapshot.assert_held_by(&replica);
        assert_eq!(replica.dir().join("dump.rdb").exists(), load == "disabled", "loading with {load}");
    }
}

#[test]
fn a_replica_serves_reads_and_refuses_writes() {
    let (primary, mut client) = connected("");
    let replica = primary.replica("");
    prepare(&mut client, "s");
    prepare(&mut client, "t");
    replica.catch_up(&primary);
    let mut reader = replica.client();
    for sample in keyed_samples(&mut client) {
        if sample.writes() {
            reader.check(sample.on("s", "t"), "-READONLY ...");
        } else {
            reader.ok(sample.on("s", "t"));
        }
    }
    reader.check("XS.RANGE s - +", "[[1-0 [a 1]] [2-0 [a 2]]]");
    replica.assert_mirrors(&primary);
}

#[test]
fn a_reader_blocked_on_a_replica_is_woken() {
    let (primary, mut client) = connected("");
    let replica = primary.replica("");
    // Explicit and automatic IDs may travel in different forms, and the first append creates the key.
    for append in [&add(1), &add(2), "XS.ADD s * a 3", "XS.ADD s MAXLEN ~ 1 * a 4", "XS.ADD s IDMP p i * a 5"]
    {
        let (mut reader, _) = blocked(&replica, "XS.READ BLOCK 0 STREAMS s $");
        let id = client.ok(append).text();
        assert_eq!(reader.read()[0][1].ids(), [id]);
    }
}

#[test]
fn woken_workers_scripts_and_transactions_are_replicated() {
    let (primary, mut client) = with_group("");
    let replica = primary.replica("");
    let workers = ["a", "b"].map(|name| worker(&primary, name));
    client.all_ok(["MULTI", &add(1), &add(2), "EXEC"]);
    for (n, (mut reader, _)) in (1..).zip(workers) {
        reader.read().is(&delivery(n));
    }
    client.check("XS.READGROUP GROUP g timed-out BLOCK 1 STREAMS s >", "nil-array");
    client.check("XS.READGROUP GROUP g claimer BLOCK 0 CLAIM 100 STREAMS s >", "[[s [[1-0 ...");
    client.ok("EVAL 'return redis.call(unpack(ARGV))' 1 s XS.ADD s * a 3");
    client.all_ok(["SELECT 5", "XS.GROUP CREATE s g $ MKSTREAM"]);
    client.block("XS.READGROUP GROUP g a BLOCK 0 STREAMS s >");
    primary.client().all_ok(["SELECT 5", &add(1)]);
    client.read().is(&delivery(1));
    replica.assert_mirrors(&primary);
}

#[test]
fn a_broken_link_resumes_where_it_stopped() {
    let (primary, mut client) = connected("--repl-backlog-size 10mb");
    let replica = primary.replica("");
    client.ok(add(1));
    replica.catch_up(&primary);
    client.check("CLIENT KILL TYPE replica", ":1");
    populate(&mut client, "t");
    replica.assert_mirrors(&primary);
    assert_eq!(client.info("stats").number("sync_full"), 1);
}

#[test]
fn a_promoted_replica_carries_on() {
    let (mut primary, mut client) = with_group("");
    let replica = primary.replica("");
    client.all_ok([&add(1), "XS.READGROUP GROUP g a STREAMS s >"]);
    let id = client.ok("XS.ADD s IDMP producer one * a 2").text();
    replica.catch_up(&primary);
    primary.kill();
    let mut client = replica.client();
    client.ok("REPLICAOF NO ONE");
    client.check("XS.ADD s IDMP producer one * a 2", &id);
    assert_eq!(client.ok("XS.READGROUP GROUP g b STREAMS s >")[0][1].ids(), [id]);
    client.check("XS.READGROUP GROUP g b COUNT 1 BLOCK 0 CLAIM 200 STREAMS s >", "[[s [[1-0 ...");
}

#[test]
fn failover_swaps_the_roles_and_releases_blocked_workers() {
    let (old, mut client) = with_group("");
    let new = old.replica("");
    populate(&mut client, "t");
    let id = client.ok("XS.ADD u IDMPAUTO producer * a 1").text();
    let (mut stranded, _) = worker(&old, "a");
    client.ok("FAILOVER");
    stranded.read().is("-UNBLOCKED ...");
    wait_until("the failover ends", || {
        client.info("replication").text("master_failover_state") == "no-failover"
    });
    let (mut reader, _) = worker(&new, "a");
    new.client().ok(add(1));
    reader.read().is(&delivery(1));
    new.client().check("XS.ADD u IDMPAUTO producer * a 1", &id);
    old.assert_mirrors(&new);
    assert_eq!(client.info("xs").number("xs_blocked_readers"), 0);
}

#[test]
fn wait_covers_a_delivery_to_a_woken_worker() {
    let (primary, mut client) = with_group("");
    let replica = primary.replica("");
    let (mut reader, _) = worker(&primary, "a");
    client.all_ok(["SET marker 1", "WAIT 1 0"]);
    replica.signal(libc::SIGSTOP);
    client.ok(add(1));
    reader.read().is(&delivery(1));
    reader.check("WAIT 1 50", ":0");
    replica.signal(libc::SIGCONT);
    reader.check("WAIT 1 0", ":1");
    replica.client().check("XS.PENDING s g", "[:1 1-0 1-0 [[a 1]]]");
}

#[test]
fn waitaof_covers_a_delivery_to_a_woken_worker() {
    let (mut server, mut client) = with_group("--appendonly yes --appendfsync everysec");
    let (mut reader, _) = worker(&server, "a");
    client.ok(add(1));
    reader.read().is(&delivery(1));
    // The command came with Redis 7.2.
    reader.check("WAITAOF 1 0 0", if host().has_7_2_api() { "[:1 :0]" } else { "-ERR unknown command..." });
    server.kill();
    server.launch();
    server.client().check("XS.PENDING s g", "[:1 1-0 1-0 [[a 1]]]");
}

#[test]
fn a_write_pause_holds_back_a_due_claim_until_it_ends() {
    // Writing during a pause trips an assertion in the server only when something is listening.
    let (primary, mut client) = with_group("--appendonly yes");
    let replica = primary.replica("");
    client.all_ok([&add(1), "XS.READGROUP GROUP g a STREAMS s >"]);
    let (mut claimer, id) = blocked(&primary, "XS.READGROUP GROUP g b BLOCK 0 CLAIM 8000000 STREAMS s >");
    client.all_ok(["MULTI", "XS.CLAIM s g a 0 1 IDLE 7999950", "CLIENT PAUSE 100000 WRITE", "EXEC"]);
    wait_until("the claim is overdue", || client.ok("XS.PENDING s g - + 1")[0][2].int() > 8_000_200);
    assert!(client.sees_blocked(id));
    client.ok("CLIENT UNPAUSE");
    claimer.read().is("[[s [[1-0 [a 1] ...");
    replica.assert_mirrors(&primary);
}

#[test]
fn a_worker_woken_as_a_pause_begins_is_served_when_it_ends() {
    let (primary, mut client) = with_group("--appendonly yes");
    let replica = primary.replica("");
    for (n, mode) in [(1, "WRITE"), (2, "ALL")] {
        let (mut reader, _) = worker(&primary, "a");
        client.all_ok(["MULTI", &add(n), &format!("CLIENT PAUSE 150 {mode}"), "EXEC"]);
        reader.read().is(&delivery(n));
    }
    replica.assert_mirrors(&primary);
}

#[test]
fn reads_and_timeouts_go_on_during_a_write_pause() {
    let (primary, mut client) = connected("--appendonly yes");
    prepare(&mut client, "s");
    prepare(&mut client, "t");
    client.ok("XS.GROUP CREATE s g $");
    let (mut reader, id) = worker(&primary, "a");
    client.ok("CLIENT PAUSE 100000 WRITE");
    for sample in keyed_samples(&mut client).iter().filter(|sample| !sample.writes()) {
        client.ok(sample.on("s", "t"));
    }
    client.check("XS.READ BLOCK 10 STREAMS s $", "nil-array");
    client.ok(format!("CLIENT UNBLOCK {id} TIMEOUT"));
    reader.read().is("nil-array");
    client.ok("CLIENT UNPAUSE");
}

#[test]
fn a_replica_counts_a_change_that_it_cannot_apply() {
    let (primary, mut client) = with_group("");
    let replica = primary.replica("--replica-read-only no");
    replica.client().ok("XS.GROUP DESTROY s g");
    client.all_ok([&add(1), "XS.READGROUP GROUP g a STREAMS s >", &add(2)]);
    replica.catch_up(&primary);
    assert_eq!(replica.client().info("xs").number("xs_apply_failures"), 1);
    replica.client().check("XS.LEN s", ":2");
}

#[test]
fn a_writable_replica_writes_over_a_stream_that_has_expired() {
    let (primary, mut client) = connected("");
    let replica = primary.replica("--replica-read-only no");
    client.all_ok(["DEBUG SET-ACTIVE-EXPIRE 0", &add(5), "PEXPIRE s 20"]);
    replica.catch_up(&primary);
    let mut writer = replica.client();
    writer.wait_for("XS.LEN s", ":0");
    writer.check(add(1), "1-0");
    writer.check("XS.LEN s", ":1");
    writer.check("TTL s", ":-1");
}
