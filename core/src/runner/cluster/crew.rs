//! A worker that stays for the whole job, on a cluster that replaces it under its number if it is lost.
//!
//! ```text
//! worker 0:  maps ─► reduces ─► waits for the others ─► commit
//! the rest:  maps ─► reduces ─► leave
//! ```
//! So a job pays for one start of its workers, and none of them needs to speak to the cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::Cluster;
use super::board::{END, Stop};
use super::ending::Ending;
use super::node::{Node, Seat};
use super::round::{self, Next};
use super::run::Run;
use super::steps::Round;
use crate::base::clock::now;
use crate::base::ids::TaskKind;
use crate::contracts::status::State;
use crate::coordinator::Entry;
use crate::fs::FileStatus;
use crate::journal::{Journal, MAPS, Page};
use crate::runner::worker::Halt;
use crate::{Cancel, ErrorKind, Result, bail};

/// The exit status of a worker of a crew whose job cannot go on. It should not be replaced.
pub const EXIT_FAILED: i32 = 3;
/// That of one that was told to stop. It should be replaced, however often. With any other but 0, a few times.
pub const EXIT_STOPPED: i32 = 143;

const PULSES: &str = "pulses";
/// A worker is taken for lost once it has missed this many signs of life.
const PULSES_MISSED: u32 = 4;
const SHORTEST_PAUSE: Duration = Duration::from_millis(20);

pub(super) struct Member<'a> {
    pub cluster: &'a dyn Cluster,
    pub run: &'a Run,
    pub round: &'a Round,
    pub halt: &'a Halt,
    pub seat: Seat,
}

impl Member<'_> {
    pub fn serve(&self) -> Result<()> {
        let (run, mut round) = (self.run, *self.round);
        loop {
            match self.work() {
                Err(error) if self.halt.is_signalled.load(SeqCst) => return Err(error),
                Err(error) if error.kind() == ErrorKind::Killed => {}
                Err(error) if error.is_retryable() => return Err(error),
                Err(error) => drop(run.request_stop(Stop::failed(error))?),
                Ok(()) => {}
            }
            if self.seat.index > 0 || !run.is_open(self.round)? {
                return Ok(());
            }
            // From here on a signal is not heeded, as the commit is short.
            let ending = match run.read::<Ending>(END)? {
                Some(ending) => ending,
                None => match round::judge(self.cluster, run, &round, &Cancel::default())? {
                    Next::End(reason) => Ending::gather(run, reason).post(run)?,
                    Next::Round(next) => {
                        round = next;
                        continue;
                    }
                },
            };
            ending.archive(run)?;
            return match ending.status.state {
                State::Succeeded => Ok(()),
                state => bail!(Killed, "{} has ended: {state}", run.job()),
            };
        }
    }

    /// Returns once the job has no more use for this worker's slots.
    fn work(&self) -> Result<()> {
        let Self { cluster, run, round, halt, .. } = *self;
        if run.is_over(round)? {
            return Ok(());
        }
        let node = Node::new(cluster, run, round, halt, self.seat.clone(), TaskKind::Map)?;
        let pulse = format!("{PULSES}/{}", self.seat.name);
        let pause = run.patience()? / PULSES_MISSED;
        let (is_working, has_ended) = mpsc::channel::<()>();
        std::thread::scope(|scope| {
            scope.spawn(move || {
                while has_ended.recv_timeout(pause.max(SHORTEST_PAUSE)) == Err(RecvTimeoutError::Timeout) {
                    // If this keeps failing, another worker takes over its tasks.
                    drop(run.write(&pulse, &now()));
                }
            });
            let _ends_the_pulse = is_working;
            take_stages(&node)
        })
    }
}

fn take_stages(node: &Node<'_>) -> Result<()> {
    let last = if node.job.tasks(TaskKind::Reduce) > 0 { TaskKind::Reduce } else { TaskKind::Map };
    let mut journal = node.read_log()?;
    let mut has_greeted = false;
    let mut lookout = Lookout::new();
    loop {
        node.halt.cancel.check()?;
        // A later run removes this one's files before it writes to the log, so the round that was read is this run's.
        let in_log = journal.coordinator().round();
        if node.run.is_over(node.round)? {
            return Ok(());
        }
        if !std::mem::replace(&mut has_greeted, true) {
            node.greet(&mut journal, in_log)?;
        }
        let Some(stage) = journal.coordinator().ready_stages(None).next() else { return Ok(()) };
        let kind = if stage == MAPS { TaskKind::Map } else { TaskKind::Reduce };
        if node.pace(kind).should_stay(journal.coordinator(), u64::MAX) {
            let failure;
            (journal, failure) = node.work(journal, kind, in_log)?;
            if let Some(failure) = failure {
                return node.run.request_stop(Stop::failed(failure)).map(drop);
            }
            lookout = Lookout::new();
        } else if kind == last && node.seat.index > 0 {
            return Ok(());
        } else {
            std::thread::sleep((lookout.since.elapsed() / 8).clamp(SHORTEST_PAUSE, 2 * node.interval()));
            lookout.free_the_lost(node, &mut journal)?;
        }
        journal.catch_up()?;
    }
}

/// An idle worker's watch on those that it waits for. Their replacements may be waiting for the room that it takes.
///
/// It compares no clocks, and a mistake only repeats work.
struct Lookout {
    since: Instant,
    seen: Option<(Instant, BTreeMap<String, FileStatus>)>,
}

impl Lookout {
    fn new() -> Self {
        Self { since: Instant::now(), seen: None }
    }

    fn free_the_lost(&mut self, node: &Node<'_>, journal: &mut Journal) -> Result<()> {
        let (run, patience) = (node.run, node.run.patience()?);
        let is_due = match &self.seen {
            Some((time, _)) => time.elapsed() >= patience,
            None => self.since.elapsed() >= patience / PULSES_MISSED,
        };
        if !is_due {
            return Ok(());
        }
        let files = run.list(&run.path(PULSES))?.into_iter();
        let pulses: BTreeMap<_, _> = files.map(|file| (file.path.name().to_owned(), file)).collect();
        let Some((_, before)) = self.seen.replace((Instant::now(), pulses.clone())) else { return Ok(()) };
        let busy: BTreeSet<&str> = journal.coordinator().live_attempts().map(|(_, worker)| worker).collect();
        let silent = busy.into_iter().filter(|&worker| before.get(worker) == pulses.get(worker));
        let lost: Vec<_> = silent.map(|worker| Entry::WorkerLost(worker.into())).collect();
        // If the log has moved on, the next look judges anew.
        if lost.is_empty() { Ok(()) } else { journal.offer(&Page::of(lost)).map(drop) }
    }
}
