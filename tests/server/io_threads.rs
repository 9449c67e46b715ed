//! A server's I/O threads look for a command's keys without its lock, so they must never reach our code.

use std::thread;

use crate::support::{Client, Cluster, Command, Server, host};

const FLAGS: &str = "--io-threads-do-reads yes --appendonly yes --appendfsync no";
const CLIENTS: usize = 8;
const ROUNDS: usize = 60;
const PIPELINE: usize = 20;

fn is_answered(mut client: Client, pipeline: &[&str]) -> bool {
    (0..ROUNDS).all(|_| {
        client.send_bytes(&pipeline.iter().flat_map(Command::encode).collect::<Vec<_>>());
        pipeline.iter().all(|_| client.try_read().is_ok())
    })
}

/// Producers beside every command whose keys have no one fixed place, well-formed or not.
fn crowd(server: &Server) {
    server.client().all_ok(["XS.GROUP CREATE {s} streams $ MKSTREAM", "XS.CFGSET {s}2 MKSTREAM"]);
    let others = [
        "XS.READGROUP COUNT 1 GROUP streams streams STREAMS {s} >",
        "XS.READ COUNT 1 STREAMS {s} {s}2 0 0",
        "XS.READ COUNT 1 STREAMS",
        "XS.DEAD MOVE {s} streams {s}2",
        "XS.EXPORT {s}2 TO {s}",
    ];
    let pipelines = [vec!["XS.ADD {s} * a 1"; PIPELINE], others.repeat(PIPELINE / 4)];
    let unanswered = thread::scope(|scope| {
        let all = pipelines.iter().cycle().take(2 * CLIENTS);
        let clients =
            Vec::from_iter(all.map(|pipeline| scope.spawn(|| is_answered(server.client(), pipeline))));
        clients.into_iter().map(|client| client.join().unwrap()).filter(|is_answered| !is_answered).count()
    });
    // Valkey 9.1.0's threads now and then stop serving one client, with no module loaded too.
    assert!(unanswered <= usize::from(host().is_valkey), "{unanswered} clients got no reply");
    let mut client = server.client();
    let added = (CLIENTS - unanswered) * ROUNDS * PIPELINE..=CLIENTS * ROUNDS * PIPELINE;
    assert!(added.contains(&(client.ok("XS.LEN {s}").int() as usize)));
    let digest = client.digest();
    client.ok("DEBUG LOADAOF");
    assert_eq!(client.digest(), digest);
}

#[test]
fn on_one_server() {
    crowd(&Server::with(&format!("{FLAGS} --io-threads 4")));
}

#[test]
fn in_a_cluster_and_switched_on_late_where_the_server_can() {
    let is_adjustable = host().is_valkey && host().version >= (9, 0);
    let flags = if is_adjustable { "--io-threads-always-active yes" } else { "--io-threads 4" };
    let cluster = Cluster::start(1, &format!("{FLAGS} {flags}"));
    if is_adjustable {
        cluster.nodes[0].client().ok("CONFIG SET io-threads 4");
    }
    crowd(&cluster.nodes[0]);
}

/// With I/O threads, Redis 7 runs commands between our timer and its own passing on of the reply.
#[test]
fn a_time_out_that_races_an_unblock_gives_one_reply() {
    let server = Server::with("--io-threads 2 --io-threads-do-reads yes");
    let (mut admin, mut readers) = (server.client(), Vec::from_iter((0..20).map(|_| server.client())));
    let unblocks: Vec<_> =
        readers.iter_mut().map(|reader| format!("CLIENT UNBLOCK {}", reader.ok("CLIENT ID").int())).collect();
    std::thread::scope(|scope| {
        let reading = scope.spawn(|| {
            for _ in 0..150 {
                readers.iter_mut().for_each(|reader| {
                    reader.send("XS.READ BLOCK 1 STREAMS s $");
                    reader.send("ECHO next");
                });
                for reader in &mut readers {
                    reader.read().is("nil-array");
                    reader.read().is("next");
                }
            }
        });
        for round in (0..).take_while(|_| !reading.is_finished()) {
            admin.all_ok(&unblocks);
            std::thread::sleep(std::time::Duration::from_micros(round % 30 * 100));
        }
    });
}
