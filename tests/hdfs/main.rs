//! `hdfs://` and `webhdfs://` against the real servers that `.ci/suites/hdfs` starts.

#![cfg(feature = "hdfs")]

mod cluster;
mod detour;
mod faults;
mod gateways;
mod jobs;
mod storage;
#[path = "../support/mod.rs"]
mod support;
mod tokens;
