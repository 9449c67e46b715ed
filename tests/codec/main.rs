//! The block codec: every byte comes back, damage is refused, and typical data shrinks.

mod blocks;
mod samples;
mod sharing;

use std::sync::Arc;

use rand::Rng;
use rand::rngs::StdRng;
use xstreams::engine::codec::{Packed, Unpacked, decoded_bytes, release_volumes};
use xstreams::engine::entry::rows::Rows;
use xstreams::engine::wire::Corrupt;

fn open(packed: &Packed) -> Result<Unpacked, Corrupt> {
    Unpacked::open(Arc::new(packed.clone()))
}

/// Checks every way of reading the rows back.
fn assert_holds(packed: &Packed, rows: &Rows) {
    release_volumes();
    let held = decoded_bytes();
    let (block, mut scratch) = (open(packed).unwrap(), Vec::new());
    assert_eq!(block.len(), rows.len());
    for index in (0..rows.len()).rev() {
        assert_eq!(block.id(index), rows.id(index));
        assert_eq!(block.lower_bound(rows.id(index)), index);
        assert_eq!(block.size(index, &mut scratch), Ok(rows.fields(index).size()));
        assert!(block.fields(index, &mut scratch).unwrap() == rows.fields(index), "entry {index} differs");
    }
    for is_backward in [false, true] {
        let Some(narrowed) = block.narrowed(rows.len() / 2, is_backward) else { continue };
        for index in 0..rows.len() {
            assert!(
                narrowed.fields(index, &mut scratch).unwrap() == rows.fields(index),
                "entry {index} differs"
            );
            assert_eq!(narrowed.size(index, &mut scratch), Ok(rows.fields(index).size()));
        }
    }
    block.shed();
    block.check().unwrap();
    for name in rows.fields(rows.len() / 2).names.take(4).chain([&b"absent"[..]]) {
        let mut test = |value: &[u8]| value.last().is_none_or(|byte| byte % 2 == 0);
        let mut keep: Vec<bool> = (0..rows.len()).map(|index| index % 5 != 0).collect();
        let passes = |index| keep[index] && rows.fields(index).value(name).is_some_and(test);
        let expected: Vec<bool> = (0..rows.len()).map(passes).collect();
        open(packed).unwrap().retain(name, &mut test, &mut keep).unwrap();
        assert_eq!(keep, expected);
    }
    drop(block);
    release_volumes();
    assert_eq!(decoded_bytes(), held, "a closed block counts for nothing");
}

fn damaged(bytes: &[u8], rng: &mut StdRng) -> Vec<u8> {
    let mut damaged = bytes.to_vec();
    for _ in 0..rng.random_range(1..3) {
        let at = rng.random_range(0..damaged.len());
        match rng.random_range(0..5) {
            0 => damaged[at] = rng.random(),
            1 => damaged[at] = rng.random_range(0..9),
            2 => damaged[at] ^= 1 << rng.random_range(0..8),
            3 => damaged[at] = damaged[at].wrapping_add(1),
            _ => damaged[at..].iter_mut().take(rng.random_range(1..10)).for_each(|byte| *byte = 255),
        }
    }
    damaged
}

/// Reads a block that may be damaged in every way. Once it passes the check, nothing may fail.
fn exercise(packed: &Packed) {
    let Ok(block) = open(packed) else { return };
    let mut scratch = Vec::new();
    let retained = block.retain(b"n", &mut |value| value.is_empty(), &mut vec![true; block.len()]);
    assert!((1..block.len()).all(|index| block.id(index - 1) < block.id(index)));
    if block.check().is_ok() {
        retained.unwrap();
        for index in 0..block.len() {
            let fields = block.fields(index, &mut scratch).unwrap();
            assert!(fields.names.len() > 0 && fields.pairs().count() == fields.names.len());
            assert_eq!(block.size(index, &mut Vec::new()), Ok(fields.size()));
        }
    }
}
