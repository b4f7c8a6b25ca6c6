//! Runs a job inside an allocation that the client is already in: `srun` for the workers, the client for the rest.

use howdah_core::Result;
use howdah_core::job::TaskKind;
use howdah_core::protocol::cluster::{PerKind, Round, Run, Step};

use crate::commands::{call, command};
use crate::script;

/// Set for the allocation's own tasks. `srun` would take them for what a worker asks.
const TASK_SHAPE: [&str; 7] = [
    "SLURM_CPUS_PER_TASK",
    "SLURM_CPU_BIND",
    "SLURM_DISTRIBUTION",
    "SLURM_NPROCS",
    "SLURM_NTASKS",
    "SLURM_TRES_PER_TASK",
    "SRUN_CPUS_PER_TASK",
];

fn nodes() -> usize {
    std::env::var("SLURM_JOB_NUM_NODES").ok().and_then(|nodes| nodes.parse().ok()).unwrap_or(1)
}

/// One worker a node, with all the cores that the allocation has there. One that dies leaves the others alone.
fn options(run: &Run, workers: usize) -> Vec<String> {
    let fixed = "--ntasks-per-node=1 --overlap --cpu-bind=none --mpi=none --export=ALL --kill-on-bad-exit=0 --no-kill --wait=0";
    let own =
        [format!("--job-name={}", run.name()), format!("--nodes={workers}"), format!("--ntasks={workers}")];
    own.into_iter().chain(fixed.split(' ').map(String::from)).collect()
}

fn workers(round: &Round) -> PerKind {
    PerKind { maps: round.tasks.maps.min(nodes()), reduces: round.tasks.reduces.min(nodes()) }
}

/// Each step that has workers, with `srun`'s options and the script.
fn steps(run: &Run, round: &Round) -> Result<Vec<(Step, Vec<String>, String)>> {
    let kinds = [TaskKind::Map, TaskKind::Reduce].into_iter().filter(|&kind| round.tasks.of(kind) > 0);
    let step_of = |kind| {
        let script = script::of(run, round, Step::Tasks(kind), "$SLURM_PROCID")?;
        Ok((Step::Tasks(kind), options(run, workers(round).of(kind)), script))
    };
    kinds.map(step_of).collect()
}

pub fn describe(run: &Run, round: &Round) -> Result<String> {
    let text = |(step, options, script): (Step, Vec<String>, String)| {
        format!("# The {step} step: srun {} bash -c SCRIPT\n{script}", options.join(" "))
    };
    Ok(steps(run, round)?.into_iter().map(text).collect::<Vec<_>>().join("\n"))
}

/// Runs a round's workers, and waits for them.
pub fn run(run: &Run, round: &Round) -> Result<()> {
    run.open(round, workers(round))?;
    for (_, options, script) in steps(run, round)? {
        if run.is_stopping()? {
            break;
        }
        let mut srun = command("srun", |name| TASK_SHAPE.iter().any(|start| name.starts_with(start)));
        srun.args(options).args(["bash", "-c", &script]).env(script::ORDER, run.order()?);
        match call(&mut srun, "") {
            Err(refusal) if !run.has_begun(round)? => return Err(refusal),
            // What a worker that died left undone is in the log.
            _ => {}
        }
    }
    Ok(())
}
