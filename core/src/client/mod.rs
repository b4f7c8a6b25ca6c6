//! Defining, submitting, following and resuming a job.

pub(crate) mod changes;
pub(crate) mod choice;
pub(crate) mod ingredients;
pub(crate) mod job;
pub(crate) mod job_client;
pub(crate) mod kept;
pub(crate) mod output;
pub(crate) mod program;
pub(crate) mod progress;
mod reach;
pub(crate) mod relay;
pub(crate) mod reopen;
pub(crate) mod report;
pub(crate) mod supervisor;
