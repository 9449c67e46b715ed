//! Checks a rerouted call under the name it was sent with. The server checks only its new name.
//!
//! Finding a connection's user costs as much as the check, so it is kept over a run of rerouted calls. The user's rules
//! are read afresh each time.

use std::cell::{Cell, RefCell};

use smallvec::SmallVec;

use crate::command::Outcome;
use crate::host::access::acl;
use crate::host::sys::api::{Context, OwnedStr, Str};
use crate::host::sys::locked::Locked;
use crate::host::sys::settings;

/// The connection whose user's name is in `USER`.
static CLIENT: Locked<Cell<Option<u64>>> = Locked::new(Cell::new(None));
// SAFETY: the name is shared with nothing.
static USER: Locked<RefCell<Option<OwnedStr>>> = unsafe { Locked::sharing(RefCell::new(None)) };

/// For the filter to call on any other command, since that may log a connection in as someone else.
pub fn forget_user(context: Context) {
    CLIENT.get(context).set(None);
}

pub fn check(context: Context, name: Str, argv: &[Str]) -> Outcome {
    let mut sent = SmallVec::<[Str; 16]>::from_slice(argv);
    sent[0] = name;
    let client = Some(context.client_id());
    // The filter must get to see an `AUTH` that comes next. In a transaction it has seen it already.
    if CLIENT.get(context).get() != client && settings::drops_in() && context.may_block() {
        USER.get(context).replace(acl::user_of_connection(context));
        CLIENT.get(context).set(client);
    }
    let permits = |user: &OwnedStr| acl::permits(context, user.borrow(), &sent) == Some(true);
    if CLIENT.get(context).get() == client && USER.get(context).borrow().as_ref().is_some_and(permits) {
        Ok(())
    } else {
        acl::check(context, &sent)
    }
}
