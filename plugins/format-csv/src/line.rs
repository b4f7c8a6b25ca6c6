//! Turns a CSV record into the line that a mapper gets.

use csv_core::{ReadFieldResult, Reader, ReaderBuilder};
use howdah_core::table::write_between_tabs;

use crate::Csv;
use crate::scanner::RawRecord;

pub struct LineMaker {
    parser: Reader,
    delimiter: u8,
    skips_spaces: bool,
    field: Vec<u8>,
}

impl LineMaker {
    pub fn new(csv: Csv) -> Self {
        let mut parser = ReaderBuilder::new().delimiter(csv.delimiter).build();
        // It drops a byte order mark from the first bytes that it gets, wherever in the file they are.
        parser.read_field(b"\n", &mut [0]);
        Self {
            parser,
            delimiter: csv.delimiter,
            skips_spaces: csv.skips_spaces == Some(true),
            field: Vec::new(),
        }
    }

    pub fn append(&mut self, out: &mut Vec<u8>, record: &RawRecord<'_>) {
        let (mut rest, delimiter) = (record.bytes, self.delimiter);
        let escaped_tab = if delimiter == b'\t' { b'\\' } else { b'\t' };
        if !record.has_quotes && !self.skips_spaces && memchr::memchr2(b'\\', escaped_tab, rest).is_none() {
            return out.extend(rest.iter().map(|&byte| if byte == delimiter { b'\t' } else { byte }));
        }
        if self.field.len() <= rest.len() {
            self.field.resize(rest.len() + 1, 0);
        }
        loop {
            while let (true, [b' ', after @ ..]) = (self.skips_spaces, rest) {
                rest = after;
            }
            // To the parser, no input means the end of the file.
            let input = if rest.is_empty() { b"\n" } else { rest };
            let (outcome, read, written) = self.parser.read_field(input, &mut self.field);
            write_between_tabs(out, &self.field[..written]);
            rest = rest.get(read..).unwrap_or_default();
            match outcome {
                ReadFieldResult::Field { record_end: true } | ReadFieldResult::End => return,
                ReadFieldResult::Field { record_end: false } => out.push(b'\t'),
                ReadFieldResult::InputEmpty | ReadFieldResult::OutputFull => {}
            }
        }
    }
}
