//! A wall clock that steps back and forward, in one server alone.

use std::fs::File;

use tempfile::TempDir;

use crate::load::{create, wait_for_compression};
use crate::support::{Client, Server};
use crate::{shims, unix_ms};

const HOUR_S: i64 = 3600;

/// The file whose length tells the shim the shift.
struct Clock(File);

impl Clock {
    fn shift(&self, seconds: i64) {
        self.0.set_len((seconds + (1 << 20)) as u64).expect("the clock's file can be resized");
    }
}

fn ms_of_new_entry(client: &mut Client, key: &str) -> i64 {
    let id = client.ok(["XS.ADD", key, "*", "f", "v"]).text();
    id.split('-').next().and_then(|ms| ms.parse().ok()).expect("an ID starts with a time")
}

#[test]
fn the_clock_steps_back_and_then_forward() {
    let directory = TempDir::new().expect("a temporary directory can be made");
    let path = directory.path().join("clock");
    let clock = Clock(File::create(&path).expect("the clock's file can be made"));
    clock.shift(0);
    // Rewriting the process's title moves its environment.
    let mut server = Server::with("--appendonly yes --set-proc-title no");
    server.environment =
        vec![("LD_PRELOAD", shims::build("clock", directory.path())), ("XS_CLOCK_FILE", path)];
    server.restart();
    let mut client = server.client();

    let before = ms_of_new_entry(&mut client, "jobs");
    client.all_ok([
        "XS.GROUP CREATE jobs g 0 LEASE 600000 MAXDELIVER 3",
        "XS.READGROUP GROUP g first STREAMS jobs >",
        "XS.SCHEDULE ADD later IN 600000 f v",
        "XS.CFGSET aging MKSTREAM MAXAGE 600000",
        "XS.GROUP CREATE aging g 0",
        "XS.ADD aging * processed yes",
        "XS.READGROUP GROUP g c NOACK STREAMS aging >",
        "XS.ADD aging * processed no",
    ]);
    create(&mut client, "cold", 5000);

    clock.shift(-HOUR_S);
    // The timer was set by the old time, and no command sets it again.
    wait_for_compression(&mut client);
    assert!(ms_of_new_entry(&mut client, "fresh") < before - 3_000_000, "the shim has no effect");
    assert_eq!(ms_of_new_entry(&mut client, "jobs"), before);
    client.ok("XS.READGROUP GROUP g first STREAMS jobs >")[0][1]
        .ids()
        .iter()
        .for_each(|id| assert_eq!(*id, format!("{before}-1")));
    client.check("XS.PENDING jobs g - + 1", &format!("[[{before}-0 first :0 :1]]"));
    client.check("XS.LEN later", ":0");
    client.ok("XS.SCHEDULE ADD soon IN 20 f v");
    client.wait_for("XS.LEN soon", ":1");
    client.check(format!("XS.ACK jobs g {before}-1"), ":1");
    let mut reader = server.client();
    reader.block("XS.READGROUP GROUP g second BLOCK 0 STREAMS jobs >");

    clock.shift(24 * HOUR_S);
    assert_eq!(reader.read()[0][1].ids(), [format!("{before}-0")]);
    assert_eq!(client.ok("XS.PENDING jobs g - + 1")[0][3].int(), 2, "a day's step costs one delivery");
    client.wait_for("XS.LEN later", ":1");
    client.wait_for("XS.LEN aging", ":1");
    client.ok("XS.RANGE aging - +")[0][1].is("[processed no]");
    assert!(ms_of_new_entry(&mut client, "jobs") > unix_ms() as i64 + 23 * HOUR_S * 1000);

    // Neither a replica nor the AOF consults its own clock.
    clock.shift(0);
    let digest = client.digest();
    server.replica("").assert_mirrors(&server);
    server.restart();
    assert_eq!(server.client().digest(), digest);
}
