//! The job that runs one step of a plan.

use std::sync::Arc;

use howdah_core::format::list_input;
use howdah_core::job::{JobClient, JobProgram};
use howdah_core::record::RecordTypes;
use howdah_core::resume::Ingredients;
use howdah_core::table::folder_schema;
use howdah_core::task::{Identity, Stage};
use howdah_core::{Configuration, Context, Job, Pipeline, Result, bail, keys};

use crate::exchange::PythonStage;
use crate::settings::{Mapper, RUN, Run, STEP, Shuffle, Stages, Step, Work, load, tag_of, text_of};
use crate::spread::{SPREAD, Slicer, Spread};
use crate::{NAME, items, tables};

/// A function may be slow, so even this much input is worth a worker.
const WORTH_A_WORKER: u64 = 1 << 10;
/// Above this much for each worker, the usual strategy keeps all busy.
const USUAL_SHARE: u64 = 4 << 20;
const MOST_FOR_A_PART: u64 = 256 << 20;
const ITEM_FILES_A_WORKER: usize = 4;

pub struct PythonJob;

impl JobProgram for PythonJob {
    fn pipeline(&self, context: &Context) -> Result<Pipeline> {
        let (run, Step { code, work }) = (load::<Run>(context.conf(), RUN)?, load(context.conf(), STEP)?);
        let Work::Job(stages) = work else { bail!(Config, "{STEP} names no job") };
        let spread = context.conf().get_raw(SPREAD)?.map(|_| Spread::of(context.conf())).transpose()?;
        let slicer = spread
            .filter(|own| !own.hot_keys.is_empty())
            .map(|own| Arc::new(Slicer(own.into())) as Arc<dyn Stage>);
        let stage = |index: usize, mapper: Mapper, is_last: bool| -> Arc<dyn Stage> {
            let has_keys = !is_last || stages.output.format == items::FORMAT;
            match mapper {
                Mapper::Identity => slicer.clone().unwrap_or(Arc::new(Identity)),
                _ => Arc::new(PythonStage {
                    run: run.clone(),
                    code: code.clone(),
                    index,
                    types: if has_keys { items::TYPES } else { RecordTypes::VALUES },
                    needs_schema: mapper == Mapper::PythonWithSchema,
                    surveys: is_last && stages.surveys,
                    folders: stages.folders.clone(),
                }),
            }
        };
        let mapper = |index: usize| stage(index, stages.mappers[index], stages.shuffle.is_none());
        let reducer = match stages.shuffle {
            None | Some(Shuffle::Folder) => Arc::new(Identity),
            Some(_) => stage(stages.mappers.len(), Mapper::Python, true),
        };
        let tagged = (0..stages.mappers.len()).filter_map(|index| Some((tag_of(index)?, index)));
        Ok(tagged.fold(Pipeline::of_stages(mapper(0), reducer), |all, (tag, index)| {
            all.with_tagged_mapper(&tag, mapper(index))
        }))
    }

    fn run(&self, mut job: Job, paths: &[String]) -> Result<()> {
        let context = job.context().clone();
        let (Step { work, .. }, Some((output, inputs))) = (load(context.conf(), STEP)?, paths.split_last())
        else {
            bail!(Usage, "this job is started by `import howdah`");
        };
        let workers = context
            .conf()
            .parse(keys::SPLIT_WORKERS)?
            .map_or_else(|| JobClient::new(&context)?.workers(), Ok)?;
        match work {
            Work::Items { file } => {
                let parts = chosen(context.conf(), keys::MAPS)?.unwrap_or(workers * ITEM_FILES_A_WORKER);
                items::store(&context, &file, &context.storage().qualify(output)?, parts)
            }
            Work::Table { rows_of, output, partition_by } => {
                tables::write(&context, &load(context.conf(), RUN)?, &rows_of, &output, &partition_by, paths)
            }
            Work::Job(stages) => {
                inputs.iter().try_for_each(|pattern| job.add_input(pattern).map(drop))?;
                job.set_output(output)?.configure(|conf| describe_output(&context, &stages, conf))?;
                lay_out(&mut job, &stages, workers.max(1) as u64)?;
                job.wait_for_completion(false)
            }
        }
    }

