//! Bad input to the commands and options that native streams lack: the error names the cause, and nothing changes.

use crate::blocking::add;
use crate::leases::{read, with_policy};

/// On a stream `s` with limits, a leased group `g` that has an entry pending and one dead, and a plain group `plain`.
fn assert_refused(cases: &[(&str, &str)]) {
    let (_server, mut client) = with_policy("MAXDELIVER 3");
    client.all_ok([&add(1), &add(2), &read("a"), "XS.NACK s g FATAL IDS 1 2-0", "XS.GROUP CREATE s plain 0"]);
    client.all_ok(["XS.CFGSET s MAXLEN 3 MAXBYTES 20 MAXAGE 60000", "SET text 1", "XADD native * a 1"]);
    let digest = client.digest();
    for (command, error) in cases {
        client.check(command, &format!("-{error}..."));
        assert_eq!(client.digest(), digest, "{command} changed something");
    }
}

#[test]
fn appends() {
    assert_refused(&[
        ("XS.MADD s FIELDS 2 a b VALUES 1 2 3", "ERR the number of VALUES (3) must be a positive multiple"),
        ("XS.MADD s FIELDS 0 a VALUES 1", "ERR the number of FIELDS must be a positive integer"),
        ("XS.MADD s FIELDS 9 a VALUES 1", "ERR there are fewer FIELDS than their number says"),
        ("XS.MADD s FIELDS 1 a 1 2 3", "ERR syntax error at '1'"),
        (
            "XS.MADD s FIELDS 1 a VALUES 1 2 3 4",
            "ERR this append can never fit: it needs 4 and the stream's MAXLEN is 3",
        ),
        ("XS.MADD s FIELDS 1 a VALUES 1 2", "FULL the stream is at its MAXLEN"),
        ("XS.MADD text FIELDS 1 a VALUES 1", "WRONGTYPE"),
        (
            "XS.ADD s * a 12345678901234567890",
            "ERR this append can never fit: it needs 21 and the stream's MAXBYTES",
        ),
        ("XS.ADD s 9 a 1", "ERR the ID is already older than the stream's MAXAGE"),
        ("XS.ADD s IFLAST x * a 1", "ERR Invalid stream ID"),
    ]);
}

#[test]
fn settings() {
    assert_refused(&[
        ("XS.CFGSET s MAXLEN 1 IDS COUNTER", "ERR MAXAGE cannot be used with IDS COUNTER"),
        ("XS.CFGSET s MAXLEN 1 MAXBYTES -1", "ERR MAXBYTES must be an integer, 0 or more, not '-1'"),
        ("XS.CFGSET s RETAIN SOME", "ERR RETAIN must be ALL or UNACKED, not 'SOME'"),
        ("XS.CFGSET new MKSTREAM ONFULL PANIC", "ERR ONFULL must be REJECT or EVICT"),
        ("XS.CFGSET s MAXLEN", "ERR syntax error"),
        ("XS.CFGSET missing MAXLEN 1", "ERR no such key"),
        ("XS.CFGGET missing", "ERR no such key"),
        (
            "XS.GROUP CREATE s ahead 3-0",
            "ERR the cursor of group 'ahead' would be above the stream's last ID",
        ),
        ("XS.GROUP SETID s g 3-0 FORCE", "ERR the cursor of group 'g' would be above"),
        ("XS.CLAIM s g b 0 1-0 LASTID 3-0", "ERR the cursor of group 'g' would be above"),
    ]);
}

