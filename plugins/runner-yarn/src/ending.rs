//! What the first client to see a job's end does: settle its output, clean up, and sum up its records.

use std::collections::BTreeSet;
use std::time::Duration;

use howdah_core::commit::committer_for;
use howdah_core::for_flows::unless_missing;
use howdah_core::fs::FsPath;
use howdah_core::job::{
    AttemptId, Counters, Failure, JobId, JobStatus, State, TaskEvent, TaskId, now, read_staged_conf, warn,
};
use howdah_core::{Result, bail, error};

use crate::cluster::{Cluster, outline};
use crate::manager::{Application, application_id};
use crate::records::{End, Records, Report, Start};
use crate::verdict::{self, Verdict};

/// A job that the manager has not heard of after this long never reached it.
const SUBMISSION_MILLIS: u64 = 3_600_000;
const NODE_HEARTBEAT: &str = "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms";

/// The counters and the events so far. Once the job `is_over`, attempts that never reported count as killed.
pub fn tally(records: &Records, reports: &[Report], is_over: bool) -> Result<(Counters, Vec<TaskEvent>)> {
    let mut events: Vec<TaskEvent> = reports.iter().map(|report| report.event.clone()).collect();
    let reported: BTreeSet<AttemptId> = events.iter().map(|event| event.attempt.clone()).collect();
    for name in if is_over { records.names_in("begun")? } else { Vec::new() } {
        let mut event = TaskEvent::new(name.parse()?, State::Killed, 0);
        (event.started, event.message) = (event.finished, Some("its container was stopped".into()));
        events.extend((!reported.contains(&event.attempt)).then_some(event));
    }
    let mut summary = records.summary()?;
    events.into_iter().for_each(|event| summary.add_event(event));
    Ok((summary.counters(), summary.events().to_vec()))
}

impl Cluster {
    /// `app` has ended, or the manager does not know it.
    pub fn settle(&self, job: &JobId, app: Option<&Application>, start: &Start) -> Result<JobStatus> {
        let (home, storage) = (self.home()?, self.context.storage());
        let (records, staging) = (home.records(job), home.staging_area().join(job.as_str()));
        let is_overdue = start.client.is_dead() || now().saturating_sub(start.time) > SUBMISSION_MILLIS;
        let mut status = match app {
            Some(app) => outline(app, Some(start.profile.clone())),
            None if !start.managers.iter().any(|address| self.manager.addresses.contains(address)) => {
                bail!(NotFound, "{job} went to the ResourceManager at {}", start.managers.join(" or "));
            }
            // Its client may have submitted it and left since the manager was asked.
            None if !is_overdue || self.manager.find(job)?.is_some() => {
                return Ok(JobStatus::new(job.clone(), start.profile.clone()));
            }
            None if start.is_java => {
                storage.delete(&staging, true)?;
                storage.delete(&home.open_mark(job), true)?;
                bail!(NotFound, "the ResourceManager no longer knows {job}");
            }
            None => {
                let mut lost = JobStatus::new(job.clone(), start.profile.clone());
                (lost.state, lost.started, lost.finished) = (State::Failed, start.time, Some(now()));
                lost.failure = Some(error!(Io, "the ResourceManager does not know the job").into());
                lost
            }
        };
        let (counters, events) = {
            let reports = records.reports()?;
            if let Some(app) = app.filter(|app| app.state == State::Failed) {
                status.failure = self.failure_of(app, &reports, start.is_java).or(status.failure);
            }
            tally(&records, &reports, true)?
        };
        // Containers that were cut off may write until their nodes hear of the end.
        if status.state != State::Succeeded || events.iter().any(|event| event.state == State::Killed) {
            let heartbeat = self.context.conf().parse::<u64>(NODE_HEARTBEAT)?.unwrap_or(1000).min(5000);
            let passed = now().saturating_sub(status.finished.unwrap_or_default());
            std::thread::sleep(Duration::from_millis((2 * heartbeat + 500).saturating_sub(passed)));
        }
        match start.is_java {
            true => self.clear_java_output(&status)?,
            false => self.settle_output(&records, &mut status)?,
        }
        storage.delete(&staging, true)?;
        if !records.publish("end", &End { status: status.clone(), counters, events })? {
            status = records.read::<End>("end")?.map_or(status, |end| end.status);
        }
        for name in ["begun", "ended", "running", "won"] {
            storage.delete(&records.folder.join(name), true)?;
        }
        storage.delete(&home.open_mark(job), true)?;
        self.forget_progress(job);
        home.prune().unwrap_or_else(warn);
        Ok(status)
    }

