//! Times one job under several strategies and split sizes.

mod candidate;
mod cluster;
mod harness;
mod page;
mod page_file;
mod report;
mod scan;
mod shape;
mod timeline;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use howdah_core::format::{InputFile, SplitStrategy};
use howdah_core::job::warn;
use howdah_core::{Context, Plugin, Result, bail};

use self::candidate::Candidate;
pub use self::candidate::Size;
pub use self::cluster::Cluster;
use self::cluster::Work;
use self::harness::{Harness, Run};
use self::page_file::PageFile;
pub use self::report::{Report, Row, Simulated, Spread};
use self::shape::Shape;

/// A comparison of split strategies, to be set up and then [run](Self::run).
///
/// The jobs run in this process, and write to a scratch folder. The job as it stands is always the first row.
#[must_use]
pub struct Bench {
    context: Context,
    inputs: Vec<String>,
    program: String,
    arguments: Vec<String>,
    title: Option<String>,
    strategies: Vec<String>,
    sizes: Vec<Size>,
    repeats: u32,
    cluster: Option<Cluster>,
    page: Option<PathBuf>,
    on_round: Box<dyn Fn(u32) + Send + Sync>,
}

/// One plan, with all that is learnt of it.
struct Trial {
    candidate: Candidate,
    /// Later candidates that gave the same splits.
    same_splits: Vec<String>,
    planning: f64,
    shape: Shape,
    work: Option<Vec<Work>>,
    runs: Vec<Run>,
}

impl Bench {
    /// Compares every registered strategy, at its default size, on a plain scan of these files, folders and globs.
    pub fn new(context: &Context, inputs: &[impl AsRef<str>]) -> Self {
        Self {
            context: context.clone(),
            inputs: owned(inputs),
            program: harness::NAME.into(),
            arguments: Vec::new(),
            title: None,
            strategies: Vec::new(),
            sizes: vec![Size::default()],
            repeats: 5,
            cluster: None,
            page: None,
            on_round: Box::new(|_| {}),
        }
    }

    /// Times this registered job. `arguments` are those of `howdah run` or `howdah streaming`, without the paths.
    pub fn job(self, program: &str, arguments: &[&str]) -> Self {
        Self { program: program.into(), arguments: owned(arguments), ..self }
    }

    /// What the report calls the job, in place of its name and arguments.
    pub fn title(self, title: &str) -> Self {
        Self { title: Some(title.into()), ..self }
    }

    /// Registers a strategy of your own for this comparison. A name that is taken is an error.
    pub fn with_strategy(self, name: &str, strategy: impl SplitStrategy + 'static) -> Result<Self> {
        let strategy: Arc<dyn SplitStrategy> = Arc::new(strategy);
        let mut registry = self.context.registry().clone();
        registry.add(Plugin::new(name, "given to the comparison", move |_| Ok(strategy.clone())))?;
        Ok(Self { context: Context::new(self.context.conf().clone(), registry), ..self })
    }

    /// Compares only these strategies. None stands for all.
    pub fn strategies(self, names: &[impl AsRef<str>]) -> Self {
        Self { strategies: owned(names), ..self }
    }

    /// Tries each strategy at each size. One of your own is told it as the least and the greatest split size.
    pub fn sizes(self, sizes: impl IntoIterator<Item = Size>) -> Self {
        Self { sizes: sizes.into_iter().collect(), ..self }
    }

    /// The number of timed runs of each plan, after one to warm up. The default is 5.
    pub fn repeats(self, repeats: u32) -> Self {
        Self { repeats, ..self }
    }

    /// Plans for `cluster`, and replays the measured costs of the tasks on it.
    pub fn simulate(self, cluster: Cluster) -> Self {
        Self { cluster: Some(cluster), ..self }
    }

    /// Also writes a web page with a timeline for each row. Only an earlier such page is ever replaced.
    pub fn page(self, file: impl Into<PathBuf>) -> Self {
        Self { page: Some(file.into()), ..self }
    }

