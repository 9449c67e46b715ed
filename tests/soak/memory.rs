//! Deleted streams leave nothing behind.

use crate::load::{create, deliver, for_each, read_all, used_memory, wait_for_compression};
use crate::scaled;
use crate::support::{Client, Server, wait_until};

/// The module's command buffers, and the server's own tables and client buffers.
const KEPT_BYTES: i64 = 256 << 10;

/// Leaves entries in every state and in every cache. Returns the keys.
fn use_everything(server: &Server, client: &mut Client) -> Vec<String> {
    let streams = scaled(1000, 20_000);
    create(client, "large", 30_000);
    client.ok("XS.GROUP CREATE large g 0 LEASE 3600000 MAXDELIVER 2 ORDERBY lane CONSUMERTTL 3600000");
    client.ok("XS.GROUP CREATE large plain 0");
    deliver(client, "large", "plain", 20_000);
    deliver(client, "large", "g", 1000);
    for_each(client, 500, &["XS.NACK large g FATAL IDS 1 # REASON why-#"]);
    for_each(client, 100, &["XS.DEAD RETRY large g IDS 1 #"]);
    for_each(
        client,
        streams,
        &[
            "XS.GROUP CREATE s# g 0 MKSTREAM LEASE 3600000",
            "XS.ADD s# IDMP producer # * f v",
            "XS.READGROUP GROUP g c STREAMS s# >",
            "XS.SCHEDULE ADD s# IN 3600000 f v",
            "XS.GROUP CREATECONSUMER large g c#",
        ],
    );
    client.ok(["XS.ADD", "wide", "*", "f", &"x".repeat(2 << 20)]);
    server.client().block("XS.READGROUP GROUP g c BLOCK 0 STREAMS s1 s2 > >");
    wait_for_compression(client);
    read_all(client, "large", drop);
    client.all_ok(["COPY large copy", "XS.RANGE wide - +"]);
    client.ok("KEYS *").items().iter().map(|key| key.text()).collect()
}

#[test]
fn used_memory_returns_to_where_it_began() {
    // Each command's first use would cost a histogram.
    let server = Server::with("--hz 100 --latency-tracking no");
    let start = used_memory(&mut server.client());
    for removal in ["DEL", "UNLINK", "FLUSHALL"].repeat(scaled(1, 3)) {
        let mut client = server.client();
        let keys = use_everything(&server, &mut client);
        match removal {
            "FLUSHALL" => client.all_ok(["FLUSHALL ASYNC"]),
            _ => client.all_ok(keys.iter().map(|key| [removal, key])),
        };
        client = server.client();
        wait_until("the memory is back", || used_memory(&mut client) <= start + KEPT_BYTES);
        wait_until("every module-wide figure is 0", || {
            let info = client.info("xs");
            ["streams", "entries", "raw_bytes", "stored_bytes", "cache_bytes", "blocked_readers"]
                .iter()
                .all(|name| info.number(&format!("xs_{name}")) == 0)
        });
        println!(
            "After {removal}: used_memory is {} bytes above its start",
            used_memory(&mut client) - start
        );
    }
}
