//! The output side of a format of rows.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Seek, Write};

use super::{Inference, Place, Rows};
use crate::format::{RecordWriter, SchemaNeed};
use crate::json::{Json, Schema};
use crate::machine::scratch::scratch_folder;
use crate::record::{Batch, RecordSink};
use crate::{Context, Error, ErrorKind, Result, ResultExt, keys};

/// Writes rows of one schema into a file.
pub trait RowWriter: Send {
    /// Takes the text of a JSON object, which [`Json::for_members`] checks. A row that does not fit is `Corrupt`.
    fn write(&mut self, row: &[u8]) -> Result<()>;

    /// Writes what is pending, and finishes the file.
    fn close(self: Box<Self>) -> Result<()>;
}

/// The schema that `howdah.output.schema` gives the job's output.
pub fn output_schema(context: &Context) -> Result<Option<Schema>> {
    let text = context.conf().get_raw(keys::OUTPUT_SCHEMA)?;
    text.map(|text| text.parse::<Schema>().context(|| keys::OUTPUT_SCHEMA)).transpose()
}

/// The writer for an output format of rows. `start` begins the file once its schema is known.
///
/// That is at once if the job has an [`output_schema`]. If not, the rows wait in a scratch file until all are seen.
pub fn row_writer(
    context: &Context,
    need: SchemaNeed,
    start: impl FnOnce(&Schema) -> Result<Box<dyn RowWriter>> + Send + 'static,
) -> Result<Box<dyn RecordWriter>> {
    let schema = output_schema(context)?;
    let target = match &schema {
        Some(schema) => Target::File(start(schema)?),
        None => {
            let spool = tempfile::tempfile_in(scratch_folder(context.conf())?)?;
            let spool = BufWriter::with_capacity(Batch::TARGET_BYTES, spool);
            Target::Waiting { spool, inference: Inference::new(need), start: Box::new(start) }
        }
    };
    Ok(Box::new(Writer { context: context.clone(), rows: Rows::new(context)?, target }))
}

type Start = dyn FnOnce(&Schema) -> Result<Box<dyn RowWriter>> + Send;

enum Target {
    File(Box<dyn RowWriter>),
    Waiting { spool: BufWriter<File>, inference: Inference, start: Box<Start> },
}

struct Writer {
    context: Context,
    rows: Rows,
    target: Target,
}

impl RecordSink for Writer {
    fn write(&mut self, batch: &mut Batch) -> Result<()> {
        for record in batch.records() {
            let blame = |error| Place::of(record).blame(&self.context, error);
            let Some(row) = self.rows.row(record).map_err(blame)? else { continue };
            let taken = match &mut self.target {
                Target::File(file) => file.write(row),
                Target::Waiting { spool, inference, .. } => {
                    // A line break in JSON is a blank.
                    row.split(|&byte| byte == b'\n').try_for_each(|piece| spool.write_all(piece))?;
                    spool.write_all(b"\n")?;
                    inference.add(&self.context, row, record)
                }
            };
            taken.map_err(|error| match (error.kind(), record.file()) {
                (ErrorKind::Corrupt | ErrorKind::Limit, Some(_)) => blame(error),
                (ErrorKind::Corrupt | ErrorKind::Limit, None) => quoting(row, error),
                _ => error,
            })?;
        }
        Ok(())
    }
}

#[cold]
fn quoting(row: &[u8], error: Error) -> Error {
    match Json::parse(row) {
        Ok(row) => error.context(format_args!("the row {row}")),
        Err(_) => error.context(format_args!("the line `{}`", row[..row.len().min(60)].escape_ascii())),
    }
}

impl RecordWriter for Writer {
    fn close(self: Box<Self>) -> Result<()> {
        match self.target {
            Target::File(file) => file.close(),
            Target::Waiting { spool, inference, start } => {
                let mut file = start(&inference.schema()?)?;
                let mut spool = spool.into_inner()?;
                spool.rewind()?;
                for row in BufReader::with_capacity(Batch::TARGET_BYTES, spool).split(b'\n') {
                    let row = row?;
                    file.write(&row).map_err(|error| quoting(&row, error))?;
                }
                file.close()
            }
        }
    }
}
