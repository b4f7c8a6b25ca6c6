//! Tools that run parts of a job again, to find out what is wrong with it.

pub mod check;
pub mod replay;
