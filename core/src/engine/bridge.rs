//! For a bridge that runs a job's code apart from the engine, such as in a library with its own copy of this
//! crate. A job has no use for any of it.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use super::catch::catch;
use super::handle::{Monitor, Task};
use super::parts::Parts;
pub use super::pipeline::Combine;
use super::pipeline::{Pipeline, Stage};
use crate::base::counters::Counters;
use crate::base::ids::AttemptId;
use crate::contracts::committer::AttemptOutput;
use crate::format::Split;
pub use crate::shuffle::combine::Fold;
pub use crate::shuffle::combine::Folded;
use crate::shuffle::ordering::{Partitioner, SortOrder};
use crate::{Context, Result};

/// A [`Pipeline`] taken apart.
#[non_exhaustive]
pub struct Pieces {
    /// The mapper of the plain input.
    pub mapper: Arc<dyn Stage>,
    /// The mappers of tagged inputs.
    pub tagged_mappers: Vec<(String, Arc<dyn Stage>)>,
    /// The combiner.
    pub combiner: Option<Combine>,
    /// The reducer. With none, there is no shuffle.
    pub reducer: Option<Arc<dyn Stage>>,
    /// The partitioner, unless the configuration chooses it.
    pub partitioner: Option<Arc<dyn Partitioner>>,
    /// The order of keys, unless the configuration chooses it.
    pub order: Option<Arc<dyn SortOrder>>,
    /// Keys sort as their bytes do, whatever their type.
    pub keys_sort_as_bytes: bool,
    /// The reducer groups keys its own way, and so counts the groups itself.
    pub reducer_groups: bool,
}

impl Pieces {
    /// A job of this mapper alone.
    pub fn of_mapper(mapper: Arc<dyn Stage>) -> Self {
        Pipeline::of_mapper(mapper).into()
    }
}

/// Every field is named, so a new one cannot be left behind.
macro_rules! convert_both_ways {
    ($($field:ident),*) => {
        impl From<Pipeline> for Pieces {
            fn from(Pipeline { $($field),* }: Pipeline) -> Self {
                Self { $($field),* }
            }
        }

        impl From<Pieces> for Pipeline {
            fn from(Pieces { $($field),* }: Pieces) -> Self {
                Self { $($field),* }
            }
        }
    };
}

convert_both_ways!(
    mapper,
    tagged_mappers,
    combiner,
    reducer,
    partitioner,
    order,
    keys_sort_as_bytes,
    reducer_groups
);

/// The facts of a [`Task`], from which the far side makes a stand-in for it.
#[derive(Serialize, Deserialize)]
pub struct TaskFacts {
    attempt: AttemptId,
    reduces: usize,
    split: Option<Split>,
    work_folder: Option<PathBuf>,
}

impl TaskFacts {
    /// Describes the real task.
    pub fn of(task: &Task) -> Self {
        let (split, work_folder) = (task.split().cloned(), task.work_folder().map(Into::into));
        Self { attempt: task.attempt().clone(), reduces: task.reduces, split, work_folder }
    }

    /// Makes the stand-in. `output` and `monitor` lead to the real task.
    pub fn stand_in(self, context: &Context, output: Arc<dyn AttemptOutput>, monitor: &Monitor) -> Task {
        let parts = Parts::new(context, &self.attempt, output);
        Task::new(parts, self.reduces, self.split, self.work_folder.as_deref(), monitor)
    }
}

/// Where a task's files go.
pub fn output_of(task: &Task) -> Arc<dyn AttemptOutput> {
    task.parts.output.clone()
}

/// What was logged since the last call.
pub fn take_log(stand_in: &Task) -> String {
    stand_in.log.lock().take_text()
}

/// What a stand-in has counted.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Tally {
    counters: Counters,
    bytes_written: u64,
}

impl Tally {
    /// Closes a stand-in's named outputs, and takes its counts. Call it once.
    pub fn close(stand_in: &Task) -> Result<Self> {
        Ok(Self { bytes_written: stand_in.parts.close()?, counters: stand_in.counters() })
    }

    /// Adds the counts to those of the real task.
    pub fn add_to(self, task: &Task) {
        task.parts.count_bytes(self.bytes_written);
        task.builtin.lock().merge(&self.counters);
    }
}
