//! Readers that blocked in the native `XREAD` before drop-in mode was switched on.
//!
//! One that waits on a missing key would never hear of a stream of ours there, and the server does not tell which keys
//! a client waits on. So when the next one is created, those still waiting time out, and read again through us.

use std::cell::Cell;

use super::readers;
use crate::host::sys::api::Context;
use crate::host::sys::locked::Locked;

static MAY_EXIST: Locked<Cell<bool>> = Locked::new(Cell::new(false));

pub fn expect(context: Context) {
    MAY_EXIST.get(context).set(true);
}

/// Follows the creation of a stream.
pub fn release(context: Context) {
    if MAY_EXIST.get(context).replace(false) {
        readers::release_in(context, None);
    }
}
