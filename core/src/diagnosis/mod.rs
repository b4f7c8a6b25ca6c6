//! Tools that find out what is wrong with a job, or with a runner.

pub mod check;
pub(crate) mod probe;
pub mod replay;
