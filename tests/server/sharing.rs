//! Blocks that share text come whole through every way in which a stream is copied.

use crate::fixture::{Snapshot, add_recurring_text, connected};
use crate::support::wait_until;

#[test]
fn shared_text_survives_copies_restarts_and_replication() {
    let (mut server, mut client) = connected("--appendonly yes --aof-use-rdb-preamble no");
    add_recurring_text(&mut client, "s");
    let payload = client.ok("DUMP s");
    client.ok([b"RESTORE", &b"restored"[..], b"0", payload.bytes()]);
    client.ok("COPY s copied");
    let entries = client.ok("XS.RANGE s - +");
    client.ok("XS.TRIM s MAXLEN 500");
    for key in ["restored", "copied"] {
        assert!(client.ok(format!("XS.RANGE {key} - +")) == entries, "{key} differs");
    }

    let snapshot = Snapshot::take(&mut client, &["s", "restored", "copied"]);
    client.ok("DEBUG RELOAD");
    snapshot.assert_held_by(&server);
    server.replica("").assert_mirrors(&server);
    client.rewrite_aof();
    server.stop();
    server.launch();
    snapshot.assert_held_by(&server);

    let mut client = server.client();
    client.all_ok(["s", "restored", "copied"].map(|key| format!("XS.TRIM {key} MAXLEN 0")));
    wait_until("nothing is left", || {
        let info = client.info("xs");
        info.number("xs_stored_bytes") + info.number("xs_cache_bytes") == 0
    });
}
