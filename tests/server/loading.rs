//! Loading the module, and its settings.

use crate::fixture::{ENTRIES, add_readings, connected, wait_until_compressed};
use crate::support::{Server, module_path};

fn module_load() -> [String; 3] {
    ["MODULE".into(), "LOAD".into(), module_path().display().to_string()]
}

#[test]
fn the_module_loads_into_a_running_server_and_stays() {
    let server = Server::without_module("");
    let mut client = server.client();
    client.ok(module_load());
    client.check("XS.ADD s 1 a 1", "1-0");
    client.check(module_load(), "-ERR ...");
    client.check("MODULE UNLOAD xs", "-ERR ...");
    add_readings(&mut client, "s", 2..=ENTRIES);
    wait_until_compressed(&mut client);
}

#[test]
fn settings_can_come_with_the_load() {
    let server = Server::without_module("");
    let mut client = server.client();
    let load =
        |value| ["MODULE", "LOADEX", &module_load()[2], "CONFIG", "xs.compression", value].map(String::from);
    client.check(load("perhaps"), "-ERR ...");
    client.ok(load("no"));
    client.check("CONFIG GET xs.compression", "[xs.compression no]");
}

#[test]
fn compression_is_on_until_it_is_turned_off() {
    let (_server, mut client) = connected("");
    client.check("CONFIG GET xs.compression", "[xs.compression yes]");
    client.check("CONFIG SET xs.compression perhaps", "-ERR ...");
    client.ok("CONFIG SET xs.compression no");
    client.check("CONFIG GET xs.compression", "[xs.compression no]");
}

#[test]
fn turning_compression_on_reaches_the_entries_already_there() {
    let (_server, mut client) = connected("--xs.compression no");
    // A second server shows how long compression takes when it is on.
    let (_other, mut witness) = connected("");
    add_readings(&mut client, "s", 1..=ENTRIES);
    let (stored, digest) = (client.info("xs").number("xs_stored_bytes"), client.digest());
    add_readings(&mut witness, "s", 1..=ENTRIES);
    wait_until_compressed(&mut witness);
    assert!(client.info("xs").number("xs_stored_bytes") * 4 > stored * 3);
    client.ok("CONFIG SET xs.compression yes");
    wait_until_compressed(&mut client);
    assert_eq!(client.digest(), digest);
}
