//! What a runner reports about its jobs.

use std::fmt::{self, Display};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::figures::{Figures, FlowStep};
use crate::base::clock::now;
use crate::base::ids::{AttemptId, JobId, TaskKind};
use crate::format::FileRange;
use crate::fs::FsPath;
use crate::{Configuration, Error, Result, keys};

/// Where a job or an attempt stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
#[non_exhaustive]
pub enum State {
    /// Accepted, and not yet started.
    Prep,
    /// Under way.
    Running,
    /// Ended well; a job's output is committed.
    Succeeded,
    /// Ended in a failure.
    Failed,
    /// Stopped on request.
    Killed,
}

impl State {
    /// Whether it will change no more.
    pub fn is_final(self) -> bool {
        !matches!(self, Self::Prep | Self::Running)
    }
}

impl Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_uppercase())
    }
}

/// What stays the same through a job's life.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct JobProfile {
    /// The name for people.
    pub name: String,
    /// Who submitted it.
    pub user: String,
    /// Its queue.
    pub queue: String,
    /// The number of map tasks.
    pub maps: usize,
    /// The number of reduce tasks.
    pub reduces: usize,
    /// Its output folder.
    pub output: String,
    /// Its page, if the runner has one.
    pub url: Option<String>,
    /// The flow that it is a step of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub flow: Option<JobId>,
}

impl JobProfile {
    pub(crate) fn of(conf: &Configuration, maps: usize, reduces: usize, output: &FsPath) -> Result<Self> {
        let text = |key| conf.get_public(key).map(Option::unwrap_or_default);
        let (name, user, queue) = (text(keys::JOB_NAME)?, text(keys::USER)?, text(keys::QUEUE)?);
        Ok(Self {
            name,
            user,
            queue,
            maps,
            reduces,
            output: output.to_string(),
            url: None,
            flow: conf.parse::<String>(keys::FLOW_ID)?.map(|id| id.parse()).transpose()?,
        })
    }
}

/// A job at one moment.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct JobStatus {
    /// The job.
    pub id: JobId,
    /// What stays the same.
    pub profile: JobProfile,
    /// Where it stands.
    pub state: State,
    /// The done share of the map tasks, from 0 to 1.
    pub map_progress: f32,
    /// The done share of the reduce tasks, from 0 to 1.
    pub reduce_progress: f32,
    /// The latest status that a task set.
    pub message: Option<String>,
    /// When it was accepted, in milliseconds since 1970.
    pub started: u64,
    /// When it ended.
    pub finished: Option<u64>,
    /// Why it failed.
    pub failure: Option<Failure>,
    /// The attempts that are under way, oldest first.
    #[serde(default)]
    pub running: Vec<RunningAttempt>,
}

impl JobStatus {
    /// The status of a job that was accepted just now.
    pub fn new(id: JobId, profile: JobProfile) -> Self {
        Self {
            id,
            profile,
            state: State::Prep,
            map_progress: 0.0,
            reduce_progress: 0.0,
            message: None,
            started: now(),
            finished: None,
            failure: None,
            running: Vec::new(),
        }
    }

    /// Names the attempt that has run longest, if it is one of the last of its phase and has run for a while.
    #[doc(hidden)]
    pub fn held_up_by(&self) -> Option<String> {
        let oldest = self.running.first().filter(|own| own.age >= 2000 && own.steps.is_none())?;
        let (tasks, share) = match oldest.attempt.task().kind() {
            TaskKind::Map => (self.profile.maps, self.map_progress),
            TaskKind::Reduce => (self.profile.reduces, self.reduce_progress),
        };
        let input = oldest.input.first().map(|range| format!(", on {}", range.path.name().escape_debug()));
        let text = format!(
            "{} for {} s{}",
            oldest.attempt.task().short(),
            oldest.age / 1000,
            input.unwrap_or_default()
        );
        ((1.0 - share) * tasks as f32 <= self.running.len() as f32 + 0.01).then_some(text)
    }
}

