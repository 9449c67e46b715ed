//! A client that outlives its servers, and tells what they confirmed from what is in doubt.

use std::io::{self, BufReader, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU16, AtomicUsize};
use std::thread::sleep;
use std::time::Duration;

use super::settings::{Setting, Setup};
use super::users::{PASSWORD, USERS};
use crate::support::{Command, PATIENCE, Reply, host};

/// The errors that a fault may cause. Any other fails the test.
const EXPECTED_ERRORS: [&str; 9] =
    ["FULL", "OOM", "LOADING", "READONLY", "UNBLOCKED", "MOVED", "ASK", "TRYAGAIN", "CLUSTERDOWN"];
const RETRY_PAUSE: Duration = Duration::from_millis(10);

/// Where the streams are, and how to reach them.
pub struct Route {
    pub setup: Setup,
    pub primary_port: AtomicU16,
    /// The primary's, if it has no replica.
    pub replica_port: AtomicU16,
    logins: AtomicUsize,
}

impl Route {
    pub fn new(setup: Setup) -> Route {
        Route { setup, primary_port: 0.into(), replica_port: 0.into(), logins: 0.into() }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Primary,
    Replica,
}

/// A command that must follow a write before it counts, and the answer that it must get.
struct Receipt(&'static str, Reply);

impl Receipt {
    fn needed_in(setup: Setup) -> Option<Receipt> {
        if setup.waits_for_replica {
            return Some(Receipt("WAIT 1 500", Reply::Int(1)));
        }
        // With I/O threads, Redis can reply to any write before it is in the AOF.
        let replies_early = host().is_redis_from(8, 0) && setup.has(Setting::IoThreads);
        (replies_early && setup.has(Setting::Aof))
            .then(|| Receipt("WAITAOF 1 0 500", Reply::Array(vec![Reply::Int(1), Reply::Int(0)])))
    }
}

pub struct Link<'a> {
    route: &'a Route,
    role: Role,
    receipt: Option<Receipt>,
    connection: Option<Connection>,
}

impl<'a> Link<'a> {
    pub fn writer(route: &'a Route) -> Self {
        Link { receipt: Receipt::needed_in(route.setup), ..Link::reader(route, Role::Primary) }
    }

    pub fn reader(route: &'a Route, role: Role) -> Self {
        Link { route, role, receipt: None, connection: None }
    }

    /// The reply, if the command is confirmed. Otherwise it may or may not have taken effect.
    pub fn call(&mut self, command: String) -> Option<Reply> {
        self.pipeline(&[command]).remove(0)
    }

    /// As [`Link::call`], for each of the commands.
    pub fn pipeline(&mut self, commands: &[String]) -> Vec<Option<Reply>> {
        let confirmed = match self.exchange(commands) {
            Some(replies) => replies
                .into_iter()
                .zip(commands)
                .map(|(reply, command)| self.conclude(reply, command))
                .collect(),
            None => vec![None; commands.len()],
        };
        if confirmed.contains(&None) {
            sleep(RETRY_PAUSE);
        }
        confirmed
    }

    /// The replies, if all are confirmed. Each command builds on the last, so after one error any other may follow.
    pub fn sequence(&mut self, commands: &[String]) -> Option<Vec<Reply>> {
        let is_sound = |replies: &Vec<Reply>| {
            replies.iter().zip(commands).all(|(reply, command)| succeeded(reply, command))
        };
        let confirmed = self.exchange(commands).filter(is_sound);
        if confirmed.is_none() {
            sleep(RETRY_PAUSE);
        }
        confirmed
    }

    fn conclude(&self, mut reply: Reply, command: &str) -> Option<Reply> {
        if reply.is_error() && reply.matches("-ASK ...") {
            let asking = ["ASKING".into(), command.into()];
            reply = self.confirm(&mut self.connect(target(&reply))?, &asking)?.remove(1);
        }
        succeeded(&reply, command).then_some(reply)
    }

    fn exchange(&mut self, commands: &[String]) -> Option<Vec<Reply>> {
        let port = match self.role {
            Role::Primary => self.route.primary_port.load(SeqCst),
            Role::Replica => self.route.replica_port.load(SeqCst),
        };
        let kept = self.connection.take().filter(|connection| connection.port == port);
        let mut connection = kept.or_else(|| self.connect(port))?;
        let replies = self.confirm(&mut connection, commands)?;
        self.connection = Some(connection);
        Some(replies)
    }

    fn confirm(&self, connection: &mut Connection, commands: &[String]) -> Option<Vec<Reply>> {
        let replies = connection.exchange(commands).ok()?;
        let Some(Receipt(command, answer)) = &self.receipt else { return Some(replies) };
        (connection.exchange(&[command.to_string()]).ok()?[0] == *answer).then_some(replies)
    }

    fn connect(&self, port: u16) -> Option<Connection> {
        let mut greetings = Vec::new();
        if self.route.setup.has(Setting::Acl) {
            let user = USERS[self.route.logins.fetch_add(1, SeqCst) % USERS.len()];
            greetings.push(format!("AUTH {user} {PASSWORD}"));
        }
        if self.role == Role::Replica && self.route.setup.has(Setting::Cluster) {
            greetings.push("READONLY".into());
        }
        let mut connection = Connection::open(port).ok()?;
        let replies = connection.exchange(&greetings).ok()?;
        replies.iter().zip(&greetings).all(|(reply, command)| succeeded(reply, command)).then_some(connection)
    }
}

/// False for an error that a fault may cause.
fn succeeded(reply: &Reply, command: &str) -> bool {
    match reply {
        Reply::Array(results) if command == "EXEC" => {
            results.iter().all(|it| succeeded(it, "a queued command"))
        }
        Reply::Error(_) => {
            let text = reply.to_string().replace("EXECABORT Transaction discarded because of: ", "");
            let is_expected = EXPECTED_ERRORS.iter().any(|code| text.starts_with(&format!("-{code} ")));
            assert!(is_expected, "{} failed: {reply}", command.describe());
            false
        }
        _ => true,
    }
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
