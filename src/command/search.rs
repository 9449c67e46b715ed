//! The one way in which long work yields: a command searches a step at a time, and the server runs others in between.

use super::call::Call;
use super::error::Outcome;
use super::server::Search;
use crate::engine::plan::Bookmark;

/// How far a command has got on each of its keys. Empty until it first gives way.
#[derive(Default)]
pub struct Progress(Vec<Bookmark>);

impl Call<'_> {
    /// Runs `step` until it has an answer, or gives nothing if the command is to be run again later.
    #[inline]
    pub(super) fn search<'s, T>(
        &self,
        search: impl Fn() -> Search<'s>,
        mut step: impl FnMut() -> Outcome<Option<T>>,
    ) -> Outcome<Option<T>> {
        loop {
            let answer = step()?;
            if answer.is_some() || self.server.give_way(&search()) {
                return Ok(answer);
            }
        }
    }
}
