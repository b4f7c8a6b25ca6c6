//! The ids of jobs, tasks and attempts, spelled as Hadoop spells them.

use std::fmt::{self, Display};
use std::str::FromStr;
use std::sync::Arc;

use serde_with::{DeserializeFromStr, SerializeDisplay};

use crate::{Error, Result, error};

/// A job's id, such as `job_1700000000000_0001`. It is safe as a file's name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, SerializeDisplay, DeserializeFromStr)]
pub struct JobId(Arc<str>);

impl JobId {
    /// An id for a job that no server numbers: the time, then random digits.
    pub fn local() -> Self {
        Self::of_runner("local")
    }

    /// Such an id with the letters of a runner's name, by which a later command finds that runner.
    pub fn of_runner(name: &str) -> Self {
        let name: String = name.chars().filter(char::is_ascii_alphabetic).take(32).collect();
        Self(format!("job_{name}{}{:05}_0001", super::clock::now(), fastrand::u32(..100_000)).into())
    }

    /// The letters that come before the time.
    pub(crate) fn runner(&self) -> &str {
        self.stem().split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default()
    }

    /// When a [`local`](Self::local) id was made, in milliseconds since 1970.
    pub(crate) fn local_time(&self) -> Option<u64> {
        Some(self.0.strip_prefix("job_local")?.split('_').next()?.parse::<u64>().ok()? / 100_000)
    }

    /// The id as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The id of one of the job's tasks.
    pub fn task(&self, kind: TaskKind, index: usize) -> TaskId {
        TaskId { job: self.clone(), kind, index }
    }

    fn stem(&self) -> &str {
        &self.0["job_".len()..]
    }
}

/// The two kinds of task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum TaskKind {
    /// Reads a split.
    Map,
    /// Reads a partition.
    Reduce,
}

impl TaskKind {
    pub(crate) fn letter(self) -> char {
        if self == Self::Map { 'm' } else { 'r' }
    }
}

/// A task's id, such as `task_1700000000000_0001_m_000003`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, SerializeDisplay, DeserializeFromStr)]
pub struct TaskId {
    job: JobId,
    kind: TaskKind,
    index: usize,
}

impl TaskId {
    /// The job.
    pub fn job(&self) -> &JobId {
        &self.job
    }

    /// Map or reduce.
    pub fn kind(&self) -> TaskKind {
        self.kind
    }

    /// The number of its split or partition.
    pub fn index(&self) -> usize {
        self.index
    }

    /// The id of an attempt at it, counted from 0.
    pub fn attempt(&self, number: u32) -> AttemptId {
        AttemptId { task: self.clone(), number }
    }

    /// The part that tells it from the job's other tasks, such as `m_000003`.
    pub fn short(&self) -> String {
        format!("{}_{:06}", self.kind.letter(), self.index)
    }

    fn from_stem(stem: &str) -> Option<Self> {
        let (rest, index) = stem.rsplit_once('_')?;
        let (job, kind) = match rest.rsplit_once('_')? {
            (job, "m") => (job, TaskKind::Map),
            (job, "r") => (job, TaskKind::Reduce),
            _ => return None,
        };
        Some(format!("job_{job}").parse::<JobId>().ok()?.task(kind, index.parse().ok()?))
    }
}

/// An attempt's id, such as `attempt_1700000000000_0001_m_000003_0`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, SerializeDisplay, DeserializeFromStr)]
pub struct AttemptId {
    task: TaskId,
    number: u32,
}

impl AttemptId {
    /// The task.
    pub fn task(&self) -> &TaskId {
        &self.task
    }

    /// How many attempts came before.
    pub fn number(&self) -> u32 {
        self.number
    }
}

impl Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl Display for TaskId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "task_{}_{}", self.job.stem(), self.short())
    }
}

impl Display for AttemptId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "attempt_{}_{}_{}", self.task.job.stem(), self.task.short(), self.number)
    }
}

impl FromStr for JobId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let is_word =
            |word: &str| (1..=64).contains(&word.len()) && word.bytes().all(|b| b.is_ascii_alphanumeric());
        match text.strip_prefix("job_").and_then(|stem| stem.split_once('_')) {
            Some((cluster, number)) if is_word(cluster) && is_word(number) => Ok(Self(text.into())),
            _ => Err(error!(Usage, "`{text}` is not a job's id, such as job_1700000000000_0001")),
        }
    }
}

impl FromStr for TaskId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        text.strip_prefix("task_")
            .and_then(Self::from_stem)
            .ok_or_else(|| error!(Usage, "`{text}` is not a task's id"))
    }
}

impl FromStr for AttemptId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse = || {
            let (task, number) = text.strip_prefix("attempt_")?.rsplit_once('_')?;
            Some(TaskId::from_stem(task)?.attempt(number.parse().ok()?))
        };
        parse().ok_or_else(|| error!(Usage, "`{text}` is not an attempt's id"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_are_spelled_as_in_hadoop_and_cannot_be_paths() {
        let attempt = "job_17_0001".parse::<JobId>().unwrap().task(TaskKind::Reduce, 3).attempt(2);
        assert_eq!(attempt.to_string(), "attempt_17_0001_r_000003_2");
        assert_eq!(attempt.to_string().parse::<AttemptId>().unwrap(), attempt);
        assert_eq!(&"task_17_0001_r_000003".parse::<TaskId>().unwrap(), attempt.task());
        assert!("job_../x_1".parse::<JobId>().is_err());
    }
}
