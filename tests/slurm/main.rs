//! The `slurm` runner. The ignored tests need the cluster of `tests/services/slurm`, as `.ci/suites/slurm` starts it.

mod cluster;
mod faults;
mod flows;
mod jobs;
mod scripts;
mod site;
#[path = "../support/mod.rs"]
mod support;
#[cfg(feature = "tracker")]
mod tracker;
