//! A private server process.

use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::{env, thread};

use tempfile::TempDir;

use super::{Client, host, module_path, wait_until};

/// A test's own flags come later, and so override these.
const DEFAULT_FLAGS: &str = "--bind 127.0.0.1 --save '' --enable-debug-command yes \
    --enable-module-command yes --repl-diskless-sync-delay 0 --shutdown-on-sigterm nosave now force";
const START_ATTEMPTS: usize = 10;
const SHOWN_LOG_LINES: usize = 120;

/// A server on a loopback port, with a temporary directory.
///
/// Dropping it stops the process, and fails the test if the server crashed or the module panicked.
/// A failing test prints the server's log.
pub struct Server {
    process: Option<Child>,
    port: u16,
    bus_port: u16,
    directory: TempDir,
    /// The arguments of the next launch. A test may change them while the server is stopped.
    pub flags: Vec<String>,
    /// More variables for the next launch.
    pub environment: Vec<(&'static str, PathBuf)>,
}

impl Server {
    /// A server with the module.
    pub fn start() -> Server {
        Server::with("")
    }

    /// A server with the module and more flags, quoted as in a shell: `--appendonly yes`.
    pub fn with(flags: &str) -> Server {
        Server::create(vec!["--loadmodule".into(), module_path().display().to_string()], flags)
    }

    pub fn without_module(flags: &str) -> Server {
        Server::create(Vec::new(), flags)
    }

    fn create(module_flags: Vec<String>, flags: &str) -> Server {
        let mut server = Server {
            process: None,
            port: 0,
            bus_port: 0,
            directory: TempDir::with_prefix("xstreams-").expect("a temporary directory can be made"),
            flags: [words(DEFAULT_FLAGS), module_flags, words(flags)].concat(),
            environment: Vec::new(),
        };
        // Another process may take a port between our look at it and the server's bind.
        for _ in 0..START_ATTEMPTS {
            (server.port, server.bus_port) = (free_port(), free_port());
            match server.try_launch() {
                Ok(()) => return server,
                Err(log) => assert!(log.contains("Address already in use"), "the server did not start"),
            }
        }
        panic!("found no free port");
    }

    /// Starts a stopped server again, on the same port and files.
    #[track_caller]
    pub fn launch(&mut self) {
        assert!(self.try_launch().is_ok(), "the server did not start");
    }

    /// Like [`Server::launch`], but returns this run's log if the server exits instead.
    pub fn try_launch(&mut self) -> Result<(), String> {
        assert!(self.process.is_none(), "the server is already running");
        let log = File::options().create(true).append(true).open(self.log_path()).expect("the log opens");
        let earlier = self.log().len();
        let mut line = words(&env::var("XS_WRAPPER").unwrap_or_default());
        line.push(host().binary.display().to_string());
        let process = Command::new(&line[0])
            .args(&line[1..])
            .args(["--port", &self.port.to_string(), "--cluster-port", &self.bus_port.to_string(), "--dir"])
            .arg(self.dir())
            .args(&self.flags)
            .envs(self.environment.iter().cloned())
            .stdin(Stdio::null())
            .stderr(log.try_clone().expect("the log can be shared"))
            .stdout(log)
            .spawn();
        self.process = Some(process.unwrap_or_else(|error| panic!("cannot run {}: {error}", line[0])));
        wait_until("the server starts", || {
            self.exit_status().is_some() || self.log()[earlier..].contains("Ready to accept connections")
        });
        if self.exit_status().is_some() {
            self.process = None;
            return Err(self.log().split_off(earlier));
        }
        Ok(())
    }

    /// Shuts down in good order. This flushes the AOF but saves no RDB: send `SAVE` first for that.
    #[track_caller]
    pub fn stop(&mut self) {
        assert_eq!(self.exit_status(), None, "the server has died");
        self.signal(libc::SIGTERM);
        self.signal(libc::SIGCONT);
        wait_until("the server exits", || self.exit_status().is_some());
        let status = self.exit_status();
        self.process = None;
        assert!(status.is_some_and(|status| status.success()), "the server ended with {status:?}");
    }

    /// [`Server::stop`], then [`Server::launch`]. Clients must connect again.
    #[track_caller]
    pub fn restart(&mut self) {
        self.stop();
        self.launch();
    }

