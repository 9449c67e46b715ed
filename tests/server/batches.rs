//! `MADD` and `IFLAST`.

use crate::blocking::{blocked, with_group};
use crate::fixture::connected;

#[test]
fn a_batch_arrives_whole() {
    let (server, mut client) = connected("");
    let replica = server.replica("");
    client.check("XS.MADD s NOMKSTREAM FIELDS 1 a VALUES 1", "nil");
    client.ok("XS.CFGSET s MKSTREAM IDS COUNTER");
    let (mut reader, _) = blocked(&server, "XS.READ BLOCK 0 STREAMS s $");
    client.check("XS.MADD s fields 2 VALUES FIELDS values 1 2 3 4", "[1-0 2-0]");
    reader.read().is("[[s [[1-0 [VALUES 1 FIELDS 2]] [2-0 [VALUES 3 FIELDS 4]]]]]");
    client.check("XS.MADD s FIELDS 1 a MAXLEN 1 VALUES 5 6", "[3-0 4-0]");
    client.check("XS.RANGE s - +", "[[4-0 [a 6]]]");
    replica.assert_mirrors(&server);
}

#[test]
fn a_conflict_does_not_create_the_stream() {
    let (_server, mut client) = connected("");
    client.check("XS.ADD s IFLAST 1-0 * a 1", "-CONFLICT the stream's last ID is 0-0");
    client.check("EXISTS s", ":0");
    client.check("XS.ADD s IFLAST 0-0 5 a 1", "5-0");
    client.ok("XS.DEL s 5");
    client.check("XS.MADD s IFLAST 0-0 FIELDS 1 a VALUES 1", "-CONFLICT the stream's last ID is 5-0");
}

#[test]
fn duplicates_are_checked_first_then_iflast_then_limits() {
    let (_server, mut client) = with_group("");
    let append = |token, last| format!("XS.MADD s IDMP p {token} IFLAST {last} FIELDS 1 a VALUES 1 2");
    client.ok("XS.CFGSET s IDS COUNTER MAXLEN 3");
    client.check(append("one", 0), "[1-0 2-0]");
    client.check(append("one", 0), "[1-0 2-0]");
    client.check(append("two", 0), "-CONFLICT ...");
    client.check(append("two", 2), "-FULL ...");
    client.ok("XS.CFGSET s MAXLEN 4");
    client.check(append("two", 2), "[3-0 4-0]");
}
