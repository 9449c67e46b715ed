//! How IDs and fields are written in records.

use std::borrow::Cow;

use super::fields::{Batch, Fields, List};
use super::id::Id;
use crate::engine::wire::format::Format;
use crate::engine::wire::{Corrupt, Reader, ensure, put_number};

impl Format<'_> for Id {
    #[inline]
    fn put(&self, out: &mut Vec<u8>) {
        put_number(out, self.ms);
        put_number(out, self.seq);
    }

    fn get(input: &mut Reader) -> Result<Self, Corrupt> {
        Ok(Id::new(input.number()?, input.number()?))
    }
}

/// Writes each ID as its first part's wrapping distance from the one before, then its second part.
#[derive(Default)]
pub struct IdDeltas {
    ms: u64,
}

impl IdDeltas {
    #[inline(always)]
    pub fn put(&mut self, id: Id, out: &mut Vec<u8>) {
        Id::new(id.ms.wrapping_sub(self.ms), id.seq).put(out);
        self.ms = id.ms;
    }

    pub fn get(&mut self, input: &mut Reader) -> Result<Id, Corrupt> {
        let delta = Id::get(input)?;
        self.ms = self.ms.wrapping_add(delta.ms);
        Ok(Id::new(self.ms, delta.seq))
    }
}

pub type Ids<'a> = Cow<'a, [Id]>;

impl<'a> Format<'a> for Ids<'a> {
    fn put(&self, out: &mut Vec<u8>) {
        put_number(out, self.len() as u64);
        let mut deltas = IdDeltas::default();
        self.iter().for_each(|&id| deltas.put(id, out));
    }

    fn get(input: &mut Reader<'a>) -> Result<Self, Corrupt> {
        let mut deltas = IdDeltas::default();
        (0..input.number()?).map(|_| deltas.get(input)).collect()
    }
}

impl<'a> Format<'a> for List<'a> {
    fn put(&self, out: &mut Vec<u8>) {
        put_number(out, self.len() as u64);
        out.extend_from_slice(self.as_bytes());
    }

    fn get(input: &mut Reader<'a>) -> Result<Self, Corrupt> {
        List::read(u32::get(input)? as usize, input)
    }
}

impl<'a> Format<'a> for Fields<'a> {
    fn put(&self, out: &mut Vec<u8>) {
        self.names.put(out);
        out.extend_from_slice(self.values.as_bytes());
    }

    fn get(input: &mut Reader<'a>) -> Result<Self, Corrupt> {
        let names = List::get(input)?;
        let fields = Fields { names, values: List::read(names.len(), input)? };
        ensure(fields.fits(), "an entry has no fields, or is too large").map(|()| fields)
    }
}

impl<'a> Format<'a> for Batch<'a> {
    fn put(&self, out: &mut Vec<u8>) {
        let (names, values) = self.lists();
        names.put(out);
        values.put(out);
    }

    fn get(input: &mut Reader<'a>) -> Result<Self, Corrupt> {
        Batch::new(List::get(input)?, List::get(input)?).ok_or(Corrupt("a batch is incomplete or too large"))
    }
}
