//! Keys and values as bytes: the traits, and the plain types.

use crate::Result;
use crate::record::wire::take_array;
use crate::record::{DataType, append_part};

/// What some bytes are for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// A shuffled key. The bytes sort as the value does, and are equal only for equal values.
    Key,
    /// A shuffled value.
    Value,
    /// Output, as [`Data::OUTPUT_TYPE`] defines it.
    Output,
}

/// A type that can be a key or a value: bytes, strings, numbers, tuples, `Reverse`, and [`Structured`](super::Structured).
///
#[doc = include_str!("../../doc/data.md")]
pub trait Data: Encode<Self> + Send + Sized + 'static {
    /// What a reducer gets without an allocation: `&str` for `String`, `&[u8]` for `Vec<u8>`, else the type itself.
    type Ref<'a>;

    /// What output formats take it as.
    const OUTPUT_TYPE: DataType = DataType::Text;
    /// The type whose hash partitions it.
    const HASHED_AS: DataType = DataType::Text;
    /// The length of its shuffled bytes, if that is always the same.
    const WIDTH: Option<usize> = None;

    /// Reads the bytes of a key or a value.
    fn decode(role: Role, bytes: &[u8]) -> Result<Self>;

    /// Reads them without copying, where that is possible.
    fn view(role: Role, bytes: &[u8]) -> Result<Self::Ref<'_>>;
}

/// Something that can be written as a `D`, such as a `&str` as a `String`.
///
#[doc = include_str!("../../doc/data.md")]
pub trait Encode<D> {
    /// Appends its bytes.
    fn encode(&self, role: Role, out: &mut Vec<u8>) -> Result<()>;

    /// The same. Bytes that lie in `input` can be copied without a branch on their length.
    #[doc(hidden)]
    #[inline(always)]
    fn encode_from(&self, _input: &[u8], role: Role, out: &mut Vec<u8>) -> Result<()> {
        self.encode(role, out)
    }
}

macro_rules! encode_as_bytes {
    ($data:ty: $($source:ty),*) => {$(
        impl Encode<$data> for $source {
            #[inline(always)]
            fn encode(&self, _: Role, out: &mut Vec<u8>) -> Result<()> {
                out.extend_from_slice(self.as_ref());
                Ok(())
            }

            #[inline(always)]
            fn encode_from(&self, input: &[u8], _: Role, out: &mut Vec<u8>) -> Result<()> {
                append_part(out, input, self.as_ref());
                Ok(())
            }
        }
    )*};
}

encode_as_bytes!(Vec<u8>: Vec<u8>, &Vec<u8>, &[u8], String, &String, &str);
encode_as_bytes!(String: String, &String, &str);

impl Data for Vec<u8> {
    type Ref<'a> = &'a [u8];

    fn decode(_: Role, bytes: &[u8]) -> Result<Self> {
        Ok(bytes.to_vec())
    }

    #[inline]
    fn view(_: Role, bytes: &[u8]) -> Result<&[u8]> {
        Ok(bytes)
    }
}

impl Data for String {
    type Ref<'a> = &'a str;

    fn decode(role: Role, bytes: &[u8]) -> Result<Self> {
        Self::view(role, bytes).map(Into::into)
    }

    #[inline]
    fn view(_: Role, bytes: &[u8]) -> Result<&str> {
        Ok(str::from_utf8(bytes)?)
    }
}

/// A number is shuffled as the unsigned integer that sorts as it does, and output as `$output`.
macro_rules! number {
    ($type:ty as $bits:ty, $output:ty, $output_type:ident, $hashed_as:ident, $to_bits:expr, $from_bits:expr) => {
        impl Data for $type {
            type Ref<'a> = Self;
            const OUTPUT_TYPE: DataType = DataType::$output_type;
            const HASHED_AS: DataType = DataType::$hashed_as;
            const WIDTH: Option<usize> = Some(size_of::<$bits>());

            #[inline(always)]
            fn decode(_: Role, mut bytes: &[u8]) -> Result<Self> {
                let from_bits: fn($bits) -> Self = $from_bits;
                Ok(from_bits(<$bits>::from_be_bytes(take_array(&mut bytes)?)))
            }

            #[inline(always)]
            fn view(role: Role, bytes: &[u8]) -> Result<Self> {
                Self::decode(role, bytes)
            }
        }

        impl Encode<$type> for $type {
            #[inline(always)]
            fn encode(&self, role: Role, out: &mut Vec<u8>) -> Result<()> {
                let to_bits: fn(Self) -> $bits = $to_bits;
                match role {
                    Role::Output => out.extend_from_slice(&(*self as $output).to_be_bytes()),
                    _ => out.extend_from_slice(&to_bits(*self).to_be_bytes()),
                }
                Ok(())
            }
        }
    };
}

macro_rules! integers {
    ($($type:ty as $bits:ty, $output:ty, $output_type:ident, $hashed_as:ident;)*) => {$(
        number!($type as $bits, $output, $output_type, $hashed_as,
            |number| number as $bits ^ <$type>::MIN as $bits,
            |bits| (bits ^ <$type>::MIN as $bits) as $type);
    )*};
}

integers! {
    u8 as u8, i32, Int, Text;
    u16 as u16, i32, Int, Text;
    u32 as u32, i64, Long, Int;
    u64 as u64, u64, UnsignedLong, Long;
    usize as u64, u64, UnsignedLong, Long;
    i8 as u8, i32, Int, Text;
    i16 as u16, i32, Int, Text;
    i32 as u32, i32, Int, Int;
    i64 as u64, i64, Long, Long;
}

macro_rules! floats {
    ($($type:ty as $bits:ty, $output_type:ident;)*) => {$(
        number!($type as $bits, $type, $output_type, Text,
            |number| if number.is_sign_negative() { !number.to_bits() } else { (-number).to_bits() },
            |bits| if bits.leading_zeros() > 0 { <$type>::from_bits(!bits) } else { -<$type>::from_bits(bits) });
    )*};
}

floats! {
    f32 as u32, Float;
    f64 as u64, Double;
}

number!(bool as u8, u8, Boolean, Text, u8::from, |bits| bits != 0);

impl Data for () {
    type Ref<'a> = ();
    const OUTPUT_TYPE: DataType = DataType::Null;
    const WIDTH: Option<usize> = Some(0);

    fn decode(_: Role, _: &[u8]) -> Result<()> {
        Ok(())
    }

    fn view(_: Role, _: &[u8]) -> Result<()> {
        Ok(())
    }
}

impl Encode<()> for () {
    #[inline]
    fn encode(&self, _: Role, _: &mut Vec<u8>) -> Result<()> {
        Ok(())
    }
}
