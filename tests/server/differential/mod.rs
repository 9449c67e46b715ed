//! The same commands go to native streams and to ours, on one server, and must have the same results.
//!
//! `XS_ROUNDS` multiplies the number of seeds. `XS_SEED` runs only the seed that a failure names.

mod grammar;
mod oracle;
mod state;
mod times;
mod twins;

use std::env;

use rand::Rng;

use crate::support::{Command, Server, wait_until};
use grammar::{Generator, KEYS};
use twins::Twins;

/// With one entry per node, native `~` trims go in whole steps as ours do, even after deletes.
const FLAGS: &str = "--stream-node-max-entries 1 --stream-node-max-bytes 0 --hz 500";

/// Behind an ID this far ahead of the clock, automatic IDs are the same on both sides.
const FUTURE_MS: u64 = 9_000_000_000_000;

fn seeds(first: u64, count: u64) -> Vec<u64> {
    let number = |name| env::var(name).ok().map(|text| text.parse::<u64>().expect("a number"));
    let all = || (0..count * number("XS_ROUNDS").unwrap_or(1)).map(|round| round * 10 + first).collect();
    number("XS_SEED").map_or_else(all, |seed| vec![seed])
}

/// Runs one random history per seed, each after `prepare`.
fn explore(seeds: Vec<u64>, steps: usize, mistakes: f64, prepare: impl Fn(&mut Twins, &mut Generator)) {
    let server = Server::with(FLAGS);
    for seed in seeds {
        let mut generator = Generator::new(seed, mistakes);
        let mut twins = Twins::new(&server, seed, seed / 10 % 2 == 1);
        prepare(&mut twins, &mut generator);
        wander(&mut twins, &mut generator, steps);
    }
}

fn wander(twins: &mut Twins, generator: &mut Generator, steps: usize) {
    for _ in 0..steps {
        match generator.rng.random_range(0..400) {
            0..4 => twins.restore_ours(),
            4 => twins.delete(KEYS[1]),
            _ => twins.step(&generator.command(twins.streams())),
        }
    }
    twins.compare_everything();
}

fn start_with_groups(twins: &mut Twins, generator: &mut Generator) {
    for key in KEYS {
        let first_ms = if generator.rng.random_bool(0.7) { FUTURE_MS } else { 1 };
        twins.fill(key, first_ms, 12, &mut generator.rng);
        twins.step(&["GROUP".as_bytes(), b"CREATE", key, b"g", b"0"].arguments());
    }
}

#[test]
fn well_formed_commands() {
    explore(seeds(1, 10), 300, 0.0, start_with_groups);
}

#[test]
fn malformed_commands() {
    explore(seeds(2, 6), 400, 0.7, start_with_groups);
}

#[test]
fn commands_under_the_native_names_in_drop_in_mode() {
    let (server, drop_in) = (Server::with(FLAGS), Server::with(&format!("{FLAGS} --xs.drop-in yes")));
    for seed in seeds(9, 4) {
        let mut generator = Generator::new(seed, 0.3);
        let mut twins = Twins::with_drop_in(&server, &drop_in, seed, seed / 10 % 2 == 1);
        start_with_groups(&mut twins, &mut generator);
        assert!(drop_in.client().info("xs").number("xs_streams") >= KEYS.len() as i64);
        wander(&mut twins, &mut generator, 300);
    }
}

#[test]
fn commands_on_missing_and_empty_streams() {
    explore(seeds(3, 30), 40, 0.2, |_, _| {});
}

#[test]
fn commands_across_compressed_blocks() {
    explore(seeds(4, 2), 200, 0.0, |twins, generator| {
        twins.fill(KEYS[0], FUTURE_MS, 6000, &mut generator.rng);
        twins.script(&["GROUP CREATE k g 0", "READGROUP GROUP g a COUNT 1500 STREAMS k >"]);
        wait_until("blocks are compressed", || twins.is_compressed());
    });
}

#[test]
fn approximate_trims_go_in_whole_steps() {
    for step in [7, 100] {
        let server = Server::with(&format!("{FLAGS} --stream-node-max-entries {step}"));
        for seed in seeds(5, 2) {
            let mut generator = Generator::new(seed, 0.0);
            let mut twins = Twins::new(&server, seed, false);
            for round in 0..40 {
                let count = generator.rng.random_range(1..step * 4);
                twins.fill(KEYS[0], round * 1000 + 1, count, &mut generator.rng);
                twins.step(&generator.approximate_trim(twins.streams(), step));
            }
        }
    }
}

#[test]
fn the_ends_of_the_id_range() {
    let server = Server::with(FLAGS);
    let max = u64::MAX;
    Twins::new(&server, 0, false).script(&[
        "ADD k 0-* f v",
        &format!("ADD k 5-{max} f v"),
        "ADD k 5-* f v",
        &format!("RANGE k (5-{max} +"),
        "RANGE k - (6-0",
        "RANGE k - (0-0",
        &format!("ADD k {FUTURE_MS}-{max} f v"),
        "ADD k * f v",
        &format!("ADD k {max}-{} f v", max - 1),
        "ADD k * f v",
        "ADD k * f v",
        &format!("ADD k {max}-* f v"),
        "ADD k 7 f v",
        &format!("RANGE k ({max}-{max} +"),
        &format!("REVRANGE k + {max}"),
        &format!("READ STREAMS k {max}-{max}"),
        "GROUP CREATE k g 0",
        "READGROUP GROUP g a STREAMS k >",
        "READGROUP GROUP g a STREAMS k >",
        "READGROUP GROUP g a STREAMS k 0",
        "AUTOCLAIM k g b 0 6 COUNT 3",
        &format!("AUTOCLAIM k g b 0 {max}-{max}"),
        &format!("PENDING k g ({max}-{} + 5", max - 1),
        &format!("TRIM k MINID {max}-{max}"),
        &format!("DEL k {max}-{max}"),
        "ADD k * f v",
    ]);
}

#[test]
fn woken_readers() {
    let server = Server::with(FLAGS);
    for resp3 in [false, true] {
        let mut twins = Twins::new(&server, 0, resp3);
        let group_read = |options| format!("READGROUP GROUP g a BLOCK 0 {options} STREAMS k >");
        twins.wake(&server, "READ BLOCK 0 STREAMS other k $ $", &["ADD k 1 f v"]);
        twins.wake(&server, "READ BLOCK 0 STREAMS k 3", &["ADD k 2 f v", "ADD k 3 f v", "ADD k 4 f v"]);
        twins.script(&["GROUP CREATE k g $", "GROUP CREATECONSUMER k g a"]);
        twins.wake(&server, &group_read(""), &["ADD k 7 f v"]);
        twins.wake(&server, &group_read("NOACK"), &["ADD k 8 f v"]);
        twins.wake(&server, &group_read(""), &["GROUP DELCONSUMER k g a", "ADD k 9 f v"]);
        if oracle::has_additions() {
            twins.wake(&server, &group_read("CLAIM 1800000"), &["ADD k 10 f v"]);
        }
        // Redis 7.0 answers the first with an error of its own, and the second with an empty list.
        if !oracle::is_redis_7_0() {
            twins.wake(&server, &group_read(""), &["GROUP DESTROY k g"]);
            twins.wake(&server, "READ BLOCK 0 STREAMS k $", &["ADD k MAXLEN 0 11 f v", "ADD k 12 f v"]);
        }
    }
}
