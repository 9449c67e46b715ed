//! Keeps a conversion within the server's means: about a second of its time, and the memory it has left.

use super::task::Task;
use crate::command::{Error, Outcome};

const MOST_NANOSECONDS: u64 = 1_000_000_000;
/// The allocator is not asked about less.
const LEAST_PROBED_BYTES: u64 = 1 << 20;

/// Things to convert, or the nanoseconds that one of each takes. A count decides, so the clock has no say.
#[derive(Clone, Copy, Default)]
pub struct Workload {
    pub entries: u64,
    pub fields: u64,
    pub bytes: u64,
    /// Groups, consumers, pending entries and remembered appends.
    pub records: u64,
}

pub struct Guard {
    rates: Workload,
    is_forced: bool,
    /// What is left below `maxmemory`.
    room: u64,
    probed: u64,
}

impl Guard {
    pub fn new(task: Task, rates: Workload) -> Guard {
        let room = task.context.room_below_maxmemory().unwrap_or(u64::MAX);
        Guard { rates, is_forced: task.is_forced, room, probed: LEAST_PROBED_BYTES }
    }

    pub fn past_maxmemory(self) -> Guard {
        Guard { room: u64::MAX, ..self }
    }

    pub fn allow_work(&self, work: Workload) -> Outcome {
        let counts = |it: Workload| [it.entries, it.fields, it.bytes, it.records];
        let costs = counts(work).into_iter().zip(counts(self.rates)).map(|(n, rate)| n.saturating_mul(rate));
        if self.is_forced || costs.fold(0, u64::saturating_add) <= MOST_NANOSECONDS {
            return Ok(());
        }
        Err(Error::new(
            "ERR the stream is too large to convert within about a second, during which no other client is \
             served: trim it, or add FORCE",
        ))
    }

    /// Checks that the conversion may come to hold this much memory in all.
    pub fn allow_memory(&mut self, bytes: u64) -> Outcome {
        if bytes > self.room {
            let room = self.room;
            return Err(format!(
                "OOM the conversion needs more than the {room} bytes left below 'maxmemory'"
            )
            .into());
        }
        if bytes > self.probed {
            self.probed = bytes + bytes / 4;
            if !can_allocate(self.probed) {
                return Err(format!("OOM the system cannot give the conversion {bytes} bytes").into());
            }
        }
        Ok(())
    }
}

/// An ordinary allocation that fails ends the server. This one's pages are never touched.
fn can_allocate(bytes: u64) -> bool {
    // SAFETY: the block is freed at once, and freeing null does nothing.
    unsafe {
        let block = api!(RedisModule_TryAlloc)(bytes as usize);
        api!(RedisModule_Free)(block);
        !block.is_null()
    }
}
