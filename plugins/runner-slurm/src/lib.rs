//! The `slurm` runner: how Slurm starts, watches and stops workers. All else is [`howdah_core::protocol::cluster`].
//!
//! ```text
//! round:  map workers ─afterany─► reduce workers ─afterany─► commit step
//! ```

mod allocation;
mod chain;
mod commands;
mod queue;
mod script;
mod settings;

use howdah_core::job::TaskKind;
use howdah_core::protocol::cluster::{self, Cluster, Liveness, Round, Run};
use howdah_core::{Configuration, Registry, Result, ResultExt};
use parking_lot::Mutex;

use self::queue::Queue;
use self::settings::Settings;

howdah_core::register_plugins!(register);

/// Adds the `slurm` runner, and the program of its workers.
pub fn register(registry: &mut Registry) -> Result<()> {
    registry.add_keys(settings::KEYS);
    cluster::register(registry, "slurm", "workers that Slurm schedules", |context| {
        Ok(Slurm(Mutex::new(Queue::new(Settings(context.conf()).poll()?))))
    })
}

struct Slurm(Mutex<Queue>);

impl Cluster for Slurm {
    fn allocation(&self, conf: &Configuration) -> Result<Option<String>> {
        Settings(conf).allocation()
    }

    fn hosts_jobs(&self) -> bool {
        true
    }

    fn check(&self, conf: &Configuration) -> Result<usize> {
        Settings(conf).check()?;
        Settings(conf).slots(TaskKind::Map)
    }

    fn describe(&self, run: &Run, round: &Round) -> Result<String> {
        if run.allocation().is_some() {
            allocation::describe(run, round)
        } else {
            chain::describe(run, round)
        }
    }

    fn start(&self, run: &Run, round: &Round) -> Result<()> {
        if run.allocation().is_some() {
            return allocation::run(run, round);
        }
        chain::submit(run, round).context(|| "Slurm did not take the job")?;
        self.0.lock().restart();
        Ok(())
    }

    fn look(&self, run: &Run, accepted: u64, is_stopping: bool) -> Liveness {
        self.0.lock().look(run, accepted, is_stopping)
    }

    fn processes(&self) -> &str {
        "Slurm jobs"
    }

    fn mishaps(&self, run: &Run) -> Vec<String> {
        queue::mishaps(run, &commands::squeue().unwrap_or_default())
    }

    fn stop(&self, run: &Run) -> Result<()> {
        commands::scancel(&[format!("--name={}", run.name())])
    }

    /// The next step waits for every element of this one's array, even one that is held.
    fn dismiss_latecomers(&self) -> Result<()> {
        let Ok(array) = std::env::var("SLURM_ARRAY_JOB_ID") else { return Ok(()) };
        commands::scancel(&["--state=PENDING".into(), array])
    }

    fn fit(&self, conf: &mut Configuration, kind: TaskKind) -> Result<()> {
        settings::fit_to_node(conf, kind)
    }

    fn size(&self) -> Result<(usize, usize)> {
        commands::size_of_cluster()
    }
}
