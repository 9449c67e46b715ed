//! Keys that come and go, which give a server something to evict, expire, free lazily and defragment.

use std::sync::atomic::Ordering::SeqCst;
use std::thread::sleep;
use std::time::Duration;

use rand::Rng;
use rand::rngs::StdRng;

use super::link::Link;
use super::settings::Setting;
use super::workload::Workload;
use crate::support::Client;

const ORIGINAL: &str = "{soak}filler";
const HOUR_MS: u64 = 3_600_000;
const BALLAST_BYTES: usize = 500_000;
const PAUSE: Duration = Duration::from_millis(20);

/// A stream with a deadline, and with enough allocations that a server may free it on another thread.
pub fn create(client: &mut Client) {
    client.ok(format!("XS.ADD {ORIGINAL} * f v"));
    client.all_ok((0..70).map(|_| format!("XS.SCHEDULE ADD {ORIGINAL} AT {} f v", 1_u64 << 45)));
}

pub fn churn(workload: &Workload, mut rng: StdRng) {
    let mut link = Link::writer(workload.route);
    while workload.is_producing.load(SeqCst) {
        let [stream, doomed] = [(); 2].map(|()| format!("{ORIGINAL}:{}", rng.random_range(0..30)));
        let life_ms = if rng.random_ratio(1, 4) { rng.random_range(1..100) } else { HOUR_MS };
        let mut commands = vec![
            "MULTI".into(),
            format!("DEL {doomed}"),
            format!("COPY {ORIGINAL} {stream} REPLACE"),
            format!("XS.SCHEDULE ADD {stream} AT {} f v", crate::unix_ms() + rng.random_range(0..100)),
            format!("PEXPIRE {stream} {life_ms}"),
        ];
        if workload.route.setup.has(Setting::Eviction) {
            let ballast = format!("{{soak}}ballast:{}", rng.random::<u32>());
            commands.push(format!("SETRANGE {ballast} {BALLAST_BYTES} x"));
            commands.push(format!("PEXPIRE {ballast} {HOUR_MS}"));
        }
        commands.push("EXEC".into());
        link.sequence(&commands);
        sleep(PAUSE);
    }
}
