//! The fuzzers run the functions that `tests/damage` runs, from the same valid inputs.

#[path = "../../tests/model/sandbox.rs"]
pub mod sandbox;
#[path = "../../tests/damage/seeds.rs"]
pub mod seeds;
#[path = "../../tests/damage/targets.rs"]
pub mod targets;

use std::fs;
use std::path::Path;

/// Adds the seeds to a target's corpus, before the fuzzer reads it.
pub fn sow(target: &str, seeds: Vec<Vec<u8>>) {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(target);
    fs::create_dir_all(&corpus).expect("the corpus can be made");
    for (number, seed) in seeds.iter().enumerate() {
        fs::write(corpus.join(format!("seed-{number}")), seed).expect("a seed can be written");
    }
}
