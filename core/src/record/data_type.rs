//! What a key's or value's bytes mean: Hadoop's `Writable` types, with their text, wire form, hash and order.

use serde::{Deserialize, Serialize};

use super::java_number::write_java_float;
use super::typed_bytes;
use super::wire::{read_length, read_string, read_vlong, take, take_array, write_string};
use crate::{Result, bail};

/// The meaning of some bytes in a [`Batch`](super::Batch). Numbers are big-endian; nothing has a length in front.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum DataType {
    /// Any bytes, printed as they are.
    #[default]
    Text,
    /// Any bytes, printed as hexadecimal pairs.
    Bytes,
    /// Nothing. The text format leaves out its separator too.
    Null,
    /// One byte, 0 or 1.
    Boolean,
    /// An `i8`.
    Byte,
    /// An `i32`.
    Int,
    /// An `i64`.
    Long,
    /// A `u64`. Hadoop lacks it, so binary formats take it as a `Long`, if it fits.
    UnsignedLong,
    /// An `i32` in Hadoop's variable-length form.
    VInt,
    /// An `i64` in Hadoop's variable-length form.
    VLong,
    /// An `f32`.
    Float,
    /// An `f64`.
    Double,
    /// One value of [`typed_bytes`], with its code.
    TypedBytes,
}

/// The types of a record's two halves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecordTypes {
    /// The key's type.
    pub key: DataType,
    /// The value's type.
    pub value: DataType,
}

impl RecordTypes {
    /// Text keys and text values.
    pub const TEXT: Self = Self::new(DataType::Text, DataType::Text);
    /// Lines of text, keyed by their offsets.
    pub const LINES: Self = Self::new(DataType::Long, DataType::Text);

    /// Text with no key.
    pub const VALUES: Self = Self::new(DataType::Null, DataType::Text);

    /// Pairs two types.
    pub const fn new(key: DataType, value: DataType) -> Self {
        Self { key, value }
    }
}

