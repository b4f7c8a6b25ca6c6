//! Publishing a job's output, so that readers see all of it under `_SUCCESS`, or no `_SUCCESS`.

use std::sync::{Arc, LazyLock};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::base::ids::{AttemptId, JobId};
use crate::fs::{ByteWriter, FsPath};
use crate::registry::PluginKind;
use crate::{Context, Owner, Result, bail, keys};

/// The empty file that marks a whole result.
pub const SUCCESS: &str = "_SUCCESS";

/// Keeps attempts' files out of sight until the job publishes those of the winners.
///
/// Each method may run in another process than the last, so all state lives on the storage or in messages.
///
#[doc = include_str!("../../doc/committer.md")]
pub trait OutputCommitter: Send + Sync {
    /// Refuses an output that exists or that a live job is writing, and clears what a dead job left.
    fn check(&self, output: &FsPath) -> Result<()>;

    /// Claims the output for the calling process, before any task starts.
    fn set_up_job(&self, output: &FsPath, job: &JobId) -> Result<()>;

    /// Claims the output for `owner`, and keeps all that the job wrote.
    ///
    /// The owner may be no process, such as [`Owner::CLUSTER`] for a job that outlives the calling process.
    fn hand_over(&self, output: &FsPath, _job: &JobId, _owner: &Owner) -> Result<()> {
        bail!(Unsupported, "the committer of {output} cannot keep a claim for a job that outlives its client")
    }

    /// Whether [`commit_job`](Self::commit_job) would still find this attempt's files, even after one that was
    /// cut short. With the default, a resumed job runs such tasks again.
    fn holds(&self, _output: &FsPath, _winner: &CommitMessage) -> Result<bool> {
        Ok(false)
    }

    /// Gives an attempt a place to write. Attempts of one task may run at once.
    fn begin_attempt(&self, output: &FsPath, attempt: &AttemptId) -> Result<Box<dyn AttemptOutput>>;

    /// Discards what an attempt wrote, even if its process died.
    fn abort_attempt(&self, output: &FsPath, attempt: &AttemptId) -> Result<()>;

    /// Publishes the files of exactly these attempts, and discards all others.
    ///
    /// Of two jobs that race for one output, at most one succeeds. A missing file is an error.
    fn commit_job(&self, output: &FsPath, job: &JobId, winners: &[CommitMessage]) -> Result<()>;

    /// Discards all that the job wrote, so that the same command can run again.
    fn abort_job(&self, output: &FsPath, job: &JobId) -> Result<()>;
}

impl PluginKind for dyn OutputCommitter {
    const KIND: &'static str = "committer";
}

/// The files of one attempt.
///
#[doc = include_str!("../../doc/committer.md")]
pub trait AttemptOutput: Send + Sync {
    /// Starts the file that will be called `name`, which may hold slashes, below the output folder.
    fn create(&self, name: &str) -> Result<Box<dyn ByteWriter>>;

    /// A folder whose files are published too, for a child's side files.
    fn side_folder(&self) -> Result<FsPath>;

    /// Describes the finished files for [`OutputCommitter::commit_job`].
    fn prepare(&self) -> Result<CommitMessage>;
}

/// What a finished attempt tells the job's commit. Only its committer can read it.
// A job may hold a million, and as text each takes a tenth of the memory.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CommitMessage(Arc<RawValue>);

impl Default for CommitMessage {
    fn default() -> Self {
        static NULL: LazyLock<Arc<RawValue>> = LazyLock::new(|| Box::<RawValue>::default().into());
        Self(NULL.clone())
    }
}

impl CommitMessage {
    /// Wraps a committer's own value.
    pub fn new(content: &impl Serialize) -> Result<Self> {
        Ok(Self(serde_json::value::to_raw_value(content)?.into()))
    }

    /// Unwraps it.
    pub fn read<T: DeserializeOwned>(&self) -> Result<T> {
        Ok(serde_json::from_str(self.0.get())?)
    }
}

/// The committer for `output`: the configured one, else `rename` where that is atomic, else `upload`.
pub fn committer_for(context: &Context, output: &FsPath) -> Result<Arc<dyn OutputCommitter>> {
    if let Some(chosen) = context.configured(&[keys::OUTPUT_COMMITTER])? {
        return Ok(chosen);
    }
    context.plugin(if context.storage().capabilities(output)?.atomic_rename { "rename" } else { "upload" })
}
