//! JSON lines as output. A line of JSON stays as it is, and fields between tabs become an object.

use howdah_core::format::{OutputFormat, RecordWriter};
use howdah_core::fs::ByteWriter;
use howdah_core::record::{Batch, RecordSink, RecordTypes};
use howdah_core::table::{Json, Rows, output_schema};
use howdah_core::{Context, Result, ResultExt};

use crate::output::TextOutput;

pub struct JsonOutput {
    context: Context,
    text: TextOutput,
    suffix: String,
}

impl JsonOutput {
    pub fn new(context: &Context) -> Result<Self> {
        let text = TextOutput::new(context)?;
        Ok(Self { context: context.clone(), suffix: format!(".jsonl{}", text.suffix()), text })
    }
}

impl OutputFormat for JsonOutput {
    fn suffix(&self) -> &str {
        &self.suffix
    }

    fn writer(&self, file: Box<dyn ByteWriter>, _: RecordTypes) -> Result<Box<dyn RecordWriter>> {
        Ok(Box::new(JsonWriter {
            rows: Rows::new(output_schema(&self.context)?.as_ref()),
            lines: Batch::default(),
            text: self.text.writer(file, RecordTypes::VALUES)?,
        }))
    }
}

struct JsonWriter {
    rows: Rows,
    lines: Batch,
    text: Box<dyn RecordWriter>,
}

impl RecordSink for JsonWriter {
    fn write(&mut self, batch: &mut Batch) -> Result<()> {
        self.lines.clear();
        self.lines.set_types(RecordTypes::VALUES);
        for record in batch.records() {
            let Some(row) = self.rows.row(record)? else { continue };
            Json::parse(row).context(|| format!("the line `{}`", row[..row.len().min(60)].escape_ascii()))?;
            let start = self.lines.data().len();
            self.lines.push(&[], row);
            // In JSON a line break can only be a blank.
            self.lines.data_mut()[start..]
                .iter_mut()
                .filter(|byte| **byte == b'\n')
                .for_each(|byte| *byte = b' ');
        }
        self.text.write(&mut self.lines)
    }
}

impl RecordWriter for JsonWriter {
    fn close(self: Box<Self>) -> Result<()> {
        self.text.close()
    }
}
