//! The longest time for which the server's main thread serves nobody else.

use std::thread::{self, sleep};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::case::Goal::{self, AtMost, Beside};
use crate::run::Run;
use crate::support::Client;

/// The goal for a timer step, or a command with a short request and reply.
pub const SHORT_STEP: Goal = AtMost(5.0);
/// Work that a command leaves for the timer counts too.
const AFTERMATH: Duration = Duration::from_millis(50);

/// Two upper bounds, in milliseconds. A busy machine raises them for different reasons, so the lower one counts.
pub struct Stall {
    /// The most CPU time between two probes. It covers several steps if the prober had to wait for a core.
    between_probes: f64,
    /// The longest turn of the event loop by the wall clock. Redis 7.0 does not report it.
    longest_turn: Option<f64>,
}

/// Runs `work` on a connection of its own, while another keeps asking for the main thread's CPU time.
pub fn watch(run: &mut Run, work: impl FnOnce(&mut Client) + Send) -> Stall {
    let (mut client, prober) = (run.client(), &mut run.stage.admin);
    prober.ok("CONFIG RESETSTAT");
    let (mut spent, mut between_probes) = (main_thread_ms(prober), 0.0_f64);
    thread::scope(|scope| {
        let worker = scope.spawn(move || {
            work(&mut client);
            sleep(AFTERMATH);
        });
        let mut is_last = false;
        while !is_last {
            is_last = worker.is_finished();
            let before = std::mem::replace(&mut spent, main_thread_ms(prober));
            between_probes = between_probes.max(spent - before);
        }
    });
    let longest_turn = field(&prober.ok("INFO debug").text(), "eventloop_duration_max");
    Stall { between_probes, longest_turn: longest_turn.map(|micros| micros / 1e3) }
}

impl Stall {
    pub fn times(self, factor: f64) -> Stall {
        Stall {
            between_probes: self.between_probes * factor,
            longest_turn: self.longest_turn.map(|ms| ms * factor),
        }
    }

    pub fn record(self, run: &mut Run, goal: Goal) {
        run.record("", self.between_probes.min(self.longest_turn.unwrap_or(f64::MAX)), "ms", goal);
        run.record("CPU between probes", self.between_probes, "ms", Beside);
        self.longest_turn.into_iter().for_each(|ms| run.record("longest turn", ms, "ms", Beside));
    }
}

fn main_thread_ms(client: &mut Client) -> f64 {
    let info = client.ok(["INFO", "cpu"]).text();
    let seconds = |name| field(&info, name).expect("the server reports its main thread's CPU time");
    (seconds("used_cpu_user_main_thread") + seconds("used_cpu_sys_main_thread")) * 1e3
}

fn field(info: &str, name: &str) -> Option<f64> {
    info.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':')?.parse().ok())
}

pub fn unix_ms() -> f64 {
    SystemTime::now().duration_since(UNIX_EPOCH).expect("the clock is set").as_secs_f64() * 1e3
}
