//! CPU time as the Linux scheduler counts it, and order statistics.

use std::fs;
use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

/// How long a reading waits for a busy server to go idle.
const IDLE_WAIT: Duration = Duration::from_millis(20);

/// Nanoseconds spent.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub main_thread: u64,
    pub process: u64,
    pub wall: u64,
}

impl Cost {
    /// Adds what the server with this process ID spends while `work` runs.
    pub fn add<T>(&mut self, pid: u32, work: impl FnOnce() -> T) -> T {
        let before = cpu_time(pid);
        let started = Instant::now();
        let result = work();
        self.wall += started.elapsed().as_nanos() as u64;
        let after = cpu_time(pid);
        self.main_thread += after.0 - before.0;
        self.process += after.1.saturating_sub(before.1);
        result
    }
}

/// Of the main thread and of the whole process.
fn cpu_time(pid: u32) -> (u64, u64) {
    // A thread's counter is exact only while it sleeps; a running one's lags by up to a scheduler tick.
    let started = Instant::now();
    while is_running(pid) && started.elapsed() < IDLE_WAIT {
        sleep(Duration::from_micros(50));
    }
    let threads = fs::read_dir(format!("/proc/{pid}/task")).expect("the benchmark needs Linux's /proc");
    let process = threads.flatten().filter_map(|thread| schedstat(thread.path())).sum();
    (schedstat(format!("/proc/{pid}")).expect("the kernel keeps schedstat"), process)
}

fn is_running(pid: u32) -> bool {
    let stat = fs::read_to_string(format!("/proc/{pid}/task/{pid}/stat")).unwrap_or_default();
    stat.rsplit_once(") ").is_some_and(|(_, rest)| rest.starts_with('R'))
}

fn schedstat(thread: impl AsRef<Path>) -> Option<u64> {
    fs::read_to_string(thread.as_ref().join("schedstat")).ok()?.split(' ').next()?.parse().ok()
}

/// The value that `share` of the values do not exceed.
pub fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut sorted: Vec<f64> = values.into_iter().collect();
    sorted.sort_by(f64::total_cmp);
    sorted[((sorted.len() - 1) as f64 * share).round() as usize]
}

pub fn micros_at(times: &[Duration], share: f64) -> f64 {
    quantile(times.iter().map(|time| time.as_secs_f64() * 1e6), share)
}
