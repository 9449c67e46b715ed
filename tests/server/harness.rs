//! The other tests rely on the harness to tell replies apart and to notice a crash.

use crate::support::Server;

#[test]
fn replies_keep_their_types() {
    let server = Server::without_module("");
    let mut client = server.client();
    client.check("XADD s 1 a 'b c' nil ''", "1-0");
    client.check("XRANGE s - +", r#"[[1-0 [a "b c" "nil" ""]]]"#);
    client.check("XREAD STREAMS s 1", "nil-array");
    client.check("GET missing", "nil");
    client.check("GET s", "-WRONGTYPE ...");
    client.check([&b"ECHO"[..], b"\0\r\n\xff"], r#""\x00\r\n\xff""#);
    let mut client = client.resp3();
    client.check("XREAD STREAMS s 1", "null");
    client.block("XREAD BLOCK 0 STREAMS s $");
    server.client().ok("XADD s 2 a 1");
    client.read().is("{s [[2-0 [a 1]]]}");
}

#[test]
#[should_panic(expected = "the server")]
fn a_crash_fails_the_test() {
    let server = Server::without_module("--crash-memcheck-enabled no");
    let mut client = server.client();
    client.send("DEBUG ASSERT");
    client.try_read().expect_err("a crash closes the connection");
}
