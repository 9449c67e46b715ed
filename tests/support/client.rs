//! A blocking client that interprets nothing.

use std::collections::BTreeMap;
use std::io::{self, BufReader, Write};
use std::net::{Ipv4Addr, TcpStream};

use super::{PATIENCE, Reply, wait_until};

/// A command: one string, split and quoted as in a shell, or a list of binary arguments.
pub trait Command {
    fn arguments(&self) -> Vec<Vec<u8>>;

    /// The command in RESP.
    fn encode(&self) -> Vec<u8> {
        let arguments = self.arguments();
        let mut wire = format!("*{}\r\n", arguments.len()).into_bytes();
        for argument in arguments {
            wire.extend(format!("${}\r\n", argument.len()).bytes());
            wire.extend(argument);
            wire.extend(b"\r\n");
        }
        wire
    }

    /// The command for a failure message, with long arguments cut short.
    fn describe(&self) -> String {
        let shown = |argument: &Vec<u8>| argument[..argument.len().min(100)].escape_ascii().to_string();
        self.arguments().iter().map(shown).collect::<Vec<_>>().join(" ")
    }
}

impl Command for str {
    fn arguments(&self) -> Vec<Vec<u8>> {
        shlex::bytes::split(self.as_bytes()).unwrap_or_else(|| panic!("unbalanced quotes in {self}"))
    }
}

impl Command for String {
    fn arguments(&self) -> Vec<Vec<u8>> {
        self.as_str().arguments()
    }
}

impl<A: AsRef<[u8]>> Command for [A] {
    fn arguments(&self) -> Vec<Vec<u8>> {
        self.iter().map(|argument| argument.as_ref().to_vec()).collect()
    }
}

impl<A: AsRef<[u8]>, const N: usize> Command for [A; N] {
    fn arguments(&self) -> Vec<Vec<u8>> {
        self[..].arguments()
    }
}

impl<A: AsRef<[u8]>> Command for Vec<A> {
    fn arguments(&self) -> Vec<Vec<u8>> {
        self[..].arguments()
    }
}

impl<C: Command + ?Sized> Command for &C {
    fn arguments(&self) -> Vec<Vec<u8>> {
        (**self).arguments()
    }
}

/// One connection. Dropping it disconnects.
pub struct Client {
    connection: BufReader<TcpStream>,
    port: u16,
}

impl Client {
    pub(super) fn connect(port: u16) -> io::Result<Client> {
        let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        Ok(Client { connection: BufReader::new(stream), port })
    }

    /// Switches to RESP3.
    pub fn resp3(mut self) -> Client {
        self.ok("HELLO 3");
        self
    }

    /// Sends without waiting for the reply.
    #[track_caller]
    pub fn send(&mut self, command: impl Command) {
        self.send_bytes(&command.encode());
    }

    /// Sends commands that are already encoded.
    #[track_caller]
    pub fn send_bytes(&mut self, wire: &[u8]) {
        self.connection.get_mut().write_all(wire).expect("the server takes the command");
    }

    /// The next reply, or an error if the connection is closed or stays silent.
    pub fn try_read(&mut self) -> io::Result<Reply> {
        Reply::read(&mut self.connection)
    }

    #[track_caller]
    pub fn read(&mut self) -> Reply {
        self.try_read().expect("the server replies")
    }

    /// Sends a command and returns its reply, which may be an error.
    #[track_caller]
    pub fn call(&mut self, command: impl Command) -> Reply {
        self.send(&command);
        match self.try_read() {
            Ok(reply) => reply,
            Err(error) => panic!("no reply to {}: {error}", command.describe()),
        }
    }

    /// Like [`Client::call`], but an error reply fails the test.
    #[track_caller]
    pub fn ok(&mut self, command: impl Command) -> Reply {
        let reply = self.call(&command);
        assert!(!reply.is_error(), "{} failed: {reply}", command.describe());
        reply
    }