    fn usage(&self) -> Option<&str> {
        None
    }

    /// So the engine sets no time limit for a call of the user's function.
    fn ingredients(&self, _: &Context) -> Result<Ingredients> {
        let mut ingredients = Ingredients::default();
        ingredients.is_external = true;
        Ok(ingredients)
    }
}

/// A count that the user has set, as against a site's file.
fn chosen(conf: &Configuration, key: &str) -> Result<Option<usize>> {
    Ok(conf.parse(key)?.filter(|&count| count > 0 && conf.is_overlaid(key)))
}

fn describe_output(context: &Context, stages: &Stages, conf: &mut Configuration) -> Result<()> {
    let format = &stages.output.format;
    conf.set(keys::OUTPUT_FORMAT, format);
    // A part with no rows would have no schema.
    if format.ends_with("parquet") {
        conf.set(keys::LAZY_OUTPUT_FORMAT, format);
    }
    let own_key = format!("howdah.{}.compression", format.rsplit('.').next().unwrap_or(format));
    match stages.output.compress.as_deref() {
        Some(codec) if context.registry().keys().contains(&own_key) => conf.set(&own_key, codec),
        Some("none") => conf.set(keys::OUTPUT_COMPRESS, false),
        Some(codec) => {
            conf.set(keys::OUTPUT_COMPRESS, true);
            conf.set_from(keys::OUTPUT_CODEC, codec, "compress=");
        }
        None => {}
    }
    if format == "jsonl" {
        conf.set(keys::OUTPUT_LINES, "json");
    }
    if !stages.folders.is_empty() {
        conf.set(keys::OUTPUT_FOLDERS, stages.folders.join(","));
    }
    Ok(())
}

/// Chooses the tasks and the parts.
fn lay_out(job: &mut Job, stages: &Stages, workers: u64) -> Result<()> {
    let context = job.context().clone();
    let files: Vec<_> = list_input(&context)?.into_iter().map(|(_, file)| file).collect();
    let bytes: u64 = files.iter().map(|file| file.len).sum();
    let busy = (bytes / WORTH_A_WORKER).max(files.len() as u64).clamp(1, workers);
    // A power of two stays the same while the input grows a little, and so kept map output stays of use.
    let usual = busy.max((bytes / MOST_FOR_A_PART).next_power_of_two()) as usize;
    let is_kept = context.conf().flag(keys::KEEPS_PIECES, false)?;
    let parts = chosen(context.conf(), keys::REDUCES)?.unwrap_or(if is_kept {
        usual.max(workers as usize)
    } else {
        usual
    });
    let folders = folder_schema(&context, files.iter().map(|file| &file.path))?;
    job.configure(|conf| {
        conf.set(keys::REDUCES, stages.shuffle.map_or(0, |_| parts));
        conf.set(keys::SPLIT_IN_ORDER, stages.shuffle.is_none());
        // The workers need memory too.
        conf.set(keys::MEMORY_SHARERS, 2 * conf.parse(keys::MEMORY_SHARERS)?.unwrap_or(1));
        if folders.columns().len() > 0 && conf.get_raw(keys::INPUT_FOLDER_SCHEMA)?.is_none() {
            conf.set(keys::INPUT_FOLDER_SCHEMA, &folders);
        }
        if stages.has_a_task_for_each_file {
            conf.set(keys::SPLIT_STRATEGY, "whole-file");
        } else if !is_kept && bytes < workers * USUAL_SHARE && !conf.is_explicit(keys::MAPS)? {
            conf.set(keys::MAPS, busy);
        }
        if let Some(shuffle) = stages.shuffle.filter(|&own| own != Shuffle::Folder) {
            let is_keyed = stages.mappers.iter().all(|&mapper| mapper == Mapper::Identity);
            conf.set(keys::PARTITIONER, NAME);
            conf.set(SPREAD, text_of(&Spread::choose(&context, shuffle, parts, is_keyed.then_some(bytes))?)?);
        }
        Ok(())
    })
    .map(drop)
}
