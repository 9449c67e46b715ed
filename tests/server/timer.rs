//! The timer finds an idle stream wherever it has gone, and writes only where it may.
//!
//! Read-only commands do not make an entry fall due, so whatever `XS.LEN` sees is the timer's work.

use crate::blocking::blocked;
use crate::fixture::connected;
use crate::migration::Move;
use crate::support::{Client, Cluster, Command, Server, host, wait_until};

const SCHEDULE: &str = "XS.SCHEDULE ADD s IN 30 a 1";

pub fn now_ms(client: &mut Client) -> u64 {
    let time = client.ok("TIME");
    let part = |index: usize| time[index].text().parse::<u64>().unwrap();
    part(0) * 1000 + part(1) / 1000
}

/// Returns once the timer, had it been free to, would long since have appended the entry of [`SCHEDULE`].
pub fn let_it_become_overdue(client: &mut Client) {
    let start = now_ms(client);
    wait_until("the entry is overdue", || now_ms(client) > start + 200);
}

#[test]
fn a_deadline_follows_its_stream() {
    let (primary, mut client) = connected("");
    let replica = primary.replica("");
    client.all_ok((0..5000).map(|n| format!("SET filler{n} 1")));
    for (event, db, key) in [
        (&["RENAME s renamed"][..], 0, "renamed"),
        (&["MOVE s 1"], 1, "s"),
        (&["COPY s copied DB 2", "DEL s"], 2, "copied"),
        (&["RENAME s both", "MOVE both 15"], 15, "both"),
        (&["RENAME s displaced", "XS.SCHEDULE ADD s IN 9000000 a 2"], 0, "displaced"),
        (&["SWAPDB 0 3"], 3, "s"),
    ] {
        client.all_ok([&["DEL s", "MULTI", SCHEDULE], event, &["EXEC"]].concat());
        let mut reader = primary.client();
        reader.ok(format!("SELECT {db}"));
        reader.check(format!("XS.READ BLOCK 0 STREAMS {key} 0"), &format!("[[{key} [[..."));
        reader.check(format!("XS.LEN {key}"), ":1");
    }
    replica.assert_mirrors(&primary);
}

#[test]
fn a_deadline_survives_a_dump_and_a_restart() {
    for flags in ["", "--appendonly yes"] {
        let (mut server, mut client) = connected(flags);
        // The pause keeps the entry scheduled in all that is saved.
        let replies =
            client.all_ok(["MULTI", SCHEDULE, "DUMP s", "CLIENT PAUSE 100000 WRITE", "EXEC", "SAVE"]);
        server.restart();
        let mut client = server.client();
        client.wait_for("XS.LEN s", ":1");
        client.ok([b"RESTORE", &b"t"[..], b"0", replies[4][1].bytes()]);
        client.wait_for("XS.LEN t", ":1");
    }
}

#[test]
fn nothing_falls_due_during_a_pause_or_on_a_replica_until_it_is_promoted() {
    let (primary, mut client) = connected("--appendonly yes");
    let replica = primary.replica("");
    client.all_ok(["MULTI", SCHEDULE, "CLIENT PAUSE 100000 WRITE", "EXEC"]);
    replica.catch_up(&primary);
    let_it_become_overdue(&mut client);
    let mut heir = replica.client();
    client.check("XS.LEN s", ":0");
    heir.check("XS.LEN s", ":0");
    heir.ok("REPLICAOF NO ONE");
    heir.wait_for("XS.LEN s", ":1");
    let (mut reader, _) = blocked(&primary, "XS.READ BLOCK 0 STREAMS s $");
    client.ok("CLIENT UNPAUSE");
    reader.read()[0][1][0][1].is("[a 1]");
}

#[test]
fn a_deadline_ends_with_its_stream() {
    let (_server, mut client) = connected("");
    for deletion in ["DEL s", "UNLINK s", "FLUSHALL ASYNC", "SET s text", "PEXPIRE s 0"] {
        client.all_ok(["MULTI", SCHEDULE, deletion, "DEL s", "XS.GROUP CREATE s g $ MKSTREAM", "EXEC"]);
    }
    let_it_become_overdue(&mut client);
    client.check("XS.LEN s", ":0");
    wait_until("the old streams are freed", || client.info("xs").number("xs_streams") == 1);
}

