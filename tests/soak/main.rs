//! Tests that try hard to lose an entry or take a server down. `docs/reliability.md` describes them.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `XS_SOAK` | `long` for the full sizes, as in `make soak` |
//! | `XS_SEED` | Seeds every choice; the threads' timing still varies from run to run |

#[path = "../support/mod.rs"]
pub mod support;

#[path = "../../benches/compare/meter.rs"]
pub mod meter;

mod clock;
mod faults;
mod growth;
mod limits;
mod load;
mod memory;
mod races;
mod shims;

use std::env;

use rand::SeedableRng;
use rand::rngs::StdRng;

fn is_long() -> bool {
    env::var("XS_SOAK").is_ok_and(|length| length == "long")
}

fn scaled<T>(short: T, long: T) -> T {
    if is_long() { long } else { short }
}

/// The generator for one of a run's independent series of choices.
fn seeded(series: u64) -> StdRng {
    let seed: u64 = env::var("XS_SEED").map_or(1, |seed| seed.parse().expect("XS_SEED is a number"));
    StdRng::seed_from_u64(seed.rotate_left(32) ^ series)
}

fn unix_ms() -> u64 {
    std::time::UNIX_EPOCH.elapsed().expect("the clock is past 1970").as_millis() as u64
}
