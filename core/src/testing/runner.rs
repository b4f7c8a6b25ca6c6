//! The promises of a [`SubmissionProtocol`].

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;

use super::{Check, checks, fails, run_suite, same};
use crate::base::ids::JobId;
use crate::client::job_client::JobClient;
use crate::client::kept::KeptJob;
use crate::contracts::status::{JobStatus, State};
use crate::contracts::submission::{PROTOCOL_VERSION, SubmissionProtocol};
use crate::diagnosis::probe;
use crate::fs::{CreateOptions, FsPath};
use crate::{Context, ErrorKind, Job, Result, bail, block_on, error, keys};

/// Only there to keep a broken runner from hanging its tests.
const LONGEST_WAIT: Duration = Duration::from_secs(900);

const CHECKS: &[Check] = checks![
    introduces_itself if |_| true,
    knows_no_job_that_was_not_submitted if |_| true,
    runs_a_job_once_and_reports_on_it if |_| true,
    reports_a_failure if |_| true,
    kills_a_job if |_| true,
];

/// Tests the runner that `context` names with three small jobs, and reports every promise that it breaks.
///
/// The jobs' input and output go below `scratch`, which the runner's tasks must reach. The registry needs the
/// `text` formats and the storage of `scratch`. A runner that ships the program needs
/// [`keys::PROGRAM_PATH`] to name one that can be a worker, such as `howdah`, since a test's own cannot.
pub fn check_runner(context: &Context, scratch: &FsPath) -> Result<()> {
    // Or each worker would run the tests again, without end.
    if std::env::var_os(crate::runner::process::VARIABLE).is_some() {
        bail!(Config, "a test was started as a worker; set {} to an installed howdah", keys::PROGRAM_PATH);
    }
    let (history, mut conf) = (tempfile::tempdir()?, context.conf().clone());
    if conf.get_raw(keys::HISTORY_DIR)?.is_none() {
        conf.set(keys::HISTORY_DIR, history.path().display());
    }
    run_suite(CHECKS, &context.with_conf(conf), scratch)
}

/// A job that was submitted, and the runner that took it.
struct Submitted {
    job: Job,
    id: JobId,
    runner: Arc<dyn SubmissionProtocol>,
    output: FsPath,
}

impl Submitted {
    /// Submits the probe, with a file for each of `inputs`.
    fn new(context: &Context, folder: &FsPath, inputs: &[&str]) -> Result<Self> {
        let (mut job, output) = (Job::new(context, probe::NAME), folder.join("out"));
        for (index, text) in inputs.iter().enumerate() {
            let path = folder.join(&format!("in/{index}"));
            context.storage().write(&path, text.as_bytes(), &CreateOptions::default())?;
        }
        let local = tempfile::tempdir()?;
        job.add_input_path(&folder.join("in"))?.set(keys::OUTPUT_DIR, &output)?;
        job.set(keys::JOB_NAME, "a <probe>")?
            .set(keys::SPLIT_STRATEGY, "mapreduce")?
            .set(keys::REDUCES, 1)?;
        job.set("probe.secret", "hush:")?;
        let client = JobClient::new(context)?;
        // A runner in the client's process reads a shipped file where it lies, and so after this one is gone.
        let side = match client.runner().needs().ships_files {
            true => FsPath::local(local.path().join("side"))?,
            false => folder.join("side"),
        };
        context.storage().write(&side, b"file:", &CreateOptions::overwriting())?;
        job.add_file(&format!("{side}#renamed"))?.set("probe.file", "renamed")?;
        let id = job.submit()?.clone();
        let runner = job.client().unwrap_or(&client).runner().clone();
        Ok(Self { job, id, runner, output })
    }

    /// Watches until a status `is_wanted` or final.
    fn wait_until(&self, is_wanted: impl Fn(&JobStatus) -> bool) -> Result<JobStatus> {
        let follow = async {
            let mut changes = self.runner.watch(&self.id).await?;
            while let Some(status) = changes.next().await.transpose()? {
                same("the watched job", &status.id, &self.id)?;
                if status.state.is_final() {
                    same("statuses after the final one", changes.count().await, 0)?;
                    return Ok(status);
                }
                if is_wanted(&status) {
                    return Ok(status);
                }
            }
            bail!(Other, "the watch ended before the job did")
        };
        block_on(async { tokio::time::timeout(LONGEST_WAIT, follow).await })
            .map_err(|_| error!(Other, "{} did not get on in {LONGEST_WAIT:?}", self.id))?
    }

    fn ends_as(&self, wanted: State) -> Result<JobStatus> {
        let status = self.wait_until(|_| false)?;
        let reason = status.failure.as_ref().map(ToString::to_string).unwrap_or_default();
        same("the final state", status.state, wanted).map_err(|error| error.context(reason))?;
        same("has a time of ending", status.finished.is_some_and(|end| end >= status.started), true)?;
        let storage = self.job.context().storage();
        same(
            "_SUCCESS exists",
            storage.find(&self.output.join("_SUCCESS"))?.is_some(),
            wanted == State::Succeeded,
        )?;
        let kept = KeptJob::find(self.job.context().conf(), &self.id).ok();
        same("a job that succeeded is kept", kept.is_some() && wanted == State::Succeeded, false)?;
        if let Some(kept) = kept {
            same(
                "the credentials are kept",
                storage.find(&kept.folder.join("job.credentials"))?.is_some(),
                false,
            )?;
            kept.clean(self.job.context())?;
        }
        // Where no disk is shared, the summary stays there for other clients.
        let (folder, keeps_summary) = (self.folder()?, self.runner.needs().sees_no_disk);
        let work = if keeps_summary { folder.join("job.split") } else { folder };
        same("the staging folder is left", storage.find(&work)?.is_some(), false)?;
        Ok(status)
    }

