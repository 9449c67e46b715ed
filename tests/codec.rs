//! The block codec: every byte comes back, damage is refused, and typical data shrinks.

use std::sync::Arc;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use xstreams::engine::codec::{MAX_ENTRIES, Packed, Packer, Unpacked, is_full};
use xstreams::engine::entry::fields::{Fields, List};
use xstreams::engine::entry::id::Id;
use xstreams::engine::entry::rows::Rows;
use xstreams::engine::wire::{Corrupt, put_number};

type Entry = Vec<(Vec<u8>, Vec<u8>)>;

fn rows_of(entries: impl IntoIterator<Item = (Id, Entry)>) -> Rows {
    let mut rows = Rows::default();
    for (id, entry) in entries {
        let (mut names, mut values) = (Vec::new(), Vec::new());
        let count = List::write(&mut names, entry.iter().map(|field| &field.0[..]));
        List::write(&mut values, entry.iter().map(|field| &field.1[..]));
        rows.push(id, Fields { names: List::new(count, &names), values: List::new(count, &values) });
    }
    rows
}

fn numbered(entries: impl IntoIterator<Item = Entry>) -> Rows {
    rows_of((0..).map(|seq| Id::new(1_700_000_000_000, seq)).zip(entries))
}

fn one_field<V: Into<Vec<u8>>>(values: impl IntoIterator<Item = V>) -> Rows {
    numbered(values.into_iter().map(|value| vec![(b"v".to_vec(), value.into())]))
}

fn open(bytes: &[u8]) -> Result<Unpacked, Corrupt> {
    Unpacked::open(Arc::new(Packed::from_bytes(bytes.into())))
}

/// Packs the rows, checks every way of reading them back, and returns the block.
fn round_trip(rows: &Rows) -> Box<[u8]> {
    let bytes = Packer::new().pack(rows).into_bytes();
    let suits_columns = rows.len() >= 4 && rows.byte_len() <= 512 << 10;
    assert_eq!(bytes[0] == 1, suits_columns, "columns that do not read back are stored as rows");
    assert_holds(&bytes, rows);
    bytes
}

fn assert_holds(bytes: &[u8], rows: &Rows) {
    let (block, mut scratch) = (open(bytes).unwrap(), Vec::new());
    let estimate = block.heap_size();
    assert_eq!(block.len(), rows.len());
    for index in (0..rows.len()).rev() {
        assert_eq!(block.id(index), rows.id(index));
        assert_eq!(block.lower_bound(rows.id(index)), index);
        assert!(block.fields(index, &mut scratch).unwrap() == rows.fields(index), "entry {index} differs");
    }
    block.check().unwrap();
    assert!(block.heap_size() <= estimate);
    for name in rows.fields(rows.len() / 2).names.take(4).chain([&b"absent"[..]]) {
        let mut test = |value: &[u8]| value.last().is_none_or(|byte| byte % 2 == 0);
        let mut keep: Vec<bool> = (0..rows.len()).map(|index| index % 5 != 0).collect();
        let passes = |index| keep[index] && rows.fields(index).value(name).is_some_and(test);
        let expected: Vec<bool> = (0..rows.len()).map(passes).collect();
        open(bytes).unwrap().retain(name, &mut test, &mut keep).unwrap();
        assert_eq!(keep, expected);
    }
}

const AWKWARD: &[&str] = &[
    "",
    "0",
    "00",
    "-0",
    "-0.0",
    "007",
    "-007",
    "1.50",
    "1.",
    ".5",
    "-",
    "+1",
    "1e5",
    "1.2.3",
    "\0",
    "0.000",
    "-0.01",
    "9223372036854775807",
    "-9223372036854775807",
    "-9223372036854775808",
    "18446744073709551616",
    "\"",
    "\"\\",
    "0.000000000000000001",
    "0000000000000000000",
    "99999999999999999999",
    "\"\"\"\":",
    "a=",
    "2024-13-99T99:99:99Z",
];

const KINDS: u8 = 15;

fn timestamp(ms: u64) -> String {
    let (hour, minute, second) = (ms / 3_600_000 % 24, ms / 60_000 % 60, ms / 1000 % 60);
    format!("2024-02-29T{hour:02}:{minute:02}:{second:02}.{:03}Z", ms % 1000)
}

