//! Defining, submitting and following a job.

mod client;
mod compatibility;
pub(crate) mod counters;
mod definition;
mod ids;
pub(crate) mod output;
mod program;
mod progress;
mod relay;
pub(crate) mod shipping;
mod split_files;
pub(crate) mod staging;
mod status;

pub use client::JobClient;
pub(crate) use client::runner_name;
pub(crate) use compatibility::NEW_API_MAPPER;
pub use counters::Counters;
pub use definition::Job;
pub use ids::{AttemptId, JobId, TaskId, TaskKind};
pub use program::JobProgram;
pub(crate) use program::pipeline_of;
pub use progress::warn;
pub use relay::Relay;
pub use shipping::shipped_file;
pub use staging::{CLIENT_FOLDER, read_conf as read_staged_conf, remove as remove_staged};
pub use status::{
    AttemptLog, ClusterStatus, Failure, JobProfile, JobStatus, RunningAttempt, State, TaskEvent, now,
};
