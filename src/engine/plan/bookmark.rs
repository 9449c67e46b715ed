//! Where a search stands between two steps.

#[derive(Clone, Debug, Default)]
pub struct Bookmark {}
