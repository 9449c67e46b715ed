//! Streams come back exactly from every kind of file.

use std::collections::HashSet;
use std::fs;

use crate::blocking::{add, delivery, with_group, worker};
use crate::fixture::{Snapshot, assert_same_view, connected, observe, populate, populate_all};
use crate::support::{Client, Server, wait_until};

const AOF: &str = "--appendonly yes --appendfsync no";

fn snapshot_all(client: &mut Client) -> Snapshot {
    let keys = populate_all(client);
    Snapshot::take(client, &keys)
}

#[test]
fn rdb() {
    let (mut server, mut client) = connected("");
    let snapshot = snapshot_all(&mut client);
    client.ok("DEBUG RELOAD");
    snapshot.assert_held_by(&server);
    client.ok("BGSAVE");
    wait_until("the save ends", || client.info("persistence").number("rdb_bgsave_in_progress") == 0);
    assert_eq!(client.info("persistence").text("rdb_last_bgsave_status"), "ok");
    server.restart();
    snapshot.assert_held_by(&server);
}

#[test]
fn aof_of_commands() {
    let (mut server, mut client) = connected(AOF);
    let snapshot = snapshot_all(&mut client);
    server.kill();
    server.launch();
    snapshot.assert_held_by(&server);
}

fn rewritten_aof(preamble: &str) {
    let (mut server, mut client) = connected(&format!("{AOF} --aof-use-rdb-preamble {preamble}"));
    let keys = populate_all(&mut client);
    client.rewrite_aof();
    client.all_ok(["XS.ADD cold * a 1", "XS.READGROUP GROUP workers late COUNT 9 STREAMS cold full > >"]);
    let snapshot = Snapshot::take(&mut client, &keys);
    server.restart();
    snapshot.assert_held_by(&server);
}

#[test]
fn aof_rewritten_with_a_preamble() {
    rewritten_aof("yes");
}

#[test]
fn aof_rewritten_as_commands() {
    rewritten_aof("no");
}

#[test]
fn a_delivery_to_a_woken_worker_is_in_the_aof() {
    let (mut server, mut client) = with_group(AOF);
    let (mut reader, _) = worker(&server, "a");
    client.ok(add(1));
    reader.read().is(&delivery(1));
    let snapshot = Snapshot::take(&mut client, &["s"]);
    server.restart();
    snapshot.assert_held_by(&server);
}

#[test]
fn an_aof_replays_the_same_under_other_settings() {
    let (mut server, mut client) = connected(&format!("{AOF} --stream-node-max-entries 10"));
    populate(&mut client, "s");
    client.all_ok(["XS.TRIM s MAXLEN ~ 3005", "XS.ADD s MINID ~ 2222 * a 1"]);
    let snapshot = Snapshot::take(&mut client, &["s"]);
    server.flags.extend(["--stream-node-max-entries", "700", "--xs.compression", "no"].map(String::from));
    server.restart();
    snapshot.assert_held_by(&server);
}

#[test]
fn dump_and_restore_on_another_server() {
    let (_source, mut client) = connected("");
    let (_target, mut target) = connected("");
    for key in populate_all(&mut client) {
        let expiry = client.ok(["PEXPIRETIME", key]).int().max(0).to_string();
        let dump = client.ok(["DUMP", key]);
        target.ok([b"RESTORE", key.as_bytes(), expiry.as_bytes(), dump.bytes(), b"ABSTTL"]);
        assert_same_view(&observe(&mut target, key), &observe(&mut client, key));
    }
    assert_eq!(target.digest(), client.digest());
}

#[test]
fn the_digest_notices_every_kind_of_change() {
    let (_server, mut client) = connected("");
    populate(&mut client, "s");
    let mut digests = HashSet::from([client.digest()]);
    for change in [
        "XS.ADD s * a 1",
        "XS.DEL s 2500",
        "XS.TRIM s MINID 11",
        "XS.SETID s 99999999999999-0",
        "XS.SETID s 99999999999999-0 ENTRIESADDED 9000",
        "XS.SETID s 99999999999999-0 MAXDELETEDID 4500",
        "XS.CFGSET s IDMP-MAXSIZE 77",
        "XS.GROUP CREATE s new 0",
        "XS.GROUP SETID s new 20",
        "XS.GROUP SETID s new 20 ENTRIESREAD 20",
        "XS.GROUP CREATECONSUMER s new a",
        "XS.ACK s workers 500",
        "XS.CLAIM s workers a 0 501 TIME 1000 RETRYCOUNT 3 JUSTID",
        "XS.NACK s workers SILENT IDS 1 502",
    ] {
        client.ok(change);
        assert!(digests.insert(client.digest()), "{change} left the digest as it was");
    }
}

#[test]
fn idempotent_appends_stay_so_after_a_restart() {
    let appends = ["XS.ADD s IDMP producer one * a 1", "XS.ADD s IDMPAUTO producer * a 2"];
    for (flags, save) in [("", "SAVE"), (AOF, "PING")] {
        let (mut server, mut client) = connected(flags);
        let ids = client.all_ok(appends);
        client.ok(save);
        server.restart();
        assert_eq!(server.client().all_ok(appends), ids);
        server.client().check("XS.LEN s", ":2");
    }
}

#[test]
fn a_server_without_the_module_refuses_the_rdb() {
    let (server, mut client) = connected("");
    client.all_ok([&add(1), "SAVE"]);
    let mut plain = Server::without_module("");
    plain.stop();
    fs::copy(server.dir().join("dump.rdb"), plain.dir().join("dump.rdb")).unwrap();
    assert!(plain.try_launch().unwrap_err().contains("xs-stream"));
}

#[test]
fn an_rdb_without_our_streams_needs_no_module() {
    let (server, mut client) = connected("");
    client.all_ok([&add(1), "DEL s", "SET other 1", "SAVE"]);
    let mut plain = Server::without_module("");
    fs::copy(server.dir().join("dump.rdb"), plain.dir().join("dump.rdb")).unwrap();
    plain.restart();
    plain.client().check("GET other", "1");
}
