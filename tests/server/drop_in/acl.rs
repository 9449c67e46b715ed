//! A rerouted call needs permission under both of its names.

use super::both_kinds;
use crate::support::{Client, Server, host};

fn user(server: &Server, rules: &str) -> Client {
    let mut client = server.client();
    client.all_ok([format!("ACL SETUSER u reset on nopass {rules}"), "AUTH u any".into()]);
    client
}

#[test]
fn a_denied_native_name_stays_denied() {
    let (server, mut admin) = both_kinds();
    let mut client = user(&server, "~* +@all -xadd -xgroup|destroy -type -scan");
    for key in ["native", "ours", "new"] {
        client.check(format!("XADD {key} * a 1"), "-NOPERM ...");
        client.check(format!("XGROUP DESTROY {key} g"), "-NOPERM ...");
        client.check(["TYPE", key], "-NOPERM ...");
        client.check(["EVAL", "return redis.pcall('xadd', KEYS[1], '*', 'a', 1)", "1", key], "-NOPERM ...");
        client.all_ok(["MULTI".into(), format!("XADD {key} * a 1")]);
        client.check("EXEC", "[-NOPERM ...");
    }
    client.check("SCAN 0 TYPE stream", "-NOPERM ...");
    for (key, length) in [("native", ":1"), ("ours", ":1"), ("new", ":0")] {
        client.check(["XLEN", key], length);
        client.check(["EVAL", "return redis.call('xlen', KEYS[1])", "1", key], length);
    }
    client.check("XGROUP CREATECONSUMER ours g c", ":1");
    if host().has_7_2_api() {
        client.check("XADD ours * a 1", "-NOPERM User u has no permissions to run the 'xadd' command");
        assert!(admin.ok("ACL LOG 100").items().iter().any(|entry| entry["object"].text() == "xadd"));
    }
}

#[test]
fn a_grant_by_name_needs_our_name_too() {
    let (server, _) = both_kinds();
    user(&server, "~* +xadd").check("XADD ours 2 a 1", "-NOPERM ...");
    let mut client = user(&server, "~* +xadd +xs.add +type +xs.type +scan +xs.streams");
    client.all_ok(["XADD ours 2 a 1", "XADD native 2 a 1", "TYPE ours", "SCAN 0 TYPE stream"]);
}

#[test]
fn categories_and_key_patterns_hold() {
    let (server, _) = both_kinds();
    let mut client = user(&server, "%R~* ~new +@all");
    for key in ["native", "ours"] {
        client.check(format!("XADD {key} * a 1"), "-NOPERM ...");
        client.check(["XLEN", key], ":1");
    }
    client.ok("XADD new * a 1");
    let mut client = user(&server, "~* +@all -@write");
    for key in ["native", "ours"] {
        client.check(format!("XADD {key} * a 1"), "-NOPERM ...");
    }
    if host().has_7_2_api() {
        let mut client = user(&server, "~* +@stream +@keyspace");
        client.all_ok(["XADD ours * a 1", "XADD native * a 1", "TYPE ours", "SCAN 0 TYPE stream"]);
    }
}

#[test]
fn a_blocked_reader_that_loses_its_permission_gets_no_entry() {
    let (server, mut admin) = both_kinds();
    for key in ["native", "ours"] {
        let mut reader = user(&server, "~* +@all");
        reader.block(format!("XREAD BLOCK 0 STREAMS {key} $"));
        admin.all_ok(["ACL SETUSER u -xread".into(), format!("XADD {key} * a 1")]);
        reader.read().is("-NOPERM ...");
    }
}

#[test]
fn a_change_of_user_or_of_rules_holds_from_the_next_call() {
    let (server, mut client) = both_kinds();
    drop(user(&server, "~* +@all -xlen"));
    let script = "EVAL \"return redis.pcall('xlen', KEYS[1])\" 1 ours";
    for login in ["AUTH u any", "HELLO 2 AUTH u any", "ACL SETUSER default -xlen"] {
        for call in ["XLEN ours", script] {
            let steps = [call, login, call, "RESET", "ACL SETUSER default +@all"];
            let plain = client.pipeline(steps);
            let queued = client.pipeline([&["MULTI"], &steps[..3], &["EXEC"], &steps[3..]].concat());
            for replies in [&plain[..], queued[4].items()] {
                replies[0].is(":1");
                replies[2].is("-NOPERM ...");
            }
        }
    }
    client.all_ok(["CONFIG SET xs.drop-in no", "xS.LEN ours", "AUTH u any"]);
    client.check("xS.LEN ours", "-NOPERM ...");
}
