//! Object stores under the real binary. The ignored tests need the servers of `.ci/suites/object-stores`.

#![cfg(feature = "object")]

#[path = "../support/mod.rs"]
mod support;

mod commit;
mod conformance;
mod faults;
mod hierarchy;
mod jobs;
mod secrets;
mod services;
mod shell;
mod store;
mod web;
