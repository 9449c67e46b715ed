//! Writes that may have to step over many needed entries, to find finished ones that can go.

use super::call::Call;
use super::error::Outcome;
use super::server::Search;
use crate::engine::base::work::Budget;
use crate::engine::plan::{Refusal, Txn};

impl Call<'_> {
    /// As [`Call::write`], for a plan that takes a budget. Gives nothing if the command is to be run again later.
    pub(super) fn write_with_room<T>(
        &self,
        key: usize,
        mut plan: impl FnMut(&mut Txn, bool, Budget) -> Result<T, Refusal>,
    ) -> Outcome<Option<T>> {
        self.search(|| Search { keys: key..key + 1, wait: None }, || self.try_with_room(key, &mut plan))
    }

    /// One step of [`Call::write_with_room`].
    pub(super) fn try_with_room<T>(
        &self,
        key: usize,
        mut plan: impl FnMut(&mut Txn, bool, Budget) -> Result<T, Refusal>,
    ) -> Outcome<Option<T>> {
        self.write(key, |txn, is_missing| {
            let mut budget = if is_missing { Budget::UNLIMITED } else { self.server.step() };
            loop {
                match plan(txn, is_missing, budget) {
                    Err(Refusal::Searching) if self.server.may_give_way() => return Ok(None),
                    Err(Refusal::Searching) => budget = Budget::UNLIMITED,
                    planned => return Ok(Some(planned?)),
                }
            }
        })
    }
}