    fn folder(&self) -> Result<FsPath> {
        self.job.context().conf().require(keys::JOB_DIR)?.parse()
    }

    fn submit_again(&self) -> Result<()> {
        block_on(self.runner.submit(&self.id, &self.folder()?, self.job.context()))
    }
}

/// A check that fails leaves no job behind.
impl Drop for Submitted {
    fn drop(&mut self) {
        drop(block_on(self.runner.kill(&self.id)));
    }
}

fn introduces_itself(context: &Context, _: &FsPath) -> Result<()> {
    let client = JobClient::new(context)?;
    let runner = client.runner();
    same("the version", block_on(runner.version())?, PROTOCOL_VERSION)?;
    let ids = (0..3).map(|_| block_on(runner.new_job_id())).collect::<Result<BTreeSet<_>>>()?;
    same("distinct ids", ids.len(), 3)?;
    same("the staging area", block_on(runner.staging_area())?, block_on(runner.staging_area())?)?;
    block_on(runner.queue_admins(&context.conf().get_or(keys::QUEUE, "default")?))?;
    same("has a node", client.cluster_status()?.nodes > 0, true)
}

fn knows_no_job_that_was_not_submitted(context: &Context, _: &FsPath) -> Result<()> {
    let (client, job) = (JobClient::new(context)?, "job_1000000000000_9999".parse()?);
    fails("status", client.status(&job), ErrorKind::NotFound)?;
    fails("watch", client.watch(&job, |_| {}), ErrorKind::NotFound)?;
    fails("task_events", client.task_events(&job, 0), ErrorKind::NotFound)?;
    fails("counters", client.counters(&job), ErrorKind::NotFound)?;
    fails("logs", client.logs(&job), ErrorKind::NotFound)?;
    fails("replay_folder", client.replay_folder(&job), ErrorKind::NotFound)?;
    fails("kill", client.kill(&job), ErrorKind::NotFound)
}

fn runs_a_job_once_and_reports_on_it(context: &Context, folder: &FsPath) -> Result<()> {
    let run = Submitted::new(context, folder, &["k 2\nj 0\n", "k 1\n"])?;
    let (runner, id) = (&run.runner, &run.id);
    run.submit_again()?;
    let status = run.ends_as(State::Succeeded)?;
    let part = context.storage().read(&run.output.join("part-r-00000"))?;
    same("the output", String::from_utf8_lossy(&part), "j\tfile:hush:0\nk\tfile:hush:2,file:hush:1\n")?;
    let profile = &status.profile;
    same("the profile", (&*profile.name, profile.maps, profile.reduces), ("a <probe>", 2, 1))?;
    same("the profile's output", &*profile.output, run.output.as_str())?;
    same("the progress", (status.map_progress, status.reduce_progress), (1.0, 1.0))?;

    run.submit_again()?;
    block_on(runner.kill(id))?;
    let later = block_on(runner.status(id))?;
    same(
        "the end after a submit and a kill",
        (later.state, later.finished),
        (status.state, status.finished),
    )?;
    let listed = block_on(runner.list())?;
    let states: Vec<State> = listed.iter().filter(|job| job.id == *id).map(|job| job.state).collect();
    same("the job in the list", states, [State::Succeeded])?;

    let events = block_on(runner.task_events(id, 0))?;
    let mut tasks: Vec<String> = events.iter().map(|event| event.attempt.task().short()).collect();
    tasks.sort();
    same("the attempts' tasks", tasks, ["m_000000", "m_000001", "r_000000"])?;
    for event in &events {
        same("an event", (event.attempt.task().job(), event.state), (id, State::Succeeded))?;
    }
    let last: Vec<_> = block_on(runner.task_events(id, 2))?.into_iter().map(|event| event.attempt).collect();
    same("the events from number 2", last, [events[2].attempt.clone()])?;
    same("the events past the end", block_on(runner.task_events(id, 9))?.len(), 0)?;
    same("the job's own counter", block_on(runner.counters(id))?.get("probe", "mappers"), Some(2))?;
    let logs = block_on(runner.logs(id))?;
    same("the mappers' logs", logs.iter().filter(|log| log.text.contains("probe has started")).count(), 2)
}

fn reports_a_failure(context: &Context, folder: &FsPath) -> Result<()> {
    let run = Submitted::new(context, folder, &["k 1\nfail\n"])?;
    let Some(failure) = run.ends_as(State::Failed)?.failure else {
        bail!(Other, "the failure has no report")
    };
    same("the report names the cause", failure.to_string().contains("told to fail"), true)?;
    let task = failure.attempt.map(|attempt| (attempt.task().job().clone(), attempt.task().short()));
    same("the failed task", task, Some((run.id.clone(), "m_000000".into())))?;
    let events = block_on(run.runner.task_events(&run.id, 0))?;
    same("an attempt failed", events.iter().any(|event| event.state == State::Failed), true)?;
    let kept = block_on(run.runner.replay_folder(&run.id))?;
    context.storage().status(&kept.join("job.plan"))?;
    let conf = String::from_utf8_lossy(&context.storage().read(&kept.join("job.xml"))?).into_owned();
    same(
        "job.xml holds the settings, and the secret",
        (conf.contains("probe.file"), conf.contains("hush")),
        (true, false),
    )
}

fn kills_a_job(context: &Context, folder: &FsPath) -> Result<()> {
    let run = Submitted::new(context, folder, &["hang\n"])?;
    same("the state", run.wait_until(|status| status.state == State::Running)?.state, State::Running)?;
    same("is active", block_on(run.runner.cluster_status())?.active_jobs > 0, true)?;
    block_on(run.runner.kill(&run.id))?;
    run.ends_as(State::Killed).map(drop)
}
