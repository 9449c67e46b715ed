//! A block in the cache, and what its use says of its readers.

use std::rc::Rc;
use std::sync::{Arc, Weak};

use crate::engine::codec::{Packed, Unpacked};
use crate::engine::log::block::View;

pub struct CachedBlock {
    /// Keeps the block's address from coming to mean another.
    _block: Weak<Packed>,
    pub view: View<'static>,
    pub used: bool,
    /// The cache's `bytes_passed` when a reader last passed its middle.
    pub passed_at: Option<u64>,
    /// The entry that was read last before the block was opened anew.
    left_at: Option<usize>,
}

impl CachedBlock {
    pub fn new(block: &Arc<Packed>, view: View<'static>, left_at: Option<usize>) -> Self {
        CachedBlock { _block: Arc::downgrade(block), view, used: true, passed_at: None, left_at }
    }

    pub fn columns(&self) -> Option<&Unpacked> {
        if let View::Columns(columns) = &self.view { Some(columns) } else { None }
    }

    /// The entry that was read last.
    pub fn place(&self) -> Option<usize> {
        self.columns()?.entries_read().map(|read| read.1).or(self.left_at)
    }

    /// Whether someone is likely to come back: a reader who goes on, or one who asks for the same entries again and again.
    pub fn is_wanted(&self) -> bool {
        let Some(columns) = self.columns() else { return false };
        match columns.entries_read() {
            Some((_, last)) => self.left_at == Some(last) || self.follower().is_some(),
            None => columns.is_narrowed(),
        }
    }

    /// Keeps only the next few entries decoded, if a reader is going through the block.
    pub fn narrow(&mut self) {
        if let Some((index, is_backward)) = self.follower()
            && let Some(narrowed) = self.columns().and_then(|columns| columns.narrowed(index, is_backward))
        {
            (self.view, self.left_at) = (View::Columns(Rc::new(narrowed)), Some(index));
        }
    }

    /// Where its reader has got to, and whether backwards, if one has gone on from `left_at` and has further to go.
    fn follower(&self) -> Option<(usize, bool)> {
        let (columns, left_at) = (self.columns()?, self.left_at?);
        let (first, last) = columns.entries_read()?;
        let goes_on = first.abs_diff(left_at) == 1 && (1..columns.len() - 1).contains(&last);
        goes_on.then_some((last, last < left_at))
    }
}
