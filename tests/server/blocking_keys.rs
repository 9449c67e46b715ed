//! What blocked readers see when their key goes, comes or changes hands.

use crate::blocking::{add, blocked, delivery, with_group, worker};
use crate::fixture::connected;
use crate::support::host;

/// Runs `event`, which takes the stream `s` away, under a plain reader and two workers.
fn lose_the_stream(event: &[&str], workers_get: &str) {
    let (server, mut client) = with_group("");
    let (mut plain, plain_id) = blocked(&server, "XS.READ BLOCK 0 STREAMS s $");
    let mut workers = ["a", "b"].map(|name| worker(&server, name));
    client.all_ok(event);
    // Redis 7.0 does not tell a module's readers of the loss. They learn of it from the next stream there.
    let mut expect_failure = |expected| workers.iter_mut().for_each(|(reader, _)| reader.read().is(expected));
    if host().has_7_2_api() {
        expect_failure(workers_get);
    }
    assert!(client.sees_blocked(plain_id));
    client.all_ok(["DEL s", &add(1)]);
    plain.read().is(&delivery(1));
    if !host().has_7_2_api() {
        expect_failure("-NOGROUP ...");
    }
}

const NO_GROUP: &str = "-NOGROUP No such key 's' or consumer group 'g' in XREADGROUP with GROUP option";

#[test]
fn del() {
    lose_the_stream(&["DEL s"], NO_GROUP);
}

#[test]
fn unlink() {
    lose_the_stream(&["UNLINK s"], NO_GROUP);
}

#[test]
fn expiry() {
    lose_the_stream(&["PEXPIRE s 1", "DEBUG SLEEP 0.01"], NO_GROUP);
}

#[test]
fn rename_away() {
    lose_the_stream(&["RENAME s t", "XS.ADD t 9 a 9"], NO_GROUP);
}

#[test]
fn move_away() {
    lose_the_stream(&["MOVE s 1", "SELECT 1", "XS.ADD s 9 a 9", "SELECT 0"], NO_GROUP);
}

#[test]
fn swapdb_away() {
    lose_the_stream(&["SWAPDB 0 1", "SELECT 1", "XS.ADD s 9 a 9", "SELECT 0"], NO_GROUP);
}

#[test]
fn flushall() {
    lose_the_stream(&["FLUSHALL"], NO_GROUP);
}

#[test]
fn flushdb_in_the_background() {
    lose_the_stream(&["FLUSHDB ASYNC"], NO_GROUP);
}

#[test]
fn overwrite() {
    lose_the_stream(&["SET s text"], "-WRONGTYPE Operation against a key holding the wrong kind of value");
}

/// Runs `event`, which replaces `s` by the stream `source` of database `db`, under blocked readers.
fn gain_a_stream(db: u8, source: &str, event: &str) {
    let (server, mut client) = with_group("");
    let (mut plain, _) = blocked(&server, "XS.READ BLOCK 0 STREAMS s $");
    let [mut first, mut second, mut third] = ["a", "b", "c"].map(|name| worker(&server, name).0);
    client.all_ok([
        format!("SELECT {db}"),
        format!("XS.ADD {source} 1 a 1"),
        format!("XS.ADD {source} 2 a 2"),
        format!("XS.GROUP CREATE {source} g 0"),
    ]);
    client.all_ok(event.split("; "));
    plain.read().is("[[s [[1-0 [a 1]] [2-0 [a 2]]]]]");
    first.read().is(&delivery(1));
    second.read().is(&delivery(2));
    server.client().ok(add(3));
    third.read().is(&delivery(3));
}

#[test]
fn rename_onto() {
    gain_a_stream(0, "t", "RENAME t s");
}

#[test]
fn copy_onto() {
    gain_a_stream(1, "t", "COPY t s DB 0 REPLACE");
}

#[test]
fn move_onto() {
    gain_a_stream(1, "s", "MULTI; SELECT 0; DEL s; SELECT 1; MOVE s 0; EXEC");
}

#[test]
fn swapdb_onto() {
    gain_a_stream(1, "s", "SWAPDB 0 1");
}

#[test]
fn a_stream_recreated_in_one_transaction_keeps_its_workers() {
    let (server, mut client) = with_group("");
    let (mut reader, _) = worker(&server, "a");
    client.all_ok(["MULTI", "DEL s", "XS.GROUP CREATE s g $ MKSTREAM", "EXEC", &add(1)]);
    reader.read().is(&delivery(1));
}

#[test]
fn a_plain_reader_outwaits_keys_of_other_types() {
    let (server, mut client) = connected("");
    let (mut reader, _) = blocked(&server, "XS.READ BLOCK 0 STREAMS s $");
    client.all_ok(["RPUSH s item", "DEL s", "SET s text", "DEL s", &add(1)]);
    reader.read().is(&delivery(1));
}

#[test]
fn databases_do_not_share_readers() {
    let (server, mut client) = with_group("");
    let (_elsewhere, id) = worker(&server, "a");
    client.all_ok(["SELECT 3", "XS.GROUP CREATE s g $ MKSTREAM"]);
    let mut reader = server.client();
    reader.ok("SELECT 3");
    reader.block("XS.READGROUP GROUP g b BLOCK 0 STREAMS s >");
    client.ok(add(1));
    reader.read().is(&delivery(1));
    assert!(client.sees_blocked(id));
}

#[test]
fn readers_outlast_a_reload() {
    let (server, mut client) = with_group("");
    let (mut reader, _) = blocked(&server, "XS.READ BLOCK 0 STREAMS s $");
    client.all_ok(["DEBUG RELOAD", &add(1)]);
    reader.read().is(&delivery(1));
}
