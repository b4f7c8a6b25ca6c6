//! Howdah's traits, job client and engine. This crate knows no plugin.
//!
//! | To | Start at |
//! |---|---|
//! | write a job | [`typed`] |
//! | submit one | [`Job`] |
//! | add storage | [`fs::FileSystem`], [`commit::OutputCommitter`] |
//! | add a format or a split strategy | [`format`](mod@format) |
//! | read or write rows with named fields | [`table`] |
//! | test storage, a committer or a runner | [`testing`] |
//! | add a runner | [`protocol::TaskLauncher`], [`protocol::cluster`], [`protocol::SubmissionProtocol`] |

// The layers, from the lowest. Each uses only those before it, which `tests/layers.rs` holds them to.

mod base;

pub mod conf;

mod machine;

pub mod registry;

pub mod fs;

pub mod record;

mod json;

pub mod format;

mod tables;

mod contracts;

mod staging;

mod shuffle;

mod engine;

mod attempt;

pub mod typed;

pub mod coordinator;

mod journal;

mod client;

mod committers;

mod runner;

mod diagnosis;

pub mod testing;

mod stock;

mod public;

pub use async_trait::async_trait;
pub use base::cancel::{Cancel, CancelGuard};
pub use base::error::{Error, ErrorKind, Result, ResultExt};
pub use base::owner::Owner;
pub use base::runtime::block_on;
pub use base::{host, keys, stored};
pub use client::job::Job;
pub use conf::Configuration;
pub use engine::handle::Task;
pub use engine::pipeline::Pipeline;
#[doc(hidden)]
pub use inventory;
pub use machine::resources;
#[doc(hidden)]
pub use public::for_flows;
pub use public::{commit, job, protocol, resume, table, task};
pub use record::Record;
pub use registry::context::Context;
pub use registry::{Plugin, Registry};
