//! Howdah's traits, job client and engine. This crate knows no plugin.
//!
//! | To | Start at |
//! |---|---|
//! | write a job | [`typed`] |
//! | submit one | [`Job`] |
//! | add storage | [`fs::FileSystem`], [`commit::OutputCommitter`] |
//! | add a format or a split strategy | [`format`](mod@format) |
//! | test storage, a committer or a runner | [`testing`] |
//! | add a runner | [`protocol::TaskLauncher`], [`protocol::SubmissionProtocol`] |

mod cancel;
pub mod commit;
pub mod conf;
mod context;
pub mod coordinator;
mod error;
pub mod format;
pub mod fs;
mod home;
pub mod host;
pub mod job;
mod journal;
pub mod keys;
mod owner;
pub mod protocol;
pub mod record;
pub mod registry;
pub mod resources;
pub mod resume;
mod runner;
mod runtime;
mod shuffle;
pub mod stored;
pub mod task;
pub mod testing;
pub mod typed;

pub use async_trait::async_trait;
pub use cancel::{Cancel, CancelGuard};
pub use conf::Configuration;
pub use context::Context;
pub use error::{Error, ErrorKind, Result, ResultExt};
#[doc(hidden)]
pub use inventory;
pub use job::Job;
pub use owner::Owner;
pub use record::Record;
pub use registry::{Plugin, Registry};
pub use runtime::block_on;
pub use task::{Pipeline, Task};

fn register(registry: &mut Registry) -> Result<()> {
    format::register(registry)?;
    commit::register(registry)?;
    testing::probe::register(registry)?;
    task::register(registry)
}
