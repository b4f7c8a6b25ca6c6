//! Running a job's code: the [`Pipeline`] that a job is, and the [`Task`] that its code runs in.

mod attempt;
#[doc(hidden)]
pub mod bridge;
mod catch;
#[doc(hidden)]
pub mod check;
mod culprit;
mod engine;
mod handle;
mod log;
mod order;
mod ordering;
mod parallel;
mod parts;
mod pipeline;
mod pulse;
#[doc(hidden)]
pub mod replay;
mod shipped;
mod staged;
mod trial;
mod watchdog;

pub use attempt::{TaskOutcome, TaskReport, TaskRequest};
pub(crate) use catch::catch;
pub use handle::{Counter, Monitor, Task};
pub(crate) use ordering::{Ordering, register};
pub use ordering::{Partitioner, SortOrder};
pub(crate) use parts::{PartFile, output_format};
pub(crate) use pipeline::Combine;
pub use pipeline::{Fold, Folded, Identity, Operator, Pipeline, Stage};
pub(crate) use pulse::Pulse;
pub use shipped::{Unpacker, scratch_folder, sweep_work_folders};
pub use staged::StagedJob;
pub use trial::TestRun;
pub(crate) use watchdog::STACK_SIZE;

pub use crate::shuffle::MapOutput;
