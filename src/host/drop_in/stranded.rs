//! Readers that blocked in the native `XREAD` before the mode was switched on.
//!
//! One that waits on a missing key would never hear of a stream of ours there, and the server does not tell which keys
//! a client waits on. So when the mode first creates a stream, those still waiting time out, and read again through us.

use std::cell::Cell;

use crate::host::api::{Context, OwnedStr};
use crate::host::global::Global;

static MAY_EXIST: Global<Cell<bool>> = Global::new(Cell::new(false));

pub fn expect() {
    MAY_EXIST.set(true);
}

pub fn release(context: Context) {
    if !MAY_EXIST.replace(false) {
        return;
    }
    let Some(clients) = context.call(c"CLIENT", c"v", &[OwnedStr::new(b"LIST").borrow()]) else { return };
    let clients = String::from_utf8_lossy(clients.text().unwrap_or_default());
    for id in clients.lines().filter_map(blocked_reader) {
        let args = [OwnedStr::new(b"UNBLOCK"), OwnedStr::new(id.as_bytes())];
        context.call(c"CLIENT", c"v", &args.each_ref().map(OwnedStr::borrow));
    }
}

/// The ID in a line of `CLIENT LIST`, if that client is blocked in `XREAD`.
fn blocked_reader(line: &str) -> Option<&str> {
    let field = |name| line.split(' ').find_map(|field| field.strip_prefix(name));
    field("id=")
        .filter(|_| field("cmd=") == Some("xread") && field("flags=").is_some_and(|it| it.contains('b')))
}
