//! Runs a whole job in memory on the real engine: for unit tests, and for `howdah check`.

use std::io::{self, Read};
use std::path::Path;
use std::sync::{Arc, OnceLock};

use crate::base::counters::Counters;
use crate::base::ids::{JobId, TaskKind};
use crate::contracts::committer::{AttemptOutput, CommitMessage};
use crate::engine::catch::catch;
use crate::engine::handle::{Monitor, Task};
use crate::engine::log::last_lines;
use crate::engine::map_reduce::Engine;
use crate::engine::parts::Parts;
use crate::engine::pipeline::Pipeline;
use crate::format::{Split, codec_of};
use crate::fs::{ByteWriter, FsPath};
use crate::machine::scratch::scratch_folder;
use crate::record::{Batch, DataType, RecordSink, RecordSource, RecordTypes};
use crate::{Configuration, Context, Error, Registry, Result};

/// The input of one map task.
#[derive(Clone, Default)]
pub(crate) struct TrialSplit {
    pub tag: Option<String>,
    pub split: Split,
    pub batches: Vec<Batch>,
}

/// What a job gave when it ran in memory.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct TestRun {
    /// The records of all parts in order, each as `key<TAB>value`.
    pub lines: Vec<String>,
    /// The job's counters.
    pub counters: Counters,
    pub(crate) batches: Vec<Batch>,
    /// The lines of side files and named outputs, each behind its file's name.
    side_lines: Vec<String>,
}

impl TestRun {
    /// All that the job wrote, as lines.
    pub(crate) fn all_lines(&self) -> Vec<String> {
        [&self.lines[..], &self.side_lines].concat()
    }
}

fn side_lines(parts: &Parts) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    for (name, batches) in parts.kept_records() {
        let mut records = TestRun::default();
        batches.into_iter().try_for_each(|mut batch| records.write(&mut batch))?;
        let label = label(&name);
        lines.extend(records.lines.iter().map(|line| format!("{label}\t{line}")));
    }
    for (name, path, len) in parts.side_files()? {
        let mut bytes = parts.context.storage().read(&path)?;
        // A compressor may write the time into its header.
        if let Some(codec) = codec_of(&parts.context, &path)?.filter(|_| len > 0) {
            let mut plain = Vec::new();
            if codec.decoder(Box::new(io::Cursor::new(bytes.clone())))?.read_to_end(&mut plain).is_ok() {
                bytes = plain;
            }
        }
        let label = label(&name);
        let text =
            |line: &[u8]| str::from_utf8(line).map_or_else(|_| line.escape_ascii().to_string(), Into::into);
        let file = bytes.split_inclusive(|&byte| byte == b'\n');
        lines.extend(file.map(|line| format!("{label}\t{}", text(line.strip_suffix(b"\n").unwrap_or(line)))));
    }
    Ok(lines)
}

/// A file's name with `#` for each number, as those of the job and the task differ from run to run.
fn label(name: &str) -> String {
    let mut name: Vec<char> = name.chars().map(|c| if c.is_ascii_digit() { '#' } else { c }).collect();
    name.dedup_by(|a, b| *a == '#' && *b == '#');
    format!("(in {})", String::from_iter(name))
}

impl RecordSink for TestRun {
    fn write(&mut self, batch: &mut Batch) -> Result<()> {
        let RecordTypes { key, value } = batch.types();
        for record in batch.records() {
            let mut line = Vec::new();
            for (data_type, bytes) in [(key, record.key()), (value, record.value())] {
                if data_type != DataType::Null {
                    data_type.write_text(&mut line, bytes)?;
                    line.push(b'\t');
                }
            }
            line.pop();
            self.lines.push(String::from_utf8_lossy(&line).into_owned());
        }
        self.batches.push(batch.clone());
        Ok(())
    }
}

impl Pipeline {
    /// Runs the job in memory on the lines of `text`, for a unit test.
    pub fn test(&self, text: &str) -> Result<TestRun> {
        self.test_with(&Context::new(Configuration::defaults(), Registry::new()), &[(None, text)])
    }

