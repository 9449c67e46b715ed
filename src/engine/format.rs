//! How values are written in replicated records and snapshots. `docs/formats.md` specifies the bytes.

use std::borrow::Cow;
use std::sync::Arc;

use super::fields::{Batch, Fields, List};
use super::id::Id;
use super::wire::{Corrupt, Reader, ensure, put_number, put_string};

pub trait Format<'a>: Sized {
    fn put(&self, out: &mut Vec<u8>);
    fn get(input: &mut Reader<'a>) -> Result<Self, Corrupt>;
}

/// Declares a struct that is written as its fields in order.
macro_rules! format_struct {
    ($(#[$meta:meta])* pub struct $name:ident $(<$lifetime:lifetime>)? {
        $($(#[$field_meta:meta])* $visibility:vis $field:ident: $type:ty,)*
    }) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq)]
        pub struct $name $(<$lifetime>)? { $($(#[$field_meta])* $visibility $field: $type,)* }

        impl<'a> $crate::engine::format::Format<'a> for $name $(<$lifetime>)? {
            #[inline]
            fn put(&self, out: &mut Vec<u8>) {
                $($crate::engine::format::Format::put(&self.$field, out);)*
            }

            fn get(input: &mut $crate::engine::wire::Reader<'a>) -> Result<Self, $crate::engine::wire::Corrupt> {
                Ok($name { $($field: $crate::engine::format::Format::get(input)?,)* })
            }
        }
    };
}

/// Declares an enum that is written as its variant's tag, then that variant's fields in order.
macro_rules! format_enum {
    ($(#[$meta:meta])* pub enum $name:ident $(<$lifetime:lifetime>)? {
        $($(#[$variant_meta:meta])* $tag:literal => $variant:ident $({ $($field:ident: $type:ty),* })?,)*
    }) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq)]
        pub enum $name $(<$lifetime>)? { $($(#[$variant_meta])* $variant $({ $($field: $type),* })?,)* }

        impl<'a> $crate::engine::format::Format<'a> for $name $(<$lifetime>)? {
            #[inline]
            fn put(&self, out: &mut Vec<u8>) {
                match self {
                    $($name::$variant $({ $($field),* })? => {
                        out.push($tag);
                        $($($crate::engine::format::Format::put($field, out);)*)?
                    })*
                }
            }

            fn get(input: &mut $crate::engine::wire::Reader<'a>) -> Result<Self, $crate::engine::wire::Corrupt> {
                match input.byte()? {
                    $($tag => Ok($name::$variant $({ $($field: $crate::engine::format::Format::get(input)?),* })?),)*
                    _ => Err($crate::engine::wire::Corrupt("a tag is unknown")),
                }
            }
        }
    };
}

pub(crate) use {format_enum, format_struct};

macro_rules! format_numbers {
    ($($type:ty),*) => {$(
        impl Format<'_> for $type {
            #[inline]
            fn put(&self, out: &mut Vec<u8>) {
                put_number(out, u64::from(*self));
            }

            #[inline]
            fn get(input: &mut Reader) -> Result<Self, Corrupt> {
                input.number()?.try_into().map_err(|_| Corrupt("a number is out of range"))
            }
        }
    )*};
}

format_numbers!(u16, u32, u64);

impl Format<'_> for bool {
    fn put(&self, out: &mut Vec<u8>) {
        out.push((*self).into());
    }

    fn get(input: &mut Reader) -> Result<Self, Corrupt> {
        input.byte()?.try_into().map_err(|_| Corrupt("a flag is neither 0 nor 1"))
    }
}

macro_rules! format_strings {
    ($($type:ty),*) => {$(
        impl<'a> Format<'a> for $type {
            #[inline]
            fn put(&self, out: &mut Vec<u8>) {
                put_string(out, self);
            }

            fn get(input: &mut Reader<'a>) -> Result<Self, Corrupt> {
                input.string().map(Self::from)
            }
        }
    )*};
}

format_strings!(&'a [u8], Cow<'a, [u8]>, Arc<[u8]>);

impl<'a, T: Format<'a>> Format<'a> for Option<T> {
    fn put(&self, out: &mut Vec<u8>) {
        self.is_some().put(out);
        self.iter().for_each(|value| value.put(out));
    }

    fn get(input: &mut Reader<'a>) -> Result<Self, Corrupt> {
        bool::get(input)?.then(|| T::get(input)).transpose()
    }
}

/// Memory grows with the items really present, never with the count claimed.
impl<'a, T: Format<'a>> Format<'a> for Vec<T> {
    fn put(&self, out: &mut Vec<u8>) {
        put_number(out, self.len() as u64);
        self.iter().for_each(|item| item.put(out));
    }

    fn get(input: &mut Reader<'a>) -> Result<Self, Corrupt> {
        (0..input.number()?).map(|_| T::get(input)).collect()
    }
}

impl<'a, T: Format<'a>> Format<'a> for Box<T> {
    fn put(&self, out: &mut Vec<u8>) {
        T::put(self, out);
    }

    fn get(input: &mut Reader<'a>) -> Result<Self, Corrupt> {
        T::get(input).map(Box::new)
    }
}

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
    #[inline]
    pub fn put(&mut self, id: Id, out: &mut Vec<u8>) {
        Id::new(id.ms.wrapping_sub(self.ms), id.seq).put(out);
        self.ms = id.ms;
    }

    #[inline]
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
    #[inline]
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
    #[inline]
    fn put(&self, out: &mut Vec<u8>) {
        let (names, values) = self.lists();
        names.put(out);
        values.put(out);
    }

    fn get(input: &mut Reader<'a>) -> Result<Self, Corrupt> {
        Batch::new(List::get(input)?, List::get(input)?).ok_or(Corrupt("a batch is incomplete or too large"))
    }
}
