//! What kind of server this is, learnt from the functions and commands it has and never from its version.

use std::ffi::c_int;
use std::sync::OnceLock;

use self::vendor::{XS_VALKEY_ATOMIC_SLOT_MIGRATION, XS_VALKEY_MUST_OBEY_CLIENT, XsMustObeyClient};
use super::api::{Context, OwnedStr, errno, raw};
use crate::command::{Dialect, Origin};

mod vendor {
    include!(concat!(env!("OUT_DIR"), "/vendor.rs"));
}

/// The ID of the client that replays an AOF.
const AOF_CLIENT: u64 = u64::MAX;

pub struct Flavour {
    pub dialect: Dialect,
    must_obey_client: XsMustObeyClient,
}

static FLAVOUR: OnceLock<Flavour> = OnceLock::new();

pub fn get() -> &'static Flavour {
    FLAVOUR.get().expect("the flavour is detected while loading")
}

pub fn detect(context: Context) -> &'static Flavour {
    let mut must_obey_client: XsMustObeyClient = None;
    // SAFETY: the server writes a function's address, of the declared type, or nothing.
    unsafe {
        api!(RedisModule_GetApi)(XS_VALKEY_MUST_OBEY_CLIENT.as_ptr(), (&raw mut must_obey_client).cast())
    };
    let dialect = Dialect {
        has_active_time: can_block_on_missing_keys(),
        has_idmp: has_command(context, "xcfgset"),
        has_nack: has_command(context, "xnack"),
    };
    FLAVOUR.get_or_init(|| Flavour { dialect, must_obey_client })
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

pub fn has_command(context: Context, name: &str) -> bool {
    let (name, mut key_count) = (OwnedStr::new(name.as_bytes()), 0);
    // SAFETY: the context is live and the array has one string. A lone name has no keys, so there is nothing to free.
    unsafe { api!(RedisModule_GetCommandKeys)(context.raw(), &mut name.borrow().raw(), 1, &mut key_count) };
    errno() != libc::ENOENT
}

impl Flavour {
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
                    context.is(raw::REDISMODULE_CTX_FLAGS_REPLICATED) || context.client_id() == AOF_CLIENT
                }
            }
        };
        if is_replicated { Origin::Replication } else { Origin::Client }
    }
}
