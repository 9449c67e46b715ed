//! Compares a replica with its primary.

use std::collections::{BTreeMap, BTreeSet};

use super::drill::Drill;
use super::forms::Wrapping;
use super::ledger::LEDGER;
use super::settings::Setup;
use crate::support::{Client, Reply, Server, host};

/// The writes that a server took from its primary, its AOF or a slot's last owner, and could not carry out.
pub fn refusals(server: &Server) -> Vec<String> {
    let info = server.client().info("everything");
    let counts = ["xs_apply_failures", "unexpected_error_replies"].map(|name| (name, info.number(name)));
    let describe = |(name, count)| {
        let log = server.log();
        let logged = log.lines().find(|line| line.contains("== CRITICAL ==") || line.contains(" # <xs>"));
        format!("{name} is {count} on port {}: {}", server.port(), logged.unwrap_or("nothing is logged"))
    };
    counts.into_iter().filter(|it| it.1 > 0).map(describe).collect()
}

/// Holds the primary's writers meanwhile.
pub fn differences(primary: &Server, replica: &Server) -> Vec<String> {
    let mut clients = [primary.client(), replica.client()];
    clients[0].ok("CLIENT PAUSE 600000 WRITE");
    replica.catch_up(primary);
    // Only a cluster needs it, or knows it.
    clients[1].call("READONLY");
    let drill = Drill::native();
    let keys: Vec<_> = [(LEDGER.to_owned(), "every append")].into_iter().chain(drill.keys()).collect();
    let [ours, theirs] = clients.each_mut().map(|client| native_states(client, &keys));
    let mut found = Vec::new();
    for (((key, form), ours), theirs) in keys.iter().zip(ours).zip(theirs) {
        let unequal = ours.keys().chain(theirs.keys()).find(|&name| ours.get(name) != theirs.get(name));
        found.extend(unequal.map(|name| {
            let [ours, theirs] =
                [&ours, &theirs].map(|state| state.get(name).map_or("missing", String::as_str));
            format!("{key} ({form}): {name} is {ours} on the primary and {theirs} on the replica")
        }));
    }
    if clients[0].digest() != clients[1].digest() {
        let [ours, theirs] = clients.each_mut().map(key_digests);
        found.push(format!(
            "the digests differ in {:?}",
            Vec::from_iter(ours.symmetric_difference(&theirs).take(6))
        ));
    }
    clients[0].ok("CLIENT UNPAUSE");
    found
}

/// Each key with its value's digest and its expiry.
fn key_digests(client: &mut Client) -> BTreeSet<String> {
    let keys: Vec<String> = client.ok("KEYS *").items().iter().map(Reply::text).collect();
    let describe = |key: String| {
        format!(
            "{key} {} {}",
            client.call(["DEBUG", "DIGEST-VALUE", &key]),
            client.call(["PEXPIRETIME", &key])
        )
    };
    keys.into_iter().map(describe).collect()
}

/// A stream's properties by name.
type State = BTreeMap<String, String>;

fn native_states(client: &mut Client, keys: &[(String, &str)]) -> Vec<State> {
    let replies =
        client.pipeline(keys.iter().map(|(key, _)| ["XINFO", "STREAM", key, "FULL", "COUNT", "40"]));
    replies.iter().zip(keys).map(|(info, (_, form))| native_state(info, form)).collect()
}

/// What the digest leaves out, as far as a server without the module replicates it faithfully.
fn native_state(info: &Reply, form: &str) -> State {
    let mut state = State::new();
    if info.is_error() {
        return state;
    }
    for name in ["length", "last-generated-id", "max-deleted-entry-id", "entries-added"] {
        state.insert(name.into(), info[name].to_string());
    }
    for name in ["idmp-duration", "idmp-maxsize", "pids-tracked", "iids-tracked"] {
        state.extend(info.get(name).map(|value| (name.into(), value.to_string())));
    }
    // A server does not pass on that a history read counts as a delivery, or that a fruitless call made a consumer.
    let has_true_counts = !form.starts_with("READGROUP") || form.ends_with('>');
    let has_true_idlers = form.starts_with("GROUP") || form.contains("NOACK");
    // Redis 7 does not pass on `entries-read`.
    let has_true_reads = host().version >= (8, 0);
    for group in info["groups"].items() {
        let mut note =
            |name: &str, value: String| state.insert(format!("{name} of {}", group["name"]), value);
        for name in
            ["last-delivered-id", "pel-count"].into_iter().chain(has_true_reads.then_some("entries-read"))
        {
            note(name, group[name].to_string());
        }
        for record in group["pending"].items() {
            note(&format!("the owner of {}", record[0]), record[1].to_string());
            if has_true_counts {
                note(&format!("the delivery count of {}", record[0]), record[3].to_string());
            }
        }
        for consumer in group["consumers"].items().iter().filter(|_| has_true_idlers) {
            note(&format!("the consumer {}", consumer["name"]), "there".into());
        }
    }
    state
}

/// So a difference that shows elsewhere is the module's doing.
#[test]
fn servers_without_the_module_agree_after_every_form() {
    let flags = Setup { settings: &[], waits_for_replica: false }.flags();
    let (primary, replica) = (Server::without_module(&flags), Server::without_module(&flags));
    replica.follow(&primary);
    let (mut client, drill) = (primary.client(), Drill::native());
    drill.create_specimen(&mut client);
    for round in 0..Wrapping::ALL.len() {
        client.all_ok((0..drill.keys().count()).flat_map(|index| drill.commands(index, round)));
        assert_eq!(differences(&primary, &replica), [""; 0]);
    }
    assert_eq!(replica.client().info("stats").number("unexpected_error_replies"), 0);

    let (key, _) = drill.keys().next().expect("there are forms");
    replica.client().all_ok(["CONFIG SET replica-read-only no".into(), format!("XACK {key} g 9")]);
    assert_eq!(differences(&primary, &replica).len(), 1, "the digest alone misses a group's state");
}
