//! What a key holds: a stream, and the module's plans for it.

use std::cell::{Cell, Ref, RefCell};
use std::ffi::c_int;
use std::sync::Arc;

use super::agenda::Listing;
use super::{compressor, deadlines, info};
use crate::engine::base::memory::allocated;
use crate::engine::stream::Stream;

/// The key owns one `Arc` of it. The timer and the compressor know it by a `Weak`, whatever the key is called by then.
pub struct Value {
    stream: RefCell<Stream>,
    plans: Cell<Option<Box<Plans>>>,
}

// SAFETY: the cells are used only under the server's lock. Another thread can do no more than drop a reference, and
// reaches the contents only if that was the last.
unsafe impl Sync for Value {}

#[derive(Default)]
pub struct Plans {
    /// The database and name under which the stream was last seen, if it has deadlines.
    pub home: Option<(c_int, Box<[u8]>)>,
    pub deadline: Listing,
    /// It is no longer at `home`, and is being looked for.
    pub is_stray: bool,
    pub visit: Listing,
    pub is_compressing: bool,
}

impl Value {
    pub fn new(stream: Stream) -> Arc<Value> {
        info::count_created(stream.log().footprint());
        Arc::new(Value { stream: RefCell::new(stream), plans: Cell::new(None) })
    }

    pub fn stream(&self) -> Ref<'_, Stream> {
        self.stream.borrow()
    }

    /// Changes the stream, and keeps the module-wide figures in step. `edit` must not let the server run other code.
    #[inline]
    pub fn edit<T>(&self, edit: impl FnOnce(&mut Stream) -> T) -> T {
        let stream = &mut *self.stream.borrow_mut();
        let before = stream.log().footprint();
        let result = edit(stream);
        info::count_edited(before, stream.log().footprint());
        result
    }

    #[inline]
    pub fn plan<T>(&self, plan: impl FnOnce(&mut Plans) -> T) -> T {
        let mut plans = self.plans.take().unwrap_or_default();
        let result = plan(&mut plans);
        let is_needed = plans.home.is_some() || plans.visit.is_some() || plans.is_compressing;
        self.plans.set(is_needed.then_some(plans));
        result
    }

    /// Has the timer and the compressor take up whatever the stream, seen at `home`, now needs of them.
    #[inline]
    pub fn enlist<'k>(self: &Arc<Self>, now: u64, home: impl FnOnce() -> (c_int, &'k [u8])) {
        let (deadline, wants_visit) = {
            let stream = &mut *self.stream.borrow_mut();
            (stream.deadline(now), stream.log().wants_visit())
        };
        deadlines::track(self, deadline, home);
        if wants_visit {
            compressor::book_visit(self);
        }
    }

    pub fn memory_usage(&self) -> usize {
        /// The `Arc`'s counts, and the server's own wrapper around a module's value.
        const WRAPPING: usize = 2 * size_of::<usize>();
        allocated(size_of::<Value>() + WRAPPING) + WRAPPING + self.stream().heap_size()
    }
}

impl Drop for Value {
    fn drop(&mut self) {
        info::count_freed(self.stream.get_mut().log().footprint());
        if let Some(plans) = self.plans.take() {
            deadlines::AGENDA.remove(self, plans.deadline);
            compressor::AGENDA.remove(self, plans.visit);
        }
    }
}
