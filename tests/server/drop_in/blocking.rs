//! Blocking reads under the native names, mostly on native keys.

use super::{ON, both_kinds, is_ours};
use crate::support::{Client, Server, host, wait_until};

/// Both blocking reads on both kinds of key.
fn reads(timeout_ms: u64) -> impl Iterator<Item = (&'static str, String)> {
    ["native", "ours"].into_iter().flat_map(move |key| {
        [
            (key, format!("XREAD BLOCK {timeout_ms} STREAMS {key} $")),
            (key, format!("XREADGROUP GROUP g c BLOCK {timeout_ms} STREAMS {key} >")),
        ]
    })
}

/// Appends an entry that is the only new one for the group, and returns it as a reply shows it.
fn append(client: &mut Client, key: &str) -> String {
    let replies = client.all_ok([format!("XGROUP SETID {key} g $"), format!("XADD {key} * a 1")]);
    format!("[{} [a 1]]", replies[1])
}

fn skip_to_end(client: &mut Client, key: &str) {
    client.ok(format!("XGROUP SETID {key} g $"));
}

#[test]
fn an_append_wakes_a_reader_in_its_own_protocol() {
    let (server, mut writer) = both_kinds();
    for (key, read) in reads(0) {
        for is_resp3 in [false, true] {
            let mut reader = if is_resp3 { server.client().resp3() } else { server.client() };
            skip_to_end(&mut writer, key);
            reader.block(&read);
            let entry = append(&mut writer, key);
            reader.read().is(&if is_resp3 {
                format!("{{{key} [{entry}]}}")
            } else {
                format!("[[{key} [{entry}]]]")
            });
        }
    }
}

#[test]
fn a_wait_ends_with_a_null_array_or_as_client_unblock_says() {
    let (server, mut admin) = both_kinds();
    for (_, read) in reads(20) {
        server.client().check(&read, "nil-array");
        server.client().resp3().check(&read, "null");
    }
    for (_, read) in reads(0) {
        let mut reader = server.client();
        for (how, expected) in [("TIMEOUT", "nil-array"), ("ERROR", "-UNBLOCKED ...")] {
            let id = reader.block(&read);
            admin.check(format!("CLIENT UNBLOCK {id} {how}"), ":1");
            reader.read().is(expected);
        }
    }
}

#[test]
fn transactions_and_scripts_never_block() {
    let (_server, mut client) = both_kinds();
    for (key, read) in reads(0) {
        client.all_ok(["MULTI", &read]);
        client.check("EXEC", "[nil-array]");
        client.check(format!("EVAL 'return redis.call(unpack(ARGV))' 1 {key} {read}"), "nil");
    }
}

#[test]
fn native_group_readers_are_served_in_turn_and_one_that_left_gets_nothing() {
    let (server, mut writer) = both_kinds();
    let mut readers = Vec::from(["gone", "first", "second"].map(|name| {
        let mut reader = server.client();
        reader.block(format!("XREADGROUP GROUP g {name} BLOCK 0 STREAMS native >"));
        reader
    }));
    readers.remove(0);
    wait_until("the reader has left", || writer.info("clients").number("blocked_clients") == 2);
    for (reader, id) in readers.iter_mut().zip(2..) {
        writer.ok(format!("XADD native {id} a 1"));
        reader.read().is(&format!("[[native [[{id}-0 [a 1]]]]]"));
    }
    writer.check("XPENDING native g", "[:2 2-0 3-0 [[first 1] [second 1]]]");
}

#[test]
fn a_native_reader_is_run_again_only_when_its_key_changes() {
    let (server, mut admin) = both_kinds();
    let mut readers = [server.client(), server.client()];
    readers.iter_mut().for_each(|reader| _ = reader.block("XREADGROUP GROUP g c BLOCK 0 STREAMS native >"));
    admin.all_ok(["CONFIG RESETSTAT", "XADD native 2 a 1"]);
    admin.check("BLPOP nothing 0.1", "nil-array");
    assert!(admin.info("commandstats").text("cmdstat_xreadgroup").starts_with("calls=2,"));
}

#[test]
fn dollar_means_the_last_id_when_the_read_began() {
    let (server, mut writer) = both_kinds();
    writer.all_ok(["CONFIG SET xs.drop-in no", "XADD other 5 a 1", "CONFIG SET xs.drop-in yes"]);
    let mut reader = server.client();
    reader.block("XREAD BLOCK 0 STREAMS native other missing $ 7 $");
    writer.all_ok(["XADD other 6 a 1", "MULTI", "XADD native 2 a 2", "XADD native 3 a 3", "EXEC"]);
    reader.read().is("[[native [[2-0 [a 2]] [3-0 [a 3]]]]]");
}

#[test]
fn a_reader_of_a_missing_key_is_served_by_either_kind() {
    let (server, mut writer) = both_kinds();
    for key in ["native", "ours"] {
        let mut reader = server.client();
        reader.block(format!("XREAD BLOCK 0 STREAMS new-{key} $"));
        writer.ok(format!("RENAME {key} new-{key}"));
        reader.read().is(&format!("[[new-{key} [[1-0 [a 1]]]]]"));
    }
}

