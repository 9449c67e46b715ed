//! Telling readers, watchers and subscribers what a command changed.

use std::ffi::CStr;

use crate::engine::report::{Event, Events, Scope};
use crate::host::blocking::{waiters, wake};
use crate::host::sys::api::{Context, Str};
use crate::host::value::Value;

/// In the order that they are sent.
const NOTIFICATIONS: [(Event, &CStr); 13] = [
    (Event::Added, c"xadd"),
    (Event::Deleted, c"xdel"),
    (Event::LastIdSet, c"xsetid"),
    (Event::Configured, c"xcfgset"),
    (Event::Scheduled, c"xschedule"),
    (Event::GroupCreated, c"xgroup-create"),
    (Event::GroupConfigured, c"xgroup-cfgset"),
    (Event::CursorSet, c"xgroup-setid"),
    (Event::GroupDestroyed, c"xgroup-destroy"),
    (Event::ConsumerCreated, c"xgroup-createconsumer"),
    (Event::ConsumerRemoved, c"xgroup-delconsumer"),
    (Event::Died, c"xdead"),
    (Event::Trimmed, c"xtrim"),
];

/// As natively, only these abort a `WATCH` and invalidate clients' caches.
const MODIFICATIONS: [Event; 4] = [Event::Created, Event::Added, Event::Trimmed, Event::Deleted];

/// Other modules' code may run here, so nothing may be borrowed.
pub fn announce(context: Context, name: Str, value: &Value, events: Events) {
    if waiters::with(context, |waiters| waiters.count()) > 0 {
        let stream = value.stream(context);
        match events.scope() {
            Scope::Nobody => {}
            Scope::Group(position) => {
                wake::readers(context, name.bytes(), &stream, Some(stream.group_at(position as usize).name()))
            }
            Scope::Everybody => wake::readers(context, name.bytes(), &stream, None),
        }
    }
    if events.is_empty() {
        return;
    }
    if MODIFICATIONS.iter().any(|&event| events.contains(event)) {
        context.signal_modified(name);
    }
    for (_, event) in NOTIFICATIONS.iter().filter(|notification| events.contains(notification.0)) {
        context.notify(event, name);
    }
}
