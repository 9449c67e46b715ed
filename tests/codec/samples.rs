//! Entries to compress.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use xstreams::engine::entry::fields::{Fields, List};
use xstreams::engine::entry::id::Id;
use xstreams::engine::entry::rows::Rows;

pub type Entry = Vec<(Vec<u8>, Vec<u8>)>;

pub fn rows_of(entries: impl IntoIterator<Item = (Id, Entry)>) -> Rows {
    let mut rows = Rows::default();
    for (id, entry) in entries {
        let (mut names, mut values) = (Vec::new(), Vec::new());
        let count = List::write(&mut names, entry.iter().map(|field| &field.0[..]));
        List::write(&mut values, entry.iter().map(|field| &field.1[..]));
        rows.push(id, Fields { names: List::new(count, &names), values: List::new(count, &values) });
    }
    rows
}

pub fn numbered(entries: impl IntoIterator<Item = Entry>) -> Rows {
    rows_of((0..).map(|seq| Id::new(1_700_000_000_000, seq)).zip(entries))
}

pub fn one_field<V: Into<Vec<u8>>>(values: impl IntoIterator<Item = V>) -> Rows {
    numbered(values.into_iter().map(|value| vec![(b"v".to_vec(), value.into())]))
}

pub const AWKWARD: &[&str] = &[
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

pub const KINDS: u8 = 15;

pub fn timestamp(ms: u64) -> String {
    let (hour, minute, second) = (ms / 3_600_000 % 24, ms / 60_000 % 60, ms / 1000 % 60);
    format!("2024-02-29T{hour:02}:{minute:02}:{second:02}.{:03}Z", ms % 1000)
}

pub fn uuid(rng: &mut StdRng) -> String {
    let hex = format!("{:032x}", rng.random::<u128>());
    format!("{}-{}-4{}-{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[16..20], &hex[20..])
}

pub fn value(kind: u8, row: u64, rng: &mut StdRng) -> String {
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
pub fn random_rows(seed: u64) -> Rows {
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
