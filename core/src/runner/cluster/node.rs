//! The process around a [`Worker`] on a cluster's node.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::Cluster;
use super::run::Run;
use super::steps::Round;
use crate::Result;
use crate::attempt::run::{TaskReport, TaskRequest};
use crate::base::ids::{AttemptId, TaskKind};
use crate::base::messages::warn;
use crate::contracts::status::Failure;
use crate::coordinator::{Coordinator, Entry, Pace};
use crate::engine::handle::Monitor;
use crate::engine::staged::StagedJob;
use crate::journal::ledger::Ledger;
use crate::journal::{Journal, Page, attempt_id, stage_of};
use crate::machine::scratch::sweep_work_folders;
use crate::runner::TaskLauncher;
use crate::runner::heartbeat::Heartbeat;
use crate::runner::worker::{Halt, Host, Worker, plan_for};

/// A worker's place among those of its step.
#[derive(Clone)]
pub(super) struct Seat {
    pub name: Arc<str>,
    pub index: usize,
    pub workers: usize,
}

pub(super) struct Node<'a> {
    pub run: &'a Run,
    pub round: &'a Round,
    pub halt: &'a Halt,
    pub seat: Seat,
    pub job: StagedJob,
    pub ledger: Ledger,
    grace_period: Duration,
    /// When it last looked for a reason to stop, and the heartbeat that it last wrote.
    last: Mutex<Option<(Instant, Vec<u8>)>>,
}

impl<'a> Node<'a> {
    /// Loads the job, fitted to this machine for tasks of `kind`.
    pub fn new(
        cluster: &dyn Cluster,
        run: &'a Run,
        round: &'a Round,
        halt: &'a Halt,
        seat: Seat,
        kind: TaskKind,
    ) -> Result<Self> {
        let mut conf = run.conf().clone();
        cluster.fit(&mut conf, kind)?;
        sweep_work_folders(&conf)?;
        let job = StagedJob::load_with(&run.context, run.folder(), conf)?;
        let ledger = run.ledger()?;
        Ok(Self {
            run,
            round,
            halt,
            seat,
            job,
            ledger,
            grace_period: cluster.grace_period(),
            last: Mutex::default(),
        })
    }

    pub fn pace(&self, kind: TaskKind) -> Pace {
        Pace { stage: Some(stage_of(kind)), ..Pace::new(self.job.threads(), self.seat.workers.max(1)) }
    }

    pub fn interval(&self) -> Duration {
        Duration::from_millis(self.pace(TaskKind::Map).interval())
    }

    pub fn read_log(&self) -> Result<Journal> {
        let Self { job, run, .. } = self;
        Journal::in_memory(plan_for(job, true)?, None).stored(job.context(), job.folder(), run.patience()?)
    }

    /// If the cluster has started this worker again, frees what it held before. Also reads the log to its very end.
    ///
    /// The namesake in a round after `in_log` is spared.
    pub fn greet(&self, journal: &mut Journal, in_log: u32) -> Result<()> {
        let greeting = Page::of(vec![Entry::WorkerLost(self.seat.name.clone())]);
        while journal.coordinator().round() <= in_log && !journal.offer(&greeting)? {}
        Ok(())
    }

    /// Runs tasks of `kind` while the coordinator's round `in_log` has any. Also gives a failure that ends the job.
    pub fn work(
        &self,
        mut journal: Journal,
        kind: TaskKind,
        in_log: u32,
    ) -> Result<(Journal, Option<Failure>)> {
        let Self { job, halt, .. } = self;
        if kind == TaskKind::Reduce && journal.coordinator().round() == in_log {
            for map in
                journal.void_missing_maps(job.context().storage(), self.run.patience()?, &halt.cancel)?
            {
                warn(format_args!("the output of {} did not appear", attempt_id(job.id(), map)));
            }
        }
        let worker = Worker {
            job,
            launcher: &InProcess,
            host: self,
            name: self.seat.name.clone(),
            pace: self.pace(kind),
            round: in_log,
            grace_period: if job.runs_programs(kind) { self.grace_period } else { Duration::ZERO },
            halt,
        };
        worker.run(journal)
    }
}

impl Host for Node<'_> {
    fn keep_log(&self, attempt: &AttemptId, text: &str, _: bool) -> Result<()> {
        self.ledger.keep_log(attempt, text)
    }

    fn hear(&self, heartbeat: Heartbeat, _: &Coordinator, is_last: bool) {
        let mut last = self.last.lock();
        if !is_last && last.as_ref().is_some_and(|(time, _)| time.elapsed() < self.interval()) {
            return;
        }
        let json = serde_json::to_vec(&heartbeat).unwrap_or_default();
        if self.run.is_over(self.round).unwrap_or(false) {
            self.halt.cancel.request();
        } else if last.as_ref().is_none_or(|(_, written)| *written != json) {
            // It is only for show.
            drop(self.run.write(&format!("heartbeats-{}/{}", self.round.number, self.seat.name), &heartbeat));
        }
        *last = Some((Instant::now(), json));
    }
}

struct InProcess;

impl TaskLauncher for InProcess {
    fn is_remote(&self) -> bool {
        false
    }

    fn launch(&self, job: &StagedJob, request: &TaskRequest, monitor: &Monitor) -> TaskReport {
        job.run_task(request, monitor)
    }
}
