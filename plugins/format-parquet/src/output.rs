//! Writes rows as Parquet, in row groups that fit the memory budget.

use std::sync::Arc;

use arrow_array::{RecordBatch, StructArray};
use arrow_schema::{DataType, SchemaRef};
use howdah_core::format::{OutputFormat, RecordWriter, SchemaNeed, output_codec};
use howdah_core::fs::ByteWriter;
use howdah_core::record::RecordTypes;
use howdah_core::table::{ColumnType, RowWriter, Schema, row_writer};
use howdah_core::{Context, Error, Result, bail, keys, resources};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;

use crate::build::Column;
use crate::{COMPRESSION, FOLDER_SCHEMA, types};

/// Rows are encoded once there are this many, or this many bytes of them.
const ENCODED_AT_ONCE: (usize, usize) = (4096, 1 << 20);
/// The bounds on the memory of a row group.
const ROW_GROUP: (u64, u64) = (1 << 20, 128 << 20);
/// A larger one leaves the cache, and saves little.
const LARGEST_DICTIONARY: usize = 128 << 10;

#[derive(Clone)]
pub struct ParquetOutput {
    context: Context,
    compression: Compression,
    row_group_bytes: usize,
    converts: bool,
    /// The fields that the output's folders name. Other programs refuse a file that has them too.
    folders: Vec<String>,
}

impl ParquetOutput {
    pub fn new(context: &Context) -> Result<Self> {
        let conf = context.conf();
        let share = resources::memory(conf)? / 8 / resources::threads(conf)? as u64;
        let folders = conf.get_raw(keys::OUTPUT_FOLDERS)?;
        Ok(Self {
            context: context.clone(),
            compression: compression(context)?,
            row_group_bytes: share.clamp(ROW_GROUP.0, ROW_GROUP.1) as usize,
            converts: !conf.flag(keys::OUTPUT_SCHEMA_IS_INFERRED, false)?,
            folders: folders.iter().flat_map(|list| list.split(',')).map(Into::into).collect(),
        })
    }

    pub fn open(
        &self,
        file: Box<dyn ByteWriter>,
        schema: SchemaRef,
        entries: Option<Vec<KeyValue>>,
    ) -> Result<ParquetFile> {
        let properties = WriterProperties::builder()
            .set_compression(self.compression)
            .set_dictionary_page_size_limit(LARGEST_DICTIONARY)
            .set_key_value_metadata(entries);
        let writer = ArrowWriter::try_new(file, schema, Some(properties.build())).map_err(cause_of)?;
        Ok(ParquetFile { writer, row_group_bytes: self.row_group_bytes })
    }

    fn start(&self, schema: &Schema, file: Box<dyn ByteWriter>) -> Result<Box<dyn RowWriter>> {
        let fields = types::arrow_fields(schema)?;
        let has_others = schema.columns().any(|(name, _)| !self.folders.iter().any(|folder| folder == name));
        let mut stored = Vec::new();
        let mut in_folders = Schema::default();
        for (index, (name, column)) in schema.columns().enumerate() {
            match has_others && self.folders.iter().any(|folder| folder == name) {
                true => in_folders.push(name, column.clone())?,
                false => stored.push(index),
            }
        }
        let entries = (stored.len() < fields.len())
            .then(|| vec![KeyValue::new(FOLDER_SCHEMA.into(), in_folders.to_string())]);
        let stored_schema = Arc::new(arrow_schema::Schema::new(fields.clone()).project(&stored)?);
        Ok(Box::new(Writer {
            file: self.open(file, stored_schema, entries)?,
            rows: Column::new(&ColumnType::Struct(schema.clone()), &DataType::Struct(fields), self.converts),
            stored,
            pending_bytes: 0,
        }))
    }
}

fn compression(context: &Context) -> Result<Compression> {
    let of_job =
        || Result::<_>::Ok(output_codec(context)?.map_or("snappy".into(), |codec| codec.suffix().to_owned()));
    let name = context.conf().get(COMPRESSION)?.map_or_else(of_job, Ok)?;
    Ok(match name.trim_start_matches('.') {
        "none" => Compression::UNCOMPRESSED,
        "snappy" => Compression::SNAPPY,
        "gzip" | "gz" | "deflate" => Compression::GZIP(Default::default()),
        "zstd" | "zst" => Compression::ZSTD(Default::default()),
        "lz4" => Compression::LZ4_RAW,
        "brotli" => Compression::BROTLI(Default::default()),
        other => {
            bail!(Config, "Parquet has no codec `{other}`; it has snappy, zstd, gzip, lz4, brotli and none")
        }
    })
}

/// Keeps the kind of a failure of storage, such as a full disk.
fn cause_of(error: ParquetError) -> Error {
    match error {
        ParquetError::External(cause) => match cause.downcast::<std::io::Error>() {
            Ok(failure) => (*failure).into(),
            Err(other) => ParquetError::External(other).into(),
        },
        other => other.into(),
    }
}

impl OutputFormat for ParquetOutput {
    fn suffix(&self) -> &str {
        ".parquet"
    }

    fn needs_schema(&self) -> Option<SchemaNeed> {
        Some(SchemaNeed::Types)
    }

    fn writer(&self, file: Box<dyn ByteWriter>, _: RecordTypes) -> Result<Box<dyn RecordWriter>> {
        let format = self.clone();
        row_writer(&self.context, SchemaNeed::Types, move |schema| format.start(schema, file))
    }
}

pub struct ParquetFile {
    writer: ArrowWriter<Box<dyn ByteWriter>>,
    row_group_bytes: usize,
}

impl ParquetFile {
    pub fn write(&mut self, rows: &RecordBatch) -> Result<()> {
        self.writer.write(rows).map_err(cause_of)?;
        if self.writer.memory_size() >= self.row_group_bytes {
            self.writer.flush().map_err(cause_of)
        } else {
            Ok(())
        }
    }

    pub fn close(self) -> Result<()> {
        Ok(self.writer.into_inner().map_err(cause_of)?.finish()?)
    }
}

struct Writer {
    file: ParquetFile,
    rows: Column,
    /// The indices of the columns that go into the file.
    stored: Vec<usize>,
    pending_bytes: usize,
}

impl Writer {
    fn encode(&mut self) -> Result<()> {
        if self.rows.len() == 0 {
            return Ok(());
        }
        if self.stored.is_empty() {
            bail!(Corrupt, "the rows have no fields, and Parquet needs a column");
        }
        let rows = RecordBatch::from(StructArray::from(self.rows.finish()?)).project(&self.stored)?;
        self.pending_bytes = 0;
        self.file.write(&rows)
    }
}

impl RowWriter for Writer {
    fn write(&mut self, row: &[u8]) -> Result<()> {
        self.rows.push_members(row)?;
        self.pending_bytes += row.len();
        let is_due = self.rows.len() >= ENCODED_AT_ONCE.0 || self.pending_bytes >= ENCODED_AT_ONCE.1;
        if is_due { self.encode() } else { Ok(()) }
    }

    fn close(mut self: Box<Self>) -> Result<()> {
        self.encode()?;
        self.file.close()
    }
}
