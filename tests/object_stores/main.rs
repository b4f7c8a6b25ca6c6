//! Object stores under the real binary. The ignored tests need the servers of `.ci/suites/object-stores`.

#![cfg(feature = "object")]

#[path = "../support/mod.rs"]
mod support;

mod commit;
mod conformance;
mod faults;
mod google;
mod hierarchy;
mod issuer;
mod jobs;
mod logins;
mod secrets;
#[cfg(feature = "tracker")]
#[allow(dead_code, reason = "the tracker's own tests use the rest")]
#[path = "../tracker/server.rs"]
mod server;
mod services;
mod shell;
#[path = "../support/store.rs"]
mod store;
mod web;
