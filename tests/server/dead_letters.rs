//! Entries that fail for good, and what can be done with them.

use crate::blocking::{add, blocked, delivery, worker};
use crate::leases::{figures, read, with_policy};

#[test]
fn a_poison_entry_dies_alone() {
    let (_server, mut client) = with_policy("MAXDELIVER 2");
    client.all_ok([add(1), add(2), read("a"), add(3)]);
    client.check("XS.NACK s g FAIL IDS 2 1-0 2-0 REASON 'no such customer'", ":2");
    client.check(read("a"), &delivery(1));
    client.ok("XS.EXTEND s g a 0 IDS 1 1-0");
    client.check(read("a"), &delivery(2));
    client.check(read("a"), &delivery(3));
    let letter = &client.ok("XS.DEAD LIST s g - +")[0];
    letter.is(&format!(r#"[1-0 [a 1] :2 {} "no such customer"]"#, letter[3]));
    figures(&mut client, &["dead", "pending"]).is("[:1 :2]");
}

#[test]
fn a_retry_outlives_a_trim_and_reaches_only_its_own_group() {
    let (server, mut client) = with_policy("");
    client.all_ok([
        &add(1),
        &read("a"),
        "XS.GROUP CREATE s h $",
        "XS.NACK s g FATAL IDS 1 1-0",
        "XS.TRIM s MAXLEN 0",
    ]);
    client.ok("XS.DEAD LIST s g - +")[0][4].is("nack");
    let (mut reader, _) = worker(&server, "b");
    client.check("XS.DEAD RETRY s g IDS 2 1-0 2-0", ":1");
    reader.read().is(&delivery(1));
    client.ok("XS.PENDING s g - + 1")[0][3].is(":1");
    client.check("XS.READGROUP GROUP h a STREAMS s >", "nil-array");
    client.ok("XS.NACK s g FATAL IDS 1 1-0");
    client.check("XS.DEAD DROP s g ALL", ":1");
    client.ok("XS.STATS s")["bytes"].is(":0");
}

#[test]
fn letters_move_all_or_none() {
    let (server, mut client) = with_policy("");
    let replica = server.replica("");
    client.all_ok([&add(1), &add(2), &add(3), &read("a"), "XS.NACK s g FATAL IDS 3 1-0 2-0 3-0"]);
    client.all_ok(["XS.CFGSET morgue MKSTREAM IDS COUNTER MAXLEN 3", "XS.GROUP CREATE morgue g 0"]);
    client.ok("XS.ADD morgue * a 0");
    let (mut reader, _) = blocked(&server, "XS.READ BLOCK 0 STREAMS morgue $");
    client.check("XS.DEAD MOVE s g morgue", "-FULL ...");
    figures(&mut client, &["dead"]).is("[:3]");
    client.check("XS.DEAD MOVE s g morgue COUNT 2", ":2");
    reader.read().is("[[morgue [[2-0 [a 1]] [3-0 [a 2]]]]]");
    assert_eq!(client.ok("XS.DEAD LIST s g - +").ids(), ["3-0"]);
    replica.assert_mirrors(&server);
}

#[test]
fn policy_changes_and_deaths_are_announced() {
    let (server, mut client) = with_policy("");
    client.all_ok([&add(1), &add(2), &read("a"), "CONFIG SET notify-keyspace-events Kt"]);
    let mut listener = server.client();
    listener.ok("SUBSCRIBE __keyspace@0__:s");
    for (command, event) in [
        ("XS.GROUP CFGSET s g MAXDELIVER 1", "xgroup-cfgset"),
        ("XS.NACK s g FATAL IDS 1 1-0", "xdead"),
        ("XS.EXTEND s g a 10 IDS 1 2-0", "xdead"),
    ] {
        client.ok(command);
        listener.read()[2].is(event);
    }
}
