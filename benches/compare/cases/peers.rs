//! A leased work queue against NATS JetStream's, by the CPU time of all the server's threads per message.

use std::thread::sleep;
use std::time::Duration;

use super::cycle::{Load, WINDOW, WORK_QUEUE};
use crate::case::Goal::{self, Ratio, Unset};
use crate::case::{Baseline, Case};
use crate::data::words;
use crate::nats::{Program, Queue, Server};
use crate::pipe::{Expect, Id};
use crate::run::Run;

/// Those of [`WORK_QUEUE`].
const LEASE: Duration = Duration::from_secs(30);
const MOST_DELIVERIES: u32 = 5;
/// Workers acknowledge once they hold this many messages.
const IN_HAND: usize = 1000;
/// Stays on the clock, so that the last sync and any work that was put off count.
const AFTERMATH: Duration = Duration::from_millis(1100);

pub fn cases() -> Vec<Case> {
    let singly = Load { madd: false, ..WORK_QUEUE };
    vec![
        case("add", singly, 100, Ratio(3.0)),
        case("madd-100", WORK_QUEUE, 100, Ratio(8.0)),
        case("add-ack-1", singly, 1, Unset),
    ]
}

fn case(name: &str, load: Load, ids_per_ack: usize, goal: Goal) -> Case {
    let body = move |run: &mut Run, size: usize| {
        let program = Program::get().expect("it was found before the run");
        let (windows, window) = (size.div_ceil(WINDOW), WINDOW.min(size));
        match run.ours {
            true => ours(run, load, windows, window, ids_per_ack),
            false => jetstream(run, program, load, windows, window),
        }
        run.record(&program.version, run.cost.process as f64 / (windows * window) as f64, "ns", goal);
    };
    Case::new(format!("peers/jetstream-{name}"), 200_000, body).against(Baseline::JetStream).rounds(3)
}

fn ours(run: &mut Run, load: Load, windows: usize, window: usize, ids_per_ack: usize) {
    load.set_up(run);
    let adds = load.adds(run, &mut load.data.entries(), window);
    let read = format!("XREADGROUP GROUP g0 c COUNT {} STREAMS s0 >", load.count);
    let reads = run.batch_of(vec![read; IN_HAND / load.count], Expect::Ids(load.count));
    run.time_all(|run| {
        for _ in 0..windows {
            run.play(&adds, false);
            for _ in 0..window / IN_HAND {
                let ids = run.play(&reads, false);
                let acks = ids.chunks(ids_per_ack).map(|ids| format!("XACK s0 g0 {}", Id::join(ids)));
                run.prepare(acks, Expect::Sum(ids_per_ack));
            }
        }
        run.prepare(["XLEN s0"], Expect::Sum(0));
        sleep(AFTERMATH);
    });
}

/// A message is an entry's names and values, with spaces between them.
fn jetstream(run: &mut Run, program: &Program, load: Load, windows: usize, window: usize) {
    let payloads: Vec<_> = load.data.entries().take(window).map(|entry| words(&entry).join(&b' ')).collect();
    let server = Server::start(program);
    let mut queue = Queue::create(server.port(), LEASE, MOST_DELIVERIES);
    run.cost.add(server.pid(), || {
        for _ in 0..windows {
            queue.publish(&payloads);
            payloads.chunks(IN_HAND).for_each(|payloads| queue.consume(payloads, load.count));
        }
        queue.wait_until_drained();
        sleep(AFTERMATH);
    });
}
