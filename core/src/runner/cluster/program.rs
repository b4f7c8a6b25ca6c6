//! What runs on a node: a worker on one stage, the commit step, or a worker of a crew.

use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGINT, SIGTERM};

use super::board::{OpenRound, RELEASE, Stop};
use super::crew::{EXIT_FAILED, EXIT_STOPPED, Member};
use super::node::{Node, Seat};
use super::run::Run;
use super::steps::{Round, Step};
use super::{Cluster, round, run};
use crate::base::ids::TaskKind;
use crate::base::messages::{say, warn};
use crate::fs::FsPath;
use crate::journal::stage_of;
use crate::runner::process::WorkerProgram;
use crate::runner::worker::Halt;
use crate::{Context, ErrorKind, Result, bail, error, staging};

/// A round opens once all its processes are accepted, and a busy scheduler can take two minutes over that.
const WAIT_FOR_ROUND: Duration = Duration::from_secs(180);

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
        let named = Step::ALL.into_iter().chain([Step::Crew]).find(|known| known.to_string() == *step);
        let step = named.ok_or_else(|| error!(Usage, "there is no step `{step}`"))?;
        let halt = halt_on_signals()?;
        let path = run::run_folder(folder, run.parse()?).join(&format!("round-{round}"));
        match self.take_step(base, (folder, &path), (step, index.parse()?), &halt) {
            Err(error) if step == Step::Crew && (halt.is_signalled.load(SeqCst) || !error.is_retryable()) => {
                say(format_args!("howdah: {error}"));
                std::process::exit(if halt.is_signalled.load(SeqCst) { EXIT_STOPPED } else { EXIT_FAILED })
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
    fn take_step(
        &self,
        base: &Context,
        (folder, round_file): (&FsPath, &FsPath),
        (step, index): (Step, usize),
        halt: &Halt,
    ) -> Result<()> {
        let wait = if step == Step::Crew { Duration::ZERO } else { WAIT_FOR_ROUND };
        let OpenRound { run: mut record, round, workers, release } =
            super::board::await_file(base.storage(), round_file, wait, &halt.cancel)?;
        record.runner = self.name.into();
        let run = Run { context: base.with_conf(staging::read_conf(base, folder)?), record };
        let (cluster, name) = (&*self.cluster, format!("{step}-{index}").into());
        let outcome = match step {
            _ if ![RELEASE, ""].contains(&&*release) => Err(error!(
                VersionMismatch,
                "the worker is Howdah {RELEASE}, and the job's client is {release}"
            )),
            Step::Crew => {
                let seat = Seat { name, index, workers: workers.maps };
                Member { cluster, run: &run, round: &round, halt, seat }.serve()
            }
            Step::Commit => round::commit_step(cluster, &run, &round, &halt.cancel),
            Step::Tasks(kind) => {
                self.work(&run, &round, kind, Seat { name, index, workers: workers.of(kind) }, halt)
            }
        };
        match outcome {
            outcome if step == Step::Crew => outcome,
            Err(error) if error.kind() == ErrorKind::Killed && !halt.is_signalled.load(SeqCst) => Ok(()),
            Err(error)
                if error.kind() != ErrorKind::Killed && !error.is_retryable() && !run.is_over(&round)? =>
            {
                self.fail_job(&run, Stop::failed(error.clone())).and(Err(error))
            }
            outcome => outcome,
        }
    }

    /// Stops the whole run, this worker included. Whoever next asks about the job reports the reason.
    fn fail_job(&self, run: &Run, reason: Stop) -> Result<()> {
        run.request_stop(reason)?;
        run.ledger()?.suspend()?;
        if run.allocation().is_none() { self.cluster.stop(run) } else { Ok(()) }
    }

    fn work(&self, run: &Run, round: &Round, kind: TaskKind, seat: Seat, halt: &Halt) -> Result<()> {
        if run.is_over(round)? {
            return Ok(());
        }
        let node = Node::new(&*self.cluster, run, round, halt, seat, kind)?;
        let outcome = node.read_log().and_then(|mut journal| {
            node.greet(&mut journal, round.in_log)?;
            node.work(journal, kind, round.in_log)
        });
        // A worker that the cluster had given up for lost may outlive the job, and must not leave its folders behind.
        if !run.is_staged()? {
            return node.ledger.abort().and(staging::remove(&run.context, run.folder()));
        }
        match outcome? {
            (_, Some(failure)) => self.fail_job(run, Stop::failed(failure)),
            (journal, None) => {
                halt.cancel.check()?;
                if run.allocation().is_none() && journal.coordinator().unfinished(stage_of(kind)) == 0 {
                    self.dismiss_latecomers(run, round, kind, node.seat.workers).unwrap_or_else(warn);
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
