//! What runners are built from, so that each says only where its workers run.
//!
//! | A runner whose workers | is a | over a |
//! |---|---|---|
//! | run one attempt each, while the client stays | [`LaunchingRunner`] | [`TaskLauncher`] |
//! | are started by a cluster, and outlive the client | [`cluster::register`] | [`cluster::Cluster`] |

pub mod cluster;
mod driver;
mod heartbeat;
mod history;
mod launcher;
pub mod process;
mod stock_command;
mod token_file;
mod worker;

pub use launcher::{LaunchingRunner, TaskLauncher};
