//! Between Arrow's types and Howdah's.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Fields};
use howdah_core::table::{ColumnType, Schema, TimeUnit};
use howdah_core::{Result, bail};
use parquet::basic::{ConvertedType, LogicalType};
use parquet::schema::types::ColumnDescriptor;

const UNITS: [(TimeUnit, arrow_schema::TimeUnit); 3] = [
    (TimeUnit::Millisecond, arrow_schema::TimeUnit::Millisecond),
    (TimeUnit::Microsecond, arrow_schema::TimeUnit::Microsecond),
    (TimeUnit::Nanosecond, arrow_schema::TimeUnit::Nanosecond),
];

/// The fields right inside a type that has any.
pub fn children(data_type: &DataType) -> Option<&[FieldRef]> {
    use DataType::{FixedSizeList, LargeList, LargeListView, List, ListView, Map, Struct};
    match data_type {
        Struct(fields) => Some(fields),
        List(item)
        | LargeList(item)
        | ListView(item)
        | LargeListView(item)
        | FixedSizeList(item, _)
        | Map(item, _) => Some(std::slice::from_ref(item)),
        _ => None,
    }
}

/// The types of the stored columns below `fields`, in their order.
pub fn leaves(fields: &[FieldRef]) -> Vec<&DataType> {
    fields
        .iter()
        .flat_map(|field| children(field.data_type()).map_or(vec![field.data_type()], leaves))
        .collect()
}

/// `fields` with the type that `change` gives each stored column, in their order.
pub fn with_leaves(fields: &[FieldRef], change: &mut dyn FnMut(&DataType) -> DataType) -> Fields {
    let changed = |field: &FieldRef| {
        let data_type = match field.data_type() {
            DataType::Struct(inner) => DataType::Struct(with_leaves(inner, change)),
            DataType::List(item) => {
                DataType::List(with_leaves(std::slice::from_ref(item), change)[0].clone())
            }
            DataType::Map(entries, is_sorted) => {
                DataType::Map(with_leaves(std::slice::from_ref(entries), change)[0].clone(), *is_sorted)
            }
            leaf => change(leaf),
        };
        Field::clone(field).with_data_type(data_type)
    };
    fields.iter().map(changed).collect()
}

/// A stored column, and the type that its writer had in Arrow, which may add a time zone or mark a duration.
pub type Leaf<'a> = (&'a ColumnDescriptor, Option<&'a DataType>);

pub fn schema_of<'a>(fields: &[FieldRef], leaves: &mut dyn Iterator<Item = Leaf<'a>>) -> Result<Schema> {
    let mut schema = Schema::default();
    for field in fields {
        schema.push(field.name(), column_type(field.data_type(), leaves)?)?;
    }
    Ok(schema)
}

fn column_type<'a>(data_type: &DataType, leaves: &mut dyn Iterator<Item = Leaf<'a>>) -> Result<ColumnType> {
    Ok(match data_type {
        DataType::Struct(fields) => ColumnType::Struct(schema_of(fields, leaves)?),
        DataType::List(item) => ColumnType::List(column_type(item.data_type(), leaves)?.into()),
        DataType::Map(entries, _) => {
            let Some([key, value]) = children(entries.data_type()) else {
                bail!(Corrupt, "a map has no values")
            };
            ColumnType::Map(
                column_type(key.data_type(), leaves)?.into(),
                column_type(value.data_type(), leaves)?.into(),
            )
        }
        // One that cannot be read is refused only if a job asks for it.
        _ => leaves.next().and_then(|leaf| leaf_type(data_type, leaf)).unwrap_or(ColumnType::Json),
    })
}

