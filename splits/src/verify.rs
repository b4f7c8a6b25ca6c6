//! The proof of a plan: the records of a file's ranges, set beside those of the file read whole.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use howdah_core::format::{FileRange, InputFile, Source, SplitReader, codec_of};
use howdah_core::fs::FsPath;
use howdah_core::record::{Batch, RecordSource};
use howdah_core::{Context, Record, Result, ResultExt, bail};
use serde::Serialize;

use super::plan::Plan;
use crate::text::counted;

const CHARACTERS_SHOWN: usize = 200;

/// What came of reading an input both whole and as planned.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Verification {
    /// The strategy's name.
    pub strategy: String,
    /// The number of files.
    pub files: usize,
    /// The number of splits.
    pub splits: usize,
    /// The records of the files that were found sound.
    pub records: u64,
    /// How many files were also read at every split size.
    pub files_tried_at_every_cut: usize,
    /// The first fault, at which the reading stopped.
    pub fault: Option<Fault>,
}

/// What happened to a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum FaultKind {
    /// No range gives it.
    Lost,
    /// Two ranges give it.
    Doubled,
    /// A range gives a record that the whole file does not.
    Altered,
}

/// A record that the splits do not hold exactly once.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Fault {
    /// What happened to it.
    pub kind: FaultKind,
    /// Its file.
    pub file: FsPath,
    /// Counted from 1 in the whole file.
    pub number: u64,
    /// The record's value; of an altered one, what was read.
    pub text: String,
    /// The start and end of the ranges that were read around it.
    pub ranges: Vec<[u64; 2]>,
    /// The split size that showed it. None under the plan itself.
    pub split_size: Option<u64>,
}

impl Verification {
    /// Whether every record is read exactly once.
    pub fn is_sound(&self) -> bool {
        self.fault.is_none()
    }

    /// Reads the plan's input. Files that fit in `every_cut` bytes in all are also read at every split size.
    pub fn of(plan: Plan, every_cut: u64) -> Result<Self> {
        let Plan { strategy, files, splits, context, .. } = plan;
        let context = &context;
        let mut report = Self {
            strategy,
            files: files.len(),
            splits: splits.len(),
            records: 0,
            files_tried_at_every_cut: 0,
            fault: None,
        };
        // A file that is named twice is read twice, so its place tells which reading a range is of.
        let mut planned = BTreeMap::<_, Vec<FileRange>>::new();
        for range in splits.into_iter().flat_map(|split| split.ranges) {
            planned.entry((range.file_place, range.path.clone())).or_default().push(range);
        }
        let sources = Source::all(context)?;
        let mut room = every_cut;
        for (place, file) in (0..).zip(&files) {
            let subject = Subject::new(context, &sources[file.source()], file)?;
            let mut ranges = planned.remove(&(place, file.status().path.clone())).unwrap_or_default();
            ranges.sort_by_key(|range| (range.start, range.len));
            match subject.compare(&ranges)? {
                Ok(records) => report.records += records,
                Err(fault) => report.fault = Some(fault),
            }
            if let Some(left) = room.checked_sub(file.status().len).filter(|_| report.fault.is_none()) {
                room = left;
                report.fault = subject.try_every_size()?;
                report.files_tried_at_every_cut += 1;
            }
            if report.fault.is_some() {
                break;
            }
        }
        if let Some(stray) = planned.values().flatten().next().filter(|_| report.fault.is_none()) {
            bail!(Other, "the strategy `{}` plans {stray}, which is not of the input", report.strategy);
        }
        Ok(report)
    }
}

/// One file under test.
struct Subject<'a> {
    context: &'a Context,
    source: &'a Source,
    file: &'a InputFile,
    is_compressed: bool,
}

impl<'a> Subject<'a> {
    fn new(context: &'a Context, source: &'a Source, file: &'a InputFile) -> Result<Self> {
        Ok(Self { context, source, file, is_compressed: codec_of(context, &file.status().path)?.is_some() })
    }

    fn read<'r>(&'r self, ranges: &'r [FileRange]) -> Result<Cursor<'r>> {
        let mut cursor =
            Cursor { subject: self, ranges, opened: 0, reader: None, batch: Batch::default(), at: 0 };
        cursor.settle().map(|()| cursor)
    }

    fn whole(&self) -> [FileRange; 1] {
        [self.file.range(0, self.file.status().len)]
    }

    fn is_same(&self, a: Record, b: Record) -> bool {
        // A position in decompressed bytes counts from its range's start.
        let key_moves = || self.is_compressed && a.key() == a.position().to_be_bytes();
        a.value() == b.value() && a.types() == b.types() && (a.key() == b.key() || key_moves())
    }

    /// Gives the number of records, if `ranges` hold exactly the file's.
    fn compare(&self, ranges: &[FileRange]) -> Result<Result<u64, Fault>> {
        let whole = self.whole();
        let mut wanted = self.read(&whole)?;
        let mut found = self.read(ranges)?;
        let mut index = 0;
        loop {
            match (wanted.record(), found.record()) {
                (None, None) => return Ok(Ok(index)),
                (Some(a), Some(b)) if self.is_same(a, b) => index += 1,
                _ => return self.diagnose(index, wanted.record(), &found).map(Err),
            }
            wanted.advance()?;
            found.advance()?;
        }
    }

