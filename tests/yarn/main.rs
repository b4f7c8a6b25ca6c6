//! The `yarn` runner. The ignored tests need the cluster of `tests/services/hadoop`, as `.ci/suites/yarn` starts it.

#![cfg(feature = "yarn")]

mod cluster;
mod faults;
mod jobs;
#[path = "../support/mod.rs"]
mod support;
mod wide;
