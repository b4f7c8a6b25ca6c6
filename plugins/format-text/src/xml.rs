//! Hadoop's `StreamXmlRecordReader`: what lies from one mark to another. Nothing is parsed as XML.

use howdah_core::format::{Cuts, FileRange, Input, InputFormat, Preview};
use howdah_core::fs::FileStatus;
use howdah_core::job::warn;
use howdah_core::record::{Batch, RecordSource};
use howdah_core::{Configuration, Context, Result, bail};

use crate::delimited::{DelimitedReader, Delimiter};
use crate::lines::LineLimit;
use crate::window::{Window, read_front};
use crate::xml_patterns::{Pattern, PatternReader};

enum Marks {
    Plain(String, Box<Delimiter>),
    Patterns(Pattern, Pattern),
}

pub struct XmlInput {
    marks: Marks,
    limit: LineLimit,
    preview: Preview,
}

impl XmlInput {
    pub fn new(conf: &Configuration) -> Result<Self> {
        let (begin, end) =
            (conf.get_or("stream.recordreader.begin", "")?, conf.get_or("stream.recordreader.end", "")?);
        let Some(delimiter) = Delimiter::new(end.as_bytes()).filter(|_| !begin.is_empty()) else {
            bail!(Config, "XML records need two marks, as in -inputreader 'xml,begin=<page>,end=</page>'");
        };
        let marks = if conf.flag("stream.recordreader.slowmatch", false)? {
            Marks::Patterns(Pattern::new(&begin)?, Pattern::new(&end)?)
        } else if begin.contains(&end) {
            bail!(
                Config,
                "the begin mark `{begin}` holds the end mark `{end}`, so each record would end at once"
            );
        } else {
            Marks::Plain(begin, Box::new(delimiter))
        };
        Ok(Self { marks, limit: LineLimit::of_records(conf)?, preview: Preview::default() })
    }
}

impl InputFormat for XmlInput {
    fn cuts(&self, context: &Context, file: &FileStatus) -> Result<Cuts> {
        self.preview.check(context, file, read_front)?;
        match self.marks {
            Marks::Plain(..) => Cuts::unless_compressed(context, file),
            Marks::Patterns(..) => Ok(Cuts::Nowhere("with slowmatch, a cut could fall inside CDATA".into())),
        }
    }

    fn reader(&self, input: Input) -> Result<Box<dyn RecordSource>> {
        let window = Window::over_text(&input)?;
        let records: Box<dyn RecordSource> = match &self.marks {
            Marks::Plain(begin, end) => Box::new(
                DelimitedReader::new(window, (**end).clone(), self.limit).opening_at(begin.as_bytes()),
            ),
            Marks::Patterns(begin, end) => {
                Box::new(PatternReader::new(window, [begin.clone(), end.clone()], self.limit))
            }
        };
        let range = input.range();
        let front = (range.start == 0 && range.len > 0).then(|| range.clone());
        Ok(Box::new(Expecting { records, front }))
    }
}

/// Warns of a file whose first range has no record, as the begin mark is then most likely mistyped.
struct Expecting {
    records: Box<dyn RecordSource>,
    front: Option<FileRange>,
}

impl RecordSource for Expecting {
    fn fill(&mut self, batch: &mut Batch) -> Result<bool> {
        let has_records = self.records.fill(batch)?;
        if let Some(front) = self.front.take().filter(|_| !has_records) {
            warn(format_args!("no XML record starts in {front}; check the begin mark"));
        }
        Ok(has_records)
    }
}
