//! Every fault that each of a few combinations of settings allows. Between them they have every pair of values.

use super::fault::Fault;
use super::settings::Setting::{self, *};
use super::settings::{Setup, TABLE};
use super::{Trial, survives};
use crate::scaled;

/// Makes each combination a test, so that it can be run alone.
macro_rules! combinations {
    ($($name:ident: $settings:expr,)*) => {
        const COMBINATIONS: &[&[Setting]] = &[$(&$settings),*];
        $(
            #[test]
            fn $name() {
                survives_all_faults(stringify!($name), &$settings);
            }
        )*
    };
}

combinations! {
    all_off: [],
    all_on: [IoThreads, Cluster, Aof, Replica, DisklessLoad, DropIn, Acl, Defrag, Eviction, LazyFree],
    diskless_drop_in: [Replica, DisklessLoad, DropIn, Eviction, LazyFree],
    durable_drop_in: [Aof, Replica, DropIn, Defrag, Eviction],
    replicated_cluster: [Cluster, Replica, Acl, Defrag, LazyFree],
    threaded_cache: [IoThreads, Acl, Defrag, Eviction, LazyFree],
    threaded_cluster: [IoThreads, Cluster, Aof, DropIn],
    threaded_replica: [IoThreads, Aof, Replica, DisklessLoad, Acl],
}

fn survives_all_faults(name: &'static str, settings: &'static [Setting]) {
    let setup = Setup { settings, waits_for_replica: settings.contains(&Replica) };
    let faults = Fault::all_possible(setup);
    survives(&Trial { name, setup, faults, rounds: scaled(1, 2) });
}

#[test]
fn the_combinations_have_every_possible_pair_of_values() {
    for (one, other) in TABLE.iter().flat_map(|one| TABLE.iter().map(move |other| (one, other))) {
        for values in [[false, false], [true, false], [true, true]] {
            let implies_other = one.setting == other.setting || one.needs == Some(other.setting);
            let is_possible = !(implies_other && values == [true, false]);
            let pair = [one.setting, other.setting];
            let is_covered = COMBINATIONS.iter().any(|on| pair.map(|it| on.contains(&it)) == values);
            assert_eq!(is_covered, is_possible, "{pair:?} as {values:?}");
        }
    }
}
