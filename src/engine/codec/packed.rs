//! A compressed block as it lies in memory.

use std::borrow::Cow;
use std::sync::Arc;

use super::snug::SnugBytes;
use super::volume::{MAX_SERIES, Volume};
use crate::engine::wire::{Corrupt, ensure};

/// A block's bytes, and the last volume of each series that they refer to.
#[derive(Clone, Debug, Default)]
pub struct Packed {
    pub(super) bytes: SnugBytes,
    volumes: Box<[Arc<Volume>]>,
}

impl Packed {
    /// Takes any bytes. [`super::Unpacked::check`] tells whether they are a block.
    pub fn new(bytes: &[u8], volumes: Box<[Arc<Volume>]>) -> Result<Packed, Corrupt> {
        ensure(volumes.len() <= MAX_SERIES, "shared values pass a limit")?;
        Ok(Packed { bytes: SnugBytes::new(bytes), volumes })
    }

    pub fn bytes(&self) -> Cow<'_, [u8]> {
        self.bytes.get()
    }

    /// The block itself, or a copy of it whose bytes are in one piece.
    pub(super) fn joined(self: Arc<Self>) -> Arc<Packed> {
        match self.bytes() {
            Cow::Borrowed(_) => self,
            Cow::Owned(bytes) => {
                Arc::new(Packed { bytes: SnugBytes::whole(bytes), volumes: self.volumes.clone() })
            }
        }
    }

    pub fn volumes(&self) -> &[Arc<Volume>] {
        &self.volumes
    }

    /// Without the volumes.
    pub fn heap_size(&self) -> usize {
        self.bytes.heap_size() + size_of_val(self.volumes())
    }

    pub fn relocated(self, relocate: &mut dyn FnMut(Box<[u8]>) -> Box<[u8]>) -> Packed {
        Packed { bytes: self.bytes.relocated(relocate), volumes: self.volumes.clone() }
    }
}
