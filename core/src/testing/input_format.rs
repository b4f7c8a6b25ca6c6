//! The contract of [`InputFormat`], as checks.

use std::io::{self, Read};
use std::sync::Arc;

use super::{fails, report, same};
use crate::format::{Cuts, FileRange, Input, InputFormat};
use crate::fs::{FileStatus, FsPath};
use crate::json::Json;
use crate::record::{Batch, RecordTypes};
use crate::{Context, ErrorKind, Result, ResultExt, bail, error};

/// A file with more places to cut is cut at this many of them.
const MOST_CUTS: usize = 1000;

/// Tests the input format called `name` on a sample `file` of a few kilobytes, and reports every promise that
/// it breaks. Gives each record's key and value as text, for the test to compare with what the file holds.
///
/// The file is cut at each place that the format allows, read a few bytes at a time, and read from storage
/// that fails.
pub fn check_input_format(context: &Context, name: &str, file: &FsPath) -> Result<Vec<(String, String)>> {
    let sample = Sample { context, format: context.plugin(name)?, file: context.storage().status(file)? };
    let whole = sample.read_cut_at(&[]).context(|| "reading the whole file")?;
    report([
        ("records_come_once_at_every_cut", sample.records_come_once_at_every_cut(&whole)),
        ("short_reads_change_nothing", sample.short_reads_change_nothing(&whole)),
        ("failed_reads_are_reported", sample.failed_reads_are_reported(&whole)),
    ])?;
    if sample.format.gives_rows() {
        report([("rows_are_lines_of_json", sample.rows_are_lines_of_json())])?;
    }
    whole.iter().map(Seen::as_text).collect()
}

struct Seen {
    types: RecordTypes,
    key: Vec<u8>,
    value: Vec<u8>,
    /// The key is a position in decompressed bytes, which counts from the range's start.
    key_moves: bool,
}

impl Seen {
    fn as_text(&self) -> Result<(String, String)> {
        let (mut key, mut value) = (Vec::new(), Vec::new());
        self.types.key.write_text(&mut key, &self.key)?;
        self.types.value.write_text(&mut value, &self.value)?;
        Ok((String::from_utf8_lossy(&key).into(), String::from_utf8_lossy(&value).into()))
    }

    fn is(&self, other: &Self) -> bool {
        self.types == other.types && self.value == other.value && (self.key_moves || self.key == other.key)
    }
}

/// Names the first record at which `found` leaves the records of the whole file.
fn same_records(found: &[Seen], whole: &[Seen]) -> Result<()> {
    let at = found.iter().zip(whole).take_while(|(found, wanted)| found.is(wanted)).count();
    let show = |records: &[Seen]| match records.get(at) {
        Some(record) => record.as_text().map(|pair| format!("{pair:.80?}")),
        None => Ok("the end".into()),
    };
    if at < found.len().max(whole.len()) {
        let (found, wanted) = (show(found)?, show(whole)?);
        bail!(Other, "record {} is {found}, and in the whole file it is {wanted}", at + 1);
    }
    Ok(())
}

struct Sample<'a> {
    context: &'a Context,
    format: Arc<dyn InputFormat>,
    file: FileStatus,
}

