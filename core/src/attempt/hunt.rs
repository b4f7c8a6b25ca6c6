//! Finds the records that make a mapper fail, by running it on parts of its split.

use std::ops::Range;
use std::sync::Arc;

use super::trial::ScratchOutput;
use crate::base::counters::MAP_SKIPPED_RECORDS;
use crate::base::ids::AttemptId;
use crate::engine::handle::{Monitor, Task};
use crate::engine::map_reduce::Engine;
use crate::engine::staged::StagedJob;
use crate::format::{Split, SplitReader};
use crate::record::{Batch, Record, RecordSink, RecordSource, RecordTypes};
use crate::{Cancel, Error, ErrorKind, Result, keys};

/// The records of a source whose numbers, from 0, lie in a range and are not skipped.
pub(crate) struct Selected<'a> {
    source: &'a mut dyn RecordSource,
    wanted: Range<u64>,
    skipped: &'a [u64],
    next: u64,
}

impl<'a> Selected<'a> {
    pub fn new(source: &'a mut dyn RecordSource, wanted: Range<u64>, skipped: &'a [u64]) -> Self {
        Self { source, wanted, skipped, next: 0 }
    }
}

impl RecordSource for Selected<'_> {
    fn fill(&mut self, batch: &mut Batch) -> Result<bool> {
        if self.next >= self.wanted.end || !self.source.fill(batch)? {
            return Ok(false);
        }
        let mut numbers = self.next..self.next + batch.len() as u64;
        self.next = numbers.end;
        if numbers.start < self.wanted.start || numbers.end > self.wanted.end || !self.skipped.is_empty() {
            let is_kept =
                |number| self.wanted.contains(&number) && self.skipped.binary_search(&number).is_err();
            batch.retain(|_| numbers.next().is_some_and(is_kept));
        }
        Ok(true)
    }
}

pub(crate) struct Discard;

impl RecordSink for Discard {
    fn write(&mut self, _: &mut Batch) -> Result<()> {
        Ok(())
    }
}

/// What a search found.
pub(crate) enum Verdict {
    Passes,
    /// The mapper fails even with no input, so no record is to blame.
    AlwaysFails(Error),
    Record(u64),
}

pub(crate) struct Search<'a> {
    pub job: &'a StagedJob,
    pub attempt: &'a AttemptId,
    pub split: &'a Split,
    pub cancel: &'a Cancel,
}

impl Search<'_> {
    /// Runs the mapper on some records, with all that it writes thrown away, and gives its failure and its log.
    pub fn probe(&self, wanted: Range<u64>, skipped: &[u64]) -> Result<Option<(Error, String)>> {
        let monitor = Monitor::new(self.cancel.clone(), |_, _| {});
        let output = Arc::new(ScratchOutput::new(self.job.context()));
        let task = Arc::new(self.job.task(self.attempt, output, &monitor)?);
        let split = self.split.clone();
        let skipped = skipped.to_vec();
        let result = self.job.watched(&task, move |job, task| {
            let mut reader = job.reader_of(&split);
            let mut input = Selected::new(&mut reader, wanted, &skipped);
            Engine::map_into(task, job.mapper_of(&split), &mut input, &mut Discard)
        });
        match result {
            Err(error) if error.kind() != ErrorKind::Task => Err(error),
            result => Ok(result.err().map(|error| (error, task.log.lock().take_text()))),
        }
    }

    pub fn count(&self) -> Result<u64> {
        let (mut reader, mut batch, mut count) = (self.job.reader_of(self.split), Batch::default(), 0);
        while reader.refill(&mut batch)? {
            count += batch.len() as u64;
        }
        Ok(count)
    }

    /// The first record, after those in `skipped`, whose arrival makes the mapper fail.
    pub fn first_bad(&self, count: u64, skipped: &[u64]) -> Result<Verdict> {
        let fails = |wanted| self.probe(wanted, skipped).map(|failure| failure.is_some());
        if !fails(0..count)? {
            return Ok(Verdict::Passes);
        }
        let first = skipped.last().map_or(0, |last| last + 1);
        // Halving reads each record about once, but misleads if the mapper needs what came before, such as a header.
        let suspect = bisect(first..count, fails)?;
        if !fails(0..suspect)? && fails(0..suspect + 1)? {
            return Ok(Verdict::Record(suspect));
        }
        let suspect = bisect(first..count, |half| fails(0..half.end))?;
        Ok(match self.probe(0..suspect, skipped)? {
            Some((error, _)) => Verdict::AlwaysFails(error),
            None => Verdict::Record(suspect),
        })
    }

    /// Shows each of the records with these ascending numbers.
    pub fn visit(&self, numbers: &[u64], mut visit: impl FnMut(Record<'_>) -> Result<()>) -> Result<()> {
        let (mut reader, mut batch, mut first) = (self.job.reader_of(self.split), Batch::default(), 0);
        let mut numbers = numbers.iter().peekable();
        while numbers.peek().is_some() && reader.refill(&mut batch)? {
            while let Some(record) = numbers.peek().and_then(|&&number| batch.get((number - first) as usize))
            {
                visit(record)?;
                numbers.next();
            }
            first += batch.len() as u64;
        }
        Ok(())
    }
}

