//! Effects as bytes: what replicas, the AOF, the RDB and `DUMP` are given.

pub mod snapshot;
