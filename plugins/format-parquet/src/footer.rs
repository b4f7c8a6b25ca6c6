//! What a file says of itself at its end.

use std::fmt::Display;
use std::sync::Arc;

use arrow_schema::{DataType, FieldRef, TimeUnit};
use howdah_core::format::Input;
use howdah_core::table::Schema;
use howdah_core::task::bridge::catch;
use howdah_core::{Error, Result, bail, error};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::arrow::parquet_to_arrow_schema;
use parquet::basic::Type as PhysicalType;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};

use crate::{FOLDER_SCHEMA, INT96_UNIT, types};

/// Most footers lie within this much of the end, and so take one request.
const TAIL: u64 = 64 << 10;
const LARGEST_FOOTER: u64 = 256 << 20;

pub struct Footer {
    pub arrow: ArrowReaderMetadata,
    pub schema: Schema,
    /// The columns that were left out because the file's folders name them.
    pub folder_schema: Schema,
}

pub fn damaged(cause: impl Display) -> Error {
    error!(Corrupt, "the Parquet file is damaged, or of a kind that cannot be read: {cause}")
}

impl Footer {
    pub fn read(input: &Input) -> Result<Self> {
        let len = input.range().file_len;
        let tail = input.bytes(len.saturating_sub(TAIL)..len)?;
        let (front, size) = match tail.split_last_chunk() {
            Some((front, &[a, b, c, d, b'P', b'A', b'R', b'1'])) => {
                (front, u64::from(u32::from_le_bytes([a, b, c, d])))
            }
            Some((_, [.., b'P', b'A', b'R', b'E'])) => bail!(Unsupported, "the Parquet file is encrypted"),
            _ => bail!(Corrupt, "the file does not end in PAR1, so it is cut short or not Parquet"),
        };
        if size + 12 > len || size > LARGEST_FOOTER {
            return Err(damaged(format_args!("its footer claims {size} bytes")));
        }
        let bytes = match front.len().checked_sub(size as usize) {
            Some(start) => front[start..].to_vec(),
            None => input.bytes(len - 8 - size..len - 8)?,
        };
        let in_micros = match input.context().conf().get(INT96_UNIT)?.as_deref() {
            None => None,
            Some(unit @ ("us" | "ns")) => Some(unit == "us"),
            Some(other) => bail!(Config, "{INT96_UNIT} is `{other}`, and must be us or ns"),
        };
        // The crate asserts some of what a file claims.
        catch(|| Self::new(ParquetMetaDataReader::decode_metadata(&bytes)?, in_micros)).map_err(damaged)
    }

    fn new(metadata: ParquetMetaData, int96_in_micros: Option<bool>) -> Result<Self> {
        let metadata = Arc::new(metadata);
        let file = metadata.file_metadata();
        let entries = file.key_value_metadata().map_or(&[][..], Vec::as_slice);
        let stored = file.schema_descr().columns();
        // Without the writer's own Arrow types, each of Parquet's has one form in memory.
        let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        let mut arrow = ArrowReaderMetadata::try_new(metadata.clone(), options.clone())?;
        // Spark writes no finer times, and writes years that 64 bits of nanoseconds cannot hold.
        let is_sparks = entries.iter().any(|entry| entry.key.starts_with("org.apache.spark."));
        let mut are_int96 = stored.iter().map(|column| column.physical_type() == PhysicalType::INT96);
        if int96_in_micros.unwrap_or(is_sparks) && are_int96.clone().any(|is_int96| is_int96) {
            let fields = types::with_leaves(arrow.schema().fields(), &mut |leaf| match are_int96.next() {
                Some(true) => DataType::Timestamp(TimeUnit::Microsecond, None),
                _ => leaf.clone(),
            });
            let options = options.with_schema(Arc::new(arrow_schema::Schema::new(fields)));
            arrow = ArrowReaderMetadata::try_new(metadata.clone(), options)?;
        }
        let written = parquet_to_arrow_schema(file.schema_descr(), file.key_value_metadata()).ok();
        let written = written.as_ref().map(|schema| types::leaves(schema.fields())).unwrap_or_default();
        let mut leaves =
            stored.iter().enumerate().map(|(index, column)| (&**column, written.get(index).copied()));
        let schema = types::schema_of(arrow.schema().fields(), &mut leaves)?;
        let in_folders = entries.iter().find(|entry| entry.key == FOLDER_SCHEMA);
        let folder_schema = in_folders.and_then(|entry| entry.value.as_deref()).unwrap_or("{}").parse()?;
        Ok(Self { arrow, schema, folder_schema })
    }

    /// The offset at which each row group starts, if they lie in the file in their order. Else each has 0.
    pub fn starts(&self, file_len: u64) -> Vec<u64> {
        let groups = self.arrow.metadata().row_groups().iter();
        let mut starts: Vec<u64> = groups
            .map(|group| {
                let offsets = group.columns().iter().map(|chunk| {
                    chunk
                        .dictionary_page_offset()
                        .filter(|&offset| offset > 0)
                        .unwrap_or(chunk.data_page_offset())
                });
                offsets.min().unwrap_or(0).try_into().unwrap_or(0)
            })
            .collect();
        starts.iter_mut().take(1).for_each(|first| *first = 0);
        if !starts.is_sorted_by(|a, b| a < b) || starts.last() >= Some(&file_len) {
            starts.fill(0);
        }
        starts
    }

    /// The indices of the stored columns that hold `fields`, or of all.
    pub fn columns_of(&self, fields: Option<&[String]>) -> Vec<usize> {
        let mut are_wanted = Vec::new();
        want(self.arrow.schema().fields(), "", fields, &mut are_wanted);
        (0..are_wanted.len()).filter(|&index| are_wanted[index]).collect()
    }
}

fn want(fields: &[FieldRef], prefix: &str, wanted: Option<&[String]>, are_wanted: &mut Vec<bool>) {
    for field in fields {
        let path = format!("{prefix}{}", field.name());
        let inside = format!("{path}.");
        let is_whole = wanted.is_none_or(|wanted| wanted.contains(&path));
        match field.data_type() {
            DataType::Struct(members) if !is_whole => want(members, &inside, wanted, are_wanted),
            _ => {
                let is_wanted =
                    is_whole || wanted.into_iter().flatten().any(|name| name.starts_with(&inside));
                are_wanted.extend(types::leaves(std::slice::from_ref(field)).iter().map(|_| is_wanted));
            }
        }
    }
}
