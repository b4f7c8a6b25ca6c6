//! Values between tabs, from rows or from lines that have that form already.

use howdah_core::format::RecordWriter;
use howdah_core::fs::ByteWriter;
use howdah_core::record::{Batch, RecordSink};
use howdah_core::table::Rows;
use howdah_core::{Result, error};

type Start = dyn FnOnce(Box<dyn ByteWriter>) -> Result<Box<dyn RecordWriter>> + Send;

/// The first line shows which it gets. Lines that are no rows keep their bytes.
pub enum TabWriter {
    Undecided(Rows, Option<(Box<dyn ByteWriter>, Box<Start>)>),
    Lines(Box<dyn ByteWriter>),
    Rows(Box<dyn RecordWriter>),
}

impl RecordSink for TabWriter {
    fn write(&mut self, batch: &mut Batch) -> Result<()> {
        let mut spare = Vec::new();
        match self {
            Self::Rows(rows) => rows.write(batch),
            Self::Lines(file) => {
                let mut lines = Vec::with_capacity(batch.data().len());
                for record in batch.records() {
                    lines.extend_from_slice(record.line(&mut spare)?);
                    lines.push(b'\n');
                }
                Ok(file.write_all(&lines)?)
            }
            Self::Undecided(rows, waiting) => {
                let Some(first) = batch.get(0) else { return Ok(()) };
                let is_row = rows.are_json(first.line(&mut spare)?);
                let (file, start_rows) =
                    waiting.take().ok_or_else(|| error!(Io, "the file could not be started"))?;
                *self = if is_row { Self::Rows(start_rows(file)?) } else { Self::Lines(file) };
                self.write(batch)
            }
        }
    }
}

impl RecordWriter for TabWriter {
    fn close(self: Box<Self>) -> Result<()> {
        match *self {
            Self::Rows(rows) => rows.close(),
            Self::Lines(file) | Self::Undecided(_, Some((file, _))) => Ok(file.finish()?),
            Self::Undecided(_, None) => Ok(()),
        }
    }
}
