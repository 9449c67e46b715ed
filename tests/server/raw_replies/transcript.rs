//! The bytes that a connection is sent, on each of the two reply paths.

use std::io::{BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpStream};

use crate::support::{Command, PATIENCE, Server, host};

const MARK: &str = "the-reply-ends-here";

/// A connection that parses nothing, since a parser could take two spellings for one reply.
pub struct Wire(BufReader<TcpStream>);

impl Wire {
    pub fn open(server: &Server, protocol: u8) -> Wire {
        let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, server.port())).unwrap();
        stream.set_nodelay(true).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let mut wire = Wire(BufReader::new(stream));
        wire.exchange([format!("HELLO {protocol}")]);
        wire
    }

    pub fn send(&mut self, commands: impl IntoIterator<Item = impl Command>) {
        let bytes: Vec<u8> = commands.into_iter().flat_map(|command| command.encode()).collect();
        self.0.get_mut().write_all(&bytes).unwrap();
    }

    /// All that arrives until the commands sent so far have ended, with escapes for what is not printable.
    pub fn receive(&mut self) -> String {
        self.send([["ECHO", MARK]]);
        let (end, mut bytes) = (format!("${}\r\n{MARK}\r\n", MARK.len()), Vec::new());
        while !bytes.ends_with(end.as_bytes()) {
            assert!(self.0.read_until(b'\n', &mut bytes).unwrap() > 0, "the server closed the connection");
        }
        bytes[..bytes.len() - end.len()].escape_ascii().to_string()
    }

    pub fn exchange(&mut self, commands: impl IntoIterator<Item = impl Command>) -> String {
        self.send(commands);
        self.receive()
    }
}

/// What `INFO xs` must say while raw replies are allowed.
pub fn fastest_path() -> &'static str {
    if host().is_valkey && host().version == (9, 1) { "raw-symbol" } else { "elements" }
}

/// Runs `play` on each path, from an empty server.
pub fn on_both_paths<T>(server: &Server, play: impl Fn() -> T) -> [T; 2] {
    [("no", "elements"), ("yes", fastest_path())].map(|(setting, path)| {
        let mut client = server.client();
        client.all_ok([&format!("CONFIG SET xs.raw-replies {setting}"), "FLUSHALL"]);
        assert_eq!(client.info("xs").text("xs_reply_path"), path);
        play()
    })
}

/// Returns the replies, which must be the same on both paths.
#[track_caller]
pub fn same_on_both_paths(server: &Server, play: impl Fn() -> Vec<String>) -> Vec<String> {
    let [elements, raw] = on_both_paths(server, play);
    assert_eq!(elements.len(), raw.len());
    for (index, (expected, actual)) in elements.iter().zip(&raw).enumerate() {
        let shared = expected.bytes().zip(actual.bytes()).take_while(|(a, b)| a == b).count();
        let excerpt =
            |text: &str| text.chars().skip(shared.saturating_sub(100)).take(200).collect::<String>();
        assert_eq!(excerpt(actual), excerpt(expected), "reply {index}, at byte {shared}");
    }
    raw
}
