//! Readers that blocked in the native `XREAD` before the mode was switched on.
//!
//! One that waits on a missing key would never hear of a stream of ours there, and the server does not tell which keys
//! a client waits on. So when the next one is created, those still waiting time out, and read again through us.

use std::cell::Cell;

use crate::host::api::Context;
use crate::host::convert::readers;
use crate::host::global::Global;

static MAY_EXIST: Global<Cell<bool>> = Global::new(Cell::new(false));

pub fn expect() {
    MAY_EXIST.set(true);
}

/// Follows the creation of a stream.
pub fn release(context: Context) {
    if MAY_EXIST.replace(false) {
        readers::release_in(context, None);
    }
}
