//! Redirection and slot migration with the mode on.

use super::replication::primary_only_writes;
use super::{create_both_kinds, is_ours};
use crate::support::{Client, Cluster, host, wait_until};

const KEYS: [&str; 2] = ["{b}native", "{b}ours"];

/// Two nodes in drop-in mode, the first with both keys.
fn cluster() -> (Cluster, Client, Client) {
    let cluster = Cluster::start(2, super::ON);
    let (mut source, target) = (cluster.nodes[0].client(), cluster.nodes[1].client());
    create_both_kinds(&mut source, KEYS[0], KEYS[1]);
    (cluster, source, target)
}

/// Runs a migration with a group reader blocked on each key, and checks that all arrives as it was.
fn survives(migrate: impl FnOnce(&Cluster, &mut Client, &mut Client)) {
    let (cluster, mut source, mut target) = cluster();
    let readers = KEYS.map(|key| {
        let mut reader = cluster.nodes[0].client();
        reader.block(format!("XREADGROUP GROUP g c BLOCK 0 STREAMS {key} >"));
        reader
    });
    migrate(&cluster, &mut source, &mut target);
    readers.into_iter().for_each(|mut reader| reader.read().is("-MOVED ..."));
    for key in KEYS {
        target.wait_for(["XLEN", key], ":1");
        assert_eq!(is_ours(&mut target, key), key == KEYS[1]);
    }
}

#[test]
fn rerouted_calls_are_redirected_by_their_keys() {
    let (_cluster, mut source, mut target) = cluster();
    for key in KEYS {
        for command in
            ["XADD KEY * a 1", "XREAD STREAMS KEY 0", "XGROUP CFGGET KEY g", "XDELEX KEY IDS 1 9", "TYPE KEY"]
        {
            target.check(command.replace("KEY", key), "-MOVED ...");
        }
        source.check(format!("XREAD STREAMS {key} elsewhere 0 0"), "-CROSSSLOT ...");
    }
    source.check("XDELEX {b}ours IDS 1 1", "[:1]");
    source.ok("XADD {c}other * a 1");
    assert_eq!(source.ok("SCAN 0 TYPE stream COUNT 100000")[1].items().len(), 3);
    source.all_ok(["MULTI", "XLEN {b}ours", "SCAN 0 TYPE stream COUNT 100000"]);
    assert_eq!(source.ok("EXEC")[1][1].items().len(), 3);
}

#[test]
fn keys_migrate_one_by_one() {
    survives(|cluster, source, target| {
        let (slot, from, to) = (cluster.slot(KEYS[0]), cluster.node_id(0), cluster.node_id(1));
        target.ok(format!("CLUSTER SETSLOT {slot} IMPORTING {from}"));
        source.ok(format!("CLUSTER SETSLOT {slot} MIGRATING {to}"));
        for key in KEYS {
            source.ok(format!("MIGRATE 127.0.0.1 {} {key} 0 60000", cluster.nodes[1].port()));
            source.check(["XLEN", key], "-ASK ...");
            target.ok("ASKING");
            target.check(["XLEN", key], ":1");
        }
        for node in [target, source] {
            node.ok(format!("CLUSTER SETSLOT {slot} NODE {to}"));
        }
    });
}

#[test]
fn a_slot_migrates_atomically_where_the_server_can() {
    if !(host().is_valkey && host().version >= (9, 0) || host().is_redis_from(8, 4)) {
        return cluster().1.check("CLUSTER MIGRATESLOTS", "-ERR unknown subcommand ...");
    }
    survives(|cluster, source, target| {
        let slot = cluster.slot(KEYS[0]);
        source.all_ok(["CONFIG SET xs.drop-in no", "XADD {b}limited 1 a 1", "CONFIG SET xs.drop-in yes"]);
        // A slow snapshot, so that later writes travel as commands.
        source.ok("CONFIG SET rdb-key-save-delay 300000");
        if host().is_valkey {
            source.ok(format!("CLUSTER MIGRATESLOTS SLOTSRANGE {slot} {slot} NODE {}", cluster.node_id(1)));
        } else {
            target.ok(format!("CLUSTER MIGRATION IMPORT {slot} {slot}"));
        }
        let mut written = 0;
        wait_until("the snapshot has begun", || source.info("stats").number("total_forks") > 0);
        source.all_ok(primary_only_writes("{b}limited"));
        wait_until("the slot has moved", || {
            source.ok("CONFIG SET xs.drop-in no");
            let reply = source.call(format!("XADD {{b}}late{written} 1 a 1"));
            written += usize::from(!reply.is_error());
            reply.matches("-MOVED ...")
        });
        target.wait_for(["XLEN", KEYS[0]], ":1");
        target.check("XLEN {b}limited", ":201");
        assert_eq!(target.info("xs").number("xs_apply_failures"), 0);
        assert!(written > 0 && (0..written).all(|number| !is_ours(target, &format!("{{b}}late{number}"))));
    });
}
