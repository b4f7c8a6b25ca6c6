//! The input side of a format.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{Codec, FileRange, RangeStream, codec_of, encoding};
use crate::fs::{ByteReader, FileStatus, ReadOptions};
use crate::json::Schema;
use crate::record::RecordSource;
use crate::registry::{Plugin, PluginKind};
use crate::{Configuration, Context, Error, Result, bail, keys};

/// Says where a file can be cut, and reads one range of it as records.
///
/// However a file is cut, the ranges' readers together give each record exactly once, in order.
///
#[doc = include_str!("../../doc/input_format.md")]
pub trait InputFormat: Send + Sync {
    /// Where ranges of `file` may start.
    fn cuts(&self, context: &Context, file: &FileStatus) -> Result<Cuts>;

    /// Reads the records that belong to one range. The host adds the file's name to errors.
    fn reader(&self, input: Input) -> Result<Box<dyn RecordSource>>;

    /// The split strategy that the format implies, unless `howdah.split.strategy` names another.
    fn strategy(&self) -> Option<&str> {
        None
    }

    /// Whether each record's value is a row: JSON of the right syntax, on one line. Its fields then have names.
    fn gives_rows(&self) -> bool {
        false
    }

    /// The columns of the rows of `file`, if it states them.
    fn schema(&self, _context: &Context, _file: &FileStatus) -> Result<Option<Schema>> {
        Ok(None)
    }
}

impl PluginKind for dyn InputFormat {
    const KIND: &'static str = "input format";
}

/// Where a file can be cut.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Cuts {
    /// At any byte: readers find the records' bounds themselves.
    Anywhere,
    /// Only at these offsets, which ascend.
    At(Vec<u64>),
    /// Not at all, for this reason.
    Nowhere(String),
}

impl Cuts {
    /// For a format that reads through [`Input::decoded`]: anywhere, unless the file's codec forbids it.
    pub fn unless_compressed(context: &Context, file: &FileStatus) -> Result<Self> {
        Ok(match codec_of(context, &file.path)? {
            Some(codec) if !codec.is_splittable() => {
                let known = context.registry().find::<dyn Codec>(codec.suffix());
                Self::Nowhere(format!("{} cannot be cut", known.map_or(codec.suffix(), Plugin::name)))
            }
            _ => match encoding::configured(context.conf())? {
                Some(encoding) => Self::Nowhere(format!("text in {} is not cut", encoding.name())),
                None => Self::Anywhere,
            },
        })
    }
}

/// The largest record that a reader or a child may produce: `howdah.record.max-size`, at most 1 GiB.
pub fn max_record_bytes(conf: &Configuration) -> Result<usize> {
    match conf.size(keys::RECORD_MAX_SIZE)?.unwrap_or(256 << 20) {
        bytes @ 1..=0x4000_0000 => Ok(bytes as usize),
        _ => bail!(Config, "{} must lie between 1 and 1g", keys::RECORD_MAX_SIZE),
    }
}

type Open = dyn Fn(u64) -> Result<ByteReader> + Send + Sync;
type SetAside = dyn Fn(u64, &[u8]) -> Result<bool> + Send + Sync;

/// What the readers of one split have done.
#[derive(Default)]
pub(super) struct Tally {
    pub bytes_read: AtomicU64,
    /// How many malformed records they may leave out.
    pub may_reject: u64,
    /// Whether each read fills its buffer, so that the batches are the same on any storage.
    pub fills_reads: bool,
    pub rejected: Mutex<Vec<Rejected>>,
}

/// A malformed record that was left out.
pub(crate) struct Rejected {
    pub file: crate::fs::FsPath,
    pub position: u64,
    pub bytes: Vec<u8>,
}

/// One range of one file, and the means to read it.
#[derive(Clone)]
pub struct Input {
    context: Context,
    range: FileRange,
    tally: Arc<Tally>,
    open: Option<Arc<Open>>,
    set_aside: Option<Arc<SetAside>>,
}

impl Input {
    /// Gives a format access to `range`.
    pub fn new(context: &Context, range: FileRange) -> Self {
        Self::counted(context, range, Arc::default())
    }

    /// As [`new`](Self::new), with `open` in the place of [`raw`](Self::raw).
    pub fn through(
        context: &Context,
        range: FileRange,
        open: impl Fn(u64) -> Result<ByteReader> + Send + Sync + 'static,
    ) -> Self {
        Self { open: Some(Arc::new(open)), ..Self::new(context, range) }
    }

    pub(super) fn counted(context: &Context, range: FileRange, tally: Arc<Tally>) -> Self {
        Self { context: context.clone(), range, tally, open: None, set_aside: None }
    }

    /// The job's context.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// The range.
    pub fn range(&self) -> &FileRange {
        &self.range
    }

    /// The codec that the file's suffix names.
    pub fn codec(&self) -> Result<Option<Arc<dyn Codec>>> {
        codec_of(&self.context, &self.range.path)
    }

