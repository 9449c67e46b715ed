//! What the module does when no client asks: at the timer's ticks and the server's events.

mod deadlines;
pub mod events;
pub mod strays;
pub mod tick;
