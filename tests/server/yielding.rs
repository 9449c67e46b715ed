//! A long search keeps its own client waiting while others are served, and then gives the whole answer.

use std::iter::repeat_n;

use crate::blocking::{blocked, worker};
use crate::fixture::connected;
use crate::migration::Move;
use crate::support::{Client, Cluster, Command, Reply, Server, host, wait_until};
use crate::timer::let_it_become_overdue;

/// About a hundred steps of a read.
const BACKLOG: usize = 50_000;
const READ: &str = "XS.READGROUP GROUP g b COUNT 1 STREAMS s >";
const IDLE: &str = "XS.PENDING p g IDLE 3600000 - + 10 a";

fn read_with(options: &str) -> String {
    READ.replace("STREAMS", &format!("{options} STREAMS"))
}

/// Appends a backlog of the value `hot`, and then `last`.
fn backlog(key: &str, last: &[&str]) -> Vec<String> {
    let head = ["XS.MADD", key, "FIELDS", "1", "k", "VALUES"];
    head.into_iter().chain(repeat_n("hot", BACKLOG)).chain(last.iter().copied()).map(String::from).collect()
}

/// In the group `g`, the consumer `a` holds the entry `1-0`, and with it the value `hot`.
fn hold_hot(client: &mut Client, key: &str) {
    client.all_ok([
        format!("XS.GROUP CREATE {key} g 0 MKSTREAM LEASE 3600000 ORDERBY k MAXHELD 0"),
        format!("XS.ADD {key} 1 k hot"),
        format!("XS.READGROUP GROUP g a STREAMS {key} >"),
    ]);
}

fn bury(client: &mut Client, key: &str, last: &[&str]) {
    hold_hot(client, key);
    client.ok(backlog(key, last));
}

/// A server on which [`READ`] must pass over the backlog to reach `last`.
fn with_buried(flags: &str, last: &[&str]) -> (Server, Client) {
    let (server, mut client) = connected(flags);
    bury(&mut client, "s", last);
    (server, client)
}

/// Makes 200,000 entries of the key `p` pending, and returns the few that [`IDLE`] finds.
fn leave_pending(client: &mut Client) -> Vec<String> {
    client.ok("XS.GROUP CREATE p g 0 MKSTREAM");
    client.all_ok(repeat_n(backlog("p", &[]), 4));
    let ids = client.ok("XS.READGROUP GROUP g a STREAMS p >")[0][1].ids();
    let old: Vec<_> = ids.into_iter().step_by(40_000).collect();
    client.ok(format!("XS.CLAIM p g a 0 {} IDLE 7200000 JUSTID", old.join(" ")));
    old
}

/// The values of `k` that a read of one stream delivered.
fn values(reply: &Reply) -> Vec<String> {
    assert!(!reply.is_error() && !reply.is_nil(), "nothing was delivered: {reply}");
    reply[0][1].items().iter().map(|entry| entry[1][1].text()).collect()
}

fn yields(client: &mut Client) -> i64 {
    client.info("xs").number("xs_yields")
}

/// Sends `search`, and has another client run `meanwhile` right after its first step. `SEARCHER` stands for an ID.
fn interrupt(server: &Server, searcher: &mut Client, search: &str, meanwhile: &[&str]) -> Vec<Reply> {
    let (id, mut other) = (searcher.ok("CLIENT ID").int(), server.client());
    let other_id = other.ok("CLIENT ID").int();
    let commands = ["XREAD BLOCK 0 STREAMS {s}never $"].iter().chain(meanwhile);
    let wire = commands.map(|command| command.replace("SEARCHER", &id.to_string()).encode());
    other.send_bytes(&wire.collect::<Vec<_>>().concat());
    wait_until("the other client is blocked", || searcher.sees_blocked(other_id));
    searcher.send_bytes(&[format!("CLIENT UNBLOCK {other_id}").encode(), search.encode()].concat());
    searcher.read().is(":1");
    other.read().is("nil-array");
    meanwhile.iter().map(|_| other.read()).collect()
}

