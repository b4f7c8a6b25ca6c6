//! What one process adds to the log in one step.

use serde::{Deserialize, Serialize};

use crate::base::clock::now;
use crate::base::counters::Counters;
use crate::contracts::committer::CommitMessage;
use crate::contracts::status::{Failure, TaskEvent};
use crate::coordinator::{Attempt, Entry};
use crate::shuffle::MapOutput;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Page {
    /// By its writer's clock. It is only ever shown.
    pub time: u64,
    /// Tells it from any other page with the same entries.
    mark: u32,
    pub entries: Vec<Entry>,
    /// What each success of maps left, under its first attempt.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub outputs: Vec<(Attempt, MapOutput)>,
    /// Stored apart from the rest, since workers have no use for them.
    #[serde(skip)]
    pub reports: Vec<Report>,
}

impl Page {
    pub fn of(entries: Vec<Entry>) -> Self {
        Self { time: now(), mark: fastrand::u32(..), entries, ..Self::default() }
    }
}

/// How one attempt ended, in detail.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Report {
    pub event: TaskEvent,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub success: Option<(Counters, CommitMessage)>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<Box<Failure>>,
}
