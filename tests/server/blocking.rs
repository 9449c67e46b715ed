//! Who is served when, among blocked readers.

use std::collections::VecDeque;
use std::time::UNIX_EPOCH;

use crate::fixture::connected;
use crate::support::{Client, Server, host, wait_until};

/// A new connection, blocked in `command`, and its ID.
pub fn blocked(server: &Server, command: &str) -> (Client, i64) {
    let mut reader = server.client();
    let id = reader.block(command);
    (reader, id)
}

/// A consumer of the group `g`, waiting for one entry of the stream `s`.
pub fn worker(server: &Server, name: &str) -> (Client, i64) {
    blocked(server, &format!("XS.READGROUP GROUP g {name} COUNT 1 BLOCK 0 STREAMS s >"))
}

/// A server with an empty stream `s` that has a group `g`.
pub fn with_group(flags: &str) -> (Server, Client) {
    let (server, mut client) = connected(flags);
    client.ok("XS.GROUP CREATE s g $ MKSTREAM");
    (server, client)
}

/// The reply that delivers the entry `n-0`, whose field `a` is `n`, from the stream `s`.
pub fn delivery(n: usize) -> String {
    format!("[[s [[{n}-0 [a {n}]]]]]")
}

pub fn add(n: usize) -> String {
    format!("XS.ADD s {n} a {n}")
}

#[test]
fn workers_are_served_in_order_of_arrival() {
    let (server, mut client) = with_group("");
    let mut workers: VecDeque<_> = ["c", "a", "b"].map(|name| worker(&server, name)).into();
    for n in 1..=7 {
        client.ok(add(n));
        let (mut first, id) = workers.pop_front().unwrap();
        first.read().is(&delivery(n));
        assert!(workers.iter().all(|(_, id)| client.sees_blocked(*id)));
        first.block("XS.READGROUP GROUP g again COUNT 1 BLOCK 0 STREAMS s >");
        workers.push_back((first, id));
    }
}

#[test]
fn a_burst_serves_as_many_workers_as_it_has_entries() {
    let (server, mut client) = with_group("");
    let mut workers = ["a", "b", "c", "d"].map(|name| worker(&server, name));
    client.all_ok(["MULTI".into(), add(1), add(2), add(3), "EXEC".into()]);
    for (n, (reader, _)) in (1..=3).zip(&mut workers) {
        reader.read().is(&delivery(n));
    }
    assert!(client.sees_blocked(workers[3].1));
    client.check("XS.PENDING s g", "[:3 1-0 3-0 [[a 1] [b 1] [c 1]]]");
}

#[test]
fn a_blocked_worker_comes_before_the_producers_next_command() {
    let (server, mut client) = with_group("");
    let (mut first, _) = worker(&server, "first");
    client.pipeline([&add(1), "XS.READGROUP GROUP g late STREAMS s >"])[1].is("nil-array");
    first.read().is(&delivery(1));
}

#[test]
fn one_entry_serves_every_plain_reader_and_every_group() {
    let (server, mut client) = with_group("");
    client.ok("XS.GROUP CREATE s h $");
    let readers = [
        "XS.READ BLOCK 0 STREAMS s $",
        "XS.READGROUP GROUP g a BLOCK 0 STREAMS s >",
        "XS.READ BLOCK 0 STREAMS s 0",
        "XS.READGROUP GROUP h a BLOCK 0 NOACK STREAMS s >",
    ]
    .map(|command| blocked(&server, command));
    client.ok(add(1));
    for (mut reader, _) in readers {
        reader.read().is(&delivery(1));
    }
    client.check("XS.PENDING s h", "[:0 ...");
}

#[test]
fn readers_that_cannot_be_served_stay_blocked_and_hold_nobody_up() {
    let (server, mut client) = with_group("");
    client.ok("XS.GROUP CREATE s ahead 5");
    let waiting = ["XS.READ BLOCK 0 STREAMS s 5", "XS.READGROUP GROUP ahead a BLOCK 0 STREAMS s >"]
        .map(|command| blocked(&server, command));
    let served = [blocked(&server, "XS.READ BLOCK 0 STREAMS s $"), worker(&server, "a")];
    client.ok(add(1));
    for (mut reader, _) in served {
        reader.read().is(&delivery(1));
    }
    assert!(waiting.iter().all(|(_, id)| client.sees_blocked(*id)));
    client.ok(add(6));
    for (mut reader, _) in waiting {
        reader.read().is(&delivery(6));
    }
}

#[test]
fn an_entry_that_is_gone_by_the_end_of_a_transaction_serves_nobody() {
    let (server, mut client) = with_group("");
    let readers = [blocked(&server, "XS.READ BLOCK 0 STREAMS s $"), worker(&server, "a")];
    client.all_ok(["MULTI", &add(1), "XS.DEL s 1", "EXEC", &add(2)]);
    for (mut reader, _) in readers {
        reader.read().is(&delivery(2));
    }
}

