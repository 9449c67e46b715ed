//! A pipelining client that checks every reply without building it.

use std::fmt;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::time::{Duration, Instant};

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::support::PATIENCE;

/// A window of commands closes at the first of these. Two windows are in flight, so the server never idles.
pub const WINDOW_COMMANDS: usize = 200;
const WINDOW_BYTES: usize = 128 << 10;
const WINDOW_ENTRIES: usize = 1000;

#[derive(Clone, Copy, PartialEq)]
pub struct Id(pub u64, pub u64);

impl Id {
    fn parse(text: &[u8]) -> Option<Id> {
        let digits = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let (time, [b'-', sequence @ ..]) = text.split_at(digits) else { return None };
        Some(Id(number(time)?, number(sequence)?))
    }

    /// Many IDs as arguments.
    pub fn join(ids: &[Id]) -> String {
        ids.iter().map(Id::to_string).collect::<Vec<_>>().join(" ")
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.0, self.1)
    }
}

fn number(digits: &[u8]) -> Option<u64> {
    let step = |sum: u64, &digit| sum.checked_mul(10)?.checked_add(char::from(digit).to_digit(10)?.into());
    digits.iter().try_fold(0, step).filter(|_| !digits.is_empty())
}

/// What a reply must be. An error anywhere in it is never right.
#[derive(Clone, Copy, Debug)]
pub enum Expect {
    Success,
    /// It holds exactly this many strings that are IDs.
    Ids(usize),
    /// It holds integers, and they add up to this.
    Sum(usize),
    /// It is an array of this length.
    Items(usize),
}

/// Encoded commands, each with the reply that it must get.
#[derive(Default)]
pub struct Batch {
    /// Whether `XFOO` is sent as `XS.FOO`.
    renames: bool,
    /// Words that go before every command.
    lead: Vec<String>,
    wire: Vec<u8>,
    commands: Vec<(usize, Expect)>,
}

impl Batch {
    pub fn new(renames: bool, lead: Vec<String>) -> Batch {
        Batch { renames, lead, ..Batch::default() }
    }

    pub fn push(&mut self, command: &str, expect: Expect) {
        self.push_with(command, &[], expect);
    }

    /// `command` is split at spaces; `tail` follows it unchanged.
    pub fn push_with(&mut self, command: &str, tail: &[&[u8]], expect: Expect) {
        let mut words = command.split_ascii_whitespace();
        let name = spell(words.next().expect("a command has a name"), self.renames);
        let head = self.lead.iter().chain([&name]).map(String::as_str).chain(words).map(str::as_bytes);
        let arguments: Vec<&[u8]> = head.chain(tail.iter().copied()).collect();
        push_header(&mut self.wire, b'*', arguments.len());
        for argument in arguments {
            push_header(&mut self.wire, b'$', argument.len());
            self.wire.extend_from_slice(argument);
            self.wire.extend_from_slice(b"\r\n");
        }
        self.commands.push((self.wire.len(), expect));
    }

    fn start_of(&self, index: usize) -> usize {
        index.checked_sub(1).map_or(0, |previous| self.commands[previous].0)
    }

    fn window_end(&self, first: usize) -> usize {
        let (start, mut entries) = (self.start_of(first), 0);
        let fills = |&(end, expect): &(usize, Expect)| {
            entries += if let Expect::Ids(count) = expect { count } else { 0 };
            end - start >= WINDOW_BYTES || entries >= WINDOW_ENTRIES
        };
        let window = &self.commands[first..self.commands.len().min(first + WINDOW_COMMANDS)];
        first + window.iter().position(fills).map_or(window.len(), |last| last + 1)
    }

    fn describe(&self, index: usize) -> String {
        let wire = &self.wire[self.start_of(index)..self.commands[index].0];
        let text = String::from_utf8_lossy(&wire[..wire.len().min(300)]);
        text.lines().skip(2).step_by(2).collect::<Vec<_>>().join(" ")
    }
}

/// A native command's name as one side sends it.
pub fn spell(command: &str, renames: bool) -> String {
    match command.strip_prefix('X') {
        Some(rest) if renames && !rest.starts_with("S.") => format!("XS.{rest}"),
        _ => command.to_owned(),
    }
}

fn push_header(wire: &mut Vec<u8>, kind: u8, length: usize) {
    wire.push(kind);
    wire.extend_from_slice(itoa::Buffer::new().format(length).as_bytes());
    wire.extend_from_slice(b"\r\n");
}

