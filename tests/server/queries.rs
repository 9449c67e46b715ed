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
        "XS.MADD s FIELDS 1 n VALUES 9007199254740993 9007199254740992.0 -0 1e3x '' 0.000000000000000000001",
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

/// Ascending. Each item lists spellings of one number.
const NUMBERS: [&str; 15] = [
    "-1e99999999999999999999999999",
    "-1.5E3 -1500 -0015e+02",
    "-1.5 -1.50 -.15e1",
    "-1e-99999999999999999999999999",
    "0 -0 +0. .0 0e99999999999999999999999999",
    "1e-99999999999999999999999999",
    "1e-05 0.00001 10e-6",
    ".5 0.50 5e-1",
    "+2 2 2e-0",
    "5. 5.0 0.005e3",
    "100 1e2 1.e0000000000000000000000000002",
    "100.000000000000000000001",
    "9e99999999999999999999999999",
    "1e100000000000000000000000000 10e99999999999999999999999999 .1e100000000000000000000000001",
    "1e100000000000000000000000001",
];

#[test]
fn filters_read_numbers_as_programs_print_them() {
    let (_server, mut client) = connected("");
    let others = ". - + e5 .e5 1e 1e+ 1e1.5 1.2.3 --1 +-1 0x10 inf nan 1_000 ' 1'";
    let values = format!("{} {others} ", NUMBERS.join(" "));
    client.ok(format!("XS.MADD cold FIELDS 1 n VALUES {}", values.repeat(100)));
    wait_until_compressed(&mut client);
    client.ok(format!("XS.MADD fresh FIELDS 1 n VALUES {values}"));
    for (key, copies) in [("fresh", 1), ("cold", 100)] {
        for (rank, spellings) in NUMBERS.iter().enumerate() {
            for (operator, expected) in [("<", &NUMBERS[..rank]), (">", &NUMBERS[rank + 1..])] {
                let expected: String = expected.iter().map(|it| format!("{it} ")).collect();
                for operand in spellings.split(' ') {
                    let found = client.ok(format!("XS.SCAN {key} - + WHERE n {operator} {operand}"));
                    let found: String =
                        found[1].items().iter().map(|entry| entry[1][1].text() + " ").collect();
                    assert!(
                        found == expected.repeat(copies),
                        "{key}: {operator} {operand} gave {found:.400}"
                    );
                }
            }
        }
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
