//! Redirection, replicas and failover in a cluster.

use crate::blocking::{add, blocked, delivery, worker};
use crate::catalogue::{keyed_samples, prepare};
use crate::migration::Move;
use crate::support::{Cluster, host, wait_until};

#[test]
fn every_command_is_routed_by_its_keys() {
    let cluster = Cluster::start(2, "");
    let change = Move::plan(&cluster);
    let (mut owner, mut other) = (cluster.nodes[change.from].client(), cluster.nodes[change.to].client());
    let samples = keyed_samples(&mut owner);
    let is_routing_error =
        |reply: String| ["-MOVED", "-ASK", "-CROSSSLOT"].iter().any(|e| reply.starts_with(e));
    for sample in &samples {
        prepare(&mut owner, "s");
        prepare(&mut owner, "{s}2");
        assert!(!is_routing_error(owner.call(sample.on("s", "{s}2")).to_string()), "{}", sample.name);
        other.check(sample.on("s", "{s}2"), &change.redirection("MOVED", change.from));
        if sample.key_count() > 1 {
            owner.check(sample.on("s", "elsewhere"), "-CROSSSLOT ...");
        }
    }
    prepare(&mut owner, "s");
    prepare(&mut owner, "{s}2");
    change.open();
    change.migrate_keys();
    for sample in &samples {
        owner.check(sample.on("s", "{s}2"), &change.redirection("ASK", change.to));
    }
    other.all_ok(["ASKING", "XS.LEN s"])[1].is(":2");
}

#[test]
fn readers_block_on_keys_with_any_braces() {
    let cluster = Cluster::start(1, "");
    let node = &cluster.nodes[0];
    for key in ["plain", "{tag}x", "{}x", "x{", "}x{", "a}b", "{{x}}", "{}{x}", "''"] {
        node.client().ok(format!("XS.GROUP CREATE {key} g $ MKSTREAM"));
        let (mut reader, _) = blocked(node, &format!("XS.READGROUP GROUP g a BLOCK 0 STREAMS {key} >"));
        node.client().ok(format!("XS.ADD {key} 1 a 1"));
        reader.read()[0][1].is("[[1-0 [a 1]]]");
    }
}

#[test]
fn readers_of_keys_with_any_braces_are_redirected_to_the_right_slot() {
    let cluster = Cluster::start(2, "");
    // The server redirects by any one of the keys that a client waits on, so try several clients.
    for key in ["plain", "{tag}x", "{}x", "}x{", "a}b"] {
        let from = cluster.owner(key);
        let change = Move { cluster: &cluster, slot: cluster.slot(key), from, to: 1 - from };
        let source = &cluster.nodes[from];
        source.client().ok(format!("XS.GROUP CREATE {key} g $ MKSTREAM"));
        let read = format!("XS.READGROUP GROUP g a BLOCK 0 STREAMS {key} >");
        let readers: Vec<_> = (0..6).map(|_| blocked(source, &read).0).collect();
        change.classic();
        for mut reader in readers {
            reader.read().is(&change.redirection("MOVED", change.to));
        }
    }
}

#[test]
fn a_replica_follows_timer_work_across_slots_and_takes_over() {
    let mut cluster = Cluster::start(1, "--appendonly yes --appendfsync no");
    let replica = cluster.add_replica(0);
    let mut client = cluster.nodes[0].client();
    let keys = || (0..200).map(|n| format!("s{n}"));
    // One tick then appends to streams of many slots.
    let due = client.ok("TIME")[0].text().parse::<u64>().unwrap() * 1000 + 1100;
    client.all_ok(keys().map(|key| format!("XS.SCHEDULE ADD {key} AT {due} a 1")));
    wait_until("all are appended", || client.info("xs").number("xs_entries") == 200);
    replica.assert_mirrors(&cluster.nodes[0]);
    let digest = client.digest();
    cluster.nodes[0].restart();
    assert_eq!(cluster.nodes[0].client().digest(), digest);
    replica.catch_up(&cluster.nodes[0]);
    let mut heir = replica.client();
    heir.ok("CLUSTER FAILOVER TAKEOVER");
    heir.wait_for("XS.LEN s0", ":1");
    assert!(heir.all_ok(keys().map(|key| format!("XS.LEN {key}"))).iter().all(|length| length.int() == 1));
}

