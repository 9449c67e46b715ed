//! Appends a batch, reads it as a group and acknowledges it, with redis-rs. Replaces the key `example:orders`.
//!
//!     cargo run --example redis_rs redis://127.0.0.1:6380

use std::env;
use std::error::Error;

use redis::streams::StreamReadReply;
use redis::{Client, cmd};

const KEY: &str = "example:orders";

fn main() -> Result<(), Box<dyn Error>> {
    let url = env::args().nth(1).ok_or("give the server's URL")?;
    let server = &mut Client::open(url)?.get_connection()?;
    cmd("DEL").arg(KEY).exec(server)?;
    cmd("XS.GROUP").arg(&["CREATE", KEY, "packers", "0", "MKSTREAM", "LEASE", "30000"]).exec(server)?;
    cmd("XS.ADD").arg(&[KEY, "*", "item", "tea"]).exec(server)?;
    cmd("XS.MADD").arg(&[KEY, "FIELDS", "1", "item", "VALUES", "milk", "bread"]).exec(server)?;

    // The replies have the native shapes, so the crate's own types read them.
    let reply: StreamReadReply = cmd("XS.READGROUP")
        .arg(&["GROUP", "packers", "me", "COUNT", "100", "STREAMS", KEY, ">"])
        .query(server)?;
    let mut ids = Vec::new();
    for entry in reply.keys.iter().flat_map(|stream| &stream.ids) {
        println!("item {}", entry.get::<String>("item").ok_or("an order has no item")?);
        ids.push(&entry.id);
    }
    let acknowledged: u64 = cmd("XS.ACK").arg(KEY).arg("packers").arg(ids).query(server)?;
    println!("acknowledged {acknowledged}");
    Ok(())
}
