//! Keeps the module from giving a power to a user whose rules were written without it in mind. A user who has our
//! commands by name is exempt.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use smallvec::SmallVec;

use super::{acl, probe};
use crate::command::Outcome;
use crate::command::table::{self, Access, COMMANDS, Command, KeyUse, Keys};
use crate::host::sys::api::{Context, OwnedStr, Str};
use crate::host::sys::capabilities;
use crate::host::sys::locked::Locked;

/// The words of a native call, with none where its key goes.
type Template = Rc<[Option<OwnedStr>]>;

/// By the name of our command. Redis 7.0 needs one for every call.
// SAFETY: a template is shared only for the length of a check.
static NATIVE_LIKES: Locked<RefCell<BTreeMap<&str, Option<Template>>>> =
    unsafe { Locked::sharing(RefCell::new(BTreeMap::new())) };

/// The server's own command of the same name or, if there is none, one with the same kind of power.
fn find_native_like(context: Context, command: &Command) -> Option<Template> {
    const KEY: &[u8] = b"<key>";
    let template =
        |words: &[&[u8]]| words.iter().map(|&word| (word != KEY).then(|| OwnedStr::new(word))).collect();
    let alike: &[u8] = match (command.access, command.keys) {
        (Access::Restore, _) if capabilities::has_command(context, &[b"restore"]) => {
            return Some(template(&[b"restore", KEY, b"0", b""]));
        }
        (Access::Help, _) => return None,
        (Access::Read, Keys::At([(_, KeyUse::Measure)])) => b"xs.len",
        (Access::Read, _) => b"xs.range",
        (Access::Write, _) => b"xs.trim",
        (Access::Grow | Access::Restore, _) => b"xs.add",
    };
    std::iter::once(command).chain(table::find(&[alike])).find_map(|command| {
        let (name, mut words) = (command.native_name(), command.sample(KEY));
        words[0] = name.as_bytes();
        let names = &words[..1 + usize::from(command.container().is_some())];
        capabilities::has_command(context, names).then(|| template(&words))
    })
}

/// Fails if the user has our commands wholesale, but may not run this one's native like on `key`.
fn check_native(context: Context, command: &Command, key: &[u8]) -> Outcome {
    let find = || find_native_like(context, command);
    let Some(like) = NATIVE_LIKES.get(context).borrow_mut().entry(command.name).or_insert_with(find).clone()
    else {
        return Ok(());
    };
    let key = OwnedStr::new(key);
    let argv: SmallVec<[Str; 8]> = like.iter().map(|word| word.as_ref().unwrap_or(&key).borrow()).collect();
    if acl::allows(context, &argv) || !probe::is_granted_wholesale(context) {
        return Ok(());
    }
    acl::check(context, &argv)
}

/// On Redis 7.0 `+@all` grants our commands, and no category takes them away again. The native commands' categories
/// stand in.
pub fn check_categories(context: Context, words: &[&[u8]], command: &Command) -> Outcome {
    // Of two keys, the last is the one that is written.
    command.keys_in(words).last().map_or(Ok(()), |key| check_native(context, command, words[key.0]))
}

/// An import brings a native stream within reach of our commands, so the user must be able to do natively all that they
/// then could. Through a copy they can only read it.
pub fn check_import(context: Context, source: &[u8], destination: &[u8]) -> Outcome {
    if !probe::is_granted_wholesale(context) {
        return Ok(());
    }
    let is_gained = |command: &&Command| match (command.access, command.keys) {
        _ if command.name == "xs.range" && source != destination => true,
        (Access::Restore, _) | (_, Keys::Converted | Keys::At([])) => false,
        _ => {
            (source == destination || !command.writes())
                && acl::allows_words(context, &command.sample(destination))
        }
    };
    COMMANDS.iter().filter(is_gained).try_for_each(|command| check_native(context, command, source))
}
