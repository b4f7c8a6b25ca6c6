//! The `slurm` runner. The ignored tests need the cluster of `tests/services/slurm`, as `.ci/suites/slurm` starts it.

#[cfg(feature = "object")]
mod bucket;
mod cluster;
mod faults;
mod flows;
mod jobs;
mod scripts;
mod site;
#[cfg(feature = "object")]
#[path = "../support/store.rs"]
mod store;
#[path = "../support/mod.rs"]
mod support;
#[cfg(feature = "tracker")]
mod tracker;
