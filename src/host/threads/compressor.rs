//! The background thread, and the visits that feed it. It runs in every role, since it changes nothing logical.
//!
//! The thread sees only sealed blocks, which nothing changes. Its results enter a stream on the main thread.

use std::cell::RefCell;
use std::sync::{Arc, Weak};

use super::worker::{self, Worker};
use crate::engine::base::time::NEVER;
use crate::engine::codec::Packer;
use crate::engine::log::{Job, Rewritten, Urgency, Visit};
use crate::host::sys::api::{self, Context};
use crate::host::sys::locked::Locked;
use crate::host::sys::settings;
use crate::host::sys::timer::{self, TimeSlice};
use crate::host::value::{VISITS, Value, totals};

/// How often results are collected while the thread has work.
const COLLECT_MS: u64 = 2;
const JOBS_PER_BATCH: usize = 64;
const MOST_BATCHES_OUT: usize = 256;
/// Past this backlog, blocks no longer wait to go cold.
const HURRY_BYTES: u64 = 32 << 20;
/// Past this, a writer compresses as much as it adds.
const MOST_BACKLOG_BYTES: u64 = 256 << 20;

static FEEDER: Locked<RefCell<Option<Feeder>>> = Locked::new(RefCell::new(None));

type ForStream<T> = (Weak<Value>, Vec<T>);

/// The main thread's end.
struct Feeder {
    worker: Worker<ForStream<Job>, ForStream<Rewritten>>,
    batches_out: usize,
    /// For when the thread has fallen too far behind.
    own_packer: Option<Packer>,
}

pub fn start(context: Context) -> bool {
    let feeder = |worker| Feeder { worker, batches_out: 0, own_packer: None };
    FEEDER.get(context).replace(Worker::start("xs-compressor", run_batch).map(feeder));
    FEEDER.get(context).borrow().is_some()
}

fn run_batch((value, jobs): ForStream<Job>, packer: &mut Packer) -> ForStream<Rewritten> {
    let wanted = jobs.into_iter().take_while(|_| value.strong_count() > 0);
    let results = wanted.filter_map(|job| run(job, packer)).collect();
    (value, results)
}

/// A fault in compression is logged by the panic hook, and leaves the blocks as they are.
pub fn run(job: Job, packer: &mut Packer) -> Option<Rewritten> {
    worker::attempt(packer, |packer| job.run(packer))
}

fn with_feeder<T>(context: Context, use_it: impl FnOnce(&mut Feeder) -> T) -> T {
    use_it(FEEDER.get(context).borrow_mut().as_mut().expect("the thread is started while loading"))
}

/// Keeps the raw backlog bounded, after a write that added `new_blocks`.
pub fn keep_up(context: Context, value: &Arc<Value>, new_blocks: usize) {
    let backlog = totals::backlog_bytes();
    if backlog > MOST_BACKLOG_BYTES {
        with_feeder(context, |feeder| {
            let packer = feeder.own_packer.get_or_insert_default();
            let jobs =
                value.edit(context, |stream| stream.log_layout().jobs(Urgency::Hurry, true, new_blocks));
            install(context, value, jobs.into_iter().filter_map(|job| run(job, packer)));
        });
    }
    if backlog > HURRY_BYTES {
        with_feeder(context, |feeder| feeder.dispatch(context, value, Urgency::Hurry));
        timer::fire_by(context, api::wall_clock_ms() + COLLECT_MS);
    }
}

/// Takes up the streams that were passed over while compression was off.
pub fn resume(context: Context) {
    let listed: Vec<_> = std::iter::from_fn(|| VISITS.pop_due(NEVER)).collect();
    for value in &listed {
        value.bookings(context, |bookings| bookings.visit = None);
        value.book_visit(context, Visit::Soon);
    }
}

/// Collects results and makes the visits that are due. Returns how long until there is more to do.
pub fn serve(context: Context, slice: TimeSlice) -> u64 {
    with_feeder(context, |feeder| {
        while slice.remains()
            && let Some(batch) = feeder.worker.poll()
        {
            feeder.batches_out -= 1;
            let Some((Some(value), results)) = batch.map(|(value, results)| (value.upgrade(), results))
            else {
                continue;
            };
            install(context, &value, results);
            value.bookings(context, |bookings| bookings.is_compressing = false);
            feeder.dispatch(
                context,
                &value,
                if totals::backlog_bytes() > HURRY_BYTES { Urgency::Hurry } else { Urgency::Resume },
            );
        }
        let now = timer::steady_ms();
        while feeder.batches_out < MOST_BATCHES_OUT
            && slice.remains()
            && let Some(value) = VISITS.pop_due(now)
        {
            value.bookings(context, |bookings| bookings.visit = None);
            feeder.dispatch(context, &value, Urgency::Visit);
        }
        if feeder.batches_out > 0 {
            return COLLECT_MS;
        }
        feeder.own_packer = None;
        Some(VISITS.next_time()).filter(|&time| time != NEVER).map_or(NEVER, |time| time.saturating_sub(now))
    })
}

fn install(context: Context, value: &Value, results: impl IntoIterator<Item = Rewritten>) {
    results.into_iter().for_each(|result| value.edit(context, |stream| stream.log_layout().install(result)));
}

impl Feeder {
    /// Sends the thread a stream's next jobs, unless it has some of them already.
    fn dispatch(&mut self, context: Context, value: &Arc<Value>, urgency: Urgency) {
        let most =
            if value.bookings(context, |bookings| bookings.is_compressing) { 0 } else { JOBS_PER_BATCH };
        let compress = settings::compresses();
        let jobs = value.edit(context, |stream| stream.log_layout().jobs(urgency, compress, most));
        if !jobs.is_empty() {
            value.bookings(context, |bookings| bookings.is_compressing = true);
            self.worker.give((Arc::downgrade(value), jobs));
            self.batches_out += 1;
        }
        let visit = value.stream(context).log().next_visit();
        if let Some(visit) = visit {
            value.book_visit(context, visit);
        } else if value.stream(context).log().has_raw_left() {
            value.bookings(context, |bookings| VISITS.list_by(value, &mut bookings.visit, NEVER));
        }
    }
}
