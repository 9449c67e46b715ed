#![no_main]

use xstreams_fuzz::{seeds, sow, targets};

libfuzzer_sys::fuzz_target!(init: sow("snapshot", seeds::snapshot()), |input: &[u8]| {
    targets::snapshot(input);
});
