//! Runs one step, and records its result.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::Sender;

use howdah_core::commit::committer_for;
use howdah_core::format::InputFormat;
use howdah_core::fs::{FsPath, escape_glob};
use howdah_core::job::{Counters, JobProgram};
use howdah_core::task::bridge::catch;
use howdah_core::{Context, Job, Result, bail, keys};

use crate::cache::{Entry, Seal};
use crate::digest;
use crate::files::{self, Contents, contents};
use crate::node::{JobCall, Node, Origin};
use crate::outputs;
use crate::plan::{Made, Plan};
use crate::supervision::{News, Reading, Run, Supervision, Tally};

/// Tasks and parts are planned for this many cores on any machine, so that a result is the same everywhere.
const USUAL_WORKERS: usize = 16;

pub struct StepRun {
    pub run: Arc<Run>,
    pub index: usize,
    /// For each feed, the result of the step that it reads.
    pub sources: Vec<Option<Made>>,
    /// Whether the results that it reads or waits for are what their names say.
    pub has_steady_sources: bool,
    /// How many steps may run at once with it, itself included.
    pub sharers: usize,
    pub news: Sender<(usize, News)>,
}

impl Plan {
    /// Whether the output of `node` exists, and may be replaced.
    pub fn replaces_output(&self, node: &Node) -> Result<bool> {
        let Some(output) = &node.output else { return Ok(false) };
        let overwrite = self.order.overwrite || node.overwrite;
        if node.is_passing() && !overwrite {
            return committer_for(&self.context_of(node), output)?.check(output).map(|()| false);
        }
        outputs::check(
            &self.context,
            output,
            &outputs::label(&self.order.flow, &node.name, output),
            overwrite,
        )
    }
}

impl Run {
    /// As [`Plan::replaces_output`], once what a job that died in its commit left is put right.
    pub fn claim_output(&self, node: &Node) -> Result<bool> {
        if let Some(output) = &node.output {
            let mut job = Job::of_conf(&self.plan.context_of(node));
            committer_for(job.set(keys::OUTPUT_OVERWRITE, true)?.context(), output)?.check(output)?;
        }
        self.plan.replaces_output(node)
    }
}

impl StepRun {
    pub fn carry_out(&self) {
        let (mut counters, mut bytes) = (Counters::default(), 0);
        let made = catch(|| self.make(&mut counters, &mut bytes));
        drop(self.news.send((self.index, News::Ended(made, counters, bytes))));
    }

    fn make(&self, counters: &mut Counters, bytes_kept: &mut u64) -> Result<Made> {
        let plan = &self.run.plan;
        let node = plan.node(self.index);
        if let Some(folder) = node.passing_folder() {
            let supervision = Arc::new(self.supervision(node)?);
            run_jobs(node, &supervision, &folder)?;
            *counters = supervision.tally.counters.lock().clone();
            return Ok(Made { folder, files: Contents::default(), entry: None, is_steady: false });
        }
        let entry = plan.cache.new_entry(&plan.named[&self.index].name);
        let folder = node.output.clone().unwrap_or_else(|| entry.data());
        loop {
            let supervision = Arc::new(self.supervision(node)?);
            let ran = run_jobs(node, &supervision, &folder);
            *bytes_kept += *supervision.tally.bytes_kept.lock();
            // Each time, the damaged map output has been given up.
            if ran.is_err() && supervision.tally.has_met_damage.load(SeqCst) {
                continue;
            }
            ran?;
            *counters = supervision.tally.counters.lock().clone();
            let changed = supervision.unsteadiness()?;
            if let Some(name) = &changed {
                counters.add(
                    Counters::WARNINGS,
                    &format!("{name:.500} changed while the step ran, so it will run again"),
                    1,
                );
            }
            let is_steady = self.has_steady_sources && changed.is_none();
            let files = contents(&plan.context, &folder)?.unwrap_or_default();
            let made = Made { folder, files, entry: node.output.is_none().then_some(entry), is_steady };
            // Another run may have written the output since.
            self.run.turn.check()?;
            *bytes_kept += if is_steady { self.record(&made)? } else { 0 };
            return Ok(made);
        }
    }

    /// Makes the result one that later runs can reuse, and gives the room that it takes in the cache.
    fn record(&self, made: &Made) -> Result<u64> {
        let plan = &self.run.plan;
        let step = &plan.node(self.index).name;
        let seal = |entry: &Entry| {
            let (flow, files) = (plan.order.flow.clone(), made.files.clone());
            let bytes = plan.cache.bytes_in(entry)?;
            plan.cache
                .seal(entry, &Seal { flow, step: step.clone(), bytes, files, ..Seal::default() })
                .map(|()| bytes)
        };
        let bytes = made.entry.as_ref().map_or(Ok(0), seal)?;
        let output = made.entry.is_none().then(|| digest::of(&(&made.folder, &made.files))).transpose()?;
        plan.cache.write(&plan.note_of("steps", step), &plan.receipt(self.index, output)?).map(|()| bytes)
    }

