//! Libraries to preload into a server. Each file beside this one is a crate of its own.

use std::path::{Path, PathBuf};
use std::process::Command;

/// Compiles the shim into `directory`, and returns the library's path.
pub fn build(name: &str, directory: &Path) -> PathBuf {
    let source = format!("{}/tests/soak/shims/{name}.rs", env!("CARGO_MANIFEST_DIR"));
    let library = directory.join(format!("{name}.so"));
    let status = Command::new("rustc")
        .args(["--edition=2024", "--crate-type=cdylib", "-O", &source, "-o"])
        .arg(&library)
        .status();
    assert!(status.expect("rustc runs").success(), "{source} does not compile");
    library
}
