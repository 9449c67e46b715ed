//! Filling a server, with entries whose contents follow from their IDs.

use std::ops::Range;

use crate::support::{Client, Reply, wait_until};

const PER_WRITE: usize = 2000;

/// The values of the entry `number-0`: a counter, a repeated word and text that hardly shrinks.
pub fn values(number: u64) -> [String; 3] {
    let noise = number.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    [number.to_string(), format!("lane{}", number % 1000), format!("{noise:016x}")]
}

/// Appends to a stream that has `IDS COUNTER`, and whose next ID is the first of `numbers`.
pub fn append(client: &mut Client, key: &str, numbers: Range<u64>) {
    for first in numbers.clone().step_by(PER_WRITE) {
        let head = ["XS.MADD", key, "FIELDS", "3", "n", "lane", "noise", "VALUES"].map(String::from);
        let values = (first..numbers.end.min(first + PER_WRITE as u64)).flat_map(values);
        client.ok(head.into_iter().chain(values).collect::<Vec<_>>())[0].is(&format!("{first}-0"));
    }
}

/// Makes a stream of the entries `1-0` to `count-0`.
pub fn create(client: &mut Client, key: &str, count: u64) {
    client.ok(format!("XS.CFGSET {key} MKSTREAM IDS COUNTER"));
    append(client, key, 1..count + 1);
}

/// The numbers of all of a stream's entries, each of which must hold what [`append`] gave it.
pub fn read_all(client: &mut Client, key: &str, mut visit: impl FnMut(u64)) {
    let mut next = 1;
    while let entries @ [_, ..] = client.ok(format!("XS.RANGE {key} {next} + COUNT {PER_WRITE}")).items() {
        for entry in entries {
            let number: u64 = entry[1][1].text().parse().expect("the first value is a number");
            let [n, lane, noise] = values(number);
            assert_eq!(entry[0].text(), format!("{number}-0"));
            assert!(
                entry[1]
                    .items()
                    .iter()
                    .map(Reply::bytes)
                    .eq(["n", &n, "lane", &lane, "noise", &noise].map(str::as_bytes)),
                "{entry}"
            );
            visit(number);
            next = number + 1;
        }
    }
}

/// Sends the commands for each number from 1 to `count`, which stands in for `#`.
pub fn for_each(client: &mut Client, count: u64, commands: &[&str]) {
    let mut all = (1..=count)
        .flat_map(|number| commands.iter().map(move |it| it.replace('#', &number.to_string())))
        .peekable();
    while all.peek().is_some() {
        client.all_ok(all.by_ref().take(PER_WRITE));
    }
}

/// Delivers a group's next `count` entries to one consumer.
pub fn deliver(client: &mut Client, key: &str, group: &str, count: u64) {
    for done in (0..count).step_by(PER_WRITE) {
        let batch = (count - done).min(PER_WRITE as u64);
        let reply = client.ok(format!("XS.READGROUP GROUP {group} worker COUNT {batch} STREAMS {key} >"));
        assert_eq!(reply[0][1].items().len() as u64, batch);
    }
}

pub fn backlog(client: &mut Client) -> i64 {
    client.info("xs").number("xs_compressor_backlog_bytes")
}

pub fn wait_for_compression(client: &mut Client) {
    wait_until("everything is compressed", || backlog(client) == 0);
}

pub fn used_memory(client: &mut Client) -> i64 {
    client.info("memory").number("used_memory")
}
