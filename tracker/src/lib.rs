//! The tracker: a server that holds users, queues and history, and hands each job to a runner.
//!
//! ```text
//! HOWDAH_HOME/tracker/admin.token   the first admin's token
//!                     tracker.db    users and jobs
//!                     jobs/ID/      a job that has not ended
//!                     programs/     shipped programs, by their SHA-256
//! ```
//! The server runs none of a job's code and opens none of its paths. A supervisor does: the job's own program in
//! a process of its own, which outlives the server and reports through a journal file.

mod access;
mod intake;
mod job;
pub mod keys;
mod programs;
mod rpc;
mod server;
mod settings;
mod store;
mod tracker;
mod web;

pub use job::supervisor::supervise_if_asked;
pub use server::Server;
pub use store::users::{User, Users};
#[doc(hidden)]
pub use web::standalone::write_job_page;

howdah_core::register_plugins!(|registry| {
    registry.add_keys(keys::ALL);
    Ok(())
});
