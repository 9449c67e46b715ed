//! Column-wise compression of blocks of entries.
