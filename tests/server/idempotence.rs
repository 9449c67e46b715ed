//! The parts of `IDMP` that the differential test cannot reach: the clock, and our larger limits.

use crate::support::{Server, wait_until};

#[test]
fn a_resent_pipeline_adds_nothing_by_default() {
    let server = Server::start();
    let mut client = server.client();
    let pipeline = || (0..10_000).map(|n| format!("XS.ADD s IDMP producer {n} * n {n}"));
    assert_eq!(client.all_ok(pipeline()), client.all_ok(pipeline()));
    client.check("XS.LEN s", ":10000");
    client.all_ok(["XS.ADD s IDMP producer more * n 1", "XS.ADD s IDMP producer 0 * n 0"]);
    client.check("XS.LEN s", ":10002");
}

#[test]
fn a_producer_may_be_remembered_for_a_million_appends() {
    let server = Server::start();
    let mut client = server.client();
    client.check("XS.CFGSET s MKSTREAM IDMP-MAXSIZE 1000000", "+OK");
    client
        .check("XS.CFGSET s IDMP-MAXSIZE 1000001", "-ERR IDMP-MAXSIZE must be between 1 and 1000000 entries");
}

#[test]
fn an_append_is_forgotten_once_its_duration_is_over() {
    let server = Server::start();
    let mut client = server.client();
    client.ok("XS.CFGSET s MKSTREAM IDMP-DURATION 1");
    let mut append = || {
        let id = client.ok("XS.ADD s IDMPAUTO producer * n 1").text();
        id.split('-').next().and_then(|ms| ms.parse::<u64>().ok()).expect("the reply is an ID")
    };
    let first_ms = append();
    let mut again_ms = first_ms;
    wait_until("the append counts as new", || {
        again_ms = append();
        again_ms != first_ms
    });
    assert!(again_ms >= first_ms + 1000, "forgotten after {} ms", again_ms - first_ms);
}

#[test]
fn a_known_token_with_another_number_of_entries_is_a_conflict() {
    let server = Server::start();
    let mut client = server.client();
    let batch = |token: &str, values: &str| format!("XS.MADD s IDMP p {token} FIELDS 1 n VALUES {values}");
    // Under the last of these, the batch's IDs run over the end of a millisecond.
    for (before, after, last_id) in [
        ("TIME", "TIME", "0"),
        ("COUNTER", "COUNTER", "0"),
        ("COUNTER", "TIME", "7-7"),
        ("TIME", "COUNTER", "9000000000000-18446744073709551614"),
    ] {
        client.all_ok([
            "DEL s",
            &format!("XS.CFGSET s MKSTREAM IDS {before}"),
            &format!("XS.SETID s {last_id}"),
        ]);
        let (pair, single) = (client.ok(batch("two", "1 2")), client.ok("XS.ADD s IDMP p one * n 1"));
        client.ok(format!("XS.CFGSET s IDS {after}"));
        let digest = client.digest();
        client.check(
            batch("two", "1 2 3"),
            "-CONFLICT this IDMP token was used for another number of entries: 2 then, 3 now",
        );
        for other in [batch("two", "1"), batch("one", "1 2"), "XS.ADD s IDMP p two * n 1".into()] {
            client.check(other, "-CONFLICT ...");
        }
        assert_eq!(client.digest(), digest);
        assert_eq!(client.ok(batch("two", "1 2")), pair);
        assert_eq!(client.ok(batch("one", "1"))[0], single);
        client.check("XS.LEN s", ":3");
    }
}
