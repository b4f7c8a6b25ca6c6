//! The job whose one task drives a flow. So a flow has an id, a status, logs and counters on every runner.

mod committer;
mod driving;
mod mission;

use std::sync::Arc;

use howdah_core::commit::OutputCommitter;
use howdah_core::job::JobProgram;
use howdah_core::resume::Ingredients;
use howdah_core::task::{Identity, Operator, Stage};
use howdah_core::{Context, Job, Pipeline, Plugin, Registry, Result, Task, bail};

use self::committer::NoOutput;
use self::driving::Driving;
pub use self::driving::{RAN, REASONS, REUSED};
use self::mission::NAME;
pub use self::mission::{ORDER, submit};

pub fn register(registry: &mut Registry) -> Result<()> {
    registry.add_job(NAME, "drives a flow", Host)?;
    registry.add(Plugin::new::<dyn OutputCommitter>(
        NAME,
        "for a flow, whose steps commit for themselves",
        |_| Ok(Arc::new(NoOutput)),
    ))
}

struct Host;

impl JobProgram for Host {
    fn pipeline(&self, _: &Context) -> Result<Pipeline> {
        Ok(Pipeline::of_stages(Arc::new(Self), Arc::new(Identity)))
    }

    fn run(&self, _: Job, _: &[String]) -> Result<()> {
        bail!(Usage, "this job is started by `howdah flow`")
    }

    fn usage(&self) -> Option<&str> {
        None
    }

    /// So no time limit holds for the task. Each step's tasks have their own.
    fn ingredients(&self, _: &Context) -> Result<Ingredients> {
        let mut ingredients = Ingredients::default();
        ingredients.is_external = true;
        Ok(ingredients)
    }
}

impl Stage for Host {
    fn start<'a>(&'a self, task: &'a Task) -> Result<Box<dyn Operator + 'a>> {
        Ok(Box::new(Driving(task)))
    }
}
