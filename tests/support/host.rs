//! Which server and module are under test.

use std::env;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

/// The server binary named by `XS_SERVER`.
#[derive(Debug)]
pub struct Host {
    pub binary: PathBuf,
    pub is_valkey: bool,
    /// Major and minor, in the vendor's own numbering.
    pub version: (u32, u32),
}

impl Host {
    /// Whether this is Redis of at least the given version.
    pub fn is_redis_from(&self, major: u32, minor: u32) -> bool {
        !self.is_valkey && self.version >= (major, minor)
    }

    /// False on Redis 7.0, where modules get no ACL categories and no wake-up when a key is deleted.
    pub fn has_7_2_api(&self) -> bool {
        self.version >= (7, 2)
    }
}

pub fn host() -> &'static Host {
    static HOST: LazyLock<Host> = LazyLock::new(|| {
        let named = env::var_os("XS_SERVER")
            .expect("set XS_SERVER to a valkey-server or redis-server binary, or run this through make");
        let output = Command::new(&named)
            .arg("--version")
            .output()
            .unwrap_or_else(|error| panic!("cannot run XS_SERVER={}: {error}", named.display()));
        let banner = String::from_utf8_lossy(&output.stdout);
        let version = parse_version(&banner).unwrap_or_else(|| panic!("no server version in {banner:?}"));
        Host { binary: named.into(), is_valkey: banner.starts_with("Valkey"), version }
    });
    &HOST
}

fn parse_version(banner: &str) -> Option<(u32, u32)> {
    let mut numbers = banner.split_once(" v=")?.1.split('.');
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}

/// The absolute path of the module under test.
pub fn module_path() -> PathBuf {
    let built = || {
        let name = format!("{}xstreams{}", env::consts::DLL_PREFIX, env::consts::DLL_SUFFIX);
        env::current_exe().expect("the running binary has a path").with_file_name(name)
    };
    let path = env::var_os("XS_MODULE").map_or_else(built, PathBuf::from);
    path.canonicalize().unwrap_or_else(|error| panic!("no module at {}: {error}", path.display()))
}
