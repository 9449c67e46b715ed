//! Entries that are appended later.

use crate::blocking::{add, with_group, worker};
use crate::fixture::connected;
use crate::leases::read;
use crate::timer::now_ms;

#[test]
fn a_due_entry_wakes_a_worker_and_is_never_early() {
    let (server, mut client) = with_group("");
    let (mut reader, _) = worker(&server, "a");
    let due = now_ms(&mut client) + 100;
    let bookings = [(due, "first"), (due, "second"), (due + 30, "third")];
    client.all_ok(bookings.map(|(due, value)| format!("XS.SCHEDULE ADD s AT {due} a {value}")));
    reader.read()[0][1][0][1].is("[a first]");
    client.wait_for("XS.LEN s", ":3");
    for (entry, (due, value)) in client.ok("XS.RANGE s - +").items().iter().zip(bookings) {
        entry[1]["a"].is(value);
        assert!(entry[0].text().split_once('-').unwrap().0.parse::<u64>().unwrap() >= due);
    }
}

#[test]
fn bookings_are_listed_in_pages_and_cancelled() {
    let (_server, mut client) = connected("");
    client.all_ok([9, 8, 8].map(|digit| format!("XS.SCHEDULE ADD s AT {digit}000000000000 a {digit}")));
    client.check("XS.SCHEDULE LIST s COUNT 1", "[[:2 :8000000000000 [a 8]]]");
    client.check(
        "XS.SCHEDULE LIST s AFTER 8000000000000 2",
        "[[:3 :8000000000000 [a 8]] [:1 :9000000000000 [a 9]]]",
    );
    client.check("XS.SCHEDULE CANCEL s 3 3 2 7", ":2");
    client.ok("XS.STATS s")["scheduled"].is(":1");
    client.check("XS.SCHEDULE CANCEL missing 1", ":0");
    client.check("XS.SCHEDULE LIST missing", "[]");
}

#[test]
fn a_due_entry_waits_for_room_and_takes_it_before_any_client() {
    let (_server, mut client) = with_group("");
    client.all_ok(["XS.CFGSET s MAXLEN 1 IDS COUNTER", &add(1), &read("a"), "XS.SCHEDULE ADD s IN 0 a due"]);
    client.check("XS.RANGE s - +", "[[1-0 [a 1]]]");
    let replies = client.pipeline(["MULTI", "XS.ACK s g 1-0", "XS.ADD s * a pushy", "EXEC"]);
    replies[3][1].is("-FULL ...");
    client.check("XS.RANGE s - +", "[[2-0 [a due]]]");
}
