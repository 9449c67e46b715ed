//! Blocks that stand alone.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use xstreams::engine::codec::{MAX_ENTRIES, Packed, Packer, is_full};
use xstreams::engine::entry::id::Id;
use xstreams::engine::entry::rows::Rows;
use xstreams::engine::wire::{Corrupt, put_number};

use crate::samples::{AWKWARD, KINDS, numbered, one_field, random_rows, rows_of, value};
use crate::{assert_holds, damaged, exercise, open};

fn alone(bytes: &[u8]) -> Packed {
    Packed::new(bytes, Box::default()).unwrap()
}

fn pack(rows: &Rows) -> Vec<u8> {
    Packer::new().pack(rows, None).bytes().into_owned()
}

/// Packs the rows, checks that they come back, and returns the block.
fn round_trip(rows: &Rows) -> Vec<u8> {
    let bytes = pack(rows);
    if rows.len() >= 4 && rows.byte_len() <= 512 << 10 {
        assert_ne!(bytes[0], 2, "the columns did not read back, and were stored as rows");
    }
    assert_holds(&alone(&bytes), rows);
    bytes
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn every_byte_comes_back(seed: u64) {
        round_trip(&random_rows(seed));
    }

    #[test]
    fn damage_is_refused_or_harmless(seed: u64) {
        let (bytes, rng) = (pack(&random_rows(seed)), &mut StdRng::seed_from_u64(seed));
        (0..40).for_each(|_| exercise(&alone(&damaged(&bytes, rng))));
        let cut = &bytes[..rng.random_range(0..bytes.len())];
        prop_assert!(open(&alone(cut)).and_then(|block| block.check()).is_err());
    }
}

#[test]
fn awkward_values_survive_among_ordinary_ones() {
    let rng = &mut StdRng::seed_from_u64(1);
    for kind in 0..KINDS {
        for awkward in AWKWARD {
            round_trip(&one_field(
                (0..30).map(|row| if row == 7 { awkward.to_string() } else { value(kind, row, rng) }),
            ));
        }
    }
}

#[test]
fn decimals_of_every_length_and_scale_survive() {
    let rng = &mut StdRng::seed_from_u64(1);
    for (len, fraction) in (1..=20).flat_map(|len| (0..len).map(move |fraction| (len, fraction))) {
        round_trip(&one_field((0..24).map(|row| {
            let digits = ["0123456789", "09", "123456789", "0001"][row % 4].as_bytes();
            let mut text: Vec<u8> = (0..len).map(|_| *digits.choose(rng).unwrap()).collect();
            text.splice(len - fraction..len - fraction, (fraction > 0).then_some(b'.'));
            text.splice(..0, (row % 3 == 0).then_some(b'-'));
            text
        })));
    }
}

#[test]
fn extreme_ids_survive() {
    let edges = [0, 1, 1 << 63, u64::MAX - 1, u64::MAX];
    let ids = edges.into_iter().flat_map(|ms| edges.map(|seq| Id::new(ms, seq)));
    round_trip(&rows_of(ids.map(|id| (id, vec![(vec![], vec![])]))));
}

#[test]
fn wide_and_large_entries_survive() {
    let field = |number: usize| (format!("f{number}").into_bytes(), (number % 7).to_string().into_bytes());
    round_trip(&numbered((0..MAX_ENTRIES).map(|row| (3 * row..3 * row + 3).map(field).collect())));
    round_trip(&numbered((0..5).map(|_| (0..20_000).map(field).collect())));
    round_trip(&numbered((0..5).map(|_| vec![(vec![], vec![]); 50_000])));
    round_trip(&numbered([(0..300_000).map(field).collect()]));
    round_trip(&one_field(
        [127, 128, 16_383, 16_384, 400_000].map(|len| "1 ".repeat(len)[..len].to_string()),
    ));
    round_trip(&one_field([vec![1], vec![], vec![7; 100 << 20], vec![2]]));
}

