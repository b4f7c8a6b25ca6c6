//! The Kubernetes runner under the real binary. The ignored tests run on the node that `.ci/suites/kubernetes` starts.

#![cfg(feature = "kubernetes")]

#[path = "../support/mod.rs"]
mod support;

mod cluster;
mod faults;
mod jobs;
mod manifests;
#[path = "../support/store.rs"]
mod store;
mod stored;
mod troubles;
