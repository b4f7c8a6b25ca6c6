//! A real tracker, and the real binary as its client. The ignored tests need the tools of `.ci/suites/tracker`.

#![cfg(feature = "tracker")]

#[path = "../support/mod.rs"]
mod support;

mod access;
mod conformance;
mod full_disks;
mod history;
mod jobs;
mod outsiders;
mod queues;
mod restarts;
mod server;
mod transports;
mod web;
