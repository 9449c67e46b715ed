//! Registers the command table: flags, keys, ACL categories and documentation.

use std::ffi::{CString, c_char, c_int};
use std::ptr;

use super::api::{self, Context, OK, Str, raw};
use super::drop_in;
use super::session::Session;
use crate::command::syntax::{self, Argument, Kind};
use crate::command::table::{Access, COMMANDS, CONTAINERS, Command, KeyUse, Keys, Pace};

pub type Handler =
    unsafe extern "C" fn(*mut raw::RedisModuleCtx, *mut *mut raw::RedisModuleString, c_int) -> c_int;

/// The server tells a handler nothing but the arguments, so each command has its own, which knows its place in the table.
macro_rules! handlers {
    ($($row:literal)*) => {
        [$(
            handle::<{ $row * 8 }>, handle::<{ $row * 8 + 1 }>, handle::<{ $row * 8 + 2 }>, handle::<{ $row * 8 + 3 }>,
            handle::<{ $row * 8 + 4 }>, handle::<{ $row * 8 + 5 }>, handle::<{ $row * 8 + 6 }>, handle::<{ $row * 8 + 7 }>,
        )*]
    };
}

const HANDLERS: [Handler; 56] = handlers!(0 1 2 3 4 5 6);
const _: () = assert!(COMMANDS.len() <= HANDLERS.len());

unsafe extern "C" fn handle<const INDEX: usize>(
    context: *mut raw::RedisModuleCtx,
    argv: *mut *mut raw::RedisModuleString,
    argc: c_int,
) -> c_int {
    // SAFETY: the context and the arguments last for this callback.
    unsafe { dispatch(Context::new(context), Str::arguments(argv, argc), INDEX) };
    OK
}

#[inline(never)]
fn dispatch(context: Context, argv: &[Str], index: usize) {
    let command = &COMMANDS[index];
    // SAFETY: the context is live.
    let asks_for_keys = || unsafe { api!(RedisModule_IsKeysPositionRequest)(context.raw()) } != 0;
    api::with_words(argv, |words| {
        if finds_own_keys(command) && asks_for_keys() {
            declare_keys(context, command, words);
        } else if let Some(route) = drop_in::route(words[0], index) {
            drop_in::serve(context, argv, words, route);
        } else {
            Session::run(context, argv, words, command);
        }
    });
}

fn declare_keys(context: Context, command: &Command, words: &[&[u8]]) {
    for &(position, key_use) in &command.keys_in(words) {
        let (position, flags) = (position as c_int, key_flags(key_use) as c_int);
        // SAFETY: the context is that of a request for key positions.
        unsafe { api!(RedisModule_KeyAtPosWithFlags)(context.raw(), position, flags) };
    }
}

/// Cluster routing looks at the first key spec alone, and only if that is a fixed position.
fn finds_own_keys(command: &Command) -> bool {
    !matches!(command.keys, Keys::At([] | [_]))
}

pub fn commands(context: Context) -> bool {
    CONTAINERS.iter().all(|(name, summary)| container(context, name, summary))
        && COMMANDS.iter().zip(HANDLERS).all(|(command, handler)| register(context, command, handler))
}

