//! A runner, as the client sees it.

use async_trait::async_trait;
use futures_util::stream::BoxStream;
use serde::{Deserialize, Serialize};

use super::status::{AttemptLog, ClusterStatus, JobStatus, TaskEvent};
use crate::base::counters::Counters;
use crate::base::ids::JobId;
use crate::fs::FsPath;
use crate::registry::PluginKind;
use crate::{Configuration, Context, Result, bail};

/// The version of [`SubmissionProtocol`] that this release speaks.
pub const PROTOCOL_VERSION: u32 = 1;

/// The other name of the runner that `-jt HOST:PORT` chooses.
pub const FOR_TRACKER: &str = "-jt HOST:PORT";
/// The other name of the runner that has the jobs with Hadoop's own ids. To it, `-jt` names its own server.
pub const FOR_HADOOP: &str = "job_TIME_NUMBER";

/// What a runner needs from the client. The default suits one that runs jobs in the client's process.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Needs {
    /// Tasks may run where the client's files and memory are not, so files and credentials are staged.
    pub ships_files: bool,
    /// The client's own program is staged too, as `job.bin`.
    pub ships_program: bool,
    /// A job goes on once the client has left.
    pub outlives_client: bool,
    /// A job may be submitted under an id that another runner gave it.
    pub takes_any_id: bool,
    /// Though files are shipped, tasks may well see the client's working folder, and then start in it.
    pub may_share_files: bool,
    /// A job that names no program of Howdah's is Hadoop's own, and is staged without a look at its classes.
    pub runs_java: bool,
    /// A job's task can submit other jobs, which run in that job's place. So a flow is submitted once.
    pub hosts_jobs: bool,
    /// Tasks see no disk of the client's. A local input or output is refused, and scripts are shipped unasked.
    pub sees_no_disk: bool,
}

/// A runner, as the client sees it. An unknown job is `NotFound` in every method.
///
#[doc = include_str!("../../doc/runner.md")]
#[async_trait]
pub trait SubmissionProtocol: Send + Sync {
    /// What the client must stage.
    fn needs(&self) -> Needs;

    /// The [`PROTOCOL_VERSION`] that the far side speaks.
    async fn version(&self) -> Result<u32>;

    /// Fits a job's settings to this runner, before the client checks and plans the job.
    fn configure(&self, _conf: &mut Configuration) -> Result<()> {
        Ok(())
    }

    /// An id that no other job has.
    async fn new_job_id(&self) -> Result<JobId>;

    /// The calling user's private folder, in which each job gets its own.
    async fn staging_area(&self) -> Result<FsPath>;

    /// Who may administer the jobs of a queue, as one of Hadoop's access lists.
    async fn queue_admins(&self, queue: &str) -> Result<String>;

    /// Accepts the job in `folder`, and removes that folder when it ends, unless it keeps the job to be resumed.
    /// `context` holds its secrets.
    ///
    /// Submitting a job again does not run it again.
    async fn submit(&self, job: &JobId, folder: &FsPath, context: &Context) -> Result<()>;

    /// What [`submit`](Self::submit) would hand to the cluster, as text for `--dry-run`.
    async fn describe(&self, _job: &JobId, _folder: &FsPath, _context: &Context) -> Result<String> {
        bail!(Unsupported, "this runner hands no script to a cluster, so --dry-run has nothing to show")
    }

    /// Runs the unfinished tasks of a stopped job that kept a [`Ledger`](crate::resume::Ledger) in `folder`.
    async fn resume(&self, _job: &JobId, _folder: &FsPath, _context: &Context) -> Result<()> {
        bail!(Unsupported, "this runner cannot resume a job")
    }

    /// A job's state, progress and profile.
    async fn status(&self, job: &JobId) -> Result<JobStatus>;

    /// The present status, then changes up to a final one. Some between may be left out.
    async fn watch(&self, job: &JobId) -> Result<BoxStream<'static, Result<JobStatus>>>;

    /// The ends of a job's attempts in order, from number `from` on.
    async fn task_events(&self, job: &JobId, from: usize) -> Result<Vec<TaskEvent>>;

    /// The counters of the tasks that have ended.
    async fn counters(&self, job: &JobId) -> Result<Counters>;

    /// What the ended attempts wrote to stderr.
    async fn logs(&self, job: &JobId) -> Result<Vec<AttemptLog>>;

    /// A folder with an ended job's `job.xml` and `job.plan`, for [`Replay`](crate::task::replay::Replay).
    async fn replay_folder(&self, job: &JobId) -> Result<FsPath>;

    /// Asks a job to stop, without waiting. One that has ended is left as it is.
    async fn kill(&self, job: &JobId) -> Result<()>;

    /// The jobs that the runner knows, oldest first.
    async fn list(&self) -> Result<Vec<JobStatus>>;

    /// How busy the runner is.
    async fn cluster_status(&self) -> Result<ClusterStatus>;
}

impl PluginKind for dyn SubmissionProtocol {
    const KIND: &'static str = "runner";
}