    /// The state follows the output: a job that was stopped during its commit has succeeded.
    fn settle_output(&self, records: &Records, status: &mut JobStatus) -> Result<()> {
        // A client that died while it staged the job may have left no `job.xml`.
        let conf = unless_missing(read_staged_conf(&self.context, &records.folder))?;
        let context = conf.map_or_else(|| self.context.clone(), |conf| self.context.with_conf(conf));
        let (job, output) = (&status.id, status.profile.output.parse::<FsPath>()?);
        let verdict = verdict::decide(records, |was_begun| {
            let finished = was_begun.then(|| verdict::commit(&context, records, job, &status.profile));
            match finished {
                // The storage may be back for the next client that asks.
                Some(Err(error)) if error.kind() == howdah_core::ErrorKind::Io => Err(error),
                finished => Ok(finished.and_then(Result::ok).unwrap_or(Verdict::Aborted)),
            }
        })?;
        // After a commit, this removes only what a speculative twin wrote since.
        let cleared =
            committer_for(&context, &output).and_then(|committer| committer.abort_job(&output, job));
        cleared.unwrap_or_else(|error| warn(format_args!("the unfinished output was not released: {error}")));
        if verdict == Verdict::Committed {
            (status.state, status.failure) = (State::Succeeded, None);
            (status.map_progress, status.reduce_progress) = (1.0, f32::from(status.profile.reduces > 0));
        } else if status.state == State::Succeeded {
            status.state = State::Failed;
            status.failure =
                Some(error!(Other, "Hadoop ended the job, and no task committed its output").into());
        }
        Ok(())
    }

    /// A master that is killed from outside does not abort its job.
    fn clear_java_output(&self, status: &JobStatus) -> Result<()> {
        let (storage, output) = (self.context.storage(), status.profile.output.parse::<FsPath>()?);
        match storage.find(&output.join("_temporary"))? {
            // A newer one is another job's.
            Some(left) if Some(left.modified) <= status.finished => storage.delete(&left.path, true),
            _ => Ok(()),
        }
    }

    /// The report of the task that Hadoop blames or, if it left none, Hadoop's own word on it.
    fn failure_of(&self, app: &Application, reports: &[Report], is_java: bool) -> Option<Failure> {
        let task: TaskId = app.diagnostics.split_whitespace().find_map(|word| word.parse().ok())?;
        let is_of_task = |report: &&Report| *report.event.attempt.task() == task;
        let mut failures: Vec<_> =
            reports.iter().filter(is_of_task).filter_map(|report| report.failure.clone()).collect();
        if let Some(mut failure) = failures.pop() {
            // Each new master numbers its attempts from the next thousand, which is no count of tries.
            failure.attempt.iter_mut().filter(|attempt| attempt.number() >= 1000).for_each(|attempt| {
                *attempt = task.attempt(failures.len() as u32);
            });
            return Some(failure);
        }
        let events = self.service(app).and_then(|service| service.events_of(&task)).unwrap_or_default();
        let cause = events.into_iter().filter_map(|event| event.cause).next_back();
        let cause = cause.map_or_else(|| app.diagnostics.clone(), |cause| cause.to_string());
        let hint = if is_java {
            ""
        } else {
            " and left no report: it was killed, or its node cannot run this program"
        };
        let logs = format!("yarn logs -applicationId {}", application_id(&app.job));
        Some(error!(Task, "{task} failed{hint}\n  {cause}\n  logs:    {logs}").into())
    }
}
