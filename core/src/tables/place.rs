//! Where a row came from, for a message.

use std::io::{BufRead, BufReader, Read};

use serde::{Deserialize, Serialize};

use crate::format::{FileRange, Input};
use crate::fs::FsPath;
use crate::record::{DataType, Record};
use crate::{Context, Error, Result};

/// A record's place in a job's input, if it has one.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Place {
    file: Option<FsPath>,
    position: u64,
    /// Whether the position counts bytes, and not rows.
    is_offset: bool,
}

impl Place {
    /// The place of `record`.
    pub fn of(record: Record<'_>) -> Self {
        let is_offset = record.types().key == DataType::Long;
        Self { file: record.file().cloned(), position: record.position(), is_offset }
    }

    /// Puts the file and the line in front of `error`. It reads the file up to there.
    #[cold]
    pub fn blame(&self, context: &Context, error: Error) -> Error {
        self.describe(context).into_iter().fold(error, Error::context)
    }

    pub(super) fn describe(&self, context: &Context) -> Option<String> {
        let file = self.file.as_ref()?;
        if !self.is_offset {
            return Some(format!("{file}: row {}", self.position + 1));
        }
        Some(match self.line(context, file) {
            Ok(Some(line)) => format!("{file}: line {line}"),
            _ => format!("{file}: the record at byte {}", self.position),
        })
    }

    fn line(&self, context: &Context, file: &FsPath) -> Result<Option<usize>> {
        let status = context.storage().status(file)?;
        let input = Input::new(context, FileRange::of(&status, 0, status.len));
        // A pipe cannot be read again, and positions in a file that is cut while compressed count from each cut.
        if status.len == 0
            || file.path().starts_with("/dev/")
            || input.codec()?.is_some_and(|codec| codec.is_splittable())
        {
            return Ok(None);
        }
        let mut before = BufReader::with_capacity(1 << 20, input.text()?.take(self.position));
        let mut line = 1;
        while let bytes @ [_, ..] = before.fill_buf()? {
            line += memchr::memchr_iter(b'\n', bytes).count();
            let read = bytes.len();
            before.consume(read);
        }
        Ok(Some(line))
    }
}
