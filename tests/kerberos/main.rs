//! Clusters with Kerberos and TLS. The tests need the servers of `.ci/suites/kerberos`.

#![cfg(all(feature = "tracker", feature = "yarn"))]

mod jobs;
mod logins;
#[allow(dead_code, reason = "the tracker's own tests use the rest")]
#[path = "../tracker/server.rs"]
mod server;
mod site;
#[path = "../support/mod.rs"]
mod support;
