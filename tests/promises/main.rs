//! The two promises: what release 0.1.0 stored opens whole, and what was written against it keeps working.
//!
//! All is seen from outside, through the command, so these tests hold whatever changes within.

mod clusters;
mod fixture;
mod local;
#[cfg(feature = "tracker")]
mod peers;
mod programs;
#[cfg(feature = "tracker")]
#[allow(dead_code, reason = "the tracker's own tests use the rest")]
#[path = "../tracker/server.rs"]
mod server;
mod shipped;
mod steps;
#[path = "../support/mod.rs"]
mod support;
#[cfg(feature = "tracker")]
mod tracker;

/// A program as the release built it.
fn released(name: &str) -> String {
    let folder = std::env::var("HOWDAH_TEST_RELEASE").expect("run this through .ci/suites/promises");
    format!("{folder}/{name}")
}
