//! Reads the row groups that start in a range, and of them only the columns that the job uses.

use std::sync::Arc;

use arrow_array::{RecordBatch, StructArray};
use arrow_schema::{DataType, TimeUnit};
use howdah_core::format::{Cuts, FileRange, Input, InputFormat, max_record_bytes};
use howdah_core::fs::FileStatus;
use howdah_core::record::{Batch, RecordSource, RecordTypes};
use howdah_core::table::{Schema, with_folder_columns};
use howdah_core::task::bridge::catch;
use howdah_core::{Context, Result, ResultExt, bail, keys};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};
use parquet::basic::Type as PhysicalType;
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::Int96Type;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;

use crate::chunks::Chunks;
use crate::footer::{Footer, damaged};
use crate::render::{self, Render};
use crate::{INT96_UNIT, types};

/// A smaller file is not worth the request that finds its cuts.
const WORTH_CUTTING: u64 = 1 << 20;
/// Rows are decoded about this many stored bytes at a time, and at most this many rows.
const DECODED_AT_ONCE: (i64, i64) = (1 << 20, 2048);

pub struct ParquetInput;

fn footer_of(context: &Context, file: &FileStatus) -> Result<Footer> {
    Footer::read(&Input::new(context, FileRange::of(file, 0, file.len)))
}

impl InputFormat for ParquetInput {
    fn cuts(&self, context: &Context, file: &FileStatus) -> Result<Cuts> {
        if file.len == 0 || file.len < WORTH_CUTTING && file.path.scheme() != "file" {
            return Ok(Cuts::Nowhere("it is small".into()));
        }
        let mut starts = footer_of(context, file)?.starts(file.len);
        starts.retain(|&start| start > 0);
        Ok(if starts.is_empty() { Cuts::Nowhere("it has one row group".into()) } else { Cuts::At(starts) })
    }

    fn reader(&self, input: Input) -> Result<Box<dyn RecordSource>> {
        let groups = Groups::new(&input, DECODED_AT_ONCE)?;
        let folder_schema = groups.footer.folder_schema.clone();
        let rows = Rows { groups, longest_record: max_record_bytes(input.context().conf())?, decoded: None };
        with_folder_columns(&input, Some(&folder_schema), Box::new(rows))
    }

    fn gives_rows(&self) -> bool {
        true
    }

    fn schema(&self, context: &Context, file: &FileStatus) -> Result<Option<Schema>> {
        let footer = footer_of(context, file)?;
        Ok(footer.schema.union(&footer.folder_schema))
    }
}

struct Rows {
    groups: Groups,
    longest_record: usize,
    /// Rows in memory, and those of them that are still to be given.
    decoded: Option<(Render, std::ops::Range<usize>)>,
}

/// Decodes the row groups of a range.
pub struct Groups {
    input: Input,
    pub footer: Footer,
    columns: Vec<usize>,
    /// About how many stored bytes make a batch, and at most how many rows.
    at_once: (i64, i64),
    /// Those still to be read, each with the number of its first row.
    groups: std::vec::IntoIter<(usize, u64)>,
    group: Option<Group>,
    /// The number in the file of the row after those that it has given.
    pub row: u64,
}

struct Group {
    reader: ParquetRecordBatchReader,
    chunks: Chunks,
    /// The number of the row after its last.
    end: u64,
}

/// Runs some of the crate's code, which may panic on a damaged file.
fn decoding<T>(chunks: &Chunks, work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch(work).map_err(|error| chunks.take_failure().unwrap_or_else(|| damaged(error)))
}

impl Groups {
    pub fn new(input: &Input, at_once: (i64, i64)) -> Result<Self> {
        let (footer, range) = (Footer::read(input)?, input.range());
        let mut groups = Vec::new();
        let mut first_row = 0_u64;
        for (index, start) in footer.starts(range.file_len).into_iter().enumerate() {
            groups.extend((range.start..range.end()).contains(&start).then_some((index, first_row)));
            first_row = first_row.wrapping_add(footer.arrow.metadata().row_group(index).num_rows() as u64);
        }
        let columns = footer.columns_of(input.fields()?.as_deref());
        Ok(Self {
            input: input.clone(),
            footer,
            columns,
            at_once,
            groups: groups.into_iter(),
            group: None,
            row: 0,
        })
    }