    fn supervision(&self, node: &Node) -> Result<Supervision> {
        let context = self.context(node)?;
        let mut readings = Vec::new();
        let planned = &self.run.plan.named[&self.index].files;
        for ((feed, source), files) in node.feeds.iter().zip(&self.sources).zip(planned) {
            readings.push(match (&feed.origin, source) {
                (Origin::Files(pattern), _) => Reading { pattern: pattern.clone(), files: files.clone() },
                (&Origin::Step(source), Some(made)) if self.run.plan.node(source).is_passing() => {
                    Reading { pattern: literally(&made.folder), files: Vec::new() }
                }
                (_, Some(made)) => reading_of(&context, made)?,
                (_, None) => bail!(Other, "a step that it reads has no result"),
            });
        }
        Ok(Supervision {
            run: self.run.clone(),
            index: self.index,
            context,
            readings,
            has_steady_sources: self.has_steady_sources,
            news: self.news.clone(),
            tally: Tally::default(),
        })
    }

    fn context(&self, node: &Node) -> Result<Context> {
        let plan = &self.run.plan;
        let mut job = Job::of_conf(&plan.context_of(node));
        for file in plan.members(node)?.iter().flat_map(|member| &member.files) {
            job.add_file(file)?;
        }
        job.configure(|conf| {
            conf.set(
                keys::JOB_NAME,
                format_args!("{}: {}", conf.get_or(keys::JOB_NAME, plan.order.title())?, node.name),
            );
            conf.set(keys::OUTPUT_OVERWRITE, self.run.claim_output(node)?);
            conf.set(keys::MEMORY_SHARERS, self.sharers);
            // The flow itself carries a step on.
            conf.set(keys::RESUME, false);
            if node.is_passing() {
                return Ok(());
            }
            node.output.iter().for_each(|output| {
                conf.set(keys::OUTPUT_LABEL, outputs::label(&plan.order.flow, &node.name, output))
            });
            conf.set(
                keys::OUTPUT_SPARES_OTHERS,
                node.output.is_some() && !plan.order.overwrite && !node.overwrite,
            );
            conf.set(keys::MARK_SUCCESS, true);
            conf.set(keys::KEEPS_PIECES, true);
            if conf.get_raw(keys::SPLIT_WORKERS)?.is_none() {
                conf.set(keys::SPLIT_WORKERS, USUAL_WORKERS);
            }
            Ok(())
        })?;
        Ok(job.context().clone())
    }
}

/// A pattern that matches `folder` alone.
fn literally(folder: &FsPath) -> String {
    FsPath::new(folder.scheme(), folder.authority(), &escape_glob(folder.path()).replace(',', r"\,")).into()
}

fn reading_of(context: &Context, made: &Made) -> Result<Reading> {
    let pattern = literally(&made.folder);
    let files = files::of_input(context, &pattern)?;
    if contents(context, &made.folder)?.as_ref() != Some(&made.files) {
        bail!(Changed, "its input {} has changed since the flow began; run the flow again", made.folder);
    }
    Ok(Reading { pattern, files })
}

fn run_jobs(node: &Node, supervision: &Arc<Supervision>, folder: &FsPath) -> Result<()> {
    let context = supervision.context.supervised_by(supervision.clone());
    if let Some(call) = &node.job {
        return run_program(&context, node, call, &supervision.readings, folder);
    }
    let mut options = node.mr_options();
    options
        .sides
        .iter_mut()
        .zip(&supervision.readings)
        .for_each(|(side, reading)| side.patterns = vec![reading.pattern.clone()]);
    options.output = Some(folder.to_string());
    howdah_mr::run(&context, options, false)
}

fn run_program(
    context: &Context,
    node: &Node,
    call: &JobCall,
    readings: &[Reading],
    folder: &FsPath,
) -> Result<()> {
    let (mut job, mut arguments) = (Job::new(context, &call.name), call.arguments.clone());
    // A format's name as a suffix stands for its rows, as in `howdah mr`.
    let format = |name: &str| {
        Some(format!(".{name}"))
            .filter(|suffix| context.registry().find::<dyn InputFormat>(suffix).is_some())
            .unwrap_or(name.into())
    };
    node.options.to.iter().try_for_each(|name| job.set(keys::OUTPUT_FORMAT, name).map(drop))?;
    node.options.parts.iter().try_for_each(|parts| job.set(keys::REDUCES, parts).map(drop))?;
    let has_tags = node.feeds.iter().any(|feed| feed.side.tag.is_some());
    for (feed, Reading { pattern, .. }) in node.feeds.iter().zip(readings) {
        // A tagged input that names no format would take that of the plain one.
        let usual = feed
            .side
            .tag
            .as_ref()
            .filter(|_| node.feeds.iter().any(|own| own.side.from.is_some()))
            .map(|_| "text");
        if let Some(name) = feed.side.from.as_deref().or(usual) {
            let own_key = feed.side.tag.as_ref().map(|tag| format!("howdah.input.format.{tag}"));
            job.set(own_key.as_deref().unwrap_or(keys::INPUT_FORMAT), format(name))?;
        }
        match &feed.side.tag {
            Some(tag) => drop(job.add_tagged_input(tag, pattern)?),
            None => arguments.push(pattern.clone()),
        }
    }
    // No command line can name a tagged input.
    if has_tags && arguments.len() == call.arguments.len() {
        return job.set_output(folder.as_str())?.wait_for_completion(false);
    }
    arguments.push(folder.to_string());
    context.plugin::<dyn JobProgram>(&call.name)?.run(job, &arguments)
}
