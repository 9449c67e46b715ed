//! A private `nats-server` process with JetStream on.

use std::fs::{self, File};
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::wait_until;

pub struct Program {
    path: String,
    /// Such as `v2.9.10`.
    pub version: String,
}

impl Program {
    /// The first call installs the server if it is missing, so that only a run that needs it does.
    pub fn get() -> Result<&'static Program, String> {
        static PROGRAM: OnceLock<Result<Program, String>> = OnceLock::new();
        let find = || {
            let path = answer_of(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/setup.sh"), "nats")?;
            Ok(Program { version: answer_of(&path, "--version")?, path })
        };
        PROGRAM
            .get_or_init(find)
            .as_ref()
            .map_err(|error: &String| format!("{error}; --skip peers/ does without"))
    }

    fn has_sync_interval(&self) -> bool {
        let numbers =
            self.version.trim_start_matches('v').split('.').map_while(|part| part.parse::<u32>().ok());
        numbers.ge([2, 10])
    }

    /// How its durability compares with `appendfsync everysec`.
    pub fn syncing(&self) -> &'static str {
        match self.has_sync_interval() {
            true => "syncs every second, as the AOF does",
            false => "has no sync_interval, and so syncs less often than the AOF's once a second",
        }
    }
}

/// What a program prints, less any label before a colon.
fn answer_of(program: &str, argument: &str) -> Result<String, String> {
    let output = Command::new(program).arg(argument).stderr(Stdio::inherit()).output();
    let output = output.map_err(|error| format!("cannot run {program}: {error}"))?;
    let text = String::from_utf8_lossy(&output.stdout);
    let answer = text.trim().rsplit(": ").next().filter(|_| output.status.success());
    answer.map(String::from).ok_or_else(|| format!("{program} {argument} failed"))
}

/// On a loopback port of its own choice, with a temporary directory. Dropping it ends the process.
pub struct Server {
    process: Child,
    directory: TempDir,
}

impl Server {
    pub fn start(program: &Program) -> Server {
        let directory = TempDir::with_prefix("xstreams-nats-").expect("a temporary directory can be made");
        let (path, settings_path) = (directory.path(), directory.path().join("settings.conf"));
        let mut settings = json!({"host": "127.0.0.1", "port": -1, "ports_file_dir": path, "jetstream": {"store_dir": path}});
        if program.has_sync_interval() {
            settings["jetstream"]["sync_interval"] = "1s".into();
        }
        fs::write(&settings_path, format!("{settings:#}\n")).expect("the settings can be written");
        let log = File::create(path.join("server.log")).expect("the log opens");
        let process = Command::new(&program.path)
            .arg("--config")
            .arg(settings_path)
            .stdin(Stdio::null())
            .stderr(log)
            .spawn();
        let mut server = Server { process: process.expect("nats-server runs"), directory };
        wait_until("nats-server starts", || {
            assert!(matches!(server.process.try_wait(), Ok(None)), "nats-server ended:\n{}", server.log());
            server.announced_port().is_some()
        });
        server
    }

    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    pub fn port(&self) -> u16 {
        self.announced_port().expect("the server has started")
    }

    fn announced_port(&self) -> Option<u16> {
        let mut files = fs::read_dir(self.directory.path()).ok()?.flatten().map(|file| file.path());
        let file = files.find(|path| path.extension().is_some_and(|ending| ending == "ports"))?;
        let ports: Value = serde_json::from_slice(&fs::read(file).ok()?).ok()?;
        ports["nats"][0].as_str()?.rsplit(':').next()?.parse().ok()
    }

    fn log(&self) -> String {
        fs::read_to_string(self.directory.path().join("server.log")).unwrap_or_default()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // It may have ended by itself, and nothing is lost with it.
        _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
