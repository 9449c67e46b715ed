//! `APPLY`, which carries replication, AOF rewrites and slot migration.

use super::call::Call;
use super::error::Outcome;
use super::server::{Origin, Replication};
use crate::engine::log::Trust;
use crate::engine::record::{self, Step};
use crate::engine::report::Report;
use crate::engine::wire::Corrupt;

pub fn apply(call: &Call) -> Outcome {
    let origin = call.server.origin();
    let applied = match record::parse(call.args[2]) {
        Ok(steps) => replay(call, &steps, origin),
        Err(cause) => Ok(Err(cause)),
    };
    applied?.map_err(|cause| format!("ERR the record cannot be applied: {cause}"))?;
    call.reply.ok();
    Ok(())
}

fn replay(call: &Call, steps: &[Step], origin: Origin) -> Outcome<Result<(), Corrupt>> {
    let mut replayed = Ok(());
    call.server.write(1, &mut |stream, is_missing| {
        // A primary's records fit unless the replica has diverged already. A client's may stop halfway, so they are
        // tried on a copy, which shares the sealed blocks.
        let may_stop_halfway = steps.len() > 1 && !is_missing;
        let mut trial = (may_stop_halfway && origin == Origin::Client).then(|| stream.clone());
        let mut report = Report::default();
        replayed = trial.as_mut().unwrap_or(stream).replay(steps, is_missing, Trust::None, &mut report);
        let has_changed = replayed.is_ok() || (may_stop_halfway && trial.is_none());
        if let Some(trial) = trial.filter(|_| has_changed) {
            *stream = trial;
        }
        has_changed.then(|| {
            call.server.replicate(1, Replication::Verbatim(call.args[2]));
            report.events
        })
    })?;
    Ok(replayed)
}
