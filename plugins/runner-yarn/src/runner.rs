//! [`SubmissionProtocol`] on top of the blocking [`Cluster`].

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use howdah_core::fs::FsPath;
use howdah_core::job::{AttemptLog, ClusterStatus, Counters, JobId, JobStatus, TaskEvent, now};
use howdah_core::protocol::{Needs, PROTOCOL_VERSION, SubmissionProtocol};
use howdah_core::{Configuration, Context, Result, async_trait};
use howdah_hadoop_security::is_secure;
use howdah_hadoop_security::tokens::{self, RENEWER};

use crate::cluster::Cluster;
use crate::request::CANCELS_TOKENS;
use crate::{hadoop_job, submission};

#[derive(Clone)]
pub struct YarnRunner(pub Arc<Cluster>);

impl YarnRunner {
    /// A server's own threads must not block.
    async fn call<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Cluster) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let cluster = self.0.clone();
        tokio::task::spawn_blocking(move || work(&cluster)).await?
    }

    async fn about<T: Send + 'static>(
        &self,
        job: &JobId,
        work: fn(&Cluster, &JobId) -> Result<T>,
    ) -> Result<T> {
        let job = job.clone();
        self.call(move |cluster| work(cluster, &job)).await
    }
}

#[async_trait]
impl SubmissionProtocol for YarnRunner {
    fn needs(&self) -> Needs {
        let mut needs = Needs::default();
        (needs.ships_files, needs.outlives_client, needs.runs_java) = (true, true, true);
        needs
    }

    async fn version(&self) -> Result<u32> {
        Ok(PROTOCOL_VERSION)
    }

    fn configure(&self, conf: &mut Configuration) -> Result<()> {
        if is_secure(conf)? {
            conf.set(RENEWER, self.0.manager.principal(conf)?);
            if tokens::are_given(conf)? && conf.get_raw(CANCELS_TOKENS)?.is_none() {
                conf.set(CANCELS_TOKENS, false);
            }
        }
        hadoop_job::configure(conf)
    }

    async fn new_job_id(&self) -> Result<JobId> {
        let (job, largest) = self.call(|cluster| cluster.manager.new_application()).await?;
        *self.0.largest_container.lock() = Some(largest);
        Ok(job)
    }

    async fn staging_area(&self) -> Result<FsPath> {
        Ok(self.0.home()?.staging_area())
    }

    /// YARN checks its queues' lists itself, and Hadoop's client gives the same answer.
    async fn queue_admins(&self, _queue: &str) -> Result<String> {
        Ok("*".into())
    }

    async fn submit(&self, job: &JobId, folder: &FsPath, context: &Context) -> Result<()> {
        let (job, folder, context) = (job.clone(), folder.clone(), context.clone());
        self.call(move |cluster| cluster.submit(&job, &folder, &context)).await
    }

    async fn describe(&self, job: &JobId, folder: &FsPath, context: &Context) -> Result<String> {
        let (job, folder, context) = (job.clone(), folder.clone(), context.clone());
        self.call(move |_| submission::describe(&context, &job, &folder)).await
    }

    async fn status(&self, job: &JobId) -> Result<JobStatus> {
        self.about(job, Cluster::status).await
    }

    async fn watch(&self, job: &JobId) -> Result<BoxStream<'static, Result<JobStatus>>> {
        let first = self.status(job).await?;
        let later = stream::try_unfold((self.clone(), first.clone()), async |(runner, last)| {
            if last.state.is_final() {
                return Ok(None);
            }
            // The older a job, the less a moment's delay matters.
            let pause = (now().saturating_sub(last.started) / 100).clamp(300, 3000);
            tokio::time::sleep(Duration::from_millis(pause)).await;
            let status = runner.status(&last.id).await?;
            Ok(Some((status.clone(), (runner, status))))
        });
        Ok(stream::iter([Ok(first)]).chain(later).boxed())
    }

    async fn task_events(&self, job: &JobId, from: usize) -> Result<Vec<TaskEvent>> {
        Ok(self.about(job, Cluster::events).await?.into_iter().skip(from).collect())
    }

    async fn counters(&self, job: &JobId) -> Result<Counters> {
        self.about(job, Cluster::counters).await
    }

    async fn logs(&self, job: &JobId) -> Result<Vec<AttemptLog>> {
        self.about(job, Cluster::logs).await
    }

    async fn replay_folder(&self, job: &JobId) -> Result<FsPath> {
        self.about(job, Cluster::replay_folder).await
    }

    async fn kill(&self, job: &JobId) -> Result<()> {
        self.about(job, Cluster::kill).await
    }

    async fn list(&self) -> Result<Vec<JobStatus>> {
        self.call(Cluster::list).await
    }

    async fn cluster_status(&self) -> Result<ClusterStatus> {
        self.call(Cluster::load).await
    }
}
