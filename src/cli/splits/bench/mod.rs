//! `howdah splits bench`.

mod candidate;
mod cluster;
mod page;
mod page_file;
mod report;
mod rig;
mod scan;
mod shape;
mod timeline;

use std::path::PathBuf;
use std::time::Instant;

use howdah_core::format::{InputFile, SplitStrategy};
use howdah_core::job::warn;
use howdah_core::{Context, Result, ResultExt, bail};

use self::candidate::{Candidate, Size};
use self::cluster::{Cluster, Work};
use self::page_file::PageFile;
use self::report::{Report, Row, Simulated, Spread};
use self::rig::{Rig, Run};
use self::shape::Shape;
use crate::cli::output::Output;

#[derive(clap::Args)]
#[command(after_help = "After `--` comes the job, without its input and output: `run wordcount`, or \
                        `streaming -mapper … -reducer …`. The default is a plain scan.")]
pub struct Arguments {
    /// Files, folders and globs
    #[arg(required = true, value_name = "IN")]
    inputs: Vec<String>,
    /// [default: all that are registered]
    #[arg(long, value_name = "NAME,…", value_delimiter = ',')]
    strategies: Vec<String>,
    /// Split sizes; `default` is what a strategy does when it is told none
    #[arg(long, value_name = "SIZE,…", value_delimiter = ',', default_value = "default,8m,64m")]
    sizes: Vec<Size>,
    /// Timed runs of each, after one to warm up
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..=1000))]
    repeats: u32,
    /// Also write a page with a timeline for each
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Plan for a cluster, and replay the measured costs of the tasks on it
    #[arg(long)]
    simulate: bool,
    #[command(flatten)]
    cluster: Cluster,
}

/// One plan, with all that is learnt of it.
struct Trial {
    candidate: Candidate,
    /// Later candidates that gave the same splits.
    twins: Vec<String>,
    planning: f64,
    shape: Shape,
    work: Option<Vec<Work>>,
    runs: Vec<Run>,
}

/// Gives whether all outputs agree.
pub fn run(context: &Context, arguments: &Arguments, job: &[String], output: Output) -> Result<bool> {
    let cluster = arguments.simulate.then_some(arguments.cluster);
    let rig = Rig::new(context, job, &arguments.inputs, cluster)?;
    let (job_context, usual) = rig.probe()?;
    let page = arguments.html.as_ref().map(|path| PageFile::check(&job_context, path).context(|| "--html"));
    let page = page.transpose()?;
    let files = InputFile::list(&job_context)?;
    if files.is_empty() {
        bail!(Usage, "the input holds no file");
    }
    let candidates = Candidate::all(&job_context, &usual, &arguments.strategies, &arguments.sizes, &files)?;
    let (file_count, bytes) = (files.len(), files.iter().map(|file| file.status().len).sum());
    drop(files);

    let mut trials = plan_all(&job_context, candidates, cluster)?;
    // Taking turns lets a slow spell of the machine fall on all of them.
    for round in 0..=arguments.repeats {
        for trial in &mut trials {
            trial.runs.push(rig.run(&trial.candidate, false)?);
        }
        rig.announce(round, arguments.repeats);
    }
    let reference = trials[0].runs[0].digest;
    let rows = trials.into_iter().map(|trial| {
        let agrees = trial.runs.iter().all(|run| run.digest == reference);
        conclude(trial, &rig, cluster, bytes, agrees)
    });
    let report = Report::new(rig.title(), file_count, bytes, cluster, rows.collect::<Result<_>>()?);
    if let Some(page) = page {
        page.write(&page::render(&report)).context(|| "--html")?;
    }
    output.report(&report, &report).map(|()| report.outputs_agree)
}

/// Candidates that give the same splits are run only once.
fn plan_all(job: &Context, candidates: Vec<Candidate>, cluster: Option<Cluster>) -> Result<Vec<Trial>> {
    let mut trials = Vec::<Trial>::new();
    for candidate in candidates {
        let (context, started) = (candidate.applied_to(job), Instant::now());
        let mut files = InputFile::list(&context)?;
        if let Some(cluster) = cluster {
            files = cluster.store(files)?;
        }
        let splits = match context.plugin::<dyn SplitStrategy>(&candidate.strategy)?.tasks(&context, &files) {
            Ok(splits) => splits,
            Err(error) if trials.is_empty() => return Err(error),
            Err(error) => {
                warn(format_args!("{candidate} is left out: {error}"));
                continue;
            }
        };
        let (planning, shape) = (started.elapsed().as_secs_f64(), Shape::of(&files, &splits));
        match trials.iter_mut().find(|trial| trial.shape.identity == shape.identity) {
            Some(trial) => trial.twins.push(candidate.to_string()),
            None => {
                let work = cluster.map(|_| splits.iter().map(|split| Work::of(&files, split)).collect());
                trials.push(Trial { candidate, twins: Vec::new(), planning, shape, work, runs: Vec::new() });
            }
        }
    }
    Ok(trials)
}

fn conclude(mut trial: Trial, rig: &Rig, cluster: Option<Cluster>, bytes: u64, agrees: bool) -> Result<Row> {
    let mut runs = trial.runs.split_off(1);
    runs.sort_by(|a, b| a.timeline.wall.total_cmp(&b.timeline.wall));
    let wall = Spread::of(runs.iter().map(|run| run.timeline.wall).collect());
    let typical = runs.swap_remove(runs.len() / 2);
    let simulate = |(cluster, work): (Cluster, Vec<Work>)| {
        // The costs come from a run of their own, so the prediction has not seen the runs that it is held to.
        let alone = rig.run(&trial.candidate, true)?.timeline;
        let here = Cluster::this_machine(typical.timeline.slots).replay(&alone, &[]).0.wall;
        let (timeline, locality) = cluster.replay(&alone, &work);
        Result::<_>::Ok(Simulated {
            wall_seconds: timeline.wall,
            idle_tail_seconds: timeline.idle_tail(),
            locality,
            predicted_here_seconds: here,
            prediction_error: here / wall.median - 1.0,
            timeline,
        })
    };
    Ok(Row {
        simulated: cluster.zip(trial.work).map(simulate).transpose()?,
        name: trial.candidate.to_string(),
        settings: trial.candidate.settings,
        same_splits: trial.twins,
        planning_seconds: trial.planning,
        splits: trial.shape.splits,
        skew: trial.shape.skew,
        locality: trial.shape.locality.filter(|_| cluster.is_none()),
        bytes_read_twice: typical.bytes_read.saturating_sub(bytes),
        idle_tail_seconds: typical.timeline.idle_tail(),
        wall_seconds: wall,
        agrees,
        timeline: typical.timeline,
    })
}
