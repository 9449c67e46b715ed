//! What a key holds: a stream, and its bookings with the timer and the compressor.

pub mod data_type;
mod defrag;
pub mod key;
mod timetable;
pub mod totals;

use std::cell::{Cell, Ref, RefCell};
use std::ffi::c_int;
use std::sync::Arc;

use self::timetable::{ListedAt, Timetable};
use super::sys::api::{self, Context};
use super::sys::locked::Locked;
use super::sys::timer;
use crate::engine::base::memory::allocated;
use crate::engine::base::time::NEVER;
use crate::engine::log::Visit;
use crate::engine::stream::Stream;

/// A block is compressed at the second visit after it is sealed.
const VISIT_MS: u64 = 500;
/// A tail that entries trickle into is compressed once it has rested for this long.
const SLOW_VISIT_MS: u64 = 120_000;
/// A stream that has left its key is looked for this long before its deadline. Until then a command may well find it.
const LOOK_AHEAD_MS: u64 = 60_000;

/// By the wall clock.
pub static DEADLINES: Timetable<Value> = Timetable::new();
/// The compressor's, by [`timer::steady_ms`]. A stream is listed at `NEVER` while it waits for compression to be switched on.
pub static VISITS: Timetable<Value> = Timetable::new();

/// The key owns one `Arc` of it. The timer and the compressor know it by a `Weak`, whatever the key is called by then.
pub struct Value {
    stream: Locked<RefCell<Stream>>,
    bookings: Locked<Cell<Option<Box<Bookings>>>>,
}

#[derive(Default)]
pub struct Bookings {
    /// The database and name under which the stream was last seen, if it has deadlines.
    pub home: Option<(c_int, Box<[u8]>)>,
    pub deadline: ListedAt,
    /// It has left `home`, and has not been seen since.
    pub is_stray: bool,
    pub visit: ListedAt,
    is_visit_slow: bool,
    pub is_compressing: bool,
}

impl Value {
    pub fn new(stream: Stream) -> Arc<Value> {
        totals::count_created(stream.log().footprint());
        Arc::new(Value { stream: Locked::new(stream.into()), bookings: Locked::new(None.into()) })
    }

    pub fn stream<'a>(&'a self, context: Context<'a>) -> Ref<'a, Stream> {
        self.stream.get(context).borrow()
    }

    /// Changes the stream, and keeps the module-wide figures in step. `edit` must not let the server run other code.
    pub fn edit<T>(&self, context: Context, edit: impl FnOnce(&mut Stream) -> T) -> T {
        let stream = &mut *self.stream.get(context).borrow_mut();
        let before = stream.log().footprint();
        let result = edit(stream);
        totals::count_edited(before, stream.log().footprint());
        result
    }

    /// They take memory only while there are any.
    pub fn bookings<T>(&self, context: Context, change: impl FnOnce(&mut Bookings) -> T) -> T {
        let mut bookings = self.bookings.get(context).take().unwrap_or_default();
        let result = change(&mut bookings);
        let is_needed = bookings.home.is_some() || bookings.visit.is_some() || bookings.is_compressing;
        self.bookings.get(context).set(is_needed.then_some(bookings));
        result
    }

    pub fn is_stray(&self, context: Context) -> bool {
        let bookings = self.bookings.get(context).take();
        let is_stray = bookings.as_ref().is_some_and(|bookings| bookings.is_stray);
        self.bookings.get(context).set(bookings);
        is_stray
    }

    /// Has the timer and the compressor take up whatever the stream, seen at `home`, now needs of them.
    pub fn enlist<'k>(
        self: &Arc<Self>,
        context: Context,
        now: u64,
        home: impl FnOnce() -> (c_int, &'k [u8]),
    ) {
        let (deadline, visit) = {
            let stream = &mut *self.stream.get(context).borrow_mut();
            (stream.deadline(now), stream.log().next_visit())
        };
        if deadline != NEVER {
            self.book_deadline(context, deadline, home());
        } else if self.is_stray(context) {
            // The timer then finds nothing to do, and forgets it.
            self.book_deadline(context, now, home());
        }
        if let Some(visit) = visit {
            self.book_visit(context, visit);
        }
    }

    /// Notes where the stream is, and has the timer look at it by `time`.
    pub fn book_deadline(self: &Arc<Self>, context: Context, time: u64, (db, name): (c_int, &[u8])) {
        self.bookings(context, |bookings| {
            if bookings.home.as_ref().is_none_or(|home| (home.0, &*home.1) != (db, name)) {
                bookings.home = Some((db, name.into()));
            }
            bookings.is_stray = false;
        });
        self.look_by(context, time);
    }

    /// Has the timer look by `time` at a stream that has a home.
    pub fn look_by(self: &Arc<Self>, context: Context, time: u64) {
        if self.bookings(context, |bookings| DEADLINES.list_by(self, &mut bookings.deadline, time)) {
            timer::fire_by(context, time);
        }
    }

    /// The stream is leaving its key, and may live on under another.
    fn leave_home(self: &Arc<Self>, context: Context) {
        let deadline = self.bookings(context, |bookings| {
            bookings.is_stray = bookings.home.is_some();
            bookings.deadline
        });
        deadline.into_iter().for_each(|time| self.look_by(context, time.saturating_sub(LOOK_AHEAD_MS)));
    }

    pub fn book_visit(self: &Arc<Self>, context: Context, visit: Visit) {
        self.bookings(context, |bookings| {
            let is_booked = bookings.visit.is_some_and(|time| time != NEVER);
            if !is_booked || (visit == Visit::Soon && bookings.is_visit_slow) {
                bookings.is_visit_slow = visit == Visit::Eventually;
                let wait = if bookings.is_visit_slow { SLOW_VISIT_MS } else { VISIT_MS };
                VISITS.list_by(self, &mut bookings.visit, timer::steady_ms() + wait);
                timer::fire_by(context, api::wall_clock_ms() + wait);
            }
        });
    }

    fn memory_usage(&self, context: Context) -> usize {
        /// The `Arc`'s counts, and the server's own wrapper around a module's value.
        const WRAPPING: usize = 2 * size_of::<usize>();
        allocated(size_of::<Value>() + WRAPPING) + WRAPPING + self.stream(context).heap_size()
    }
}

impl Drop for Value {
    fn drop(&mut self) {
        totals::count_freed(self.stream.get_mut().get_mut().log().footprint());
        if let Some(bookings) = self.bookings.get_mut().take() {
            DEADLINES.remove(self, bookings.deadline);
            VISITS.remove(self, bookings.visit);
        }
    }
}
