//! Tools that find out what is wrong with a job, or with a runner.

mod advice;
pub mod check;
pub(crate) mod probe;
mod profile;
pub mod replay;