/// An attempt that is under way.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RunningAttempt {
    /// The attempt.
    pub attempt: AttemptId,
    /// The name of the worker that runs it; empty if the runner does not know.
    pub worker: String,
    /// The first ranges that a map task reads.
    pub input: Vec<FileRange>,
    /// How many more there are.
    pub more_input: usize,
    /// When it started, in milliseconds since 1970.
    pub started: u64,
    /// How many milliseconds ago that was.
    pub age: u64,
    /// Its done share, from 0 to 1.
    pub progress: f32,
    /// The latest status that it set.
    pub message: Option<String>,
    /// The end of its log so far. Only the oldest attempts of a job have it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub log: String,
    /// If it drives a flow.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub steps: Option<Arc<[FlowStep]>>,
}

impl RunningAttempt {
    /// An attempt of which only its start is known.
    pub fn new(attempt: AttemptId, started: u64) -> Self {
        Self {
            attempt,
            worker: String::new(),
            input: Vec::new(),
            more_input: 0,
            started,
            age: now().saturating_sub(started),
            progress: 0.0,
            message: None,
            log: String::new(),
            steps: None,
        }
    }
}

/// Why a job or an attempt failed. It prints as the report that the user sees.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Failure {
    /// The likely cause.
    pub cause: Error,
    /// The attempt that failed, unless the fault lay outside any task.
    pub attempt: Option<AttemptId>,
    /// The first ranges that a map task was to read.
    pub input: Vec<FileRange>,
    /// How many more there were.
    pub more_input: usize,
    /// The last lines of the attempt's log.
    pub stderr: Vec<String>,
}

impl From<Error> for Failure {
    fn from(cause: Error) -> Self {
        Self { cause, attempt: None, input: Vec::new(), more_input: 0, stderr: Vec::new() }
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.cause)?;
        let Some(attempt) = &self.attempt else { return Ok(()) };
        write!(f, "\n  task:    {}", attempt.task())?;
        if attempt.number() > 0 {
            write!(f, ", tried {} times", attempt.number() + 1)?;
        }
        self.input.iter().try_for_each(|range| write!(f, "\n  input:   {range}"))?;
        if self.more_input > 0 {
            write!(f, "\n           and {} more", self.more_input)?;
        }
        for (index, line) in self.stderr.iter().enumerate() {
            write!(f, "\n  {:8} | {line}", if index == 0 { "stderr:" } else { "" })?;
        }
        write!(
            f,
            "\n  replay:  {} replay {} {}",
            command_name(),
            attempt.task().job(),
            attempt.task().short()
        )
    }
}

/// Only the program that holds a job can replay it, so the report names this one.
pub(crate) fn command_name() -> String {
    let called = std::env::args_os().next().unwrap_or_default();
    let is_stand_in =
        ["hadoop", "mapred", "yarn"].iter().any(|name| std::path::Path::new(&called).ends_with(name));
    let called = called.to_string_lossy();
    shlex::try_quote(&called).ok().filter(|_| !is_stand_in).map_or_else(|| "howdah".into(), Into::into)
}

/// The end of one attempt.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TaskEvent {
    /// The attempt.
    pub attempt: AttemptId,
    /// How it ended.
    pub state: State,
    /// When it started, in milliseconds since 1970.
    pub started: u64,
    /// When it ended.
    pub finished: u64,
    /// The last status that it set.
    pub message: Option<String>,
    /// Why it failed.
    pub cause: Option<Error>,
    /// What it measured, for a profile.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub figures: Option<Box<Figures>>,
}

impl TaskEvent {
    /// An attempt that ended in `state` just now.
    pub fn new(attempt: AttemptId, state: State, started: u64) -> Self {
        Self { attempt, state, started, finished: now(), message: None, cause: None, figures: None }
    }
}

/// What one attempt wrote to stderr.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AttemptLog {
    /// The attempt.
    pub attempt: AttemptId,
    /// The text. The middle of a long one is left out, and a line says so.
    pub text: String,
}

/// How busy a runner is.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ClusterStatus {
    /// The machines that run tasks.
    pub nodes: usize,
    /// The tasks that can run at once.
    pub slots: usize,
    /// The jobs that have not ended.
    pub active_jobs: usize,
}