    fn open(&self, index: usize) -> Result<Group> {
        let arrow = &self.footer.arrow;
        let group = arrow.metadata().row_group(index);
        let wanted = || self.columns.iter().map(|&column| group.column(column));
        let offsets =
            || wanted().map(ColumnChunkMetaData::byte_range).map(|(start, len)| start..start + len).collect();
        let chunks = Chunks::new(&self.input, catch(|| Ok(offsets())).map_err(damaged)?)?;
        let leaves = types::leaves(arrow.schema().fields());
        for (chunk, &column) in wanted().zip(&self.columns) {
            let is_in_nanos = matches!(leaves[column], DataType::Timestamp(TimeUnit::Nanosecond, _));
            if chunk.column_type() == PhysicalType::INT96
                && is_in_nanos
                && !decoding(&chunks, || fits_nanos(&chunks, chunk, group.num_rows()))?
            {
                let name = chunk.column_path();
                bail!(Limit, "{name} has a time outside the years 1678 to 2261; add -D {INT96_UNIT}=us");
            }
        }
        let bytes = wanted().fold(0_i64, |sum, chunk| sum.saturating_add(chunk.uncompressed_size()));
        let row_bytes = (bytes / group.num_rows().max(1)).max(1);
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(chunks.clone(), arrow.clone())
            .with_row_groups(vec![index])
            .with_projection(ProjectionMask::leaves(arrow.parquet_schema(), self.columns.iter().copied()))
            .with_batch_size((self.at_once.0 / row_bytes).clamp(1, self.at_once.1) as usize);
        let reader = decoding(&chunks, || Ok(builder.build()?))?;
        Ok(Group { reader, chunks, end: self.row.wrapping_add(group.num_rows() as u64) })
    }

    /// None at the range's end.
    pub fn decode_more(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            if let Some(Group { reader, chunks, end }) = &mut self.group {
                if let Some(rows) = decoding(chunks, || Ok(reader.next().transpose()?))? {
                    self.row = self.row.wrapping_add(rows.num_rows() as u64);
                    return Ok(Some(rows));
                }
                if self.row != *end {
                    return Err(damaged(format_args!(
                        "a row group ends at row {}, and should at {end}",
                        self.row
                    )));
                }
            }
            self.group = None;
            let Some((index, first_row)) = self.groups.next() else { return Ok(None) };
            self.row = first_row;
            self.group = Some(self.open(index)?);
        }
    }
}

/// The crate wraps an INT96 time that is out of range, and says nothing.
fn fits_nanos(chunks: &Chunks, chunk: &ColumnChunkMetaData, rows: i64) -> Result<bool> {
    let pages = SerializedPageReader::new(Arc::new(chunks.clone()), chunk, rows.try_into()?, None)?;
    let mut reader = ColumnReaderImpl::<Int96Type>::new(chunk.column_descr_ptr(), Box::new(pages));
    loop {
        let (mut definitions, mut repetitions, mut times) = Default::default();
        if reader.read_records(4096, Some(&mut definitions), Some(&mut repetitions), &mut times)?.0 == 0 {
            return Ok(true);
        }
        if times.iter().any(|time| time.to_seconds().abs_diff(time.to_nanos() / 1_000_000_000) > 1) {
            return Ok(false);
        }
    }
}

impl RecordSource for Rows {
    fn fill(&mut self, batch: &mut Batch) -> Result<bool> {
        batch.set_types(RecordTypes::VALUES);
        if self.decoded.as_ref().is_none_or(|(_, rows)| rows.is_empty()) {
            let Some(rows) = self.groups.decode_more()? else { return Ok(false) };
            let count = rows.num_rows();
            self.decoded =
                Some((render::object(&StructArray::from(rows), &self.groups.footer.schema)?, 0..count));
        }
        let Some((render, rows)) = &mut self.decoded else { return Ok(false) };
        while !batch.is_full()
            && let Some(index) = rows.next()
        {
            let (data, row) = (batch.data_mut(), self.groups.row.wrapping_sub(rows.len() as u64 + 1));
            let start = data.len();
            render(index, data).context(|| format!("row {}", row + 1))?;
            let end = data.len();
            if end - start > self.longest_record {
                let (row, most) = (row + 1, self.longest_record);
                bail!(
                    Limit,
                    "row {row} is longer than {most} bytes as JSON; raise {}",
                    keys::RECORD_MAX_SIZE
                );
            }
            data.push(b'\n');
            batch.mark(row, 0..0, start..end);
        }
        Ok(true)
    }
}
