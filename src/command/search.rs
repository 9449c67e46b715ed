//! The one way in which long work yields: a command searches a step at a time, and the server runs others in between.

use super::call::Call;
use super::error::Outcome;
use super::server::Search;
use crate::engine::plan::Bookmark;

/// How far a command has got on each of its keys, by their positions.
#[derive(Default)]
pub struct Progress(Vec<(usize, Bookmark)>);

impl Call<'_> {
    /// Gives `use_it` the bookmark of the key at this position.
    pub(super) fn with_bookmark<T>(&self, key: usize, use_it: impl FnOnce(&mut Bookmark) -> T) -> T {
        let kept = &mut self.progress.borrow_mut().0;
        let place = kept.iter().position(|kept| kept.0 == key);
        let mut bookmark = place.map(|place| kept.swap_remove(place).1).unwrap_or_default();
        let result = use_it(&mut bookmark);
        if bookmark.has_begun() {
            kept.push((key, bookmark));
        }
        result
    }

    /// Runs `step` until it has an answer, or gives nothing if the command is to be run again later.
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