#[test]
fn a_failover_releases_blocked_readers() {
    let cluster = Cluster::start(1, "");
    let (old, new) = (&cluster.nodes[0], cluster.add_replica(0));
    old.client().ok("XS.GROUP CREATE s g $ MKSTREAM");
    new.catch_up(old);
    let readers = [worker(old, "a"), blocked(old, "XS.READ BLOCK 0 STREAMS s $")];
    new.client().ok("CLUSTER FAILOVER TAKEOVER");
    for (mut reader, _) in readers {
        let reply = reader.read();
        assert!(reply.matches("-UNBLOCKED ...") || reply.matches("-MOVED ..."), "{reply}");
    }
    new.client().wait_for(add(1), "1-0");
    old.assert_mirrors(&new);
}

#[test]
fn a_node_that_has_lost_a_slot_delivers_nothing_from_it() {
    // With a slow clock, the server is late to redirect blocked clients.
    let cluster = Cluster::start(1, "--cluster-require-full-coverage no --hz 1");
    let node = &cluster.nodes[0];
    let mut client = node.client();
    client.all_ok([&add(1), "XS.GROUP CREATE s g 0", "XS.READGROUP GROUP g a STREAMS s >"]);
    let (mut claimer, _) = blocked(node, "XS.READGROUP GROUP g b BLOCK 0 CLAIM 8000000 STREAMS s >");
    let disown = format!("CLUSTER DELSLOTS {}", cluster.slot("s"));
    client.all_ok(["MULTI", "XS.CLAIM s g a 0 1 IDLE 7999990", &disown, "EXEC"]);
    claimer.read().is("-CLUSTERDOWN ...");
}

#[test]
fn readers_are_woken_on_a_replica_and_on_an_importing_node() {
    let cluster = Cluster::start(2, "");
    let change = Move::plan(&cluster);
    let replica = cluster.add_replica(change.from);
    let mut client = cluster.client();
    let mut reader = replica.client();
    reader.ok("READONLY");
    reader.wait_for("XS.LEN s", ":0");
    reader.block("XS.READ BLOCK 0 STREAMS s $");
    client.call(add(1)).is("1-0");
    reader.read().is(&delivery(1));
    client.call("XS.GROUP CREATE s g $").is("+OK");
    change.open();
    change.migrate_keys();
    let target = &cluster.nodes[change.to];
    let mut reader = target.client();
    reader.ok("ASKING");
    reader.send("XS.READGROUP GROUP g a BLOCK 0 STREAMS s >");
    wait_until("the worker blocks", || target.client().info("xs").number("xs_blocked_readers") == 1);
    client.call(add(2)).is("2-0");
    reader.read().is(&delivery(2));
}

#[test]
fn reads_are_routed_in_transactions_and_scripts_and_whatever_their_names() {
    let cluster = Cluster::start(2, "");
    for key in ["s", "streams", "ROUTE"] {
        let (mut owner, mut other) =
            (cluster.nodes[cluster.owner(key)].client(), cluster.nodes[1 - cluster.owner(key)].client());
        owner.all_ok([format!("XS.ADD {key} 1 a 1"), format!("XS.GROUP CREATE {key} streams 0")]);
        for read in [
            format!("XS.READ STREAMS {key} 0"),
            format!("XS.READ COUNT 1 STREAMS {key} {{{key}}}2 0 0"),
            format!("XS.READGROUP COUNT 1 GROUP streams streams STREAMS {key} 0"),
        ] {
            let reply = owner.ok(&read);
            assert_eq!(reply[0][0].text(), key);
            assert_eq!(owner.all_ok(["MULTI", &read, "EXEC"])[2][0], reply);
            let script = format!("EVAL 'return redis.call(unpack(ARGV))' 0 {read}");
            assert_eq!(owner.ok(&script), reply);
            other.check(&read, "-MOVED ...");
            other.pipeline(["MULTI", &read, "EXEC"])[1].is("-MOVED ...");
            assert!(other.call(&script).is_error());
            assert_eq!(owner.ok(format!("COMMAND GETKEYS {read}"))[0].text(), key);
        }
    }
}

