//! Parquet to and from batches of Arrow, with no rows between. Each record's value is an IPC stream of one batch.

use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;
use howdah_core::format::{Cuts, Input, InputFormat, OutputFormat, RecordWriter};
use howdah_core::fs::{ByteWriter, FileStatus};
use howdah_core::record::{Batch, DataType, RecordSink, RecordSource, RecordTypes};
use howdah_core::table::{Schema, with_folder_columns};
use howdah_core::{Context, Result};

use crate::input::{Groups, ParquetInput};
use crate::output::{ParquetFile, ParquetOutput};

/// About how many stored bytes make a batch, and at most how many rows.
const AT_ONCE: (i64, i64) = (4 << 20, 1 << 16);

/// Each record's key is a JSON object of the columns that the file's folders name.
pub struct BatchInput;

impl InputFormat for BatchInput {
    fn cuts(&self, context: &Context, file: &FileStatus) -> Result<Cuts> {
        ParquetInput.cuts(context, file)
    }

    fn reader(&self, input: Input) -> Result<Box<dyn RecordSource>> {
        let (groups, mut row) = (Groups::new(&input, AT_ONCE)?, Batch::default());
        with_folder_columns(&input, Some(&groups.footer.folder_schema), Box::new(EmptyRow))?
            .refill(&mut row)?;
        let folders = row.records().flat_map(|own| own.value()).copied().collect();
        Ok(Box::new(Batches { groups, folders }))
    }

    fn schema(&self, context: &Context, file: &FileStatus) -> Result<Option<Schema>> {
        ParquetInput.schema(context, file)
    }
}

struct EmptyRow;

impl RecordSource for EmptyRow {
    fn fill(&mut self, batch: &mut Batch) -> Result<bool> {
        batch.set_types(RecordTypes::VALUES);
        batch.push(&[], b"{}");
        Ok(true)
    }
}

struct Batches {
    groups: Groups,
    folders: Vec<u8>,
}

impl RecordSource for Batches {
    fn fill(&mut self, batch: &mut Batch) -> Result<bool> {
        let Some(rows) = self.groups.decode_more()? else { return Ok(false) };
        batch.set_types(RecordTypes::new(DataType::Bytes, DataType::Bytes));
        let (start, data) = (batch.data().len(), batch.data_mut());
        data.extend_from_slice(&self.folders);
        let key_end = data.len();
        let mut stream = StreamWriter::try_new(&mut *data, &rows.schema())?;
        stream.write(&rows).and_then(|()| stream.finish())?;
        let end = data.len();
        batch.mark(self.groups.row.wrapping_sub(rows.num_rows() as u64), start..key_end, key_end..end);
        Ok(true)
    }
}

pub struct BatchOutput(pub ParquetOutput);

impl OutputFormat for BatchOutput {
    fn suffix(&self) -> &str {
        self.0.suffix()
    }

    fn writer(&self, file: Box<dyn ByteWriter>, _: RecordTypes) -> Result<Box<dyn RecordWriter>> {
        Ok(Box::new(Writer { format: self.0.clone(), unopened: Some(file), file: None }))
    }
}

/// The first batch gives the file its schema.
struct Writer {
    format: ParquetOutput,
    unopened: Option<Box<dyn ByteWriter>>,
    file: Option<ParquetFile>,
}

impl RecordSink for Writer {
    fn write(&mut self, batch: &mut Batch) -> Result<()> {
        for record in batch.records() {
            let stream = StreamReader::try_new(record.value(), None)?;
            if let Some(file) = self.unopened.take() {
                self.file = Some(self.format.open(file, stream.schema(), None)?);
            }
            for rows in stream {
                let rows = rows?;
                self.file.iter_mut().try_for_each(|file| file.write(&rows))?;
            }
        }
        Ok(())
    }
}

impl RecordWriter for Writer {
    fn close(self: Box<Self>) -> Result<()> {
        self.unopened.map_or(Ok(()), |file| file.finish())?;
        self.file.map_or(Ok(()), ParquetFile::close)
    }
}