#[test]
fn readers_go_on_waiting_while_their_key_is_converted() {
    for (key, read) in reads(0) {
        let (server, mut writer) = both_kinds();
        let replica = server.replica(ON);
        let mut reader = server.client();
        reader.block(&read);
        writer.check([if key == "native" { "XS.IMPORT" } else { "XS.EXPORT" }, key], ":1");
        writer.ok(format!("XADD {key} 2 a 2"));
        reader.read().is(&format!("[[{key} [[2-0 [a 2]]]]]"));
        replica.assert_mirrors(&server);
        assert_eq!(is_ours(&mut replica.client(), key), key == "native");
    }
}

#[test]
fn a_wait_that_comes_to_span_both_kinds_ends_with_an_error() {
    let (server, mut writer) = both_kinds();
    let mut reader = server.client();
    reader.block("XREAD BLOCK 0 STREAMS native new $ $");
    writer.ok("XADD new * a 1");
    reader.read().is("-ERR one read cannot span ...");
}

#[test]
fn a_native_group_reader_hears_that_its_group_or_key_is_gone() {
    for removal in
        ["XGROUP DESTROY native g", "DEL native"].into_iter().take(1 + host().has_7_2_api() as usize)
    {
        let (server, mut admin) = both_kinds();
        let mut reader = server.client();
        reader.block("XREADGROUP GROUP g c BLOCK 0 STREAMS native >");
        admin.ok(removal);
        reader.read().is("-NOGROUP ...");
    }
}

#[test]
fn a_native_group_reader_waits_out_a_write_pause() {
    let (server, mut admin) = both_kinds();
    let replica = server.replica("");
    let mut reader = server.client();
    let id = reader.block("XREADGROUP GROUP g c BLOCK 0 STREAMS native >");
    admin.all_ok(["MULTI", "XADD native 2 a 2", "CLIENT PAUSE 600000 WRITE", "EXEC"]);
    assert!(admin.sees_blocked(id));
    admin.ok("CLIENT UNPAUSE");
    reader.read().is("[[native [[2-0 [a 2]]]]]");
    replica.assert_mirrors(&server);
    replica.client().check("XPENDING native g", "[:1 ...");
}

#[test]
fn a_claiming_reader_of_a_native_key_is_served_once_an_entry_is_idle() {
    let (_server, mut client) = both_kinds();
    client.all_ok(["XADD native 2 a 2", "XREADGROUP GROUP g c STREAMS native >"]);
    let expected = if host().is_redis_from(8, 4) { "[[native [[2-0 [a 2] ..." } else { "-ERR syntax error" };
    client.check("XREADGROUP GROUP g d CLAIM 300 BLOCK 0 STREAMS native >", expected);
}

#[test]
fn readers_go_on_waiting_when_the_mode_is_switched_off() {
    let (server, mut writer) = both_kinds();
    let mut readers = ["native", "ours", "new"].map(|key| {
        let mut reader = server.client();
        reader.block(format!("XREAD BLOCK 0 STREAMS {key} $"));
        (key, reader)
    });
    writer.all_ok(["CONFIG SET xs.drop-in no", "XADD native 2 a 2", "XS.ADD ours 2 a 2", "XADD new 2 a 2"]);
    readers.iter_mut().for_each(|(key, reader)| reader.read().is(&format!("[[{key} [[2-0 [a 2]]]]]")));
}

#[test]
fn readers_from_before_the_mode_was_switched_on_are_not_left_hanging() {
    let server = Server::start();
    let (mut writer, mut old, mut new, mut list) =
        (server.client(), server.client(), server.client(), server.client());
    writer.ok("XADD native 1 a 1");
    old.block("XREAD BLOCK 0 STREAMS native $");
    new.block("XREAD BLOCK 0 STREAMS new 0");
    let popper = list.block("BLPOP list 0");
    writer.all_ok(["CONFIG SET xs.drop-in yes", "XADD native 2 a 2"]);
    old.read().is("[[native [[2-0 [a 2]]]]]");
    old.block("XREAD BLOCK 0 STREAMS native $");
    writer.ok("XADD new 1 a 1");
    new.read().is("nil-array");
    new.check("XREAD BLOCK 0 STREAMS new 0", "[[new [[1-0 [a 1]]]]]");
    writer.ok("XADD native 3 a 3");
    old.read().is("[[native [[3-0 [a 3]]]]]");
    assert!(writer.sees_blocked(popper) && is_ours(&mut writer, "new"));
}

#[test]
fn a_reader_on_a_replica_is_served_by_a_new_native_stream() {
    let primary = Server::start();
    let replica = primary.replica(ON);
    let mut reader = replica.client();
    reader.block("XREAD BLOCK 0 STREAMS s $");
    primary.client().ok("XADD s 1 a 1");
    reader.read().is("[[s [[1-0 [a 1]]]]]");
}
