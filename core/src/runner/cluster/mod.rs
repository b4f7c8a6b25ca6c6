//! All of a runner whose workers a cluster starts, but for how they start, live and stop.
//!
//! ```text
//! round:  map workers ─► reduce workers ─► commit step ─► the output, or another round
//! ```
//! No process outlives its own work, the client included. Workers share out the tasks through the job's log. A task
//! whose worker was lost waits for the next round, so nobody needs a lease or a common clock. A job's first
//! submission and each `resume` is a [`Run`] of one or more rounds.
//!
//! A cluster that replaces a lost worker by itself needs no rounds. It starts one [crew](Step::Crew), whose workers
//! stay for both stages, and whose first commits.
//!
//! A plugin implements [`Cluster`], and registers it with [`register`].

mod board;
mod client;
mod crew;
mod directory;
mod ending;
mod node;
mod program;
mod records;
mod round;
mod run;
mod runner;
mod steps;

use std::sync::Arc;
use std::time::Duration;

pub use crew::{EXIT_FAILED, EXIT_STOPPED};
pub use run::Run;
use runner::ClusterRunner;
pub use steps::{PerKind, Round, Step};

use crate::base::ids::{JobId, TaskKind};
use crate::contracts::submission::SubmissionProtocol;
use crate::runner::process::WorkerProgram;
use crate::{Configuration, Context, Plugin, Registry, Result};

/// Of every file that this module writes.
const FORMAT_VERSION: u32 = 1;

/// A scheduler of processes. Its methods block, and are called by the client and by workers.
pub trait Cluster: Send + Sync + 'static {
    /// The allocation that this process is in, if a job's workers are to run there.
    ///
    /// The client then stays: it calls [`start`](Self::start) for each round, and takes the commit step itself.
    fn allocation(&self, _conf: &Configuration) -> Result<Option<String>> {
        Ok(None)
    }

    /// Whether the task of a job whose `howdah.job.role` is `host` can run other jobs on the cluster.
    fn hosts_jobs(&self) -> bool {
        false
    }

    /// Where runs are listed, if workers and other clients never see the submitter's disk.
    ///
    /// A job's files must then all be on other storage, and an ended job's summary stays in its staging folder.
    fn directory(&self) -> Option<&dyn Directory> {
        None
    }

    /// Adds what other processes will need of the submitter's machine to a job's settings.
    fn configure(&self, _conf: &mut Configuration) -> Result<()> {
        Ok(())
    }

    /// Refuses settings that it cannot work with. Gives how many map tasks run at once if every worker starts.
    fn check(&self, conf: &Configuration) -> Result<usize>;

    /// What [`start`](Self::start) would hand to the cluster, as text for `--dry-run`.
    fn describe(&self, run: &Run, round: &Round) -> Result<String>;

    /// Has the cluster start a round's steps, each after all processes of the one before have ended, however they end.
    ///
    /// Each process is the job's program, with [`Run::folder`] in `HOWDAH_WORKER`, [`Run::order`] on stdin, and
    /// [`Run::arguments`] followed by its number. Workers wait until [`Run::open`] is called.
    ///
    /// In an allocation there is no commit step, and this returns once the workers have ended.
    fn start(&self, run: &Run, round: &Round) -> Result<()>;

    /// Whether a run that the cluster `accepted` at that time has processes left. It is asked often, so it may use
    /// an answer that it got lately, but must be sure of [`Liveness::Gone`].
    fn look(&self, run: &Run, accepted: u64, is_stopping: bool) -> Liveness;

    /// What its users call a run's processes, for messages.
    fn processes(&self) -> &str {
        "workers"
    }

    /// What the cluster says of the run's processes that ended badly, a line for each.
    fn mishaps(&self, _run: &Run) -> Vec<String> {
        Vec::new()
    }

    /// Stops all processes of a run that has no allocation, without waiting.
    fn stop(&self, run: &Run) -> Result<()>;

    /// In a worker whose step has no task left: cancels the workers of that step that have yet to start.
    fn dismiss_latecomers(&self) -> Result<()> {
        Ok(())
    }

    /// The longest time between a signal to a task's child and that signal to its worker.
    ///
    /// A child may answer it by ending early with status 0, so a worker believes no success sooner.
    fn grace_period(&self) -> Duration {
        Duration::from_secs(1)
    }

    /// In a worker: gives the job the cores, memory and disk that the worker got, unless the job names its own.
    fn fit(&self, conf: &mut Configuration, kind: TaskKind) -> Result<()>;

    /// Its nodes, and their cores.
    fn size(&self) -> Result<(usize, usize)>;
}

/// A list in the cluster, by which any client finds a job. [`Cluster::start`] adds each [`Run::entry`] to it.
pub trait Directory {
    /// The entries of one job's runs, or of all jobs'.
    fn entries(&self, job: Option<&JobId>) -> Result<Vec<String>>;

    /// Removes a job's entries.
    fn remove(&self, job: &JobId) -> Result<()>;
}

/// What a cluster says of a run's processes.
#[non_exhaustive]
pub enum Liveness {
    /// Some are there, or it cannot be told. The text says why the next has not started.
    Alive(Option<String>),
    /// One will never start, for this reason.
    Hopeless(String),
    /// None is left.
    Gone {
        /// Whether the last ended well, and so has written the run's end, which may be slow to show.
        has_completed: bool,
    },
}

/// Adds the runner `name`, and the program of its workers. They read `howdah.NAME.rounds` and `….storage-wait`.
pub fn register<C: Cluster>(
    registry: &mut Registry,
    name: &'static str,
    summary: &str,
    connect: fn(&Context) -> Result<C>,
) -> Result<()> {
    for key in ["rounds", "storage-wait"].map(|key| format!("howdah.{name}.{key}")) {
        if !registry.keys().contains(&key) {
            registry.add_keys(&[&key]);
        }
    }
    registry.add(Plugin::new::<dyn SubmissionProtocol>(name, summary, move |context| {
        Ok(Arc::new(ClusterRunner::new(context, name, Arc::new(connect(context)?))?))
    }))?;
    registry.add(Plugin::new::<dyn WorkerProgram>(name, "runs a job's tasks on a node", move |context| {
        Ok(Arc::new(program::Program { name, cluster: Box::new(connect(context)?) }))
    }))
}