/// It joins no ACL category, since a rule that covers it would cover all its subcommands.
fn container(context: Context, name: &str, summary: &str) -> bool {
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

fn register(context: Context, command: &Command, handler: Handler) -> bool {
    let (flags, categories) = &standing(command);
    let Command { name, arity, keys, syntax, summary, .. } = *command;
    declare(context, &Declaration { name, arity, flags, categories, keys, syntax, summary }, handler)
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

pub fn declare(context: Context, command: &Declaration, handler: Handler) -> bool {
    let mut texts = Texts::default();
    let (name, flags) = (texts.add(command.name), texts.add(command.flags));
    let mut key_specs = key_specs(command.keys);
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

/// A command's flags and its ACL categories.
fn standing(command: &Command) -> (String, String) {
    let (flags, categories) = match command.access {
        Access::Help => ("allow-loading allow-stale", "stream"),
        Access::Read => ("readonly", "read stream"),
        Access::Write => ("write", "write stream"),
        Access::Grow => ("write deny-oom", "write stream"),
        Access::Restore => ("write deny-oom", "write dangerous"),
    };
    let (pace_flags, pace_categories) = match command.pace {
        Pace::Fast => ("fast", "fast"),
        Pace::Slow => ("", "slow"),
        Pace::Blocking => ("blocking", "slow blocking"),
    };
    let key_flags = if finds_own_keys(command) { "getkeys-api" } else { "" };
    let flags: Vec<_> = [flags, pace_flags, key_flags].into_iter().filter(|it| !it.is_empty()).collect();
    (flags.join(" "), format!("{categories} {pace_categories}"))
}

fn key_flags(key_use: KeyUse) -> u32 {
    match key_use {
        KeyUse::Measure => raw::REDISMODULE_CMD_KEY_RO,
        KeyUse::Read => raw::REDISMODULE_CMD_KEY_RO | raw::REDISMODULE_CMD_KEY_ACCESS,
        KeyUse::Insert => raw::REDISMODULE_CMD_KEY_RW | raw::REDISMODULE_CMD_KEY_INSERT,
        KeyUse::Update => raw::REDISMODULE_CMD_KEY_RW | raw::REDISMODULE_CMD_KEY_UPDATE,
        KeyUse::Delete => raw::REDISMODULE_CMD_KEY_RW | raw::REDISMODULE_CMD_KEY_DELETE,
        KeyUse::ReadUpdate => {
            raw::REDISMODULE_CMD_KEY_RW | raw::REDISMODULE_CMD_KEY_ACCESS | raw::REDISMODULE_CMD_KEY_UPDATE
        }
    }
}

/// Ends with an empty spec.
fn key_specs(keys: Keys) -> Vec<raw::RedisModuleCommandKeySpec> {
    // SAFETY: every member of a spec is a number or a pointer, and all zeros is the empty spec.
    let empty: raw::RedisModuleCommandKeySpec = unsafe { std::mem::zeroed() };
    let mut spec = empty;
    let mut specs = Vec::new();
    match keys {
        Keys::At(keys) => specs.extend(keys.iter().map(|&(position, key_use)| {
            spec.flags = key_flags(key_use).into();
            spec.begin_search_type = raw::RedisModuleKeySpecBeginSearchType_REDISMODULE_KSPEC_BS_INDEX;
            spec.bs.index.pos = position as c_int;
            spec
        })),
        Keys::Converted => {
            // What is done to the source depends on `TO`. An incomplete spec makes the server ask our parser.
            specs = key_specs(Keys::At(&[(1, KeyUse::ReadUpdate)]));
            spec.flags = (key_flags(KeyUse::Insert) | raw::REDISMODULE_CMD_KEY_INCOMPLETE).into();
            spec.begin_search_type = raw::RedisModuleKeySpecBeginSearchType_REDISMODULE_KSPEC_BS_KEYWORD;
            spec.bs.keyword.keyword = c"TO".as_ptr();
            spec.bs.keyword.startfrom = 2;
            specs[0].flags |= u64::from(raw::REDISMODULE_CMD_KEY_INCOMPLETE);
            specs[1] = spec;
        }
        Keys::Streams { is_group } => {
            // A group named `streams` would fool the keyword search. An incomplete spec makes the server ask our parser.
            spec.flags = (key_flags(KeyUse::Read) | raw::REDISMODULE_CMD_KEY_INCOMPLETE).into();
            spec.begin_search_type = raw::RedisModuleKeySpecBeginSearchType_REDISMODULE_KSPEC_BS_KEYWORD;
            spec.bs.keyword.keyword = c"STREAMS".as_ptr();
            spec.bs.keyword.startfrom = if is_group { 4 } else { 1 };
            spec.find_keys_type = raw::RedisModuleKeySpecFindKeysType_REDISMODULE_KSPEC_FK_RANGE;
            spec.fk.range.lastkey = -1;
            spec.fk.range.keystep = 1;
            spec.fk.range.limit = 2;
            specs.push(spec);
        }
    }
    specs.push(empty);
    specs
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
