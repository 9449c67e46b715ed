//! Makes times comparable. Steps never share a millisecond, and commands set ages in whole hours, so a
//! timestamp stands for "so many hours before step n" on both sides.

use std::thread;
use std::time::{Duration, SystemTime};

use crate::support::Reply;

pub const HOUR_MS: i64 = 3_600_000;

/// Smaller timestamps were given as such, and larger ages count from one of those.
pub const ANCIENT_MS: i64 = 1_000_000_000_000;

#[derive(Default)]
pub struct Timeline {
    step_starts: Vec<i64>,
}

fn since_epoch() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().expect("the clock is past 1970")
}

fn whole_hours(ms: i64) -> i64 {
    (ms + HOUR_MS / 2) / HOUR_MS
}

impl Timeline {
    pub fn begin_step(&mut self) {
        thread::sleep(Duration::from_micros(u64::from(1000 - since_epoch().subsec_micros() % 1000)));
        self.step_starts.push(since_epoch().as_millis() as i64);
    }

    pub fn blur_timestamp(&self, reply: &mut Reply) {
        if let Reply::Int(time @ ANCIENT_MS..) = *reply {
            let hours = whole_hours(since_epoch().as_millis() as i64 - time);
            let step = self.step_starts.partition_point(|&start| start <= time + hours * HOUR_MS);
            *reply = Reply::Status(format!("step{step}-{hours}h").into_bytes());
        }
    }
}

pub fn blur_age(reply: &mut Reply) {
    match *reply {
        Reply::Int(ANCIENT_MS..) => *reply = Reply::Status(b"ancient".to_vec()),
        Reply::Int(age @ 0..) => *reply = Reply::Status(format!("{}h", whole_hours(age)).into_bytes()),
        _ => {}
    }
}
