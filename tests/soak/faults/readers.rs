//! Clients that read without a group.

use std::sync::atomic::Ordering::SeqCst;
use std::thread::sleep;
use std::time::Duration;

use rand::Rng;
use rand::rngs::StdRng;

use super::history::{Entry, Kind, Tour};
use super::link::{Link, Role};
use super::workload::{CAPPED, KEPT, Workload, fields};

const PAUSE: Duration = Duration::from_millis(10);
const POLLS_AT_ONCE: usize = 32;

/// Follows a stream from its start, now blocking and now not.
pub fn follow(workload: &Workload, stream: &'static str, role: Role, mut rng: StdRng) {
    let (mut link, mut tour) = (Link::reader(workload.route, role), Tour::default());
    while workload.is_working.load(SeqCst) {
        let prefix = match stream {
            KEPT if rng.random() => "XS.",
            KEPT => workload.route.setup.prefix(),
            _ => "X",
        };
        let (block, (ms, seq)) = (if rng.random() { "BLOCK 50" } else { "" }, tour.reached);
        let read = format!("{prefix}READ COUNT 100 {block} STREAMS {stream} {ms}-{seq}");
        if let Some(reply) = link.call(read).filter(|reply| !reply.is_nil()) {
            // These are no sightings: a failover may yet undo an append that nobody has confirmed.
            for entry in reply[0][1].items().iter().map(Entry::parse) {
                if entry.id <= tour.reached || entry.fields != fields(entry.tag) {
                    let what = format!("{entry:?} was read from {stream} after {:?}", tour.reached);
                    workload.history().violations.push((Kind::Altered, what));
                }
                tour.reached = entry.id;
                tour.seen.insert(entry.tag);
            }
        }
        sleep(PAUSE);
    }
    // The ledger's IDs do not follow the clock, so after a failover a new one can be behind a reader.
    if stream == KEPT {
        workload.history().tours.push(tour);
    }
}

/// Keeps an I/O thread parsing our commands while the main thread runs the others' writes.
pub fn poll(workload: &Workload) {
    let mut link = Link::reader(workload.route, Role::Primary);
    let reads = vec![format!("XS.READ COUNT 1 STREAMS {KEPT} {CAPPED} $ $"); POLLS_AT_ONCE];
    while workload.is_producing.load(SeqCst) {
        for reply in link.pipeline(&reads).into_iter().flatten() {
            assert!(reply.is_nil(), "a read from the end gave {reply}");
        }
        sleep(PAUSE);
    }
}
