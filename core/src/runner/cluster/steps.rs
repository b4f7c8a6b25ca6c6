//! Rounds, and the steps that their processes take.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use crate::base::ids::TaskKind;
use crate::coordinator::Coordinator;
use crate::journal::{MAPS, REDUCES};

/// One value for the maps and one for the reduces.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PerKind {
    /// For the maps.
    pub maps: usize,
    /// For the reduces.
    pub reduces: usize,
}

impl PerKind {
    /// The value for `kind`.
    pub fn of(self, kind: TaskKind) -> usize {
        if kind == TaskKind::Map { self.maps } else { self.reduces }
    }
}

/// What a process of a round does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Step {
    /// Runs tasks while there are any.
    Tasks(TaskKind),
    /// Commits, or starts another round.
    Commit,
    /// Runs both kinds of task, and commits if its number is 0. Its round is [opened](super::Run::open) before it starts.
    ///
    /// The cluster starts it again under its number unless it exits with 0 or [`EXIT_FAILED`](super::EXIT_FAILED).
    /// The run has ended once number 0 has.
    Crew,
}

impl Step {
    /// Those of a round, in their order.
    pub const ALL: [Self; 3] = [Self::Tasks(TaskKind::Map), Self::Tasks(TaskKind::Reduce), Self::Commit];
}

impl Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Tasks(TaskKind::Map) => "map",
            Self::Tasks(TaskKind::Reduce) => "reduce",
            Self::Commit => "commit",
            Self::Crew => "worker",
        })
    }
}

/// One go at the tasks that are left.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Round {
    /// From 1 in each run.
    pub number: usize,
    /// The most tasks that its workers will find.
    pub tasks: PerKind,
    /// The coordinator's own round, and the attempts that had started before.
    pub(super) in_log: u32,
    pub(super) starts: u64,
}

impl Round {
    pub(super) fn new(number: usize, coordinator: &Coordinator) -> Self {
        let maps = coordinator.unfinished(MAPS);
        // A map that runs again may write other records, and so void the finished reducers.
        let reduces =
            if maps > 0 { coordinator.plan(REDUCES).tasks } else { coordinator.unfinished(REDUCES) };
        Self {
            number,
            tasks: PerKind { maps, reduces },
            in_log: coordinator.round(),
            starts: coordinator.starts(),
        }
    }
}
