//! CSV records as rows. Every value is a string, as CSV has no types.

use howdah_core::format::{Cuts, FileRange, Input, InputFormat};
use howdah_core::fs::FileStatus;
use howdah_core::record::{Batch, RecordSource, RecordTypes};
use howdah_core::table::{ColumnType, Json, Place, Schema, with_folder_columns, write_json_string};
use howdah_core::{Context, Result, bail, error};

use crate::reader::CsvReader;
use crate::scanner::Scanner;
use crate::{CsvInput, FRONT, HEADER};

pub struct CsvRows(pub(crate) CsvInput);

impl CsvRows {
    fn header(&self, context: &Context, mut file: FileRange) -> Result<Option<Schema>> {
        if !self.0.csv.has_header {
            return Ok(None);
        }
        (file.start, file.len) = (0, file.file_len);
        let mut reader =
            CsvReader::new(Scanner::new(self.0.csv, Input::new(context, file).text()?, 0), 0..FRONT);
        reader.fill(&mut Batch::default())?;
        reader.header.as_deref().map(schema_of).transpose()
    }
}

impl InputFormat for CsvRows {
    fn cuts(&self, context: &Context, file: &FileStatus) -> Result<Cuts> {
        self.0.cuts(context, file)
    }

    fn reader(&self, input: Input) -> Result<Box<dyn RecordSource>> {
        let passes_header = input.range().start < FRONT;
        let header = if passes_header { None } else { self.header(input.context(), input.range().clone())? };
        let names = header.as_ref().map(names_of);
        let rows = RowReader {
            records: self.0.csv.reader(&input)?,
            lines: Batch::default(),
            names,
            input: input.clone(),
        };
        with_folder_columns(&input, None, Box::new(rows))
    }

    fn gives_rows(&self) -> bool {
        true
    }

    fn schema(&self, context: &Context, file: &FileStatus) -> Result<Option<Schema>> {
        self.header(context, FileRange::of(file, 0, file.len))
    }
}

/// A column with no name is called by its number.
fn schema_of(header: &[u8]) -> Result<Schema> {
    let mut schema = Schema::default();
    for (number, field) in (1..).zip(header.split(|&byte| byte == b'\t')) {
        let mut string = Vec::new();
        write_string(&mut string, field);
        let Ok(name) = String::from_utf8(Json::parse(&string)?.text()?.into()) else {
            bail!(Corrupt, "the header is not UTF-8; name the file's encoding, as with --encoding latin1")
        };
        let pushed =
            schema.push(if name.is_empty() { format!("{number}") } else { name }, ColumnType::String);
        pushed
            .map_err(|taken| error!(Config, "{taken}; if the file has no header, add -D {HEADER}=false"))?;
    }
    Ok(schema)
}

fn names_of(schema: &Schema) -> Vec<Vec<u8>> {
    let quoted = |(name, _): (&str, _)| {
        let mut quoted = Vec::new();
        write_json_string(&mut quoted, name.as_bytes());
        quoted
    };
    schema.columns().map(quoted).collect()
}

/// The escapes of a field between tabs are JSON's too, so only the others are added.
fn write_string(out: &mut Vec<u8>, field: &[u8]) {
    out.push(b'"');
    for piece in field.split_inclusive(|&byte| byte == b'"' || byte < b' ') {
        out.extend_from_slice(piece);
        match out.pop_if(|&mut last| last == b'"' || last < b' ') {
            Some(b'"') => out.extend_from_slice(b"\\\""),
            Some(control) => out.extend_from_slice(format!("\\u{control:04x}").as_bytes()),
            None => {}
        }
    }
    out.push(b'"');
}

struct RowReader {
    input: Input,
    records: CsvReader,
    lines: Batch,
    /// As JSON strings. With no header, fields are called by their numbers.
    names: Option<Vec<Vec<u8>>>,
}

impl RecordSource for RowReader {
    fn fill(&mut self, batch: &mut Batch) -> Result<bool> {
        let is_filled = self.records.refill(&mut self.lines)?;
        if let Some(header) = self.records.header.take() {
            self.names = Some(names_of(&schema_of(&header)?));
        }
        self.lines.set_file(Some(self.input.range().path.clone()));
        batch.set_types(RecordTypes::LINES);
        'records: for record in self.lines.records() {
            let row = batch.data_mut();
            let start = row.len();
            for (index, field) in record.value().split(|&byte| byte == b'\t').enumerate() {
                let before = if index == 0 { b'{' } else { b',' };
                match self.names.as_ref().map(|names| (names.get(index), names.len())) {
                    Some((Some(name), _)) => row.extend([before].iter().chain(name)),
                    Some((None, _)) if field.is_empty() => continue,
                    Some((None, width)) => {
                        let error =
                            error!(Corrupt, "the record has more fields than the {width} of the header");
                        let placed = || Place::of(record).blame(self.input.context(), error);
                        self.input.reject(record.position(), record.value(), placed)?;
                        row.truncate(start);
                        continue 'records;
                    }
                    None => row.extend(format!("{}\"{}\"", char::from(before), index + 1).bytes()),
                }
                row.push(b':');
                write_string(row, field);
            }
            row.extend_from_slice(b"}\n");
            let end = row.len() - 1;
            batch.mark_by_position(record.position(), start..end);
        }
        Ok(is_filled)
    }
}