#[test]
fn others_are_served_during_a_search_whose_answer_is_then_whole_and_replicated() {
    let (primary, mut client) = with_buried("--appendonly yes", &["cold"]);
    let replica = primary.replica("");
    let seen = interrupt(&primary, &mut client, READ, &["XS.PENDING s g", "XS.ADD s * k later"]);
    seen[0].is("[:1 ...");
    assert_eq!(values(&client.read()), ["cold"]);
    client.check("WAIT 1 0", ":1");
    replica.client().check("XS.PENDING s g", "[:2 ...");
    assert!(yields(&mut client) > 50);
    assert_eq!(values(&client.ok(READ)), ["later"]);
    replica.assert_mirrors(&primary);
    assert_eq!(client.info("xs").number("xs_blocked_readers"), 0);
}

#[test]
fn a_read_passes_over_what_is_still_pending_after_a_rewind() {
    let (_server, mut client) = connected("");
    client.ok("XS.GROUP CREATE s g 0 MKSTREAM LEASE 3600000");
    client.ok(backlog("s", &[]));
    client.all_ok(["XS.READGROUP GROUP g a STREAMS s >", "XS.ADD s * k new", "XS.GROUP SETID s g 0"]);
    assert_eq!(yields(&mut client), 0);
    assert_eq!(values(&client.ok(READ)), ["new"]);
    assert!(yields(&mut client) > 0);
}

#[test]
fn a_read_of_several_streams_searches_each() {
    let (_server, mut client) = with_buried("", &["cold"]);
    bury(&mut client, "t", &["cool"]);
    let reply = client.ok("XS.READGROUP GROUP g b STREAMS s t > >");
    assert_eq!([&reply[0][1][0][1][1], &reply[1][1][0][1][1]].map(Reply::text), ["cold", "cool"]);
    assert!(yields(&mut client) > 100);
}

#[test]
fn a_listing_yields_on_a_replica_and_in_a_pause() {
    let (primary, mut client) = connected("");
    let old = leave_pending(&mut client);
    let replica = primary.replica("");
    client.ok("CLIENT PAUSE 100000 WRITE");
    for mut client in [client, replica.client()] {
        assert_eq!(client.ok(IDLE).ids(), old);
        assert!(yields(&mut client) > 0);
    }
}

#[test]
fn a_listing_starts_again_if_its_stream_is_replaced() {
    let (server, mut client) = connected("");
    leave_pending(&mut client);
    hold_hot(&mut client, "t");
    client.ok("XS.CLAIM t g a 0 1-0 IDLE 7200000 JUSTID");
    interrupt(&server, &mut client, IDLE, &["RENAME t p"]);
    assert_eq!(client.read().ids(), ["1-0"]);
}

#[test]
fn a_search_outlasts_its_time_out() {
    let (server, mut client) = with_buried("", &["cold"]);
    interrupt(&server, &mut client, &read_with("BLOCK 1"), &["DEBUG SLEEP 0.02"]);
    assert_eq!(values(&client.read()), ["cold"]);
}

#[test]
fn a_search_that_finds_nothing_gives_nil_once_its_time_is_up() {
    for options in ["", "BLOCK 1", "BLOCK 300"] {
        let (server, mut client) = with_buried("", &[]);
        interrupt(&server, &mut client, &read_with(options), &["DEBUG SLEEP 0.02"]);
        client.read().is("nil-array");
        let steps = yields(&mut client);
        client.check(READ, "nil-array");
        assert_eq!(yields(&mut client), steps, "the search had not reached the end");
    }
}

#[test]
fn a_search_that_finds_nothing_waits_in_order_of_arrival() {
    let (server, mut client) = with_buried("", &[]);
    let mut first = server.client();
    interrupt(&server, &mut first, &read_with("BLOCK 0"), &[]);
    let (mut second, _) = worker(&server, "c");
    client.check(READ, "nil-array");
    let_it_become_overdue(&mut client);
    client.all_ok(["XS.ADD s * k one", "XS.ADD s * k two"]);
    assert_eq!([values(&first.read()), values(&second.read())], [["one"], ["two"]]);
}

