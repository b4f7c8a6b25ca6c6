//! From columns to rows of JSON.

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Decimal256Type, Float16Type};
use arrow_array::{Array, ArrayRef, StructArray};
use arrow_buffer::{ArrowNativeType, OffsetBuffer, ScalarBuffer};
use arrow_schema::DataType;
use howdah_core::record::append_part;
use howdah_core::table::{ColumnType, Json, Schema, write_json_string};
use howdah_core::{Result, ResultExt, bail};

use crate::times;

/// Spare bytes after a short text let it be copied as one block.
const SLACK: usize = 32;

/// Appends the value at an index.
pub type Render = Box<dyn Fn(usize, &mut Vec<u8>) -> Result<()> + Send>;

fn infallible(render: impl Fn(usize, &mut Vec<u8>) + Send + 'static) -> Render {
    Box::new(move |index, out| {
        render(index, out);
        Ok(())
    })
}

/// `members` may be only some of the columns of `schema`.
pub fn object(members: &StructArray, schema: &Schema) -> Result<Render> {
    let mut parts = Vec::new();
    for (field, array) in members.fields().iter().zip(members.columns()) {
        let mut label = if parts.is_empty() { Vec::new() } else { vec![b','] };
        write_json_string(&mut label, field.name().as_bytes());
        label.push(b':');
        let column = schema.field(field.name()).unwrap_or(&ColumnType::Null);
        let len = label.len();
        label.resize(len + SLACK, 0);
        parts.push((label, len, value(array, column).context(|| format!("the column `{}`", field.name()))?));
    }
    Ok(Box::new(move |index, out| {
        out.push(b'{');
        for (label, len, render) in &parts {
            append_part(out, label, &label[..*len]);
            render(index, out)?;
        }
        out.push(b'}');
        Ok(())
    }))
}

fn value(array: &ArrayRef, column: &ColumnType) -> Result<Render> {
    let present = present_value(array, column)?;
    let Some(nulls) = array.nulls().filter(|nulls| nulls.null_count() > 0).cloned() else {
        return Ok(present);
    };
    Ok(Box::new(move |index, out| {
        if nulls.is_valid(index) {
            return present(index, out);
        }
        out.extend_from_slice(b"null");
        Ok(())
    }))
}

/// The values of an array of any type that is stored as `T`.
fn values<T: ArrowNativeType>(array: &ArrayRef) -> ScalarBuffer<T> {
    let data = array.to_data();
    ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())
}

fn scalars<T: ArrowNativeType>(array: &ArrayRef, write: impl Fn(T, &mut Vec<u8>) + Send + 'static) -> Render {
    let values = values::<T>(array);
    infallible(move |index, out| write(values[index], out))
}

fn integers<T: ArrowNativeType + itoa::Integer>(array: &ArrayRef) -> Render {
    scalars(array, |value: T, out| out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes()))
}

/// `shortest` writes a finite value with the fewest digits that its own type needs.
fn write_float(
    out: &mut Vec<u8>,
    value: f64,
    shortest: impl FnOnce(&mut Vec<u8>) -> serde_json::Result<()>,
) -> Result<()> {
    match value {
        f64::INFINITY => out.extend_from_slice(b"Infinity"),
        f64::NEG_INFINITY => out.extend_from_slice(b"-Infinity"),
        _ if value.is_nan() => out.extend_from_slice(b"NaN"),
        _ => shortest(out)?,
    }
    Ok(())
}

fn floats(value_at: impl Fn(usize) -> f32 + Send + 'static) -> Render {
    Box::new(move |index, out| {
        let value = value_at(index);
        write_float(out, value.into(), |out| serde_json::to_writer(out, &value))
    })
}

