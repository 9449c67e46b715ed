//! Each kind of state at two sizes. Results and linear memory are asserted; CPU time is only printed.

mod scenarios;

use std::fmt::Write;
use std::thread::sleep;
use std::time::Duration;

use crate::load::{used_memory, wait_for_compression};
use crate::meter::{Cost, quantile};
use crate::support::{Client, Server, wait_until};
use crate::{is_long, scaled};

/// In commands and replies, `%` stands for the size. In probes, `#` counts up from 1 and `@` roams from 1 to the size.
struct Scenario {
    unit: &'static str,
    short_sizes: [u64; 2],
    long_sizes: [u64; 2],
    /// Returns the clients that have to stay connected.
    fill: fn(&Server, &mut Client, u64) -> Vec<Client>,
    /// Commands and their replies.
    checks: &'static [(&'static str, &'static str)],
    /// Commands to time, in this order. `;` joins those that are timed as one.
    probes: &'static [&'static str],
}

struct Reading {
    bytes_each: f64,
    idle_micros_per_second: f64,
    probe_micros: Vec<f64>,
}

const ROUNDS: u64 = 5;

impl Scenario {
    fn run(&self) {
        let sizes = scaled(self.short_sizes, self.long_sizes);
        let [small, large] = sizes.map(|size| self.measure(size));
        let mut table = format!("\n| {} | {} | {} |\n|---|--:|--:|\n", self.unit, sizes[0], sizes[1]);
        let mut row =
            |name: &str, small: f64, large: f64| _ = writeln!(table, "| {name} | {small:.1} | {large:.1} |");
        row("bytes each", small.bytes_each, large.bytes_each);
        row("idle, µs a second", small.idle_micros_per_second, large.idle_micros_per_second);
        for (index, probe) in self.probes.iter().enumerate() {
            row(&format!("`{probe}`, µs"), small.probe_micros[index], large.probe_micros[index]);
        }
        println!("{table}");
        // Tables that double may be half empty at one size and full at the other.
        assert!(large.bytes_each <= 2.0 * small.bytes_each, "memory grows faster than the {}", self.unit);
    }

    fn measure(&self, size: u64) -> Reading {
        let server = Server::with("--latency-tracking no --maxclients 6000");
        let before = used_memory(&mut server.client());
        let _connected = (self.fill)(&server, &mut server.client(), size);
        let mut client = server.client();
        wait_for_compression(&mut client);
        if is_long() {
            wait_until("the cache is empty", || client.info("xs").number("xs_cache_bytes") == 0);
        }
        let bytes_each = (used_memory(&mut client) - before) as f64 / size as f64;
        let (mut idle, rest) = (Cost::default(), Duration::from_millis(scaled(10, 2000)));
        idle.add(server.pid(), || sleep(rest));
        let sized = |text: &str| text.replace('%', &size.to_string());
        self.checks.iter().for_each(|(command, reply)| client.check(sized(command), &sized(reply)));
        let probe_micros =
            self.probes.iter().map(|probe| time(&server, &mut client, &sized(probe), size)).collect();
        Reading {
            bytes_each,
            idle_micros_per_second: idle.process as f64 / 1e3 / rest.as_secs_f64(),
            probe_micros,
        }
    }
}

/// The main thread's CPU time for one run of a probe: the median of several pipelined rounds.
fn time(server: &Server, client: &mut Client, probe: &str, size: u64) -> f64 {
    let runs = scaled(2, 40);
    let round = |round| {
        let filled = (round * runs + 1..=(round + 1) * runs).map(|run: u64| {
            let roaming = 1 + run.wrapping_mul(0x9e37_79b9_7f4a_7c15) % size;
            probe.replace('#', &run.to_string()).replace('@', &roaming.to_string())
        });
        let commands: Vec<String> =
            filled.flat_map(|run| run.split(';').map(String::from).collect::<Vec<_>>()).collect();
        let mut cost = Cost::default();
        cost.add(server.pid(), || client.all_ok(commands));
        cost.main_thread as f64 / 1e3 / runs as f64
    };
    quantile((0..ROUNDS).map(round), 0.5)
}