#[test]
fn a_key_named_streams_is_routed_wherever_it_stands() {
    let cluster = Cluster::start(2, "");
    let (mut owner, mut other) = (
        cluster.nodes[cluster.owner("streams")].client(),
        cluster.nodes[1 - cluster.owner("streams")].client(),
    );
    let keys = ["{streams}a", "streams", "{streams}b"];
    owner.all_ok(keys.map(|key| format!("XS.ADD {key} 1 a 1")));
    owner.all_ok(keys.map(|key| format!("XS.GROUP CREATE {key} g 0")));
    for keys in [&keys[..2], &keys[1..], &keys] {
        for read in ["XS.READ", "XS.READ COUNT 1", "XS.READGROUP GROUP g a"] {
            // Redis 8 has worked out the slot before the filter runs, which for a group read is right if that key is first.
            if host().is_redis_from(8, 4) && read.contains("GROUP") && keys[0] != "streams" {
                continue;
            }
            let read = format!("{read} STREAMS {}{}", keys.join(" "), " 0".repeat(keys.len()));
            assert_eq!(owner.ok(&read).ids(), keys);
            other.check(&read, "-MOVED ...");
        }
    }
}

#[test]
fn a_made_up_routing_hint_reaches_no_other_key() {
    let cluster = Cluster::start(1, "");
    let mut client = cluster.nodes[0].client();
    client.ok(add(1));
    client.check(["XS.READ", "ROUTE \x05COUNT\x011", "s", "STREAMS", "s", "0"], &delivery(1));
    for forged in [
        &["ROUTE \x05COUNT\x011", "elsewhere", "STREAMS", "s", "0"][..],
        &["ROUTE \x07STREAMS\x01s", "s", "0"],
        &["ROUTE \x05COUNT\x011\x07STREAMS\x01s", "s", "STREAMS", "{s}open", "0"],
        &["ROUTE \x01a\x01b\x01c\x01d", "s", "0"],
        &["ROUTE \x7f", "s", "0"],
        &["ROUTE ", "s", "0"],
    ] {
        client.check([&["XS.READ"], forged].concat(), "-ERR syntax error");
    }
}

#[test]
fn a_command_whose_keys_are_on_both_sides_of_a_move_is_put_off() {
    let cluster = Cluster::start(2, "");
    let change = Move::plan(&cluster);
    let mut source = cluster.nodes[change.from].client();
    prepare(&mut source, "s");
    prepare(&mut source, "{s}2");
    change.open();
    source.ok(format!("MIGRATE 127.0.0.1 {} {{s}}2 0 60000", cluster.nodes[change.to].port()));
    for sample in keyed_samples(&mut source).iter().filter(|sample| sample.key_count() > 1) {
        let reply = source.call(sample.on("s", "{s}2"));
        // Redis 7.0 sends the client on, and the other node puts it off.
        assert!(reply.matches("-TRYAGAIN ...") || reply.matches("-ASK ..."), "{}: {reply}", sample.name);
    }
    source.check(format!("CLUSTER COUNTKEYSINSLOT {}", change.slot), ":1");
}

#[test]
fn a_read_that_waits_out_a_pause_is_routed_once() {
    let cluster = Cluster::start(1, "");
    let mut client = cluster.nodes[0].client();
    client.all_ok([&add(1), "XS.GROUP CREATE s g 0", "CLIENT PAUSE 60000 WRITE"]);
    let (mut reader, _) = blocked(&cluster.nodes[0], "XS.READGROUP GROUP g a STREAMS s >");
    client.ok("CLIENT UNPAUSE");
    reader.read().is(&delivery(1));
}

#[test]
fn a_malformed_read_gets_its_error_from_its_keys_node() {
    let cluster = Cluster::start(2, "");
    let change = Move::plan(&cluster);
    for count in ["a", "b", "c", "d"] {
        let read = format!("XS.READ COUNT {count} STREAMS s 0");
        cluster.nodes[change.from].client().check(&read, "-ERR value is not an integer ...");
        cluster.nodes[change.to].client().check(&read, &change.redirection("MOVED", change.from));
    }
}