fn uuid(rng: &mut StdRng) -> String {
    let hex = format!("{:032x}", rng.random::<u128>());
    format!("{}-{}-4{}-{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[16..20], &hex[20..])
}

fn value(kind: u8, row: u64, rng: &mut StdRng) -> String {
    let any = rng.random::<u64>();
    match kind {
        0 => AWKWARD.choose(rng).unwrap().to_string(),
        1 => (any as i64 >> rng.random_range(0..64)).to_string(),
        2 => format!("{:.*}", rng.random_range(0..4), rng.random_range(-20.0..20.0)),
        3 => format!("{:05}", row * 300),
        4 => timestamp(row * 1000 + any % 64),
        5 => uuid(rng),
        6 => ["AAA", "BB", "C"][row as usize % 3].to_string(),
        7 => format!("{:.*}", row as usize % 3, (row % 3 * 1000) as f64 + rng.random::<f64>()),
        8 => format!("10.{}.{}.{}", any % 3, (any >> 8) as u8, (any >> 16) as u8),
        9 => format!("order-{:06}", 99_900 + row),
        10 => (0..any % 30).map(|_| *b"\"\\:= ,.-019af\0".choose(rng).unwrap() as char).collect(),
        11 => (any.is_multiple_of(40) as u64 * (any >> 1)).to_string(),
        12 => "constant".to_string(),
        13 => {
            let members =
                (0..1 + any % 5).map(|at| format!("\"k{at}\":\"{}\"", value(at as u8 * 2, row, rng)));
            format!("{{{}}}", members.collect::<Vec<_>>().join(","))
        }
        _ => format!("{} GET from {} took={}ms", value(4, row, rng), value(8, row, rng), any % 500),
    }
}

/// Columns of random kinds, with strays, missing fields, repeated names and IDs of every magnitude.
fn random_rows(seed: u64) -> Rows {
    let rng = &mut StdRng::seed_from_u64(seed);
    let columns: Vec<(u8, u8)> =
        (0..rng.random_range(1..7)).map(|_| (rng.random_range(0..12), rng.random_range(0..KINDS))).collect();
    let [stray, missing] = [(); 2].map(|()| *[0.0, 0.0, 0.02, 0.3].choose(rng).unwrap());
    let (count, shift) = (*[1, 3, 4, 9, 40, 150, 400].choose(rng).unwrap(), rng.random_range(0..64));
    let mut ids: Vec<_> = (0..count)
        .map(|_| Id::new(rng.random::<u64>() >> shift, rng.random::<u64>() >> (seed % 64)))
        .collect();
    ids.sort();
    ids.dedup();
    rows_of(ids.into_iter().zip(0..).map(|(id, row)| {
        let mut entry = Entry::new();
        for &(name, kind) in &columns {
            let kind = if rng.random_bool(stray) { rng.random_range(0..KINDS) } else { kind };
            if entry.is_empty() || !rng.random_bool(missing) {
                entry.push((vec![b'n'; name.into()], value(kind, row, rng).into()));
            }
        }
        (id, entry)
    }))
}

/// Reads a block that may be damaged in every way. Once it passes the check, nothing may fail.
fn exercise(bytes: &[u8]) {
    let Ok(block) = open(bytes) else { return };
    let mut scratch = Vec::new();
    let retained = block.retain(b"n", &mut |value| value.is_empty(), &mut vec![true; block.len()]);
    assert!((1..block.len()).all(|index| block.id(index - 1) < block.id(index)));
    if block.check().is_ok() {
        retained.unwrap();
        for index in 0..block.len() {
            let fields = block.fields(index, &mut scratch).unwrap();
            assert!(fields.names.len() > 0 && fields.pairs().count() == fields.names.len());
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn every_byte_comes_back(seed: u64) {
        round_trip(&random_rows(seed));
    }

    #[test]
    fn damage_is_refused_or_harmless(seed: u64) {
        let (bytes, rng) = (Packer::new().pack(&random_rows(seed)).into_bytes(), &mut StdRng::seed_from_u64(seed));
        for _ in 0..40 {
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
            exercise(&damaged);
        }
        let cut = &bytes[..rng.random_range(0..bytes.len())];
        prop_assert!(open(cut).and_then(|block| block.check()).is_err());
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
        assert_eq!(open(&bytes).unwrap().load(), Err(Corrupt(fault)));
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
    assert_eq!(open(&bomb).unwrap().load(), Err(Corrupt("a block expands past the limit")));
}

#[test]
fn a_dictionary_value_is_tested_once() {
    let block = open(&round_trip(&one_field(["red", "green", "blue"].repeat(100)))).unwrap();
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
    let header = [1, 8, 0x80, 0xa0, 0xab, 0xfe, 0xf9, 0x62, 0, 0, 0, 0xb7, 6];
    let table = [15, 1, 0, b'v', 1, 0, 2, 0, 1, 0, 0, 1, 2, 0, 0, 0];
    let column = [12, 0, 1, 1, 2, 0xac, 2, 25, 2, 2, 0, 0, 0];
    assert_holds(&[&header[..], &table, &column].concat(), &rows);
}
