//! What a runner and a committer promise, and what they report.

pub(crate) mod committer;
pub(crate) mod figures;
pub(crate) mod retry;
pub(crate) mod status;
pub(crate) mod submission;
