//! [`SubmissionProtocol`] over the blocking [`Client`].

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};

use super::client::Client;
use super::{Cluster, ending};
use crate::base::counters::Counters;
use crate::base::ids::JobId;
use crate::contracts::status::{AttemptLog, ClusterStatus, JobStatus, State, TaskEvent};
use crate::contracts::submission::{Needs, PROTOCOL_VERSION, SubmissionProtocol};
use crate::fs::FsPath;
use crate::runner::stock_command::is_stock;
use crate::{Configuration, Context, Result, host, keys};

/// A watch looks at the job's files after a fiftieth of the time that it has been watching, within these bounds.
const LOOK_PAUSES: (Duration, Duration) = (Duration::from_millis(25), Duration::from_secs(5));

/// A runner on a [`Cluster`].
pub struct ClusterRunner {
    client: Arc<Client>,
    needs: Needs,
}

/// The cluster and the storage block, which a server's own threads must not.
async fn call<T: Send + 'static>(
    client: &Arc<Client>,
    work: impl FnOnce(&Client) -> Result<T> + Send + 'static,
) -> Result<T> {
    let client = client.clone();
    tokio::task::spawn_blocking(move || work(&client)).await?
}

async fn about<T: Send + 'static>(
    client: &Arc<Client>,
    job: &JobId,
    work: impl FnOnce(&Client, &JobId) -> Result<T> + Send + 'static,
) -> Result<T> {
    let job = job.clone();
    call(client, move |client| work(client, &job)).await
}

impl ClusterRunner {
    /// Builds the runner called `name` on `cluster`. [`register`](super::register) also adds its workers' program.
    pub fn new(context: &Context, name: &'static str, cluster: Arc<dyn Cluster>) -> Result<Self> {
        let client = Client::new(context, name, cluster)?;
        let (conf, sees_no_disk) = (context.conf(), client.cluster.directory().is_some());
        let mut needs = Needs { ships_files: true, takes_any_id: true, sees_no_disk, ..Needs::default() };
        needs.may_share_files = !sees_no_disk;
        // From other storage, the node's own command fetches the program. A guest runs its host's.
        let is_own_program = !is_stock() || conf.get_raw(keys::PROGRAM_PATH)?.is_some();
        let is_wanted = client.staging_area()?.scheme() == "file"
            || is_own_program && conf.get_raw(keys::ROLE)?.as_deref() != Some("guest");
        needs.ships_program = is_wanted && conf.get_raw(keys::WORKER_BINARY)?.is_none();
        needs.outlives_client = client.allocation.is_none();
        needs.hosts_jobs = needs.outlives_client && client.cluster.hosts_jobs();
        Ok(Self { client: Arc::new(client), needs })
    }

    async fn start(&self, job: &JobId, folder: &FsPath, context: &Context, is_resumed: bool) -> Result<()> {
        let folder = folder.clone();
        let context = context.clone();
        about(&self.client, job, move |client, job| client.start(job, &folder, &context, is_resumed)).await
    }
}

/// Waits for the jobs that this process drives inside an allocation, which would otherwise die with it.
impl Drop for ClusterRunner {
    fn drop(&mut self) {
        let drivers = std::mem::take(&mut *self.client.drivers.lock());
        drivers.into_iter().for_each(|driver| drop(driver.join()));
    }
}

#[async_trait]
impl SubmissionProtocol for ClusterRunner {
    fn needs(&self) -> Needs {
        self.needs
    }

    async fn version(&self) -> Result<u32> {
        Ok(PROTOCOL_VERSION)
    }

    /// Splits are planned for the cluster's cores, not the login node's.
    fn configure(&self, conf: &mut Configuration) -> Result<()> {
        self.client.cluster.configure(conf)?;
        if conf.get_raw(keys::SPLIT_WORKERS)?.is_none() {
            let slots = self.client.cluster.check(conf)?.min(u32::MAX as usize);
            conf.set_from(keys::SPLIT_WORKERS, slots, &format!("the {} runner", self.client.name));
        }
        Ok(())
    }

