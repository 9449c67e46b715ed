//! The background thread, and the visits that feed it. It runs in every role, since it changes nothing logical.
//!
//! The thread sees only sealed blocks, which nothing changes. Its results enter a stream on the main thread.

use std::cell::RefCell;
use std::sync::{Arc, Weak};
use std::time::Instant;

use super::agenda::Agenda;
use super::global::Global;
use super::timer::{self, Budget};
use super::value::Value;
use super::worker::{self, Worker};
use super::{api, info, settings};
use crate::engine::base::time::NEVER;
use crate::engine::codec::Packer;
use crate::engine::log::{Job, Rewritten, Urgency};

/// A block is compressed at the second visit after it is sealed.
const VISIT_MS: u64 = 500;
/// How often results are collected while the thread has work.
const COLLECT_MS: u64 = 2;
const JOBS_PER_BATCH: usize = 64;
const MOST_BATCHES_OUT: usize = 256;
/// Past this backlog, blocks no longer wait to go cold.
const HURRY_BYTES: u64 = 32 << 20;
/// Past this, a writer compresses as much as it adds.
const MOST_BACKLOG_BYTES: u64 = 256 << 20;

/// By [`Link::clock_ms`]. A stream is listed at `NEVER` while it waits for compression to be switched on.
pub static AGENDA: Agenda = Agenda::new();
static LINK: Global<RefCell<Option<Link>>> = Global::new(RefCell::new(None));

type Batch<T> = (Weak<Value>, Vec<T>);

/// The main thread's end.
struct Link {
    worker: Worker<Batch<Job>, Batch<Rewritten>>,
    batches_out: usize,
    started: Instant,
    /// For when the thread has fallen too far behind.
    own_packer: Option<Packer>,
}

pub fn start() -> bool {
    let link = |worker| Link { worker, batches_out: 0, started: Instant::now(), own_packer: None };
    LINK.replace(Worker::start("xs-compressor", run_batch).map(link));
    LINK.borrow().is_some()
}

fn run_batch((value, jobs): Batch<Job>, packer: &mut Packer) -> Batch<Rewritten> {
    let wanted = jobs.into_iter().take_while(|_| value.strong_count() > 0);
    let results = wanted.filter_map(|job| run(job, packer)).collect();
    (value, results)
}

/// A fault in compression is logged by the panic hook, and leaves the blocks as they are.
pub fn run(job: Job, packer: &mut Packer) -> Option<Rewritten> {
    worker::attempt(packer, |packer| job.run(packer))
}

fn with_link<T>(use_it: impl FnOnce(&mut Link) -> T) -> T {
    use_it(LINK.borrow_mut().as_mut().expect("the thread is started while loading"))
}

#[inline]
pub fn book_visit(value: &Arc<Value>) {
    if value.plan(|plans| plans.visit.is_none_or(|time| time == NEVER)) {
        with_link(|link| link.book(value));
        timer::fire_by(api::wall_clock_ms() + VISIT_MS);
    }
}

/// Keeps the raw backlog bounded, after a write that added `new_blocks`.
pub fn keep_up(value: &Arc<Value>, new_blocks: usize) {
    let backlog = info::backlog_bytes();
    if backlog > MOST_BACKLOG_BYTES {
        with_link(|link| {
            let packer = link.own_packer.get_or_insert_default();
            let jobs = value.edit(|stream| stream.log_layout().jobs(Urgency::Hurry, true, new_blocks));
            install(value, jobs.into_iter().filter_map(|job| run(job, packer)));
        });
    }
    if backlog > HURRY_BYTES {
        with_link(|link| link.dispatch(value, Urgency::Hurry));
        timer::fire_by(api::wall_clock_ms() + COLLECT_MS);
    }
}

/// Takes up the streams that were passed over while compression was off.
pub fn resume() {
    let listed: Vec<_> = std::iter::from_fn(|| AGENDA.pop_due(NEVER)).collect();
    for value in &listed {
        value.plan(|plans| plans.visit = None);
        book_visit(value);
    }
}

/// Collects results and makes the visits that are due. Returns how long until there is more to do.
pub fn serve(budget: Budget) -> u64 {
    with_link(|link| {
        while budget.remains()
            && let Some(batch) = link.worker.poll()
        {
            link.batches_out -= 1;
            let Some((Some(value), results)) = batch.map(|(value, results)| (value.upgrade(), results))
            else {
                continue;
            };
            install(&value, results);
            value.plan(|plans| plans.is_compressing = false);
            link.dispatch(
                &value,
                if info::backlog_bytes() > HURRY_BYTES { Urgency::Hurry } else { Urgency::Resume },
            );
        }
        let now = link.clock_ms();
        while link.batches_out < MOST_BATCHES_OUT
            && budget.remains()
            && let Some(value) = AGENDA.pop_due(now)
        {
            value.plan(|plans| plans.visit = None);
            link.dispatch(&value, Urgency::Visit);
        }
        if link.batches_out > 0 {
            return COLLECT_MS;
        }
        link.own_packer = None;
        Some(AGENDA.next_time()).filter(|&time| time != NEVER).map_or(NEVER, |time| time.saturating_sub(now))
    })
}

fn install(value: &Value, results: impl IntoIterator<Item = Rewritten>) {
    results.into_iter().for_each(|result| value.edit(|stream| stream.log_layout().install(result)));
}

impl Link {
    fn clock_ms(&self) -> u64 {
        self.started.elapsed().as_millis() as u64
    }

    fn book(&self, value: &Arc<Value>) {
        value.plan(|plans| AGENDA.list_by(value, &mut plans.visit, self.clock_ms() + VISIT_MS));
    }

    /// Sends the thread a stream's next jobs, unless it has some of them already.
    fn dispatch(&mut self, value: &Arc<Value>, urgency: Urgency) {
        let most = if value.plan(|plans| plans.is_compressing) { 0 } else { JOBS_PER_BATCH };
        let compress = settings::compresses();
        let jobs = value.edit(|stream| stream.log_layout().jobs(urgency, compress, most));
        if !jobs.is_empty() {
            value.plan(|plans| plans.is_compressing = true);
            self.worker.give((Arc::downgrade(value), jobs));
            self.batches_out += 1;
        }
        if value.stream().log().wants_visit() {
            self.book(value);
        } else if value.stream().log().has_raw_left() {
            value.plan(|plans| AGENDA.list_by(value, &mut plans.visit, NEVER));
        }
    }
}
