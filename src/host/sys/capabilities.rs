//! What kind of server this is, learnt from the functions and commands it has and never from its version.

use std::ffi::{CStr, c_int};
use std::sync::OnceLock;

use self::vendor::{
    XS_VALKEY_ACL_CHECK_PERMISSIONS, XS_VALKEY_ATOMIC_SLOT_MIGRATION, XS_VALKEY_MUST_OBEY_CLIENT,
    XsAclCheckPermissions, XsMustObeyClient,
};
use super::api::{self, Context, errno, raw};
use super::role::{self, Role};
use crate::command::{Dialect, Origin};

pub(super) mod vendor {
    include!(concat!(env!("OUT_DIR"), "/vendor.rs"));
}

/// The ID of the client that replays an AOF.
const AOF_CLIENT: u64 = u64::MAX;

pub struct Capabilities {
    pub dialect: Dialect,
    pub is_cluster: bool,
    pub check_in_database: XsAclCheckPermissions,
    must_obey_client: XsMustObeyClient,
}

static CAPABILITIES: OnceLock<Capabilities> = OnceLock::new();

pub fn get() -> &'static Capabilities {
    CAPABILITIES.get().expect("they are detected while loading")
}

/// # Safety
/// `F` is the type of the function with this name.
pub(super) unsafe fn find<F>(name: &CStr) -> Option<F> {
    let mut function: Option<F> = None;
    // SAFETY: the server writes the function's address, or nothing.
    unsafe { api!(RedisModule_GetApi)(name.as_ptr(), (&raw mut function).cast()) };
    function
}

pub fn detect(context: Context) -> &'static Capabilities {
    // SAFETY: the header declares each name beside its type.
    let (must_obey_client, check_in_database) =
        unsafe { (find(XS_VALKEY_MUST_OBEY_CLIENT), find(XS_VALKEY_ACL_CHECK_PERMISSIONS)) };
    let dialect = Dialect {
        has_active_time: can_block_on_missing_keys(),
        has_idmp: has_command(context, &[b"xcfgset"]),
        has_nack: has_command(context, &[b"xnack"]),
    };
    let is_cluster = context.is(raw::REDISMODULE_CTX_FLAGS_CLUSTER);
    CAPABILITIES.get_or_init(|| Capabilities { dialect, is_cluster, check_in_database, must_obey_client })
}

/// True from Redis 7.2 on, which also brought consumers' active times.
pub fn can_block_on_missing_keys() -> bool {
    // SAFETY: the pointer is written only while loading.
    unsafe { raw::RedisModule_BlockClientOnKeysWithFlags }.is_some()
}

/// Whether a module can ask if a command would run. That came with the same release.
pub fn has_dry_runs() -> bool {
    can_block_on_missing_keys()
}

/// Whether a module's commands can join ACL categories.
pub fn has_acl_categories() -> bool {
    // SAFETY: the pointer is written only while loading.
    unsafe { raw::RedisModule_SetCommandACLCategories }.is_some()
}

/// Takes a command's name, or those of a container and its subcommand.
pub fn has_command(context: Context, names: &[&[u8]]) -> bool {
    api::with_strings(names, |argv| {
        let (words, count, mut key_count) = (argv.as_ptr().cast_mut().cast(), argv.len() as c_int, 0);
        // SAFETY: the context is live and the strings are only read. Names alone hold no keys, so there is nothing to free.
        unsafe { api!(RedisModule_GetCommandKeys)(context.raw(), words, count, &mut key_count) };
        errno() != libc::ENOENT
    })
}

impl Capabilities {
    /// The module options that only this vendor knows.
    pub fn own_options(&self) -> c_int {
        self.must_obey_client.map_or(0, |_| XS_VALKEY_ATOMIC_SLOT_MIGRATION as c_int)
    }

    pub fn origin(&self, context: Context) -> Origin {
        // SAFETY: the context is live.
        let is_replicated = unsafe {
            match self.must_obey_client {
                Some(must_obey_client) => must_obey_client(context.raw().cast()) != 0,
                None => {
                    // A cluster's primary is sent commands while it imports a slot.
                    let may_follow = self.is_cluster || role::get(context) != Role::Primary;
                    (may_follow && context.is(raw::REDISMODULE_CTX_FLAGS_REPLICATED))
                        || context.client_id() == AOF_CLIENT
                }
            }
        };
        if is_replicated { Origin::Replication } else { Origin::Client }
    }
}