    async fn new_job_id(&self) -> Result<JobId> {
        Ok(JobId::of_runner(self.client.name))
    }

    async fn staging_area(&self) -> Result<FsPath> {
        self.client.staging_area()
    }

    async fn queue_admins(&self, _queue: &str) -> Result<String> {
        Ok(host::hadoop_user_name())
    }

    async fn submit(&self, job: &JobId, folder: &FsPath, context: &Context) -> Result<()> {
        self.start(job, folder, context, false).await
    }

    async fn describe(&self, _job: &JobId, folder: &FsPath, context: &Context) -> Result<String> {
        let folder = folder.clone();
        let context = context.clone();
        call(&self.client, move |client| client.describe(&folder, &context)).await
    }

    async fn resume(&self, job: &JobId, folder: &FsPath, context: &Context) -> Result<()> {
        self.start(job, folder, context, true).await
    }

    async fn status(&self, job: &JobId) -> Result<JobStatus> {
        about(&self.client, job, Client::status).await
    }

    async fn watch(&self, job: &JobId) -> Result<BoxStream<'static, Result<JobStatus>>> {
        let first = self.status(job).await?;
        let began = Instant::now();
        let later =
            stream::try_unfold((first.clone(), self.client.clone()), move |(last, client)| async move {
                while !last.state.is_final() {
                    tokio::time::sleep((began.elapsed() / 50).clamp(LOOK_PAUSES.0, LOOK_PAUSES.1)).await;
                    let mut next = about(&client, &last.id, Client::status).await?;
                    if !next.state.is_final() {
                        // A worker's progress may be read while it is written, and then seems to be none.
                        next.state = if last.state == State::Running { last.state } else { next.state };
                        next.map_progress = next.map_progress.max(last.map_progress);
                        next.reduce_progress = next.reduce_progress.max(last.reduce_progress);
                    }
                    let shown = |status: &JobStatus| {
                        let running: Vec<_> =
                            status.running.iter().map(|own| (own.started, own.age / 1000)).collect();
                        (
                            status.state,
                            status.map_progress,
                            status.reduce_progress,
                            status.message.clone(),
                            running,
                        )
                    };
                    if shown(&next) != shown(&last) {
                        return Ok(Some((next.clone(), (next, client))));
                    }
                }
                Ok(None)
            });
        Ok(stream::iter([Ok(first)]).chain(later).boxed())
    }

    async fn task_events(&self, job: &JobId, from: usize) -> Result<Vec<TaskEvent>> {
        about(&self.client, job, move |client, job| {
            let later = |events: &[TaskEvent]| events.get(from..).unwrap_or_default().to_vec();
            client.ask(
                job,
                |_, journal| Ok(journal.summarized(|own| later(own.events()))),
                |all| later(&all.events),
            )
        })
        .await
    }

    async fn counters(&self, job: &JobId) -> Result<Counters> {
        about(&self.client, job, |client, job| {
            client.ask(job, |_, journal| Ok(journal.summarized(|own| own.counters())), |all| all.counters)
        })
        .await
    }

    async fn logs(&self, job: &JobId) -> Result<Vec<AttemptLog>> {
        about(&self.client, job, |client, job| client.ask(job, ending::logs, |all| all.logs)).await
    }

    async fn replay_folder(&self, job: &JobId) -> Result<FsPath> {
        about(&self.client, job, |client, job| client.home_of(&client.find(job)?)).await
    }

    async fn kill(&self, job: &JobId) -> Result<()> {
        about(&self.client, job, Client::kill).await
    }

    async fn list(&self) -> Result<Vec<JobStatus>> {
        call(&self.client, |client| Ok(client.list())).await
    }

    async fn cluster_status(&self) -> Result<ClusterStatus> {
        call(&self.client, |client| {
            let (nodes, slots) = client.cluster.size()?;
            let active_jobs = client.list().iter().filter(|job| !job.state.is_final()).count();
            Ok(ClusterStatus { nodes, slots, active_jobs })
        })
        .await
    }
}
