//! How values are written in replicated records and snapshots. `docs/formats.md` specifies the bytes.

use std::borrow::Cow;
use std::sync::Arc;

use smallvec::SmallVec;

use super::{Corrupt, Reader, put_number, put_string};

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

        impl<'a> $crate::engine::wire::format::Format<'a> for $name $(<$lifetime>)? {
            fn put(&self, out: &mut Vec<u8>) {
                $($crate::engine::wire::format::Format::put(&self.$field, out);)*
            }

            fn get(input: &mut $crate::engine::wire::Reader<'a>) -> Result<Self, $crate::engine::wire::Corrupt> {
                Ok($name { $($field: $crate::engine::wire::format::Format::get(input)?,)* })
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

        impl<'a> $crate::engine::wire::format::Format<'a> for $name $(<$lifetime>)? {
            fn put(&self, out: &mut Vec<u8>) {
                match self {
                    $($name::$variant $({ $($field),* })? => {
                        out.push($tag);
                        $($($crate::engine::wire::format::Format::put($field, out);)*)?
                    })*
                }
            }

            fn get(input: &mut $crate::engine::wire::Reader<'a>) -> Result<Self, $crate::engine::wire::Corrupt> {
                match input.byte()? {
                    $($tag => Ok($name::$variant $({ $($field: $crate::engine::wire::format::Format::get(input)?),* })?),)*
                    _ => Err($crate::engine::wire::Corrupt("a tag is unknown")),
                }
            }
        }
    };
}

/// Declares a struct that is written as a tag and a value for each field that is not at its type's default, and then 0.
/// A field can be added without changing what was written before.
macro_rules! format_tagged {
    ($(#[$meta:meta])* pub struct $name:ident {
        $($(#[$field_meta:meta])* $tag:literal => $field:ident: $type:ty,)*
    }) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq)]
        pub struct $name { $($(#[$field_meta])* pub $field: $type,)* }

        impl $crate::engine::wire::format::Format<'_> for $name {
            fn put(&self, out: &mut Vec<u8>) {
                $(if self.$field != <$type>::default() {
                    out.push($tag);
                    $crate::engine::wire::format::Format::put(&self.$field, out);
                })*
                out.push(0);
            }

            fn get(input: &mut $crate::engine::wire::Reader) -> Result<Self, $crate::engine::wire::Corrupt> {
                let mut read = $name { $($field: Default::default(),)* };
                loop {
                    match input.byte()? {
                        0 => return Ok(read),
                        $($tag => read.$field = $crate::engine::wire::format::Format::get(input)?,)*
                        _ => return Err($crate::engine::wire::Corrupt("a setting is unknown")),
                    }
                }
            }
        }
    };
}

pub(crate) use {format_enum, format_struct, format_tagged};

macro_rules! format_numbers {
    ($($type:ty),*) => {$(
        impl Format<'_> for $type {
            fn put(&self, out: &mut Vec<u8>) {
                put_number(out, u64::from(*self));
            }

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
macro_rules! format_lists {
    ($($type:ty),*) => {$(
        impl<'a, T: Format<'a>> Format<'a> for $type {
            fn put(&self, out: &mut Vec<u8>) {
                put_number(out, self.len() as u64);
                self.iter().for_each(|item| item.put(out));
            }

            fn get(input: &mut Reader<'a>) -> Result<Self, Corrupt> {
                (0..input.number()?).map(|_| T::get(input)).collect()
            }
        }
    )*};
}

format_lists!(Vec<T>, SmallVec<[T; 1]>);

impl<'a, T: Format<'a>> Format<'a> for Box<T> {
    fn put(&self, out: &mut Vec<u8>) {
        T::put(self, out);
    }

    fn get(input: &mut Reader<'a>) -> Result<Self, Corrupt> {
        T::get(input).map(Box::new)
    }
}
