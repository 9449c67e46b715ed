//! Compresses an import's blocks on a second thread while the main one reads on.
//!
//! The compressor's own thread may have seconds of work queued, which the server cannot wait for. This one is kept
//! between imports, because the server's allocator keeps a counter for every thread that it has ever seen.

use std::cell::OnceCell;

use crate::engine::codec::Packer;
use crate::engine::log::{Job, Layout, Rewritten, Urgency};
use crate::host::global::Global;
use crate::host::worker::Worker;
use crate::host::{compressor, settings};

/// Bounds the raw blocks that an import holds.
const MOST_JOBS_OUT: usize = 16;

type Importer = Worker<Job, Rewritten>;

/// Holds nothing if the thread could not be started.
static IMPORTER: Global<OnceCell<Option<Importer>>> = Global::new(OnceCell::new());

fn importer() -> Option<&'static Importer> {
    IMPORTER.get_or_init(|| Worker::start("xs-importer", Job::run)).as_ref()
}

#[derive(Default)]
pub struct Packing {
    jobs_out: usize,
}

impl Packing {
    /// Hands over the blocks sealed since the last call.
    pub fn keep_up(&mut self, mut log: Layout) {
        if log.block_count() > 1
            && let Some(importer) = importer()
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
            importer().and_then(Worker::wait).into_iter().for_each(&mut take);
            self.jobs_out -= 1;
        }
    }
}

/// An import that fails leaves no results behind for the next one.
impl Drop for Packing {
    fn drop(&mut self) {
        self.collect(0, drop);
    }
}
