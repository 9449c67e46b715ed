//! As much of the NATS client protocol as a work queue needs.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpStream};

use serde_json::Value;

use crate::support::PATIENCE;

/// The subject of all replies to this client.
pub const INBOX: &str = "inbox";

pub struct Message {
    /// Empty if it wants no reply.
    pub reply_to: String,
    pub payload: Vec<u8>,
}

pub struct Connection {
    socket: BufReader<TcpStream>,
    unsent: Vec<u8>,
}

impl Connection {
    pub fn open(port: u16) -> Connection {
        let socket = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).expect("nats-server takes connections");
        socket.set_nodelay(true).and(socket.set_read_timeout(Some(PATIENCE))).expect("the socket is open");
        let unsent = format!("CONNECT {{\"verbose\":false}}\r\nSUB {INBOX} 1\r\n").into_bytes();
        Connection { socket: BufReader::with_capacity(256 << 10, socket), unsent }
    }

    /// Queues a message for the next [`Connection::flush`]. `reply_to` may be empty.
    pub fn publish(&mut self, subject: &str, reply_to: &str, payload: &[u8]) {
        self.unsent.extend(format!("PUB {subject} {reply_to} {}\r\n", payload.len()).bytes());
        self.unsent.extend_from_slice(payload);
        self.unsent.extend_from_slice(b"\r\n");
    }

    pub fn flush(&mut self) {
        self.socket.get_mut().write_all(&self.unsent).expect("nats-server takes the messages");
        self.unsent.clear();
    }

    pub fn receive(&mut self) -> Message {
        loop {
            let mut line = String::new();
            self.socket.read_line(&mut line).expect("nats-server replies");
            match line.split_ascii_whitespace().collect::<Vec<_>>()[..] {
                ["MSG", _subject, _subscription, ref reply_to @ .., length] => {
                    let length: usize = length.parse().expect("a message has a length");
                    let mut payload = vec![0; length + 2];
                    self.socket.read_exact(&mut payload).expect("the message is whole");
                    payload.truncate(length);
                    return Message { reply_to: reply_to.concat(), payload };
                }
                ["PING"] => {
                    self.unsent.extend_from_slice(b"PONG\r\n");
                    self.flush();
                }
                ["INFO", ..] => {}
                _ => panic!("nats-server sent {line:?}"),
            }
        }
    }

    /// The next message, which must be an answer from JetStream that is no error.
    pub fn receive_answer(&mut self) -> Value {
        let answer: Value =
            serde_json::from_slice(&self.receive().payload).expect("JetStream answers in JSON");
        assert!(answer["error"].is_null(), "JetStream answered {answer}");
        answer
    }

    /// Calls JetStream's API.
    pub fn ask(&mut self, call: &str, request: &str) -> Value {
        self.publish(&format!("$JS.API.{call}"), INBOX, request.as_bytes());
        self.flush();
        self.receive_answer()
    }
}
