//! The recipes of `docs/migrating.md`.

use std::process::Command;

use crate::support::{Cluster, Server, host};

/// Runs the script, and returns whether it succeeded and all that it printed.
fn convert(server: &Server, words: &str) -> (bool, String) {
    let client = host().binary.with_file_name(if host().is_valkey { "valkey-cli" } else { "redis-cli" });
    let output = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/convert.sh"))
        .args(words.split(' '))
        .arg(client)
        .args(["-p", &server.port().to_string()])
        .output()
        .expect("the script runs");
    (output.status.success(), String::from_utf8_lossy(&[output.stderr, output.stdout].concat()).into())
}

#[test]
fn a_server_moves_in_and_out_and_drops_the_module() {
    let mut server = Server::with("--appendonly yes");
    let mut client = server.client();
    client.all_ok((0..1500).map(|n| format!("XADD s{n} 1 n {n}")));
    client.all_ok(["SET text 1", "SELECT 3", "XADD orders 1 a 1"]);
    client.all_ok([&b""[..], b"a\",\"b \\ & \t'\n\0\xff"].map(|key| [b"XADD", key, b"1", b"a", b"1"]));
    let digest = client.digest();

    assert_eq!(convert(&server, "import"), (true, "1503 converted, 0 refused\n".into()));
    assert_eq!(convert(&server, "import"), (true, "0 converted, 0 refused\n".into()));
    client.ok("XS.CFGSET orders MAXLEN 5");
    let (succeeded, printed) = convert(&server, "export");
    assert!(
        !succeeded && printed.starts_with("-n 3 \"orders\": \"ERR a native stream cannot hold"),
        "{printed}"
    );
    assert!(printed.ends_with("\n1502 converted, 1 refused\n"), "{printed}");
    assert_eq!(convert(&server, "export FORCE"), (true, "1 converted, 0 refused\n".into()));

    crate::support::wait_until("no stream is left", || client.info("xs").number("xs_streams") == 0);
    client.rewrite_aof();
    client.ok("SAVE");
    server.stop();
    let at = server.flags.iter().position(|flag| flag == "--loadmodule").expect("the module was loaded");
    server.flags.drain(at..at + 2);
    server.launch();
    server.client().check("XS.LEN orders", "-ERR unknown command ...");
    assert_eq!(server.client().digest(), digest);
}

#[test]
fn a_cluster_moves_in_and_out() {
    let cluster = Cluster::start(2, "");
    let mut client = cluster.client();
    (0..20).for_each(|n| client.call(format!("XADD s{n} 1 a 1")).is("1-0"));
    for (direction, length) in [("import", "XS.LEN"), ("export", "XLEN")] {
        assert_eq!(convert(&cluster.nodes[0], direction), (true, "20 converted, 0 refused\n".into()));
        (0..20).for_each(|n| client.call(format!("{length} s{n}")).is(":1"));
    }
}

#[test]
fn a_server_that_refuses_the_client_fails_the_script() {
    let server = Server::with("--requirepass secret");
    let (succeeded, printed) = convert(&server, "import");
    assert!(!succeeded && printed.contains("NOAUTH"), "{printed}");
}
