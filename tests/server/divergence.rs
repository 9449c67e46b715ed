//! A command from a primary or an AOF that does not do what it did at its source is counted and logged.

use std::fs::File;
use std::io::Write;

use crate::blocking::{add, with_group};
use crate::support::{Command, Server};

fn failures(server: &Server) -> i64 {
    let count = server.client().info("xs").number("xs_apply_failures");
    assert_eq!(server.log().matches("may differ from its source").count() as i64, count);
    count
}

#[test]
fn a_command_that_travels_as_sent_and_fails_or_does_nothing() {
    for mode in ["no", "yes"] {
        let (primary, mut client) = with_group(&format!("--xs.drop-in {mode}"));
        let replica = primary.replica("--replica-read-only no");
        client.all_ok([&add(1), &add(2), "XS.READGROUP GROUP g a STREAMS s >", "XS.ACK s g 2"]);
        replica.assert_mirrors(&primary);
        replica.client().all_ok([&add(9), "XS.ACK s g 1", "XS.DEL s 1", "XS.GROUP CREATE s h 0"]);
        let prefix = if mode == "yes" { "X" } else { "XS." };
        for (count, command) in
            (1..).zip(["ADD s 3 a 3", "ACK s g 1", "DEL s 1", "GROUP CREATE s h 0", "SETID s 5"])
        {
            client.ok(format!("{prefix}{command}"));
            replica.catch_up(&primary);
            assert_eq!(failures(&replica), count, "after {command}");
        }
        assert!(
            replica.log().contains("the stream 's' may differ from its source: ERR The ID specified in XADD")
        );
    }
}

#[test]
fn a_command_in_an_aof_that_fails_or_that_no_primary_would_send() {
    let (mut server, mut client) = with_group("--appendonly yes");
    client.ok(add(1));
    server.stop();
    let commands = [
        &add(1),
        "XS.ADD s * a 2",
        "XS.READGROUP GROUP g a BLOCK 0 STREAMS s >",
        "XS.READGROUP GROUP g a BLOCK 0 STREAMS s >",
        "XS.SCHEDULE ADD s IN 9999999 a 1",
    ];
    let path = server.dir().join("appendonlydir/appendonly.aof.1.incr.aof");
    let mut aof = File::options().append(true).open(path).unwrap();
    commands.iter().for_each(|command| aof.write_all(&command.encode()).unwrap());
    server.launch();
    assert_eq!(failures(&server), commands.len() as i64);
    server.client().check("XS.PENDING s g", "[:2 ...");
}

#[test]
fn a_clients_failure_on_a_replica_is_none() {
    let (primary, _) = with_group("");
    let replica = primary.replica("--replica-read-only no");
    replica.client().pipeline(["XS.ADD s * a 1", &add(1), "XS.ACK s g 7", "XS.APPLY s nonsense"]);
    assert_eq!(failures(&replica), 0);
}