    /// As [`test`](Self::test), under a configuration, with a map task for each text and its input's tag.
    pub fn test_with(&self, context: &Context, texts: &[(Option<&str>, &str)]) -> Result<TestRun> {
        let split_of = |&(tag, text): &(Option<&str>, &str)| {
            let mut batch = Batch::of(RecordTypes::LINES);
            batch.data_mut().extend_from_slice(text.as_bytes());
            crate::record::scan::lines(text.as_bytes(), 0, true, |line| {
                batch.mark_by_position(line.start as u64, line)
            });
            TrialSplit { tag: tag.map(Into::into), split: Split::default(), batches: vec![batch] }
        };
        let splits: Vec<TrialSplit> = texts.iter().map(split_of).collect();
        run(context, &Engine::new(context, self.clone())?, &splits, None)
    }
}

pub(crate) fn run(
    context: &Context,
    engine: &Engine,
    splits: &[TrialSplit],
    work: Option<&Path>,
) -> Result<TestRun> {
    let job = JobId::local();
    let reduces = engine.ordering.partitions;
    let mut result = TestRun::default();
    let mut counters = Counters::default();
    let mut beside = Vec::new();
    let mut attempt = |kind, index, split: Option<&Split>, work_on: &mut dyn FnMut(&Task) -> Result<()>| {
        let parts =
            Parts::new(context, &job.task(kind, index).attempt(0), Arc::new(ScratchOutput::new(context)))
                .keeping_records();
        let task = Task::new(parts, reduces, split.cloned(), work, &Monitor::foreground());
        catch(|| work_on(&task).and_then(|()| task.parts.close()))
            .map_err(|error| with_log(&task, &error))?;
        counters.merge(&task.counters());
        beside.extend(side_lines(&task.parts)?);
        Result::<()>::Ok(())
    };
    let mut maps = Vec::new();
    for (index, TrialSplit { tag, split, batches }) in splits.iter().enumerate() {
        let (mapper, mut input) = (&**engine.pipeline.mapper_for(tag.as_deref()), Batches(batches.iter()));
        attempt(TaskKind::Map, index, Some(split), &mut |task| match reduces {
            0 => Engine::map_into(task, mapper, &mut input, &mut result),
            _ => {
                engine.map(task, mapper, &mut input, (index as u64, 0), false).map(|output| maps.push(output))
            }
        })?;
    }
    for index in 0..reduces {
        attempt(TaskKind::Reduce, index, None, &mut |task| engine.reduce(task, &maps, 1, &mut result))?;
    }
    Ok(TestRun { counters, side_lines: beside, ..result })
}

/// A failure with the end of its task's log, where there is no job to report on.
pub(super) fn with_log(task: &Task, error: &Error) -> Error {
    let log = last_lines(&task.log.lock().take_text()).into_iter().map(|line| format!("\n  | {line}"));
    Error::new(error.kind(), format!("{error}{}", log.collect::<String>()))
}

pub(crate) struct Batches<'a>(pub std::slice::Iter<'a, Batch>);

impl RecordSource for Batches<'_> {
    fn fill(&mut self, batch: &mut Batch) -> Result<bool> {
        Ok(self.0.next().map(|next| batch.clone_from(next)).is_some())
    }
}

/// An attempt's output that is never published.
pub(crate) struct ScratchOutput {
    context: Context,
    folder: OnceLock<Result<(FsPath, Option<tempfile::TempDir>)>>,
}

impl ScratchOutput {
    pub fn new(context: &Context) -> Self {
        Self { context: context.clone(), folder: OnceLock::new() }
    }

    /// Side files go into `folder`, and stay.
    pub fn inside(context: &Context, folder: &Path) -> Result<Self> {
        std::fs::create_dir_all(folder)?;
        Ok(Self { context: context.clone(), folder: Ok((FsPath::local(folder)?, None)).into() })
    }
}

impl AttemptOutput for ScratchOutput {
    fn create(&self, _: &str) -> Result<Box<dyn ByteWriter>> {
        Ok(Box::new(io::sink()))
    }

    fn side_folder(&self) -> Result<FsPath> {
        let made = self.folder.get_or_init(|| {
            let folder = scratch_folder(self.context.conf())?;
            Ok((FsPath::local(folder.path())?, Some(folder)))
        });
        made.as_ref().map(|(path, _)| path.clone()).map_err(Clone::clone)
    }

    fn prepare(&self) -> Result<CommitMessage> {
        CommitMessage::new(&())
    }
}

impl ByteWriter for io::Sink {
    fn finish(self: Box<Self>) -> io::Result<()> {
        Ok(())
    }
}