impl Sample<'_> {
    fn input(&self, start: u64, end: u64) -> Input {
        Input::new(self.context, FileRange::of(&self.file, start, end))
    }

    fn read(&self, input: Input, records: &mut Vec<Seen>) -> Result<()> {
        let is_compressed = input.codec()?.is_some();
        let (mut reader, mut batch) = (self.format.reader(input)?, Batch::default());
        while reader.refill(&mut batch)? {
            records.extend(batch.records().map(|record| Seen {
                types: record.types(),
                key: record.key().into(),
                value: record.value().into(),
                key_moves: is_compressed && record.key() == record.position().to_be_bytes(),
            }));
        }
        same("records that came with the end", batch.len(), 0)
    }

    fn rows_are_lines_of_json(&self) -> Result<()> {
        let (mut reader, mut batch) = (self.format.reader(self.input(0, self.file.len))?, Batch::default());
        while reader.refill(&mut batch)? {
            if !batch.is_plain_lines() {
                bail!(Other, "a row has a key, or is not text; add it with `Batch::mark_by_position`");
            }
            for row in batch.records().map(|record| record.value()) {
                Json::parse(row).context(|| format!("the row {:.80}", row.escape_ascii()))?;
                same("a row spans lines", row.contains(&b'\n'), false)?;
            }
        }
        Ok(())
    }

    fn read_cut_at(&self, cuts: &[u64]) -> Result<Vec<Seen>> {
        let (bounds, mut records) = ([&[0], cuts, &[self.file.len]].concat(), Vec::new());
        bounds.windows(2).try_for_each(|range| self.read(self.input(range[0], range[1]), &mut records))?;
        Ok(records)
    }

    /// Reads the whole file, at most `step` bytes at a time, from storage that fails at byte `broken_at`.
    fn read_haltingly(&self, step: u64, broken_at: u64) -> Result<Vec<Seen>> {
        let (sound, mut records) = (self.input(0, self.file.len), Vec::new());
        let input = Input::through(self.context, sound.range().clone(), move |position| {
            Ok(Box::new(Halting { bytes: sound.raw(position)?, position, step, broken_at }))
        });
        self.read(input, &mut records).map(|()| records)
    }

    fn places_to_cut(&self) -> Result<Vec<u64>> {
        let all: Vec<u64> = match self.format.cuts(self.context, &self.file)? {
            Cuts::Anywhere => (1..self.file.len).collect(),
            Cuts::At(cuts) if !cuts.is_sorted() => bail!(Other, "the places to cut do not ascend"),
            Cuts::At(cuts) => cuts.into_iter().filter(|cut| (1..self.file.len).contains(cut)).collect(),
            Cuts::Nowhere(_) => Vec::new(),
        };
        let step = all.len().div_ceil(MOST_CUTS).max(1);
        Ok(all.into_iter().step_by(step).collect())
    }

    fn records_come_once_at_every_cut(&self, whole: &[Seen]) -> Result<()> {
        let places = self.places_to_cut()?;
        let check = |cuts: &[u64]| same_records(&self.read_cut_at(cuts)?, whole);
        places.iter().try_for_each(|&cut| check(&[cut]).context(|| format!("cut at byte {cut}")))?;
        [1, 2, 3, 7, 16].into_iter().try_for_each(|step| {
            let cuts: Vec<u64> = places.iter().copied().step_by(step).collect();
            check(&cuts).context(|| format!("cut into {} ranges", cuts.len() + 1))
        })
    }

    fn short_reads_change_nothing(&self, whole: &[Seen]) -> Result<()> {
        [1, 2, 5, 64].into_iter().try_for_each(|step| {
            let read = self.read_haltingly(step, u64::MAX);
            read.and_then(|found| same_records(&found, whole)).context(|| format!("{step} bytes at a time"))
        })
    }

    fn failed_reads_are_reported(&self, whole: &[Seen]) -> Result<()> {
        [0, self.file.len / 2, self.file.len.saturating_sub(1)].into_iter().try_for_each(|broken_at| {
            let what = format!("storage that fails at byte {broken_at}");
            match self.read_haltingly(u64::MAX, broken_at) {
                // The format may not need that byte.
                Ok(found) => same_records(&found, whole).context(|| format!("{what} went unreported")),
                failed => fails(&what, failed, ErrorKind::Io),
            }
        })
    }
}

struct Halting<R> {
    bytes: R,
    position: u64,
    step: u64,
    broken_at: u64,
}

impl<R: Read> Read for Halting<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let room = self.broken_at.saturating_sub(self.position);
        if room == 0 {
            return Err(error!(Io, "an injected fault").into());
        }
        let count = self.bytes.by_ref().take(room.min(self.step)).read(buffer)?;
        self.position += count as u64;
        Ok(count)
    }
}