/// One connection.
pub struct Pipe {
    socket: TcpStream,
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    /// If set, a running hash of every string in the replies.
    pub digest: Option<u64>,
}

impl Pipe {
    pub fn connect(port: u16) -> Pipe {
        let socket = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).expect("the server takes connections");
        socket.set_nodelay(true).and(socket.set_read_timeout(Some(PATIENCE))).expect("the socket is open");
        Pipe { socket, buffer: vec![0; 256 << 10], start: 0, end: 0, digest: None }
    }

    /// Sends the batch as a pipeline and returns the IDs in its replies.
    pub fn play(&mut self, batch: &Batch) -> Vec<Id> {
        let mut ids = Vec::new();
        let mut in_flight = 0..0;
        while in_flight.start < batch.commands.len() {
            let next = in_flight.end..batch.window_end(in_flight.end);
            self.send(batch, next.start, next.end);
            in_flight.for_each(|index| self.check(batch, index, &mut ids));
            in_flight = next;
        }
        ids
    }

    /// Like [`Pipe::play`], but in equal parts, one for each of `round_trips`, to which it adds their times.
    pub fn play_in_steps(&mut self, batch: &Batch, round_trips: &mut [Duration]) -> Vec<Id> {
        let (mut ids, step) = (Vec::new(), batch.commands.len() / round_trips.len());
        for (first, round_trip) in (0..).step_by(step).zip(round_trips) {
            let sent = Instant::now();
            self.send(batch, first, first + step);
            (first..first + step).for_each(|index| self.check(batch, index, &mut ids));
            *round_trip += sent.elapsed();
        }
        ids
    }

    fn send(&mut self, batch: &Batch, first: usize, end: usize) {
        let wire = &batch.wire[batch.start_of(first)..batch.start_of(end)];
        self.socket.write_all(wire).expect("the server takes the commands");
    }

    fn check(&mut self, batch: &Batch, index: usize, ids: &mut Vec<Id>) {
        let earlier = ids.len();
        let (mut unread, mut sum, mut items) = (1, None, None);
        while unread > 0 {
            unread -= 1;
            let (kind, rest) = self.line();
            // A null has the length -1, and so nothing to follow.
            match (kind, number(rest).map(|value| value as usize)) {
                (b'-', _) => panic!("{} failed: {}", batch.describe(index), rest.escape_ascii()),
                (b':', Some(value)) => *sum.get_or_insert(0) += value,
                (b'$' | b'=', Some(length)) => {
                    let (digest, text) = (self.digest, &self.take(length + 2)[..length]);
                    ids.extend(Id::parse(text));
                    self.digest = digest.map(|digest| xxh3_64_with_seed(text, digest));
                }
                (b'%', Some(pairs)) => unread += 2 * pairs,
                (b'*' | b'~', Some(length)) => {
                    items.get_or_insert(length);
                    unread += length;
                }
                _ => {}
            }
        }
        let expect = batch.commands[index].1;
        let (got, wanted) = match expect {
            Expect::Success => return,
            Expect::Ids(wanted) => (Some(ids.len() - earlier), wanted),
            Expect::Sum(wanted) => (sum, wanted),
            Expect::Items(wanted) => (items, wanted),
        };
        assert!(got == Some(wanted), "{}: expected {expect:?}, got {got:?}", batch.describe(index));
    }

    /// The type byte of the next line, and the rest of it.
    fn line(&mut self) -> (u8, &[u8]) {
        loop {
            if let Some(last) = self.buffer[self.start..self.end].iter().position(|&byte| byte == b'\n') {
                let line = self.take(last + 1);
                return (line[0], &line[1..last - 1]);
            }
            self.receive();
        }
    }

    fn take(&mut self, length: usize) -> &[u8] {
        while self.end - self.start < length {
            self.receive();
        }
        self.start += length;
        &self.buffer[self.start - length..self.start]
    }

    fn receive(&mut self) {
        self.buffer.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, self.end - self.start);
        if self.end == self.buffer.len() {
            self.buffer.resize(2 * self.end, 0);
        }
        let received = self.socket.read(&mut self.buffer[self.end..]).expect("the server replies");
        assert!(received > 0, "the server closed the connection");
        self.end += received;
    }
}
