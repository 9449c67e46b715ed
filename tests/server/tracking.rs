//! A client that caches a read is told when its stream changes.

use crate::support::{Cluster, Server, host};

fn is_told(server: &Server, read: &str, key: &str) -> bool {
    let (mut writer, mut reader, mut listener) = (server.client(), server.client(), server.client());
    writer.all_ok(["FLUSHALL", "XS.ADD {t}1 * f v", "XS.ADD {t}2 * f v", "SET {t}end 1"]);
    let id = listener.ok("CLIENT ID").int();
    listener.ok("SUBSCRIBE __redis__:invalidate");
    reader.all_ok([&format!("CLIENT TRACKING ON REDIRECT {id}"), read, "GET {t}end"]);
    writer.all_ok([&format!("XS.ADD {key} * f v"), "DEL {t}end"]);
    listener.read()[2][0].text() == key
}

#[test]
fn every_key_of_a_read_is_tracked() {
    let cluster = Cluster::start(1, "--xs.drop-in yes");
    for (server, is_cluster) in [(&Server::with("--xs.drop-in yes"), false), (&cluster.nodes[0], true)] {
        assert!(!is_told(server, "XS.READ STREAMS {t}2 0", "{t}1"));
        for read in ["XS.RANGE {t}1 - +", "XS.READ STREAMS {t}1 0", "XREAD COUNT 5 STREAMS {t}1 {t}2 0 0"] {
            assert!(is_told(server, read, "{t}1"), "{read}");
        }
        let tracks_second = host().has_7_2_api() || !is_cluster;
        assert_eq!(is_told(server, "XS.READ COUNT 5 STREAMS {t}1 {t}2 0 0", "{t}2"), tracks_second);
    }
}
