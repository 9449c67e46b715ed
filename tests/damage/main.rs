//! A short, seeded slice of what `make fuzz` does: valid inputs, cut short and damaged, go through the same functions.

#[path = "../model/sandbox.rs"]
pub mod sandbox;
mod seeds;
mod targets;

use std::panic::catch_unwind;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use xstreams::command::table::{self, Access, COMMANDS};

type Target = fn(&[u8]) -> bool;

fn run(target: Target, input: &[u8]) -> bool {
    catch_unwind(|| target(input)).unwrap_or_else(|_| panic!("the input was b\"{}\"", input.escape_ascii()))
}

fn damaged(seeds: &[Vec<u8>], rng: &mut StdRng) -> Vec<u8> {
    const LARGEST_NUMBER: &[u8] = b"\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01";
    let (mut bytes, other) = (seeds.choose(rng).unwrap().clone(), seeds.choose(rng).unwrap());
    for _ in 0..rng.random_range(1..=2) {
        let (at, from) = (rng.random_range(0..bytes.len()), rng.random_range(0..other.len()));
        match rng.random_range(0..6) {
            0 => bytes[at] ^= 1 << rng.random_range(0..8),
            1 => bytes[at] = rng.random_range(0..4),
            2 => bytes[at] = rng.random(),
            3 => drop(bytes.splice(at..=at, LARGEST_NUMBER.iter().copied())),
            4 => drop(bytes.splice(at..=at, other[from..].iter().copied().take(12))),
            _ => bytes.truncate(at + 1),
        }
    }
    bytes
}

/// Some of the damage must get past the parser and some must not, or the test shows nothing.
fn survives_damage(target: Target, seeds: &[Vec<u8>], rounds: usize) {
    let mut rng = StdRng::seed_from_u64(1);
    let accepted = (0..rounds).filter(|_| run(target, &damaged(seeds, &mut rng))).count();
    assert!(accepted > rounds / 200 && accepted < rounds, "{accepted} of {rounds} were accepted");
}

#[test]
fn a_damaged_snapshot_is_refused_or_safe() {
    let seeds = seeds::snapshot();
    for seed in &seeds {
        assert!(run(targets::snapshot, seed));
        assert!(
            (0..seed.len()).all(|len| !run(targets::snapshot, &seed[..len])),
            "a part of a snapshot loads"
        );
    }
    survives_damage(targets::snapshot, &seeds, 4000);
}

#[test]
fn a_damaged_block_is_refused_or_safe() {
    let seeds = seeds::block();
    assert!(seeds.iter().all(|seed| run(targets::block, seed)));
    survives_damage(targets::block, &seeds, 20_000);
}

#[test]
fn a_damaged_record_is_refused_or_safe() {
    let seeds = seeds::apply();
    assert!(seeds.iter().all(|seed| run(targets::apply, seed)));
    survives_damage(targets::apply, &seeds, 4000);
}

#[test]
fn a_damaged_command_is_refused_or_safe() {
    let seeds = seeds::commands();
    seeds.iter().for_each(|seed| _ = run(targets::commands, seed));
    survives_damage(targets::commands, &seeds, 8000);
}

#[test]
fn the_tour_has_every_command_that_works_on_our_streams() {
    let toured: Vec<_> =
        seeds::TOUR.lines().filter_map(|line| table::find(&seeds::words(line.as_bytes()))).collect();
    let left_out = COMMANDS
        .iter()
        .filter(|it| it.access != Access::Help && toured.iter().all(|one| one.name != it.name));
    assert_eq!(left_out.map(|it| it.name).collect::<Vec<_>>(), ["xs.import", "xs.export", "xs.apply"]);
}
