//! Hadoop's `TextOutputFormat`.

use std::sync::Arc;

use howdah_core::format::{Codec, OutputFormat, RecordWriter, output_codec};
use howdah_core::fs::ByteWriter;
use howdah_core::record::{Batch, DataType, RecordSink, RecordTypes};
use howdah_core::{Context, Result, keys};

/// Whether a key with an empty value is still followed by a tab in text output, as in Hadoop. By default `true`.
pub const TRAILING_TAB: &str = "howdah.output.trailing-tab";
/// Large writes let the page cache use large pages.
const WRITE_SIZE: usize = 256 << 10;

#[derive(Clone)]
pub struct TextOutput {
    separator: Vec<u8>,
    /// Whether an empty value still gets its separator, as in Hadoop.
    trails: bool,
    codec: Option<Arc<dyn Codec>>,
}

impl TextOutput {
    pub fn new(context: &Context) -> Result<Self> {
        let separator = context.conf().get_or(keys::OUTPUT_SEPARATOR, "\t")?.into_bytes();
        Ok(Self {
            separator,
            trails: context.conf().flag(TRAILING_TAB, true)?,
            codec: output_codec(context)?,
        })
    }
}

impl OutputFormat for TextOutput {
    fn suffix(&self) -> &str {
        self.codec.as_ref().map_or("", |codec| codec.suffix())
    }

    fn writer(&self, file: Box<dyn ByteWriter>, types: RecordTypes) -> Result<Box<dyn RecordWriter>> {
        let file = match &self.codec {
            Some(codec) => codec.encoder(file)?,
            None => file,
        };
        Ok(Box::new(TextWriter { format: self.clone(), file, types, pending: Vec::new() }))
    }
}

struct TextWriter {
    format: TextOutput,
    file: Box<dyn ByteWriter>,
    types: RecordTypes,
    pending: Vec<u8>,
}

impl TextWriter {
    fn write_pending(&mut self) -> Result<()> {
        self.file.write_all(&self.pending)?;
        self.pending.clear();
        Ok(())
    }

    /// The batch's own bytes, if they are already the lines to write, as a child's output often is.
    fn verbatim<'a>(&self, batch: &'a Batch) -> Option<&'a [u8]> {
        if self.types == RecordTypes::VALUES {
            return batch.values_as_lines();
        }
        let &[separator] = &self.format.separator[..] else { return None };
        let is_plain = self.types == RecordTypes::TEXT && self.format.trails;
        is_plain.then(|| batch.pairs_as_lines(separator))?
    }

    fn format_records(&mut self, batch: &Batch) -> Result<()> {
        let (RecordTypes { key, value }, out) = (self.types, &mut self.pending);
        let (has_key, has_value) = (key != DataType::Null, value != DataType::Null);
        for record in batch.records().filter(|_| has_key || has_value) {
            if has_key {
                record.write_key_text(out)?;
            }
            if has_key && has_value && (self.format.trails || !record.value().is_empty()) {
                match self.format.separator[..] {
                    [] => {}
                    [byte] => out.push(byte),
                    ref bytes => out.extend_from_slice(bytes),
                }
            }
            if has_value {
                record.write_value_text(out)?;
            }
            out.push(b'\n');
        }
        Ok(())
    }
}

impl RecordSink for TextWriter {
    fn write(&mut self, batch: &mut Batch) -> Result<()> {
        match self.verbatim(batch) {
            Some(lines) if lines.len() >= WRITE_SIZE / 4 => {
                self.write_pending()?;
                self.file.write_all(lines)?;
            }
            Some(lines) => self.pending.extend_from_slice(lines),
            None => self.format_records(batch)?,
        }
        if self.pending.len() >= WRITE_SIZE { self.write_pending() } else { Ok(()) }
    }
}

impl RecordWriter for TextWriter {
    fn close(mut self: Box<Self>) -> Result<()> {
        self.write_pending()?;
        Ok(self.file.finish()?)
    }
}
