//! The job behind `howdah mr`: shell commands over lines or rows, grouped and sorted by their fields.
//!
//! The client turns its `Options` into one or two jobs. Each carries a `Step`, from which tasks build their stages.

mod census;
mod chain;
mod command;
mod doubts;
mod entry;
mod field;
mod formats;
mod inputs;
mod jobs;
mod key;
mod layout;
mod options;
mod planned;
mod print;
mod schema;
mod sequel;
mod shaper;
mod sides;
mod spool;
mod spread;
mod stages;
mod step;
mod stream;

use std::sync::Arc;

use howdah_core::commit::OutputCommitter;
use howdah_core::format::{InputFormat, OutputFormat};
use howdah_core::job::JobProgram;
use howdah_core::resume::Ingredients;
use howdah_core::task::Partitioner;
use howdah_core::{Context, Job, Pipeline, Plugin, Registry, Result, bail};
use howdah_streaming::command_ingredients;

use self::step::{REDUCE, Step};
#[doc(hidden)]
pub use self::{
    entry::{check, check_printing, choose_runner, conclude, print_kept, run},
    formats::USUAL,
    options::Options,
    sides::{Command, Side},
    step::READS,
};

/// The name of the job, and of each plugin that only it uses.
const NAME: &str = "howdah.mr";

howdah_core::register_plugins!(register);

/// Adds the job and its parts.
pub fn register(registry: &mut Registry) -> Result<()> {
    registry.add_keys(&["howdah.mr.*"]);
    registry.add_job(NAME, "the job of `howdah mr`", Mr)?;
    let plugins = [
        Plugin::new::<dyn InputFormat>(
            NAME,
            "for `howdah mr`: the format that a file's suffix names",
            |context| Ok(Arc::new(formats::BySuffix::new(context))),
        ),
        Plugin::new::<dyn OutputFormat>(
            NAME,
            "for `howdah mr`: lines, named .jsonl if they are JSON",
            |context| Ok(Arc::new(formats::Lines::new(context)?)),
        ),
        Plugin::new::<dyn Partitioner>(NAME, "for `howdah mr`: by group, by range or by place", |context| {
            Ok(Arc::new(Step::of(context.conf())?))
        }),
        Plugin::new::<dyn OutputCommitter>(
            NAME,
            "for `howdah mr`: hands each part to its printer",
            |context| Ok(Arc::new(spool::Spool(context.clone()))),
        ),
    ];
    plugins.into_iter().try_for_each(|plugin| registry.add(plugin))
}

struct Mr;

impl JobProgram for Mr {
    fn pipeline(&self, context: &Context) -> Result<Pipeline> {
        stages::pipeline(context, &Step::of(context.conf())?)
    }

    fn run(&self, _: Job, _: &[String]) -> Result<()> {
        bail!(Usage, "this job is started by `howdah mr`")
    }

    fn usage(&self) -> Option<&str> {
        None
    }

    fn ingredients(&self, context: &Context) -> Result<Ingredients> {
        let step = Step::of(context.conf())?;
        let mut ingredients = Ingredients::default();
        // The form of keys belongs to the step's version, and not to the build.
        ingredients.is_external = true;
        let chained =
            step.sides.iter().chain([&step]).flat_map(|own| &own.commands).map(|command| &command.text);
        let mappers = step.map.iter().chain(chained).chain(&step.combine);
        ingredients.map_commands = mappers.flat_map(|command| command_ingredients(command)).collect();
        ingredients.reduce_commands =
            step.reduce.iter().flat_map(|command| command_ingredients(command)).collect();
        ingredients.reduce_keys = vec![REDUCE.into()];
        Ok(ingredients)
    }

    fn amend(&self, job: &mut Job, arguments: &[String]) -> Result<()> {
        let has_reducer = Step::of(job.context().conf())?.reduce.is_some();
        match arguments {
            [] => Ok(()),
            [option, command] if option == "--reduce" && has_reducer => {
                job.configure(|conf| step::store(conf, REDUCE, command)).map(drop)
            }
            _ => bail!(Usage, "of the options of `howdah mr`, only a --reduce can be replaced"),
        }
    }
}
