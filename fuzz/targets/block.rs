#![no_main]

use xstreams_fuzz::{seeds, sow, targets};

libfuzzer_sys::fuzz_target!(init: sow("block", seeds::block()), |input: &[u8]| {
    targets::block(input);
});