    /// Calls `report` when every plan has run once more: with 0 after the warm-up, then with 1, and so on.
    pub fn on_round(self, report: impl Fn(u32) + Send + Sync + 'static) -> Self {
        Self { on_round: Box::new(report), ..self }
    }

    /// Runs the jobs. Outputs that differ are no error, and show in [`Report::outputs_agree`].
    pub fn run(&self) -> Result<Report> {
        if self.repeats == 0 {
            bail!(Usage, "a comparison needs at least one timed run");
        }
        let cluster = self.cluster;
        cluster.map_or(Ok(()), Cluster::check)?;
        let harness = Harness::new(self)?;
        let (job_context, usual) = harness.probe()?;
        let page = self.page.as_ref().map(|path| PageFile::check(&job_context, path));
        let page = page.transpose()?;
        let files = InputFile::list(&job_context)?;
        if files.is_empty() {
            bail!(Usage, "the input holds no file");
        }
        let candidates = Candidate::all(&job_context, &usual, &self.strategies, &self.sizes, &files)?;
        let file_count = files.len();
        let bytes = files.iter().map(|file| file.status().len).sum();
        drop(files);

        let mut trials = plan_all(&job_context, candidates, cluster)?;
        // Taking turns lets a slow spell of the machine fall on all of them.
        for round in 0..=self.repeats {
            for trial in &mut trials {
                trial.runs.push(harness.run(&trial.candidate, false)?);
            }
            (self.on_round)(round);
        }
        let reference = trials[0].runs[0].digest;
        let rows = trials.into_iter().map(|trial| {
            let agrees = trial.runs.iter().all(|run| run.digest == reference);
            conclude(trial, &harness, cluster, bytes, agrees)
        });
        let report = Report::new(self.job_title()?, file_count, bytes, cluster, rows.collect::<Result<_>>()?);
        if let Some(page) = page {
            page.write(&page::render(&report))?;
        }
        Ok(report)
    }

    fn job_title(&self) -> Result<String> {
        Ok(match &self.title {
            Some(title) => title.clone(),
            None if self.program == harness::NAME => "a plain scan".into(),
            None => shlex::try_join([&self.program].into_iter().chain(&self.arguments).map(String::as_str))?,
        })
    }
}

fn owned(words: &[impl AsRef<str>]) -> Vec<String> {
    words.iter().map(|word| word.as_ref().into()).collect()
}

/// Candidates that give the same splits are run only once.
fn plan_all(job: &Context, candidates: Vec<Candidate>, cluster: Option<Cluster>) -> Result<Vec<Trial>> {
    let mut trials = Vec::<Trial>::new();
    for candidate in candidates {
        let context = candidate.applied_to(job);
        let started = Instant::now();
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
        let planning = started.elapsed().as_secs_f64();
        let shape = Shape::of(&files, &splits);
        match trials.iter_mut().find(|trial| trial.shape.identity == shape.identity) {
            Some(trial) => trial.same_splits.push(candidate.to_string()),
            None => {
                let work = cluster.map(|_| splits.iter().map(|split| Work::of(&files, split)).collect());
                trials.push(Trial {
                    candidate,
                    same_splits: Vec::new(),
                    planning,
                    shape,
                    work,
                    runs: Vec::new(),
                });
            }
        }
    }
    Ok(trials)
}

fn conclude(
    mut trial: Trial,
    harness: &Harness,
    cluster: Option<Cluster>,
    bytes: u64,
    agrees: bool,
) -> Result<Row> {
    let mut runs = trial.runs.split_off(1);
    runs.sort_by(|a, b| a.timeline.wall.total_cmp(&b.timeline.wall));
    let wall = Spread::of(runs.iter().map(|run| run.timeline.wall).collect());
    let typical = runs.swap_remove(runs.len() / 2);
    let simulate = |(cluster, work): (Cluster, Vec<Work>)| {
        // The costs come from a run of their own, so the prediction has not seen the runs that it is held to.
        let alone = harness.run(&trial.candidate, true)?.timeline;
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
        same_splits: trial.same_splits,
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
