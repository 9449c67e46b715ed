#![no_main]

use xstreams_fuzz::{seeds, sow, targets};

libfuzzer_sys::fuzz_target!(init: sow("apply", seeds::apply()), |input: &[u8]| {
    targets::apply(input);
});
