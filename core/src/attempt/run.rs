//! One attempt at a task of a staged job, from its request to its report.

use std::io::{Read, Write};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::hunt as culprit;
use super::hunt::Selected;
use crate::base::counters::{BYTES_READ, BYTES_WRITTEN, Counters};
use crate::base::ids::{AttemptId, TaskKind};
use crate::contracts::committer::{AttemptOutput, CommitMessage};
use crate::contracts::figures::{Figures, Phase};
use crate::contracts::status::Failure;
use crate::engine::handle::{Monitor, Task};
use crate::engine::log::last_lines;
use crate::engine::map_reduce::Engine;
use crate::engine::parts::Parts;
use crate::engine::pipeline::Stage;
use crate::engine::staged::StagedJob;
use crate::format::{Cuts, sample::share_of};
use crate::format::{FileRange, Split, SplitReader};
use crate::fs::FsPath;
use crate::fs::{FileKind, FileStatus};
use crate::record::{Batch, RecordSource, RecordTypes};
use crate::shuffle::MapOutput;
use crate::{Cancel, Error, Result, error};
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

/// How many of a split's ranges a failure lists.
const RANGES_SHOWN: usize = 3;
/// A map has figures if it took this long, is among this many first ones, or has a common key. Else they would
/// take much of the memory of a job with very many maps.
const WORTH_NAMING: Duration = Duration::from_millis(200);
const ALWAYS_NAMED: usize = 1000;

/// What to run. It can be serialised if its map outputs are files.
#[derive(Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TaskRequest {
    /// The attempt.
    pub attempt: AttemptId,
    /// For a reduce: the output of one attempt at each map task.
    pub maps: Arc<[MapOutput]>,
    /// For a map: the folder for its output's file. With none, the output stays in this process.
    pub shuffle_folder: Option<FsPath>,
    /// How many attempts share this process's threads.
    pub sharers: usize,
    /// For a map: find up to this many records that fail the mapper, and leave them out.
    pub may_skip: u64,
    /// For a map: its worker merges its output into a file before any reducer reads it.
    #[serde(skip)]
    pub(crate) is_merged_later: bool,
}

impl TaskRequest {
    /// Asks for `attempt`, alone in its process.
    pub fn new(attempt: AttemptId) -> Self {
        Self {
            attempt,
            maps: Arc::default(),
            shuffle_folder: None,
            sharers: 1,
            may_skip: 0,
            is_merged_later: false,
        }
    }
}

/// What a successful attempt leaves.
#[derive(Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TaskOutcome {
    /// Its counters.
    pub counters: Counters,
    /// A map's output, if the job has reducers.
    pub map_output: Option<MapOutput>,
    /// Its files, for the job's commit.
    pub commit: CommitMessage,
}

/// How an attempt ended.
#[derive(Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TaskReport {
    /// What it leaves, or why it failed.
    pub result: Result<TaskOutcome, Failure>,
    /// Its log.
    pub log: String,
    /// The last status that it set.
    pub status: Option<String>,
    /// What it measured, for a profile.
    #[doc(hidden)]
    #[serde(default)]
    pub figures: Option<Box<Figures>>,
}

impl StagedJob {
    /// Runs one attempt in this process. Failures, panics and time-outs among them, are in the report.
    pub fn run_task(&self, request: &TaskRequest, monitor: &Monitor) -> TaskReport {
        let output = self.committer.begin_attempt(&self.output, &request.attempt);
        let task = match output.and_then(|output| self.task(&request.attempt, output.into(), monitor)) {
            Ok(task) => Arc::new(task),
            Err(cause) => return self.failed(&request.attempt, cause, String::new()),
        };
        let (own, start) = (request.clone(), Instant::now());
        let result = self.watched(&task, move |job, task| job.attempt(task, &own));
        let (log, status) = (task.log.lock().take_text(), task.status.lock().take());
        let figures = self.figures_of(&task, start.elapsed()).map(Box::new);
        match result {
            Ok(outcome) => TaskReport { result: Ok(outcome), log, status, figures },
            Err(cause) => TaskReport { status, figures, ..self.failed(&request.attempt, cause, log) },
        }
    }

