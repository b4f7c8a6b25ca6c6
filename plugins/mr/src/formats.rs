//! The formats of a job that names none.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use howdah_core::format::{Cuts, Input, InputFormat, OutputFormat, RecordWriter, codec_of};
use howdah_core::fs::{ByteWriter, FileStatus, FsPath};
use howdah_core::record::{RecordSource, RecordTypes};
use howdah_core::table::{Json, JsonKind};
use howdah_core::{Context, Record, Result};

/// The input format of a file whose suffix names none.
pub const USUAL: &str = "howdah.mr.usual-format";

/// Reads each file in the format that is registered under its suffix, which may stand before that of a codec.
pub struct BySuffix {
    context: Context,
    made: Mutex<BTreeMap<String, Arc<dyn InputFormat>>>,
}

impl BySuffix {
    pub fn new(context: &Context) -> Self {
        Self { context: context.clone(), made: Mutex::default() }
    }

    pub fn format_of(&self, file: &FsPath) -> Result<Arc<dyn InputFormat>> {
        let whole = file.name().to_lowercase();
        let is_compressed = codec_of(&self.context, file)?.is_some();
        let plain = whole.rsplit_once('.').filter(|_| is_compressed).map_or(&*whole, |(front, _)| front);
        let known = plain.rfind('.').and_then(|dot| {
            self.context.registry().find::<dyn InputFormat>(&plain[dot..]).map(|_| &plain[dot..])
        });
        let name =
            known.map_or_else(|| self.context.conf().get_or(USUAL, "tsv"), |suffix| Ok(suffix.into()))?;
        let mut made = self.made.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(format) = made.get(&name) {
            return Ok(format.clone());
        }
        let format = self.context.plugin::<dyn InputFormat>(&name)?;
        Ok(made.entry(name).or_insert(format).clone())
    }
}

impl InputFormat for BySuffix {
    fn cuts(&self, context: &Context, file: &FileStatus) -> Result<Cuts> {
        self.format_of(&file.path)?.cuts(context, file)
    }

    fn reader(&self, input: Input) -> Result<Box<dyn RecordSource>> {
        self.format_of(&input.range().path)?.reader(input)
    }
}

/// Text, in a file whose name says so if it starts with a JSON object.
pub struct Lines {
    text: Arc<dyn OutputFormat>,
    json_suffix: String,
}

impl Lines {
    pub fn new(context: &Context) -> Result<Self> {
        let text = context.plugin::<dyn OutputFormat>("text")?;
        Ok(Self { json_suffix: format!(".jsonl{}", text.suffix()), text })
    }
}

impl OutputFormat for Lines {
    fn suffix(&self) -> &str {
        self.text.suffix()
    }

    fn suffix_for(&self, first: Record<'_>) -> &str {
        let is_json = Json::parse(first.value()).is_ok_and(|json| json.kind() == JsonKind::Object);
        if is_json { &self.json_suffix } else { self.suffix() }
    }

    fn writer(&self, file: Box<dyn ByteWriter>, types: RecordTypes) -> Result<Box<dyn RecordWriter>> {
        self.text.writer(file, types)
    }
}
