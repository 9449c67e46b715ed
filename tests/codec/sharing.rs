//! Pages, and the volumes that a stream's blocks share.

use std::collections::HashMap;
use std::sync::Arc;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use xstreams::engine::base::work;
use xstreams::engine::codec::{History, Packed, Packer, Volume};
use xstreams::engine::entry::rows::Rows;
use xstreams::engine::wire::Corrupt;

use crate::samples::{Entry, KINDS, numbered, one_field, value};
use crate::{assert_holds, damaged, exercise, open};

/// Text that is the same for the same number, and does not shrink much.
fn phrase(number: u64, words: usize) -> String {
    let rng = &mut StdRng::seed_from_u64(number);
    let letter = |at: usize| if at % 7 == 6 { ' ' } else { rng.random_range('a'..='z') };
    (0..words * 7).map(letter).collect()
}

/// `strays` is the share of orders whose price is not their product's.
fn order(product: u64, strays: f64, rng: &mut StdRng) -> Entry {
    let cents = if rng.random_bool(strays) { rng.random_range(0..9999) } else { product * 37 % 9999 };
    vec![
        (b"quantity".to_vec(), rng.random_range(1..5).to_string().into()),
        (b"price".to_vec(), format!("{}.{:02}", cents / 100, cents % 100).into()),
        (b"product".to_vec(), phrase(product, 4).into()),
    ]
}

fn orders(blocks: usize, products: u64, rng: &mut StdRng) -> Vec<Rows> {
    let mut block = |_| numbered((0..400).map(|_| order(rng.random_range(0..products), 0.02, rng)));
    (0..blocks).map(&mut block).collect()
}

/// About 750 bytes, most of which are from one of 20 templates.
fn document(rng: &mut StdRng) -> String {
    format!("{} {}", phrase(rng.random_range(0..20), 104), phrase(rng.random(), 2))
}

fn documents(blocks: usize, rng: &mut StdRng) -> Vec<Rows> {
    (0..blocks).map(|_| one_field((0..160).map(|_| document(rng)))).collect()
}

fn pack_in_turn(blocks: &[Rows], history: Option<&History>) -> Vec<Packed> {
    let mut packer = Packer::new();
    blocks.iter().map(|rows| packer.pack(rows, history)).collect()
}

/// The block as a load makes it, with its own copy of each volume, which `edit` may change.
fn reloaded(packed: &Packed, mut edit: impl FnMut(&[u8]) -> Vec<u8>) -> Result<Packed, Corrupt> {
    let bytes = edit(&packed.bytes());
    let mut copy = |last: &Arc<Volume>| {
        let mut earlier = None;
        for volume in Vec::from_iter(last.series()).into_iter().rev() {
            let volume = Volume::new(earlier, &edit(&volume.bytes()))?;
            volume.check()?;
            earlier = Some(Arc::new(volume));
        }
        Ok(earlier.expect("a series has a volume"))
    };
    Packed::new(&bytes, packed.volumes().iter().map(&mut copy).collect::<Result<_, _>>()?)
}

fn round_trip(blocks: &[Rows]) -> Vec<Packed> {
    let all = pack_in_turn(blocks, Some(&History::default()));
    for (packed, rows) in all.iter().zip(blocks) {
        assert_ne!(packed.bytes()[0], 2, "the columns did not read back, and were stored as rows");
        assert_holds(&reloaded(packed, <[u8]>::to_vec).unwrap(), rows);
    }
    all
}

fn total_bytes(all: &[Packed]) -> usize {
    let volumes = all.iter().flat_map(Packed::volumes).flat_map(Volume::series);
    let sizes: HashMap<_, _> = volumes.map(|volume| (Arc::as_ptr(volume), volume.bytes().len())).collect();
    sizes.values().sum::<usize>() + all.iter().map(|packed| packed.bytes().len()).sum::<usize>()
}

#[test]
fn text_that_recurs_across_blocks_is_stored_once() {
    let rng = &mut StdRng::seed_from_u64(1);
    for blocks in [orders(30, 600, rng), documents(12, rng)] {
        let (shared, apart) = (total_bytes(&round_trip(&blocks)), total_bytes(&pack_in_turn(&blocks, None)));
        assert!(shared * 5 < apart * 2, "{shared} bytes with sharing, {apart} without");
    }
}