    /// Writes one partition of a map task's output, for a runner whose cluster carries it to the reducer.
    pub fn write_partition(
        &self,
        output: &MapOutput,
        partition: usize,
        target: &mut dyn Write,
    ) -> Result<()> {
        output.write_partition(&self.engine.shuffle, self.context.storage(), partition, target)
    }

    /// Reads what one call of [`write_partition`](Self::write_partition) wrote, and no further.
    ///
    /// The result serves one attempt at that partition's reducer, in [`TaskRequest::maps`].
    pub fn read_partition(&self, partition: usize, source: &mut dyn Read) -> Result<MapOutput> {
        MapOutput::read_partition(&self.engine.shuffle, partition, source)
    }

    /// The report of an attempt that failed, for a runner that lost it or could not start it.
    pub fn failed(&self, attempt: &AttemptId, cause: Error, log: String) -> TaskReport {
        let (input, more_input) = self.input_of(attempt);
        let failure =
            Failure { cause, attempt: Some(attempt.clone()), input, more_input, stderr: last_lines(&log) };
        TaskReport { result: Err(failure), log, status: None, figures: None }
    }

    fn figures_of(&self, task: &Task, time: Duration) -> Option<Figures> {
        let mut figures = std::mem::take(&mut *task.figures.lock());
        (figures.millis, figures.cores) = (task.stopwatch.millis(time), self.threads() as u16);
        figures.has_fixed_parts = !self.engine.ordering.partitioner.may_have_more_parts();
        let Some(split) = task.split() else { return Some(figures) };
        figures.bytes = split.bytes();
        if time >= WORTH_NAMING || task.attempt().task().index() < ALWAYS_NAMED {
            let details = figures.details.get_or_insert_default();
            details.input = self.input_of(task.attempt()).0;
            details.uncut = (time >= WORTH_NAMING).then(|| self.why_uncut(split)).flatten();
        }
        figures.details.is_some().then_some(figures)
    }

    fn why_uncut(&self, split: &Split) -> Option<String> {
        let [range] = &split.ranges[..] else { return None };
        let file = (range.len == range.file_len)
            .then(|| FileStatus::new(range.path.clone(), FileKind::File, range.len))?;
        match self.sources[range.source].format.cuts(&self.context, &file) {
            Ok(Cuts::Nowhere(reason)) => Some(reason.to_string()),
            _ => None,
        }
    }

    /// Merges each of `members`, neighbours in input order, and writes them to one file that is named after `stem`.
    pub(crate) fn publish(
        &self,
        stem: &FsPath,
        members: &[Vec<MapOutput>],
        cancel: &Cancel,
    ) -> Result<Vec<MapOutput>> {
        self.engine.shuffle.publish(
            self.context.storage(),
            stem,
            members,
            self.tasks(TaskKind::Reduce),
            cancel,
        )
    }

    /// Whether the reducer of `partition` can read all that `output` holds for it.
    pub(crate) fn is_sound(&self, output: &MapOutput, partition: usize) -> Result<bool> {
        Ok(!output.is_spent() && output.is_sound(&self.engine.shuffle, self.context.storage(), partition)?)
    }

    /// The first ranges that an attempt reads, and how many more there are.
    #[doc(hidden)]
    pub fn input_of(&self, attempt: &AttemptId) -> (Vec<FileRange>, usize) {
        let ranges = self.split_of(attempt).map_or(&[][..], |split| &split.ranges);
        let (input, more) = ranges.split_at(ranges.len().min(RANGES_SHOWN));
        (input.to_vec(), more.len())
    }

    fn split_of(&self, attempt: &AttemptId) -> Option<&Split> {
        self.splits.get(attempt.task().index()).filter(|_| attempt.task().kind() == TaskKind::Map)
    }

