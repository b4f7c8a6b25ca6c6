//! All of [`SubmissionProtocol`] for a runner that only knows how to run one attempt.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use parking_lot::Mutex;

use super::driver::{Driver, LiveJob};
use super::history::History;
use crate::attempt::run::{TaskReport, TaskRequest};
use crate::base::counters::Counters;
use crate::base::ids::JobId;
use crate::client::choice::chosen_runner;
use crate::contracts::committer::CommitMessage;
use crate::contracts::status::{AttemptLog, ClusterStatus, JobStatus, TaskEvent};
use crate::contracts::submission::{Needs, PROTOCOL_VERSION, SubmissionProtocol};
use crate::engine::handle::Monitor;
use crate::engine::staged::StagedJob;
use crate::fs::FsPath;
use crate::journal::ledger::Ledger;
use crate::{Context, Result, ResultExt, host, keys, resources, staging};

/// How often the history is read for a job that another process runs.
const HISTORY_INTERVAL: Duration = Duration::from_millis(200);

/// Runs attempts. [`LaunchingRunner`] adds scheduling, retries, racing, resume, the commit, status and history.
///
#[doc = include_str!("../../doc/runner.md")]
pub trait TaskLauncher: Send + Sync + 'static {
    /// Whether attempts run in other processes. If so, the job is staged whole and shuffles through files.
    fn is_remote(&self) -> bool;

    /// How many attempts may run at once.
    fn slots(&self, job: &StagedJob) -> usize {
        job.threads()
    }

    /// Runs one attempt to its end, and stops it soon after the monitor's cancel is requested.
    fn launch(&self, job: &StagedJob, request: &TaskRequest, monitor: &Monitor) -> TaskReport;

    /// Publishes the output.
    fn commit(&self, job: &StagedJob, winners: &[CommitMessage]) -> Result<()> {
        job.commit(winners)
    }
}

/// A runner that drives each job from a thread of the client's process.
pub struct LaunchingRunner {
    context: Context,
    launcher: Arc<dyn TaskLauncher>,
    history: History,
    jobs: Mutex<BTreeMap<JobId, Arc<LiveJob>>>,
}

impl LaunchingRunner {
    /// Builds a runner on `launcher`.
    pub fn new(context: &Context, launcher: impl TaskLauncher) -> Result<Self> {
        let (history, launcher) = (History::open(context.conf())?, Arc::new(launcher));
        Ok(Self { context: context.clone(), launcher, history, jobs: Mutex::default() })
    }

    fn live(&self, job: &JobId) -> Option<Arc<LiveJob>> {
        self.jobs.lock().get(job).cloned()
    }

    fn status_of(&self, job: &JobId) -> Result<JobStatus> {
        match self.live(job) {
            Some(live) => Ok(live.status.borrow().clone()),
            None => Ok(self.history.read(job)?.status),
        }
    }
}

/// Waits for its jobs, which would otherwise die with a process that submits and leaves.
impl Drop for LaunchingRunner {
    fn drop(&mut self) {
        for live in self.jobs.get_mut().values() {
            drop(crate::block_on(live.status.subscribe().wait_for(|status| status.state.is_final())));
        }
    }
}

#[async_trait]
impl SubmissionProtocol for LaunchingRunner {
    fn needs(&self) -> Needs {
        let is_remote = self.launcher.is_remote();
        Needs { ships_files: is_remote, ships_program: is_remote, takes_any_id: true, ..Needs::default() }
    }

    async fn version(&self) -> Result<u32> {
        Ok(PROTOCOL_VERSION)
    }

    async fn new_job_id(&self) -> Result<JobId> {
        Ok(JobId::local())
    }

    async fn staging_area(&self) -> Result<FsPath> {
        let root = self.context.conf().require(keys::STAGING_ROOT)?;
        let root = match FsPath::split_uri(&root) {
            Some(_) => self.context.storage().qualify(&root)?,
            None => FsPath::local(root)?,
        };
        Ok(staging::area_below(&self.context, &root))
    }

