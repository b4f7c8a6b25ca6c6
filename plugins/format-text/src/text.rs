//! Hadoop's `TextInputFormat`, and the formats that differ from it only in their keys or their splits.

use howdah_core::format::{Cuts, Input, InputFormat, Preview};
use howdah_core::fs::FileStatus;
use howdah_core::record::RecordSource;
use howdah_core::table::with_folder_columns;
use howdah_core::{Configuration, Context, Result, bail};

use crate::delimited::{DelimitedReader, Delimiter};
use crate::json_input::JsonLines;
use crate::lines::{LineLimit, LineReader};
use crate::window::{Window, read_front};

/// The bytes that end a record of `text` and `combine-text`; by default, any line end. Escapes are not read, so write
/// `$'\n\n'` in bash.
const DELIMITER: &str = "textinputformat.record.delimiter";
/// Where the input format `key-value` cuts a line into key and value; a line without it is all key. By default a tab.
const SEPARATOR: &str = "mapreduce.input.keyvaluelinerecordreader.key.value.separator";

enum Records {
    Lines,
    /// Lines that a lone CR does not end.
    UnixLines,
    Json,
    /// Lines that are cut in two at this separator.
    Pairs(String),
    Delimited(Box<Delimiter>),
}

pub struct TextInput {
    records: Records,
    limit: LineLimit,
    strategy: Option<&'static str>,
    preview: Preview,
}

impl TextInput {
    fn new(conf: &Configuration, records: Records) -> Result<Self> {
        Ok(Self { records, limit: LineLimit::configured(conf)?, strategy: None, preview: Preview::default() })
    }

    pub fn plain(conf: &Configuration) -> Result<Self> {
        let delimiter = conf.get(DELIMITER)?.and_then(|text| Delimiter::new(text.as_bytes()));
        Self::new(conf, delimiter.map_or(Records::Lines, |delimiter| Records::Delimited(Box::new(delimiter))))
    }

    pub fn unix(conf: &Configuration) -> Result<Self> {
        Self::new(conf, Records::UnixLines)
    }

    pub fn json(conf: &Configuration) -> Result<Self> {
        Self::new(conf, Records::Json)
    }

    pub fn key_value(conf: &Configuration) -> Result<Self> {
        let separator = conf.get_or(SEPARATOR, "\t")?;
        if separator.is_empty() {
            bail!(Config, "{SEPARATOR} must not be empty");
        }
        Self::new(conf, Records::Pairs(separator))
    }

    pub fn nline(conf: &Configuration) -> Result<Self> {
        Ok(Self { strategy: Some("nline"), ..Self::new(conf, Records::Lines)? })
    }

    pub fn combined(conf: &Configuration) -> Result<Self> {
        Ok(Self { strategy: Some("combine"), ..Self::plain(conf)? })
    }
}

impl InputFormat for TextInput {
    fn cuts(&self, context: &Context, file: &FileStatus) -> Result<Cuts> {
        self.preview.check(context, file, read_front)?;
        Cuts::unless_compressed(context, file)
    }

    fn reader(&self, input: Input) -> Result<Box<dyn RecordSource>> {
        let lines = || LineReader::of(&input, self.limit);
        Ok(match &self.records {
            Records::Lines => Box::new(lines()?),
            Records::UnixLines => Box::new(lines()?.ending_at_lf()),
            Records::Json => {
                with_folder_columns(&input, None, Box::new(JsonLines::new(&input, self.limit)?))?
            }
            Records::Pairs(separator) => Box::new(lines()?.keyed_at(separator.as_bytes())),
            Records::Delimited(delimiter) => {
                Box::new(DelimitedReader::new(Window::over_text(&input)?, (**delimiter).clone(), self.limit))
            }
        })
    }

    fn strategy(&self) -> Option<&str> {
        self.strategy
    }

    fn gives_rows(&self) -> bool {
        matches!(self.records, Records::Json)
    }
}
