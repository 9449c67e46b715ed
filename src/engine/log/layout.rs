//! What may be done to a stream's log from outside the engine.

use super::{Job, Log, Rewritten, Urgency};

/// Changes where and how entries are stored, and cannot change the entries.
pub struct Layout<'a>(&'a mut Log);

impl<'a> Layout<'a> {
    pub(in crate::engine) fn of(log: &'a mut Log) -> Self {
        Layout(log)
    }

    pub fn block_count(&self) -> usize {
        self.0.block_count()
    }

    pub fn wants_visit(&self) -> bool {
        self.0.next_visit().is_some()
    }

    pub fn jobs(&mut self, urgency: Urgency, compress: bool, most: usize) -> Vec<Job> {
        self.0.jobs(urgency, compress, most)
    }

    pub fn install(&mut self, result: Rewritten) {
        self.0.install(result);
    }

    pub fn recall_jobs(&mut self) {
        self.0.recall_jobs();
    }

    pub fn relocate(
        &mut self,
        from: usize,
        relocate: &mut dyn FnMut(Box<[u8]>) -> Box<[u8]>,
        stop: &mut dyn FnMut() -> bool,
    ) -> Option<usize> {
        self.0.relocate(from, relocate, stop)
    }
}
