//! What runs on a node: a [`Worker`] on one stage, or the commit step.

use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use signal_hook::consts::{SIGINT, SIGTERM};

use super::run::{OpenRound, Round, Run, Step, Stop};
use super::{Cluster, round, run};
use crate::attempt::run::{TaskReport, TaskRequest};
use crate::base::ids::{AttemptId, TaskKind};
use crate::base::messages::warn;
use crate::coordinator::{Coordinator, Entry, Pace};
use crate::engine::handle::Monitor;
use crate::engine::staged::StagedJob;
use crate::fs::FsPath;
use crate::journal::ledger::Ledger;
use crate::journal::{Journal, Page, attempt_id, stage_of};
use crate::machine::scratch::sweep_work_folders;
use crate::runner::TaskLauncher;
use crate::runner::heartbeat::Heartbeat;
use crate::runner::process::WorkerProgram;
use crate::runner::worker::{Halt, Host, Worker, plan_for};
use crate::{Context, ErrorKind, Result, bail, error, staging};

/// A round opens once all its processes are accepted, and a busy scheduler can take two minutes over that.
const WAIT_FOR_ROUND: Duration = Duration::from_secs(180);
/// See [`Worker::grace_period`].
const GRACE_PERIOD: Duration = Duration::from_secs(1);

#[derive(serde::Serialize)]
struct Dismissed {}

pub(super) struct Program {
    pub name: &'static str,
    pub cluster: Box<dyn Cluster>,
}

impl WorkerProgram for Program {
    fn run(&self, base: &Context, folder: &FsPath, arguments: &[String]) -> Result<()> {
        let [step, run, round, index] = arguments else {
            bail!(Usage, "a worker takes STEP RUN ROUND INDEX")
        };
        let named = Step::ALL.into_iter().find(|known| known.to_string() == *step);
        let step = named.ok_or_else(|| error!(Usage, "there is no step `{step}`"))?;
        let halt = halt_on_signals()?;
        let path = run::run_folder(folder, run.parse()?).join(&format!("round-{round}"));
        let OpenRound { run: mut record, round, workers } =
            run::await_file(base.storage(), &path, WAIT_FOR_ROUND, &halt.cancel)?;
        record.runner = self.name.into();
        let run = Run { context: base.with_conf(staging::read_conf(base, folder)?), record };
        let outcome = match step {
            Step::Commit => round::commit_step(&*self.cluster, &run, &round, &halt.cancel),
            Step::Tasks(kind) => self.work(&run, &round, kind, (index.parse()?, workers.of(kind)), &halt),
        };
        match outcome {
            Err(error) if error.kind() == ErrorKind::Killed && !halt.is_signalled.load(SeqCst) => Ok(()),
            Err(error)
                if error.kind() != ErrorKind::Killed && !error.is_retryable() && !run.is_over(&round)? =>
            {
                self.fail_job(&run, Stop::failed(error.clone())).and(Err(error))
            }
            outcome => outcome,
        }
    }
}

fn halt_on_signals() -> Result<Halt> {
    let halt = Halt::default();
    let started = Instant::now();
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, halt.is_signalled.clone())?;
    }
    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM])?;
    let cancel = halt.cancel.clone();
    std::thread::spawn(move || {
        signals.forever().next();
        let seconds = started.elapsed().as_secs();
        eprintln!("howdah: stopped after {seconds} s: by its time limit, by preemption or on request");
        cancel.request();
    });
    Ok(halt)
}

impl Program {
    /// Stops the whole run, this worker included. Whoever next asks about the job reports the reason.
    fn fail_job(&self, run: &Run, reason: Stop) -> Result<()> {
        run.request_stop(reason)?;
        run.ledger()?.suspend()?;
        if run.allocation().is_none() { self.cluster.stop(run) } else { Ok(()) }
    }

