//! Jobs by name. Closures do not travel, so a job is a registered name plus configuration.

use std::sync::Arc;

use super::ingredients::Ingredients;
use super::job::Job;
use crate::engine::pipeline::Pipeline;
use crate::engine::staged::StagedJob;
use crate::fs::FsPath;
use crate::registry::{Plugin, PluginKind, Registry};
use crate::{Configuration, Context, Result, bail, keys, staging};

/// The code behind a job's name.
///
#[doc = include_str!("../../doc/stage.md")]
pub trait JobProgram: Send + Sync {
    /// Builds the job's stages from its configuration. Every process that runs a task calls it.
    fn pipeline(&self, context: &Context) -> Result<Pipeline>;

    /// What `howdah run NAME` does with the rest of its command line. `job` has its name and the generic options.
    fn run(&self, mut job: Job, arguments: &[String]) -> Result<()> {
        job.set_paths(arguments)?;
        job.wait_for_completion(true)
    }

    /// The arguments that [`run`](Self::run) takes. None keeps the job out of the list of `howdah run`.
    fn usage(&self) -> Option<&str> {
        Some("IN… OUT")
    }

    /// What the stages are made of, so that `howdah resume` can tell a new mapper from a new reducer.
    fn ingredients(&self, _context: &Context) -> Result<Ingredients> {
        Ok(Ingredients::default())
    }

    /// What `howdah resume ID` does with the rest of its command line. `job` has the staged configuration.
    fn amend(&self, _job: &mut Job, arguments: &[String]) -> Result<()> {
        match arguments.first() {
            Some(word) => {
                bail!(Usage, "this job cannot be resumed with `{word}`; change its settings with -D")
            }
            None => Ok(()),
        }
    }
}

impl PluginKind for dyn JobProgram {
    const KIND: &'static str = "job";
}

impl<F: Fn(&Context) -> Result<Pipeline> + Send + Sync> JobProgram for F {
    fn pipeline(&self, context: &Context) -> Result<Pipeline> {
        self(context)
    }
}

impl Registry {
    /// Adds a job. A function from the [`Context`] to a [`Pipeline`] is one, and takes `IN… OUT`.
    pub fn add_job(&mut self, name: &str, summary: &str, program: impl JobProgram + 'static) -> Result<()> {
        let program: Arc<dyn JobProgram> = Arc::new(program);
        self.add(Plugin::new(name, summary, move |_| Ok(program.clone())))
    }
}

pub(crate) fn pipeline_of(context: &Context) -> Result<Pipeline> {
    match context.configured::<dyn JobProgram>(&[keys::PROGRAM])? {
        Some(program) => {
            let pipeline = crate::engine::catch::catch(|| program.pipeline(context))?;
            Ok(if context.conf().flag(keys::KEEPS_PIECES, false)? {
                pipeline.keeping_map_output()
            } else {
                pipeline
            })
        }
        None => bail!(Config, "{} does not name the job to run", keys::PROGRAM),
    }
}

impl StagedJob {
    /// Loads the job in `folder`. `base` gives the plugins, the way to the folder, and any secrets.
    pub fn load(base: &Context, folder: &FsPath) -> Result<Self> {
        Self::load_with(base, folder, staging::read_conf(base, folder)?)
    }

    /// The same under `conf`: the [staged one](crate::job::read_staged_conf), fitted to this machine.
    pub fn load_with(base: &Context, folder: &FsPath, conf: Configuration) -> Result<Self> {
        let context = base.with_conf(conf).with_shipped_libraries()?;
        let pipeline = pipeline_of(&context)?;
        let Ingredients { is_external, map_commands, reduce_commands, .. } = Ingredients::of(&context)?;
        let runs_programs =
            [map_commands, reduce_commands].map(|commands| is_external || !commands.is_empty());
        Self::of_pipeline(base, folder, context, pipeline, runs_programs)
    }
}