impl DataType {
    /// The Hadoop class that holds such a value.
    pub fn class_name(self) -> &'static str {
        match self {
            Self::Text => "org.apache.hadoop.io.Text",
            Self::Bytes => "org.apache.hadoop.io.BytesWritable",
            Self::Null => "org.apache.hadoop.io.NullWritable",
            Self::Boolean => "org.apache.hadoop.io.BooleanWritable",
            Self::Byte => "org.apache.hadoop.io.ByteWritable",
            Self::Int => "org.apache.hadoop.io.IntWritable",
            Self::Long | Self::UnsignedLong => "org.apache.hadoop.io.LongWritable",
            Self::VInt => "org.apache.hadoop.io.VIntWritable",
            Self::VLong => "org.apache.hadoop.io.VLongWritable",
            Self::Float => "org.apache.hadoop.io.FloatWritable",
            Self::Double => "org.apache.hadoop.io.DoubleWritable",
            Self::TypedBytes => "org.apache.hadoop.typedbytes.TypedBytesWritable",
        }
    }

    /// The type that a Hadoop class stands for, if Howdah knows it.
    pub fn of_class(name: &str) -> Option<Self> {
        use DataType::*;
        let all = [Text, Bytes, Null, Boolean, Byte, Int, Long, VInt, VLong, Float, Double, TypedBytes];
        all.into_iter().find(|known| known.class_name() == name)
    }

    pub(super) fn fixed_len(self) -> Option<usize> {
        match self {
            Self::Null => Some(0),
            Self::Boolean | Self::Byte => Some(1),
            Self::Int | Self::Float => Some(4),
            Self::Long | Self::UnsignedLong | Self::Double => Some(8),
            _ => None,
        }
    }

    /// Appends the value as Hadoop prints it.
    #[inline]
    pub fn write_text(self, out: &mut Vec<u8>, bytes: &[u8]) -> Result<()> {
        if self == Self::Text {
            out.extend_from_slice(bytes);
            return Ok(());
        }
        self.write_converted(out, bytes)
    }

    fn write_converted(self, out: &mut Vec<u8>, mut bytes: &[u8]) -> Result<()> {
        fn decimal(out: &mut Vec<u8>, number: impl itoa::Integer) {
            out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
        }
        let input = &mut bytes;
        match self {
            Self::Text => out.extend_from_slice(input),
            Self::Null => out.extend_from_slice(b"(null)"),
            Self::Boolean => {
                out.extend_from_slice(if take_array(input)? == [0] { b"false" } else { b"true" })
            }
            Self::Byte => decimal(out, i8::from_be_bytes(take_array(input)?)),
            Self::Int => decimal(out, i32::from_be_bytes(take_array(input)?)),
            Self::Long => decimal(out, i64::from_be_bytes(take_array(input)?)),
            Self::UnsignedLong => decimal(out, u64::from_be_bytes(take_array(input)?)),
            Self::VInt | Self::VLong => decimal(out, read_vlong(input)?),
            Self::Float => write_java_float(out, f32::from_be_bytes(take_array(input)?)),
            Self::Double => write_java_float(out, f64::from_be_bytes(take_array(input)?)),
            Self::TypedBytes => typed_bytes::write_text(out, input, 0)?,
            Self::Bytes => {
                let digit = |nibble: u8| b"0123456789abcdef"[usize::from(nibble)];
                out.extend(input.iter().flat_map(|byte| [b' ', digit(byte >> 4), digit(byte & 15)]).skip(1));
            }
        }
        Ok(())
    }

    /// Appends the value as its Hadoop class serialises it.
    pub fn write_wire(self, out: &mut Vec<u8>, bytes: &[u8]) -> Result<()> {
        match self {
            Self::Text => write_string(out, bytes),
            Self::Bytes | Self::TypedBytes => {
                out.extend_from_slice(&(bytes.len() as u32).to_be_bytes());
                out.extend_from_slice(bytes);
            }
            Self::UnsignedLong => out.extend_from_slice(as_signed(bytes)?),
            _ => out.extend_from_slice(bytes),
        }
        Ok(())
    }

    /// The value inside `wire`, which must be exactly one serialised value. It is always a suffix of `wire`.
    pub fn read_wire(self, wire: &[u8]) -> Result<&[u8]> {
        let mut rest = wire;
        let value = match (self, self.fixed_len()) {
            (_, Some(len)) => take(&mut rest, len)?,
            (Self::Text, _) => read_string(&mut rest)?,
            (Self::VInt | Self::VLong, _) => read_vlong(&mut rest).map(|_| wire)?,
            _ => read_length(&mut rest).and_then(|len| take(&mut rest, len))?,
        };
        if !rest.is_empty() {
            bail!(Corrupt, "{} bytes follow a whole {}", rest.len(), self.class_name());
        }
        Ok(value)
    }

    /// The value's `hashCode` in Hadoop, which decides its partition.
    #[inline]
    pub fn hash(self, bytes: &[u8]) -> i32 {
        match self {
            Self::Text | Self::Bytes | Self::TypedBytes => fold_hash(1, bytes),
            Self::Boolean => i32::from(bytes == [0]),
            Self::Byte => bytes.first().map_or(0, |&byte| (byte as i8).into()),
            Self::VInt | Self::VLong => read_vlong(&mut &*bytes).map_or(0, |number| number as i32),
            _ => bytes.last_chunk().map_or(0, |&low| i32::from_be_bytes(low)),
        }
    }

    /// Whether values of this type sort as their bytes do.
    pub(crate) fn sorts_as_bytes(self) -> bool {
        matches!(
            self,
            Self::Text | Self::Bytes | Self::TypedBytes | Self::Null | Self::Boolean | Self::UnsignedLong
        )
    }

    /// Appends bytes that sort as the value does.
    pub fn write_sort_key(self, out: &mut Vec<u8>, mut bytes: &[u8]) -> Result<()> {
        if matches!(self, Self::VInt | Self::VLong) {
            return Self::Long.write_sort_key(out, &read_vlong(&mut bytes)?.to_be_bytes());
        }
        let start = out.len();
        out.extend_from_slice(bytes);
        match (self, &mut out[start..]) {
            (Self::Float | Self::Double, negative @ [0x80..=0xff, ..]) => {
                negative.iter_mut().for_each(|b| *b = !*b)
            }
            (_, [sign, ..]) if !self.sorts_as_bytes() => *sign ^= 0x80,
            _ => {}
        }
        Ok(())
    }
}

pub(super) fn as_signed(unsigned: &[u8]) -> Result<&[u8]> {
    if matches!(unsigned, [0x80..=0xff, ..]) {
        bail!(Limit, "a number is above {}, the most that Hadoop's LongWritable holds", i64::MAX);
    }
    Ok(unsigned)
}

/// Java's hash of bytes: from `start`, 31 times the hash plus each signed byte.
#[inline]
pub fn fold_hash(start: i32, bytes: &[u8]) -> i32 {
    bytes.iter().fold(start, |hash, &byte| hash.wrapping_mul(31).wrapping_add((byte as i8).into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hashes_are_hadoops() {
        let hashes = ["", "a", "hello", "é"].map(|text| DataType::Text.hash(text.as_bytes()));
        assert_eq!(hashes, [1, 128, 127_791_473, -1017]);
        assert_eq!(DataType::Long.hash(&(5_i64 << 32 | 7).to_be_bytes()), 7);
    }

    #[test]
    fn sort_keys_follow_the_numbers() {
        let key = |data_type: DataType, bytes: &[u8]| {
            let mut key = Vec::new();
            data_type.write_sort_key(&mut key, bytes).unwrap();
            key
        };
        assert!([i64::MIN, -1, 0, 300].map(|n| key(DataType::Long, &n.to_be_bytes())).is_sorted());
        assert!(
            [-2.5, -1.0, 0.0, 0.5, f64::INFINITY]
                .map(|n| key(DataType::Double, &n.to_be_bytes()))
                .is_sorted()
        );
    }
}