#[test]
fn an_entry_that_comes_during_a_fruitless_search_ends_the_wait() {
    let (server, mut client) = with_buried("", &[]);
    interrupt(&server, &mut client, &read_with("BLOCK 0"), &["XS.ADD s * k late"]);
    assert_eq!(values(&client.read()), ["late"]);
}

#[test]
fn a_woken_reader_yields_keeps_its_turn_and_outlasts_its_time_out() {
    let (primary, mut client) = connected("--appendonly yes");
    let replica = primary.replica("");
    hold_hot(&mut client, "s");
    let (mut first, _) = blocked(&primary, &read_with("BLOCK 2000"));
    let (mut second, _) = worker(&primary, "c");
    let add = backlog("s", &["one", "two"]).join(" ");
    // The last two commands arrive together, so the pause follows the first step.
    client.all_ok(["MULTI", &add]);
    client.all_ok(["EXEC", "CLIENT PAUSE 2100 WRITE"]);
    assert_eq!([values(&first.read()), values(&second.read())], [["one"], ["two"]]);
    assert!(yields(&mut client) > 50);
    replica.assert_mirrors(&primary);
}

#[test]
fn a_pause_stops_a_search_that_writes_until_it_ends() {
    let (server, mut searcher) = with_buried("--appendonly yes", &["cold"]);
    interrupt(&server, &mut searcher, READ, &["CLIENT PAUSE 100000 WRITE"]);
    let mut client = server.client();
    let before = (client.digest(), yields(&mut client));
    let_it_become_overdue(&mut client);
    assert_eq!((client.digest(), yields(&mut client)), before);
    client.ok("CLIENT UNPAUSE");
    assert_eq!(values(&searcher.read()), ["cold"]);
}

#[test]
fn whatever_cuts_a_search_short_gives_an_error_and_delivers_nothing() {
    let gone = if host().has_7_2_api() { "-NOGROUP ..." } else { "-UNBLOCKED ..." };
    for (event, error) in [
        ("CLIENT UNBLOCK SEARCHER TIMEOUT", "-UNBLOCKED ..."),
        ("CLIENT UNBLOCK SEARCHER ERROR", "-UNBLOCKED ..."),
        ("CONFIG SET min-replicas-to-write 1", "-NOREPLICAS ..."),
        ("ACL SETUSER default -xs.readgroup", "-NOPERM ..."),
        ("XS.GROUP DESTROY s g", "-NOGROUP ..."),
        ("SET s text", "-WRONGTYPE ..."),
        ("DEL s", gone),
        ("FLUSHALL", gone),
        ("SWAPDB 0 1", gone),
    ] {
        let (server, mut client) = with_buried("--appendonly yes", &["cold"]);
        interrupt(&server, &mut client, &read_with("BLOCK 0"), &[event]);
        client.read().is(error);
        assert!(!client.call("XS.PENDING s g").matches("[:2 ..."), "after {event}");
        wait_until("the reader has gone", || client.info("xs").number("xs_blocked_readers") == 0);
    }
}

#[test]
fn becoming_a_replica_ends_a_search() {
    let ((server, mut client), heir) = (with_buried("", &["cold"]), Server::start());
    interrupt(&server, &mut client, READ, &[&format!("REPLICAOF 127.0.0.1 {}", heir.port())]);
    client.read().is("-UNBLOCKED ...");
}

#[test]
fn a_searcher_that_disconnects_leaves_the_entry_to_the_next() {
    let (server, mut searcher) = with_buried("", &["cold"]);
    interrupt(&server, &mut searcher, &read_with("BLOCK 0"), &["CLIENT PAUSE 100000 WRITE"]);
    drop(searcher);
    let mut client = server.client();
    wait_until("the searcher has gone", || client.info("xs").number("xs_blocked_readers") == 0);
    client.ok("CLIENT UNPAUSE");
    assert_eq!(values(&client.ok(READ)), ["cold"]);
}