#[test]
fn the_timer_does_not_count_as_use_of_a_key() {
    let (_server, mut client) = connected("");
    client.all_ok(["MULTI", SCHEDULE, "CONFIG RESETSTAT", "EXEC"]);
    wait_until("the entry is appended", || client.info("xs").number("xs_entries") == 1);
    let stats = client.info("stats");
    // Redis 7.0 counts every key that a module opens.
    let is_counted = stats.number("keyspace_hits") + stats.number("keyspace_misses") > 0;
    assert_eq!(is_counted, !host().has_7_2_api());
}

const FILLERS: i64 = 200_000;

fn crowded() -> (Server, Client) {
    let (server, mut client) = connected("");
    client.ok(format!("DEBUG POPULATE {FILLERS}"));
    (server, client)
}

fn keys_scanned(client: &mut Client) -> i64 {
    client.info("xs").number("xs_keys_scanned")
}

/// Looks at no key, so that the timer gets no help.
fn await_entries(client: &mut Client, count: i64) {
    wait_until("the entries are appended", || client.info("xs").number("xs_entries") == count);
}

#[test]
fn no_key_is_scanned_for_a_stream_that_keeps_its_name_or_is_seen_under_its_new_one() {
    let (server, mut client) = crowded();
    let (mut reader, _) = blocked(&server, "XS.READ BLOCK 0 STREAMS awaited 0");
    for (count, event) in (1..).zip([
        &["MOVE s 9"][..],
        &["RENAME s read", "XS.LEN read"],
        &["RENAME s written", "XS.GROUP CREATE written g $"],
        &["RENAME s both", "XS.RANGE both - +", "MOVE both 5"],
        &["RENAME s awaited"],
        &["SWAPDB 0 3"],
    ]) {
        client.all_ok([&["MULTI", SCHEDULE], event, &["EXEC"]].concat());
        await_entries(&mut client, count);
        assert_eq!(keys_scanned(&mut client), 0, "after {event:?}");
    }
    reader.read().is("[[awaited [[...");
}

#[test]
fn no_key_is_scanned_for_a_deadline_that_is_far_off() {
    let (_server, mut client) = crowded();
    client.all_ok(["XS.SCHEDULE ADD s IN 9000000 a 1", "RENAME s t"]);
    let_it_become_overdue(&mut client);
    assert_eq!(keys_scanned(&mut client), 0);
}

#[test]
fn a_scan_holds_up_no_other_deadline_and_ends_once_its_stream_is_seen() {
    let (server, mut client) = crowded();
    // Database 0 is scanned first. The watcher waits for another stream's deadline, and then looks at the renamed one.
    let (mut watcher, start) = (server.client(), ["SELECT 1", "XS.READ BLOCK 0 STREAMS other 0", "XS.LEN t"]);
    let id = watcher.ok("CLIENT ID").int();
    watcher.send_bytes(&start.map(|command| command.encode()).concat());
    wait_until("the watcher is blocked", || client.sees_blocked(id));
    client.all_ok(["SELECT 1", "MULTI", SCHEDULE, "RENAME s t", "XS.SCHEDULE ADD other IN 5 a 1", "EXEC"]);
    await_entries(&mut client, 2);
    let_it_become_overdue(&mut client);
    let scanned = keys_scanned(&mut client);
    assert!((1..FILLERS / 2).contains(&scanned), "{scanned} keys were scanned");
}

#[test]
fn a_time_out_that_meets_a_redirection_gives_one_reply() {
    let cluster = Cluster::start(2, "");
    let change = Move::plan(&cluster);
    let source = &cluster.nodes[change.from];
    let (mut reader, _) = blocked(source, "XS.READ BLOCK 500 STREAMS s $");
    // After the sleep, our timer and the server's check of blocked clients' slots are due together.
    let give_away = format!("CLUSTER SETSLOT {} NODE {}", change.slot, cluster.node_id(change.to));
    source.client().all_ok([&give_away, "DEBUG SLEEP 0.6"]);
    let reply = reader.read();
    assert!(reply.is_nil() || reply.matches("-MOVED ..."), "{reply}");
    reader.check("PING", "+PONG");
}

#[test]
fn a_time_out_is_answered_in_the_clients_protocol() {
    let (server, mut client) = connected("");
    client.check("XS.READ BLOCK 1 STREAMS s $", "nil-array");
    server.client().resp3().check("XS.READ BLOCK 1 STREAMS s $", "null");
}