#[test]
fn text_that_does_not_recur_costs_little_more() {
    let rng = &mut StdRng::seed_from_u64(1);
    let within_a_block =
        |block: u64| numbered((0..400).map(|_| order(1000 * block + rng.random_range(0..200), 0.0, rng)));
    let blocks: Vec<_> = (0..40).map(within_a_block).collect();
    let (shared, apart) = (total_bytes(&round_trip(&blocks)), total_bytes(&pack_in_turn(&blocks, None)));
    assert!(shared * 100 < apart * 105, "{shared} bytes with sharing, {apart} without");
}

/// Catalogues that drift and outgrow their series, and fields that stray, come and go.
#[test]
fn every_byte_comes_back_whatever_is_shared() {
    let mut longest_series = 0;
    for seed in 0..24 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let (products, drift) = (*[60, 300, 2000].choose(rng).unwrap(), *[0, 20, 200].choose(rng).unwrap());
        let (products, drift, count) = if seed == 0 { (100, 20, 90) } else { (products, drift, 8) };
        let block = |block: u64| {
            let mut share = || if seed == 0 { 0.0 } else { *[0.0, 0.0, 0.0, 0.02, 0.9].choose(rng).unwrap() };
            let (strays, missing, long, kind) = (share(), share(), share(), rng.random_range(0..KINDS));
            numbered((0..300).map(|row| {
                let mut entry = order(block * drift + rng.random_range(0..products), strays, rng);
                entry.push((b"other".to_vec(), value(kind, row, rng).into()));
                entry.extend(rng.random_bool(long).then(|| (b"body".to_vec(), document(rng).into())));
                if rng.random_bool(missing) {
                    entry.remove(rng.random_range(0..3));
                }
                entry
            }))
        };
        let all = round_trip(&Vec::from_iter((0..count).map(block)));
        let lengths = all.iter().flat_map(Packed::volumes).map(|last| last.series().count());
        longest_series = lengths.fold(longest_series, usize::max);
    }
    assert_eq!(longest_series, 64, "a series reached its limit");
}

#[test]
fn damage_to_a_block_or_its_volumes_is_refused_or_harmless() {
    let rng = &mut StdRng::seed_from_u64(1);
    for blocks in [orders(3, 300, rng), documents(2, rng)] {
        let packed = round_trip(&blocks).pop().unwrap();
        let pieces = 1 + packed.volumes().iter().flat_map(Volume::series).count();
        assert!(pieces > 1);
        for round in 0..1500 {
            let mut turn = 0..;
            let edit = |bytes: &[u8]| {
                if turn.next() == Some(round % pieces) { damaged(bytes, rng) } else { bytes.to_vec() }
            };
            reloaded(&packed, edit).iter().for_each(exercise);
        }
        let without = Packed::new(&packed.bytes(), Box::default()).unwrap();
        assert_eq!(
            open(&without).unwrap().check(),
            Err(Corrupt("a block refers to shared values that it lacks"))
        );
    }
}

#[test]
fn one_document_decodes_one_page_and_its_size_none() {
    let all = round_trip(&documents(2, &mut StdRng::seed_from_u64(1)));
    let (neighbour, mut buffer) = (open(&all[0]).unwrap(), Vec::new());
    neighbour.check().unwrap();
    work::take();
    let block = open(&all[1]).unwrap();
    (0..block.len()).for_each(|index| _ = block.size(index, &mut buffer).unwrap());
    let sizes = work::take().bytes;
    block.fields(80, &mut buffer).unwrap();
    let one = work::take().bytes;
    assert!(
        sizes < 16 << 10 && (750..10 << 10).contains(&one),
        "{sizes} bytes for all sizes, {one} for one entry"
    );
}

#[test]
fn a_catalogue_is_begun_anew_in_time() {
    let (history, mut packer) = (History::default(), Packer::new());
    let rows = &orders(1, 100, &mut StdRng::seed_from_u64(1))[0];
    let all: Vec<_> = (0..1100).map(|_| packer.pack(rows, Some(&history))).collect();
    let shares_with_first = |at: usize| Arc::ptr_eq(&all[0].volumes()[0], &all[at].volumes()[0]);
    assert!(shares_with_first(1000) && !shares_with_first(1099));
}

#[test]
fn a_volume_goes_with_the_last_block_that_needs_it() {
    let (history, blocks) = (History::default(), orders(4, 300, &mut StdRng::seed_from_u64(1)));
    let all = pack_in_turn(&blocks, Some(&history));
    let volume = Arc::downgrade(&all[3].volumes()[0]);
    drop(all);
    assert!(volume.upgrade().is_none());
    assert_holds(&Packer::new().pack(&blocks[0], Some(&history)), &blocks[0]);
}
