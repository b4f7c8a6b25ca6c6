//! Rows as CSV, or as values between tabs. Null is an empty field, and an array or an object its JSON.

use std::ops::Range;
use std::sync::Arc;

use howdah_core::format::{Codec, OutputFormat, RecordWriter, SchemaNeed, output_codec};
use howdah_core::fs::ByteWriter;
use howdah_core::record::{Batch, RecordTypes};
use howdah_core::table::{Json, JsonKind, RowWriter, Rows, Schema, row_writer, write_between_tabs};
use howdah_core::{Context, Result, bail};

use crate::HEADER;
use crate::tabs::TabWriter;

/// Whether CSV output puts `'` before a string that a spreadsheet would run as a formula. By default `false`.
pub const ESCAPE_FORMULAS: &str = "howdah.csv.escape-formulas";

#[derive(Clone, Copy)]
struct Dialect {
    delimiter: u8,
    /// Whether fields are quoted where they need it, and not escaped.
    quotes: bool,
    has_header: bool,
    escapes_formulas: bool,
}

pub struct CsvOutput {
    context: Context,
    dialect: Dialect,
    codec: Option<Arc<dyn Codec>>,
    suffix: String,
}

impl CsvOutput {
    pub fn csv(context: &Context, delimiter: u8) -> Result<Self> {
        let has_header = context.conf().flag(HEADER, true)?;
        let escapes_formulas = context.conf().flag(ESCAPE_FORMULAS, false)?;
        Self::new(context, ".csv", Dialect { delimiter, quotes: true, has_header, escapes_formulas })
    }

    pub fn tsv(context: &Context) -> Result<Self> {
        let dialect = Dialect { delimiter: b'\t', quotes: false, has_header: false, escapes_formulas: false };
        Self::new(context, ".tsv", dialect)
    }

    fn new(context: &Context, suffix: &str, dialect: Dialect) -> Result<Self> {
        let codec = output_codec(context)?;
        let suffix = format!("{suffix}{}", codec.as_ref().map_or("", |codec| codec.suffix()));
        Ok(Self { context: context.clone(), dialect, codec, suffix })
    }
}

impl OutputFormat for CsvOutput {
    fn suffix(&self) -> &str {
        &self.suffix
    }

    fn needs_schema(&self) -> Option<SchemaNeed> {
        Some(SchemaNeed::Names)
    }

    fn writer(&self, file: Box<dyn ByteWriter>, _: RecordTypes) -> Result<Box<dyn RecordWriter>> {
        let file = match &self.codec {
            Some(codec) => codec.encoder(file)?,
            None => file,
        };
        let (context, dialect) = (self.context.clone(), self.dialect);
        let start_rows = move |file| {
            row_writer(&context, SchemaNeed::Names, move |schema| {
                Ok(Box::new(CsvWriter::new(dialect, schema, file)))
            })
        };
        match dialect.quotes {
            true => start_rows(file),
            false => Ok(Box::new(TabWriter::Undecided(
                Rows::new(&self.context)?,
                Some((file, Box::new(start_rows))),
            ))),
        }
    }
}

impl Dialect {
    fn write_field(self, out: &mut Vec<u8>, text: &[u8], is_string: bool) {
        if !self.quotes {
            return write_between_tabs(out, text);
        }
        let is_formula =
            self.escapes_formulas && is_string && text.first().is_some_and(|c| b"=+-@\t\r".contains(c));
        let is_plain =
            !text.iter().any(|&byte| byte == self.delimiter || matches!(byte, b'"' | b'\n' | b'\r'));
        if is_plain && !is_formula {
            return out.extend_from_slice(text);
        }
        out.extend_from_slice(if is_formula { b"\"'" } else { b"\"" });
        for piece in text.split_inclusive(|&byte| byte == b'"') {
            out.extend_from_slice(piece);
            out.extend(piece.last().filter(|&&last| last == b'"'));
        }
        out.push(b'"');
    }
}

struct CsvWriter {
    dialect: Dialect,
    schema: Schema,
    file: Box<dyn ByteWriter>,
    pending: Vec<u8>,
    /// The fields of the row at hand in its own order, and where each column's lies.
    fields: Vec<u8>,
    places: Vec<Option<Range<usize>>>,
}

impl CsvWriter {
    fn new(dialect: Dialect, schema: &Schema, file: Box<dyn ByteWriter>) -> Self {
        let places = vec![None; schema.columns().len()];
        let mut writer =
            Self { dialect, schema: schema.clone(), file, pending: Vec::new(), fields: Vec::new(), places };
        if dialect.has_header && !writer.places.is_empty() {
            for (place, (name, _)) in writer.places.iter_mut().zip(schema.columns()) {
                let start = writer.fields.len();
                dialect.write_field(&mut writer.fields, name.as_bytes(), true);
                *place = Some(start..writer.fields.len());
            }
            writer.end_record();
        }
        writer
    }

    fn end_record(&mut self) {
        let start = self.pending.len();
        for (index, place) in self.places.iter_mut().enumerate() {
            self.pending.extend((index > 0).then_some(self.dialect.delimiter));
            self.pending.extend_from_slice(&self.fields[place.take().unwrap_or_default()]);
        }
        // A blank line would be no record.
        if self.dialect.quotes && self.pending[start..].iter().all(|&byte| byte == b' ') {
            self.pending.insert(start, b'"');
            self.pending.push(b'"');
        }
        self.pending.push(b'\n');
        self.fields.clear();
    }
}

impl RowWriter for CsvWriter {
    fn write(&mut self, row: &[u8]) -> Result<()> {
        let mut guess = 0;
        Json::for_members(row, |name, value| {
            let Some(index) = self.schema.position(&name.text()?, guess) else {
                bail!(Corrupt, "the schema has no column {name}")
            };
            let start = self.fields.len();
            if value.kind() != JsonKind::Null {
                self.dialect.write_field(&mut self.fields, &value.text()?, value.kind() == JsonKind::String);
            }
            if self.places[index].replace(start..self.fields.len()).is_some() {
                bail!(Corrupt, "the row has the field {name} twice");
            }
            guess = index + 1;
            Ok(())
        })?;
        self.end_record();
        if self.pending.len() >= 2 * Batch::TARGET_BYTES {
            self.file.write_all(&self.pending)?;
            self.pending.clear();
        }
        Ok(())
    }

    fn close(mut self: Box<Self>) -> Result<()> {
        self.file.write_all(&self.pending)?;
        Ok(self.file.finish()?)
    }
}
