//! State that most streams and groups never use, and so should not pay for.

use std::ops::Deref;

/// A type with one shared, untouched value.
pub trait Vacant: Clone + 'static {
    fn vacant() -> &'static Self;
}

/// Reads as the vacant value, and takes one word until it is first edited.
#[derive(Clone, Debug)]
pub struct Lazy<T>(Option<Box<T>>);

impl<T> Default for Lazy<T> {
    fn default() -> Self {
        Lazy(None)
    }
}

impl<T: Vacant> Lazy<T> {
    pub fn edit(&mut self) -> &mut T {
        self.0.get_or_insert_with(|| Box::new(T::vacant().clone()))
    }

    pub fn edited(&self) -> Option<&T> {
        self.0.as_deref()
    }

    pub fn edited_mut(&mut self) -> Option<&mut T> {
        self.0.as_deref_mut()
    }

    pub fn heap_size(&self, inner: impl FnOnce(&T) -> usize) -> usize {
        self.edited().map_or(0, |value| crate::engine::base::memory::allocated(size_of::<T>()) + inner(value))
    }
}

impl<T: Vacant> Deref for Lazy<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.edited().unwrap_or(T::vacant())
    }
}