    /// The two readings part at `index`. Where the stray record lies in the file tells what happened.
    fn diagnose(&self, index: u64, wanted: Option<Record>, cursor: &Cursor) -> Result<Fault> {
        let (kind, at, record) = match cursor.record() {
            None => (FaultKind::Lost, index, wanted),
            Some(found) => match self.nearest(found, index)? {
                Some(earlier) if earlier < index => (FaultKind::Doubled, earlier, Some(found)),
                Some(_) => (FaultKind::Lost, index, wanted),
                None => (FaultKind::Altered, index, Some(found)),
            },
        };
        let mut text = Vec::new();
        record.map_or(Ok(()), |record| record.write_value_text(&mut text))?;
        let around = &cursor.ranges[cursor.opened.saturating_sub(2)..cursor.opened];
        Ok(Fault {
            kind,
            file: self.file.status().path.clone(),
            number: at + 1,
            text: String::from_utf8_lossy(&text).chars().take(CHARACTERS_SHOWN).collect(),
            ranges: around.iter().map(|range| [range.start, range.end()]).collect(),
            split_size: None,
        })
    }

    /// The index of the file's record that equals `sought` and lies nearest to `index`.
    fn nearest(&self, sought: Record, index: u64) -> Result<Option<u64>> {
        let whole = self.whole();
        let mut cursor = self.read(&whole)?;
        let mut best = None::<u64>;
        let mut at = 0_u64;
        while let Some(record) = cursor.record() {
            let is_nearer = best.is_none_or(|best| at.abs_diff(index) < best.abs_diff(index));
            if is_nearer && self.is_same(record, sought) {
                best = Some(at);
            }
            at += 1;
            cursor.advance()?;
        }
        Ok(best)
    }

    fn try_every_size(&self) -> Result<Option<Fault>> {
        let len = self.file.status().len;
        let mut last = self.whole().to_vec();
        // From the largest, so that a fault shows with as few cuts as it needs.
        for size in (1..len).rev() {
            let mut ranges = Vec::new();
            let mut start = 0;
            while start < len {
                let end = self.file.next_cut(start + size);
                ranges.push(self.file.range(std::mem::replace(&mut start, end), end));
            }
            if ranges != last
                && let Err(fault) = self.compare(&ranges).context(|| format!("in splits of {size} bytes"))?
            {
                return Ok(Some(Fault { split_size: Some(size), ..fault }));
            }
            last = ranges;
        }
        Ok(None)
    }
}

/// Walks the records of some ranges, one at a time.
struct Cursor<'a> {
    subject: &'a Subject<'a>,
    ranges: &'a [FileRange],
    opened: usize,
    reader: Option<SplitReader>,
    batch: Batch,
    at: usize,
}

impl Cursor<'_> {
    fn record(&self) -> Option<Record<'_>> {
        self.batch.get(self.at)
    }

    fn advance(&mut self) -> Result<()> {
        self.at += 1;
        self.settle()
    }

    /// Reads on until there is a record, or no range is left.
    fn settle(&mut self) -> Result<()> {
        while self.at >= self.batch.len() {
            self.at = 0;
            if let Some(reader) = &mut self.reader
                && reader.refill(&mut self.batch)?
            {
                continue;
            }
            let Some(range) = self.ranges.get(self.opened) else { break };
            let Subject { context, source, .. } = self.subject;
            self.reader = Some(SplitReader::new(context, source.format.clone(), vec![range.clone()]));
            self.opened += 1;
        }
        Ok(())
    }
}

impl Display for Verification {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(Fault { kind, file, number, text, ranges, split_size }) = &self.fault else {
            let files = counted(self.files, "file");
            let splits = counted(self.splits, "split");
            writeln!(
                f,
                "Every record is read exactly once: {} in {files}.",
                counted(self.records, "record")
            )?;
            writeln!(f, "  under the plan of `{}`, {splits}", self.strategy)?;
            return match self.files - self.files_tried_at_every_cut {
                0 => write!(f, "  and at every split size"),
                rest if rest == self.files => write!(f, "  no file is small enough for --every-cut"),
                rest => {
                    write!(f, "  and at every split size, but for {} past --every-cut", counted(rest, "file"))
                }
            };
        };
        let what = match kind {
            FaultKind::Lost => "is lost",
            FaultKind::Doubled => "is read twice",
            FaultKind::Altered => "is not read as it is in the whole file, but as",
        };
        writeln!(f, "Record {number} of {file} {what}: {text:?}")?;
        match split_size {
            Some(size) => write!(f, "  in splits of {}", counted(*size, "byte"))?,
            None => write!(f, "  under the plan of `{}`", self.strategy)?,
        }
        let ranges: Vec<String> = ranges.iter().map(|[start, end]| format!("{start} to {end}")).collect();
        match ranges.is_empty() {
            true => write!(f, ", which leaves the file out"),
            false => write!(f, ", reading bytes {}", ranges.join(", then ")),
        }
    }
}