#[test]
fn a_client_that_cannot_block_runs_to_the_end_at_once() {
    let (server, mut client) = with_buried("", &["cold"]);
    assert_eq!(values(&client.all_ok(["MULTI", READ, "EXEC"])[2][0]), ["cold"]);
    client.ok(backlog("s", &["cool"]));
    let script = format!("return redis.call('{}')", READ.replace(' ', "','"));
    assert_eq!(values(&client.ok(["EVAL", &script, "1", "s"])), ["cool"]);
    assert_eq!(yields(&mut client), 0);

    client.ok(backlog("s", &["icy"]));
    let mut subscriber = server.client().resp3();
    subscriber.ok("SUBSCRIBE news");
    subscriber.ok(READ)["s"][0][1].is("[k icy]");
}

#[test]
fn a_read_acknowledges_only_once() {
    let (server, mut client) = connected("");
    hold_hot(&mut client, "s");
    client.all_ok(["XS.ADD s 2 k mine", READ]);
    client.ok(backlog("s", &["cold"]));
    // The entry is the reader's again before the second step.
    let meanwhile = ["XS.PENDING s g", "XS.CLAIM s g b 0 2-0 FORCE JUSTID"];
    let seen = interrupt(&server, &mut client, &read_with("ACK 1 2-0"), &meanwhile);
    seen[0].is("[:1 ...");
    assert_eq!(values(&client.read()), ["cold"]);
    client.check("XS.PENDING s g 2 2 1", "[[2-0 b ...");
}

#[test]
fn searchers_share_one_step_for_each_turn_of_the_event_loop() {
    const GROUPS: i64 = 8;
    let (server, mut client) = connected("");
    let mut readers: Vec<_> = (0..GROUPS)
        .map(|n| {
            client.ok(format!("XS.GROUP CREATE s g{n} 0 MKSTREAM LEASE 3600000 ORDERBY k MAXHELD 0"));
            blocked(&server, &format!("XS.READGROUP GROUP g{n} a COUNT 2 BLOCK 0 STREAMS s >")).0
        })
        .collect();
    // Redis 7.0 does not count its turns.
    let turns =
        |client: &mut Client| host().has_7_2_api().then(|| client.info("stats").number("eventloop_cycles"));
    let before = turns(&mut client);
    client.all_ok(["MULTI", &backlog("s", &["cold"]).join(" ")]);
    let groups = &client.all_ok(["EXEC", "XS.INFO GROUPS s"])[1];
    let has_begun = |group: &&Reply| group["last-delivered-id"].text() != "0-0";
    assert_eq!(groups.items().iter().filter(has_begun).count(), 1);
    readers.iter_mut().for_each(|reader| assert_eq!(values(&reader.read()), ["hot", "cold"]));
    let steps = yields(&mut client);
    assert!(steps > 50 * GROUPS);
    assert!(turns(&mut client).zip(before).is_none_or(|(after, before)| after - before >= steps - GROUPS));
}

#[test]
fn a_search_goes_on_after_a_slow_script() {
    let (server, mut client) = with_buried("--busy-reply-threshold 1 --appendonly yes", &["cold"]);
    let script = "EVAL \"for i = 1, 20000000 do end return redis.call('XS.PENDING', 's', 'g')[1]\" 1 s";
    interrupt(&server, &mut client, READ, &[script])[0].is(":1");
    assert_eq!(values(&client.read()), ["cold"]);
}

#[test]
fn a_search_under_a_native_name_yields_and_follows_an_export() {
    let (server, mut client) = with_buried("--xs.drop-in yes", &["cold"]);
    assert_eq!(values(&client.ok(READ.replace("XS.", "X"))), ["cold"]);
    assert!(yields(&mut client) > 50);
    let old = leave_pending(&mut client);
    interrupt(&server, &mut client, &IDLE.replace("XS.", "X"), &["XS.EXPORT p FORCE"]);
    assert_eq!(client.read().ids(), old);
}

