//! Keeps a file that is evidently no text from being read as text.
//!
//! A file's first letters prove nothing, as text may start with `PK` or `BZh`. So a file is refused only if its
//! front holds bytes that text does not, and it also has the signature of a known kind.

use std::io::{self, Read};
use std::sync::atomic::{AtomicUsize, Ordering};

use super::encoding::{self, Decoded};
use super::{FileRange, Input, RangeStream};
use crate::fs::FileStatus;
use crate::registry::PluginKind;
use crate::{Context, ErrorKind, Result, bail, keys};

/// How much of a file's front is judged.
const FRONT: usize = 4 << 10;
/// How many files are looked into at submission. The tasks judge all of them, at no further cost.
const MOST_PREVIEWS: usize = 100;

/// Knows kinds of files by their signatures. The one called `signatures` is asked.
#[doc(hidden)]
pub trait FileTypes: Send + Sync {
    /// What a file that starts with `front` is and how to read it, as words that can follow "the file is ".
    fn describe(&self, front: &[u8]) -> Option<String>;
}

impl PluginKind for dyn FileTypes {
    const KIND: &'static str = "file types";
}

impl Input {
    /// As [`decoded`](Self::decoded), for a format that reads text. The first read fails on a file that is none.
    #[doc(hidden)]
    pub fn text(&self) -> Result<Box<dyn RangeStream>> {
        let stream = self.decoded()?;
        if let Some(encoding) = encoding::configured(self.context().conf())? {
            if !self.range().is_whole_file() {
                bail!(Unsupported, "text in {} can only be read whole", encoding.name());
            }
            return Ok(Box::new(Decoded::new(stream, encoding)));
        }
        if self.range().start > 0 {
            return Ok(stream);
        }
        // More of a pipe may be long in coming.
        let front = if self.range().file_len == FileRange::ENDLESS { 1 } else { FRONT };
        Ok(Box::new(Text { stream, front, unjudged: Some(self.context().clone()), failure: None }))
    }
}

/// Looks into the first few local files of a job while it is planned, so that most mistakes cost no task.
#[doc(hidden)]
#[derive(Default)]
pub struct Preview(AtomicUsize);

impl Preview {
    /// Gives `read` the file's text, and passes on a refusal. Other failures are left for the tasks to report.
    pub fn check(
        &self,
        context: &Context,
        file: &FileStatus,
        read: impl FnOnce(Box<dyn RangeStream>) -> Result<()>,
    ) -> Result<()> {
        if file.path.scheme() != "file" || self.0.fetch_add(1, Ordering::Relaxed) >= MOST_PREVIEWS {
            return Ok(());
        }
        let input = Input::new(context, FileRange::of(file, 0, file.len));
        // A codec may have to decode megabytes for the first byte.
        if input.codec()?.is_some() {
            return Ok(());
        }
        match input.text().and_then(read) {
            Err(refusal) if matches!(refusal.kind(), ErrorKind::Unsupported | ErrorKind::Config) => {
                Err(refusal)
            }
            _ => Ok(()),
        }
    }
}

struct Text {
    stream: Box<dyn RangeStream>,
    /// How much is waited for before it is judged.
    front: usize,
    unjudged: Option<Context>,
    /// What went wrong after some bytes of the front, which are given first.
    failure: Option<io::Error>,
}

impl Read for Text {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(context) = self.unjudged.take() else {
            return self.failure.take().map_or_else(|| self.stream.read(buffer), Err);
        };
        let mut filled = self.stream.read(buffer)?;
        while (1..self.front.min(buffer.len())).contains(&filled) && self.failure.is_none() {
            match self.stream.read(&mut buffer[filled..]) {
                Ok(0) => break,
                Ok(count) => filled += count,
                Err(failure) => self.failure = Some(failure),
            }
        }
        judge(&context, &buffer[..filled.min(FRONT)])?;
        Ok(filled)
    }
}

impl RangeStream for Text {
    fn end(&self) -> Option<u64> {
        self.stream.end()
    }
}

fn judge(context: &Context, front: &[u8]) -> Result<()> {
    let description = match front {
        _ if encoding::is_utf32(front) => Some(encoding::UTF32.into()),
        _ if is_utf16(front) => {
            Some(format!("UTF-16; save it as UTF-8, or add -D {}=utf-16", keys::INPUT_ENCODING))
        }
        _ if is_binary(front) && context.registry().find::<dyn FileTypes>("signatures").is_some() => {
            context.plugin::<dyn FileTypes>("signatures")?.describe(front)
        }
        _ => None,
    };
    match description {
        Some(description) if !context.conf().flag(keys::INPUT_BINARY, false)? => bail!(
            Unsupported,
            "the file is {description}. To read its bytes as text all the same, add -D {}=true",
            keys::INPUT_BINARY
        ),
        _ => Ok(()),
    }
}

/// The mark alone could be Latin-1. But in any script, a line end, a space or a comma has a zero byte beside it.
fn is_utf16(front: &[u8]) -> bool {
    let (unit_of, rest): (fn([u8; 2]) -> u16, _) = match front {
        [0xff, 0xfe, rest @ ..] => (u16::from_le_bytes, rest),
        [0xfe, 0xff, rest @ ..] => (u16::from_be_bytes, rest),
        _ => return false,
    };
    let mut units = rest.as_chunks().0.iter().map(|&pair| unit_of(pair)).peekable();
    units.peek().is_some_and(|&first| first < 0x100)
        || units.any(|unit| u8::try_from(unit).is_ok_and(|byte| b"\n\r ,".contains(&byte)))
}

/// Text may hold Hive's separators, a terminal's escapes, Latin-1, and single zeros between records.
fn is_binary(front: &[u8]) -> bool {
    let has_unused_control = front.iter().fold(false, |found, byte| found | (0x10..=0x19).contains(byte));
    let is_utf8 = || !str::from_utf8(front).is_err_and(|error| error.error_len().is_some());
    has_unused_control
        || memchr::memchr(0, front).is_some() && (front.windows(2).any(|pair| pair == [0, 0]) || !is_utf8())
        || matches!(front, [0x1f, 0x80..=0xbf, ..])
}
