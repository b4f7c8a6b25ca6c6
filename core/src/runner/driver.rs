//! Takes one job from its set-up to its commit, with this process as its only worker.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;

use super::TaskLauncher;
use super::heartbeat::{Heartbeat, show};
use super::history::{History, Recorder};
use super::worker::{Halt, Host, Worker, plan_for};
use crate::base::clock::now;
use crate::base::ids::AttemptId;
use crate::base::messages::warn;
use crate::client::kept::KeptJob;
use crate::contracts::status::{Failure, JobStatus, State};
use crate::coordinator::{Coordinator, Decision, Pace};
use crate::engine::catch::catch;
use crate::engine::staged::StagedJob;
use crate::journal::ledger::Ledger;
use crate::journal::{Journal, Summary};
use crate::machine::scratch::sweep_work_folders;
use crate::{Owner, Result, error, host};

/// A job of this process, as its runner sees it.
pub(super) struct LiveJob {
    pub status: watch::Sender<JobStatus>,
    pub summary: Arc<Mutex<Summary>>,
    pub halt: Halt,
}

pub(super) struct Driver {
    job: StagedJob,
    /// Only a job that can be resumed has one, and keeps its log on storage.
    ledger: Option<Ledger>,
    launcher: Arc<dyn TaskLauncher>,
    live: Arc<LiveJob>,
    recorder: Recorder,
}

impl Driver {
    pub fn new(
        job: StagedJob,
        ledger: Option<Ledger>,
        launcher: Arc<dyn TaskLauncher>,
        history: History,
    ) -> Result<Self> {
        // A wrong setting is the submitter's to hear of.
        crate::journal::plan_of(job.context().conf(), 0, 0)?;
        let status = JobStatus { state: State::Running, ..JobStatus::new(job.id().clone(), job.profile()?) };
        let recorder = history.begin(&status, ledger.is_some());
        let summary = Arc::new(Mutex::new(Summary::new(job.id().clone())));
        let live = Arc::new(LiveJob { status: watch::Sender::new(status), summary, halt: Halt::default() });
        Ok(Self { job, ledger, launcher, live, recorder })
    }

    pub fn live(&self) -> Arc<LiveJob> {
        self.live.clone()
    }

    /// Runs the job, and cleans up before it shows the final state.
    pub fn run(self) {
        let failure = catch(|| self.run_to_commit()).unwrap_or_else(|error| Some(error.into()));
        let kept = self.ledger.as_ref().filter(|_| failure.is_some());
        if let Some(Err(error)) =
            failure.is_some().then(|| kept.map_or_else(|| self.job.abort(), Ledger::suspend))
        {
            warn(format_args!("the unfinished output was not released: {error}"));
        }
        let mut status = self.live.status.borrow().clone();
        status.finished = Some(now());
        status.running.clear();
        (status.state, status.failure) = match failure {
            None => (State::Succeeded, None),
            Some(_) if self.live.halt.is_requested() => (State::Killed, None),
            failure => (State::Failed, failure),
        };
        self.recorder.end(&status, &self.live.summary.lock(), &self.job);
        if kept.is_none() {
            self.ledger.iter().for_each(|_| KeptJob::forget(self.recorder.history_folder(), self.job.id()));
            self.job.context().storage().delete(self.job.folder(), true).unwrap_or_else(warn);
        }
        drop(self.job);
        self.live.status.send_replace(status);
    }

    /// Gives the failure of the task that ended the job, if one did.
    fn run_to_commit(&self) -> Result<Option<Failure>> {
        sweep_work_folders(self.job.context().conf())?;
        let journal = self.set_up()?;
        let worker = Worker {
            job: &self.job,
            launcher: &*self.launcher,
            host: self,
            name: host::host_name().into(),
            pace: Pace::new(self.launcher.slots(&self.job).max(1), usize::from(journal.is_stored())),
            round: journal.coordinator().round(),
            grace_period: Duration::ZERO,
            halt: &self.live.halt,
        };
        let (journal, _) = worker.run(journal)?;
        self.live.halt.cancel.check()?;
        if journal.coordinator().decision() != Decision::Commit {
            return Ok(journal
                .failure()
                .or_else(|| Some(error!(Io, "another process has taken the job up").into())));
        }
        let max_skipped = journal.coordinator().max_skipped();
        // It holds the map output, whose memory the commit may need.
        drop(journal);
        let winners = self.live.summary.lock().commit_messages(max_skipped)?;
        self.launcher.commit(&self.job, &winners).map(|()| None)
    }

    fn set_up(&self) -> Result<Journal> {
        let journal =
            Journal::in_memory(plan_for(&self.job, self.ledger.is_some())?, Some(self.live.summary.clone()));
        let Some(ledger) = &self.ledger else { return self.job.set_up().map(|()| journal) };
        // Setting up may clear what a commit that was cut short has done.
        ledger.hand_over(Owner::current())?;
        let mut journal = journal.stored(self.job.context(), self.job.folder(), Duration::ZERO)?;
        journal.take_up(ledger).map(|()| journal)
    }
}

impl Host for Driver {
    fn keep_log(&self, attempt: &AttemptId, text: &str, has_failed: bool) -> Result<()> {
        self.recorder.log(attempt, text, has_failed);
        Ok(())
    }

    fn hear(&self, heartbeat: Heartbeat, coordinator: &Coordinator, is_last: bool) {
        self.live.status.send_if_modified(|status| {
            let shown = |status: &JobStatus| {
                let percents =
                    [status.map_progress, status.reduce_progress].map(|share| (share * 100.0) as u32);
                // Watchers hear of running attempts when they come and go, and as each second passes.
                let running: Vec<_> =
                    status.running.iter().map(|own| (own.started, own.age / 1000)).collect();
                (percents, status.message.clone(), running)
            };
            let before = shown(status);
            show(status, coordinator, &[heartbeat]);
            before != shown(status) && !is_last
        });
        if !is_last {
            self.recorder.update(&self.live.status.borrow(), &self.live.summary.lock());
        }
    }
}