#[test]
fn a_worker_that_was_beaten_to_an_entry_keeps_its_place() {
    let (server, mut client) = with_group("");
    let workers = ["a", "b"].map(|name| worker(&server, name));
    client.all_ok(["MULTI", &add(1), "XS.READGROUP GROUP g thief STREAMS s >", "EXEC", &add(2), &add(3)]);
    for (n, (mut reader, _)) in (2..).zip(workers) {
        reader.read().is(&delivery(n));
    }
}

#[test]
fn transactions_and_scripts_do_not_block() {
    let (_server, mut client) = with_group("");
    let reads = ["XS.READ BLOCK 0 STREAMS s $", "XS.READGROUP GROUP g a BLOCK 0 STREAMS s >"];
    client.all_ok(["MULTI", reads[0], reads[1], "EXEC"])[3].is("[nil-array nil-array]");
    for read in reads {
        client.check(format!("EVAL 'return redis.call(unpack(ARGV))' 1 s {read}"), "nil");
    }
    assert_eq!(client.info("xs").number("xs_blocked_readers"), 0);
}

#[test]
fn a_script_wakes_readers() {
    let (server, mut client) = with_group("");
    let (mut reader, _) = worker(&server, "a");
    client.ok(format!("EVAL 'return redis.call(unpack(ARGV))' 1 s {}", add(1)));
    reader.read().is(&delivery(1));
}

#[test]
fn a_timeout_gives_a_null_and_leaves_the_queue() {
    let (server, mut client) = with_group("");
    for read in ["XS.READ BLOCK 10 STREAMS s $", "XS.READGROUP GROUP g gone BLOCK 10 STREAMS s >"] {
        client.check(read, "nil-array");
        server.client().resp3().check(read, "null");
    }
    let (mut reader, _) = worker(&server, "a");
    client.ok(add(1));
    reader.read().is(&delivery(1));
}

#[test]
fn a_bad_timeout_is_refused() {
    let (_server, mut client) = with_group("");
    client.check("XS.READ BLOCK -1 STREAMS s $", "-ERR timeout is negative");
    client.check("XS.READ BLOCK 1.5 STREAMS s $", "-ERR timeout is not an integer or out of range");
    client.check(format!("XS.READ BLOCK {} STREAMS s $", i64::MAX), "-ERR timeout is out of range");
}

#[test]
fn a_reader_of_several_streams_gets_the_one_that_grew() {
    let (server, mut client) = with_group("");
    client.ok("XS.GROUP CREATE t g $ MKSTREAM");
    let (mut plain, _) = blocked(&server, "XS.READ BLOCK 0 STREAMS missing t s $ $ $");
    let mut grouped = server.client().resp3();
    grouped.block("XS.READGROUP GROUP g a BLOCK 0 STREAMS t s > >");
    client.ok(add(1));
    plain.read().is(&delivery(1));
    grouped.read().is("{s [[1-0 [a 1]]]}");
    client.ok("XS.ADD t 1 a 1");
    client.check("XS.PENDING t g", "[:0 ...");
}

#[test]
fn a_worker_served_from_one_stream_passes_its_turn_on_the_other() {
    let (server, mut client) = with_group("");
    client.ok("XS.GROUP CREATE t g $ MKSTREAM");
    let read = |name| format!("XS.READGROUP GROUP g {name} COUNT 1 BLOCK 0 STREAMS s t > >");
    let workers = ["a", "b", "c", "d"].map(|name| blocked(&server, &read(name)));
    client.all_ok(["MULTI", &add(1), "XS.ADD t 1 a 1", "XS.ADD t 2 a 2", "EXEC"]);
    client.wait_for("XS.PENDING s g", "[:1 ...");
    client.wait_for("XS.PENDING t g", "[:2 ...");
    assert!(client.sees_blocked(workers[3].1));
}

#[test]
fn a_stream_may_be_named_twice() {
    let (server, mut client) = with_group("");
    let (mut reader, _) = blocked(&server, "XS.READGROUP GROUP g a BLOCK 0 STREAMS s s > >");
    client.ok(add(1));
    reader.read().is(&delivery(1));
    client.wait_for("XS.PENDING s g", "[:1 ...");
}

#[test]
fn the_dollar_stands_for_the_last_id_at_the_time_of_the_call() {
    let (server, mut client) = connected("");
    client.ok(add(1));
    let (mut reader, _) = blocked(&server, "XS.READ BLOCK 0 STREAMS s $");
    client.all_ok(["MULTI", &add(2), &add(3), "EXEC"]);
    reader.read().is("[[s [[2-0 [a 2]] [3-0 [a 3]]]]]");
}