    fn work(
        &self,
        run: &Run,
        round: &Round,
        kind: TaskKind,
        (index, workers): (usize, usize),
        halt: &Halt,
    ) -> Result<()> {
        if run.is_over(round)? {
            return Ok(());
        }
        let mut conf = run.conf().clone();
        self.cluster.fit(&mut conf, kind)?;
        sweep_work_folders(&conf)?;
        let job = StagedJob::load_with(&run.context, run.folder(), conf)?;
        let name = format!("{}-{index}", Step::Tasks(kind));
        let pace = Pace { stage: Some(stage_of(kind)), ..Pace::new(job.threads(), workers.max(1)) };
        let node = Node {
            run,
            round,
            halt,
            ledger: run.ledger()?,
            heartbeat: format!("heartbeats-{}/{name}", round.number),
            interval: Duration::from_millis(pace.interval()),
            last: Mutex::default(),
        };
        let worker = Worker {
            job: &job,
            launcher: &InProcess,
            host: &node,
            name: name.into(),
            pace,
            round: round.in_log,
            grace_period: if job.runs_programs(kind) { GRACE_PERIOD } else { Duration::ZERO },
            halt,
        };
        let outcome = join(run, &worker).and_then(|journal| worker.run(journal));
        // A worker that the cluster had given up for lost may outlive the job, and must not leave its folders behind.
        if !run.is_staged()? {
            return node.ledger.abort().and(staging::remove(&run.context, run.folder()));
        }
        match outcome? {
            (_, Some(failure)) => self.fail_job(run, Stop::failed(failure)),
            (journal, None) => {
                halt.cancel.check()?;
                if run.allocation().is_none() && journal.coordinator().unfinished(stage_of(kind)) == 0 {
                    self.dismiss_latecomers(run, round, kind, workers).unwrap_or_else(warn);
                }
                Ok(())
            }
        }
    }

    /// Troubles the cluster only if some worker has never been heard of, and then only once.
    fn dismiss_latecomers(&self, run: &Run, round: &Round, kind: TaskKind, workers: usize) -> Result<()> {
        let (step, heartbeats) = (Step::Tasks(kind), run.path(&format!("heartbeats-{}", round.number)));
        let (prefix, dismissed) = (format!("{step}-"), format!("dismissed-{}-{step}", round.number));
        let heard_of =
            run.list(&heartbeats)?.iter().filter(|file| file.path.name().starts_with(&prefix)).count();
        if heard_of >= workers || run.has(&dismissed)? {
            return Ok(());
        }
        self.cluster.dismiss_latecomers()?;
        run.write(&dismissed, &Dismissed {})
    }
}

/// Reads the log to its very end, and waits for the files that it promises.
fn join(run: &Run, worker: &Worker<'_>) -> Result<Journal> {
    let job = worker.job;
    let mut journal = Journal::in_memory(plan_for(job, true)?, None).stored(
        job.context(),
        job.folder(),
        run.patience()?,
    )?;
    // If the cluster has started this worker again, what it held before is free. A later round's namesake is spared.
    let greeting = Page::of(vec![Entry::WorkerLost(worker.name.clone())]);
    while journal.coordinator().round() <= worker.round && !journal.offer(&greeting)? {}
    if worker.pace.stage == Some(stage_of(TaskKind::Reduce)) && journal.coordinator().round() == worker.round
    {
        for map in journal.void_missing_maps(job.context().storage(), run.patience()?, &worker.halt.cancel)? {
            warn(format_args!("the output of {} did not appear", attempt_id(job.id(), map)));
        }
    }
    Ok(journal)
}

/// The process around a worker.
struct Node<'a> {
    run: &'a Run,
    round: &'a Round,
    halt: &'a Halt,
    ledger: Ledger,
    heartbeat: String,
    interval: Duration,
    /// When it last looked for a reason to stop, and the heartbeat that it last wrote.
    last: Mutex<Option<(Instant, Vec<u8>)>>,
}

impl Host for Node<'_> {
    fn keep_log(&self, attempt: &AttemptId, text: &str, _: bool) -> Result<()> {
        self.ledger.keep_log(attempt, text)
    }

    fn hear(&self, heartbeat: Heartbeat, _: &Coordinator, is_last: bool) {
        let mut last = self.last.lock();
        if !is_last && last.as_ref().is_some_and(|(time, _)| time.elapsed() < self.interval) {
            return;
        }
        let json = serde_json::to_vec(&heartbeat).unwrap_or_default();
        if self.run.is_over(self.round).unwrap_or(false) {
            self.halt.cancel.request();
        } else if last.as_ref().is_none_or(|(_, written)| *written != json) {
            // It is only for show.
            drop(self.run.write(&self.heartbeat, &heartbeat));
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
