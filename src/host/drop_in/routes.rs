//! Which native name leads to which of our commands.

use std::cell::{Cell, OnceCell, RefCell};
use std::ffi::CString;

use super::permission;
use crate::command::Outcome;
use crate::command::table::{COMMANDS, Command};
use crate::host::sys::api::{Context, OwnedStr, Str};
use crate::host::sys::capabilities;
use crate::host::sys::locked::Locked;

/// Served if the server has them. It does unless `rename-command` took them away, and then they stay away.
const COMMON: [&str; 15] = [
    "add",
    "len",
    "range",
    "revrange",
    "read",
    "readgroup",
    "ack",
    "pending",
    "claim",
    "autoclaim",
    "del",
    "trim",
    "setid",
    "group",
    "info",
];
/// Served on every server, though only Redis 8 has them.
const RECENT: [&str; 4] = ["delex", "ackdel", "nack", "cfgset"];
/// Subcommands that no server has.
const EXTRA: [&str; 2] = ["cfgset", "cfgget"];

pub struct Route {
    pub command: &'static Command,
    /// `xgroup`.
    pub name: CString,
    name_for_server: OwnedStr,
    pub subcommand: Option<&'static str>,
    /// `xS.GROUP`.
    pub new_name: NewName,
    /// The server has this command too.
    pub is_native: bool,
}

/// One string of the server's serves many calls, which spares each an allocation.
pub struct NewName {
    pub bytes: Vec<u8>,
    string: RefCell<OwnedStr>,
    shares: Cell<u16>,
}

impl NewName {
    fn new(bytes: Vec<u8>) -> NewName {
        NewName { string: OwnedStr::new(&bytes).into(), bytes, shares: Cell::new(0) }
    }

    pub fn share(&self) -> OwnedStr {
        // A transaction holds every reference at once, and the server's count of them has few bits.
        self.shares.set(self.shares.get().wrapping_add(1));
        if self.shares.get() == 0 {
            self.string.replace(OwnedStr::new(&self.bytes));
        }
        self.string.borrow().share()
    }
}

/// In step with the command table.
// SAFETY: the new names are shared only with the arguments of commands, which the filter hands to the server.
static ROUTES: Locked<OnceCell<Vec<Option<Route>>>> = unsafe { Locked::sharing(OnceCell::new()) };

pub fn learn(context: Context) {
    ROUTES.get(context).get_or_init(|| COMMANDS.iter().map(|command| Route::to(context, command)).collect());
}

pub fn at(context: Context<'_>, index: usize) -> Option<&Route> {
    ROUTES.get(context).get()?[index].as_ref()
}

pub fn all(context: Context<'_>) -> impl Iterator<Item = &Route> {
    ROUTES.get(context).get().map_or(&[][..], Vec::as_slice).iter().flatten()
}

impl Route {
    fn to(context: Context, command: &'static Command) -> Option<Route> {
        let mut parts = command.name.strip_prefix("xs.")?.split('|');
        let (stem, subcommand) = (parts.next()?, parts.next());
        let name = command.native_name();
        let is_present = capabilities::has_command(context, &[name.as_bytes()]);
        let is_served = RECENT.contains(&stem) || (COMMON.contains(&stem) && is_present);
        (is_served && subcommand != Some("help")).then(|| Route {
            command,
            name_for_server: OwnedStr::new(name.as_bytes()),
            name: CString::new(name).expect("the table has no NUL"),
            subcommand,
            new_name: NewName::new(format!("xS.{}", stem.to_ascii_uppercase()).into_bytes()),
            is_native: is_present && subcommand.is_none_or(|subcommand| !EXTRA.contains(&subcommand)),
        })
    }

    /// `XGROUP CFGSET`.
    pub fn label(&self) -> String {
        self.command.name.replacen("s.", "", 1).replace('|', " ").to_ascii_uppercase()
    }

    pub fn check_permission(&self, context: Context, argv: &[Str]) -> Outcome {
        if self.is_native { permission::check(context, self.name_for_server.borrow(), argv) } else { Ok(()) }
    }
}