#[test]
fn the_plus_gives_the_last_entry_or_waits_for_the_first() {
    let (server, mut client) = connected("");
    let (mut reader, _) = blocked(&server, "XS.READ BLOCK 0 STREAMS s +");
    client.all_ok([add(1), add(2)]);
    reader.read().is(&delivery(1));
    reader.check("XS.READ BLOCK 0 STREAMS s +", &delivery(2));
}

#[test]
fn a_history_read_does_not_block() {
    let (_server, mut client) = with_group("");
    client.check("XS.READGROUP GROUP g a BLOCK 0 STREAMS s 0", "[[s []]]");
}

#[test]
fn commands_behind_a_blocked_one_run_after_it() {
    let (server, mut client) = with_group("");
    let (mut reader, _) = worker(&server, "a");
    reader.send("XS.ACK s g 1");
    reader.send("XS.READGROUP GROUP g a BLOCK 0 STREAMS s >");
    client.ok(add(1));
    reader.read().is(&delivery(1));
    reader.read().is(":1");
    client.ok(add(2));
    reader.read().is(&delivery(2));
}

#[test]
fn a_claiming_reader_wakes_when_an_entry_has_been_idle_long_enough() {
    let (server, mut client) = with_group("");
    let (mut first, _) = worker(&server, "a");
    let (mut claimer, _) = blocked(&server, "XS.READGROUP GROUP g b BLOCK 0 CLAIM 150 STREAMS s >");
    client.ok(add(1));
    first.read().is(&delivery(1));
    let claimed = &claimer.read()[0][1][0];
    claimed.is("[1-0 [a 1] ...");
    assert!(claimed[2].int() >= 150, "claimed early: {claimed}");
    claimed[3].is(":1");
    client.check("XS.PENDING s g", "[:1 1-0 1-0 [[b 1]]]");
}

#[test]
fn a_claiming_reader_wakes_when_an_entry_is_released_or_aged() {
    let (server, mut client) = with_group("");
    client.all_ok([&add(1), "XS.READGROUP GROUP g a STREAMS s >"]);
    for event in ["XS.NACK s g FAIL IDS 1 1", "XS.CLAIM s g a 0 1 IDLE 9000000"] {
        let (mut claimer, _) = blocked(&server, "XS.READGROUP GROUP g b BLOCK 0 CLAIM 8000000 STREAMS s >");
        client.ok(event);
        claimer.read().is("[[s [[1-0 [a 1] ...");
    }
}

#[test]
fn rewinding_a_group_wakes_its_worker() {
    let (server, mut client) = connected("");
    client.all_ok([&add(1), "XS.GROUP CREATE s g $"]);
    let (mut reader, _) = worker(&server, "a");
    client.ok("XS.GROUP SETID s g 0");
    reader.read().is(&delivery(1));
}

#[test]
fn destroying_a_group_fails_all_its_workers_and_no_others() {
    let (server, mut client) = with_group("");
    client.ok("XS.GROUP CREATE s h $");
    let (_other, other_id) = blocked(&server, "XS.READGROUP GROUP h a BLOCK 0 STREAMS s >");
    let workers = ["a", "b"].map(|name| worker(&server, name));
    client.ok("XS.GROUP DESTROY s g");
    for (mut reader, _) in workers {
        reader.read().is("-NOGROUP ...");
    }
    assert!(client.sees_blocked(other_id));
}

#[test]
fn a_consumer_deleted_while_blocked_comes_back() {
    let (server, mut client) = with_group("");
    let (mut reader, _) = worker(&server, "a");
    client.all_ok(["XS.GROUP DELCONSUMER s g a", &add(1)]);
    reader.read().is(&delivery(1));
    client.check("XS.PENDING s g", "[:1 1-0 1-0 [[a 1]]]");
}

#[test]
fn client_unblock_ends_the_wait_and_passes_the_turn() {
    let (server, mut client) = with_group("");
    let [mut timed_out, mut failed, mut served] = ["a", "b", "c"].map(|name| worker(&server, name));
    client.check(format!("CLIENT UNBLOCK {}", timed_out.1), ":1");
    client.all_ok([format!("CLIENT UNBLOCK {} ERROR", failed.1), add(1)]);
    timed_out.0.read().is("nil-array");
    failed.0.read().is("-UNBLOCKED client unblocked via CLIENT UNBLOCK");
    served.0.read().is(&delivery(1));
}

#[test]
fn a_reader_wakes_for_its_second_key_while_its_first_is_missing() {
    let server = Server::start();
    let (mut client, mut reader) = (server.client(), server.client());
    client.ok("XS.ADD s 1 f v");
    reader.block("XS.READ BLOCK 0 STREAMS missing s $ $");
    client.ok("XS.ADD s 2 f v");
    reader.read().is("[[s [[2-0 [f v]]]]]");
}

