//! Hadoop's `SequenceFileInputFormat` and its variants.

use std::sync::Arc;

use howdah_core::format::{Cuts, Input, InputFormat, Source};
use howdah_core::fs::FileStatus;
use howdah_core::record::{Batch, RecordSource};
use howdah_core::{Context, Result};

use crate::bytes::Bytes;
use crate::header::is_header;
use crate::reader::Reader;
use crate::view::Form;

pub struct SequenceInput(pub Form);

impl InputFormat for SequenceInput {
    /// The header names the codec, so the file's suffix means nothing.
    fn cuts(&self, _: &Context, _: &FileStatus) -> Result<Cuts> {
        Ok(Cuts::Anywhere)
    }

    fn reader(&self, input: Input) -> Result<Box<dyn RecordSource>> {
        Ok(if is_map_file_index(&input)? {
            Box::new(NoRecords)
        } else {
            Box::new(Reader::open(&input, self.0)?)
        })
    }
}

/// Streaming's `AutoInputFormat`: a file's first bytes say whether it is a SequenceFile.
pub struct AutoInput {
    pub text: Arc<dyn InputFormat>,
}

impl InputFormat for AutoInput {
    fn cuts(&self, context: &Context, file: &FileStatus) -> Result<Cuts> {
        // Not the text format's own answer, as it refuses a SequenceFile.
        Cuts::unless_compressed(context, file)
    }

    fn reader(&self, input: Input) -> Result<Box<dyn RecordSource>> {
        let mut bytes = Bytes::open(&input, 0)?;
        if bytes.left() >= 4 && is_header(bytes.array()?) {
            return SequenceInput(Form::Typed).reader(input);
        }
        self.text.reader(input)
    }
}

/// A MapFile is a folder of two SequenceFiles, of which Hadoop reads `data` alone unless `index` is named.
fn is_map_file_index(input: &Input) -> Result<bool> {
    let (context, range) = (input.context(), input.range());
    let Some(folder) = range.path.parent().filter(|_| range.path.name() == "index") else { return Ok(false) };
    let is_named = |source: &Source| source.patterns.iter().any(|pattern| pattern.ends_with("index"));
    Ok(!Source::all(context)?.iter().any(is_named) && context.storage().find(&folder.join("data"))?.is_some())
}

struct NoRecords;

impl RecordSource for NoRecords {
    fn fill(&mut self, _: &mut Batch) -> Result<bool> {
        Ok(false)
    }
}
