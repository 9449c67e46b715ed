//! Tells the server of a command: its flags, keys, ACL categories and documentation.

use std::ffi::{CString, c_char, c_int};
use std::ptr;

use super::key_specs;
use crate::command::syntax::{self, Argument, Kind};
use crate::command::table::Keys;
use crate::host::sys::api::{Context, OK, raw};

pub type Handler =
    unsafe extern "C" fn(*mut raw::RedisModuleCtx, *mut *mut raw::RedisModuleString, c_int) -> c_int;

/// It joins no ACL category, since a rule that covers it would cover all its subcommands.
pub fn container(context: Context, name: &str, summary: &str) -> bool {
    let mut texts = Texts::default();
    // SAFETY: the context is that of the module's loading.
    unsafe {
        api!(RedisModule_CreateCommand)(context.raw(), texts.add(name), None, c"".as_ptr(), 0, 0, 0) == OK
            && describe(
                api!(RedisModule_GetCommand)(context.raw(), texts.add(name)),
                texts.info(summary, -2),
                "",
            )
    }
}

/// What the server is told of a command.
pub struct Declaration<'a> {
    pub name: &'a str,
    pub arity: c_int,
    pub flags: &'a str,
    pub categories: &'a str,
    pub keys: Keys,
    pub syntax: &'static str,
    pub summary: &'a str,
}

pub fn command(context: Context, command: &Declaration, handler: Handler) -> bool {
    let mut texts = Texts::default();
    let (name, flags) = (texts.add(command.name), texts.add(command.flags));
    let mut key_specs = key_specs::of(command.keys);
    let mut info = texts.info(command.summary, command.arity);
    info.key_specs = key_specs.as_mut_ptr();
    info.args = texts.arguments(&syntax::parse(command.syntax), &mut 0);
    // SAFETY: the context is that of the module's loading, and `texts` and `key_specs` outlive the calls.
    unsafe {
        let find = |name| api!(RedisModule_GetCommand)(context.raw(), name);
        let created = match command.name.split_once('|') {
            Some((parent, own)) => api!(RedisModule_CreateSubcommand)(
                find(texts.add(parent)),
                texts.add(own),
                Some(handler),
                flags,
                0,
                0,
                0,
            ),
            None => api!(RedisModule_CreateCommand)(context.raw(), name, Some(handler), flags, 0, 0, 0),
        };
        created == OK && describe(find(name), info, command.categories)
    }
}

/// # Safety
/// `command` was just created, and all that `info` points to is live.
unsafe fn describe(
    command: *mut raw::RedisModuleCommand,
    info: raw::RedisModuleCommandInfo,
    categories: &str,
) -> bool {
    let categories = CString::new(categories).expect("categories are plain words");
    // SAFETY: the server copies what it keeps. Redis 7.0 has no categories for modules.
    unsafe {
        api!(RedisModule_SetCommandInfo)(command, &info) == OK
            && raw::RedisModule_SetCommandACLCategories
                .is_none_or(|set| set(command, categories.as_ptr()) == OK)
    }
}

static INFO_VERSION: raw::RedisModuleCommandInfoVersion = raw::RedisModuleCommandInfoVersion {
    version: 1,
    sizeof_historyentry: size_of::<raw::RedisModuleCommandHistoryEntry>(),
    sizeof_keyspec: size_of::<raw::RedisModuleCommandKeySpec>(),
    sizeof_arg: size_of::<raw::RedisModuleCommandArg>(),
};

/// Keeps alive what one command's description points to.
#[derive(Default)]
struct Texts {
    strings: Vec<CString>,
    lists: Vec<Vec<raw::RedisModuleCommandArg>>,
}

impl Texts {
    fn add(&mut self, text: &str) -> *const c_char {
        self.strings.push(CString::new(text).expect("the table has no NUL"));
        self.strings[self.strings.len() - 1].as_ptr()
    }

    fn info(&mut self, summary: &str, arity: c_int) -> raw::RedisModuleCommandInfo {
        // SAFETY: the other members are pointers, for which null means none.
        raw::RedisModuleCommandInfo {
            version: &INFO_VERSION,
            summary: self.add(summary),
            arity,
            ..unsafe { std::mem::zeroed() }
        }
    }

    /// A list that ends with an empty argument. `keys` counts the key arguments so far.
    fn arguments(&mut self, arguments: &[Argument], keys: &mut c_int) -> *mut raw::RedisModuleCommandArg {
        if arguments.is_empty() {
            return ptr::null_mut();
        }
        // SAFETY: every member of an argument is a number or a pointer, and all zeros ends the list.
        let empty: raw::RedisModuleCommandArg = unsafe { std::mem::zeroed() };
        let describe = |argument: &Argument| {
            let (type_, parts) = match &argument.kind {
                Kind::Key => (raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_KEY, &[][..]),
                Kind::Integer => (raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_INTEGER, &[][..]),
                Kind::Text => (raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_STRING, &[][..]),
                Kind::Token => (raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_PURE_TOKEN, &[][..]),
                Kind::OneOf(parts) => (raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_ONEOF, &parts[..]),
                Kind::Block(parts) => (raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_BLOCK, &parts[..]),
            };
            let mut flags = if argument.is_optional { raw::REDISMODULE_CMD_ARG_OPTIONAL } else { 0 };
            if argument.repeats {
                flags |= raw::REDISMODULE_CMD_ARG_MULTIPLE
                    | argument.token.as_ref().map_or(0, |_| raw::REDISMODULE_CMD_ARG_MULTIPLE_TOKEN);
            }
            raw::RedisModuleCommandArg {
                name: self.add(&argument.name),
                type_,
                key_spec_index: if argument.kind == Kind::Key {
                    std::mem::replace(keys, *keys + 1)
                } else {
                    -1
                },
                token: argument.token.as_ref().map_or(ptr::null(), |token| self.add(token)),
                flags: flags as c_int,
                subargs: self.arguments(parts, keys),
                ..empty
            }
        };
        let mut list: Vec<_> = arguments.iter().map(describe).chain([empty]).collect();
        let start = list.as_mut_ptr();
        self.lists.push(list);
        start
    }
}
