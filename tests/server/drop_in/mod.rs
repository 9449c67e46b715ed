//! Drop-in mode.

mod acl;
mod blocking;
mod cluster;
mod names;
mod replication;

use crate::support::{Client, Server};

const ON: &str = "--xs.drop-in yes";

/// A server in drop-in mode with a native stream `native` and one of ours, `ours`. Each has the entry `1-0` and a
/// group `g` that starts after it.
fn both_kinds() -> (Server, Client) {
    let server = Server::start();
    let mut client = server.client();
    create_both_kinds(&mut client, "native", "ours");
    (server, client)
}

/// Leaves the mode on.
fn create_both_kinds(client: &mut Client, native: &str, ours: &str) {
    for (mode, key) in [("no", native), ("yes", ours)] {
        client.all_ok([
            format!("CONFIG SET xs.drop-in {mode}"),
            format!("XADD {key} 1 a 1"),
            format!("XGROUP CREATE {key} g $"),
        ]);
    }
    assert_eq!([is_ours(client, native), is_ours(client, ours)], [false, true]);
}

#[track_caller]
fn is_ours(client: &mut Client, key: &str) -> bool {
    client.check(["EXISTS", key], ":1");
    !client.call(["XS.LEN", key]).is_error()
}
