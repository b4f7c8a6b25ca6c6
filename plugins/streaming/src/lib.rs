//! Hadoop Streaming: the job `streaming`, whose mapper, combiner and reducer are commands.

mod child;
mod command;
mod environment;
mod exchange;
mod ingredients;
mod keys;
mod options;
mod piped;
mod program;
mod protocol;
mod reporter;
mod unread;
mod warnings;
mod watchdog;

use std::sync::Arc;

use howdah_core::job::JobProgram;
use howdah_core::resume::Ingredients;
use howdah_core::task::{Identity, Stage};
use howdah_core::{Context, Job, Pipeline, Registry, Result};

#[doc(hidden)]
pub use self::child::describe;
#[doc(hidden)]
pub use self::keys::Role;
use self::piped::PipedStage;
#[doc(hidden)]
pub use self::watchdog::Watched;

howdah_core::register_plugins!(register);

/// Adds the job `streaming`.
pub fn register(registry: &mut Registry) -> Result<()> {
    registry.add_keys(&["howdah.streaming.env.*"]);
    registry.add_job("streaming", "commands as mapper and reducer; see `howdah streaming -help`", Streaming)
}

/// A shell command that reads and prints lines, as a stage of another job. Its records have no keys.
///
/// `is_whole` says that it gets all of the job's records as one group. It may then stop reading, or read nothing.
#[doc(hidden)]
pub fn shell_stage(context: &Context, role: Role, command: &str, is_whole: bool) -> Result<Arc<dyn Stage>> {
    Ok(Arc::new(PipedStage::of_lines(context.conf(), role, command, is_whole)?))
}

/// The words of a command that may name files, as [`Ingredients`] lists them.
#[doc(hidden)]
pub fn command_ingredients(command: &str) -> impl Iterator<Item = Vec<String>> + use<> {
    command::names(command, &environment::Variables::new()).into_iter().map(|name| vec![name])
}

struct Streaming;

impl JobProgram for Streaming {
    fn pipeline(&self, context: &Context) -> Result<Pipeline> {
        let or_identity = |role| Result::<_>::Ok(stage(context, role)?.unwrap_or_else(|| Arc::new(Identity)));
        let pipeline = Pipeline::of_stages(or_identity(Role::Mapper)?, or_identity(Role::Reducer)?);
        Ok(stage(context, Role::Combiner)?.into_iter().fold(pipeline, Pipeline::with_combiner))
    }

    fn run(&self, job: Job, arguments: &[String]) -> Result<()> {
        options::run(job, arguments)
    }

    fn usage(&self) -> Option<&str> {
        None
    }

    fn ingredients(&self, context: &Context) -> Result<Ingredients> {
        ingredients::of(context.conf())
    }

    fn amend(&self, job: &mut Job, arguments: &[String]) -> Result<()> {
        options::amend(job, arguments)
    }
}

fn stage(context: &Context, role: Role) -> Result<Option<Arc<dyn Stage>>> {
    if context.conf().parse::<String>(&role.class_key())?.as_deref() == Some(role.pipe_class()) {
        return Ok(Some(Arc::new(PipedStage::new(context.conf(), role)?)));
    }
    context.configured(&[&role.class_key()])
}
