//! A key has the same type on the primary, its replicas and in the AOF, whatever each one's setting.

use super::{ON, create_both_kinds, is_ours};
use crate::support::{Client, Server, host};

/// Every way to create a stream and to change one.
fn write_under(client: &mut Client, mode: &str) {
    client.ok(format!("CONFIG SET xs.drop-in {mode}"));
    client.all_ok([
        format!("XADD {mode}-auto * a 1"),
        format!("XADD {mode}-explicit 1-1 a 1"),
        format!("XGROUP CREATE {mode}-group g 0 MKSTREAM"),
        format!("EVAL \"return redis.call('xadd', KEYS[1], '1-1', 'a', 1)\" 1 {mode}-script"),
        "MULTI".into(),
        format!("XADD {mode}-multi 1-1 a 1"),
        format!("XADD {mode}-multi 1-2 a 1"),
        "EXEC".into(),
    ]);
}

fn work_on(client: &mut Client, key: &str) {
    let commands = "XADD KEY 2-0 a 2; XADD KEY 3-0 a 3; XADD KEY * a 4; XREADGROUP GROUP g c STREAMS KEY >; \
        XACK KEY g 2-0; XCLAIM KEY g d 0 3-0; XDEL KEY 2-0; XTRIM KEY MAXLEN 2; XGROUP CREATE KEY h 0; \
        XSETID KEY 99999999999999-0";
    client.all_ok(commands.replace("KEY", key).split("; "));
}

fn assert_types(server: &Server) {
    let mut client = server.client();
    for way in ["auto", "explicit", "group", "script", "multi"] {
        assert!(is_ours(&mut client, &format!("yes-{way}")), "{way}");
        assert!(!is_ours(&mut client, &format!("no-{way}")), "{way}");
    }
    client.ok("CONFIG SET xs.drop-in yes");
    for key in ["native", "ours"] {
        assert_eq!(is_ours(&mut client, key), key == "ours");
        client.check(format!("XPENDING {key} g"), "[:2 3-0 ...");
        assert_eq!(client.ok(["XINFO", "GROUPS", key]).items().len(), 2);
    }
}

#[test]
fn replicas_and_aofs_keep_every_type() {
    const AOF: &str = "--appendonly yes";
    let primary = Server::with(AOF);
    let (on, off) = (primary.replica(&format!("{AOF} {ON}")), primary.replica(AOF));
    let chained = on.replica(ON);
    let mut client = primary.client();
    write_under(&mut client, "no");
    write_under(&mut client, "yes");
    create_both_kinds(&mut client, "native", "ours");
    work_on(&mut client, "native");
    work_on(&mut client, "ours");
    let digest = client.digest();
    for replica in [&on, &off, &chained] {
        replica.assert_mirrors(&primary);
        assert_eq!(replica.client().info("stats").number("unexpected_error_replies"), 0);
        assert_types(replica);
    }
    for mut server in [on, off, primary] {
        for mode in ["yes", "no"] {
            server.flags.extend(["--xs.drop-in".into(), mode.into()]);
            server.restart();
            assert_eq!(server.client().digest(), digest);
            assert_types(&server);
        }
    }
}

#[test]
fn a_recent_native_command_stays_native_on_a_replica() {
    let primary = Server::start();
    let replica = primary.replica(ON);
    let mut client = primary.client();
    client.all_ok(["XADD s 1 a 1", "XADD s 2 a 2"]);
    let expected = if host().is_redis_from(8, 2) { "[:1]" } else { "-ERR unknown command ..." };
    client.check("XDELEX s IDS 1 1", expected);
    replica.assert_mirrors(&primary);
}

#[test]
fn a_replica_serves_reads_and_refuses_writes() {
    let primary = Server::start();
    create_both_kinds(&mut primary.client(), "native", "ours");
    let replica = primary.replica(ON);
    let mut client = replica.client();
    for key in ["native", "ours"] {
        client.check(["XLEN", key], ":1");
        client.check(format!("XADD {key} * a 1"), "-READONLY ...");
        client.check(format!("XREADGROUP GROUP g c STREAMS {key} >"), "-READONLY ...");
    }
}

#[test]
fn the_spelling_that_marks_a_rerouted_call_is_safe_for_a_client_to_use() {
    let primary = Server::start();
    let replica = primary.replica(ON);
    primary.client().all_ok(["xS.ADD s 1-1 a 1", "xS.ADD s 1-2 a 1", "xS.GROUP CREATE t g 0 MKSTREAM"]);
    replica.assert_mirrors(&primary);
    assert!(is_ours(&mut replica.client(), "s") && is_ours(&mut replica.client(), "t"));
}

/// Writes that a primary passes on in a form that it would refuse from a client.
pub fn primary_only_writes(key: &str) -> Vec<String> {
    let mut forms =
        vec!["XADD KEY MAXLEN ~ 1000 LIMIT 100 * f v", "XADD KEY LIMIT 9 NOMKSTREAM MINID ~ 0 * f v"];
    if host().is_redis_from(8, 6) {
        forms.extend(["XADD KEY IDMP p TOKEN * f v", "XADD KEY ACKED IDMPAUTO p * f TOKEN"]);
    }
    let form = |number: usize| forms[number % forms.len()].replace("TOKEN", &number.to_string());
    let writes = (0..300).map(form).chain(["XTRIM KEY MAXLEN ~ 100 LIMIT 150".into()]);
    writes.map(|write| write.replace("KEY", key)).collect()
}

#[test]
fn a_replica_takes_the_forms_that_only_a_primary_may_send() {
    let primary = Server::start();
    let replicas =
        ["yes", "no"].map(|read_only| primary.replica(&format!("{ON} --replica-read-only {read_only}")));
    let mut client = primary.client();
    create_both_kinds(&mut client, "native", "ours");
    for key in ["native", "ours"] {
        client.all_ok(primary_only_writes(key));
        client.check(["XLEN", key], ":201");
        client.check(
            format!("XADD {key} MAXLEN = 1 LIMIT 1 * f v"),
            "-ERR syntax error, LIMIT cannot be used ...",
        );
    }
    for replica in &replicas {
        replica.assert_mirrors(&primary);
        assert_eq!(replica.client().info("stats").number("unexpected_error_replies"), 0);
    }
}

#[test]
fn a_change_of_role_holds_from_the_next_call() {
    let primary = Server::start();
    let replica = primary.replica(ON);
    let (mut client, follow) = (replica.client(), format!("REPLICAOF 127.0.0.1 {}", primary.port()));
    client.all_ok(["REPLICAOF NO ONE", "XADD promoted 1 a 1"]);
    assert!(is_ours(&mut client, "promoted"));
    client.ok(follow);
    replica.catch_up(&primary);
    client.all_ok(["CONFIG SET replica-read-only no", "XADD writable 1 a 1"]);
    assert!(is_ours(&mut client, "writable"));
}