fn leaf_type(data_type: &DataType, (stored, written): Leaf<'_>) -> Option<ColumnType> {
    let unit = |unit| UNITS.iter().find(|(_, arrows)| arrows == unit).map(|&(own, _)| own);
    let bits = || Some(8 * data_type.primitive_width()? as u8);
    Some(match (data_type, written) {
        (DataType::Null, _) => ColumnType::Null,
        (DataType::Boolean, _) => ColumnType::Boolean,
        (DataType::Int64, Some(DataType::Duration(step))) => {
            unit(step).map_or(ColumnType::Int(64), ColumnType::Duration)
        }
        _ if data_type.is_signed_integer() => ColumnType::Int(bits()?),
        _ if data_type.is_unsigned_integer() => ColumnType::UnsignedInt(bits()?),
        _ if data_type.is_floating() => ColumnType::Float(bits()?.max(32)),
        (&DataType::Decimal128(digits, scale) | &DataType::Decimal256(digits, scale), _) => {
            ColumnType::Decimal(digits, scale.try_into().ok()?)
        }
        (DataType::Utf8, _) if stored.converted_type() == ConvertedType::JSON => ColumnType::Json,
        (DataType::Utf8, _) => ColumnType::String,
        (DataType::Binary, _) if stored.converted_type() == ConvertedType::ENUM => ColumnType::String,
        (DataType::Binary, _) => ColumnType::Binary(None),
        (DataType::FixedSizeBinary(16), _) if stored.logical_type_ref() == Some(&LogicalType::Uuid) => {
            ColumnType::Uuid
        }
        (&DataType::FixedSizeBinary(len), _) => ColumnType::Binary(len.try_into().ok()),
        (DataType::Date32, _) => ColumnType::Date,
        (DataType::Time32(step) | DataType::Time64(step), _) => ColumnType::Time(unit(step)?),
        (DataType::Timestamp(step, Some(_)), Some(DataType::Timestamp(_, zone @ Some(_))))
        | (DataType::Timestamp(step, zone), _) => {
            ColumnType::Timestamp(unit(step)?, zone.as_deref().map(Into::into))
        }
        _ => return None,
    })
}

pub fn arrow_fields(schema: &Schema) -> Result<Fields> {
    schema.columns().map(|(name, column)| arrow_field(name, column)).collect()
}

fn arrow_field(name: &str, column: &ColumnType) -> Result<Field> {
    let unit = |unit: &TimeUnit| UNITS[*unit as usize].1;
    let data_type = match column {
        ColumnType::Null => DataType::Null,
        ColumnType::Boolean => DataType::Boolean,
        ColumnType::Int(8) => DataType::Int8,
        ColumnType::Int(16) => DataType::Int16,
        ColumnType::Int(32) => DataType::Int32,
        ColumnType::Int(64) => DataType::Int64,
        ColumnType::UnsignedInt(8) => DataType::UInt8,
        ColumnType::UnsignedInt(16) => DataType::UInt16,
        ColumnType::UnsignedInt(32) => DataType::UInt32,
        ColumnType::UnsignedInt(64) => DataType::UInt64,
        ColumnType::Float(32) => DataType::Float32,
        ColumnType::Float(64) => DataType::Float64,
        &ColumnType::Decimal(digits @ ..=38, scale) => DataType::Decimal128(digits, scale as i8),
        &ColumnType::Decimal(digits, scale) => DataType::Decimal256(digits, scale as i8),
        ColumnType::String | ColumnType::Json => DataType::Utf8,
        ColumnType::Binary(None) => DataType::Binary,
        &ColumnType::Binary(Some(len)) => DataType::FixedSizeBinary(len.try_into()?),
        ColumnType::Uuid => DataType::FixedSizeBinary(16),
        ColumnType::Date => DataType::Date32,
        ColumnType::Time(step @ TimeUnit::Millisecond) => DataType::Time32(unit(step)),
        ColumnType::Time(step) => DataType::Time64(unit(step)),
        ColumnType::Timestamp(step, zone) => DataType::Timestamp(unit(step), zone.as_deref().map(Into::into)),
        ColumnType::Duration(step) => DataType::Duration(unit(step)),
        ColumnType::List(item) => DataType::List(arrow_field("element", item)?.into()),
        ColumnType::Map(key, value) => {
            let entry = vec![arrow_field("key", key)?.with_nullable(false), arrow_field("value", value)?];
            DataType::Map(Arc::new(Field::new_struct("key_value", entry, false)), false)
        }
        ColumnType::Struct(members) if members.columns().len() > 0 => {
            DataType::Struct(arrow_fields(members)?)
        }
        _ => bail!(Unsupported, "the column `{name}` is {column}, which Parquet cannot hold"),
    };
    let extension: &[(&str, &str)] = match column {
        ColumnType::Json => &[("ARROW:extension:name", "arrow.json"), ("ARROW:extension:metadata", "")],
        ColumnType::Uuid => &[("ARROW:extension:name", "arrow.uuid")],
        _ => &[],
    };
    let metadata: HashMap<String, String> =
        extension.iter().map(|&(key, value)| (key.into(), value.into())).collect();
    Ok(Field::new(name, data_type, true).with_metadata(metadata))
}
