//! Compresses an import's blocks on a second thread while the main one reads on.
//!
//! The compressor's own thread may have seconds of work queued, which the server cannot wait for. This one is kept
//! between imports, because the server's allocator keeps a counter for every thread that it has ever seen.

use std::cell::OnceCell;

use crate::engine::codec::Packer;
use crate::engine::log::{Job, Layout, Rewritten, Urgency};
use crate::host::sys::api::Context;
use crate::host::sys::locked::Locked;
use crate::host::sys::settings;
use crate::host::threads::compressor;
use crate::host::threads::worker::Worker;

/// Bounds the raw blocks that an import holds.
const MOST_JOBS_OUT: usize = 16;

type Importer = Worker<Job, Rewritten>;

/// Holds nothing if the thread could not be started.
static IMPORTER: Locked<OnceCell<Option<Importer>>> = Locked::new(OnceCell::new());

pub struct Packing<'a> {
    context: Context<'a>,
    jobs_out: usize,
}

impl<'a> Packing<'a> {
    pub fn new(context: Context<'a>) -> Self {
        Packing { context, jobs_out: 0 }
    }

    fn importer(&self) -> Option<&'a Importer> {
        IMPORTER.get(self.context).get_or_init(|| Worker::start("xs-importer", Job::run)).as_ref()
    }

    /// Hands over the blocks sealed since the last call.
    pub fn keep_up(&mut self, mut log: Layout) {
        if log.block_count() > 1
            && let Some(importer) = self.importer()
        {
            for job in log.jobs(Urgency::Hurry, settings::compresses(), usize::MAX) {
                importer.give(job);
                self.jobs_out += 1;
            }
            self.collect(MOST_JOBS_OUT, |result| log.install(result));
        }
    }

    /// Leaves the whole log compressed.
    pub fn finish(mut self, mut log: Layout) {
        self.collect(0, |result| log.install(result));
        let mut packer = None::<Packer>;
        // A tail is sealed once two visits have seen it unchanged.
        for _ in 0..2 * usize::from(log.wants_visit()) {
            for job in log.jobs(Urgency::Visit, settings::compresses(), usize::MAX) {
                compressor::run(job, packer.get_or_insert_default())
                    .into_iter()
                    .for_each(|it| log.install(it));
            }
        }
    }

    fn collect(&mut self, most_left_out: usize, mut take: impl FnMut(Rewritten)) {
        while self.jobs_out > most_left_out {
            self.importer().and_then(Worker::wait).into_iter().for_each(&mut take);
            self.jobs_out -= 1;
        }
    }
}

/// An import that fails leaves no results behind for the next one.
impl Drop for Packing<'_> {
    fn drop(&mut self) {
        self.collect(0, drop);
    }
}