#[test]
fn policies() {
    assert_refused(&[
        ("XS.GROUP CFGSET s plain BACKOFF 1 2", "ERR BACKOFF needs a LEASE"),
        ("XS.GROUP CREATE new g 0 MKSTREAM ORDERBY a", "ERR ORDERBY needs a LEASE"),
        ("XS.GROUP CFGSET s g LEASE 0", "ERR MAXDELIVER needs a LEASE"),
        ("XS.GROUP CFGSET s g LEASE 0 MAXDELIVER 0", "ERR LEASE cannot be removed while entries are pending"),
        ("XS.GROUP CFGSET s g ORDERBY a", "ERR ORDERBY cannot change while entries are pending"),
        ("XS.GROUP CFGSET s g LEASE 5 BACKOFF 2 1", "ERR BACKOFF min must not be above max"),
        ("XS.GROUP CFGSET s g LEASE -1", "ERR LEASE must be an integer, 0 or more"),
        ("XS.GROUP CFGSET s g PAUSE MAYBE", "ERR PAUSE must be NO or YES"),
        ("XS.GROUP CFGSET s g LEASE 5 BACKOFF 1", "ERR syntax error at 'BACKOFF'"),
        ("XS.GROUP CFGGET s missing", "NOGROUP"),
    ]);
}

#[test]
fn deliveries() {
    assert_refused(&[
        (
            "XS.READGROUP GROUP g a ACK 1 1-0 NOACK STREAMS s >",
            "ERR NOACK cannot be used in a group with a LEASE",
        ),
        ("XS.READGROUP GROUP g a ACK 2 1-0 x STREAMS s >", "ERR Invalid stream ID"),
        ("XS.READGROUP GROUP g a ACK 1 1-0 STREAMS s s > >", "ERR The ACK option works on one stream only"),
        ("XS.ACK s g CONSUMER a 1-0 x", "ERR Invalid stream ID"),
        ("XS.NACK s g FATAL IDS 1 1-0 DELAY 5", "ERR DELAY cannot be used with FATAL"),
        ("XS.NACK s plain FAIL IDS 1 1-0 REASON x", "ERR REASON needs a group with a LEASE"),
        ("XS.EXTEND s plain a 5 IDS 1 1-0", "ERR EXTEND needs a group with a LEASE"),
        ("XS.EXTEND s g a -5 IDS 1 1-0", "ERR the time must be an integer, 0 or more"),
        ("XS.EXTEND s g a 5 IDS 2 1-0", "ERR there are fewer IDs than their number says"),
    ]);
}

#[test]
fn dead_letters() {
    assert_refused(&[
        ("XS.DEAD DROP s g ALL IDS 1 2-0", "ERR syntax error at 'IDS'"),
        ("XS.DEAD RETRY s g IDS 2 2-0 x", "ERR Invalid stream ID"),
        ("XS.DEAD RETRY s plain ALL", "ERR DEAD RETRY needs a group with a LEASE"),
        ("XS.DEAD LIST s missing - +", "NOGROUP"),
        ("XS.DEAD MOVE s g s", "ERR the destination must be another stream"),
        ("XS.DEAD MOVE s g missing", "ERR no such key: the destination"),
        ("XS.DEAD MOVE s g native", "WRONGTYPE"),
    ]);
}

#[test]
fn schedules_and_queries() {
    assert_refused(&[
        ("XS.SCHEDULE ADD new IN -1 a 1", "ERR IN must be an integer, 0 or more"),
        ("XS.SCHEDULE ADD new ON 1 a 1", "ERR syntax error at 'ON'"),
        ("XS.SCHEDULE ADD new IN 1 a 1 b", "ERR every field needs a value"),
        ("XS.SCHEDULE ADD s IN 1 a 123456789012345", "FULL the stream is at its MAXBYTES"),
        ("XS.SCHEDULE CANCEL s x", "ERR a ticket must be an integer"),
        ("XS.SCAN s - + WHERE a ~ 1", "ERR unknown operator '~'"),
        ("XS.SCAN s - + WHERE a < 1e", "ERR operator < compares decimals"),
        ("XS.SCAN s - + COUNT 0", "ERR COUNT must be > 0"),
        ("XS.COUNT s x +", "ERR Invalid stream ID"),
        ("XS.STATS missing", "ERR no such key"),
    ]);
}
