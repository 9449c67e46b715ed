//! Leases, `MAXAGE` and `CONSUMERTTL` run on wherever an idle stream goes. Only reads look, so the work is the timer's.

use crate::blocking::{delivery, worker};
use crate::fixture::connected;
use crate::leases::{figures, read, with_policy};
use crate::migration::Move;
use crate::support::{Client, Cluster, Reply};
use crate::timer::let_it_become_overdue;

/// Leaves the stream `s` with a lease that ends in a death, after which its entry and its consumer are to go.
const DOOMED: [&str; 4] = [
    "XS.GROUP CREATE s g 0 MKSTREAM LEASE 30 MAXDELIVER 1 CONSUMERTTL 40",
    "XS.ADD s * a 1",
    "XS.READGROUP GROUP g a STREAMS s >",
    "XS.CFGSET s MAXAGE 50",
];

/// Runs the commands in one transaction with [`DOOMED`], so that nothing falls due before them.
fn doom(client: &mut Client, then: &[&str]) -> Reply {
    client.all_ok([&["MULTI"], &DOOMED[..], then, &["EXEC"]].concat()).pop().unwrap()
}

fn await_the_end(client: &mut Client, key: &str) {
    client.wait_for(format!("XS.LEN {key}"), ":0");
    client.wait_for(format!("XS.INFO CONSUMERS {key} g"), "[]");
    let letter = &client.ok(format!("XS.DEAD LIST {key} g - +"))[0];
    letter[2].is(":1");
    letter[4].is("lease-expired");
}

#[test]
fn they_follow_the_key() {
    let (primary, mut client) = connected("");
    let replica = primary.replica("");
    for (event, db, key) in
        [("RENAME s t", 0, "t"), ("MOVE s 1", 1, "s"), ("COPY s c DB 2", 2, "c"), ("SWAPDB 0 3", 3, "s")]
    {
        client.ok("DEL s");
        doom(&mut client, &[event]);
        let mut observer = primary.client();
        observer.ok(format!("SELECT {db}"));
        await_the_end(&mut observer, key);
    }
    let replies = doom(&mut client, &["DUMP s"]);
    client.ok([b"RESTORE", &b"restored"[..], b"0", replies[DOOMED.len()].bytes()]);
    await_the_end(&mut client, "restored");
    replica.assert_mirrors(&primary);
}

#[test]
fn they_wait_out_a_pause_and_a_replica_leaves_them_until_it_is_promoted() {
    let (mut primary, mut client) = connected("--appendonly yes");
    let replica = primary.replica("");
    doom(&mut client, &["CLIENT PAUSE 100000 WRITE"]);
    replica.catch_up(&primary);
    let digest = client.digest();
    let_it_become_overdue(&mut client);
    let mut heir = replica.client();
    assert_eq!([client.digest(), heir.digest()], [digest.clone(), digest]);
    heir.ok("REPLICAOF NO ONE");
    await_the_end(&mut heir, "s");
    primary.restart();
    await_the_end(&mut primary.client(), "s");
}

#[test]
fn the_end_of_a_pause_wakes_a_worker_for_one_failure() {
    let (server, mut client) = with_policy("");
    client.all_ok(["XS.ADD s 1 a 1", &read("a")]);
    let (mut reader, id) = worker(&server, "b");
    client.all_ok(["MULTI", "XS.EXTEND s g a 10 IDS 1 1-0", "CLIENT PAUSE 100000 WRITE", "EXEC"]);
    let_it_become_overdue(&mut client);
    assert!(client.sees_blocked(id));
    client.ok("CLIENT UNPAUSE");
    reader.read().is(&delivery(1));
    figures(&mut client, &["redelivered"]).is("[:1]");
}

#[test]
fn they_follow_the_slot() {
    let cluster = Cluster::start(2, "--appendonly yes --appendfsync no");
    let change = Move::plan(&cluster);
    let mut source = cluster.nodes[change.from].client();
    // A longer lease, so that on all but the slowest machine it is the new owner that sees it end.
    source.all_ok(DOOMED.map(|command| command.replace("LEASE 30", "LEASE 1000")));
    change.classic();
    await_the_end(&mut cluster.nodes[change.to].client(), "s");
}
