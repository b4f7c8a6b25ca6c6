//! CSV, in and out. The input format `csv-rows` gives each record as JSON, under the names in the header.
//!
//! In the input format `csv`, a record's key is its offset, and its value is its fields as one line of text.
//! Tabs stand between the fields. A tab, line feed, carriage return or backslash inside one is written as `\t`,
//! `\n`, `\r` or `\\`.

mod delimiter;
mod front;
mod line;
mod output;
mod reader;
mod rows;
mod scanner;
mod tabs;

use std::sync::Arc;

use howdah_core::format::{
    Cuts, FileRange, Input, InputFormat, OutputFormat, Preview, codec_of, max_record_bytes,
};
use howdah_core::fs::{ByteReader, FileStatus};
use howdah_core::record::{Batch, RecordSource};
use howdah_core::{Configuration, Context, Plugin, Registry, Result, bail};

use self::reader::CsvReader;
use self::scanner::Scanner;

/// What separates the fields of CSV: one ASCII character, `tab`, or a code such as `\x01` (Hive's) or `\x1f`. By
/// default a comma.
const DELIMITER: &str = "howdah.csv.delimiter";
/// Whether each CSV file starts with a header. By default `true` where CSV is read or written as rows, as by
/// `howdah mr`. For `-inputformat csv` the default is `false`, and `true` drops each file's first record.
const HEADER: &str = "howdah.csv.header";
/// Whether a quoted field may hold a line break. By default `true`; `false` saves a pass over each large file at
/// submission, and makes such a break an error.
const MULTILINE: &str = "howdah.csv.multiline";
/// How many lines to pass over at the top of each CSV file, before any header. By default 0.
const SKIP_LINES: &str = "howdah.csv.skip-lines";
/// Whether spaces at the start of a field are dropped, as in `a, "b"`. If it is not set they are kept, but spaces
/// before a field's first quote fail the job.
const SKIP_SPACES: &str = "howdah.csv.skip-spaces";
/// A range that starts below this offset is read from the front of its file, so a small file needs no planning.
const FRONT: u64 = 1 << 20;
/// Cuts are noted this far apart, or further in a file that would have more than `MOST_CUTS`.
const CUT_DISTANCE: u64 = 64 << 10;
const MOST_CUTS: u64 = 1 << 16;
/// The records that start below this offset are tried at submission.
const PREVIEWED: u64 = 1 << 10;

howdah_core::register_plugins!(register);

/// Adds the input formats `csv` and `csv-rows`, and the output formats `csv` and `tsv`.
pub fn register(registry: &mut Registry) -> Result<()> {
    registry.add_keys(&[DELIMITER, HEADER, MULTILINE, SKIP_LINES, SKIP_SPACES, output::ESCAPE_FORMULAS]);
    let plugins = [
        Plugin::new::<dyn InputFormat>(
            "csv",
            "a CSV record as a line, with tabs between its fields",
            |context| Ok(Arc::new(CsvInput { csv: Csv::new(context.conf())?, preview: Preview::default() })),
        ),
        Plugin::new::<dyn InputFormat>(
            "csv-rows",
            "a row for each CSV record, named by the header",
            |context| {
                let csv = Csv { has_header: context.conf().flag(HEADER, true)?, ..Csv::new(context.conf())? };
                Ok(Arc::new(rows::CsvRows(CsvInput { csv, preview: Preview::default() })))
            },
        )
        .also(&[".csv"])
        .yielding(&["csv-rows", ".csv"]),
        Plugin::new::<dyn OutputFormat>("csv", "rows as CSV, under a header", |context| {
            Ok(Arc::new(output::CsvOutput::csv(context, Csv::new(context.conf())?.delimiter)?))
        })
        .yielding(&["csv"]),
        Plugin::new::<dyn OutputFormat>("tsv", "rows as their values between tabs", |context| {
            Ok(Arc::new(output::CsvOutput::tsv(context)?))
        })
        .yielding(&["tsv"]),
    ];
    plugins.into_iter().try_for_each(|plugin| registry.add(plugin))
}

