//! A client that outlives its servers, and tells what they confirmed from what is in doubt.

use std::io::{self, BufReader, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::sync::atomic::AtomicU16;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::sleep;
use std::time::Duration;

use crate::support::{Command, PATIENCE, Reply};

/// The errors that a fault may cause. Any other fails the test.
const EXPECTED_ERRORS: [&str; 9] = [
    "-FULL ...",
    "-OOM ...",
    "-LOADING ...",
    "-READONLY ...",
    "-UNBLOCKED ...",
    "-MOVED ...",
    "-ASK ...",
    "-TRYAGAIN ...",
    "-CLUSTERDOWN ...",
];
const RETRY_PAUSE: Duration = Duration::from_millis(10);

/// Where the primary is, and what it takes for a write to count.
pub struct Route {
    pub port: AtomicU16,
    pub waits_for_replica: bool,
}

pub struct Link<'a> {
    route: &'a Route,
    connection: Option<Connection>,
}

impl<'a> Link<'a> {
    pub fn new(route: &'a Route) -> Self {
        Link { route, connection: None }
    }

    /// The reply, if the command is confirmed. Otherwise it may or may not have taken effect.
    pub fn call(&mut self, command: String) -> Option<Reply> {
        self.pipeline(&[command]).remove(0)
    }

    /// As [`Link::call`], for each of the commands.
    pub fn pipeline(&mut self, commands: &[String]) -> Vec<Option<Reply>> {
        let replies = self.exchange(commands).unwrap_or_else(|_| {
            self.connection = None;
            vec![None; commands.len()]
        });
        if replies.contains(&None) {
            sleep(RETRY_PAUSE);
        }
        replies
    }

    fn exchange(&mut self, commands: &[String]) -> io::Result<Vec<Option<Reply>>> {
        let port = self.route.port.load(SeqCst);
        let kept = self.connection.take().filter(|connection| connection.port == port);
        let connection = self.connection.insert(kept.map_or_else(|| Connection::open(port), Ok)?);
        let mut replies = connection.exchange(commands)?;
        if self.route.waits_for_replica && connection.exchange(&["WAIT 1 500".into()])? != [Reply::Int(1)] {
            return Ok(vec![None; commands.len()]);
        }
        for (reply, command) in replies.iter_mut().zip(commands) {
            if is_error(reply, "-ASK ...") {
                *reply =
                    Connection::open(target(reply))?.exchange(&["ASKING".into(), command.clone()])?.remove(1);
            } else if is_error(reply, "-MOVED ...") {
                self.route.port.store(target(reply), SeqCst);
            }
            let is_expected = EXPECTED_ERRORS.iter().any(|error| is_error(reply, error));
            assert!(is_expected || !reply.is_error(), "{} failed: {reply}", command.describe());
        }
        Ok(replies.into_iter().map(|reply| (!reply.is_error()).then_some(reply)).collect())
    }
}

fn is_error(reply: &Reply, pattern: &str) -> bool {
    reply.is_error() && reply.matches(pattern)
}

fn target(redirection: &Reply) -> u16 {
    let text = redirection.to_string();
    text.rsplit(':').next().and_then(|port| port.parse().ok()).expect("a redirection ends with a port")
}

struct Connection {
    port: u16,
    socket: BufReader<TcpStream>,
}

impl Connection {
    fn open(port: u16) -> io::Result<Connection> {
        let socket = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(PATIENCE))?;
        Ok(Connection { port, socket: BufReader::new(socket) })
    }

    fn exchange(&mut self, commands: &[String]) -> io::Result<Vec<Reply>> {
        self.socket.get_mut().write_all(&commands.iter().flat_map(Command::encode).collect::<Vec<_>>())?;
        commands.iter().map(|_| Reply::read(&mut self.socket)).collect()
    }
}
