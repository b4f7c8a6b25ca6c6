//! Runs one task of a past job again, in the foreground, with its output thrown away.

use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use serde::Serialize;

use crate::attempt::hunt::{Search, Verdict, write_record};
use crate::attempt::run::TaskRequest;
use crate::attempt::trial::ScratchOutput;
use crate::base::ids::{AttemptId, TaskId, TaskKind};
use crate::contracts::committer::committer_for;
use crate::contracts::status::Failure;
use crate::engine::handle::Monitor;
use crate::engine::log::last_lines;
use crate::engine::staged::StagedJob;
use crate::format::{FileRange, Input, SplitReader};
use crate::fs::FsPath;
use crate::machine::scratch::scratch_folder;
use crate::record::{Batch, RecordSource, scan};
use crate::shuffle::MapOutput;
use crate::staging::work_folder::WorkFolder;
use crate::{Context, Error, Result, ResultExt, bail, keys, staging};

/// The first record that makes a mapper fail.
#[derive(Serialize)]
#[non_exhaustive]
pub struct Culprit {
    /// Its file.
    pub file: FsPath,
    /// The line on which it starts, from 1. In a binary file this is its number among the records.
    pub line: u64,
    /// Its offset.
    pub position: u64,
    /// The record as text.
    pub record: String,
    /// How the mapper failed on it.
    pub cause: Error,
    /// The last lines of the mapper's log.
    pub stderr: Vec<String>,
}

/// One task of a past job.
pub struct Replay {
    job: StagedJob,
    attempt: AttemptId,
    _scratch: tempfile::TempDir,
}

impl Replay {
    /// Loads the job that was kept in `folder`. What `base` was given with `-D` applies to it.
    pub fn open(base: &Context, folder: &FsPath, attempt: AttemptId) -> Result<Self> {
        let mut conf = staging::read_conf(base, folder)?;
        for key in base.conf().keys()?.iter().filter(|key| base.conf().is_overlaid(key)) {
            conf.set(key, base.conf().get_raw(key)?.unwrap_or_default());
        }
        // The staged copies are gone, and the user may have mended the originals since.
        staging::point_at_originals(&mut conf)?;
        conf.unset(keys::OUTPUT_COMMITTER);
        conf.unset(keys::KEEPS_PIECES);
        let mut job = StagedJob::load_with(base, folder, conf)?;
        let scratch = scratch_folder(job.context.conf())?;
        job.output = FsPath::local(scratch.path().join("output"))?;
        job.committer = committer_for(&job.context, &job.output)?;
        Ok(Self { job, attempt, _scratch: scratch })
    }

    /// The task.
    pub fn task(&self) -> &TaskId {
        self.attempt.task()
    }

    /// Runs the task, with its log on this process's stderr. For a reducer, the map tasks run first.
    pub fn run(&self) -> Result<(), Box<Failure>> {
        let mut request = TaskRequest::new(self.attempt.clone());
        request.maps = self.map_outputs().map_err(Failure::from)?.into();
        let monitor = Monitor::foreground().echoing_log();
        Ok(self.job.run_task(&request, &monitor).result.map(drop)?)
    }

    fn map_outputs(&self) -> Result<Vec<MapOutput>> {
        let maps = if self.task().kind() == TaskKind::Reduce { self.job.tasks(TaskKind::Map) } else { 0 };
        let run = |index| {
            let mut request = TaskRequest::new(self.job.id().task(TaskKind::Map, index).attempt(0));
            request.may_skip = self.job.context.conf().parse(keys::SKIP_MAX_RECORDS)?.unwrap_or(0);
            let report = self.job.run_task(&request, &Monitor::foreground());
            self.job.abort_attempt(&request.attempt)?;
            let outcome = report.result.map_err(|failure| Error::new(failure.cause.kind(), failure));
            Ok(outcome.context(|| "cannot make the reducer's input again")?.map_output)
        };
        (0..maps).map(run).filter_map(Result::transpose).collect()
    }