    pub(crate) fn task(
        &self,
        attempt: &AttemptId,
        output: Arc<dyn AttemptOutput>,
        monitor: &Monitor,
    ) -> Result<Task> {
        let (id, count) = (attempt.task(), self.tasks(attempt.task().kind()));
        if id.index() >= count {
            return Err(error!(
                NotFound,
                "there is no task {}: the job has {count} of that kind",
                id.short()
            ));
        }
        let (parts, split) = (Parts::new(&self.context, attempt, output), self.split_of(attempt).cloned());
        Ok(Task::new(parts, self.tasks(TaskKind::Reduce), split, self.work_folder()?, monitor))
    }

    pub(crate) fn mapper_of(&self, split: &Split) -> &dyn Stage {
        &**self.engine.pipeline.mapper_for(self.sources[split.source()].tag.as_deref())
    }

    pub(crate) fn reader_of(&self, split: &Split) -> SplitReader {
        SplitReader::new(&self.context, self.sources[split.source()].format.clone(), split.ranges.clone())
    }

    fn attempt(&self, task: &Task, request: &TaskRequest) -> Result<TaskOutcome> {
        let map_output = match task.split() {
            Some(split) => self.map(task, split, request)?,
            None => self.reduce(task, request).map(|()| None)?,
        };
        let written = task.stopwatch.time(Phase::Writing, || task.parts.close())?;
        task.builtin.lock().count_bytes(BYTES_WRITTEN, self.output.scheme(), written);
        Ok(TaskOutcome {
            counters: task.counters(),
            map_output,
            commit: task
                .pulse
                .excused(|| task.stopwatch.time(Phase::Commit, || task.parts.output.prepare()))?,
        })
    }

    fn map(&self, task: &Task, split: &Split, request: &TaskRequest) -> Result<Option<MapOutput>> {
        let skipped = task.pulse.excused(|| culprit::set_aside(self, task, split, request.may_skip))?;
        let mut reader = Progress {
            task,
            reader: self.reader_of(split),
            total: split.bytes(),
            of_job: self.input_order().bytes_around(split),
        };
        let (mapper, mut input) = (self.mapper_of(split), Selected::new(&mut reader, 0..u64::MAX, &skipped));
        let output = if task.reduces == 0 {
            let mut part = task.parts.main(mapper.output_types().unwrap_or(RecordTypes::LINES))?;
            Engine::map_into(task, mapper, &mut input, &mut part)?;
            task.stopwatch.time(Phase::Writing, || part.close())?;
            None
        } else {
            Some(self.engine.map(task, mapper, &mut input, split.place(), request.is_merged_later)?)
        };
        let scheme = split.ranges.first().map_or("file", |range| range.path.scheme());
        task.builtin.lock().count_bytes(BYTES_READ, scheme, reader.reader.bytes_read());
        culprit::save_rejected(task, reader.reader)?;
        match (output, &request.shuffle_folder) {
            (Some(output), Some(folder)) => {
                let publish = || {
                    self.publish(&folder.join(&task.attempt().to_string()), &[vec![output]], task.cancel())
                };
                Ok(task.pulse.excused(|| task.stopwatch.time(Phase::Shuffle, publish))?.pop())
            }
            (output, _) => Ok(output),
        }
    }

    fn reduce(&self, task: &Task, request: &TaskRequest) -> Result<()> {
        self.input_order().check_cover(&request.maps)?;
        let types = self.engine.reducer().output_types().or(self.engine.pipeline.mapper.output_types());
        let mut part = task.parts.main(types.unwrap_or(RecordTypes::LINES))?;
        self.engine.reduce(
            task,
            &request.maps,
            (self.threads() / request.sharers.max(1)).max(1),
            &mut part,
        )?;
        task.stopwatch.time(Phase::Writing, || part.close())
    }
}

struct Progress<'a> {
    task: &'a Task,
    reader: SplitReader,
    total: u64,
    /// The job's bytes before the split, and in all.
    of_job: (u64, u64),
}

impl RecordSource for Progress<'_> {
    fn fill(&mut self, batch: &mut Batch) -> Result<bool> {
        self.task.set_progress(self.reader.bytes_read(), self.total);
        let read = self.of_job.0 + self.reader.bytes_read().min(self.total);
        self.task.input_share.0.fetch_max(share_of(read, self.of_job.1), Relaxed);
        self.reader.fill(batch)
    }
}
