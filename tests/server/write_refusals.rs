//! What makes the server refuse a client's write also stops woken readers and the timer.

use std::fs;

use crate::blocking::{add, blocked, delivery, worker};
use crate::fixture::connected;
use crate::support::{Client, Server, wait_until};
use crate::timer::let_it_become_overdue;

/// Runs `test` with a function that makes the server refuse writes, or take them again, and with the refusal.
fn with_each_refusal(test: impl Fn(&Server, &mut Client, &dyn Fn(bool), &str)) {
    let (server, mut client) = connected("");
    let demand_replica =
        |is_on| _ = server.client().ok(format!("CONFIG SET min-replicas-to-write {}", u8::from(is_on)));
    test(&server, &mut client, &demand_replica, "-NOREPLICAS ...");

    let (server, mut client) = connected("--save 100000 1 --stop-writes-on-bgsave-error no");
    fs::create_dir(server.dir().join("dump.rdb")).unwrap();
    client.ok("BGSAVE");
    wait_until("the save fails", || client.info("persistence").text("rdb_last_bgsave_status") == "err");
    let heed_disk = |is_on| {
        server.client().ok([
            "CONFIG",
            "SET",
            "stop-writes-on-bgsave-error",
            if is_on { "yes" } else { "no" },
        ]);
    };
    test(&server, &mut client, &heed_disk, "-MISCONF ...");
}

#[test]
fn no_lease_ends_and_no_entry_falls_due() {
    with_each_refusal(|server, client, refuse, _| {
        client.all_ok([&add(1), "XS.GROUP CREATE s g 0 LEASE 600000", "XS.READGROUP GROUP g a STREAMS s >"]);
        let (mut heir, _) = worker(server, "heir");
        client.all_ok(["MULTI", "XS.EXTEND s g a 150 IDS 1 1", "XS.SCHEDULE ADD t IN 150 a 1", "EXEC"]);
        refuse(true);
        let digest = client.digest();
        let_it_become_overdue(client);
        assert_eq!(client.digest(), digest);
        client.check("XS.PENDING s g", "[:1 1-0 1-0 [[a 1]]]");
        client.check("XS.LEN t", ":0");
        refuse(false);
        heir.read().is(&delivery(1));
        client.wait_for("XS.LEN t", ":1");
    });
}

#[test]
fn a_woken_group_reader_is_refused() {
    with_each_refusal(|server, client, refuse, refusal| {
        client.all_ok([&add(1), "XS.GROUP CREATE s g 0", "XS.READGROUP GROUP g a STREAMS s >"]);
        let read = "XS.READGROUP GROUP g b BLOCK 0 CLAIM 8000000 STREAMS s >";
        let readers = [blocked(server, read), blocked(server, read)];
        client.ok("XS.CLAIM s g a 0 1 IDLE 7999700 JUSTID");
        refuse(true);
        readers.into_iter().for_each(|(mut reader, _)| reader.read().is(refusal));
        client.check("XS.PENDING s g", "[:1 1-0 1-0 [[a 1]]]");
    });
}

#[test]
fn no_command_creates_a_key_on_a_full_server() {
    let (_server, mut client) = connected("");
    client.all_ok([&add(1), "XADD native 1 a 1", "CONFIG SET maxmemory 1"]);
    for command in ["XS.CFGSET k MKSTREAM MAXLEN 5", "XS.IMPORT native TO k", "XS.EXPORT s TO k"] {
        client.check(command, "-OOM ...");
        client.check("EXISTS k", ":0");
    }
    client.all_ok(["XS.CFGSET s MKSTREAM MAXLEN 5", "XS.ACK k g 1", "XS.TRIM k MAXLEN 0"]);
}

#[test]
fn a_server_that_can_evict_is_not_full() {
    let (_server, mut client) = connected("--maxmemory-policy allkeys-random");
    let limit = client.info("memory").number("used_memory") + 500_000;
    client.ok(format!("CONFIG SET maxmemory {limit}"));
    (0..8000).for_each(|key| _ = client.ok(format!("XS.CFGSET k{key} MKSTREAM MAXLEN 5")));
    assert!(client.info("stats").number("evicted_keys") > 0);
}
