//! Key patterns and command categories hold for every command, and for as long as it blocks.

use crate::blocking::{add, delivery, with_group, worker};
use crate::catalogue::{keyed_samples, prepare, samples};
use crate::fixture::connected;
use crate::support::{Client, Cluster, Command, Server, host};

/// A connection of the user `limited`, who gets exactly these rules.
pub fn log_in(server: &Server, rules: &str) -> Client {
    let mut client = server.client();
    client.all_ok([&format!("ACL SETUSER limited reset on nopass {rules}"), "AUTH limited any"]);
    client
}

fn is_denied(client: &mut Client, command: &str) -> bool {
    client.call(command).matches("-NOPERM ...")
}

#[test]
fn every_key_of_every_command_is_checked() {
    let (server, mut admin) = connected("");
    // The words that a careless search would take for keys are allowed too.
    let mut user = log_in(&server, "+@all ~open* ~streams ~STREAMS");
    for sample in keyed_samples(&mut admin) {
        assert!(!is_denied(&mut user, &sample.on("open", "open2")), "{}", sample.name);
        assert!(is_denied(&mut user, &sample.on("secret", "open2")), "{}", sample.name);
        assert_eq!(
            is_denied(&mut user, &sample.on("open", "secret")),
            sample.key_count() > 1,
            "{}",
            sample.name
        );
    }
    admin.check("EXISTS secret", ":0");
}

#[test]
fn read_and_write_patterns_apply_as_to_native_commands() {
    let (server, mut admin) = connected("");
    for pattern in ["%R~*", "%W~*"] {
        let mut user = log_in(&server, &format!("+@all {pattern}"));
        for sample in keyed_samples(&mut admin) {
            let ours = sample.on("s", "t");
            let native = user.call(ours.replacen("XS.", "X", 1));
            if !native.matches("-ERR unknown ...") {
                assert_eq!(
                    is_denied(&mut user, &ours),
                    native.matches("-NOPERM ..."),
                    "{ours} under {pattern}"
                );
            } else if sample.writes() && pattern == "%R~*" {
                assert!(is_denied(&mut user, &ours), "{ours} under {pattern}");
            }
        }
    }
}

#[test]
fn categories_grant_and_deny_every_command() {
    let (server, mut admin) = connected("");
    let samples = samples(&mut admin);
    for category in ["@stream", "@read", "@write", "@blocking", "@fast", "@slow", "@dangerous"] {
        for (rules, granted) in [(format!("+{category}"), true), (format!("+@all -{category}"), false)] {
            let mut user = log_in(&server, &format!("~* {rules}"));
            for sample in &samples {
                // On Redis 7.0 no module's command belongs to any category. One that reaches data is denied with its
                // native like, whose pace may differ.
                let reaches_data = sample.key_count() > 0 || sample.categories.contains(&"@keyspace");
                if !host().has_7_2_api() && !granted && ["@fast", "@slow"].contains(&category) {
                    continue;
                }
                let has_categories = host().has_7_2_api() || (!granted && reaches_data);
                let is_member = has_categories && sample.categories.contains(&category);
                let denied = is_denied(&mut user, &sample.on("s", "t"));
                assert_eq!(denied, is_member != granted, "{} under {rules}", sample.name);
            }
        }
    }
}

#[test]
fn commands_and_subcommands_can_be_named() {
    let (server, mut admin) = connected("");
    prepare(&mut admin, "s");
    let mut user = log_in(&server, "~* +xs.len +xs.group -xs.group|destroy");
    user.all_ok(["XS.LEN s", "XS.GROUP CREATE s g 0"]);
    assert!(is_denied(&mut user, "XS.GROUP DESTROY s g"));
    assert!(is_denied(&mut user, &add(9)));
}

#[test]
fn a_worker_needs_no_rights_beyond_its_own_command_and_key() {
    let (server, mut admin) = with_group("");
    let mut user = log_in(&server, "~s +xs.readgroup +client|id");
    user.block("XS.READGROUP GROUP g a BLOCK 0 STREAMS s >");
    admin.ok(add(1));
    user.read().is(&delivery(1));
    admin.check("ACL LOG", "[]");
}

#[test]
fn a_worker_with_a_selector_is_served() {
    let (server, mut admin) = with_group("");
    let mut user = log_in(&server, "+client|id '(+xs.readgroup ~s)'");
    user.block("XS.READGROUP GROUP g a BLOCK 0 STREAMS s >");
    admin.ok(add(1));
    user.read().is(&delivery(1));
}

