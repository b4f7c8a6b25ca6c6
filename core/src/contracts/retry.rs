//! The one policy for trying a call again, and a wrapper that applies it to any runner.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use backon::{Backoff, BackoffBuilder, BlockingRetryable, ExponentialBuilder, Retryable};
use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};

use super::status::{AttemptLog, ClusterStatus, JobStatus, TaskEvent};
use super::submission::{Needs, SubmissionProtocol};
use crate::base::counters::Counters;
use crate::base::ids::JobId;
use crate::fs::FsPath;
use crate::{Cancel, Configuration, Context, Error, ErrorKind, Result, error};

/// A method of [`SubmissionProtocol`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each is named after its method")]
pub enum Method {
    Version,
    NewJobId,
    StagingArea,
    QueueAdmins,
    Submit,
    Status,
    Watch,
    TaskEvents,
    Counters,
    Logs,
    ReplayFolder,
    Kill,
    List,
    ClusterStatus,
}

/// How long a call is tried again. The pause doubles from try to try, and is partly random.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct RetryPolicy {
    /// No try starts once this much time has passed since the first.
    pub patience: Duration,
    /// The pause after the first failure.
    pub first_pause: Duration,
    /// The longest pause.
    pub longest_pause: Duration,
}

impl RetryPolicy {
    /// Tries for `patience`, with pauses from 50 ms to 2 s.
    pub fn lasting(patience: Duration) -> Self {
        Self { patience, first_pause: Duration::from_millis(50), longest_pause: Duration::from_secs(2) }
    }

    /// Has the same pauses, and leaves the end to the caller's own rule.
    pub fn endless() -> Self {
        Self::lasting(Duration::MAX)
    }

    /// Repeats `call` while patience lasts and `is_worth_a_try` says so.
    ///
    /// That is given the last error, and the time since the first.
    pub async fn run_while<T, E, F: Future<Output = Result<T, E>>>(
        self,
        call: impl FnMut() -> F,
        is_worth_a_try: impl FnMut(&E, Duration) -> bool,
    ) -> Result<T, E> {
        call.retry(self.pauses()).when(timed(is_worth_a_try)).await
    }

    /// As [`run_while`](Self::run_while), for a thread that may sleep.
    pub fn run_blocking_while<T, E>(
        self,
        call: impl FnMut() -> Result<T, E>,
        is_worth_a_try: impl FnMut(&E, Duration) -> bool,
    ) -> Result<T, E> {
        call.retry(self.pauses()).when(timed(is_worth_a_try)).call()
    }

    fn pauses(self) -> impl Backoff {
        let started = Instant::now();
        // The jitter adds up to as much again.
        let doubling = ExponentialBuilder::new()
            .with_min_delay(self.first_pause / 2)
            .with_max_delay(self.longest_pause / 2);
        let pauses = doubling.with_jitter().without_max_times().build();
        pauses.take_while(move |&pause| started.elapsed().saturating_add(pause) < self.patience)
    }

    async fn run<T, F: Future<Output = Result<T>>>(self, call: impl FnMut() -> F) -> Result<T> {
        self.run_while(call, |error, _| can_heal(error) && !Cancel::interrupt().is_requested()).await
    }
}

/// Gives `rule` the time since the first error too.
fn timed<E>(mut rule: impl FnMut(&E, Duration) -> bool) -> impl FnMut(&E) -> bool {
    let mut first_error = None;
    move |error| rule(error, first_error.get_or_insert_with(Instant::now).elapsed())
}

fn can_heal(error: &Error) -> bool {
    error.kind() == ErrorKind::Io && error.is_retryable()
}

/// Wraps a runner, and repeats each call that fails with a retryable [`ErrorKind::Io`].
///
/// That is safe for every method, as submitting a job again does not run it again. A watch that breaks starts anew.
pub struct Retrying {
    runner: Arc<dyn SubmissionProtocol>,
    usual: RetryPolicy,
    policies: HashMap<Method, RetryPolicy>,
}

impl Retrying {
    /// Gives every method of `runner` the `usual` policy.
    pub fn new(runner: Arc<dyn SubmissionProtocol>, usual: RetryPolicy) -> Self {
        Self { runner, usual, policies: HashMap::new() }
    }

    /// Gives one method a policy of its own.
    #[must_use]
    pub fn with(mut self, method: Method, policy: RetryPolicy) -> Self {
        self.policies.insert(method, policy);
        self
    }

    fn policy(&self, method: Method) -> RetryPolicy {
        self.policies.get(&method).copied().unwrap_or(self.usual)
    }
}

type Statuses = BoxStream<'static, Result<JobStatus>>;

/// A watch counts as open once it has given a status.
async fn open_watch(runner: &dyn SubmissionProtocol, job: &JobId) -> Result<(JobStatus, Statuses)> {
    let mut statuses = runner.watch(job).await?;
    let first =
        statuses.next().await.ok_or_else(|| error!(Io, "the runner stopped reporting on {job}"))??;
    Ok((first, statuses))
}

#[async_trait]
impl SubmissionProtocol for Retrying {
    fn needs(&self) -> Needs {
        self.runner.needs()
    }