#[test]
fn a_claimed_length_is_not_believed() {
    for (claim, fault) in [(1 << 30, "the data ends early"), (u64::MAX, "a block expands past the limit")] {
        let mut bytes = vec![0, 1, 2, 0, 0, 0, 0];
        put_number(&mut bytes, claim);
        assert_eq!(open(&alone(&bytes)).unwrap().check(), Err(Corrupt(fault)));
    }
}

#[test]
fn a_small_block_cannot_expand_to_a_huge_one() {
    const CHUNK: usize = 256 << 10;
    let bytes = round_trip(&one_field([vec![0; 64 * CHUNK]]));
    assert!((63 * CHUNK / 128..65 * CHUNK / 128).contains(&bytes.len()), "{} bytes", bytes.len());

    let frame = zstd::bulk::compress(&vec![0; CHUNK], 1).unwrap();
    let mut bomb = vec![0, 1, 2, 0, 0, 0, 0];
    put_number(&mut bomb, 2 << 30);
    (0..(2 << 30) / CHUNK).for_each(|_| xstreams::engine::wire::put_string(&mut bomb, &frame));
    assert_eq!(open(&alone(&bomb)).unwrap().check(), Err(Corrupt("a block expands past the limit")));
}

#[test]
fn a_dictionary_value_is_tested_once() {
    let block = open(&alone(&round_trip(&one_field(["red", "green", "blue"].repeat(100))))).unwrap();
    let mut tested = Vec::new();
    let mut test = |value: &[u8]| {
        tested.push(value.to_vec());
        true
    };
    block.retain(b"v", &mut test, &mut [true; 300]).unwrap();
    assert_eq!(tested, [&b"red"[..], b"green", b"blue"]);
}

#[test]
fn each_kind_of_value_takes_little_more_than_its_entropy() {
    let rng = &mut StdRng::seed_from_u64(1);
    for (kind, most_bits) in [(2, 20), (3, 2), (4, 10), (5, 128), (6, 4), (8, 20), (9, 2), (12, 2), (14, 40)]
    {
        let bits = round_trip(&one_field((0..500).map(|row| value(kind, row, rng)))).len() * 8 / 500;
        assert!(bits <= most_bits, "kind {kind} takes {bits} bits");
    }
    let noise = one_field((0..500).map(|_| rng.random::<[u8; 32]>()));
    assert!(round_trip(&noise).len() < 500 * 32 + 64);
}

#[test]
fn a_price_is_predicted_from_its_own_symbol() {
    let (rng, mut cents) = (&mut StdRng::seed_from_u64(1), [1_000, 77_000, 500_000, 9_000_000]);
    let ticks = numbered((0..500).map(|_| {
        let symbol = rng.random_range(0..4);
        cents[symbol] += rng.random_range(0..4);
        let price = format!("{}.{:02}", cents[symbol] / 100, cents[symbol] % 100);
        vec![(b"price".to_vec(), price.into()), (b"symbol".to_vec(), vec![b'A' + symbol as u8])]
    }));
    assert!(round_trip(&ticks).len() < 500);
}

#[test]
fn a_block_fills_by_count_or_by_size() {
    assert!(is_full(MAX_ENTRIES, 0) && is_full(1, 1 << 30) && !is_full(0, 0) && !is_full(100, 10_000));
}

/// The example of `docs/block-format.md`. Saved streams hold these bytes, so they must stay readable.
#[test]
fn the_documented_block_decodes() {
    let rows = one_field((0..8).map(|row| format!("{:.2}", 1.5 + f64::from(row) / 4.0)));
    let ids = [8, 0x80, 0xa0, 0xab, 0xfe, 0xf9, 0x62, 0, 0, 0];
    let table = [15, 1, 0, b'v', 1, 0, 2, 0, 1, 0, 0, 1, 2, 0, 0, 0];
    let column = [12, 0, 1, 1, 2, 0xac, 2, 25, 2, 2, 0, 0, 0];
    assert_holds(&alone(&[&[3], &ids[..], &table, &column].concat()), &rows);
    let as_in_version_1 = [&[1], &ids[..], &[0xb7, 6], &table, &column];
    assert_holds(&alone(&as_in_version_1.concat()), &rows);
}
