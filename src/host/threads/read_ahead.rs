//! The thread that spells out compressed blocks just before a sequential reader gets to them. It is not the compressor's,
//! which can be busy for longer than a reader takes to arrive.

use super::worker::Worker;
use crate::engine::log::cache::{self, Decoded, ReadAhead, Request};

impl ReadAhead for Worker<Request, Decoded> {
    fn request(&self, request: Request) {
        self.give(request);
    }

    fn collect(&self) -> Option<Option<Decoded>> {
        self.poll()
    }
}

/// Serves the calling thread's cache.
pub fn start() -> bool {
    let worker = Worker::start("xs-read-ahead", |request: Request, _: &mut ()| request.run());
    worker.map(|worker| cache::read_ahead_with(Box::new(worker))).is_some()
}
