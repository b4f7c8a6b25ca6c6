//! A staged job, loaded: all that a process needs to run any of its tasks, or its commit.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use super::map_reduce::Engine;
use super::order::InputOrder;
use super::pipeline::Pipeline;
use crate::base::ids::{AttemptId, JobId, TaskKind};
use crate::contracts::committer::{CommitMessage, OutputCommitter, committer_for};
use crate::contracts::status::JobProfile;
use crate::format::{FileRange, Source, Split};
use crate::fs::FsPath;
use crate::staging::work_folder::WorkFolder;
use crate::{Context, Result, keys, staging};

/// A job as its staging folder describes it. Clones share its memory budget.
#[derive(Clone)]
pub struct StagedJob {
    pub(crate) context: Context,
    id: JobId,
    folder: FsPath,
    pub(crate) splits: Arc<Vec<Split>>,
    order: Arc<OnceLock<InputOrder>>,
    pub(crate) sources: Arc<Vec<Source>>,
    pub(crate) engine: Arc<Engine>,
    /// For the maps and for the reduces: whether they run other programs.
    runs_programs: [bool; 2],
    pub(crate) output: FsPath,
    pub(crate) committer: Arc<dyn OutputCommitter>,
    pub(crate) work_folder: Arc<OnceLock<Result<Option<WorkFolder>>>>,
}

impl StagedJob {
    /// Joins a staged job to its code. `context` holds its configuration, and `base` the way to its folder.
    pub(crate) fn of_pipeline(
        base: &Context,
        folder: &FsPath,
        context: Context,
        pipeline: Pipeline,
        runs_programs: [bool; 2],
    ) -> Result<Self> {
        let output = context.storage().qualify(&context.conf().require(keys::OUTPUT_DIR)?)?;
        let job = Self {
            id: context.conf().require(keys::JOB_ID)?.parse()?,
            folder: folder.clone(),
            splits: staging::read_splits(base, folder)?.into(),
            order: Arc::default(),
            sources: Source::all(&context)?.into(),
            engine: Engine::new(&context, pipeline)?.into(),
            runs_programs,
            committer: committer_for(&context, &output)?,
            output,
            context,
            work_folder: Arc::default(),
        };
        let is_sound = |range: &&FileRange| {
            range.source < job.sources.len()
                && range.start.checked_add(range.len).is_some_and(|end| end <= range.file_len)
        };
        if let Some(range) = job.splits.iter().flat_map(|split| &split.ranges).find(|range| !is_sound(range))
        {
            crate::bail!(
                Corrupt,
                "{}: a range lies outside the input {}",
                folder.join(staging::PLAN_FILE),
                range.path
            );
        }
        let read = job.splits.iter().flat_map(|split| &split.ranges).map(|range| &range.path);
        if read.chain([&job.output, folder]).any(|path| path.scheme() != "file") {
            job.engine.shuffle.budget.set_aside(crate::resources::transfer_memory(job.context.conf())?);
        }
        if folder.scheme() != "file" {
            job.engine.shuffle.cross_network();
        }
        Ok(job)
    }

    /// The job's id.
    pub fn id(&self) -> &JobId {
        &self.id
    }

    /// Its staging folder.
    pub fn folder(&self) -> &FsPath {
        &self.folder
    }

    pub(crate) fn shuffle_folder(&self) -> FsPath {
        self.folder.join("shuffle")
    }

    /// Its configuration and plugins.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// The input of each map task.
    pub fn splits(&self) -> &[Split] {
        &self.splits
    }

    pub(crate) fn runs_programs(&self, kind: TaskKind) -> bool {
        self.runs_programs[usize::from(kind == TaskKind::Reduce)]
    }

    pub(crate) fn input_order(&self) -> &InputOrder {
        self.order.get_or_init(|| InputOrder::of(&self.splits))
    }

    /// The number of tasks of a kind.
    pub fn tasks(&self, kind: TaskKind) -> usize {
        if kind == TaskKind::Map { self.splits.len() } else { self.engine.ordering.partitions }
    }

    /// How many tasks this process can run at once within `howdah.threads` and `howdah.memory`.
    pub fn threads(&self) -> usize {
        self.engine.shuffle.budget.threads
    }

    /// What a runner reports about the job.
    pub fn profile(&self) -> Result<JobProfile> {
        let (maps, reduces) = (self.tasks(TaskKind::Map), self.tasks(TaskKind::Reduce));
        JobProfile::of(self.context.conf(), maps, reduces, &self.output)
    }

    /// Claims the output for this process. Call it once, before any task.
    pub fn set_up(&self) -> Result<()> {
        self.committer.set_up_job(&self.output, &self.id)
    }

    /// Discards what a failed attempt wrote.
    pub fn abort_attempt(&self, attempt: &AttemptId) -> Result<()> {
        self.committer.abort_attempt(&self.output, attempt)
    }

    /// Publishes the output, given the message of one successful attempt at each task.
    pub fn commit(&self, winners: &[CommitMessage]) -> Result<()> {
        let tasks = self.tasks(TaskKind::Map) + self.tasks(TaskKind::Reduce);
        if winners.len() != tasks {
            crate::bail!(Usage, "the job has {tasks} tasks, and the commit got {} of them", winners.len());
        }
        self.committer.commit_job(&self.output, &self.id, winners)
    }

    /// Discards all output.
    pub fn abort(&self) -> Result<()> {
        self.committer.abort_job(&self.output, &self.id)
    }

    /// Where the shipped files are on this machine. They are fetched once, for all tasks.
    pub(crate) fn work_folder(&self) -> Result<Option<&Path>> {
        let made = self.work_folder.get_or_init(|| WorkFolder::temporary(&self.context));
        Ok(made.as_ref().map_err(Clone::clone)?.as_ref().map(WorkFolder::path))
    }
}
