//! Choosing how replies reach the server: as encoded pieces, or with one call for each element.

use crate::host::sys::api::{self, Context};
use crate::host::sys::raw_call::RawCall;
use crate::host::sys::{raw_reply, settings};

/// Follows the setting. While that is off, the raw call is not even tried.
pub fn choose(_: Context) {
    // SAFETY: the argument proves that the lock is held. A setting's own context has no client, and so cannot call.
    let context = unsafe { Context::detached() };
    raw_reply::use_call(context, None);
    let Some(call) = settings::allows_raw_replies().then(RawCall::find).flatten() else { return };
    let expected = sample(context);
    raw_reply::use_call(context, Some(call));
    if expected.is_none() || sample(context) != expected {
        raw_reply::use_call(context, None);
        api::warn("raw replies failed their check on this server, so long replies will be slower");
    }
}

/// A reply that needs no key, and has both encoded elements and others.
fn sample(context: Context) -> Option<Vec<u8>> {
    context
        .call(c"XS.HELP", &[], &[])
        .filter(|reply| !reply.is_error())
        .map(|reply| reply.protocol().to_vec())
}
