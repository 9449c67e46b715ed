//! Binds the few pieces of vendor-specific ABI that the `redis-module` crate lacks.

use std::path::PathBuf;

const HEADER: &str = "src/host/sys/vendor.h";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed={HEADER}");
    let bindings =
        bindgen::builder().header(HEADER).allowlist_item("(XS_|Xs).*").generate_cstr(true).generate()?;
    Ok(bindings.write_to_file(PathBuf::from(std::env::var("OUT_DIR")?).join("vendor.rs"))?)
}