    /// The stored bytes from `start` to the end of the file, as it was when the job was planned. Not buffered.
    pub fn raw(&self, start: u64) -> Result<ByteReader> {
        self.open(start, self.range.end())
    }

    /// Exactly these stored bytes of the file, which may lie outside the range. Storage is asked for no others.
    pub fn bytes(&self, offsets: Range<u64>) -> Result<Vec<u8>> {
        if offsets.start > offsets.end || offsets.end > self.range.file_len {
            bail!(Corrupt, "it refers to bytes {offsets:?}, and has {}", self.range.file_len);
        }
        let mut bytes = vec![0; (offsets.end - offsets.start) as usize];
        self.open(offsets.start, offsets.end)?.read_exact(&mut bytes)?;
        Ok(bytes)
    }

    /// The only fields of its rows that the job reads, from `howdah.input.fields`. A format may leave out the others.
    pub fn fields(&self) -> Result<Option<Vec<String>>> {
        let list = self.context.conf().get_raw(keys::INPUT_FIELDS)?;
        Ok(list.map(|list| list.split(',').map(Into::into).collect()))
    }

    /// Sets a malformed record aside if `howdah.skip.max-records` allows, and otherwise fails with `error()`.
    pub fn reject(&self, position: u64, bytes: &[u8], error: impl FnOnce() -> Error) -> Result<()> {
        if !self.set_aside(position, bytes)? {
            let error = error();
            let remedy =
                format!("To leave such records out, allow for them with -D {}=N", keys::SKIP_MAX_RECORDS);
            return Err(Error::new(error.kind(), format_args!("{error}. {remedy}")).permanent());
        }
        Ok(())
    }

    /// Sets a malformed record aside, if there is room for another.
    #[doc(hidden)]
    pub fn set_aside(&self, position: u64, bytes: &[u8]) -> Result<bool> {
        if let Some(elsewhere) = &self.set_aside {
            return elsewhere(position, bytes);
        }
        let mut rejected = self.tally.rejected.lock();
        let has_room = (rejected.len() as u64) < self.tally.may_reject;
        rejected.extend(has_room.then(|| Rejected {
            file: self.range.path.clone(),
            position,
            bytes: bytes.into(),
        }));
        Ok(has_room)
    }

    /// With `elsewhere` in the place of [`set_aside`](Self::set_aside).
    #[doc(hidden)]
    #[must_use]
    pub fn setting_aside(
        self,
        elsewhere: impl Fn(u64, &[u8]) -> Result<bool> + Send + Sync + 'static,
    ) -> Self {
        Self { set_aside: Some(Arc::new(elsewhere)), ..self }
    }

    /// Whether the bytes that a format of text gets are the stored ones, with no codec or encoding between.
    #[doc(hidden)]
    pub fn is_stored_as_text(&self) -> Result<bool> {
        Ok(self.codec()?.is_none() && encoding::configured(self.context.conf())?.is_none())
    }

    fn open(&self, start: u64, expected_end: u64) -> Result<ByteReader> {
        if let Some(open) = &self.open {
            return open(start);
        }
        let (expected_end, version) = (Some(expected_end), self.range.version.clone());
        let file =
            self.context.storage().open(&self.range.path, &ReadOptions { start, expected_end, version })?;
        let left = self.range.file_len.saturating_sub(start);
        Ok(Box::new(Counted { file, left, tally: self.tally.clone() }))
    }

    /// The bytes from the range's start on, decompressed if the suffix says so. The first has the position `start`.
    pub fn decoded(&self) -> Result<Box<dyn RangeStream>> {
        let (range, raw) = (&self.range, self.raw(self.range.start)?);
        Ok(match self.codec()? {
            None => Box::new(Bounded { bytes: raw, end: Some(range.end()) }),
            // A job that wrote nothing often leaves such a file, and it holds no records.
            Some(_) if range.file_len == 0 => Box::new(Bounded { bytes: raw, end: None }),
            Some(codec) if range.is_whole_file() => {
                Box::new(Bounded { bytes: codec.decoder(raw)?, end: None })
            }
            Some(codec) => codec.range_decoder(raw, range.start..range.end())?,
        })
    }
}

/// Holds a stream to the planned length, and counts it.
struct Counted {
    file: ByteReader,
    left: u64,
    tally: Arc<Tally>,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = usize::try_from(self.left).map_or(buffer.len(), |left| left.min(buffer.len()));
        if wanted == 0 {
            return Ok(0);
        }
        let mut count = 0;
        while count == 0 || self.tally.fills_reads && count < wanted {
            match self.file.read(&mut buffer[count..wanted])? {
                0 => Err(crate::error!(Changed, "the file is shorter than when the job was planned"))?,
                more => count += more,
            }
        }
        self.left -= count as u64;
        self.tally.bytes_read.fetch_add(count as u64, Ordering::Relaxed);
        Ok(count)
    }
}

struct Bounded {
    bytes: ByteReader,
    end: Option<u64>,
}

impl Read for Bounded {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.bytes.read(buffer)
    }
}

impl RangeStream for Bounded {
    fn end(&self) -> Option<u64> {
        self.end
    }
}
