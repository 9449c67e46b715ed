//! `ORDERBY`: one entry at a time for each value.

use crate::blocking::worker;
use crate::leases::{figures, read, with_policy};
use crate::support::{Client, Server};

/// The entries `1-0`, `2-0`… with these values of `k`.
fn with_values(policy: &str, values: &str) -> (Server, Client) {
    let (server, mut client) = with_policy(&format!("ORDERBY k {policy}"));
    client.all_ok(["XS.CFGSET s IDS COUNTER".into(), format!("XS.MADD s FIELDS 1 k VALUES {values}")]);
    (server, client)
}

fn read_ids(client: &mut Client) -> Vec<String> {
    client.ok(read("a"))[0][1].ids()
}

#[test]
fn other_values_and_entries_without_one_flow_past() {
    let (_server, mut client) = with_values("", "x x y x");
    client.all_ok(["XS.ADD s * other 1", "XS.ADD s * other 1"]);
    assert_eq!(read_ids(&mut client), ["1-0", "3-0", "5-0", "6-0"]);
    figures(&mut client, &["held", "lag", "pending"]).is("[:2 :2 :4]");
    client.ok("XS.NACK s g FAIL IDS 1 1-0 DELAY 9000000");
    client.check(read("a"), "nil-array");
}

#[test]
fn the_end_of_a_turn_wakes_a_worker() {
    let (server, mut client) = with_values("MAXDELIVER 1", "x x x x x");
    assert_eq!(read_ids(&mut client), ["1-0"]);
    for (ending, next) in [
        (&["XS.ACK s g 1-0"][..], "2-0"),
        (&["XS.NACK s g FATAL IDS 1 2-0"], "3-0"),
        (&["XS.DEAD RETRY s g ALL", "XS.EXTEND s g a 10 IDS 1 3-0"], "2-0"),
        (&["XS.DEL s 4-0", "XS.ACKDEL s g IDS 1 2-0"], "5-0"),
    ] {
        let (mut reader, _) = worker(&server, "a");
        client.all_ok(ending);
        assert_eq!(reader.read()[0][1].ids(), [next]);
    }
}

#[test]
fn the_cursor_stops_at_maxheld() {
    let (server, mut client) = with_values("MAXHELD 2", "x x x y");
    assert_eq!(read_ids(&mut client), ["1-0"]);
    let (mut reader, _) = worker(&server, "b");
    client.ok("XS.GROUP CFGSET s g MAXHELD 3");
    assert_eq!(reader.read()[0][1].ids(), ["4-0"]);
}
