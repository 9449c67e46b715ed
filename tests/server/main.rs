//! Tests against real servers. `make test` runs them; to run them by hand, set `XS_SERVER`.

#[path = "../support/mod.rs"]
pub mod support;

mod acl;
mod batches;
mod blocking;
mod blocking_keys;
mod catalogue;
mod cluster;
mod convert;
mod convert_recipe;
mod damage;
mod dead_letters;
mod deadlines;
mod differential;
mod divergence;
mod drop_in;
mod fixture;
mod formats;
mod harness;
mod idempotence;
mod introspection;
mod io_threads;
mod keyspace;
mod known_bugs;
mod leases;
mod loading;
mod memory;
mod migration;
mod native_rights;
mod ordering;
mod persistence;
mod queries;
mod raw_replies;
mod recording;
mod refusals;
mod replication;
mod reply_caps;
mod retention;
mod schedules;
mod sharing;
mod timer;
mod tracking;
mod write_refusals;
mod yielding;