#[test]
fn a_reader_that_times_out_just_after_being_served_gets_one_reply() {
    let (server, mut client) = with_group("");
    let (mut reader, id) = worker(&server, "a");
    client.all_ok([add(1), format!("CLIENT UNBLOCK {id} TIMEOUT")]);
    reader.read().is(&delivery(1));
    reader.check("PING", "+PONG");
}

#[test]
fn a_worker_that_disconnects_is_given_nothing() {
    let (server, mut client) = with_group("");
    let [hung_up, killed, mut served] = ["a", "b", "c"].map(|name| worker(&server, name));
    drop(hung_up.0);
    wait_until("the server sees the hang-up", || !client.sees_blocked(hung_up.1));
    client.all_ok(["MULTI".into(), add(1), format!("CLIENT KILL ID {}", killed.1), "EXEC".into()]);
    served.0.read().is(&delivery(1));
    client.check("XS.PENDING s g", "[:1 1-0 1-0 [[c 1]]]");
    wait_until("no reader is left", || client.info("xs").number("xs_blocked_readers") == 0);
}

#[test]
fn a_change_made_by_a_reader_that_stays_blocked_is_replicated() {
    let (server, mut client) = with_group("");
    let replica = server.replica("");
    let (mut reader, id) = worker(&server, "a");
    // The reader is woken, finds nothing, and creates its consumer in the stream that took the name.
    client.all_ok(["XS.GROUP CREATE t g $ MKSTREAM", "RENAME t s"]);
    assert!(client.sees_blocked(id));
    replica.assert_mirrors(&server);
    client.ok(add(1));
    reader.read().is(&delivery(1));
}

#[test]
fn a_subscriber_gets_a_reply_and_keeps_no_turn() {
    let (server, mut client) = with_group("");
    client.all_ok(["XGROUP CREATE native g $ MKSTREAM", "CONFIG SET xs.drop-in yes"]);
    let mut subscriber = server.client().resp3();
    subscriber.call("SUBSCRIBE news");
    // Valkey does not block it, and Redis does until the time-out.
    let timeout_ms = if host().is_valkey { 0 } else { 10 };
    for key in ["s", "native"] {
        let read = format!("XREADGROUP GROUP g subscriber BLOCK {timeout_ms} STREAMS {key} >");
        let refusal = "-ERR this server cannot block a connection that has Pub/Sub subscriptions...";
        subscriber.check(read, if host().is_valkey { refusal } else { "null" });
    }
    let (mut next, _) = worker(&server, "next");
    client.ok(add(1));
    next.read().is(&delivery(1));
    wait_until("no reader is left", || client.info("xs").number("xs_blocked_readers") == 0);
}

#[test]
fn a_time_out_that_nearly_overflows_keeps_no_turn() {
    let (server, mut client) = with_group("");
    // So many keys take long enough for the clock to move between our check of the time-out and the server's.
    let streams = format!("{}{}", "s ".repeat(3000), "> ".repeat(3000));
    for margin_ms in 0..40 {
        let timeout_ms = i64::MAX - UNIX_EPOCH.elapsed().unwrap().as_millis() as i64 - margin_ms;
        let mut reader = server.client();
        let id = reader.ok("CLIENT ID").int();
        reader.send(format!("XS.READGROUP GROUP g c BLOCK {timeout_ms} STREAMS {streams}"));
        reader.send(format!("SET answered:{id} 1"));
        wait_until("the read has run", || {
            client.ok(format!("CLIENT UNBLOCK {id}"));
            client.ok(format!("EXISTS answered:{id}")).int() == 1
        });
    }
    wait_until("no reader is left", || client.info("xs").number("xs_blocked_readers") == 0);
}

#[test]
fn a_consumers_time_to_live_runs_from_the_end_of_its_wait() {
    let (server, mut client) = connected("");
    let replica = server.replica("");
    client.ok("XS.GROUP CREATE s g 0 MKSTREAM CONSUMERTTL 1000");
    let (mut unblocked, id) = worker(&server, "unblocked");
    let (gone, _) = worker(&server, "gone");
    client.check("XS.READGROUP GROUP g timed-out BLOCK 1900 STREAMS s >", "nil-array");
    drop(gone);
    client.ok(format!("CLIENT UNBLOCK {id} ERROR"));
    unblocked.read().is("-UNBLOCKED ...");
    let ended = std::time::Instant::now();
    wait_until("a consumer is removed", || client.ok("XS.INFO CONSUMERS s g").items().len() < 3);
    assert!(ended.elapsed().as_millis() > 600, "after {:?}", ended.elapsed());
    client.wait_for("XS.INFO CONSUMERS s g", "[]");
    replica.assert_mirrors(&server);
}