#[test]
fn a_search_works_in_a_cluster_and_is_redirected_when_its_slot_moves() {
    let cluster = Cluster::start(2, "");
    let change = Move::plan(&cluster);
    let (source, target) = (&cluster.nodes[change.from], &cluster.nodes[change.to]);
    let mut client = source.client();
    bury(&mut client, "s", &["cold"]);
    assert_eq!(values(&client.ok(READ)), ["cold"]);
    client.ok(backlog("s", &["cool"]));
    change.set_slot(change.to, "IMPORTING", change.from);
    let start = format!("CLUSTER SETSLOT {} MIGRATING {}", change.slot, cluster.node_id(change.to));
    let migrate = format!("MIGRATE 127.0.0.1 {} s 0 60000", target.port());
    interrupt(source, &mut client, READ, &[&start, &migrate])[1].is("+OK");
    change.close();
    client.read().is(&change.redirection("MOVED", change.to));
    assert_eq!(values(&target.client().ok(READ)), ["cool"]);
}

#[test]
fn a_write_that_looks_for_finished_entries_yields_and_is_replicated() {
    let (primary, mut client) = connected("--xs.drop-in yes --appendonly yes");
    let replica = primary.replica("--xs.drop-in yes");
    for write in [
        "XADD s * k new",
        "XS.MADD s FIELDS 1 k VALUES new",
        "XS.TRIM s ACKED MAXLEN 0",
        "XS.DEAD MOVE t g s",
    ] {
        client.all_ok(["FLUSHALL", "XS.CFGSET s MKSTREAM IDS COUNTER", "XS.GROUP CREATE s g 0"]);
        client.ok(backlog("s", &[]));
        hold_hot(&mut client, "t");
        client.ok("XS.READGROUP GROUP g a STREAMS s >");
        client.all_ok([format!("XS.ACK s g {BACKLOG}"), format!("XS.CFGSET s MAXLEN {BACKLOG}")]);
        client.ok("XS.NACK t g FATAL IDS 1 1");
        let before = yields(&mut client);
        interrupt(&primary, &mut client, write, &["XS.COUNT s 50000 50000"])[0].is(":1");
        assert!(!client.read().is_error(), "{write}");
        client.check("XS.COUNT s 50000 50000", ":0");
        client.check("XS.COUNT s - 49999", ":49999");
        assert!(yields(&mut client) > before);
        replica.assert_mirrors(&primary);
    }
    assert_eq!(replica.client().info("xs").number("xs_apply_failures"), 0);
}

#[test]
fn stats_yield_to_find_the_oldest_unread_entry() {
    let (_server, mut client) = connected("");
    client.all_ok(["XS.GROUP CREATE s g 0 MKSTREAM LEASE 3600000", "XS.ADD s 1 k old"]);
    client.ok(backlog("s", &[]));
    client.all_ok(["XS.READGROUP GROUP g a STREAMS s >", "XS.ADD s * k new", "XS.GROUP SETID s g 0"]);
    let stats = client.ok("XS.STATS s");
    let figure =
        |name| stats.get("groups").and_then(|groups| groups[0].get(name)).expect("it is listed").int();
    assert!(figure("lag") == 1 && figure("oldest-unread-ms") < 3_600_000, "{stats}");
    assert!(yields(&mut client) > 0);
}

#[test]
fn acknowledgements_do_not_start_a_trims_search_again() {
    let (server, mut client) = connected("");
    client.all_ok(["XS.CFGSET s MKSTREAM IDS COUNTER", "XS.GROUP CREATE s g 0"]);
    client.ok(backlog("s", &[]));
    client.ok("XS.READGROUP GROUP g a STREAMS s >");
    client.all_ok((2..=BACKLOG).step_by(2).map(|id| format!("XS.ACK s g {id}")));
    let (mut worker, mut odd_ids) = (server.client(), (3..400).step_by(2));
    client.send("XS.TRIM s ACKED MAXLEN 0");
    while worker.ok("XS.LEN s").int() == BACKLOG as i64 {
        if yields(&mut worker) > 0 {
            worker.ok(format!("XS.ACK s g {}", odd_ids.next().expect("the trim ends")));
        }
    }
    assert!(client.read().int() >= BACKLOG as i64 / 2);
}
