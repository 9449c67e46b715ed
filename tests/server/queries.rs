//! `COUNT`, `SCAN` and `STATS`.

use crate::blocking::with_group;
use crate::fixture::{connected, wait_until_compressed};

#[test]
fn a_scan_of_cold_entries_goes_in_bounded_steps() {
    let (_server, mut client) = connected("");
    let values: String = (1..=30_000).map(|n| format!("{n} sensor-{} ", n % 7)).collect();
    client.all_ok([
        "XS.CFGSET s MKSTREAM IDS COUNTER".into(),
        format!("XS.MADD s FIELDS 2 n name VALUES {values}"),
    ]);
    wait_until_compressed(&mut client);
    client.ok("XS.DEL s 29995");
    client.check("XS.COUNT s (100-0 +", ":29899");
    let scan =
        |start: &str| format!("XS.SCAN s {start} + WHERE n > 29980.5 WHERE name = sensor-0 FIELDS 1 n");
    let mut reply = client.ok(scan("-"));
    reply[1].is("[]");
    let mut found = Vec::new();
    while !reply[0].is_nil() {
        reply = client.ok(scan(&reply[0].text()));
        found.extend(reply[1].items().iter().map(ToString::to_string));
    }
    assert_eq!(found, ["[29981-0 [n 29981]]", "[29988-0 [n 29988]]"]);
}

#[test]
fn decimals_compare_exactly_and_nothing_else_compares() {
    let (_server, mut client) = connected("");
    client.ok("XS.CFGSET s MKSTREAM IDS COUNTER");
    client.ok(
        "XS.MADD s FIELDS 1 n VALUES 9007199254740993 9007199254740992.0 -0 1e3 '' 0.000000000000000000001",
    );
    client.all_ok(["XS.ADD s * other 1", "XS.ADD s * n x n 5"]);
    for (clause, expected) in [
        ("> 9007199254740992", "1-0"),
        ("<= 0", "3-0"),
        ("< 6", "3-0 6-0"),
        (">= 9007199254740992", "1-0 2-0"),
        ("= 0", ""),
        ("!= ''", "1-0 2-0 3-0 4-0 6-0 8-0"),
        ("prefix 1e", "4-0"),
    ] {
        assert_eq!(
            client.ok(format!("XS.SCAN s - + WHERE n {clause}"))[1].ids().join(" "),
            expected,
            "{clause}"
        );
    }
}

#[test]
fn stats_name_every_figure() {
    let (_server, mut client) = with_group("");
    client.all_ok(["XS.CFGSET s IDS COUNTER", "XS.ADD s * name value"]);
    let stats = client.resp3().ok("XS.STATS s");
    let group = "{name g lag :1 pending :0 held :0 dead :0 lost :0 delivered :0 redelivered :0 acked :0 consumers :0 \
                 blocked :0 oldest-pending-ms :0 oldest-unread-ms :0}";
    stats.is(&format!(
        "{{length :1 bytes :9 memory {} scheduled :0 rejected :0 groups [{group}]}}",
        stats["memory"]
    ));
}