#[derive(Clone, Copy)]
struct Csv {
    delimiter: u8,
    is_delimiter_chosen: bool,
    has_header: bool,
    /// Whether a quoted field may hold a line break.
    is_multiline: bool,
    skipped_lines: u32,
    /// Whether spaces at the start of a field are dropped, if the user has said.
    skips_spaces: Option<bool>,
    longest_record: usize,
}

impl Csv {
    fn new(conf: &Configuration) -> Result<Self> {
        let chosen = conf.get(DELIMITER)?;
        let delimiter = match chosen.as_deref().unwrap_or(",").as_bytes() {
            br"\t" | b"tab" => b'\t',
            br"\x01" => 0x01,
            br"\x1f" => 0x1f,
            &[byte] if !b"\"\r\n".contains(&byte) => byte,
            _ => {
                bail!(Config, "{DELIMITER} must be `tab` or one ASCII character, and no quote or line break")
            }
        };
        Ok(Self {
            delimiter,
            is_delimiter_chosen: chosen.is_some(),
            has_header: conf.flag(HEADER, false)?,
            is_multiline: conf.flag(MULTILINE, true)?,
            skipped_lines: conf.parse(SKIP_LINES)?.unwrap_or(0),
            skips_spaces: if delimiter == b' ' { Some(false) } else { conf.parse(SKIP_SPACES)? },
            longest_record: max_record_bytes(conf)?,
        })
    }

    fn reader(self, input: &Input) -> Result<CsvReader> {
        let range = input.range();
        if !input.is_stored_as_text()? {
            return Ok(CsvReader::new(Scanner::new(self, input.text()?, 0), 0..u64::MAX));
        }
        let scanner = match range.start {
            0 => Scanner::new(self, input.text()?, 0),
            1..FRONT => Scanner::new(self, input.raw(0)?, 0),
            start if self.is_multiline => Scanner::new(self, input.raw(start)?, start),
            start => Scanner::new(self, input.raw(start - 1)?, start - 1).past_line_end(range.end())?,
        };
        Ok(CsvReader::new(scanner, range.start..range.end()))
    }

    /// The starts of records, at least `distance` apart. The first record stays with the range that starts at 0.
    fn find_cuts(self, file: ByteReader, distance: u64) -> Result<Vec<u64>> {
        let (mut scanner, mut cuts) = (Scanner::new(self, file, 0), Vec::new());
        scanner.next_record(u64::MAX)?;
        while let Some(record) = scanner.next_record(u64::MAX)? {
            if record.position - cuts.last().unwrap_or(&0) >= distance {
                cuts.push(record.position);
            }
        }
        Ok(cuts)
    }
}

struct CsvInput {
    csv: Csv,
    preview: Preview,
}

impl InputFormat for CsvInput {
    fn cuts(&self, context: &Context, file: &FileStatus) -> Result<Cuts> {
        if let Some(codec) = codec_of(context, &file.path)? {
            return Ok(Cuts::Nowhere(format!("CSV in {} cannot be cut", codec.suffix())));
        }
        if let whole @ Cuts::Nowhere(_) = Cuts::unless_compressed(context, file)? {
            return Ok(whole);
        }
        self.preview.check(context, file, |text| {
            let mut first = CsvReader::new(Scanner::new(self.csv, text, 0), 0..PREVIEWED);
            first.fill(&mut Batch::default()).map(drop)
        })?;
        if file.len <= FRONT || !self.csv.is_multiline {
            return Ok(Cuts::Anywhere);
        }
        // Only the bytes before a line break show for certain whether it is inside quotes.
        let bytes = Input::new(context, FileRange::of(file, 0, file.len)).text()?;
        Ok(Cuts::At(self.csv.find_cuts(bytes, CUT_DISTANCE.max(file.len / MOST_CUTS))?))
    }

    fn reader(&self, input: Input) -> Result<Box<dyn RecordSource>> {
        Ok(Box::new(self.csv.reader(&input)?))
    }
}

#[cfg(test)]
mod tests;