/// Narrows `suspects` to one, keeping the first half whenever it fails.
fn bisect(mut suspects: Range<u64>, fails: impl Fn(Range<u64>) -> Result<bool>) -> Result<u64> {
    while suspects.start + 1 < suspects.end {
        let middle = suspects.start.midpoint(suspects.end);
        suspects = if fails(suspects.start..middle)? { suspects.start..middle } else { middle..suspects.end };
    }
    Ok(suspects.start)
}

/// A record as a line: its value, behind its key unless that is only an offset.
pub(crate) fn write_record(out: &mut Vec<u8>, record: Record<'_>) -> Result<()> {
    let types = record.types();
    let is_offset = types == RecordTypes::LINES && record.key() == record.position().to_be_bytes();
    if !is_offset && types != RecordTypes::VALUES {
        types.key.write_text(out, record.key())?;
        out.push(b'\t');
    }
    types.value.write_text(out, record.value())?;
    out.push(b'\n');
    Ok(())
}

/// Finds up to `most` records that fail the mapper, counts and saves them, and gives their numbers.
pub(crate) fn set_aside(job: &StagedJob, task: &Task, split: &Split, most: u64) -> Result<Vec<u64>> {
    let mut skipped = Vec::new();
    if most == 0 {
        return Ok(skipped);
    }
    let search = Search { job, attempt: task.attempt(), split, cancel: task.cancel() };
    let count = search.count()?;
    while let Verdict::Record(number) = search.first_bad(count, &skipped)? {
        if skipped.len() as u64 == most {
            let (error, log) = search
                .probe(0..number + 1, &skipped)?
                .unwrap_or_else(|| (crate::error!(Task, "the mapper failed"), String::new()));
            task.log(log.as_bytes());
            let limit = format!("more records fail than {} ({most}) allows", keys::SKIP_MAX_RECORDS);
            return Err(error.context(limit).permanent());
        }
        skipped.push(number);
    }
    if !skipped.is_empty() {
        let mut saved = Vec::new();
        search.visit(&skipped, |record| {
            let file = record.file().map(ToString::to_string).unwrap_or_default();
            task.log(format!("skipped the record at byte {} of {file}\n", record.position()).as_bytes());
            write_record(&mut saved, record)
        })?;
        task.parts.write_file("_skipped/part", &saved)?;
        task.builtin.lock().count(MAP_SKIPPED_RECORDS, skipped.len() as u64);
    }
    Ok(skipped)
}

/// Counts and saves the malformed records that the input format left out.
pub(crate) fn save_rejected(task: &Task, reader: SplitReader) -> Result<()> {
    let rejected = reader.into_rejected();
    if rejected.is_empty() {
        return Ok(());
    }
    let mut saved = Vec::new();
    for record in &rejected {
        task.log(
            format!("skipped the malformed record at byte {} of {}\n", record.position, record.file)
                .as_bytes(),
        );
        saved.extend_from_slice(&record.bytes);
        saved.push(b'\n');
    }
    task.builtin.lock().count(MAP_SKIPPED_RECORDS, rejected.len() as u64);
    task.parts.write_file("_skipped/malformed", &saved)
}