    async fn queue_admins(&self, _queue: &str) -> Result<String> {
        Ok(host::hadoop_user_name())
    }

    async fn submit(&self, job: &JobId, folder: &FsPath, context: &Context) -> Result<()> {
        let mut jobs = self.jobs.lock();
        if !jobs.contains_key(job) {
            let staged = StagedJob::load(context, folder)?;
            let begin = || Ledger::begin(&staged, &self.context, &chosen_runner(&self.context)?);
            let ledger = staged.context().conf().flag(keys::RESUME, false)?.then(begin).transpose()?;
            let driver = Driver::new(staged, ledger, self.launcher.clone(), self.history.clone())?;
            let live = driver.live();
            let started = std::thread::Builder::new().name("howdah-job".into()).spawn(move || driver.run());
            started.context(|| "cannot start a thread")?;
            jobs.insert(job.clone(), live);
        }
        Ok(())
    }

    async fn resume(&self, job: &JobId, folder: &FsPath, context: &Context) -> Result<()> {
        self.jobs.lock().retain(|id, live| id != job || !live.status.borrow().state.is_final());
        self.submit(job, folder, context).await
    }

    async fn status(&self, job: &JobId) -> Result<JobStatus> {
        self.status_of(job)
    }

    async fn watch(&self, job: &JobId) -> Result<BoxStream<'static, Result<JobStatus>>> {
        let first = self.status(job).await?;
        let changes = self.live(job).map(|live| live.status.subscribe());
        let state = (first.clone(), changes, self.history.clone());
        let later = stream::try_unfold(state, async |(last, mut changes, history)| {
            let status = match &mut changes {
                _ if last.state.is_final() => return Ok(None),
                Some(changes) => {
                    if !changes.borrow().state.is_final() {
                        changes.changed().await?;
                    }
                    changes.borrow_and_update().clone()
                }
                None => {
                    tokio::time::sleep(HISTORY_INTERVAL).await;
                    history.read(&last.id)?.status
                }
            };
            Ok(Some((status.clone(), (status, changes, history))))
        });
        Ok(stream::iter([Ok(first)]).chain(later).boxed())
    }

    async fn task_events(&self, job: &JobId, from: usize) -> Result<Vec<TaskEvent>> {
        match self.live(job) {
            Some(live) => Ok(live.summary.lock().events().get(from..).unwrap_or_default().to_vec()),
            None => Ok(self.history.read(job)?.events.into_iter().skip(from).collect()),
        }
    }

    async fn counters(&self, job: &JobId) -> Result<Counters> {
        match self.live(job) {
            Some(live) => Ok(live.summary.lock().counters()),
            None => Ok(self.history.read(job)?.counters),
        }
    }

    async fn logs(&self, job: &JobId) -> Result<Vec<AttemptLog>> {
        self.status_of(job).and_then(|_| self.history.logs(job))
    }

    async fn replay_folder(&self, job: &JobId) -> Result<FsPath> {
        self.status_of(job).and_then(|_| self.history.replay_folder(job))
    }

    async fn kill(&self, job: &JobId) -> Result<()> {
        if let Some(live) = self.live(job) {
            live.halt.cancel.request();
            return Ok(());
        }
        let record = self.history.read(job)?;
        if record.status.state.is_final() {
            Ok(())
        } else {
            record.owner.terminate().context(|| format!("cannot kill {job}"))
        }
    }

    async fn list(&self) -> Result<Vec<JobStatus>> {
        let mut ids = self.history.ids();
        ids.extend(self.jobs.lock().keys().cloned());
        // A job may be pruned, or only just starting, between the listing and the reading.
        Ok(ids.iter().filter_map(|id| self.status_of(id).ok()).collect())
    }

    async fn cluster_status(&self) -> Result<ClusterStatus> {
        let active_jobs = self.list().await?.iter().filter(|job| !job.state.is_final()).count();
        Ok(ClusterStatus { nodes: 1, slots: resources::threads(self.context.conf())?, active_jobs })
    }
}