    fn configure(&self, conf: &mut Configuration) -> Result<()> {
        self.runner.configure(conf)
    }

    async fn version(&self) -> Result<u32> {
        self.policy(Method::Version).run(|| self.runner.version()).await
    }

    async fn new_job_id(&self) -> Result<JobId> {
        self.policy(Method::NewJobId).run(|| self.runner.new_job_id()).await
    }

    async fn staging_area(&self) -> Result<FsPath> {
        self.policy(Method::StagingArea).run(|| self.runner.staging_area()).await
    }

    async fn queue_admins(&self, queue: &str) -> Result<String> {
        self.policy(Method::QueueAdmins).run(|| self.runner.queue_admins(queue)).await
    }

    async fn submit(&self, job: &JobId, folder: &FsPath, context: &Context) -> Result<()> {
        let outcome = self.policy(Method::Submit).run(|| self.runner.submit(job, folder, context)).await;
        outcome.map_err(|error| match can_heal(&error) {
            true => error.context(format_args!("it is not known whether {job} was accepted")),
            false => error,
        })
    }

    async fn status(&self, job: &JobId) -> Result<JobStatus> {
        self.policy(Method::Status).run(|| self.runner.status(job)).await
    }

    async fn watch(&self, job: &JobId) -> Result<Statuses> {
        let (policy, runner) = (self.policy(Method::Watch), self.runner.clone());
        let (first, rest) = policy.run(|| open_watch(&*runner, job)).await?;
        let later = stream::try_unfold((first.clone(), rest), move |(last, mut rest)| {
            let runner = runner.clone();
            async move {
                if last.state.is_final() {
                    return Ok(None);
                }
                let (status, rest) = match rest.next().await {
                    Some(Ok(status)) => (status, rest),
                    Some(Err(error)) if !can_heal(&error) => return Err(error),
                    _ => {
                        tokio::time::sleep(policy.first_pause).await;
                        policy.run(|| open_watch(&*runner, &last.id)).await?
                    }
                };
                Ok(Some((status.clone(), (status, rest))))
            }
        });
        Ok(stream::iter([Ok(first)]).chain(later).boxed())
    }

    async fn task_events(&self, job: &JobId, from: usize) -> Result<Vec<TaskEvent>> {
        self.policy(Method::TaskEvents).run(|| self.runner.task_events(job, from)).await
    }

    async fn counters(&self, job: &JobId) -> Result<Counters> {
        self.policy(Method::Counters).run(|| self.runner.counters(job)).await
    }

    async fn logs(&self, job: &JobId) -> Result<Vec<AttemptLog>> {
        self.policy(Method::Logs).run(|| self.runner.logs(job)).await
    }

    async fn replay_folder(&self, job: &JobId) -> Result<FsPath> {
        self.policy(Method::ReplayFolder).run(|| self.runner.replay_folder(job)).await
    }

    async fn kill(&self, job: &JobId) -> Result<()> {
        self.policy(Method::Kill).run(|| self.runner.kill(job)).await
    }

    async fn list(&self) -> Result<Vec<JobStatus>> {
        self.policy(Method::List).run(|| self.runner.list()).await
    }

    async fn cluster_status(&self) -> Result<ClusterStatus> {
        self.policy(Method::ClusterStatus).run(|| self.runner.cluster_status()).await
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;
    use crate::block_on;

    /// How often a call is made that fails `failures` times, and whether it succeeds.
    fn tries(patience: Duration, failure: &Error, failures: u32) -> (u32, bool) {
        let calls = Cell::new(0);
        let policy = RetryPolicy { first_pause: Duration::from_millis(1), ..RetryPolicy::lasting(patience) };
        let outcome = block_on(policy.run(|| async {
            if calls.replace(calls.get() + 1) < failures { Err(failure.clone()) } else { Ok(()) }
        }));
        (calls.get(), outcome.is_ok())
    }

    #[test]
    fn only_what_can_heal_is_tried_again() {
        let (long, lost) = (Duration::from_secs(600), error!(Io, "lost"));
        assert_eq!(tries(long, &lost, 3), (4, true));
        assert_eq!(tries(Duration::ZERO, &lost, 3), (1, false));
        assert!(!tries(Duration::from_millis(30), &lost, u32::MAX).1);
        assert_eq!(tries(long, &lost.permanent(), 3), (1, false));
        assert_eq!(tries(long, &error!(PermissionDenied, "no"), 3), (1, false));
    }

    #[test]
    fn the_callers_rule_ends_an_endless_policy() {
        let policy = RetryPolicy { first_pause: Duration::from_millis(1), ..RetryPolicy::endless() };
        let mut calls = 0;
        let fail = || {
            calls += 1;
            Err::<(), u32>(calls)
        };
        assert_eq!(policy.run_blocking_while(fail, |&call, _| call < 5), Err(5));
    }

    #[test]
    fn pauses_double_up_to_the_longest() {
        let policy = RetryPolicy::endless();
        for (index, pause) in policy.pauses().take(20).enumerate() {
            let most = (policy.first_pause * (1 << index)).min(policy.longest_pause);
            assert!((most.mul_f32(0.49)..=most.mul_f32(1.01)).contains(&pause), "{index}: {pause:?}");
        }
    }
}
