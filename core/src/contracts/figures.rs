//! What attempts measure of themselves, and what a job's profile makes of that. `docs/profile.md` has the meanings.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::status::State;
use crate::base::ids::{AttemptId, JobId};
use crate::format::FileRange;

/// What an attempt spends its time on.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Phase {
    Start,
    Reading,
    Code,
    Sort,
    Shuffle,
    ExtraPasses,
    Writing,
    Commit,
}

pub(crate) const PHASES: [&str; 8] =
    ["start", "reading", "your code", "sort", "shuffle", "extra passes", "writing", "commit"];

/// One attempt's measurements. A job may have a million, so what few have is apart.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Figures {
    /// By [`Phase`].
    pub(crate) millis: [f32; PHASES.len()],
    /// What a map read, or what was shuffled to a reducer.
    pub(crate) bytes: u64,
    /// How many attempts its process could run at once.
    pub(crate) cores: u16,
    /// Whether its code ran on several threads.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_parallel: bool,
    /// Whether more reducers would change what its job means.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) has_fixed_parts: bool,
    /// For a map, about how many different keys it wrote.
    pub(crate) distinct_keys: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) details: Option<Box<Details>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Details {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub input: Vec<FileRange>,
    /// Why its one file could not be cut.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uncut: Option<String>,
    /// A map's commonest keys, each with about how many records it wrote for it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub keys: Vec<(String, u64)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub steps: Option<Arc<[FlowStep]>>,
}

impl Figures {
    /// The first ranges that a map read, unless it was one of very many short ones.
    pub fn input(&self) -> &[FileRange] {
        self.details.as_ref().map_or(&[], |details| &details.input)
    }
}

/// Where one step of a flow stands.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct FlowStep {
    /// Its name.
    pub name: String,
    /// The steps that it waits for.
    pub reads: Vec<String>,
    /// `waiting`, `running`, `done`, `reused`, `fused`, `failed`, `stopped` or `not needed`.
    pub state: String,
    /// Why it runs, or the step that it runs in.
    pub reason: String,
    /// The done shares of its job's maps and reduces.
    pub progress: (f32, f32),
    /// What its job is waiting for, if one task holds it up.
    pub held_up_by: Option<String>,
    /// When it started, in milliseconds since 1970.
    pub started: Option<u64>,
    /// When it ended.
    pub finished: Option<u64>,
    /// Its jobs.
    pub jobs: Vec<Profile>,
}

/// Where a job's time went, and what to do about it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Profile {
    /// The job.
    pub job: JobId,
    /// Where it stood.
    pub state: State,
    /// From its submission to its end, or until now.
    pub millis: u64,
    /// What the time was spent on. The shares of the wall time add up to `millis`.
    pub times: Vec<Spent>,
    /// The longest of the attempts that set the total, each of which began when the one before it had ended.
    pub chain: Vec<Link>,
    /// How many attempts that chain has.
    pub chain_length: usize,
    /// The commonest keys, each with its share of the maps' output records.
    pub keys: Vec<(String, f64)>,
    /// The input of the largest reducer over the mean, in bytes.
    pub reducer_skew: Option<f64>,
    /// What would make it faster.
    pub advice: Vec<Advice>,
    /// A flow's steps.
    pub steps: Vec<FlowStep>,
    /// The steps that set a flow's total, in their order.
    pub step_chain: Vec<String>,
}

/// The time of one kind of work.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Spent {
    /// Such as `reading`.
    pub on: String,
    /// Of the job's wall time.
    pub wall_millis: f64,
    /// Summed over all attempts.
    pub task_millis: f64,
}

/// One attempt of a chain.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Link {
    /// The attempt.
    pub attempt: AttemptId,
    /// How it ended, if it has.
    pub state: State,
    /// How long it took.
    pub millis: u64,
    /// The first range that it read.
    pub input: Option<String>,
}

/// One thing to do.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Advice {
    /// `few-reducers`, `uncut-file`, `no-combiner`, `extra-passes` or `hot-key`.
    pub ill: String,
    /// The figures, and the option to use.
    pub text: String,
}
