//! The server's generic commands on our keys.

use crate::fixture::{
    ENTRIES, add_readings, assert_same_view, connected, observe, populate, wait_until_compressed,
};
use crate::support::{Client, wait_until};

fn used_memory(client: &mut Client) -> i64 {
    client.info("memory").number("used_memory")
}

#[test]
fn a_copy_is_equal_and_independent() {
    let (_server, mut client) = connected("");
    populate(&mut client, "s");
    let original = observe(&mut client, "s");
    client.check("COPY s t", ":1");
    assert_same_view(&observe(&mut client, "t"), &original);
    client.all_ok(["XS.DEL s 500", "XS.ACK s workers 600", "XS.ADD s * a 1", "XS.TRIM s MAXLEN 5", "DEL s"]);
    wait_until_compressed(&mut client);
    assert_same_view(&observe(&mut client, "t"), &original);
}

#[test]
fn rename_move_and_swapdb_keep_everything() {
    let (server, mut client) = connected("");
    let replica = server.replica("");
    populate(&mut client, "s");
    client.ok("EXPIRE s 100000");
    let original = observe(&mut client, "s");
    client.all_ok(["RENAME s t", "MOVE t 1", "SET marker 1", "SWAPDB 1 2"]);
    // Some servers leave the caller in the target database when a module listens to key events.
    server.client().check("GET marker", "1");
    client.ok("SELECT 2");
    wait_until_compressed(&mut client);
    assert_same_view(&observe(&mut client, "t"), &original);
    replica.assert_mirrors(&server);
}

#[test]
fn a_stream_expires() {
    let (_server, mut client) = connected("");
    client.all_ok(["XS.ADD s 1 a 1", "EXPIRE s 100000", "XS.ADD s 2 a 1", "XS.TRIM s MAXLEN 0"]);
    assert!(client.ok("TTL s").int() > 0);
    client.ok("PEXPIRE s 5");
    client.wait_for("DBSIZE", ":0");
    client.check("XS.ADD s 1 a 1", "1-0");
}

#[test]
fn every_way_of_deleting_gives_the_memory_back() {
    let (_server, mut client) = connected("");
    for deletion in ["DEL s", "UNLINK s", "SET s text", "FLUSHALL SYNC", "FLUSHALL ASYNC", "PEXPIRE s 1"] {
        client.ok("DEL s");
        populate(&mut client, "s");
        client.ok(deletion);
        wait_until(&format!("{deletion} frees the stream"), || {
            let info = client.info("xs");
            ["xs_streams", "xs_entries", "xs_raw_bytes", "xs_stored_bytes", "xs_compressor_backlog_bytes"]
                .iter()
                .all(|field| info.number(field) == 0)
        });
    }
}

#[test]
fn memory_usage_agrees_with_the_allocator() {
    let (server, mut client) = connected("--xs.compression no");
    add_readings(&mut server.client(), "s", 1..=ENTRIES * 10);
    server.client().all_ok(["XS.GROUP CREATE s g 0", "XS.READGROUP GROUP g a STREAMS s >"]);
    wait_until("the other connections are gone", || client.info("clients").number("connected_clients") == 1);
    let reported = client.ok("MEMORY USAGE s").int();
    let before = used_memory(&mut client);
    client.ok("FLUSHALL SYNC");
    let freed = before - used_memory(&mut client);
    assert!((reported - freed).abs() < freed * 15 / 100, "reported {reported} bytes, freed {freed}");
}

#[test]
fn the_type_has_its_own_name() {
    let (_server, mut client) = connected("");
    client.all_ok(["XS.ADD ours 1 a 1", "XADD native 1 a 1"]);
    client.check("TYPE ours", "+xs-stream");
    client.check("SCAN 0 TYPE xs-stream", "[0 [ours]]");
    client.check("XLEN ours", "-WRONGTYPE ...");
    client.check("XS.LEN native", "-WRONGTYPE ...");
}
