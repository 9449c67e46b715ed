//! A stream's limits, and `RETAIN UNACKED`.

use crate::blocking::{add, with_group};
use crate::fixture::connected;
use crate::leases::{figures, read, read_ids, with_policy};
use crate::support::{Client, wait_until};

fn ids(client: &mut Client) -> Vec<String> {
    client.ok("XS.RANGE s - +").ids()
}

#[test]
fn settings_read_back_and_change_option_by_option() {
    let (_server, mut client) = connected("");
    client.ok("XS.CFGSET s mkstream retain unacked MAXLEN 5");
    client.ok("XS.CFGSET s MAXBYTES 99 OnFull Evict IDS COUNTER");
    client.resp3().check(
        "XS.CFGGET s",
        "{retain unacked maxlen :5 maxbytes :99 maxage :0 onfull evict ids counter ...",
    );
}

#[test]
fn an_entry_goes_when_the_last_group_has_finished_with_it() {
    let (_server, mut client) = with_group("");
    client.all_ok([
        "XS.GROUP CREATE s h 0",
        "XS.CFGSET s RETAIN UNACKED",
        &add(1),
        &add(2),
        &add(3),
        &read("a"),
    ]);
    client.all_ok(["XS.ACK s g 2-0 3-0", "XS.READGROUP GROUP h a COUNT 2 NOACK STREAMS s >"]);
    assert_eq!(ids(&mut client), ["1-0", "3-0"]);
    client.all_ok(["XS.GROUP DESTROY s h", "XS.GROUP DESTROY s g", &add(4)]);
    assert_eq!(ids(&mut client), ["1-0", "4-0"]);
    client.check("XS.GROUP CREATE s late $", "-ERR with RETAIN UNACKED this would drop 1 entries...");
    client.ok("XS.GROUP CREATE s late $ FORCE");
    client.check("XS.LEN s", ":0");
}

#[test]
fn a_full_stream_pushes_back_and_a_stuck_entry_pins_only_itself() {
    for (limit, value) in [("MAXLEN", 2), ("MAXBYTES", 4)] {
        let (_server, mut client) = with_group("");
        client.all_ok([format!("XS.CFGSET s {limit} {value}"), add(1), add(2), read("a")]);
        client.check(
            add(3),
            &format!("-FULL the stream is at its {limit} of {value} and its entries are still needed; the slowest group is 'g'"),
        );
        client.all_ok(["XS.ACK s g 2-0", &add(3)]);
        assert_eq!(ids(&mut client), ["1-0", "3-0"]);
        client.ok("XS.STATS s")["rejected"].is(":1");
        figures(&mut client, &["lost"]).is("[:0]");
    }
}

#[test]
fn evictions_and_explicit_trims_count_as_lost() {
    let (_server, mut client) = with_group("");
    client.all_ok(["XS.CFGSET s MAXLEN 2", &add(1), &add(2), "XS.ADD s MAXLEN 2 3 a 3"]);
    client.all_ok(["XS.CFGSET s ONFULL EVICT", &add(4)]);
    assert_eq!(ids(&mut client), ["3-0", "4-0"]);
    figures(&mut client, &["lost"]).is("[:2]");
}

#[test]
fn old_entries_wait_for_their_group_and_then_go() {
    let (_server, mut client) = with_group("");
    client.all_ok([&add(1), &add(2), "XS.CFGSET s MAXAGE 1000", &read("a"), "XS.ACK s g 2-0"]);
    client.wait_for("XS.RANGE s - +", "[[1-0 [a 1]]]");
}

#[test]
fn an_idle_stream_gives_its_memory_back() {
    let (_server, mut client) = connected("");
    let used = |client: &mut Client| client.info("memory").number("used_memory");
    let before = used(&mut client);
    let noise = || (0..100).map(|_| format!("{:x} ", rand::random::<u128>()).repeat(10)).collect::<String>();
    client.all_ok((0..1000).map(|_| format!("XS.MADD s FIELDS 10 a b c d e f g h i j VALUES {}", noise())));
    assert!(used(&mut client) > before + (1 << 20));
    client.all_ok(["MULTI", "XS.ADD s * a 1", "XS.CFGSET s MAXAGE 300", "EXEC"]);
    client.wait_for("XS.LEN s", ":0");
    wait_until("the memory is back", || used(&mut client) < before + (1 << 20));
    assert!(client.ok("MEMORY USAGE s").int() < 1000);
}

#[test]
fn evicted_entries_stay_pending_but_do_not_hold_maxpending() {
    for policy in ["MAXPENDING 2", "MAXPENDING 2 LEASE 0"] {
        let (_server, mut client) = with_policy(policy);
        client.all_ok(["XS.CFGSET s MAXLEN 2 ONFULL EVICT", &add(1), &add(2), &read("a"), &add(3), &add(4)]);
        assert_eq!(read_ids(&mut client, read("b")), ["3-0", "4-0"]);
        figures(&mut client, &["pending", "lost"]).is("[:4 :2]");
        client.all_ok(["XS.CFGSET s MAXLEN 0", &add(5), &add(6), "XS.ACK s g 1-0"]);
        client.check(read("b"), "nil-array");
        client.all_ok(["XS.DEL s 4-0", "DEBUG RELOAD"]);
        assert_eq!(read_ids(&mut client, read("b")), ["5-0"]);
    }
}

#[test]
fn maxpending_counts_a_retried_dead_letter_but_nothing_trimmed_before_it_was_set() {
    let (_server, mut client) = with_policy("");
    client.all_ok([&add(1), &add(2), &read("a"), "XS.NACK s g FATAL IDS 1 1-0", "XS.DEAD RETRY s g ALL"]);
    client.all_ok([&read("a"), "XS.TRIM s MAXLEN 0", &add(3), &add(4), "XS.GROUP CFGSET s g MAXPENDING 2"]);
    assert_eq!(read_ids(&mut client, read("b")), ["3-0"]);
}

#[test]
fn a_record_holds_maxpending_again_once_its_id_has_an_entry_again() {
    let (_server, mut client) = with_policy("MAXPENDING 1 LEASE 0");
    client.all_ok([&add(1), &read("a"), "XS.TRIM s MAXLEN 0", "XS.SETID s 0", &add(1), &add(2)]);
    client.check(read("b"), "nil-array");
    client.ok("XS.ACK s g 1-0");
    assert_eq!(read_ids(&mut client, read("b")), ["2-0"]);
}