fn present_value(array: &ArrayRef, column: &ColumnType) -> Result<Render> {
    Ok(match (array.data_type(), column.clone()) {
        (DataType::Null, _) => infallible(|_, out| out.extend_from_slice(b"null")),
        (DataType::Boolean, _) => {
            let array = array.as_boolean().clone();
            infallible(move |index, out| {
                out.extend_from_slice(if array.value(index) { b"true" } else { b"false" })
            })
        }
        (DataType::Int8, _) => integers::<i8>(array),
        (DataType::Int16, _) => integers::<i16>(array),
        (DataType::Int32, _) => integers::<i32>(array),
        (DataType::Int64, _) => integers::<i64>(array),
        (DataType::UInt8, _) => integers::<u8>(array),
        (DataType::UInt16, _) => integers::<u16>(array),
        (DataType::UInt32, _) => integers::<u32>(array),
        (DataType::UInt64, _) => integers::<u64>(array),
        (DataType::Float16, _) => {
            let array = array.as_primitive::<Float16Type>().clone();
            floats(move |index| array.value(index).to_f32())
        }
        (DataType::Float32, _) => {
            let values = values::<f32>(array);
            floats(move |index| values[index])
        }
        (DataType::Float64, _) => {
            let values = values::<f64>(array);
            Box::new(move |index, out| {
                write_float(out, values[index], |out| serde_json::to_writer(out, &values[index]))
            })
        }
        (DataType::Decimal128(..), _) => {
            let array = array.as_primitive::<Decimal128Type>().clone();
            infallible(move |index, out| out.extend(array.value_as_string(index).bytes()))
        }
        (DataType::Decimal256(..), _) => {
            let array = array.as_primitive::<Decimal256Type>().clone();
            infallible(move |index, out| out.extend(array.value_as_string(index).bytes()))
        }
        (DataType::Date32, _) => scalars(array, |days, out| times::write_date(out, days)),
        (DataType::Time32(_), ColumnType::Time(unit)) => {
            scalars(array, move |count: i32, out| times::write_time(out, count.into(), unit))
        }
        (DataType::Time64(_), ColumnType::Time(unit)) => {
            scalars(array, move |count, out| times::write_time(out, count, unit))
        }
        (DataType::Timestamp(..), ColumnType::Timestamp(unit, zone)) => {
            scalars(array, move |count, out| times::write_timestamp(out, count, unit, zone.is_some()))
        }
        (DataType::Utf8, ColumnType::Json) => {
            let array = array.as_string::<i32>().clone();
            Box::new(move |index, out| {
                let json = Json::parse(array.value(index).as_bytes())?.bytes();
                out.extend(json.iter().map(|&byte| if matches!(byte, b'\n' | b'\r') { b' ' } else { byte }));
                Ok(())
            })
        }
        (DataType::Utf8, _) => {
            let array = array.as_string::<i32>().clone();
            let is_special = |byte: u8| (byte < b' ') | (byte == b'"') | (byte == b'\\');
            if array.values().iter().fold(false, |found, &byte| found | is_special(byte)) {
                return Ok(infallible(move |index, out| {
                    write_json_string(out, array.value(index).as_bytes())
                }));
            }
            infallible(move |index, out| {
                out.push(b'"');
                append_part(out, array.values(), array.value(index).as_bytes());
                out.push(b'"');
            })
        }
        (DataType::Binary, column) => {
            let array = array.as_binary::<i32>().clone();
            infallible(move |index, out| write_bytes(out, array.value(index), &column))
        }
        (DataType::FixedSizeBinary(_), column) => {
            let array = array.as_fixed_size_binary().clone();
            infallible(move |index, out| write_bytes(out, array.value(index), &column))
        }
        (DataType::Struct(_), ColumnType::Struct(schema)) => object(array.as_struct(), &schema)?,
        (DataType::List(_), ColumnType::List(item)) => {
            let list = array.as_list::<i32>();
            sequence(*b"[]", list.offsets().clone(), value(list.values(), &item)?)
        }
        (DataType::Map(..), ColumnType::Map(key, item)) => {
            let map = array.as_map();
            sequence(
                *b"{}",
                map.offsets().clone(),
                entry(value(map.keys(), &key)?, value(map.values(), &item)?),
            )
        }
        (other, _) => bail!(Unsupported, "its type, {other}, cannot be read; choose the other columns"),
    })
}

fn write_bytes(out: &mut Vec<u8>, bytes: &[u8], column: &ColumnType) {
    if *column == ColumnType::String {
        return write_json_string(out, bytes);
    }
    let mut text = hex::encode(bytes);
    if *column == ColumnType::Uuid {
        [20, 16, 12, 8].into_iter().for_each(|at| text.insert(at, '-'));
    }
    write_json_string(out, text.as_bytes());
}

fn sequence([open, close]: [u8; 2], offsets: OffsetBuffer<i32>, item: Render) -> Render {
    Box::new(move |index, out| {
        out.push(open);
        for inner in offsets[index]..offsets[index + 1] {
            out.extend((inner > offsets[index]).then_some(b','));
            item(inner as usize, out)?;
        }
        out.push(close);
        Ok(())
    })
}

/// JSON has only strings for names, so any other key is put into one.
fn entry(key: Render, value: Render) -> Render {
    Box::new(move |index, out| {
        let start = out.len();
        key(index, out)?;
        if out[start] != b'"' {
            let key = out.split_off(start);
            write_json_string(out, &key);
        }
        out.push(b':');
        value(index, out)
    })
}
