//! Runs a job's code over batches of records: the [`Pipeline`](crate::Pipeline) that a job is, and the
//! [`Task`](crate::Task) that its code runs in.

pub(crate) mod balance;
pub mod bridge;
pub(crate) mod catch;
pub(crate) mod handle;
pub(crate) mod log;
pub(crate) mod map_reduce;
pub(crate) mod order;
pub(crate) mod parallel;
pub(crate) mod parts;
pub(crate) mod piece_file;
pub(crate) mod pieces;
pub(crate) mod pipeline;
pub(crate) mod pulse;
mod sketch;
pub(crate) mod staged;
pub(crate) mod stopwatch;