    /// Ends the process with SIGKILL.
    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().and_then(|()| process.wait()).expect("our own child can be killed");
        }
    }

    /// Sends a signal, such as `libc::SIGSTOP` to freeze the server and `libc::SIGCONT` to thaw it.
    pub fn signal(&self, signal: libc::c_int) {
        // SAFETY: kill touches no memory, and the ID is that of our own child.
        assert_eq!(unsafe { libc::kill(self.pid() as libc::pid_t, signal) }, 0);
    }

    fn exit_status(&mut self) -> Option<ExitStatus> {
        self.process.as_mut().expect("the server was launched").try_wait().expect("our child can be polled")
    }

    /// A new RESP2 connection.
    #[track_caller]
    pub fn client(&self) -> Client {
        Client::connect(self.port).expect("the server takes connections")
    }

    /// Starts another server with the module, and returns once it is in step with this one.
    pub fn replica(&self, flags: &str) -> Server {
        let replica = Server::with(flags);
        replica.follow(self);
        replica
    }

    /// Makes this server a replica of `primary`, and returns once it is in step.
    #[track_caller]
    pub fn follow(&self, primary: &Server) {
        self.client().ok(format!("REPLICAOF 127.0.0.1 {}", primary.port));
        self.catch_up(primary);
    }

    /// Waits until this replica has applied all that `primary` has done so far.
    #[track_caller]
    pub fn catch_up(&self, primary: &Server) {
        let mut client = self.client();
        wait_until("the replica is linked", || client.info("replication").text("master_link_status") == "up");
        let target = primary.client().info("replication").number("master_repl_offset");
        wait_until("the replica catches up", || {
            client.info("replication").number("slave_repl_offset") >= target
        });
    }

    /// Waits until this replica holds exactly what `primary` does, and asserts that it refused nothing.
    #[track_caller]
    pub fn assert_mirrors(&self, primary: &Server) {
        wait_until("the replica's digest equals the primary's", || {
            self.catch_up(primary);
            self.client().digest() == primary.client().digest()
        });
        assert_eq!(self.client().info("xs").number("xs_apply_failures"), 0);
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub(super) fn bus_port(&self) -> u16 {
        self.bus_port
    }

    pub fn pid(&self) -> u32 {
        self.process.as_ref().expect("the server is running").id()
    }

    /// Where the server keeps its RDB and AOF files.
    pub fn dir(&self) -> &Path {
        self.directory.path()
    }

    /// All that the server has printed, over all its runs.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.log_path()).unwrap_or_default()).into_owned()
    }

    /// The lines that say why the server crashed or the module panicked, if either has.
    pub fn crash_cause(&self) -> Option<String> {
        let log = self.log();
        let lines = log.lines().skip(first_fault(&log)?).take(3);
        Some(lines.filter(|line| !line.contains("BUG REPORT START")).collect::<Vec<_>>().join(" "))
    }

    fn log_path(&self) -> PathBuf {
        self.dir().join("server.log")
    }
}

/// Where a crash of the server or one of its forks, or a panic in the module, begins in the log.
fn first_fault(log: &str) -> Option<usize> {
    log.lines().position(|line| line.contains("BUG REPORT START") || line.contains("panicked at"))
}

/// Kills the server and shows its log if the test is failing, even when it is the shutdown that fails it.
struct Aftermath<'a>(&'a mut Server);

impl Drop for Aftermath<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            self.0.kill();
            let log = self.0.log();
            let end = first_fault(&log).map_or(log.lines().count(), |line| line + SHOWN_LOG_LINES / 2);
            let shown: Vec<_> = log.lines().take(end).skip(end.saturating_sub(SHOWN_LOG_LINES)).collect();
            eprintln!("--- log of the server on port {} ---\n{}", self.0.port, shown.join("\n"));
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let aftermath = Aftermath(self);
        if !thread::panicking() {
            if aftermath.0.process.is_some() {
                aftermath.0.stop();
            }
            assert!(first_fault(&aftermath.0.log()).is_none(), "the server crashed or the module panicked");
        }
    }
}

fn words(line: &str) -> Vec<String> {
    shlex::split(line).unwrap_or_else(|| panic!("unbalanced quotes in {line}"))
}

/// Stays below the ports that the system gives to outgoing connections, which could otherwise take a
/// server's port while it restarts.
fn free_port() -> u16 {
    std::iter::repeat_with(|| rand::random_range(10_000..32_000))
        .take(1000)
        .find(|&port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok())
        .expect("some loopback port is free")
}