    /// Asserts a command's reply, written as for [`Reply::is`]: `check("XS.RANGE s - +", "[[1-0 [a 1]]]")`.
    #[track_caller]
    pub fn check(&mut self, command: impl Command, expected: &str) {
        let reply = self.call(&command);
        assert!(reply.matches(expected), "{}\n     got: {reply}\nexpected: {expected}", command.describe());
    }

    /// Repeats a command until it gives the expected reply.
    #[track_caller]
    pub fn wait_for(&mut self, command: impl Command, expected: &str) {
        let what = format!("{} gives {expected}", command.describe());
        wait_until(&what, || self.call(&command).matches(expected));
    }

    /// Sends all the commands in one write, then reads all their replies.
    #[track_caller]
    pub fn pipeline(&mut self, commands: impl IntoIterator<Item = impl Command>) -> Vec<Reply> {
        let encoded: Vec<_> = commands.into_iter().map(|command| command.encode()).collect();
        self.send_bytes(&encoded.concat());
        encoded.iter().map(|_| self.read()).collect()
    }

    /// Like [`Client::pipeline`], but an error reply fails the test.
    #[track_caller]
    pub fn all_ok(&mut self, commands: impl IntoIterator<Item = impl Command>) -> Vec<Reply> {
        let replies = self.pipeline(commands);
        if let Some(position) = replies.iter().position(Reply::is_error) {
            panic!("command {position} of the pipeline failed: {}", replies[position]);
        }
        replies
    }

    /// Sends a command and returns this client's ID once the server has blocked it. Read the reply later.
    #[track_caller]
    pub fn block(&mut self, command: impl Command) -> i64 {
        let id = self.ok("CLIENT ID").int();
        self.send(&command);
        let mut observer = Client::connect(self.port).expect("the server takes another connection");
        wait_until(&format!("{} blocks", command.describe()), || observer.sees_blocked(id));
        id
    }

    /// Whether the client with this ID is blocked now.
    #[track_caller]
    pub fn sees_blocked(&mut self, id: i64) -> bool {
        let listing = self.ok(format!("CLIENT LIST ID {id}")).text();
        listing.split(' ').filter_map(|field| field.strip_prefix("flags=")).any(|flags| flags.contains('b'))
    }

    #[track_caller]
    pub fn info(&mut self, section: &str) -> Info {
        let text = self.ok(["INFO", section]).text();
        let fields = text.lines().filter_map(|line| line.split_once(':'));
        Info(fields.map(|(name, value)| (name.to_owned(), value.to_owned())).collect())
    }

    /// `DEBUG DIGEST`: a hash of everything in every database.
    #[track_caller]
    pub fn digest(&mut self) -> String {
        self.ok("DEBUG DIGEST").text()
    }

    /// Rewrites the append-only file and waits until that has succeeded.
    #[track_caller]
    pub fn rewrite_aof(&mut self) {
        self.wait_for_aof_rewrite();
        self.ok("BGREWRITEAOF");
        self.wait_for_aof_rewrite();
        assert_eq!(self.info("persistence").text("aof_last_bgrewrite_status"), "ok");
    }

    #[track_caller]
    fn wait_for_aof_rewrite(&mut self) {
        wait_until("no AOF rewrite is under way", || {
            let info = self.info("persistence");
            info.number("aof_rewrite_in_progress") + info.number("aof_rewrite_scheduled") == 0
        });
    }
}

/// The fields of an `INFO` reply.
#[derive(Debug)]
pub struct Info(pub BTreeMap<String, String>);

impl Info {
    #[track_caller]
    pub fn text(&self, name: &str) -> &str {
        let Some(value) = self.0.get(name) else { panic!("no {name} in {self:?}") };
        value
    }

    #[track_caller]
    pub fn number(&self, name: &str) -> i64 {
        self.text(name).parse().expect("the INFO field is an integer")
    }
}