#[test]
fn rights_are_checked_again_when_a_reader_wakes() {
    let (server, mut admin) = with_group("");
    let revocations = ["resetkeys", "-xs.read -xs.readgroup", "resetkeys ~other"];
    for (n, revocation) in (1..).zip(revocations) {
        let (mut plain, mut grouped) = (log_in(&server, "~* +@all"), log_in(&server, "~* +@all"));
        plain.block("XS.READ BLOCK 0 STREAMS other s $ $");
        grouped.block("XS.READGROUP GROUP g revoked BLOCK 0 STREAMS s >");
        let (mut next, _) = worker(&server, "next");
        admin.all_ok([format!("ACL SETUSER limited {revocation}"), add(n)]);
        plain.read().is("-NOPERM ...");
        grouped.read().is("-NOPERM ...");
        next.read().is(&delivery(n));
    }
}

#[test]
fn a_deleted_user_is_given_nothing() {
    let (server, mut admin) = with_group("");
    let mut user = log_in(&server, "~* +@all");
    user.block("XS.READGROUP GROUP g deleted BLOCK 0 STREAMS s >");
    let (mut next, _) = worker(&server, "next");
    admin.ok("ACL DELUSER limited");
    user.try_read().expect_err("the server closes the connection");
    admin.ok(add(1));
    next.read().is(&delivery(1));
}

#[test]
fn acknowledging_within_a_read_needs_write_permission() {
    let (server, _admin) = with_group("");
    let mut user = log_in(&server, "+@all %R~s");
    assert!(!is_denied(&mut user, "XS.READGROUP GROUP g a STREAMS s >"));
    assert!(is_denied(&mut user, "XS.READGROUP GROUP g a ACK 1 1-0 STREAMS s >"));
    let in_script =
        "return redis.pcall('xs.readgroup', 'group', 'g', 'a', 'ack', 1, '1-0', 'streams', KEYS[1], '>')";
    let mut user = log_in(&server, "+xs.readgroup %R~s '(+xs.add +eval ~s)'");
    assert!(is_denied(&mut user, "XS.READGROUP GROUP g a ACK 1 1-0 STREAMS s >"));
    user.check(["EVAL", in_script, "1", "s"], "-NOPERM ...");
    let mut user = log_in(&server, "+xs.readgroup +eval ~s");
    user.ok("XS.READGROUP GROUP g a ACK 1 1-0 STREAMS s >");
    user.ok(["EVAL", in_script, "1", "s"]);
}

#[test]
fn no_name_hides_a_key() {
    let cluster = Cluster::start(1, "");
    for server in [&Server::start(), &cluster.nodes[0]] {
        let mut admin = server.client();
        for hidden in [&b"streams"[..], b"STREAMS\0{streams}"] {
            let open = b"{streams}open";
            for key in [hidden, open] {
                admin.ok([&b"XS.GROUP"[..], b"CREATE", key, b"streams", b"0", b"MKSTREAM"]);
                admin.ok([&b"XS.ADD"[..], key, b"*", b"a", b"1"]);
            }
            let mut user = log_in(server, "+@all ~{streams}open ~> ~0 '(+xs.len ~*)'");
            for (read, id) in [("XS.READ COUNT 1", b"0"), ("XS.READGROUP NOACK GROUP streams streams", b">")]
            {
                for keys in [vec![hidden], vec![hidden, open], vec![open, hidden], vec![open, hidden, open]] {
                    let mut call = format!("{read} STREAMS").arguments();
                    call.extend(keys.iter().map(|key| key.to_vec()).chain(keys.iter().map(|_| id.to_vec())));
                    let reply = user.call(&call);
                    // A Redis 8 cluster takes the IDs for keys of another slot.
                    let is_misrouted = host().is_redis_from(8, 4) && reply.matches("-CROSSSLOT ...");
                    assert!(reply.matches("-NOPERM ...") || is_misrouted, "{}: {reply}", call.describe());
                }
                user.ok(format!("{read} STREAMS {{streams}}open {}", id.escape_ascii()));
            }
            admin.ok("FLUSHALL");
        }
    }
}

#[test]
fn no_id_hides_a_key() {
    let (server, _admin) = with_group("");
    let mut user = log_in(&server, "+@all ~mine");
    for (group, key) in [("g", "s"), ("other", "s"), ("g", "missing")] {
        let read = format!("XS.READGROUP GROUP {group} c STREAMS {key} mine mine streams mine >");
        user.check(read, "-NOPERM ...");
    }
}
