//! One attempt at a task, around the engine: its time-out, the hunt for bad records, and its report.

pub(crate) mod hunt;
pub(crate) mod run;
pub(crate) mod stream;
pub(crate) mod trial;
pub(crate) mod watchdog;