    /// Bisects a map task's input to the first record that fails the mapper. None means that it does not fail.
    pub fn find(&self) -> Result<Option<Culprit>> {
        let monitor = Monitor::foreground();
        let output = Arc::new(ScratchOutput::new(&self.job.context));
        let task = self.job.task(&self.attempt, output, &monitor)?;
        let Some(split) = task.split() else {
            bail!(
                Usage,
                "--find searches a mapper's input, and {} is a reducer; use --keep",
                self.task().short()
            );
        };
        let search = Search { job: &self.job, attempt: &self.attempt, split, cancel: monitor.cancel() };
        let number = match search.first_bad(search.count()?, &[])? {
            Verdict::Passes => return Ok(None),
            Verdict::AlwaysFails(cause) => {
                return Err(cause.context("no record is to blame, as it fails on no input too"));
            }
            Verdict::Record(number) => number,
        };
        let Some((cause, log)) = search.probe(0..number + 1, &[])? else {
            bail!(Task, "the mapper fails only some of the time on the same records");
        };
        let mut found = None;
        search.visit(&[number], |record| {
            let position = record.position();
            let mut text = Vec::new();
            write_record(&mut text, record)?;
            text.pop();
            let holds_it = |range: &&FileRange| Some(&range.path) == record.file();
            let Some(range) = split.ranges.iter().find(holds_it) else { return Ok(()) };
            let file = range.path.clone();
            let line = self.line_of(range, position, record.value())?;
            let record = String::from_utf8_lossy(&text).into_owned();
            let cause = cause.clone();
            found = Some(Culprit { file, line, position, record, cause, stderr: last_lines(&log) });
            Ok(())
        })?;
        Ok(found)
    }

    fn line_of(&self, range: &FileRange, position: u64, value: &[u8]) -> Result<u64> {
        let whole = FileRange { start: 0, len: range.file_len, ..range.clone() };
        let input = Input::new(&self.job.context, whole.clone());
        if range.start > 0 && input.codec()?.is_some() {
            return self.count_records_before(range, position);
        }
        let mut before = input.decoded()?.take(position);
        let mut text = Vec::new();
        let mut lines = 1;
        loop {
            let at_end = before.by_ref().take(1 << 20).read_to_end(&mut text)? == 0;
            if memchr::memchr(0, &text).or(memchr::memchr(0, value)).is_some() {
                return self.count_records_before(range, position);
            }
            // A record that starts within a line is on that line, so an unended rest does not count.
            let at_end_of_line = at_end && text.ends_with(b"\r");
            let rest = scan::lines(&text, 0, at_end_of_line, |_| lines += 1);
            text.drain(..rest.max(text.len().saturating_sub(1)));
            if at_end {
                return Ok(lines);
            }
        }
    }

    /// For files whose positions are no offsets in a text.
    fn count_records_before(&self, range: &FileRange, position: u64) -> Result<u64> {
        let mut batch = Batch::default();
        let mut number = 1;
        let earlier =
            (range.start > 0).then(|| (FileRange { start: 0, len: range.start, ..range.clone() }, u64::MAX));
        for (range, until) in earlier.into_iter().chain([(range.clone(), position)]) {
            let format = self.job.sources[range.source].format.clone();
            let mut reader = SplitReader::new(&self.job.context, format, vec![range]);
            while reader.refill(&mut batch)? {
                number += batch.records().filter(|record| record.position() < until).count() as u64;
            }
        }
        Ok(number)
    }

    /// Leaves the task's `input` and a `run.sh` in `folder`, which must be new or empty.
    pub fn keep(&mut self, folder: &Path) -> Result<()> {
        let folder = std::path::absolute(folder)?;
        std::fs::create_dir_all(&folder).context(|| format!("cannot make {}", folder.display()))?;
        if std::fs::read_dir(&folder)?.next().is_some() {
            bail!(AlreadyExists, "{} already holds files; name a new folder", folder.display());
        }
        self.job.work_folder = OnceLock::from(WorkFolder::kept(&self.job.context, &folder)).into();
        let output = Arc::new(ScratchOutput::inside(&self.job.context, &folder.join("output"))?);
        let task = self.job.task(&self.attempt, output, &Monitor::foreground())?;
        let partition = self.job.engine.gather(&task, &self.map_outputs()?)?;
        let (stage, mut input): (_, Box<dyn RecordSource>) = match task.split() {
            Some(split) => (self.job.mapper_of(split), Box::new(self.job.reader_of(split))),
            None => (self.job.engine.reducer(), Box::new(partition.range(0)?)),
        };
        if stage.write_reproduction(&task, &mut *input, &folder)? {
            return Ok(());
        }
        let mut file = std::fs::File::create(folder.join("input"))?;
        let mut batch = Batch::default();
        let mut text = Vec::new();
        while input.refill(&mut batch)? {
            batch.records().try_for_each(|record| write_record(&mut text, record))?;
            std::io::Write::write_all(&mut file, &std::mem::take(&mut text))?;
        }
        let program = std::env::current_exe()?;
        let program = program.to_string_lossy();
        let job = self.job.id();
        let task = self.task().short();
        let script = format!(
            "#!/bin/sh\n# Arguments go in front of the program, as in: ./run.sh rust-gdb --args\nexec \"$@\" {} replay {job} {task}\n",
            shlex::try_quote(&program)?
        );
        std::fs::write(folder.join("run.sh"), script)?;
        Ok(std::fs::set_permissions(folder.join("run.sh"), std::fs::Permissions::from_mode(0o700))?)
    }
}
