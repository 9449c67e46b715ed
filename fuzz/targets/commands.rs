#![no_main]

use xstreams_fuzz::{seeds, sow, targets};

libfuzzer_sys::fuzz_target!(init: sow("commands", seeds::commands()), |input: &[u8]| {
    targets::commands(input);
});
